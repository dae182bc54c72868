"""Takes made-up rows through the cache and the schema."""

from input_fns import prepare
from input_fns.opening import open_labelled
from input_fns.schema import Encoding
from input_fns.sources.source import ReaderOptions, Wants
from tests import made_up

TABLE = Wants(("number", "category"))


def prepared(folder, rows, wants=TABLE, *, seed=0, shuffle=True, eval_fraction=0.0, **encoding):
    """(schema, training shards, held-out evaluation)."""
    folder.mkdir(exist_ok=True)
    path = made_up.write_json_lines(folder / "rows.jsonl", rows)
    data = open_labelled(str(path), ReaderOptions(), wants, "train")
    draft = prepare.draft_schema(data.source.survey(wants), Encoding(**encoding))
    training, held_out = prepare.cache_training(
        data, draft, seed=seed, shuffle=shuffle, eval_fraction=eval_fraction
    )
    return prepare.fit_schema(draft, training, str(folder / "schema")), training, held_out
