"""Reading an uploaded recording into memory, and working on it only while its client waits."""

import asyncio
import io
from collections.abc import AsyncGenerator, Awaitable, Collection
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar

from fastapi import Request
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from kouyin.audio.listening import Listening
from kouyin.audio.pcm import too_large
from kouyin.audio.recording import Recording
from kouyin.errors import KouyinError, UsageError
from kouyin.server.settings import Settings
from kouyin.words import notice

Outcome = TypeVar("Outcome")
_ENVELOPE = 1 << 16  # bytes that a form may add to its file
_MOST_FILES = 10
_TRICKLE = (
    100  # bytes a second. Less is a stall, or a byte now and then would hold a place for ever
)


class _FormInMemory(MultiPartParser):
    spool_max_size = 0  # never move to a file on disk


@dataclass(frozen=True)
class Upload:
    audio: BinaryIO
    name: str | None = None
    """The file's, if it came in a form."""
    parts: FormData = field(default_factory=FormData)

    def samples(self, name: str, listening: Listening) -> list[Recording]:
        """Further recordings in the form."""
        parts = self.parts.getlist(name)
        if len(files := [part for part in parts if isinstance(part, UploadFile)]) < len(parts):
            raise UsageError(f"{name} must be a file, not text")
        return [Recording(part.file, listening, part.filename) for part in files]

    def text(self, name: str) -> str | None:
        """A part of the form, whether it came as text or as a file."""
        if not isinstance(part := self.parts.get(name), UploadFile):
            return part
        try:
            return part.file.read().decode("utf-8-sig")
        except UnicodeError:
            raise UsageError(f"save the file for {name} as UTF-8") from None


async def read_upload(
    request: Request, settings: Settings, options: Collection[str], parts: Collection[str]
) -> Upload:
    """A form may hold `parts` besides its file, but no other option: it would pass unnoticed."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        form = await _read_form(request, _chunks(request, settings, _ENVELOPE))
        rest = [part for name, part in form.multi_items() if name not in parts]
        files = [part for part in rest if isinstance(part, UploadFile)]
        if len(files) != 1 or (form.keys() - parts) & set(options):
            raise UsageError("a form must hold one recording, and options go in the query string")
        return Upload(files[0].file, files[0].filename, form)
    body = io.BytesIO()
    async for chunk in _chunks(request, settings):
        body.write(chunk)
    return Upload(body)


async def while_awaited(request: Request, work: Awaitable[Outcome]) -> Outcome:
    """Cancel the work if the client leaves. The body must have been read."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


async def _chunks(
    request: Request, settings: Settings, spare: int = 0
) -> AsyncGenerator[bytes, None]:
    def check(size: int) -> None:
        if size > settings.max_bytes + spare:
            raise too_large("too_many_megabytes", megabytes=settings.max_megabytes)

    check(int(request.headers.get("content-length", 0)))
    size, chunks, now = 0, request.stream(), asyncio.get_running_loop().time
    deadline = now() + settings.timeout
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                if (chunk := await anext(chunks, None)) is None:
                    return
            check(size := size + len(chunk))
            deadline = min(deadline + len(chunk) / _TRICKLE, now() + settings.timeout)
            yield chunk
    except TimeoutError:
        wait = notice("upload_stalled", seconds=settings.timeout)
        raise KouyinError(notice("timed_out", wait=wait)) from None


async def _read_form(request: Request, chunks: AsyncGenerator[bytes, None]) -> FormData:
    try:
        return await _FormInMemory(request.headers, chunks, max_files=_MOST_FILES).parse()
    except (MultiPartException, ValueError) as error:
        raise UsageError(f"the form cannot be read: {error}") from None
