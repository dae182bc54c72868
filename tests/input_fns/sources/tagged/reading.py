"""Tagged files, written and read."""

from input_fns.sources.source import ColumnSpec, ReaderOptions
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import TaggedSource, open_tagged

WANTED = ColumnSpec(("tokens",), label_kind="tags")


def opened(folder, content, name="data.txt", **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_tagged(str(path), ReaderOptions(**options), WANTED, "train")


def contents(source, layout=None, labelled=True):
    """Each input's sentences, and then the tags."""
    layout = layout or source.survey(WANTED)
    blocks = list(source.read(layout, labelled=labelled))
    inputs = [[one for rows in blocks for one in rows.inputs[c.name]] for c in layout.inputs]
    return [*inputs, [one for rows in blocks for one in rows.labels]] if labelled else inputs


def layout_of(tags):
    columns = ({"tokens": ["word"] * len(one), "tags": list(one)} for one in tags)
    sentences = [Sentence("made up", "row", "lists", one) for one in columns]
    return TaggedSource("made-up", "made up", lambda *_: sentences, str, ReaderOptions()).survey(
        WANTED
    )
