"""Takes made-up rows through the cache and the schema."""

from input_fns import format1, prepare
from input_fns.encoding import Encoding
from input_fns.sources import open_labelled
from input_fns.sources.source import ReaderOptions
from tests import made_up


def prepared(folder, rows, kind="table", *, seed=0, shuffle=True, eval_fraction=0.0, **encoding):
    """(schema, training shards, held-out evaluation)."""
    folder.mkdir(exist_ok=True)
    path = made_up.write_json_lines(folder / "rows.jsonl", rows)
    spec, options = format1.spec_of(kind), ReaderOptions()
    data = open_labelled(str(path), options, spec.columns(options), "train")
    draft = spec.draft(
        data.source.survey(spec.columns(options)), vars(Encoding(**encoding)), options
    )
    training, held_out = prepare.cache_training(
        data, draft, seed=seed, shuffle=shuffle, eval_fraction=eval_fraction
    )
    return prepare.fit_schema(draft, training, str(folder / "schema")), training, held_out
