"""Hearing each row's clips on the workers. Whatever goes wrong with a clip stays with it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import islice, tee
from pathlib import Path

from kouyin.audio.listening import Listening
from kouyin.audio.recording import Recording
from kouyin.audio.stretches import MIN_SECONDS
from kouyin.batch.plan import Row
from kouyin.corpus import Clip
from kouyin.errors import AudioError, EncoderError, KouyinError
from kouyin.model import Hearing, Model
from kouyin.workers import Workers

Errand = tuple[list[Clip], Listening]
"""Clips to hear one after another, until `max_speech` is reached."""


def hear_rows(
    model: Model, listening: Listening, rows: Iterable[Row], workers: Workers
) -> Iterator[tuple[Row, list[Hearing]]]:
    """Each row, in order, with a hearing for each clip that was needed."""
    job = _Listener(model, Path.cwd())

    def errands(row: Row) -> list[Errand]:
        # Under a cap, only hearing a clip tells whether the next is needed.
        groups = [row.clips] if listening.max_speech else [[clip] for clip in row.clips]
        return [(group, listening) for group in groups]

    def collect(errand: Errand, future: Future[list[Hearing]]) -> list[Hearing]:
        try:
            return future.result()
        except AudioError as crash:
            if len(errand[0]) == 1:
                return [Hearing.failed(str(crash))]
            return _in_turn(errand, send)  # only one of the speaker's clips may be to blame

    def send(clip: Clip, listening: Listening) -> Hearing:
        return collect(*next(workers.submit_all(job, [([clip], listening)])))[0]

    # `tee` holds only the rows in flight.
    ahead, behind = tee((row, errands(row)) for row in rows)
    sent = workers.submit_all(job, (errand for _, own in ahead for errand in own))
    for row, own in behind:
        yield row, [hearing for done in islice(sent, len(own)) for hearing in collect(*done)]


@dataclass(frozen=True)
class _Listener:
    model: Model
    folder: Path
    """Where relative paths start: a cluster's workers have working directories of their own."""

    def __call__(self, errand: Errand) -> list[Hearing]:
        return _in_turn(errand, self._hear)

    def _hear(self, clip: Clip, listening: Listening) -> Hearing:
        try:
            return self.model.hear(Recording(self.folder / clip.path, clip.narrow(listening)))
        except EncoderError:  # every other clip would fail too
            raise
        except KouyinError as error:
            return Hearing.failed(str(error))
        except Exception as error:
            return Hearing.failed(f"unexpected {type(error).__name__}: {error}")


def _in_turn(errand: Errand, hear: Callable[[Clip, Listening], Hearing]) -> list[Hearing]:
    clips, listening = errand
    heard = []
    for clip in clips:
        heard.append(hear(clip, listening))
        if listening.max_speech:
            left = listening.max_speech - heard[-1].evidence.seconds
            if left < MIN_SECONDS:
                break
            listening = replace(listening, max_speech=left)
    return heard
