"""Cells, spelt as in a user's file, to numbers. An export's signature `raw` runs these ops."""

import contextlib
import math

import tensorflow as tf

from input_fns.sources.tables.rewrites import DOUBT, DOUBTFUL, Rewrites

_DAYS_IN_MONTH = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
_DATE_FIELDS = 5


def rewritten(cells: tf.Tensor, rules: Rewrites) -> tf.Tensor:
    for pattern, replacement in rules:
        cells = tf.strings.regex_replace(cells, pattern, replacement)
    return cells


def numbers(cells: tf.Tensor, rules: Rewrites) -> tf.Tensor:
    """float32, of the same shape."""
    return _to_floats(_plain(cells, rules))


def lists(cells: tf.Tensor, rules: Rewrites, multiple: int) -> tf.RaggedTensor:
    """[B] -> float32 [B, (values)]. The length of each must be a multiple of that number."""
    items = tf.strings.split(_plain(cells, rules))
    cause = f"must have a multiple of {multiple} numbers"
    with _refusing(cells, items.row_lengths() % multiple > 0, cause):
        return items.with_values(_to_floats(items.values))


def list_items(cells: tf.Tensor, rules: Rewrites, size: int) -> tf.Tensor:
    """[B] -> float32 [B, size]."""
    items = lists(cells, rules, 1)
    sizes = items.row_lengths()
    with _refusing(cells, (sizes > 0) & tf.not_equal(sizes, size), f"must have {size} numbers"):
        return items.to_tensor(math.nan, shape=[None, size])


def date_parts(cells: tf.Tensor, rules: Rewrites) -> tf.Tensor:
    """[B] -> float32 [B, 5]: the year, month, day, weekday and hour."""
    fields = lists(cells, rules, 1).to_tensor(math.nan, shape=[None, _DATE_FIELDS])
    year, month, day, hour, half = tf.unstack(fields, _DATE_FIELDS, axis=1)
    is_month = (month >= 1) & (month <= 12)
    is_leap = tf.equal(year % 4, 0) & ((year % 100 > 0) | tf.equal(year % 400, 0))
    index = tf.cast(tf.where(is_month, month - 1, 0.0), tf.int32)
    days = tf.cast(tf.gather(_DAYS_IN_MONTH, index), tf.float32)
    days += tf.cast(is_leap & tf.equal(month, 2), tf.float32)
    # Zeller's congruence, in which a year starts in March.
    years, months = year - tf.cast(month < 3, tf.float32), (month + 9) % 12
    leaps = years // 4 - years // 100 + years // 400
    weekday = (day + (13 * months + 7) // 5 + years + leaps) % 7
    hour = tf.where(tf.math.is_nan(half), hour, hour % 12 + half)
    is_date = is_month & ~((day < 1) | (day > days))
    return tf.where(is_date[:, None], tf.stack([year, month, day, weekday, hour], 1), math.nan)


def _plain(cells: tf.Tensor, rules: Rewrites) -> tf.Tensor:
    plain = rewritten(cells, rules)
    with _refusing(cells, tf.equal(plain, DOUBTFUL), DOUBT):
        return tf.identity(plain)


def _to_floats(plain: tf.Tensor) -> tf.Tensor:
    """What float32 cannot hold is missing."""
    values = tf.cast(tf.strings.to_number(plain, tf.float64), tf.float32)
    return tf.where(tf.math.is_finite(values), values, math.nan)


def _refusing(
    cells: tf.Tensor, are_bad: tf.Tensor, cause: str
) -> contextlib.AbstractContextManager[None]:
    first = tf.strings.substr(tf.gather_nd(cells, tf.where(are_bad)[:1]), 0, 60)
    message = tf.strings.join(["the cell ", tf.strings.reduce_join(first), f" {cause}"])
    check = tf.raw_ops.Assert(condition=~tf.reduce_any(are_bad), data=[message])
    return tf.control_dependencies([check])
