"""Reading an uploaded recording into memory, and working on it only while its client waits."""

import asyncio
import io
from collections.abc import AsyncGenerator, Awaitable, Collection
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from kouyin.audio.pcm import too_large
from kouyin.errors import KouyinError, UsageError
from kouyin.server.settings import Settings
from kouyin.words import notice

Outcome = TypeVar("Outcome")
_ENVELOPE = 1 << 16  # bytes that a form may add to its file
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
    texts: dict[str, str] = field(default_factory=dict)


async def read_upload(request: Request, settings: Settings, options: Collection[str]) -> Upload:
    """A form may not hold any of the `options`, which would pass unnoticed."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _from_form(request, _chunks(request, settings, _ENVELOPE), options)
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


async def _from_form(
    request: Request, chunks: AsyncGenerator[bytes, None], options: Collection[str]
) -> Upload:
    try:
        form = await _FormInMemory(request.headers, chunks, max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise UsageError(f"the form cannot be read: {error}") from None
    files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
    if not files or form.keys() & set(options):
        raise UsageError("a form must hold one file, and options go in the query string")
    texts = {name: part for name, part in form.items() if isinstance(part, str)}
    return Upload(files[0].file, files[0].filename, texts)
