import dataclasses
import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from input_fns import DataError
from input_fns.features.photo import Photo, PhotoSettings
from input_fns.sources.images.layout import image_column
from input_fns.sources.source import Layout, Rows
from tests import random_checkpoints


def fitted_photo(source, directory, **settings):
    layout = Layout(inputs=(image_column((8, 8, 3)),))
    photo = Photo(layout, PhotoSettings(pretrained=str(source), **settings), str(directory))
    return dataclasses.replace(photo, fitted=photo.fit(None))


def picture(height, width):
    coarse = np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height))


def as_png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("kind", random_checkpoints.FOR_PHOTOS)
def test_photos_of_any_shape_become_the_pixels_that_the_checkpoints_processor_gives(kind, tmp_path):
    source = random_checkpoints.save(kind, tmp_path)
    photo = fitted_photo(source, tmp_path)
    images = [picture(*size) for size in [(224, 168), (61, 333), (20, 9), (48, 48), (5, 900)]]
    received = photo.receive({"image_bytes": tf.constant(list(map(as_png, images)))})
    ours = photo.encode(received, {})["image"].numpy()
    theirs = random_checkpoints.processor_of(source)(images, return_tensors="np")["pixel_values"]
    levels = np.abs(ours - theirs.transpose(0, 2, 3, 1)) * photo.fitted.deviation
    assert levels.max() < 1.01 and levels.mean() < 0.05
    in_memory = photo.store(Rows({"image": np.array(images[0])[np.newaxis]}))
    np.testing.assert_array_equal(in_memory["pixels"][0], received["pixels"][0])


def test_stretching_keeps_the_whole_photo(tmp_path):
    source = random_checkpoints.save("dinov2", tmp_path)
    photo, image = fitted_photo(source, tmp_path, image_size=28, resize="stretch"), picture(90, 40)
    ours = photo.receive({"image_bytes": tf.constant([as_png(image)])})["pixels"][0]
    np.testing.assert_allclose(ours, np.array(image.resize((28, 28)), int), atol=1)


@pytest.mark.parametrize(
    "stated, cause",
    [({}, "has no preprocessor_config.json"), ({"size": {"height": 8, "width": 9}}, "to a square")],
)
def test_nothing_is_guessed_of_how_to_resize(tmp_path, stated, cause):
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    with pytest.raises(DataError, match=cause):
        fitted_photo(tmp_path, tmp_path)
