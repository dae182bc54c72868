import bz2
import contextlib
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from PIL import Image

from input_fns import changes, format1, prepare
from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.sources import open_labelled
from input_fns.sources.own_dataset import OwnDataset
from input_fns.sources.source import ColumnSpec, ReaderOptions
from input_fns.store import cache
from input_fns.store.conversion import converted

pytestmark = pytest.mark.usefixtures("small_shards")

TABLE = b"x,label\n" + b"".join(b"%d.5,%c\n" % (row, b"ab"[row % 2]) for row in range(20))
REFUSED = {"expected_exception": DataError, "match": "changed while it was being read"}


@contextlib.contextmanager
def holding(path, content):
    """Afterwards the file has its content and its date again."""
    before, status = path.read_bytes(), path.stat()
    path.write_bytes(content)
    yield
    path.write_bytes(before)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def table(folder):
    (folder / "rows.csv").write_bytes(TABLE)
    return folder / "rows.csv", folder / "rows.csv", TABLE.replace(b"1.5", b"7.5")


def images(folder):
    for shade, name in enumerate("ab"):
        (folder / "images" / name).mkdir(parents=True)
        Image.new("L", (4, 4), shade).save(folder / f"images/{name}/1.bmp")
    return folder / "images", folder / "images/a/1.bmp", (folder / "images/b/1.bmp").read_bytes()


def opened(path, kind):
    spec, options = format1.spec_of(kind), ReaderOptions()
    data = open_labelled(str(path), options, spec.columns(options), "train")
    return data, spec.draft(data.survey(spec.columns(options)), vars(Encoding()), options)


def train_on(data, draft):
    return prepare.cache_training(data, draft, seed=0, shuffle=False, eval_fraction=0)


@pytest.mark.parametrize("store", [train_on, prepare.cache_evaluation])
@pytest.mark.parametrize(("kind", "make"), [("table", table), ("image", images)])
def test_a_change_that_is_undone_in_time_still_leaves_no_entry(tmp_path, kind, make, store):
    path, file, other = make(tmp_path)
    data, draft = opened(path, kind)
    read = data.source.read

    def read_the_other(*arguments, **keywords):
        with holding(file, other):
            return list(read(*arguments, **keywords))

    data.source.read = read_the_other
    with pytest.raises(**REFUSED), cache.in_use():
        store(data, draft)
    assert not os.listdir(cache.root())


def test_a_change_is_seen_on_a_disk_whose_dates_do_not_show_it(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "_stamp", lambda path: 0)
    path, _, other = table(tmp_path)
    data, draft = opened(path, "table")
    with holding(path, other), pytest.raises(**REFUSED):
        train_on(data, draft)


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b'x,label\n"'), os.remove])
def test_a_change_is_named_and_not_the_fault_that_it_causes(tmp_path, harm):
    path, *_ = table(tmp_path)
    data, _ = opened(path, "table")
    harm(path)
    with pytest.raises(**REFUSED):
        data.survey(ColumnSpec(("number",)))


def test_what_is_made_from_a_changing_file_is_not_kept(tmp_path):
    path, _, other = table(tmp_path)

    def build(folder):
        with holding(path, other):
            shutil.copy(path, folder)

    with pytest.raises(**REFUSED), cache.in_use():
        converted(str(path), "rows.csv", "copy", build)
    assert not os.listdir(cache.root())


def test_the_removal_of_a_readers_own_copy_is_no_change(tmp_path):
    rows = pa.table({"x": [0.5, 1.5, 2.5], "label": list("aba")})
    with bz2.open(tmp_path / "rows.parquet.bz2", "wb") as file:
        pq.write_table(rows, file)
    assert train_on(*opened(tmp_path / "rows.parquet.bz2", "table"))[0].examples == 3


def test_a_users_own_pipeline_is_refused_only_if_its_examples_changed(tmp_path):
    def input_fn(folder):
        return tf.data.TextLineDataset(f"{folder}/rows.csv").map(lambda line: {"line": line})

    path, _, other = table(tmp_path)
    log = shutil.copy(path, tmp_path / "log")
    source = OwnDataset(str(tmp_path), input_fn)
    layout = source.survey(ColumnSpec(("tensor",)))
    log.write_text("more")
    assert sum(map(len, source.read(layout, labelled=True))) == 21
    with holding(path, other), pytest.raises(**REFUSED):
        list(source.read(layout, labelled=True))
