"""Tables, texts and numeric sequences, from users' files or from Arrow batches."""
