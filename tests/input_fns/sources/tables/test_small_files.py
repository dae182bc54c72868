import pytest

from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables.source import open_table
from tests.input_fns.sources.tables.reading import save, train


def test_files_with_one_header_are_one_chunk_whose_rows_know_their_place(tmp_path):
    save(tmp_path, 'x,label\n1,a\n"2\n",b\n3,a', "k=p/0.csv")
    save(tmp_path, "x,label\n\n4,b\n", "k=q/0.csv")
    (chunk,) = open_table(str(tmp_path), ReaderOptions()).chunks()
    places = [chunk.where(row).removeprefix(f"{tmp_path}/") for row in range(4)]
    assert places == [*(f"k=p/0.csv, line {n}" for n in (2, 3, 5)), "k=q/0.csv, line 3"]
    assert train(tmp_path)[1] == {"k": list("pppq"), "x": [1, 2, 3, 4], "y": list("abab")}


def test_a_fault_names_its_own_file_and_line(tmp_path):
    for index, row in enumerate(["1,a", "2,b", "3,b,c"]):
        save(tmp_path, f"x,label\n{row}\n", f"{index}.csv")
    with pytest.raises(DataError, match=r"2\.csv, line 2: has 3 cells"):
        train(tmp_path)


def test_files_that_begin_with_the_same_row_keep_it(tmp_path):
    for index in range(2):
        save(tmp_path, f"7,a\n{index},b\n", f"{index}.csv")
    assert train(tmp_path, column_names=("x", "label"))[1]["x"] == [7, 0, 7, 1]


def test_each_file_keeps_its_own_way_with_dates_and_decimals(tmp_path):
    save(tmp_path, "day;label\n31/01/2024;a\n01/02/2024;b\n", "dates/0.csv")
    save(tmp_path, "day;label\n01/31/2024;a\n03/01/2024;b\n", "dates/1.csv")
    assert train(tmp_path / "dates")[1]["day.month"] == [1, 2, 1, 3]
    save(tmp_path, "x;label\n1,5;a\n2,125;b\n", "numbers/0.csv")
    save(tmp_path, "x;label\n1.5;a\n3.125;b\n", "numbers/1.csv")
    assert train(tmp_path / "numbers")[1]["x"] == [1.5, 2.125, 1.5, 3.125]
