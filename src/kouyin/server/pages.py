"""The page for people."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template

from kouyin.words import catalogue

_HERE = Path(__file__).parent
# Nothing loads from elsewhere, and no other site may frame the microphone button.
_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
_OTHER_PAGES = ("report_", "explain_")


def add_pages(app: FastAPI) -> None:
    # Windows may say text/plain, which no browser runs.
    mimetypes.add_type("text/javascript", ".js")
    # The script words a result by its reason, so that the language can change afterwards.
    words = {
        code: entry
        for code, entry in catalogue().items()
        if code.startswith("page_") or not ("{" in entry["en"] or code.startswith(_OTHER_PAGES))
    }
    index = Template((_HERE / "index.html").read_text("utf-8")).render(words=words)

    @app.get("/page/look.css", include_in_schema=False)
    async def look() -> FileResponse:
        return FileResponse(_HERE.parent / "look.css", media_type="text/css")

    app.mount("/page", StaticFiles(directory=_HERE / "page"))

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(index, headers=_HEADERS)
