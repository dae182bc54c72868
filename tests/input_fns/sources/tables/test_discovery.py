import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables.source import open_table
from tests.input_fns.sources.tables.reading import save, train


@pytest.mark.parametrize("tail", ["", "/", "/*"])
def test_a_folder_or_glob_is_its_data_files_in_order(tmp_path, caplog, tail):
    save(tmp_path, "Label;X\nb;2\n", "part-1.csv")
    save(tmp_path, "x,label\n1,a\n", "part-0.csv")
    save(tmp_path, '{"x": 3, "label": "a"}', "sub/part-2.jsonl")
    for name in ("_SUCCESS", ".DS_Store", "README.txt", "~$part-0.xlsx"):
        save(tmp_path, "junk", name)
    assert train(f"{tmp_path}{tail}")[1] == {"x": [1, 2, 3], "y": ["a", "b", "a"]}
    assert "'README.txt', '_SUCCESS'" in caplog.text


def test_partition_folders_are_columns_and_part_of_the_fingerprint(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "label": ["a b", "c"]}), tmp_path, ["label"])
    assert train(tmp_path)[1] == {"x": [1, 2], "y": ["a b", "c"]}
    before = open_table(str(tmp_path), ReaderOptions()).fingerprint()
    (tmp_path / "label=c").rename(tmp_path / "label=d")
    assert open_table(str(tmp_path), ReaderOptions()).fingerprint() != before


def test_files_of_different_tables_are_refused(tmp_path, caplog):
    save(tmp_path, "x,label\n1,a\n", "test.csv")
    save(tmp_path, "z,label\n1,b\n", "train.csv")
    with pytest.raises(DataError, match=r"train\.csv: its columns differ .* in 'x', 'z'"):
        train(tmp_path)
    assert "training and test files are read together" in caplog.text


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
