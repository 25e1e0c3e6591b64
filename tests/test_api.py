"""What `import kouyin` offers, and the catalogue of words."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import kouyin
from kouyin.words import catalogue

SOURCE = Path(kouyin.__file__).parent
PUBLIC = [getattr(kouyin, name) for name in kouyin.__all__]
FUNCTIONS = [each for each in PUBLIC if inspect.isfunction(each)]
FUNCTIONS += [kouyin.Model.identify, kouyin.Model.identify_speaker, kouyin.Model.stream]


def test_dir_lists_everything():
    assert {"load", "train", "evaluate", "identify_all", "explain", "mfcc"} <= set(dir(kouyin))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_every_keyword_is_typed_and_documented(function):
    assert ">>> " in function.__doc__
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self":
            assert parameter.annotation is not parameter.empty
            assert re.search(rf"\b{name}\b", function.__doc__), name


def test_the_library_spells_no_option_of_the_command_line():
    texts = [sentence for entry in catalogue().values() for sentence in entry.values()]
    for path in SOURCE.rglob("*.py"):
        if path.parent.name not in ("cli", "server"):
            nodes = ast.walk(ast.parse(path.read_text("utf-8")))
            texts += [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    assert not [text for text in texts if re.search(r"(?<![\w-])--[a-z]", text)]


def test_every_notice_is_in_the_catalogue_with_the_same_facts_in_each_language():
    code = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    assert set(re.findall(r'notice\(\s*"(\w+)"', code)) <= catalogue().keys()
    for reason, entry in catalogue().items():
        facts = {frozenset(re.findall(r"\{([\w.]+)", sentence)) for sentence in entry.values()}
        assert len(facts) == 1, reason
