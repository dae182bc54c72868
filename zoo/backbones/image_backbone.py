"""What a backbone for photos must give."""

import tensorflow as tf

from zoo.backbones.backbone import Backbone, TuningHParams


class ImageBackbone(Backbone):
    reads = "photos"

    def hidden_states(self, images: tf.Tensor, hparams: TuningHParams, training: bool) -> tf.Tensor:
        """[B, side, side, 3] -> its last layer, [B, places, hidden]."""
        raise NotImplementedError

    def pool(self, states: tf.Tensor) -> tf.Tensor:
        """[B, size]: what its classifier reads in Transformers."""
        raise NotImplementedError

    def __call__(self, images: tf.Tensor, hparams: TuningHParams, training: bool) -> tf.Tensor:
        with self.variables(hparams, training), tf.compat.v1.variable_scope(self.scope):
            return self.pool(self.hidden_states(images, hparams, training))
