import dataclasses

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables.source import open_table
from tests.commands import read_json, zoo
from tests.input_fns.sources.tables.reading import TABLE, later, save, train


@pytest.mark.parametrize("tail", ["", "/", "/*"])
def test_a_folder_or_glob_is_its_data_files_in_order(tmp_path, tail):
    save(tmp_path, "Label;X\nb;2\n", "part-1.csv")
    save(tmp_path, "x,label\n1,a\n", "part-0.csv")
    save(tmp_path, '{"x": 3, "label": "a"}', "sub/part-2.jsonl")
    for name in ("_SUCCESS", ".DS_Store", "README.txt", "~$part-0.xlsx"):
        save(tmp_path, "junk", name)
    layout, columns = train(f"{tmp_path}{tail}")
    assert columns == {"x": [1, 2, 3], "y": ["a", "b", "a"]}
    assert "'README.txt', '_SUCCESS'" in layout.warnings[0]


def test_partition_folders_are_columns_and_part_of_the_fingerprint(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "label": ["a b", "c"]}), tmp_path, ["label"])
    assert train(tmp_path)[1] == {"x": [1, 2], "y": ["a b", "c"]}
    before = open_table(str(tmp_path), ReaderOptions()).fingerprint()
    (tmp_path / "label=c").rename(tmp_path / "label=d")
    assert open_table(str(tmp_path), ReaderOptions()).fingerprint() != before


@pytest.mark.parametrize("tail", ["*/*/*.parquet", "label=*/n=*", "*", "**/*.parquet", "**"])
def test_partition_folders_are_columns_under_a_glob_too(tmp_path, tail):
    table = pa.table({"x": [1, 2], "label": ["a", "c"], "n": [7, None]})
    pq.write_to_dataset(table, tmp_path, ["label", "n"])
    assert train(tmp_path / tail)[1] == {"n": [7, None], "x": [1, 2], "y": ["a", "c"]}


def test_one_partition_is_enough_to_predict_from(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "label": ["a", "c"], "n": [7, 8]}), tmp_path, ["n"])
    assert later(tmp_path / "n=8/*.parquet", train(tmp_path)[0]) == {"n": [8], "x": [2]}


@pytest.mark.parametrize(
    ("training", "test", "others"),
    [
        ("train.csv", "test.csv", ["dev.csv"]),
        ("train.csv", "test.csv", ["sample_submission.csv", "oil.csv", "shops.csv"]),
        ("Loans_Training.csv", "Loans_Validation.csv", []),
        ("TrainSet.csv", "holdout.csv", []),
        ("blood_test_train.csv", "blood_test_test.csv", []),
        ("adult.data", "adult.test", []),
        ("eng.train", "eng.testb", ["eng.testa"]),
        ("data/train-00000-of-00001.csv", "data/test-00000-of-00001.csv", []),
        ("train/part-0.csv", "test/part-0.csv", ["val/part-0.csv"]),
        ("split=train/0.csv", "split=test/0.csv", []),
        ("train_val.csv", "test.csv", []),
        ("train.csv", "test.csv", ["train_test.csv"]),
        ("train.csv", "hold_out.csv", []),
        ("datatraining.txt", "datatest.txt", []),
        ("reviews.csv", "reviews_test.csv", ["reviews_dev.csv"]),
        ("adult.data", "adult.test", ["Index"]),
    ],
)
def test_splits_are_never_merged(tmp_path, training, test, others):
    for x, name in enumerate([training, test, *others]):
        save(tmp_path, f"x,label\n{x},a\n{x}.5,b\n", name)
    for spec in (tmp_path, tmp_path / "*"):
        layout, columns = train(spec)
        assert (columns, later(spec, layout)) == ({"x": [0, 0.5], "y": ["a", "b"]}, {"x": [1, 1.5]})
        assert "holds several splits" in layout.warnings[0]


@pytest.mark.parametrize(
    "names",
    [
        ["train-0.csv", "train-1.csv"],
        ["blood_test_2023.csv", "blood_test_2024.csv"],
        ["contest.csv", "training_camp.csv", "protest.csv"],
        ["team=dev/0.csv", "team=test/0.csv", "team=sales/0.csv"],
        ["arm=control/0.csv", "arm=test/0.csv"],
        ["car/0.csv", "train/0.csv"],
        ["control_group.csv", "test_group.csv"],
        ["development.csv", "marketing.csv"],
        ["blood_test_2023.csv", "blood_test_2024.csv", "earlier.csv"],
    ],
)
def test_names_that_only_resemble_splits_lose_no_file(tmp_path, names):
    for x, name in enumerate(names):
        save(tmp_path, f"x,label\n{x},a\n{x}.5,b\n", name)
    assert train(tmp_path)[0].rows == 2 * len(names)


def test_a_folder_that_may_be_a_split_is_read_with_a_warning(tmp_path):
    for name in ("2024", "test"):
        save(tmp_path, "x,label\n1.5,a\n2,b\n", f"{name}/0.csv")
    layout, _ = train(tmp_path)
    assert layout.rows == 4
    assert "'test' is read along with what lies beside it" in layout.warnings[0]


def test_eval_data_takes_the_validation_split_and_an_old_run_keeps_every_file(tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    paths = [
        save(data, "x,label\n" + "".join(f"{n + at}.5,{n % 2}\n" for n in range(20)), f"{name}.csv")
        for at, name in enumerate(["dev", "test", "train"])
    ]
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "data": data, "eval_data": data}
    zoo("train", **flags, model_dir=run, train_steps=1)
    config = read_json(run, "config.json")
    found = [config[flag]["fingerprint"] for flag in ("data", "eval_data")]
    assert found == [files.digest([str(paths[at])]) for at in (2, 0)]
    old = open_table(str(data), ReaderOptions(), dataclasses.replace(TABLE, edition=1))
    assert old.fingerprint() == files.digest(map(str, paths))
    assert "all its files are read together" in old.survey(TABLE).warnings[0]


def test_files_of_different_tables_are_refused(tmp_path):
    save(tmp_path, "x,label\n1,a\n", "one.csv")
    save(tmp_path, "z,label\n1,b\n", "two.csv")
    with pytest.raises(DataError, match=r"two\.csv: its columns differ .* in 'x', 'z'"):
        train(tmp_path)


def test_a_folder_without_data_is_refused(tmp_path):
    save(tmp_path, "words", "README.md")
    with pytest.raises(DataError, match=r"holds no data files, only 'README\.md'"):
        train(tmp_path)


def test_the_name_is_safe_in_a_path_and_the_fingerprint_is_of_the_content(tmp_path):
    paths = [
        save(tmp_path, "x", "My data (2).CSV.gz"),
        save(tmp_path, "x"),
        save(tmp_path, "y", "c"),
    ]
    first, same, other = (open_table(str(path), ReaderOptions()) for path in paths)
    assert first.name == "My-data-2"
    assert first.fingerprint() == same.fingerprint() != other.fingerprint()
