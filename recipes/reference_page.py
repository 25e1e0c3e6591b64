"""Print docs/reference.md, from the docstrings of what `import kouyin` offers.

python recipes/reference_page.py > docs/reference.md
"""

import inspect
import re

import kouyin


def signature(function):
    parameters = [p for name, p in inspect.signature(function).parameters.items() if name != "self"]
    plain = (bool, int, float, str)
    return ", ".join(
        f"{p.name}={p.default!r}"
        if isinstance(p.default, plain)
        else "**" * (p.kind == p.VAR_KEYWORD) + p.name
        for p in parameters
    )


def section(name, thing):
    text, _, example = inspect.getdoc(thing).partition("\nExamples\n--------\n")
    text, *items = re.split(r"\n(?:Parameters|Attributes)\n-+\n", text)
    lines = [f"## {name}", ""]
    if inspect.isfunction(thing):
        lines += [f"`{name}({signature(thing)})`", ""]
    lines += [text.strip(), ""]
    for names, meaning in re.findall(r"^(\S.*)\n((?: .*\n?)+)", "".join(items), re.M):
        lines.append(f"- `{names}`: {' '.join(meaning.split())}")
    if example:
        lines += [""] * bool(items) + ["```pycon", example, "```"]
    return "\n".join(lines).strip()


def page():
    sections = ["# Python reference", "All of these are in `kouyin`."]
    for name in kouyin._HOMES:
        sections.append(section(name, thing := getattr(kouyin, name)))
        for member, value in vars(thing).items():
            if inspect.isfunction(value) and value.__doc__ and not member.startswith("_"):
                sections.append(section(f"{name}.{member}", value))
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())
