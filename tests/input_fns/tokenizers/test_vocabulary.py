import tensorflow as tf

from input_fns.tokenizers import vocabulary


def test_a_file_that_is_written_anew_is_read_anew(tmp_path):
    path = str(tmp_path / "words.txt")
    for words in ([b"up", b"down"], [b"left", b"right", b"up"]):
        vocabulary.write(path, words)
        ids = vocabulary.table(path, unknown=-1).lookup(tf.constant(words))
        assert ids.numpy().tolist() == list(range(len(words)))
        assert vocabulary.reverse_table(path).lookup(ids).numpy().tolist() == words
