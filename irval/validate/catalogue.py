"""Every rule, with its reason and a failing example. The text is in `rules.toml`, which validation never reads."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from irval.validate.diagnostics import Severity


class Rule(NamedTuple):
    id: str
    severity: Severity
    area: str
    summary: str
    reason: str
    example: str
    """NIR that breaks this rule and no other, unless the rule is one that only `edit` can break."""
    edit: str = ""
    """Python that breaks the example, given its `shader`, its `block` and that block's `instrs`."""
    options: Mapping[str, Any] = MappingProxyType({})
    """The keywords of `validate` that the example needs. `mesa` is `irval check`'s option instead."""

    @property
    def needs_build(self) -> bool:
        return "mesa" in self.options


def _load() -> dict[str, Rule]:
    rules = {}
    for area, entries in tomllib.loads(Path(__file__).with_name("rules.toml").read_text("utf-8")).items():
        for name, entry in entries.items():
            reason = " ".join(entry["reason"].split())
            severity = entry.get("severity", "error")
            optional = {key: entry[key] for key in ("edit", "options") if key in entry}
            rules[name] = Rule(name, severity, area, entry["summary"], reason, entry["example"], **optional)
    return rules


RULES = _load()
