"""One encoded file as opaque RGB pixels, inside a graph: PNG, JPEG, GIF or BMP.

Pillow cannot do this, because an export holds only TensorFlow's own ops.
"""

import functools

import tensorflow as tf

from input_fns.sources.source import Shading

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
JPEG_MAGIC = b"\xff\xd8\xff"
GIF_MAGIC = b"GIF8"
BMP_MAGIC = b"BM"
MAX_PIXELS = 64_000_000
MAX_JPEG_PIXELS = 256_000_000  # a JPEG is shrunk while it is decoded
FULL_RANGE = (0.0, 65536.0)  # of 16 bits
PNG_BITS_AT = 24

_JPEG_RATIOS = (1, 2, 4, 8)
_BGR_MASKS = (0xFF0000, 0xFF00, 0xFF)
_ALPHA_MASK = 0xFF000000


def identify(files: tf.Tensor) -> tf.Tensor:
    """string [B] -> int32 [B], the `kind` that `decode_rgb` takes."""
    magics = (PNG_MAGIC, JPEG_MAGIC, GIF_MAGIC, BMP_MAGIC)
    matches = tf.stack([starts_with(files, magic) for magic in magics], axis=1)  # [B, 4]
    head = bytes_at(files, 0, 26)
    bmp_rows = tf.cast(little_endian(head[:, 22:26]), tf.int32)  # signed
    areas = [
        _area(big_endian(head[:, 16:20]), big_endian(head[:, 20:24])),
        tf.zeros_like(bmp_rows, tf.float64),
        _area(little_endian(head[:, 6:8]), little_endian(head[:, 8:10])),
        _area(little_endian(head[:, 18:22]), tf.abs(bmp_rows)),
    ]
    is_huge = tf.reduce_any(matches & (tf.stack(areas, axis=1) > MAX_PIXELS), axis=1)
    checks = [
        _refuse(~tf.reduce_any(matches, axis=1), "not a PNG, JPEG, GIF or BMP file"),
        _refuse(is_huge, f"more than {MAX_PIXELS:,} pixels"),
    ]
    with tf.control_dependencies(checks):
        return tf.argmax(tf.cast(matches, tf.int32), axis=1, output_type=tf.int32)


def decode_rgb(file: tf.Tensor, kind: tf.Tensor, side: int, shading: Shading) -> tf.Tensor:
    """uint8 [H, W, 3]. A large JPEG comes out smaller, but at least twice `side` each way."""
    decoders = [
        lambda: _png(file, shading),
        lambda: _jpeg(file, side),
        lambda: _gif(file, shading.background),
        lambda: _bmp(file, shading.background),
    ]
    return tf.ensure_shape(tf.switch_case(kind, decoders), [None, None, 3])


def on_background(pixels: tf.Tensor, background: int) -> tf.Tensor:
    """uint8 [..., C + 1], with alpha last -> uint8 [..., C]."""
    values = tf.cast(pixels, tf.float32)
    ink = (background - values[..., :-1]) * (values[..., -1:] / 255)
    return tf.cast(background - tf.floor(ink + 0.5), tf.uint8)


def in_8_bits(samples: tf.Tensor, value_range: tuple[float, ...]) -> tf.Tensor:
    """One image [H, W, 1 to 4] of any deeper type -> uint8. A NaN is black."""
    black, white = map(float, value_range or FULL_RANGE)
    values = tf.cast(samples, tf.float32)
    levels = (values - black) * (256 / (white - black))
    if samples.shape[-1] in (2, 4):
        alpha = values[..., -1:]  # which may use as few bits as the colours do, or all
        opaque = tf.where(tf.reduce_max(alpha) <= white, min(white, FULL_RANGE[1]), FULL_RANGE[1])
        levels = tf.concat([levels[..., :-1], alpha * (256 / opaque)], axis=-1)
    return tf.cast(tf.where(levels > 0, tf.minimum(levels, 255), 0), tf.uint8)


def _area(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    return tf.cast(width, tf.float64) * tf.cast(height, tf.float64)


def _refuse(is_bad: tf.Tensor, cause: str) -> tf.Operation:
    details = [f"{cause}; positions in the batch:", tf.where(is_bad)[:, 0]]
    return tf.raw_ops.Assert(condition=~tf.reduce_any(is_bad), data=details)


def _png(file: tf.Tensor, shading: Shading) -> tf.Tensor:
    bits = bytes_at(file, PNG_BITS_AT, 1)[0]
    pixels = tf.cond(
        tf.equal(bits, 16),
        lambda: in_8_bits(tf.io.decode_png(file, 4, tf.uint16), shading.value_range),
        lambda: tf.io.decode_png(file, 4),
    )
    # Where a file has no alpha, TensorFlow fills in 2**bits - 1, also for fewer than 8 bits.
    filler = tf.cast(2 ** tf.minimum(bits, 8) - 1, tf.uint8)
    is_opaque = tf.reduce_all(tf.equal(pixels[..., 3], filler))
    colour = pixels[..., :3]
    return tf.cond(is_opaque, lambda: colour, lambda: on_background(pixels, shading.background))


def _jpeg(file: tf.Tensor, side: int) -> tf.Tensor:
    size = tf.io.extract_jpeg_shape(file, tf.int64)[:2]
    is_huge = tf.reduce_prod(size) > MAX_JPEG_PIXELS
    check = tf.raw_ops.Assert(condition=~is_huge, data=[f"more than {MAX_JPEG_PIXELS:,} pixels"])
    with tf.control_dependencies([check]):
        fits = tf.reduce_min(size) >= [2 * side * ratio for ratio in _JPEG_RATIOS[1:]]
    decode = functools.partial(tf.io.decode_jpeg, file, channels=3, dct_method="INTEGER_ACCURATE")
    branches = [functools.partial(decode, ratio=ratio) for ratio in _JPEG_RATIOS]
    return tf.switch_case(tf.reduce_sum(tf.cast(fits, tf.int32)), branches)


def _gif(file: tf.Tensor, background: int) -> tf.Tensor:
    """The first frame. TensorFlow leaves transparent pixels black, so they are found by
    decoding the file again with an all-white palette."""

    def palette_bytes(flags: tf.Tensor) -> tf.Tensor:
        return (flags // 128) * 3 * 2 ** (flags % 8 + 1)

    def byte(at: tf.Tensor | int) -> tf.Tensor:
        return bytes_at(file, at, 1)[0]

    def skip_block(at: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        size = byte(at)  # an empty block ends an extension, and 0x21 opens the next one
        opens = tf.equal(size, 0) & tf.equal(byte(at + 1), 0x21)
        return at + 1 + size + 2 * tf.cast(opens, tf.int64), (size > 0) | opens

    shared_bytes = palette_bytes(byte(10))
    opens = tf.equal(byte(13 + shared_bytes), 0x21)
    first = 13 + shared_bytes + 2 * tf.cast(opens, tf.int64)
    frame, _ = tf.while_loop(lambda _, more: more, skip_block, (first, opens))
    own_bytes = palette_bytes(byte(frame + 9))
    start = tf.where(own_bytes > 0, frame + 10, tf.constant(13, tf.int64))
    size = tf.where(own_bytes > 0, own_bytes, shared_bytes)
    white = slice_at(tf.constant(b"\xff" * 768), 768 - size, 768)
    rest = slice_at(file, start + size, 2**31 - 1)
    whitened = tf.strings.join([tf.strings.substr(file, tf.zeros_like(start), start), white, rest])
    colour, opaque = (
        tf.raw_ops.DecodeImage(contents=contents, channels=3, expand_animations=False)
        for contents in (file, whitened)
    )
    return tf.where(opaque > 0, colour, tf.constant(background, tf.uint8))


def _bmp(file: tf.Tensor, background: int) -> tf.Tensor:
    """Uncompressed bitmaps. TensorFlow's decoder would show palette indices as shades of grey."""
    head = bytes_at(file, 0, 70)
    offset, header, width, rows, bits, compression = (
        tf.cast(little_endian(head[start : start + size]), tf.int32)
        for start, size in ((10, 4), (14, 4), (18, 4), (22, 4), (28, 2), (30, 4))
    )
    masks = little_endian(tf.reshape(head[54:], [4, 4]))
    is_plain = tf.equal(compression, 0) & tf.reduce_any(tf.equal(bits, [1, 4, 8, 24, 32]))
    is_masked = tf.equal(compression, 3) & tf.equal(bits, 32)
    is_masked &= tf.reduce_all(tf.equal(masks[:3], _BGR_MASKS))
    has_alpha = is_masked & (header >= 56) & tf.equal(masks[3], _ALPHA_MASK)
    height, stride = tf.abs(rows), (width * bits + 31) // 32 * 4
    is_whole = (width > 0) & (height > 0) & (tf.strings.length(file) >= offset + height * stride)
    check = tf.raw_ops.Assert(
        condition=(header >= 40) & (is_plain | is_masked) & is_whole,
        data=["a BMP file that is cut short, compressed or of 16 bits a pixel; send it as PNG"],
    )
    with tf.control_dependencies([check]):
        data = tf.io.decode_raw(tf.strings.substr(file, offset, height * stride), tf.uint8)
        data = tf.reshape(data, [height, stride])

    def indexed() -> tf.Tensor:
        shifts = tf.range(8 - bits, -1, -bits)
        indices = tf.bitwise.right_shift(tf.cast(data, tf.int32)[..., None], shifts) % 2**bits
        palette = tf.cast(tf.reshape(bytes_at(file, 14 + header, 1024), [256, 4]), tf.uint8)
        return tf.gather(palette[:, :3], tf.reshape(indices, [height, -1])[:, :width])

    def direct() -> tf.Tensor:
        pixels = tf.reshape(data[:, : width * (bits // 8)], [height, width, -1])
        return tf.cond(
            has_alpha, lambda: on_background(pixels, background), lambda: pixels[..., :3]
        )

    bgr = tf.cond(bits <= 8, indexed, direct)
    return tf.reverse(bgr, tf.where([rows > 0, False, True])[:, 0])  # rows > 0: bottom row first


def slice_at(files: tf.Tensor, start: tf.Tensor | int, size: int) -> tf.Tensor:
    """Up to `size` bytes of each file, as a string. `start` is one offset, or one per file."""
    lengths = tf.cast(tf.strings.length(files), tf.int64)
    first = tf.minimum(tf.cast(start, tf.int64), lengths)
    return tf.strings.substr(files, first, tf.zeros_like(first) + size)


def bytes_at(files: tf.Tensor, start: tf.Tensor | int, size: int) -> tf.Tensor:
    """string [...] -> int64 [..., size]. Past a file's end, every byte is zero."""
    raw = tf.io.decode_raw(slice_at(files, start, size), tf.uint8, fixed_length=size)
    return tf.cast(raw, tf.int64)


def big_endian(digits: tf.Tensor) -> tf.Tensor:
    """int64 [..., size] of bytes -> int64 [...]."""
    weights = [256**place for place in reversed(range(digits.shape[-1]))]
    return tf.reduce_sum(digits * tf.constant(weights, tf.int64), axis=-1)


def little_endian(digits: tf.Tensor) -> tf.Tensor:
    weights = [256**place for place in range(digits.shape[-1])]
    return tf.reduce_sum(digits * tf.constant(weights, tf.int64), axis=-1)


def starts_with(files: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.equal(tf.strings.substr(files, 0, len(magic)), magic)
