"""An explanation, in the format that the file's name asks for."""

from pathlib import Path

from kouyin.analysis.explanation import Explanation
from kouyin.errors import UsageError
from kouyin.files import StrPath, check_output, writing
from kouyin.report.explanation_page import write_explanation_page
from kouyin.report.textgrid import write_textgrid

_WRITERS = {
    ".html": write_explanation_page,
    ".htm": write_explanation_page,
    ".textgrid": write_textgrid,
}


def write_explanation(explanation: Explanation, path: StrPath, *, force: bool = False) -> None:
    """Write an explanation for people to look at.

    Args:
        explanation: What `explain` returned.
        path: A page that needs no network (`.html`), or tiers for Praat (`.TextGrid`).
        force: Replace a file that is not kouyin's untouched output. Else that is a `UsageError`.

    Example:
        write_explanation(explain("call.m4a"), "call.TextGrid")
    """
    if not (write := _WRITERS.get(Path(path).suffix.lower())):
        raise UsageError(f"the name {path} must end in .html or .TextGrid")
    check_output(path, force=force)
    with writing(path, force=force) as (part,):
        write(explanation, part)
