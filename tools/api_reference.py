"""Write the reference of the Python API: `python tools/api_reference.py > docs/api.md`.

A module is public if it has `__all__`. Of a class, the reference lists the members that another page of the manual
shows. It lists all the members of the IR's classes, because the author of a pass needs them all.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parent.parent
GENERATED_PAGES = {"api.md", "rules.md"}
WHOLLY_PUBLIC = "irval.ir.nodes"

INTRODUCTION = """\
# Python API

These names keep working from release to release; all others may change. The other pages show them in use.
`tools/api_reference.py` generates this page from the docstrings.
"""


def words_in_manual() -> set[str]:
    """The words in the manual's code: its fenced blocks, and what stands between backticks.

    A word that is called is there twice: as `run`, and as `run(`.
    """
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.name not in GENERATED_PAGES)
    code = " ".join(re.findall(r"(?s)```python.*?```|(?<!`)`[^`\n]+`", text))
    return {*re.findall(r"\w+", code), *re.findall(r"\w+\(", code)}


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    if module.exports:
        yield module
    for _, inner in sorted(module.modules.items()):
        if not inner.is_alias:
            yield from public_modules(inner)


def definition(module: griffe.Module, name: str) -> griffe.Object:
    """What an exported name stands for. Where a subpackage has the same name, the function in it is meant."""
    member = module[name]
    found: griffe.Object = member.final_target if member.is_alias else member
    return definition(found, name) if isinstance(found, griffe.Module) else found


def summary(thing: griffe.Object | griffe.Alias) -> str:
    """The first paragraph of its docstring, on one line."""
    return " ".join(thing.docstring.value.partition("\n\n")[0].split()) if thing.docstring else ""


def parameters(function: griffe.Function) -> str:
    stars = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
    words: list[str] = []
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        if parameter.kind in stars:
            words.append(stars[parameter.kind] + parameter.name)
        else:
            words.append(parameter.name if parameter.default is None else f"{parameter.name}={parameter.default}")
    return ", ".join(words)


def heading(name: str, thing: griffe.Object | griffe.Alias) -> str:
    if isinstance(thing, griffe.Function):
        result = "" if str(thing.returns) == "None" else f" -> {thing.returns}"
        return f"{name}({parameters(thing)}){result}"
    if isinstance(thing, griffe.Class):
        bases = ", ".join(map(str, thing.bases))
        return f"class {name}({bases})" if bases else f"class {name}"
    if isinstance(thing, griffe.Attribute) and thing.annotation and str(thing.annotation) != "TypeAlias":
        return f"{name}: {thing.annotation}"
    return name


def entry(name: str, thing: griffe.Object | griffe.Alias) -> str:
    return f"- `{heading(name, thing)}` {summary(thing)}".rstrip()


@cache
def exported_names(package: griffe.Module) -> set[str]:
    return {str(name) for module in public_modules(package) for name in module.exports or ()}


def is_exported(thing: griffe.Object) -> bool:
    return thing.name in exported_names(thing.package)


def member_entries(owner: griffe.Class, documented: set[str]) -> Iterator[str]:
    lists_all = owner.module.path == WHOLLY_PUBLIC
    # What a private base class provides has no other entry, so it is listed here.
    members = {name: member for base in owner.mro() if not is_exported(base) for name, member in base.members.items()}
    for name, member in (members | owner.members).items():
        is_public = not name.startswith("_") and (lists_all or name in documented)
        if name == "__init__" and isinstance(member, griffe.Function) and f"{owner.name}(" in documented:
            yield f"- `{owner.name}({parameters(member)})` {summary(member)}".rstrip()
        elif is_public or name == "__call__":
            yield entry(name, member)


def section(module: griffe.Module, documented: set[str]) -> Iterator[str]:
    yield f"## `{module.path}`\n\n{summary(module)}\n"
    for name in map(str, module.exports or ()):
        thing = definition(module, name)
        yield entry(name, thing)
        if isinstance(thing, griffe.Class):
            yield from (f"  {line}" for line in member_entries(thing, documented))
    yield ""


def reference() -> str:
    package = griffe.load("irval", search_paths=[ROOT], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    documented = words_in_manual()
    lines = [line for module in public_modules(package) for line in section(module, documented)]
    return "\n".join([INTRODUCTION, *lines])


if __name__ == "__main__":
    print(reference(), end="")
