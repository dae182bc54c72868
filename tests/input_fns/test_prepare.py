import collections
import os
from pathlib import Path

import numpy as np
import pytest

from input_fns.errors import DataError
from input_fns.sources import label_map
from input_fns.store import cache, holdout
from tests.damage import empty, flip, remove
from tests.input_fns.prepared import prepared

pytestmark = pytest.mark.usefixtures("small_shards")


def values(shards, name="numbers"):
    return np.concatenate([batch[name].numpy().ravel() for batch in shards.batches()]).tolist()


def test_the_split_is_seeded_stratified_and_loses_nothing(tmp_path):
    rows = [{"x": index + 0.5, "label": "rare" if index < 50 else "usual"} for index in range(500)]
    _, training, held = prepared(tmp_path, rows, eval_fraction=0.1)
    assert collections.Counter(values(held.shards, "stratum")) == {0: 5, 1: 45}
    assert sorted(values(training) + values(held.shards)) == [row["x"] for row in rows]
    _, _, reordered = prepared(tmp_path, rows[::-1], eval_fraction=0.1)
    _, _, reseeded = prepared(tmp_path, rows, eval_fraction=0.1, seed=1)
    assert set(values(held.shards)) == set(values(reordered.shards)) != set(values(reseeded.shards))


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_never_straddle_the_split_even_with_other_labels(tmp_path, seed):
    random = np.random.default_rng(seed)
    numbers = np.r_[random.integers(200, size=400), np.zeros(300)] + 0.5
    rows = [{"x": x, "label": str(random.choice(["a", "b"]))} for x in numbers]
    _, training, held = prepared(tmp_path, rows, eval_fraction=0.1, seed=seed)
    assert not set(values(training)) & set(values(held.shards))
    assert 30 < held.shards.examples <= 70


def test_the_choice_does_not_depend_on_how_examples_are_batched():
    random = np.random.default_rng(0)
    labels, hashes = random.integers(3, size=5000), random.integers(-2000, 2000, size=5000)
    choices = []
    for parts in (1, 37):
        chooser = holdout.Holdout(np.bincount(labels), 0.1, seed=0)
        batches = [(labels[part], hashes[part]) for part in np.array_split(np.arange(5000), parts)]
        chooser.nominate(batches)
        choices.append(chooser.choose(batches).tolist())
    assert choices[0] == choices[1] != []


@pytest.mark.parametrize("seed", range(40))
def test_no_label_loses_more_than_its_share_however_inputs_repeat(seed):
    random = np.random.default_rng(seed)
    hashes = random.zipf(1.2 + seed / 20, 600)
    labels = np.r_[0, 1, 2, 3, random.choice(3, 596, p=[0.8, 0.18, 0.02])]
    counts = np.bincount(labels)
    chooser = holdout.Holdout(counts, 0.1, seed)
    chooser.nominate([(labels, hashes)])
    chosen = chooser.choose([(labels, hashes)])
    held = np.bincount(labels[np.isin(hashes, chosen)], minlength=4)
    assert (held <= np.maximum(1, np.round(counts / 10))).all()
    assert held[3] == 0
    assert len(chosen) <= len(set(hashes)) / 4 + 3


def test_a_table_of_a_few_repeated_inputs_is_refused_and_not_ruined(tmp_path):
    rows = [{"c": "wxyz"[i % 4], "label": "ab"[i % 4 == 0 or i % 50 == 1]} for i in range(400)]
    with pytest.raises(DataError, match="--eval_data"):
        prepared(tmp_path, rows, eval_fraction=0.1)


def test_a_column_whose_differences_float32_loses_is_named(tmp_path, caplog):
    rows = [{"t": 2.024e10 + i // 2, "x": i % 7 + 0.5, "label": "ab"[i % 2]} for i in range(100)]
    prepared(tmp_path, rows)
    (warning,) = [record.getMessage() for record in caplog.records if "float32" in record.msg]
    assert "'t'" in warning


def test_too_few_examples_to_split_is_an_error_that_names_the_way_out(tmp_path):
    with pytest.raises(DataError, match="--eval_data"):
        prepared(tmp_path, [{"x": 0.5, "label": "a"}, {"x": 1.5, "label": "b"}], eval_fraction=0.1)


def test_statistics_and_vocabularies_come_from_the_training_part_alone(tmp_path):
    rows = [{"x": i // 3 + 0.5, "c": f"k{i // 3}", "label": "ab"[i // 3 % 2]} for i in range(150)]
    schema, training, held = prepared(tmp_path, rows, eval_fraction=0.2, number_bins=100)
    assert held.shards.examples == 30
    assert set(schema.features[0].fitted.number_bins[0].edges) == set(values(training))
    known = Path(schema.directory, "categories.txt").read_bytes().splitlines()[1:]
    assert set(known) == {b"0:" + value for value in values(training, "categories")}


def test_the_cache_is_reused_and_rebuilt_if_it_loses_a_file(tmp_path):
    rows = [{"x": index + 0.5, "label": "ab"[index % 2]} for index in range(40)]
    _, first, _ = prepared(tmp_path, rows)
    expected, shard = values(first), Path(first.directory, "0.numbers")
    os.utime(shard, (0, 0))
    prepared(tmp_path, rows)
    assert shard.stat().st_mtime == 0
    shard.unlink()
    assert values(prepared(tmp_path, rows)[1]) == expected


@pytest.mark.both_versions
@pytest.mark.parametrize("damage", [flip, empty, remove])
@pytest.mark.parametrize("name", ["0.numbers", "0-checksums.int64", "counts.int64"])
def test_a_shard_that_is_damaged_between_epochs_gets_a_plain_line(tmp_path, name, damage):
    rows = [{"x": index + 0.5, "label": "ab"[index % 2]} for index in range(9)]
    with pytest.raises(DataError, match="cache was deleted or damaged"), cache.in_use():
        shards = prepared(tmp_path, rows)[1]
        damage(Path(shards.directory, name))
        shards.counts_tensor()
        shards.load(0)


def test_any_label_map_can_be_written_as_a_flag():
    assert label_map.parse("<=50K.=<=50K, >50K.=>50K") == {"<=50K.": "<=50K", ">50K.": ">50K"}
    random = np.random.default_rng(0)
    for _ in range(300):
        a, b, c, d = ("".join(random.choice(list("ab<>=,\\"), 3)) for _ in range(4))
        assert label_map.parse(label_map.to_text({a: b, c: d})) == {a: b, c: d}
    with pytest.raises(DataError, match="old=new"):
        label_map.parse("a=b=c")
