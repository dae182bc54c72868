"""The Keras 3 peer, on its default backend, TensorFlow."""
