import pytest
import tensorflow as tf

from input_fns.errors import cause_of

pytestmark = pytest.mark.both_versions


def in_a_session(op):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(op())


@pytest.mark.parametrize("run", [lambda op: op(), lambda op: tf.function(op)(), in_a_session])
@pytest.mark.parametrize("text", [b"abc\nline\n}", b"abc\x01" + b"x" * 9999, b"abc" * 9999])
def test_the_cause_is_the_ops_own_first_line_and_is_short(run, text):
    with pytest.raises(tf.errors.OpError) as raised:
        run(tf.autograph.experimental.do_not_convert(lambda: tf.strings.to_number(text)))
    cause = cause_of(raised.value)
    assert cause.startswith("StringToNumberOp could not correctly convert string: abc")
    assert len(cause) <= 300 and cause.isprintable()


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("2 root error(s) found.\n  (0) UNKNOWN: bad\n\t [[{{node a}}]]\n  (1) UNKNOWN: x", "bad"),
        ("too large: shape {\n  size: 1\n}\n\t [[{{node a}}]]", "too large"),
        ("", "UnknownError"),
    ],
)
def test_traces_and_dumps_are_left_out(message, cause):
    assert cause_of(tf.errors.UnknownError(None, None, message)) == cause
