import io
import os
import sys
import unicodedata

import numpy as np
import pytest
from PIL import Image

from input_fns.errors import DataError
from input_fns.sources.images.decode import decode_images
from input_fns.sources.images.source import open_images
from input_fns.sources.source import Column, Layout, ReaderOptions
from tests.input_fns.sources.images.pictures import (
    HEIC,
    IMAGES,
    as_pillow_sees,
    encode,
    exif,
    noise,
    picture,
    png_chunk,
    raw_bmp,
    raw_png,
)

PNG = encode(picture())
JPEG = encode(picture(height=64, width=64), "JPEG")
CLEAN = {"cat/1.png": PNG, "cat/2.jpg": JPEG, "dog/1.png": encode(picture(seed=1))}
LAYOUT = Layout(
    inputs=(Column("image", "image", shape=(6, 10, 3)),),
    label_column="label",
    label_counts={"cat": 2, "dog": 1},
    rows=3,
)


def write(folder, contents):
    for name, content in contents.items():
        path = folder / name
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content)
    return folder


def under(folder, contents):
    return {f"{folder}/{name}": content for name, content in contents.items()}


def opened(spec, part="train", **options):
    return open_images(str(spec), ReaderOptions(**options), part)


def examples(source, layout=LAYOUT):
    batches = source.read(layout, labelled=True)
    return [pair for b in batches for pair in zip(b.labels, b.inputs["image"], strict=True)]


def ids(source, layout=LAYOUT):
    return [path for batch in source.read(layout, labelled=False) for path in batch.ids]


EXPECTED = [(name.split("/")[0], content) for name, content in CLEAN.items()]


@pytest.mark.both_versions
def test_each_subfolder_is_a_class(tmp_path):
    source = opened(write(tmp_path / "My pets (2)", CLEAN))
    assert source.name == "My-pets-2"
    assert source.survey(IMAGES) == LAYOUT
    assert examples(source) == EXPECTED


SAME_AS_CLEAN = {
    "file managers' droppings": {
        **CLEAN,
        ".DS_Store": b"\0\0\0\1Bud1",
        "cat/Thumbs.db": b"\xd0\xcf\x11\xe0",
        "cat/desktop.ini": b"[.ShellClassInfo]",
        "cat/._1.png": b"\0\5\26\7",
        "cat/1.png:Zone.Identifier": b"[ZoneTransfer]",
        "dog/Icon\r": b"",
        "__MACOSX/cat/._1.png": b"\0\5\26\7",
    },
    "odd extensions": {"cat/1.JPG": PNG, "cat/2": JPEG, "dog/1.txt": CLEAN["dog/1.png"]},
    "nested": {"cat/a/1.png": PNG, "cat/b/c/2.jpg": JPEG, "dog/1.png": CLEAN["dog/1.png"]},
    "wrapped twice": {**under("pets/pets", CLEAN), "__MACOSX/pets/._cat": b""},
    "split": {**under("train", CLEAN), "test/cat/9.png": PNG, "val/dog/9.png": PNG},
    "split and wrapped": {**under("a/seg_train/seg_train", CLEAN), "a/seg_test/9.png": PNG},
    "split inside the classes": {
        **{name.replace("/", "/Training/"): content for name, content in CLEAN.items()},
        "cat/Test/9.png": PNG,
    },
    "a space after a name": {name.replace("cat/", "cat /"): data for name, data in CLEAN.items()},
}


@pytest.mark.parametrize("habit", SAME_AS_CLEAN)
def test_a_folder_as_people_leave_it_equals_a_clean_one(tmp_path, habit):
    source = opened(write(tmp_path / "messy", SAME_AS_CLEAN[habit]))
    assert source.survey(IMAGES) == LAYOUT
    assert examples(source) == EXPECTED
    assert source.fingerprint() == opened(write(tmp_path / "clean", CLEAN)).fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("cat/1.png.xmp", b"<x:xmpmeta/>", "not an image"),
        ("cat/1.MOV", b"\0\0\0\x14ftypqt  " + bytes(40), "not an image"),
        ("notes.txt", b"BMW drivers' pets, all of them", "not an image"),
        ("cat/.trashed-17-3.png", PNG, "hidden"),
        ("cat/2.HEIC", HEIC, "a readable copy"),
        ("cat/2.NEF", encode(picture(), "TIFF"), "a readable copy"),
        ("cover.png", PNG, "in no class folder"),
        ("bird", None, "no images"),
    ],
)
def test_whatever_is_left_out_is_named_once(tmp_path, caplog, name, content, why):
    source = opened(write(tmp_path, {**CLEAN, name: content}))
    (warning,) = source.survey(IMAGES).warnings
    assert why in warning
    assert str(tmp_path / name) in warning
    assert examples(source) == EXPECTED
    assert caplog.messages == []
    examples(opened(tmp_path))
    assert caplog.messages == [warning]


@pytest.mark.parametrize("name", [".thumbnails", "cat/.ipynb_checkpoints", "cat/@eaDir"])
def test_thumbnails_are_no_examples(tmp_path, name):
    layout = opened(write(tmp_path, {**CLEAN, f"{name}/1.png": PNG})).survey(IMAGES)
    assert layout.label_counts == LAYOUT.label_counts
    assert layout.warnings == (f"left out (hidden): {tmp_path / name}",)


@pytest.mark.parametrize(
    ("splits", "chosen"),
    [("train val test", "test"), ("train valid", "valid"), ("Training Testing", "Testing")],
)
def test_the_test_part_is_the_test_folder_or_else_validation(tmp_path, splits, chosen):
    write(tmp_path, {f"{split}/cat/1.png": PNG for split in splits.split()})
    assert ids(opened(tmp_path, "test")) == [str(tmp_path / chosen / "cat" / "1.png")]


@pytest.mark.parametrize(
    "names", ["car train", "car/old train/old", "blood_test toy_train", "train/steam car"]
)
def test_train_can_be_a_class(tmp_path, names):
    write(tmp_path, {f"{name}/1.png": PNG for name in ["bus", *names.split()]})
    assert len(opened(tmp_path).survey(IMAGES).label_counts) == 3


@pytest.mark.parametrize("names", [["1.png"], ["train/cat.1.png", "test/1.png"]])
def test_images_without_class_folders_cannot_be_trained_on(tmp_path, names):
    with pytest.raises(DataError, match=r"1\.png is in no class folder.*one subfolder per class"):
        opened(write(tmp_path, dict.fromkeys(names, PNG))).survey(IMAGES)


def test_labels_are_composed_and_mapped(tmp_path):
    names = [unicodedata.normalize("NFD", "café"), "Dog", "dog"]
    write(tmp_path, {f"{name}/1.png": PNG for name in names})
    assert "--label_map=dog=Dog" in opened(tmp_path).survey(IMAGES).warnings[0]
    source = opened(tmp_path, label_map={"Dog": "dog"})
    assert source.survey(IMAGES).label_counts == {"caf\xe9": 1, "dog": 2}
    assert [label for label, _ in examples(source)] == ["dog", "caf\xe9", "dog"]


def test_the_fingerprint_follows_labels_and_bytes(tmp_path):
    moved = {name.replace("cat/2", "dog/0"): content for name, content in CLEAN.items()}
    versions = [CLEAN, moved, {**CLEAN, "dog/1.png": PNG}]
    found = {opened(write(tmp_path / str(i), v)).fingerprint() for i, v in enumerate(versions)}
    assert len(found) == 3


@pytest.mark.parametrize(
    ("contents", "shape"),
    [
        ([encode(picture(), "JPEG", exif=exif(6))] * 2 + [PNG], (10, 6, 3)),
        ([encode(picture(mode)) for mode in ("1", "L", "LA")], (6, 10, 1)),
        ([encode(picture("L").convert("RGB"), f) for f in ("JPEG", "GIF", "BMP")], (6, 10, 1)),
        ([encode(picture("L")), encode(picture("L")), JPEG], (6, 10, 3)),
    ],
)
def test_the_shape_is_the_commonest_upright_one(tmp_path, contents, shape):
    write(tmp_path, {f"{i}/image": content for i, content in enumerate(contents)})
    assert opened(tmp_path).survey(IMAGES).inputs[0].shape == shape


def halved(data):
    return data[: len(data) // 2]


LARGE = picture(height=64, width=64)
BAD = {
    "3.heic": (HEIC, "HEIC images cannot be read; convert it to JPEG or PNG"),
    "heic.jpg": (HEIC, "HEIC images cannot be read"),
    "raw.dng": (encode(picture(), "TIFF"), "camera raw images cannot be read"),
    "drawing.svg": (b"<svg/>", "SVG images cannot be read"),
    "empty.png": (b"", "is empty"),
    "page.jpg": (b"<html>Forbidden</html>", "is not an image"),
    "pointer.png": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ".3.jpg.icloud": (b"bplist00", "still in iCloud"),
    **{
        f"half.{format}": (halved(encode(LARGE, format)), "damaged or cut short")
        for format in ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF")
    },
    "half-progressive.jpg": (halved(encode(LARGE, "JPEG", progressive=True)), "cut short"),
    "hole.jpg": (halved(JPEG) + b"\xff\xd9", "premature end"),
    "flipped-bit.png": (PNG[:60] + bytes([PNG[60] ^ 1]) + PNG[61:], "damaged"),
    "huge.png": (raw_png(9000, 9000, 1, 0, []), "limit is 64,000,000 pixels"),
    "vast.png": (raw_png(90000, 90000, 1, 0, []), "limit is 64,000,000 pixels"),
    "huge.jpg": (JPEG.replace(b"\x08\0\x40\0\x40", b"\x08\x50\0\x50\0"), "256,000,000 for a JPEG"),
    "half-deep.tiff": (halved(encode(LARGE.convert("F"), "TIFF")), "damaged or cut short"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_image_is_named_and_nothing_else_is_printed(tmp_path, capfd, name):
    content, cause = BAD[name]
    write(tmp_path, {**CLEAN, f"dog/{name}": content})
    for use in (lambda source: source.survey(IMAGES), ids):
        with pytest.raises(DataError, match=f"^{tmp_path}/dog/{name}: .*{cause}"):
            use(opened(tmp_path))
    assert capfd.readouterr() == ("", "")


def test_all_bad_images_are_named_at_once(tmp_path):
    write(tmp_path, {**CLEAN, "cat/3.jpg": halved(JPEG), "dog/4.heic": HEIC})
    (tmp_path / "dog" / "5.png").symlink_to("gone.png")
    with pytest.raises(DataError, match=r"3\.jpg: .* 2 more cannot be used: .*4\.heic, .*5\.png"):
        opened(tmp_path).survey(IMAGES)


def test_randomly_damaged_files_are_named_or_decode(tmp_path, capfd):
    rng = np.random.default_rng(0)
    outcomes = set()
    for format in ("PNG", "JPEG", "GIF", "BMP"):
        for _ in range(25):
            data = bytearray(encode(picture("RGB" if format == "JPEG" else "P"), format))
            data[rng.integers(3, min(len(data), rng.choice([60, 2000])))] = rng.integers(256)
            try:
                (rows,) = opened(write(tmp_path, {"1.png": data})).read(LAYOUT, labelled=False)
            except DataError as error:
                outcomes.add("1.png" in str(error) and "named")
            else:
                outcomes.add(decode_images(rows.inputs["image"], (6, 10, 3)).shape[0])
    assert outcomes == {"named", 1}
    assert capfd.readouterr() == ("", "")


PILLOW_ONLY = {
    "webp": encode(picture("RGBA"), "WEBP", lossless=True),
    "turned webp": encode(picture(height=10, width=6), "WEBP", exif=exif(6)),
    "tiff": encode(picture("CMYK"), "TIFF"),
    "turned tiff": encode(picture(height=10, width=6), "TIFF", exif=exif(8)),
    "pgm": encode(picture("L"), "PPM"),
    "16-bit bmp": raw_bmp(10, 6, 16, noise(6, 10, 2).tobytes()),
    "compressed bmp": raw_bmp(10, 6, 8, b"\5\0\5\1\0\0" * 6 + b"\0\1", bytes(range(8)), 1),
}


@pytest.mark.parametrize("kind", PILLOW_ONLY)
def test_what_only_pillow_reads_is_handed_over_without_loss(tmp_path, kind):
    source = opened(write(tmp_path, {"cat/1": PILLOW_ONLY[kind]}))
    layout = source.survey(IMAGES)
    assert layout.inputs[0].shape[:2] == (6, 10)
    assert "an export takes such images only once they are converted" in layout.warnings[0]
    pixels = decode_images([examples(source)[0][1]], (6, 10, 3))[0]
    np.testing.assert_array_equal(pixels, as_pillow_sees(PILLOW_ONLY[kind]))


def test_a_16_bit_tiff_is_scaled_and_not_clipped(tmp_path):
    values = noise(channels=1).astype(np.uint16)
    write(tmp_path, {"cat/1.tif": encode(Image.fromarray(values[..., 0] * 257), "TIFF")})
    pixels = decode_images([examples(opened(tmp_path))[0][1]], (6, 10, 3))[0]
    np.testing.assert_array_equal(pixels, values[..., [0, 0, 0]])


@pytest.mark.parametrize(
    "content",
    [
        JPEG.replace(b"\xff\xda", b"\1\2\3\xff\xda"),
        PNG[:33] + png_chunk(b"sRGB", b"\x09") + PNG[33:],
    ],
    ids=["stray bytes in a jpeg", "odd colour space in a png"],
)
def test_harmless_oddities_pass_unchanged_and_quietly(tmp_path, capfd, content):
    ((_, data),) = examples(opened(write(tmp_path, {"cat/1": content})))
    decode_images([data], (6, 10, 3))
    assert data == content
    assert capfd.readouterr() == ("", "")


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, {"pets/cat/1.png": PNG, "elsewhere/1.png": PNG})
    (tmp_path / "pets" / "dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "pets" / "cat" / "up").symlink_to(tmp_path / "pets")
    assert opened(tmp_path / "pets").survey(IMAGES).label_counts == {"cat": 1, "dog": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_named(tmp_path):
    write(tmp_path, {**CLEAN, os.fsdecode(b"cat/caf\xe9.png"): PNG})
    with pytest.raises(DataError, match=r"caf\\xe9\.png is not UTF-8"):
        opened(tmp_path)


def test_a_glob_keeps_the_class_folders_in_it(tmp_path):
    write(tmp_path, CLEAN)
    assert examples(opened(tmp_path / "*")) == EXPECTED
    assert examples(opened(tmp_path / "*" / "*.png")) == [EXPECTED[0], EXPECTED[2]]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("cat/2.jpg", ["cat/2.jpg"]),
        ("cat", ["cat/1.png", "cat/2.jpg"]),
        ("cat/*.png", ["cat/1.png"]),
        ("", [*CLEAN, "loose.png"]),
    ],
)
def test_predicting_takes_a_file_a_folder_or_a_glob(tmp_path, spec, expected):
    write(tmp_path, {**CLEAN, "loose.png": PNG})
    assert ids(opened(tmp_path / spec, "test")) == [str(tmp_path / name) for name in expected]


def test_many_files_come_in_order_in_several_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("input_fns.sources.images.loader._ROWS_FILES", 2)
    source = opened(write(tmp_path, CLEAN))
    assert [len(rows) for rows in source.read(LAYOUT, labelled=True)] == [2, 1]
    assert examples(source) == EXPECTED


def piped(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    return opened("-", "test")


def test_stdin_takes_one_image(monkeypatch):
    (rows,) = piped(monkeypatch, JPEG).read(LAYOUT, labelled=False)
    assert (rows.inputs["image"], rows.ids) == ([JPEG], ["-"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_stdin_takes_paths_in_their_order(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(write(tmp_path, CLEAN))
    data = 'dog/1.png\r\n\r\n"cat/1.png" \ndog/1.png'.encode(encoding)
    assert ids(piped(monkeypatch, data)) == ["dog/1.png", "cat/1.png", "dog/1.png"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "neither an image nor paths"),
        (b"\x80\x81", "neither an image nor paths"),
        (HEIC, "HEIC"),
        (b"cat/1.pgn\n", "did you mean cat/1.png"),
        (b"cat\n", "is a folder"),
    ],
)
def test_bad_stdin_is_explained(tmp_path, monkeypatch, data, cause):
    monkeypatch.chdir(write(tmp_path, CLEAN))
    with pytest.raises(DataError, match=cause):
        ids(piped(monkeypatch, data))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("pest", "did you mean .*pets"),
        ("docs", r"holds no images .*a\.md"),
        ("docs/a.md", "not an image or an IDX file"),
        ("pets.7z", "unpack it"),
    ],
)
def test_a_path_with_no_images_is_explained(tmp_path, spec, cause):
    write(tmp_path, {"pets/cat/1.png": PNG, "docs/a.md": b"Python\n", "pets.7z": b"7z"})
    with pytest.raises(DataError, match=cause):
        opened(tmp_path / spec)
