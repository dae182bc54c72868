import pytest

from input_fns import files
from input_fns.errors import DataError


def test_a_name_that_exists_is_not_taken_for_a_glob(tmp_path):
    for name in ("b1.csv", "b[1].csv", "a.csv"):
        (tmp_path / name).touch()
    assert files.resolve(f"{tmp_path}/b[1].csv") == [f"{tmp_path}/b[1].csv"]
    assert files.resolve(f"{tmp_path}/[ab]?csv") == [f"{tmp_path}/a.csv"]


def test_a_mistyped_path_is_answered_with_the_nearest_one(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/Train.csv").touch()
    with pytest.raises(DataError, match=r"no such file.*did you mean .*/data/Train\.csv\?"):
        files.resolve(f"{tmp_path}/dta/trian.csv")
    with pytest.raises(DataError, match="check the path"):
        files.resolve(f"{tmp_path}/none/*.zzz")


def test_a_digest_follows_bytes_and_their_division_but_not_names(tmp_path):
    def digest(**contents):
        for name, content in contents.items():
            (tmp_path / name).write_text(content)
        return files.digest(str(tmp_path / name) for name in contents)

    assert digest(a="12", b="3") == digest(c="12", d="3") != digest(a="1", b="23")


def test_a_file_that_cannot_be_read_is_a_data_error(tmp_path):
    with pytest.raises(DataError, match="gone: cannot be read"):
        files.digest([str(tmp_path / "gone")])
