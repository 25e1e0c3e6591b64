"""Reading an uploaded recording into memory, within limits of size and time."""

import asyncio
import io
from collections.abc import AsyncGenerator
from typing import BinaryIO

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from kouyin.errors import UsageError
from kouyin.server.protocol import UploadOptions
from kouyin.server.settings import Settings


class _FormInMemory(MultiPartParser):
    spool_max_size = 0  # never move to a file on disk


async def read_upload(request: Request, settings: Settings) -> tuple[BinaryIO, str | None]:
    """The audio, and its file name if it came in a form."""
    chunks = _chunks(request, settings.max_megabytes)
    try:
        async with asyncio.timeout(settings.timeout):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return await _from_form(request, chunks)
            body = io.BytesIO()
            async for chunk in chunks:
                body.write(chunk)
            body.seek(0)
            return body, None
    except TimeoutError:
        message = f"the upload took longer than the limit of {settings.timeout:g} s"
        raise HTTPException(408, message, {"Connection": "close"}) from None
    except ClientDisconnect:
        raise UsageError("the upload was cut short") from None


async def _chunks(request: Request, megabytes: float) -> AsyncGenerator[bytes, None]:
    def check(size: int) -> None:
        if size > megabytes * 1e6:
            raise HTTPException(413, f"larger than the limit of {megabytes:g} MB")

    check(int(request.headers.get("content-length", 0)))
    size = 0
    async for chunk in request.stream():
        check(size := size + len(chunk))
        yield chunk


async def _from_form(
    request: Request, chunks: AsyncGenerator[bytes, None]
) -> tuple[BinaryIO, str | None]:
    try:
        form = await _FormInMemory(request.headers, chunks, max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise UsageError(f"the form cannot be read: {error}") from None
    files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
    if not files or form.keys() & UploadOptions.model_fields:
        raise UsageError("a form must hold one file, and options go in the query string")
    return files[0].file, files[0].filename
