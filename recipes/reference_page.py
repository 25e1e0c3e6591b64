"""Print docs/reference.md, from the docstrings of what `import kouyin` offers.

python recipes/reference_page.py > docs/reference.md
"""

import inspect

import kouyin

HEAD = """# Python reference

All of these are in `kouyin`. For each keyword's meaning, units and default, and for an example, run `help(kouyin.NAME)`.
"""  # noqa: E501


def public():
    for name in kouyin._HOMES:
        yield name, (thing := getattr(kouyin, name))
        for member, value in vars(thing).items():
            if inspect.isfunction(value) and "\nExamples\n" in (inspect.getdoc(value) or ""):
                yield f"{name}.{member}", value


def entry(name, thing):
    if inspect.isfunction(thing):
        given = inspect.signature(thing).parameters.values()
        names = ("**" * (p.kind == p.VAR_KEYWORD) + p.name for p in given if p.name != "self")
        name += f"({', '.join(names)})"
    return f"- `{name}`: {inspect.getdoc(thing).splitlines()[0]}"


def page():
    return "\n".join([HEAD, *(entry(*each) for each in public())])


if __name__ == "__main__":
    print(page())
