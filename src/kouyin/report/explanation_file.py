"""An explanation, in the format that the file's name asks for."""

from pathlib import Path

from kouyin.analysis.explanation import Explanation
from kouyin.errors import UsageError
from kouyin.files import StrPath
from kouyin.report.explanation_page import write_explanation_page
from kouyin.report.textgrid import write_textgrid


def write_explanation(explanation: Explanation, path: StrPath) -> None:
    """Write a page that needs no network (`.html`), or tiers for Praat (`.TextGrid`)."""
    match Path(path).suffix.lower():
        case ".html" | ".htm":
            write_explanation_page(explanation, path)
        case ".textgrid":
            write_textgrid(explanation, path)
        case _:
            raise UsageError(f"the name {path} must end in .html or .TextGrid")
