"""The page for people, and the reference that is rendered from the OpenAPI schema."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template

_HERE = Path(__file__).parent
# Nothing loads from elsewhere, and no other site may frame the microphone button.
_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


def add_pages(app: FastAPI) -> None:
    # Windows may say text/plain, which no browser runs.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/page", StaticFiles(directory=_HERE / "page"))
    index = (_HERE / "index.html").read_text("utf-8")
    reference = Template((_HERE / "reference.html").read_text("utf-8"), autoescape=True)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(index, headers=_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(reference.render(app.openapi()), headers=_HEADERS)
