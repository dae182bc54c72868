"""Tables of observations and actions, as people save them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tests.environments  # noqa: F401
from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.environment import Environment
from input_fns.sources.memory import InMemory
from input_fns.sources.source import ColumnSpec, ReaderOptions, Rows

WANTED = ColumnSpec(("observation",), label_kind="action")


def layout_of(environment):
    return Environment(f"gym:{environment}-v0").survey(WANTED)


def read(path, environment="Sign"):
    source = open_source(str(path), ReaderOptions(), WANTED, "test")
    blocks = list(source.read(layout_of(environment), labelled=True))
    return {name: values.tolist() for name, values in Rows.joined(blocks).inputs.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"observation": [1, 2.5, -3], "action": 5}\n'
                    '{"observation": [0, 0, 1], "action": 7}'),
        ("a.json", '[{"observation": ["1", "2.5", "-3"], "action": "5"}, '
                   '{"observation": ["0", "0", "1"], "action": "7"}]'),
        ("a.csv", 'observation,action\n"[1, 2.5, -3]",5\n"[0, 0, 1]",7.0\n'),
        ("a.csv", "\ufeff,Action,Observation\r\n0,5,[ 1.   2.5 -3. ]\r\n1,7,[0. 0. 1.]\r\n"),
        ("a.tsv", "observations\tactions\treward\n1 2.5 -3\t[5]\t1\n0 0 1\t[7]\t0\n"),
    ],
)  # fmt: skip
def test_the_usual_ways_to_save_them_give_the_same_pairs(name, text, tmp_path):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    assert read(tmp_path / name) == {"observation": [[1, 2.5, -3], [0, 0, 1]], "action": [5, 7]}


@pytest.mark.parametrize("is_flat", [False, True])
def test_images_come_nested_or_flat(is_flat, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (4, 2, 9, 9))
    cells = (images.reshape(4, -1) if is_flat else images).tolist()
    pq.write_table(pa.table({"observation": cells, "action": [5] * 4}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", "Painted")["observation"] == images.tolist()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 2,5", "line 3: 'observation' has 2 numbers, but here an observation is 3 numbers"),
        (",5", "line 3: 'observation' has 0 numbers"),
        ("1 nan 3,5", "line 3: 'observation' has a missing value"),
        ("1 2 3,4", "line 3: 'action' has 4, but needs a whole number from 5 to 7"),
        ("1 2 3,5.5", "line 3: 'action' has 5.5"),
        ("1 2 3,", "line 3: 'action' has a missing value"),
        ("1 2 3,left", "line 3: 'action' must be a list of numbers, but holds 'left'"),
    ],
)
def test_a_bad_row_is_named(row, cause, tmp_path):
    (tmp_path / "a.csv").write_text(f"observation,action\n1 2 3,5\n{row}\n1 2 3,6\n")
    with pytest.raises(DataError, match=re.escape(f"a.csv, {cause}")):
        read(tmp_path / "a.csv")


def test_rows_in_memory_are_observations_or_dicts_of_one():
    def values(rows):
        (block,) = InMemory(rows, {}).read(layout_of("Numbered"), labelled=False)
        return block.inputs["observation"].tolist()

    assert values([(1, -1), np.array([0, 1]), {"observation": [1, 0]}]) == [[1, -1], [0, 1], [1, 0]]
    with pytest.raises(DataError, match=r"row 0: .*give a list of observations"):
        values([1, 0])
    with pytest.raises(DataError, match=r"row 1: .* from -1 to 1"):
        values([(0, 0), (0, 2)])
