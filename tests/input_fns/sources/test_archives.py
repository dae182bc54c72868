import io
import tarfile
import zipfile

import pytest

from input_fns import compression
from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import ONE_INPUT, later, save, train

TABLE = "x,label\n1,a\n2,b\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, method="gz", links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{method}") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if name in links:
                info.type, info.linkname = tarfile.SYMTYPE, content
            else:
                info.size = len(content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return buffer.getvalue()


PACKERS = [zipped, *(lambda members, m=m: tarred(members, m) for m in ("", "gz", "bz2", "xz"))]


@pytest.mark.parametrize("pack", PACKERS)
def test_an_archive_is_read_as_the_folder_that_it_holds(tmp_path, pack):
    members = {"d/train.csv": TABLE, "d/test.csv": "x,label\n3,a\n", "__MACOSX/d/._train.csv": "?"}
    layout, columns = train(path := save(tmp_path, pack(members), "data"))
    assert (columns["x"], later(path, layout)["x"]) == ([1, 2], [3])


def test_a_path_goes_on_inside_an_archive_and_packed_splits_are_chosen_among(tmp_path):
    for name, content in {"train": TABLE, "test": "x,label\n3,a\n"}.items():
        save(tmp_path, zipped({f"{name}.csv": content}), f"{name}.csv.zip")
    save(tmp_path, "id,label\n1,a\n", "sample_submission.csv")
    layout, columns = train(tmp_path)
    assert columns["x"] == later(tmp_path / "train.csv.zip/t*.csv", layout)["x"] == [1, 2]


def test_a_message_names_the_archive_and_its_member(tmp_path):
    with pytest.raises(DataError, match=rf"^{tmp_path}/a\.zip/d/x\.csv, line 4: has 1 cell"):
        train(save(tmp_path, zipped({"d\\x.csv": TABLE + "3\n"}), "a.zip"))
    with pytest.raises(DataError, match=rf"no such .* mean {tmp_path}/a\.zip/d/x\.csv"):
        train(tmp_path / "a.zip/d/y.csv")


def test_archives_in_a_folder_are_read_unless_they_are_unpacked_there_already(tmp_path):
    for name in "ab":
        save(tmp_path, zipped({"part.csv": TABLE}), f"{name}.csv.zip")
    assert train(tmp_path)[0].rows == 4
    save(tmp_path, TABLE)
    layout, _ = train(tmp_path)
    assert layout.rows == 2
    assert "left out 'a.csv.zip', 'b.csv.zip'" in layout.warnings[0]


def test_a_link_inside_an_archive_is_a_copy(tmp_path):
    members = {"a/0.txt": "../b/0.txt", "b/0.txt": "some words"}
    path = save(tmp_path, tarred(members, links=["a/0.txt"]), "a.tgz")
    assert train(path, ONE_INPUT)[1]["text"] == ["some words"] * 2


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("name", ["../../../out.csv", "a/../../out.csv", "{}/out.csv"])
def test_a_member_that_points_outside_is_refused(tmp_path, monkeypatch, pack, name):
    monkeypatch.setenv("ZOO_CACHE_DIR", str(tmp_path / "a/b/cache"))
    with pytest.raises(DataError, match="points outside the archive"):
        train(save(tmp_path, pack({name.format(tmp_path): TABLE}), "data"))
    assert not list(tmp_path.rglob("out.csv"))


def test_a_link_that_points_outside_is_refused(tmp_path):
    members = {"x.csv": str(save(tmp_path, TABLE))}
    with pytest.raises(DataError, match=r"'x\.csv' points outside the archive"):
        train(save(tmp_path, tarred(members, links=members), "a.tgz"))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_that_grows_past_the_limit_or_is_cut_short_is_refused(
    tmp_path, monkeypatch, pack
):
    content = pack({"x.csv": TABLE * 50_000})
    with pytest.raises(DataError, match="cannot be unpacked"):
        train(save(tmp_path, content[:-5], "cut"))
    monkeypatch.setattr(compression, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(DataError, match="unpacks to more than"):
        train(save(tmp_path, content, "large"))


@pytest.mark.parametrize("last", [{"../out.csv": TABLE}, {"y.csv": TABLE * 40}])
def test_nothing_is_unpacked_of_a_zip_that_will_be_refused(tmp_path, monkeypatch, last):
    path = save(tmp_path, zipped({"x.csv": TABLE * 40, **last}))
    monkeypatch.setattr(compression, "ALWAYS_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(compression, "MOST_GROWTH", 1)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(DataError, match=r"points outside|unpacks to more than"):
        train(path)


def test_a_tars_headers_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "ALWAYS_UNPACKED_BYTES", 100_000)
    with pytest.raises(DataError, match="unpacks to more than"):
        train(save(tmp_path, tarred({"x" * 1_000_000: TABLE}), "a.tgz"))
