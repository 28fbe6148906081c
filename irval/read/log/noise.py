"""Undoing what terminals, CI runners, web pages and people add to a block of lines."""

from __future__ import annotations

import re

from irval.read.log import intent, line_patterns

_INVISIBLE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\([A-Z])|\ufeff|\u200b")
_GITLAB_SECTION = re.compile(r"section_(?:start|end):[0-9]++:[\w.-]++(?:\[[\w=,]*+\])?\r?")
# Few logs need these, so they are compiled on first use.
_ATTRIBUTE = r"""[a-z][\w:-]{0,40}+(?:=(?:"[^"<>\n]{0,200}+"|'[^'<>\n]{0,200}+'|[^\s"'<>]{1,200}+))?"""
_ATTRIBUTES = rf"(?: {{1,9}}+{_ATTRIBUTE}){{0,20}}+ ?"
_TAG = rf"(?i)</?(?:pre|code|span|div|p|br|a|b|i|u|em|strong|tt|font){_ATTRIBUTES}/?>"
_LINE_BREAK = rf"(?i)(?:<br{_ATTRIBUTES}/?>|</div>(?=<div)|</p>(?=<p))(?!(?:</\w++>){{0,9}}\r?(?:\n|$))"
_ENTITY = r"&(?:amp;){0,2}(amp|lt|gt|quot|apos|nbsp|#[0-9]{2,6}|#[xX][0-9a-fA-F]{2,5});"
_ARROW = r"(?m)^([^<\n]*+)(?<=[ \t])(?:<-|<=(?==)|<<(?=<))"
_FIELD = r"\s*+(?:shader: MESA_|name: |[a-z]++[_-][\w-]++: )"


def cleaned(text: str) -> str:
    """A text without markup, colours and section markers."""
    if "\0" in text:  # PowerShell appends UTF-16 to a file of any encoding. A terminal does not show the zeros.
        text = re.sub(r"(?<!\0)\0(?!\0)", "", text)
    if "<" in text:
        text = re.sub(_TAG, "", re.sub(_LINE_BREAK, "\n", text))
    if ";" in text:
        text = re.sub(_ENTITY, _character, text)
    if "\x1b" in text or not text.isascii():
        text = _INVISIBLE.sub("", text).replace("\xa0", " ")
    if "section_" in text:
        text = _GITLAB_SECTION.sub("", text)
    if "<" in text:
        text = re.sub(_ARROW, _as_comment, text)
    return text.replace("\r\n", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    if "\r" in text:
        return [shown for line in text.split("\n") for shown in _without_progress_bars(line)]
    return text.split("\n")


def _character(entity: re.Match[str]) -> str:
    from html import unescape  # Its table of entities is slow to load.

    character = unescape(f"&{entity[1]};")
    return " " if character.isspace() else character


def _as_comment(arrow: re.Match[str]) -> str:
    """People point at a line with `<-- here`."""
    return f"{arrow[1]}//" if line_patterns.is_nir(arrow[1]) else arrow[0]


def _without_progress_bars(line: str) -> list[str]:
    """After a carriage return, a terminal shows only what follows. But NIR is never a progress bar to write over."""
    *overwritten, shown = line.rstrip().split("\r")
    code = [piece for piece in overwritten if _may_be_nir(piece)]
    if not code:
        return [shown]
    if len(code) > 1 or _may_be_nir(shown) or intent.could_be_statement(shown):
        return [*overwritten, shown]  # These carriage returns end lines.
    return code


def _may_be_nir(piece: str) -> bool:
    if line_patterns.is_nir(piece) or re.match(_FIELD, piece):
        return True
    word = piece.strip().removesuffix(";")
    return word.isalpha() and word.islower() and intent.starts_like_keyword(word)
