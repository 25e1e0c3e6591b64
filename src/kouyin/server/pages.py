"""The page for people."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_HERE = Path(__file__).parent
# Nothing loads from elsewhere, and no other site may frame the microphone button.
_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


def add_pages(app: FastAPI) -> None:
    # Windows may say text/plain, which no browser runs.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/page", StaticFiles(directory=_HERE / "page"))
    index = (_HERE / "index.html").read_text("utf-8")

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(index, headers=_HEADERS)
