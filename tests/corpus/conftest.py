from pathlib import Path

import pytest

from kouyin.cli.terminal import COMMAND_LINE
from kouyin.words import Notice


def worded(value):
    return value.worded(COMMAND_LINE) if isinstance(value, Notice) else value


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Create files under a fresh current directory: empty ones by name, others from a dict."""
    monkeypatch.chdir(tmp_path)

    def make(*items):
        for item in items:
            for name, content in ({item: ""} if isinstance(item, str) else item).items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    return make


@pytest.fixture
def listed():
    """Read a corpus and give the named fields of each clip, with a problem in words."""
    from kouyin.corpus import Layout, read_corpus

    def listed(source, fields, **layout):
        names = fields.split()
        rows = [
            tuple(worded(getattr(clip, name)) for name in names)
            for clip in read_corpus(source, Layout(**layout))
        ]
        return rows if len(names) > 1 else [value for (value,) in rows]

    return listed
