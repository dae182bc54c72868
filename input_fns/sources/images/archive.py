"""Images in an archive, which go by names such as `photos.zip/cat/1.png` and not the cache's."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator

from input_fns.errors import DataError
from input_fns.sources import archives, stream
from input_fns.sources.forms import ARCHIVE_NAME
from input_fns.sources.images.layout import log, short_name
from input_fns.sources.source import ColumnSpec, Layout, Rows, Source


def opened(spec: str, open_files: Callable[[str], Source]) -> Source:
    """`spec` may be an archive, a path or a glob inside one, or neither."""
    archive, inner = archives.divided(spec)
    folder = archives.unpacked(archive)
    return _Unpacked(archive, folder, inner, open_files) if folder else open_files(spec)


class _Unpacked(Source):
    def __init__(
        self, archive: str, folder: str, inner: str, open_files: Callable[[str], Source]
    ) -> None:
        self._archive, self._folder = archive, folder
        self.name = short_name(ARCHIVE_NAME.sub("", archive))
        with self._renaming():
            self._source = open_files(folder + inner)

    def fingerprint(self) -> str:
        with self._renaming():
            return self._source.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        with self._renaming():
            layout = self._source.survey(wanted)
        return dataclasses.replace(layout, warnings=tuple(map(self._renamed, layout.warnings)))

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        said = tuple(one.replace(self._archive, self._folder) for one in layout.warnings)
        with self._renaming():
            for rows in self._source.read(
                dataclasses.replace(layout, warnings=said), labelled=labelled
            ):
                yield dataclasses.replace(rows, ids=rows.ids and list(map(self._renamed, rows.ids)))

    def _renamed(self, text: str) -> str:
        return text.replace(self._folder, self._archive)

    @contextlib.contextmanager
    def _renaming(self) -> Iterator[None]:
        def rename(record: logging.LogRecord) -> bool:
            record.msg, record.args = self._renamed(record.getMessage()), ()
            return True

        with contextlib.ExitStack() as stack:
            for logger in (log, logging.getLogger(stream.__name__)):
                logger.addFilter(rename)
                stack.callback(logger.removeFilter, rename)
            try:
                yield
            except DataError as error:
                error.args = (self._renamed(str(error)),)
                raise
