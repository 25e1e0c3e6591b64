"""Where a checkpoint's bytes come from: a folder, or Hugging Face and its mirrors."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kouyin.errors import EncoderError
from kouyin.files import cache_folder
from kouyin.words import notice
from kouyin.workers import Progress, quiet

_WAITS = (0, 1, 2, 4, 8)  # seconds before each retry, counted afresh whenever bytes arrive
_BUSY = (408, 429, 500, 502, 503, 504)


class Folder:
    def __init__(self, path: Path) -> None:
        self.name = str(path)

    def read(self, file: str, span: range | None = None) -> bytes:
        with Path(self.name, file).open("rb") as opened:
            opened.seek(span.start if span else 0)
            return opened.read(len(span) if span else -1)

    def fetch(self, spans: list[tuple[str, range]], progress: Progress = quiet) -> None:
        """Everything is here already."""


class Hub:
    """Fetches only the wanted spans of files, and keeps what has arrived until `discard`."""

    def __init__(self, name: str, revision: str = "main") -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        for key, value in os.environ.items():
            # Desktops write a SOCKS proxy this way, but the HTTP client wants its version.
            if key.lower().endswith("_proxy") and value.startswith("socks://"):
                os.environ[key] = value.replace("socks", "socks5", 1)
        self.name, self.revision, self._reached = name, revision, False
        self._parts = cache_folder() / "encoders" / f"partial-{revision}"

    def snapshots(self, pattern: str) -> list[Path]:
        """The revisions that other programs have left in the Hugging Face cache."""
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = Path(HF_HUB_CACHE, f"models--{self.name.replace('/', '--')}", "snapshots")
        return sorted(folder.glob(pattern))

    def commit(self) -> str:
        """The commit that the revision stands for, by the Hugging Face cache if it knows."""
        from huggingface_hub import try_to_load_from_cache

        def named(response: Any) -> str:
            replies = (*response.history, response)
            return max(reply.headers.get("X-Repo-Commit", "") for reply in replies)

        cached = try_to_load_from_cache(self.name, "config.json", revision=self.revision)
        commit = Path(cached).parent.name if isinstance(cached, str) else None
        if not (commit := commit or self._get("config.json", named)).isalnum():
            raise ValueError("the server does not say which revision it has")
        return commit

    def read(self, file: str, span: range | None = None) -> bytes:
        if span is None:
            return self._get(file, lambda response: response.read())
        self.fetch([(file, span)])
        return self._part(file, span).read_bytes()

    def fetch(self, spans: list[tuple[str, range]], progress: Progress = quiet) -> None:
        total = sum(len(span) for _, span in spans)
        megabytes = total // 10**6

        def missing() -> list[tuple[str, range, Path]]:
            parts = ((file, span, self._part(file, span)) for file, span in spans)
            rests = ((f, span[p.stat().st_size if p.exists() else 0 :], p) for f, span, p in parts)
            return sorted((rest for rest in rests if rest[1]), key=lambda rest: rest[1].start)

        def keep(response: Any) -> None:
            # A server that ignores ranges sends the whole file: one pass then fills every span.
            sent = response.headers.get("Content-Range", "bytes 0-")
            at = int(sent.removeprefix("bytes").partition("-")[0])
            rests = [(span, part) for f, span, part in wanted if f == file and span.start >= at]
            done = before = total - sum(len(span) for _, span, _ in wanted)
            for chunk in response.iter_bytes():
                for span, part in rests:
                    if piece := chunk[max(span.start - at, 0) : max(span.stop - at, 0)]:
                        with part.open("ab") as opened:
                            done += opened.write(piece)
                progress(f"Fetching {megabytes} MB of the encoder", done // 10**6, megabytes)
                if (at := at + len(chunk)) > max(span.stop for span, _ in rests):
                    break
            if done == before:
                raise ValueError(f"{file} is cut short")

        self._parts.mkdir(parents=True, exist_ok=True)
        while wanted := missing():
            file, span, _ = wanted[0]
            self._get(file, keep, span, until=lambda: missing() != wanted)

    def discard(self) -> None:
        shutil.rmtree(self._parts, ignore_errors=True)

    def _part(self, file: str, span: range) -> Path:
        return self._parts / f"{Path(file).name}-{span.start}-{span.stop}"

    def _get(
        self,
        file: str,
        consume: Callable[[Any], Any],
        span: range | None = None,
        until: Callable[[], bool] = bool,
    ) -> Any:
        """`consume` a reply. A broken one is asked for again, `until` it has done some good."""
        waits = iter(_WAITS)
        while True:
            try:
                with self._reply(file, span) as response:
                    return consume(response)
            except ConnectionError as error:
                if until():
                    return None
                # With no network at all, say so at once.
                if (wait := next(waits, None)) is None or not self._reached:
                    facts = {"name": self.name, "cause": str(error)}
                    raise EncoderError(notice("encoder_unreachable", **facts)) from error
                time.sleep(wait)

    @contextmanager
    def _reply(self, file: str, span: range | None) -> Iterator[Any]:
        from huggingface_hub import hf_hub_url, utils

        headers = utils.build_hf_headers() | {"Accept-Encoding": "identity"}
        if span:
            headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
        url, response = hf_hub_url(self.name, file, revision=self.revision), None
        try:
            with utils.http_stream_backoff(
                "GET", url, headers=headers, timeout=60,
                retry_on_exceptions=(), retry_on_status_codes=_BUSY,
            ) as response:  # fmt: skip
                self._reached = True
                if response.is_success:
                    yield response
                    return
        except Exception as error:  # the hub's HTTP client, and so its errors, differ by release
            if response is not None and isinstance(error, OSError | ValueError):
                raise  # the disk's or the file's fault, not the network's
            raise ConnectionError(str(error).strip().partition("\n")[0] or repr(error)) from error
        if response.status_code == 404:
            raise FileNotFoundError(2, "not found", file)
        if response.status_code == 416:
            raise ValueError(f"{file} is cut short")
        raise EncoderError(notice("encoder_refused", name=self.name, status=response.status_code))
