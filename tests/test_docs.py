"""The manual's examples run as they stand, in a folder that holds the files they name."""

import doctest
import inspect
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import kouyin
from kouyin.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "README.zh.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


@pytest.fixture
def desk(tmp_path, monkeypatch, corpus, held_out):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(corpus, "corpus")
    shutil.copytree(held_out, "held-out")
    shutil.copytree(ROOT / "samples", "samples")
    for name in ("call.m4a", "other.m4a", "a.wav", "b.m4a"):
        shutil.copy("samples/synthetic-southern.m4a", name)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/explain.md", "docs/your-data.md"]
)
def test_python_examples_run(page, desk):
    examples = blocks(page, "python")
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/your-data.md",
        "docs/command-line.md",
        "docs/evaluation.md",
        "docs/explain.md",
        "docs/sounds.md",
    ],
)
def test_commands_succeed(page, desk, monkeypatch):
    commands = re.findall(r"^(kouyin (?!serve).*)", "".join(blocks(page, "sh")), re.M)
    assert commands
    for command in commands:
        monkeypatch.setattr(sys, "argv", shlex.split(command, comments=True))
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code == 0, command


def test_the_reference_is_that_of_the_docstrings_and_their_examples_hold(desk):
    recipe = runpy.run_path(ROOT / "recipes/reference_page.py")
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8").strip() == recipe["page"]()
    examples = "\n\n".join(inspect.getdoc(thing) for _, thing in recipe["public"]())
    test = doctest.DocTestParser().get_doctest(examples, {"kouyin": kouyin, "np": np}, "", "", 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 10
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ], anchor
