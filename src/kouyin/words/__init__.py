"""What happened, as a code with its facts, and the one catalogue that puts it into words.

The catalogue is the TOML files of this folder. In a sentence, `{count}` is a fact, and
`{option.channel}` is an option, which each interface spells in its own way.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Wording:
    """How one interface speaks."""

    spell: Callable[[str], str]
    """From the name of a keyword in Python to what this interface's users would type."""
    language: str = "en"


PYTHON = Wording("`{}=`".format)
# Two are repeated, one value at a time, and Python has taken `from`.
_FLAGS = {"columns": "column", "priors": "prior", "base": "from"}
COMMAND_LINE = Wording(lambda keyword: "--" + _FLAGS.get(keyword, keyword).replace("_", "-"))


@dataclass(frozen=True)
class Notice:
    """Something that a person should be told. `str` words it for a Python programmer."""

    reason: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    """A fact may be another notice, such as a cause."""

    @property
    def code(self) -> str:
        """The reason, past any notice that only says where it applies."""
        return self.facts["cause"].code if self.reason == "at" else self.reason

    def worded(self, wording: Wording) -> str:
        sentences = catalogue()[self.reason]
        if self.reason == "label" and wording.language != "en":  # a built-in label has a name
            sentences = catalogue().get(f"accent_{self.facts['name']}", sentences)
        facts = {
            name: fact.worded(wording) if isinstance(fact, Notice) else fact
            for name, fact in self.facts.items()
        }
        sentence = sentences.get(wording.language, sentences["en"])
        return sentence.format(option=_Options(wording), **facts)

    def __str__(self) -> str:
        return self.worded(PYTHON)


def notice(reason: str, /, **facts: Any) -> Notice:
    return Notice(reason, facts)


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """For each reason, its sentence in each language."""
    import tomllib

    files = Path(__file__).parent.glob("*.toml")
    return {k: v for file in files for k, v in tomllib.loads(file.read_text("utf-8")).items()}


@dataclass(frozen=True)
class _Options:
    _wording: Wording

    def __getattr__(self, name: str) -> str:
        return self._wording.spell(name)
