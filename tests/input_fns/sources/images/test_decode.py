import io
import struct

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from input_fns.sources.images.decode import decode_images, encode_pngs, fit_pixels
from tests.input_fns.sources.images.pictures import (
    HEIC,
    as_pillow_sees,
    encode,
    exif,
    noise,
    picture,
    png_chunk,
    raw_bmp,
    raw_png,
)

SHAPE = (6, 10, 3)
PALETTE = noise(1, 16, 4).tobytes()


def decoded(data, shape=SHAPE):
    return decode_images([data], shape).numpy()[0].astype(int)


def local_palette_gif():
    """A transparent GIF whose palette is moved from the file's header into its frame."""
    data = encode(picture("P"), "GIF", transparency=int(np.asarray(picture("P"))[0, 0]))
    end = 13 + 3 * 2 ** (data[10] % 8 + 1)
    frame = data.index(b",\0\0\0\0", end)
    flags = bytes([data[frame + 9] | 0x80 | data[10] % 8])
    header = data[:10] + b"\0" + data[11:13]
    return header + data[end : frame + 9] + flags + data[13:end] + data[frame + 10 :]


FILES = {
    **{f"png {mode}": encode(picture(mode)) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "png palette with alpha": encode(picture("RGBA").quantize(16)),
    "png 2-bit palette": encode(picture().quantize(4), bits=2),
    "png 2-bit palette with a key": encode(picture().quantize(4), bits=2, transparency=1),
    "png colour key": encode(picture(), transparency=picture().getpixel((1, 1))),
    "png grey key": encode(picture("L"), transparency=picture("L").getpixel((1, 1))),
    "png 4-bit grey": raw_png(10, 6, 4, 0, map(bytes, noise(6, 5, 1))),
    "png 16-bit colour": raw_png(10, 6, 16, 2, map(bytes, noise(6, 10, 6))),
    "png 16-bit with alpha": raw_png(10, 6, 16, 6, map(bytes, noise(6, 10, 8))),
    "png with gamma": raw_png(
        10, 6, 8, 2, map(bytes, noise()), png_chunk(b"gAMA", struct.pack(">I", 100_000))
    ),
    "png animated": encode(picture(), save_all=True, append_images=[picture(seed=1)]),
    **{f"jpeg {mode}": encode(picture(mode), "JPEG") for mode in ("L", "RGB", "CMYK")},
    "jpeg progressive": encode(picture(), "JPEG", progressive=True),
    "jpeg with a video after it": encode(picture(), "JPEG") + b"\0\0\0\x18ftypmp42" + bytes(99),
    "jpeg of two views": encode(picture(), "MPO", save_all=True, append_images=[picture(seed=1)]),
    "gif": encode(picture("P"), "GIF"),
    "gif animated": encode(
        picture("P"), "GIF", save_all=True, append_images=[picture("P", seed=1)], loop=0
    ),
    "gif transparent": encode(
        picture("P"), "GIF", transparency=int(np.asarray(picture("P"))[0, 0]), comment=b"!," * 200
    ),
    "gif with its palette in the frame": local_palette_gif(),
    **{f"bmp {mode}": encode(picture(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
    "bmp 16 colours": raw_bmp(10, 6, 4, noise(6, 8, 1).tobytes(), PALETTE),
    "bmp top row first": raw_bmp(10, -6, 24, noise(6, 32, 1).tobytes()),
    "bmp with alpha": raw_bmp(
        10, 6, 32, noise(6, 10, 4).tobytes(), b"", 3, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    ),
}


@pytest.mark.both_versions
@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_looks_as_in_pillow(kind):
    tolerance = 2 if kind.startswith("jpeg") else 0
    np.testing.assert_allclose(decoded(FILES[kind]), as_pillow_sees(FILES[kind]), atol=tolerance)


def test_16_bit_grey_keeps_its_high_byte():
    values = noise(6, 10, 2)
    np.testing.assert_array_equal(
        decoded(raw_png(10, 6, 16, 0, map(bytes, values))), values[..., [0, 0, 0]]
    )


@pytest.mark.both_versions
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("endian", "<>")
def test_all_eight_orientations_match_pillow(format, endian):
    stored = {tag: picture(height=6, width=10) for tag in range(1, 5)}
    stored |= {tag: picture(height=10, width=6) for tag in range(5, 9)}
    files = [encode(image, format, exif=exif(tag, endian)) for tag, image in stored.items()]
    assert {"<": b"II*", ">": b"MM\0*"}[endian] in files[0]
    expected = np.stack([as_pillow_sees(file) for file in files])
    np.testing.assert_allclose(decode_images(files, SHAPE).numpy().astype(int), expected, atol=2)


def segment(marker, data):
    return bytes([0xFF, marker]) + struct.pack(">H", len(data) + 2) + data


def test_the_tag_is_found_behind_other_segments_and_not_inside_them():
    plain = encode(picture(), "JPEG")
    decoy = segment(0xED, b"thumbnail" + segment(0xE1, exif(2)))
    others = decoy + segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0") + segment(0xE2, bytes(65000))
    turned = plain[:2] + others + b"\xff\xff" + segment(0xE1, exif(3)) + plain[2:]
    np.testing.assert_array_equal(decoded(turned), decoded(plain)[::-1, ::-1])
    np.testing.assert_array_equal(decoded(plain[:2] + others + plain[2:]), decoded(plain))


@pytest.mark.parametrize(
    "block", [exif(0), exif(9), b"Exif\0\0", b"Exif\0\0II*\0\xff\xff\xff\xff", exif(3)[:20]]
)
def test_a_damaged_tag_leaves_the_photo_as_stored(block):
    plain = encode(picture(), "JPEG")
    damaged = plain[:2] + segment(0xE1, block) + plain[2:]
    np.testing.assert_array_equal(decoded(damaged), decoded(plain))


def test_shrinking_is_antialiased_as_in_pillow():
    image = picture(height=60, width=77)
    expected = np.asarray(image.resize((10, 6), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(decoded(encode(image)), expected, atol=1)


@pytest.mark.parametrize("scale", [5, 9, 17, 40])
def test_a_large_jpeg_shrunk_while_decoding_stays_close_to_a_full_decode(scale):
    image = picture().resize((8 * scale, 16 * scale), Image.Resampling.BICUBIC)
    data = encode(image, "JPEG", exif=exif(6), quality=95)
    expected = Image.fromarray(as_pillow_sees(data)).resize((10, 6), Image.Resampling.BILINEAR)
    assert np.abs(decoded(data) - np.asarray(expected)).mean() < 2


def test_grey_is_pillows_grey():
    expected = np.asarray(Image.fromarray(noise()).convert("L"))
    np.testing.assert_array_equal(fit_pixels(noise()[None], (6, 10, 1))[0, ..., 0], expected)


@pytest.mark.both_versions
@pytest.mark.parametrize("shape", [SHAPE, (6, 10, 1)])
def test_pixels_give_exactly_what_their_pngs_give(shape):
    for size in ((6, 10), (3, 4), (41, 29)):
        for channels in (1, 2, 3, 4):
            pixels = np.stack([noise(*size, channels, seed) for seed in range(5)])
            from_files = decode_images(encode_pngs(pixels), shape)
            np.testing.assert_array_equal(fit_pixels(pixels, shape), from_files)


def test_encoded_pngs_hold_the_same_pixels():
    (data,) = encode_pngs(noise()[None])
    np.testing.assert_array_equal(np.asarray(Image.open(io.BytesIO(data))), noise())


def test_no_files_give_no_images():
    assert decode_images([], SHAPE).shape == (0, *SHAPE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a PNG"),
        (HEIC, "not a PNG"),
        (raw_png(9000, 9000, 1, 0, []), "64,000,000 pixels"),
        (raw_bmp(10, 6, 16, bytes(120)), "send it as PNG"),
        (FILES["bmp RGB"][:-9], "cut short"),
    ],
)
def test_the_graph_refuses_what_it_cannot_decode(data, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        decode_images([FILES["gif"], data], SHAPE)


@pytest.mark.both_versions
def test_an_export_of_a_v1_graph_decodes_as_training_does(tmp_path):
    files = [*FILES.values(), encode(picture(height=300, width=200), "JPEG", exif=exif(8))]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        encoded = tf.compat.v1.placeholder(tf.string, [None])
        images = decode_images(encoded, SHAPE)
        assert images.shape.as_list() == [None, *SHAPE]
        tf.compat.v1.saved_model.simple_save(
            session, str(tmp_path / "export"), {"encoded": encoded}, {"images": images}
        )
    assert b"PyFunc" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
    serve = tf.saved_model.load(str(tmp_path / "export")).signatures["serving_default"]
    np.testing.assert_array_equal(serve(tf.constant(files))["images"], decode_images(files, SHAPE))
