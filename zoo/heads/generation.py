"""A language model as a decoder, and the signature that continues texts a token at a time."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from input_fns.features.stream import Stream
from input_fns.store.shards import Tensors
from zoo.heads import sampling
from zoo.heads.head import Signature
from zoo.layers.softmax_loss import softmax_cross_entropy

Settings = Mapping[str, tf.Tensor]  # by the names of `Sampling`'s fields
# ids [B, T] and a state [B, state_size] -> hidden [B * T, size] and the state after them
Read = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


@dataclasses.dataclass(frozen=True, eq=False)
class Decoder:
    """What a language model's network gives its head."""

    features: Tensors  # input_fns/features/stream.py describes them
    read: Read  # makes its variables at the first call
    state_size: int  # 0 for a network that sees its window alone
    window: int
    table: tf.Variable  # [vocabulary, size], which with `bias` turns hidden into logits
    bias: tf.Variable | None

    def follow(self, ids: tf.Tensor, *, scored: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Predicts all but the first of ids [N]: the summed loss, and the state [1, size].

        The last id is predicted, but not yet read.
        """

        def one_window(
            start: tf.Tensor, loss: tf.Tensor, state: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            part = ids[start : start + self.window + 1]
            hidden, state = self.read(part[tf.newaxis, :-1], state)
            if scored:
                losses = softmax_cross_entropy(hidden, self.table, self.bias, part[1:])
                loss += tf.reduce_sum(tf.cast(losses, tf.float64))
            return start + self.window, loss, tf.ensure_shape(state, [1, self.state_size])

        _, loss, state = tf.while_loop(
            lambda start, *_: start < tf.size(ids) - 1,
            one_window,
            (0, tf.zeros([], tf.float64), tf.zeros([1, self.state_size])),
            parallel_iterations=1,
        )
        return loss, state

    def start(self, ids: tf.Tensor) -> tuple[Any, Any]:
        """The state from which `advance` reads the last of these ids, and its shape in a loop."""
        state = self.follow(ids, scored=False)[1] if self.state_size else tf.zeros([1, 0])
        return state, state.shape

    def advance(self, ids: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        """The hidden values [size] after the last of all the ids so far, and the next state."""
        # A state stands for all that was read; without one, the whole window is read again.
        reach = 1 if self.state_size else self.window
        hidden, state = self.read(ids[tf.newaxis, -reach:], state)
        return hidden[-1], tf.ensure_shape(state, [1, self.state_size])


@dataclasses.dataclass(frozen=True, eq=False)
class CachingDecoder(Decoder):
    """A Transformer that keeps its keys and values while it writes, and so reads each id once."""

    # Ids [n] and each layer's [2, heads, T, size] -> hidden [n, size], and those with n more.
    extend: Callable[[tf.Tensor, list[tf.Tensor]], tuple[tf.Tensor, list[tf.Tensor]]]
    no_past: list[tf.Tensor]

    def start(self, ids: tf.Tensor) -> tuple[Any, Any]:
        shapes = [tf.TensorShape([*one.shape[:2], None, one.shape[3]]) for one in self.no_past]
        return self.no_past, shapes

    def advance(self, ids: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        """When the window is full, it starts again from the window's later half."""
        seen = tf.shape(state[0])[2]
        is_full = seen >= self.window
        unread = tf.where(is_full, -(-self.window // 2), tf.where(seen > 0, 1, self.window))
        past = [one[:, :, : tf.where(is_full, 0, seen)] for one in state]
        hidden, present = self.extend(ids[-unread:], past)
        return hidden[-1], present


def signature(decoder: Decoder, ids: tf.RaggedTensor, stream: Stream) -> Signature:
    """Every row brings its own settings, so that a server may batch requests together."""
    text = decoder.features["text"]
    # Estimator would leave out a signature with a bare placeholder that it did not make.
    inputs = {
        name: tf.compat.v1.placeholder_with_default(
            tf.fill(tf.shape(text), default), [None], f"inputs/{name}"
        )
        for name, default in dataclasses.asdict(sampling.Sampling()).items()
    }
    settings = {name: _checked(name, values, tf.size(text)) for name, values in inputs.items()}
    spell = stream.speller()

    def one_row(row: tf.Tensor) -> tf.Tensor:
        own = {name: values[row] for name, values in settings.items()}
        return spell(text[row], _continued(decoder, stream, stream.prompt(ids[row]), own))

    rows = tf.range(tf.size(text))
    texts = tf.map_fn(one_row, rows, fn_output_signature=tf.string, parallel_iterations=4)
    return Signature({"continuation": texts}, inputs)


def choose(logits: tf.Tensor, settings: Settings, uniform: tf.Tensor) -> tf.Tensor:
    """An id: temperature, then top-k, then top-p (Holtzman et al., 2020), then one draw."""
    words, temperature = tf.size(logits), settings["temperature"]
    most = tf.where(settings["top_k"] > 0, tf.minimum(settings["top_k"], words), words)
    best, ids = tf.math.top_k(logits, tf.where(temperature > 0, most, 1))
    probabilities = tf.nn.softmax(
        tf.cast((best - best[0]) / tf.maximum(temperature, 1e-9), tf.float64)
    )
    ends = tf.cumsum(probabilities)
    last = tf.reduce_sum(tf.cast(ends[:-1] < tf.cast(settings["top_p"], tf.float64), tf.int32))
    return ids[tf.reduce_sum(tf.cast(ends[:last] <= uniform * ends[last], tf.int32))]


def _continued(
    decoder: Decoder, stream: Stream, prompt: tf.Tensor, settings: Settings
) -> tf.Tensor:
    """The ids [length] that follow a prompt. They depend on it and on its settings alone."""
    # With the same draws, different prompts would soon run into the same text.
    spelt = tf.strings.reduce_join(tf.strings.as_string(prompt), separator=" ")
    key = [tf.cast(settings["seed"], tf.int64), tf.strings.to_hash_bucket_fast(spelt, 2**62)]
    uniforms = tf.random.stateless_uniform([settings["length"]], key, dtype=tf.float64)
    offsets = tf.one_hot(stream.unknown_id, decoder.table.shape[0], float("-inf"), 0.0)
    offsets = offsets if decoder.bias is None else offsets + decoder.bias
    context = stream.with_context(prompt)
    state, state_shape = decoder.start(context)

    def one_token(_: tf.Tensor, ids: tf.Tensor, state: Any) -> tuple[Any, ...]:
        hidden, state = decoder.advance(ids, state)
        logits = tf.linalg.matvec(decoder.table, hidden) + offsets
        chosen = choose(logits, settings, uniforms[tf.size(ids) - tf.size(context)])
        return tf.equal(chosen, stream.end_id), tf.concat([ids, [chosen]], axis=0), state

    has_ended, ids, _ = tf.while_loop(
        lambda has_ended, ids, _: (
            ~has_ended & (tf.size(ids) < tf.size(context) + settings["length"])
        ),
        one_token,
        (tf.constant(False), context, state),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), state_shape),
        parallel_iterations=1,
    )
    return ids[tf.size(context) : tf.size(ids) - tf.cast(has_ended, tf.int32)]


def _checked(name: str, values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    least, most = sampling.RANGES[name]
    holds = tf.reduce_all((values >= least) & (values <= most)) & tf.equal(tf.size(values), rows)
    with tf.control_dependencies(
        [tf.Assert(holds, [f"{sampling.requirement(name)} for each text"])]
    ):
        return tf.identity(values)
