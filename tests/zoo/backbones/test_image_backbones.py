import numpy as np
import pytest
import tensorflow as tf
from sklearn.datasets import load_sample_images

from tests import checkpoints, random_checkpoints
from tests.input_fns.features.test_photo import fitted_photo
from zoo.backbones.backbone import TuningHParams
from zoo.backbones.image_backbone import ImageBackbone


def assert_equal_to_transformers(source, directory, side=None, for_each_place=1e-4):
    import transformers

    photos = load_sample_images().images
    pixels = random_checkpoints.processor_of(source)(photos, return_tensors="pt")["pixel_values"]
    pixels = pixels[..., :side, :side]
    model = transformers.AutoModel.from_pretrained(source).requires_grad_(False)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    theirs = model(pixels, **options).last_hidden_state
    theirs = theirs.flatten(2).transpose(1, 2) if theirs.ndim == 4 else theirs
    backbone, hparams = ImageBackbone.of_feature(fitted_photo(source, directory)), TuningHParams()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        with backbone.variables(hparams, True), tf.compat.v1.variable_scope(backbone.scope):
            images = tf.constant(pixels.permute(0, 2, 3, 1).numpy())
            states = backbone.hidden_states(images, hparams, True)
        session.run(tf.compat.v1.global_variables_initializer())
        errors = tf.constant(theirs.numpy()) - states
        in_vector, in_place = (
            np.abs(x).max() for x in session.run([backbone.pool(errors), errors])
        )
    print(f"largest difference for {source}: {in_vector:.1e}, and {in_place:.1e} before pooling")
    assert in_vector < 1e-4 and in_place < for_each_place


@pytest.mark.parametrize(
    "kind, side, config",
    [
        ("vit", None, {}),
        ("vit", 24, {}),
        ("dinov2", 31, {}),
        ("resnet", None, {}),
        ("resnet", 27, {"layer_type": "basic", "downsample_in_first_stage": True}),
        ("resnet", None, {"downsample_in_bottleneck": True}),
    ],
)
def test_a_random_checkpoints_last_layer_equals_that_of_transformers(kind, side, config, tmp_path):
    source = random_checkpoints.save(kind, tmp_path, **config)
    assert_equal_to_transformers(source, tmp_path, side)


@pytest.mark.parametrize(
    "name",
    checkpoints.large(
        "facebook/dinov2-small", "microsoft/resnet-50", "google/vit-base-patch16-224"
    ),
)
def test_a_real_checkpoints_last_layer_equals_that_of_transformers(name, tmp_path):
    """In a few patches, Transformers' float32 is itself 5e-4 from its float64."""
    assert_equal_to_transformers(checkpoints.downloaded(name), tmp_path, for_each_place=1e-3)
