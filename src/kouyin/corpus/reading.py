"""The three ways in: one corpus, several for training, and the inputs of `identify`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kouyin.corpus import formats
from kouyin.corpus.clip import Clip
from kouyin.corpus.columns import LabelError, NoSuchLabelError
from kouyin.corpus.labels import Relabelling
from kouyin.corpus.layout import Layout
from kouyin.corpus.source import Source
from kouyin.corpus.table import NoTableError
from kouyin.errors import CorpusError
from kouyin.files import StrPath

_USUAL = Layout()


def read_corpus(source: StrPath, layout: Layout = _USUAL) -> Iterator[Clip]:
    """List a folder or a table, lazily. A label choice that matched nothing raises at the end."""
    relabelling = Relabelling(layout)
    yield from relabelling.apply(_read(source, layout))
    relabelling.check()


def read_corpora(sources: Iterable[StrPath], layout: Layout = _USUAL) -> list[Clip]:
    """List several corpora under distinct names. One is enough to have `layout.label`."""
    distinct = {os.path.realpath(source): source for source in sources}.values()
    uses = Counter(map(corpus_name, distinct))
    relabelling = Relabelling(layout)
    clips: list[Clip] = []
    lacking = []
    for source in distinct:
        name = corpus_name(source) if uses[corpus_name(source)] == 1 else Path(source).as_posix()
        try:
            found = list(_read(source, layout, name))
        except NoSuchLabelError as error:
            lacking.append(error)
            if len(lacking) == len(distinct):
                raise lacking[0] from None
            found = list(_read(source, replace(layout, label=None), name))
        if not found:
            raise CorpusError(f"{source} lists no recordings.")
        clips += relabelling.apply(found)
    relabelling.check()
    return clips


def read_inputs(inputs: Iterable[StrPath], layout: Layout = _USUAL) -> Iterator[Clip]:
    """Expand folders and tables, lazily. Anything else is one clip, with its path as given."""
    relabelling = Relabelling(layout)
    for given in (os.fspath(argument) for argument in inputs):
        # os.path answers False where pathlib raises, as for a name that is too long.
        is_table = formats.is_table(Path(given).name) and os.path.isfile(given)  # noqa: PTH113
        if not (is_table or os.path.isdir(given)):  # noqa: PTH112
            yield Clip(given)
            continue
        try:
            yield from relabelling.apply(_read_despite_labels(given, layout))
        except NoTableError as error:
            if not (is_table and given.lower().endswith((".txt", ".json"))):
                raise
            yield Clip(given, problem=str(error))  # a transcript, swept up by `folder/*`


def _read_despite_labels(source: StrPath, layout: Layout) -> Iterator[Clip]:
    listed = 0
    try:
        for clip in _read(source, layout):
            listed += 1
            yield clip
    except LabelError:  # one split may raise it after another was listed
        yield from islice(_read(source, replace(layout, label="")), listed, None)


def _read(source: StrPath, layout: Layout, name: str | None = None) -> Iterator[Clip]:
    path = Path(source)
    if not os.fspath(source):
        raise CorpusError("The path of the corpus is empty.")
    try:
        root = path if path.is_dir() else path.parent
        yield from formats.read(Source(root, name or corpus_name(source), layout), path)
    except OSError as error:
        raise CorpusError(f"{error.filename or path} cannot be read: {error.strerror}.") from error


def corpus_name(source: StrPath) -> str:
    path = Path(os.path.normpath(Path(source).absolute()))
    if formats.is_main_table(path.name):
        return path.parent.name
    return path.stem if formats.is_table(path.name) else path.name
