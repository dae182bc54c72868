import pytest
import tensorflow as tf

import input_fns
from tests.input_fns.sources.tables.reading import table


@pytest.mark.both_versions
def test_twin_codes_get_ids_of_their_own_while_other_columns_merge_them(tmp_path):
    path = table(tmp_path, code=["250", "250.0", "250.00"] * 4, size=["1", "2", "3+"] * 4)
    data = input_fns.Data(path, "table", tmp_path / "schema", eval_fraction=0)
    with tf.Graph().as_default():
        features, inputs = data.serving_inputs()
        sent = {inputs["code"]: ["250", "250.0", "250.00"], inputs["size"]: ["1", "1.0", "1.00"]}
        with tf.compat.v1.Session() as session:
            session.run(tf.compat.v1.tables_initializer())
            codes, sizes = session.run(features["categories"], sent).T
    assert (len(set(codes)), len(set(sizes))) == (3, 1)
    assert min(*codes, *sizes) >= 2  # none is unknown
