"""How alike two encoded texts are."""

import tensorflow as tf

# Adam moves each weight by about the learning rate, which is tiny in fine-tuning. So a score is
# repeated, and the layer above can then scale it within a few hundred steps.
_COPIES = 64


def compare(tokens: tf.Tensor, present: tf.Tensor, pooled: tf.Tensor | None = None) -> tf.Tensor:
    """[2B, T, H] and its mask [2B, T], the first texts and then their pairs -> [B, units].

    It gives both mean vectors, their cosine (Reimers and Gurevych, 2019), and how well each text's
    tokens find a match in the other (Zhang et al., 2020). `pooled` [2B, H] replaces the means.
    """
    tokens, present = tf.cast(tokens, tf.float32), tf.cast(present, tf.float32)
    means = tf.reduce_sum(tokens * present[..., tf.newaxis], axis=1)
    u, v = tf.split(
        tf.math.l2_normalize(means if pooled is None else tf.cast(pooled, tf.float32), axis=1), 2
    )
    cosine = tf.reduce_sum(u * v, axis=1)

    masks = tf.split(present, 2)
    cosines = tf.matmul(*tf.split(tf.math.l2_normalize(tokens, axis=2), 2), transpose_b=True)
    cosines -= 4 * (1 - masks[0][:, :, tf.newaxis] * masks[1][:, tf.newaxis])  # [B, T, T]
    matches = [
        tf.reduce_sum(tf.reduce_max(cosines, axis) * mask, axis=1) / tf.reduce_sum(mask, axis=1)
        for axis, mask in zip((2, 1), masks, strict=True)
    ]
    # Each is brought to a mean near 0 and a deviation near 1.
    scores = [4 * (cosine - 0.6)] * 2 + [6 * (f(*matches) - 0.7) for f in (tf.minimum, tf.maximum)]
    scale = tokens.shape[-1] ** 0.5 / 2
    return tf.concat([tf.tile(tf.stack(scores, axis=1), [1, _COPIES]), scale * u, scale * v], 1)
