"""Deep and transparent images, from their files to the pixels of training and of serving."""

import dataclasses
import io
import sys

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image

from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.features.image import Image as ImageFeature
from input_fns.sources.images.layout import image_column
from input_fns.sources.images.tiff import _warn_of_lost_bits
from input_fns.sources.memory import InMemory
from input_fns.sources.source import Shading
from tests.input_fns.sources.images.pictures import (
    IMAGES,
    as_pillow_sees,
    encode,
    noise,
    picture,
    raw_png,
)
from tests.input_fns.sources.images.test_source import examples, opened, write

BRIGHT, DIM = noise() | 1, noise(seed=1) // 4
SHAPE = noise(channels=1)[..., 0] > 128


def png16(values):
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[values.shape[-1]]
    return raw_png(10, 6, 16, colour_type, [row.tobytes() for row in values.astype(">u2")])


def tiff(values, **options):
    file = io.BytesIO()
    photometric = "minisblack" if values.shape[-1] == 1 else "rgb"
    tifffile.imwrite(file, values.squeeze(), photometric=photometric, **options)
    return file.getvalue()


def surveyed(folder, files):
    source = opened(write(folder, {f"{i:x}/image": file for i, file in enumerate(files)}))
    return source, source.survey(IMAGES)


def pixels(source, layout):
    (rows,) = source.read(layout, labelled=False)
    return ImageFeature(layout, Encoding()).store(rows)["pixels"].numpy()


WRITERS = {
    "png of 8 bits": png16,
    "grey png of 12 bits": lambda x: png16(x[..., :1] * 16),
    "png whose alpha has 8 bits": lambda x: png16(np.dstack([x, np.full((6, 10), 255)])),
    "tiff": lambda x: tiff(x * 16, compression="zlib"),
    "big-endian grey tiff": lambda x: tiff(x[..., :1] * 4, byteorder=">"),
    "planar tiff": lambda x: tiff(x.transpose(2, 0, 1), planarconfig="separate"),
    "turned tiff": lambda x: tiff(np.rot90(x), extratags=[(274, "H", 1, 6)]),
    "tiff of 32 bits": lambda x: tiff(x.astype(np.uint32) << 24),
    "tiff of doubles": lambda x: tiff(x / 255),
    "grey tiff of floats": lambda x: encode(Image.fromarray(x[..., 0].astype("f")), "TIFF"),
    "pgm": lambda x: b"P5 10 6 65535\n" + (x[..., 0] * 4).astype(">u2").tobytes(),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_deep_images_give_the_pixels_of_their_8_bit_originals(tmp_path, kind):
    source, layout = surveyed(tmp_path, [WRITERS[kind](x.astype(np.uint16)) for x in (BRIGHT, DIM)])
    channels = 1 if "grey" in kind or kind == "pgm" else 3
    if "png" in kind:
        found = pixels(source, layout)
    else:  # which is handed over in 8 bits
        found = np.stack([as_pillow_sees(file) for _, file in examples(source, layout)])
    assert layout.inputs[0].shape == (6, 10, channels)
    np.testing.assert_array_equal(found[..., :channels], np.stack([BRIGHT, DIM])[..., :channels])
    assert not [warning for warning in layout.warnings if "Pillow" not in warning]


def packed_tiff(values):
    """With PackBits, which is as foreign to tifffile as LZW is, and simple to write."""
    rows = [row.tobytes() for row in values]
    strips = (bytes([len(row) - 1]) + row for row in rows)
    file = io.BytesIO()
    with tifffile.TiffWriter(file, byteorder=values.dtype.str[0]) as writer:
        photometric = "rgb" if values.ndim == 3 else "minisblack"
        facts = {"shape": values.shape, "dtype": values.dtype, "photometric": photometric}
        writer.write(strips, rowsperstrip=1, compression="zlib", **facts)
    with tifffile.TiffFile(io.BytesIO(file.getvalue())) as written:
        file.seek(written.pages.first.tags["Compression"].valueoffset)
    file.write(np.array(32773, values.dtype.str[0] + "u2").tobytes())
    return file.getvalue()


def test_without_imagecodecs_a_compressed_tiff_is_read_rightly_or_named(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    _warn_of_lost_bits.cache_clear()
    grey = BRIGHT[..., 0].astype(np.uint16) * 16
    files = [encode(Image.fromarray(grey), "TIFF", compression="tiff_lzw")]
    source, layout = surveyed(tmp_path / "grey", [*files, packed_tiff(grey.astype(">u2"))])
    for _, file in examples(source, layout):
        np.testing.assert_array_equal(as_pillow_sees(file)[..., 0], BRIGHT[..., 0])
    assert "imagecodecs" not in caplog.text
    ((_, file),) = examples(
        *surveyed(tmp_path / "colour", [packed_tiff(BRIGHT.astype("<u2") * 257)])
    )
    np.testing.assert_array_equal(as_pillow_sees(file)[..., :3], BRIGHT)
    assert "keep only their highest 8 bits" in caplog.text
    for garbled in (">f4", "<u4"):
        with pytest.raises(DataError, match="needs a library; run pip install imagecodecs"):
            surveyed(tmp_path / "other", [packed_tiff(grey.astype(garbled))])


def with_spot(value):
    values = BRIGHT[..., :1].astype(np.float32) * 4
    values[0, 0] = value
    return values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.linspace(29_000, 31_000, 60).astype(np.uint16), (29_000, 31_000)),
        (np.linspace(-1000, 3000, 60).astype(np.int16), (-1000, 3000)),
        (with_spot(65_535).astype(np.uint16), (0, 1024)),
        (with_spot(np.nan), (0, 1024)),
    ],
    ids=["narrow", "signed", "a hot pixel", "a gap"],
)
def test_the_range_follows_the_values(tmp_path, values, expected):
    _, layout = surveyed(tmp_path, [tiff(values.reshape(6, 10, 1))])
    assert layout.inputs[0].shading.value_range == expected


def icon(colour, mode="RGBA"):
    rgba = np.dstack([np.full((6, 10, 3), colour), SHAPE * 255]).astype(np.uint8)
    if mode != "P":
        return Image.fromarray(rgba).convert(mode)
    image = Image.fromarray(SHAPE.astype(np.uint8))
    image.putpalette([colour] * 6)
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("colour", "background"), [(0, 255), (255, 0), ((200, 0, 0), 255), ((250, 250, 230), 0)]
)
def test_the_background_is_one_that_the_shapes_stand_out_from(tmp_path, colour, background):
    _, layout = surveyed(tmp_path, [encode(icon(colour))])
    assert layout.inputs[0].shading == Shading(background=background)


def test_black_and_white_shapes_are_put_on_grey_in_every_format(tmp_path):
    def files(grey):
        yield from (encode(icon(grey, mode)) for mode in ("RGBA", "LA", "P"))
        yield encode(icon(grey), "WEBP", lossless=True)
        yield encode(icon(grey, "P"), "GIF")
        yield png16(np.asarray(icon(grey)).astype(int) * 257)

    expected = [np.where(SHAPE, grey, 128) for grey in [0] * 6 + [255] * 6]
    found = pixels(*surveyed(tmp_path, [*files(0), *files(255)]))
    np.testing.assert_array_equal(found[..., 0], expected)


@pytest.mark.both_versions
def test_files_arrays_and_a_serving_graph_agree(tmp_path):
    deep = [x.astype(np.uint16) * 4 for x in (BRIGHT, DIM)]
    files = [*map(png16, deep), encode(icon(255))]
    source, layout = surveyed(tmp_path, files)
    expected = [BRIGHT, DIM, np.dstack([SHAPE * 255] * 3)]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        served = ImageFeature(layout, Encoding()).receive({"image_bytes": tf.constant(files)})
        np.testing.assert_array_equal(session.run(served["pixels"]), expected)
    with Image.open(tmp_path / "1" / "image") as unread:
        in_memory = InMemory([deep[0], unread, icon(255)], {})
        np.testing.assert_array_equal(pixels(in_memory, layout), expected)
    np.testing.assert_array_equal(pixels(source, layout), expected)


def test_a_run_without_a_shading_keeps_the_high_byte_and_white(tmp_path, caplog):
    values = BRIGHT.astype(np.uint16) * 2
    _, layout = surveyed(tmp_path, [png16(values), tiff(values), encode(icon(255))])
    old = dataclasses.replace(layout, inputs=(image_column((6, 10, 3), Shading()),))
    expected = [values >> 8, values >> 8, np.full((6, 10, 3), 255)]
    np.testing.assert_array_equal(pixels(opened(tmp_path), old), expected)
    assert "comes out nearly blank (3 of 3 images do)" in caplog.text
    write(tmp_path, {"0/image": encode(picture("F"), "TIFF")})
    with pytest.raises(DataError, match="32 bits a channel"):
        pixels(opened(tmp_path), old)
