"""Users' files and TFDS as `tf.data` pipelines."""
