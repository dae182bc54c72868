"""Images: IDX files, and folders of pictures with one subfolder per class."""

import os

import tensorflow as tf

from input_fns import files
from input_fns.images import idx
from input_fns.source import Part, ReaderOptions, Source


def open_images(spec: str, options: ReaderOptions, part: Part) -> Source:
    paths = files.resolve(spec)
    if tf.io.gfile.isdir(paths[0]):
        paths = [os.path.join(paths[0], name) for name in tf.io.gfile.listdir(paths[0])]
    images = idx.choose_images([path for path in paths if idx.has_idx_name(path)], part, spec)
    return idx.IdxSource(
        os.path.basename(os.path.dirname(os.path.abspath(images))), images, options
    )
