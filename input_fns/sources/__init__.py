"""Where a user's columns come from: files, TFDS, bundled samples and data in memory."""
