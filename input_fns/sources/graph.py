"""A table of nodes, each with the ids of its neighbours. `--edges` gives those as a second table.

Either way a node has a cell `neighbours`, with spaces between the ids. An edge need be listed at
only one of its ends.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import flag, listed, shown
from input_fns.sources.source import Column, ColumnSpec, Layout, Part, ReaderOptions, Rows, Source
from input_fns.sources.stream import Warn, digest_of
from input_fns.sources.tables import cells, split_column
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.source import TableSource, open_table

KIND, NEIGHBOURS = "node", "neighbours"
BLANKS = r"[\t\n\f\r ]+"  # inside an id, these count as one underscore

_IDS = ("id", "node", "node_id")
_ENDS = (("source", "src", "from"), ("target", "dst", "to"))


class GraphSource(Source):
    def __init__(self, nodes: TableSource, part: Part) -> None:
        self.name, self.description, self._nodes = nodes.name, nodes.description, nodes
        self._part = part
        path, options = nodes.options.edges, nodes.options
        self._edges = open_table(path, ReaderOptions(encoding=options.encoding)) if path else None

    def fingerprint(self) -> str:
        edges = self._edges.fingerprint() if self._edges else ""
        return digest_of(split_column.of_part(self._nodes, self._part).fingerprint() + edges)

    def survey(self, wanted: ColumnSpec) -> Layout:
        options, where = self._nodes.options, self._nodes.where
        names = next((chunk.names for chunk in self._nodes.chunks()), None)
        if names is None:
            raise DataError(f"{where}: has no rows of data")
        if self._edges and not self._targets:
            raise DataError(f"{self._edges.where}: has no edges; check that it is the right file")
        if (ids := names.find(*([options.id_column] if options.id_column else _IDS))) is None:
            raise DataError(
                f"{where}: needs a column of the nodes' ids; name one of {listed(names.all)} with "
                "--id_column"
            )
        neighbours = names.find(NEIGHBOURS) or NEIGHBOURS
        ignored = (*options.ignore_columns, neighbours)
        options = dataclasses.replace(options, id_column=ids, ignore_columns=ignored)
        layout = self._table(ids, options).survey(wanted)
        warnings = layout.warnings
        if (split := names.find("split")) in [column.name for column in layout.inputs]:
            advice = f"if it gives the parts, pass {flag('split_column', str(split))}"
            warnings += (f"column {shown(split)} is an input, and every label is learnt; {advice}",)
        graph = Column(ids, KIND), Column(neighbours, KIND)
        return dataclasses.replace(layout, inputs=(*layout.inputs, *graph), warnings=warnings)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        """Labelled rows are those of the part, and bring the whole graph along."""
        table = self._table(layout.inputs[-2].name, self._nodes.options)
        if not (blocks := list(table.read(layout, labelled=False))):
            return iter(())
        whole = Rows.joined(blocks)
        if not labelled:
            return iter([whole])
        return (dataclasses.replace(one, graph=whole) for one in table.read(layout, labelled=True))

    def _table(self, id_column: str, options: ReaderOptions) -> TableSource:
        nodes = self._nodes

        def chunks(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
            seen: set[str] = set()
            for chunk in nodes.chunks(trained, labelled, warn):
                if (name := chunk.names.find(id_column)) is None:
                    raise DataError(
                        f"{chunk.file}: has no column {shown(id_column)} of ids; add it"
                    )
                ids = _ids(chunk, name)
                for row, one in enumerate(ids):
                    if one in seen:
                        raise DataError(
                            f"{chunk.where(row)}: an earlier node has the id {shown(one)} too; "
                            "give each its own"
                        )
                    seen.add(one)
                yield self._with_neighbours(chunk, ids)
            self._require_nodes(seen)

        table = TableSource(nodes.name, nodes.where, chunks, nodes.fingerprint, options)
        return split_column.of_part(table, self._part)

    def _with_neighbours(self, chunk: Chunk, ids: list[str]) -> Chunk:
        name = chunk.names.find(NEIGHBOURS)
        if self._edges is None and name is None:
            raise DataError(
                f"{chunk.file}: has no column {NEIGHBOURS}; name a table of source and target "
                "with --edges"
            )
        if self._edges is None:
            return chunk
        lists = pa.array([" ".join(self._targets.get(one, ())) for one in ids], pa.string())
        return chunk.with_columns({**chunk.columns, name or NEIGHBOURS: lists})

    @functools.cached_property
    def _targets(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for _, sources, targets in self._each_edge():
            for source, target in zip(sources, targets, strict=True):
                found[source].append(target)
        return found

    def _each_edge(self) -> Iterator[tuple[Chunk, list[str], list[str]]]:
        for chunk in self._edges.chunks() if self._edges else ():
            source, target = (chunk.names.find(*names) for names in _ENDS)
            if source is None or target is None:
                raise DataError(
                    f"{chunk.file}: has the columns {listed(chunk.names.all, 5)}; give it a header "
                    "with source and target"
                )
            yield chunk, _ids(chunk, source), _ids(chunk, target)

    def _require_nodes(self, known: set[str]) -> None:
        if known.issuperset(self._targets) and all(map(known.issuperset, self._targets.values())):
            return
        for chunk, *ends in self._each_edge():
            for row, pair in enumerate(zip(*ends, strict=True)):
                for stray in (one for one in pair if one not in known):
                    raise DataError(
                        f"{chunk.where(row)}: {shown(stray)} is no node of {self._nodes.where}; "
                        "add the node, or remove the edge"
                    )


def _ids(chunk: Chunk, name: str) -> list[str]:
    tidied = pc.replace_substring_regex(cells.tidy(chunk.strings(name)), BLANKS, "_")
    ids: list[str] = tidied.to_pylist()
    if "" in ids:
        raise DataError(f"{chunk.where(ids.index(''))}: {shown(name)} is blank; give a node's id")
    return ids


def as_wanted(source: Source, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    """A table as a graph, or as one of its parts, where the model or the options ask for that."""
    if isinstance(source, TableSource):
        if KIND in wanted.kinds:
            return GraphSource(source, part)
        return split_column.of_part(source, part)
    if options.split_column or KIND in wanted.kinds:
        what = "--split_column" if options.split_column else "this model"
        raise DataError(f"{source.name}: is no table of labelled rows, which {what} needs")
    return source
