import numpy as np
import pytest
from tensorflow_datasets import features

from input_fns.sources import detection
from input_fns.sources.forms import Form
from input_fns.sources.source import ReaderOptions
from tests.input_fns.sources.tfds.sets import build

CLASS = features.ClassLabel(names=["a", "b"])
# Each column's feature, and its value in every row.
COLUMNS = {
    "image": (features.Image(shape=(4, 4, 1)), np.zeros((4, 4, 1), np.uint8)),
    "photo": (features.Image(), np.zeros((4, 4, 3), np.uint8)),
    "sizes": (features.Tensor(shape=(2,), dtype=np.float32), [1.5, 2]),
    "steps": (features.Tensor(shape=(None, 2), dtype=np.float32), [[1.5, 2]]),
    "body": (features.Text(), "it rained all day"),
    "tokens": (features.Sequence(features.Text()), ["it", "rained"]),
    "tags": (features.Sequence(CLASS), [0, 1]),
    "label": (CLASS, 0),
}


@pytest.mark.parametrize(
    ("names", "form"),
    [
        ("image label", Form.SMALL_IMAGES),
        ("photo label", Form.PHOTOS),
        ("sizes label", Form.TABLE),
        ("steps label", Form.SEQUENCE),
        ("body label", Form.TEXT),
        ("tokens tags", Form.TAGGED),
        ("body", Form.CORPUS),
    ],
)
def test_a_data_sets_form_follows_its_features(names, form, tmp_path):
    kinds, row = ({name: COLUMNS[name][side] for name in names.split()} for side in (0, 1))
    build(tmp_path, "things", kinds, {"train": [row] * 3})
    assert detection.detect("tfds:things", ReaderOptions(tfds_data_dir=str(tmp_path))).form == form
