"""Features of many clips, streamed into CSV files."""

import logging
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from kouyin.analysis.acoustics import PitchRange, pitch_tracker
from kouyin.analysis.tables import NAMES, TIMES, Tables
from kouyin.arrays import Array
from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.corpus import Clip, Layout, Source, read_inputs
from kouyin.corpus.tables import DataFrame
from kouyin.errors import AudioError, UsageError
from kouyin.files import StrPath, csv_line, untouched, writing
from kouyin.model import Model, load
from kouyin.training.dataset import Skipped
from kouyin.voices import diarise
from kouyin.words import PYTHON, Notice, Wording, notice
from kouyin.workers import Progress, limit_workers, local_workers, quiet

_LOG = logging.getLogger("kouyin")
_WHO = ("id", "speaker", "label")
_ABOUT = (*_WHO, "path", "gender", "corpus", "channel", "start", "end")
_SPOOL_BYTES = 1 << 22


@dataclass
class Exported:
    files: list[Path]
    clips: int = 0
    """How many were listed, whether or not they had speech."""
    failed: list[Skipped] = field(default_factory=list)


def export(
    inputs: Source | Iterable[Source],
    folder: StrPath,
    *,
    what: str | Sequence[str] = (),
    model: Model | StrPath | None = None,
    layout: Layout | None = None,
    listening: Listening = Listening(),
    pitch_range: PitchRange | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Progress = quiet,
    wording: Wording = PYTHON,
) -> Exported:
    """Write `clips.csv`, and a table for each of `what`: by default, all that the model allows.

    A clip that cannot be read is listed, and the others go on.

    Parameters
    ----------
    inputs, model, layout, listening, workers, progress
        As in `identify_all`. The model gives the encoder and the settings.
    folder, force
        Where the tables go, and whether to replace those that exist.
    what
        Some of "embeddings", "mfcc", "pitch" and "contours".
    pitch_range
        As in `explain`.
    wording
        How the messages in `clips.csv` spell options.

    Examples
    --------
    >>> files = kouyin.export("corpus/", "features/", what=["pitch"]).files
    """
    tables = _choose([what] if isinstance(what, str) else what, load(model), pitch_range)
    paths = {name: Path(folder, f"{name}.csv") for name in ("clips", *tables.names)}
    if Path(folder).is_file():
        raise UsageError(f"{folder} is a file: name a folder to write into")
    if not force and (taken := [path for path in paths.values() if os.path.lexists(path)]):
        raise UsageError(notice("export_exists", path=str(taken[0])))
    given = [inputs] if isinstance(inputs, str | os.PathLike | DataFrame) else inputs
    clips = enumerate(read_inputs(given, layout or Layout()))
    done = Exported(list(paths.values()))

    with ExitStack() as stack:
        stack.enter_context(limit_workers(workers))
        # Even an untouched table is kept: it may be hours of work on another corpus.
        parts = stack.enter_context(writing(*done.files, force=force, ours=lambda _: False))
        files = {n: stack.enter_context(p.open("wb")) for n, p in zip(paths, parts, strict=True)}
        if "embeddings" in tables.names:
            tables.method.prepared(progress)
        columns = {name: tables.columns(name) for name in tables.names}
        files["clips"].write(csv_line(["clip", *_ABOUT, "status", "speech_seconds", "message"]))
        for name, own in columns.items():
            files[name].write(csv_line(["clip", *_WHO, *own]))
        pool = stack.enter_context(local_workers(workers))
        job = partial(_measure, tables, columns, listening)
        for (number, clip), future in pool.submit_all(job, clips):
            try:
                spools, outcome = future.result()
            except AudioError as error:
                spools, outcome = {}, ["error", 0, error.notice]
                done.failed.append(Skipped(clip.path, clip.origin, error.notice))
                _LOG.warning(notice("skipped", clip=done.failed[-1].notice))
            for name, spool in spools.items():
                with spool:
                    spool.seek(0)
                    shutil.copyfileobj(spool, files[name])
            outcome = [
                cell.worded(wording) if isinstance(cell, Notice) else cell for cell in outcome
            ]
            files["clips"].write(csv_line([number, *(getattr(clip, n) for n in _ABOUT), *outcome]))
            done.clips += 1
            progress("Exporting", done.clips, None)
        for other in (Path(folder, f"{name}.csv") for name in NAMES if name not in paths):
            if force and other.is_file() and untouched(other):
                other.unlink()  # its clip numbers are those of the `clips.csv` that is replaced
    return done


def _choose(what: Sequence[str], model: Model, pitch_range: PitchRange | None) -> Tables:
    if unknown := [name for name in what if name not in NAMES]:
        raise UsageError(f"cannot export {unknown[0]!r}: choose among {', '.join(NAMES)}")
    names = [name for name in NAMES if name in (what or NAMES)]
    tables = Tables(names, model.method, pitch_tracker(model.method, pitch_range))
    if tables.encoder or "embeddings" not in tables.names:
        return tables
    if what:
        raise UsageError(f"embeddings need a neural model, and this one is {model.method.name}")
    return replace(tables, names=[name for name in names if name != "embeddings"])


def _measure(
    tables: Tables,
    columns: Mapping[str, list[str]],
    listening: Listening,
    numbered: tuple[int, Clip],
) -> tuple[Mapping[str, IO[bytes]], list[object]]:
    """One clip's rows, kept aside so that a failure leaves none. Long ones spill to disk."""
    number, clip = numbered
    recording, seconds, embedding = Recording(clip.path, clip.narrow(listening)), 0.0, np.zeros(())
    who = csv_line([number, *(getattr(clip, name) for name in _WHO)]).rstrip(b"\r\n")
    with ExitStack() as stack:
        spools = {name: stack.enter_context(SpooledTemporaryFile(_SPOOL_BYTES)) for name in columns}
        found = diarise(recording, strict=True)
        for segment in found.main_segments():
            seconds += segment.seconds
            for name, rows in tables.rows(segment):
                if name == "embeddings":
                    embedding = embedding + rows * segment.seconds
                else:
                    spools[name].write(_figures(who, columns[name], rows))
        if embedding.ndim:
            spools["embeddings"].write(_figures(who, columns["embeddings"], embedding / seconds))
        stack.pop_all()
    message = notice("clip_of_several_voices") if len(found.voices) > 1 else None
    message = message or (notice("partly_damaged") if recording.damaged else None)
    return spools, ["ok" if seconds else "no_speech", round(seconds, 2), message]


def _figures(who: bytes, columns: Sequence[str], rows: Array) -> bytes:
    """One format for a whole block is several times as fast as the csv module."""
    style = b"".join(b",%.4f" if name in TIMES else b",%.6g" for name in columns) + b"\n"
    figures = (style * len(rows) % tuple(rows.ravel().tolist())).replace(b"nan", b"NaN")
    return b"".join(who + line + b"\r\n" for line in figures.splitlines())
