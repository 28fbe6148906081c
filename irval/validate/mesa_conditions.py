"""What an error of Mesa's own validator means. Mesa prints the C condition; `mesa_conditions.toml` has the words."""

from __future__ import annotations

import html
import re
import tomllib
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

NO_RULE = "irval has no rule for it, since a dump does not show it."

_MARK = "error: "
_PLACE = re.compile(r"\((?:[^()]|\([^()]*\))*(?:\.c:[0-9]+\)|nir_validate\.c).*")
_QUOTE_MARKS = re.compile(r"\n(?:> ?)+")  # A reply puts them before each line of a wrapped error.
_ESCAPE = re.compile(r"&(?:gt|lt|amp|quot);")
_SHORTEST_START = 20
_ASSERTION = re.compile(r"Assertion [`'](.*)' failed")  # As the C library reports a plain `assert`.
_LONGEST_COMPARED = 600
_LEAST_LIKENESS = 0.85


class Fault(NamedTuple):
    meaning: str
    cause: str
    """The usual one."""
    rules: tuple[str, ...]
    """irval's counterparts. Mesa uses some conditions for several things."""


class Match(NamedTuple):
    condition: str
    """As the table spells it."""
    fault: Fault
    is_exact: bool = True
    """False if it only resembles what was asked for, which may be how another Mesa spells it."""


@cache
def known_conditions() -> dict[str, Match]:
    """Keyed by the condition without its spaces, which differ between versions and after a mail program's wrapping."""
    table = tomllib.loads(Path(__file__).with_name("mesa_conditions.toml").read_text("utf-8"))
    known: dict[str, Match] = {}
    for entry in table["fault"]:
        fault = Fault(" ".join(entry["meaning"].split()), " ".join(entry["cause"].split()), tuple(entry["rules"]))
        known |= {"".join(condition.split()): Match(condition, fault) for condition in entry["conditions"]}
    return known


def errors_in(text: str) -> list[str]:
    """The text of each error in what was pasted; the whole text if it does not have Mesa's `error:`."""
    return [error for error in text.split(_MARK)[1:] if error.strip()] or [text]


@lru_cache(maxsize=256)
def look_up(text: str) -> Match | None:
    """`text` is a condition, alone or in the line that Mesa printed, which may be wrapped, quoted or cut short."""
    text = " ".join(_QUOTE_MARKS.sub(" ", html.unescape(text) if _ESCAPE.search(text) else text).split())
    assertion = _ASSERTION.search(text[-2 * _LONGEST_COMPARED :])
    condition = assertion[1] if assertion else text.rpartition(_MARK)[2][: 2 * _LONGEST_COMPARED]
    key, known = _PLACE.sub("", condition.replace(" ", "")).strip("`"), known_conditions()
    if key in known:
        return known[key]
    if match := _cut_short(key.rstrip(".\N{HORIZONTAL ELLIPSIS}")):
        return match
    close = get_close_matches(key, known, 1, _LEAST_LIKENESS) if len(key) <= _LONGEST_COMPARED else []
    return known[close[0]]._replace(is_exact=False) if close else None


def _cut_short(key: str) -> Match | None:
    """For an error that ends within its place, or within a condition that its start tells from all others."""
    known = known_conditions()
    whole, bracket, place = key.rpartition("(")
    if bracket and whole in known and ")" not in place:
        return known[whole]
    matches = [match for full, match in known.items() if full.startswith(key)] if len(key) >= _SHORTEST_START else []
    return matches[0]._replace(is_exact=False) if len({match.fault for match in matches}) == 1 else None


def explained(message: str) -> str:
    """Mesa's error, followed by what it means if that is known."""
    match = look_up(message)
    if match is None:
        return message
    meaning, cause, rules = match.fault
    doubt = "" if match.is_exact else f"irval does not know this condition, but it resembles `{match.condition}`: "
    named = f"irval's {'rule' if len(rules) == 1 else 'rules'}: {', '.join(rules)}." if rules else NO_RULE
    return f"{message}: {doubt}{meaning} Usual cause: {cause} {named}"
