"""What to say about the thing under the pointer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsprotocol import types

from irval.ir import ops
from irval.ir.ops.textures import TEX_OPS
from irval.ir.signatures import Signatures
from irval.lsp.diagnostics import Checker
from irval.lsp.document import Document, contains
from irval.lsp.dump import Dump, Occurrence
from irval.lsp.signatures import all_texts, texture_text
from irval.print.instructions import size
from irval.text import plural
from irval.validate.catalogue import RULES

_CITED_RULE = re.compile(r"\b(?:error|warning)\[([\w-]+)\]")
_MARKUP = re.compile(r"^```nir\n|\n```$|^\*\*|\*\*(?=: )", re.MULTILINE)
_LEGENDS = {
    "opcode": "Types with no size share one bit size. `x3` fixes the number of components.",
    "intrinsic": "Each number counts components, and `N` is the instruction's own width.",
}


def hover(document: Document, position: types.Position, checker: Checker, markdown: bool) -> types.Hover | None:
    line, column = document.text.place(position)
    cited = _CITED_RULE.finditer(document.text.lines[line])
    rules = [found[1] for found in cited if found.start() <= column <= found.end()]
    sections, where = [], None
    if cursor := document.cursor(position):
        dump, _, occurrence = cursor
        diagnostics = checker.check_dump(document, dump.source)
        rules += [str(each.code) for each in diagnostics if contains(each.range, position)]
        if occurrence is not None:
            where = document.range_of(dump.source, occurrence)
            if occurrence.mention.kind in _LEGENDS:
                sections.append("\n\n".join(_operation(occurrence, checker.options.signatures)))
            else:
                sections.append(_definition(document, dump, occurrence))
    known = [RULES[name] for name in dict.fromkeys(rules) if name in RULES]
    sections += [f"**{rule.id}**: {rule.summary}\n\n{rule.reason}" for rule in known]
    text = "\n\n---\n\n".join(filter(None, sections))
    if not text:
        return None
    if markdown:
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), where)
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, _MARKUP.sub("", text)), where)


def _operation(occurrence: Occurrence, signatures: Signatures) -> Iterator[str]:
    kind, name = occurrence.mention.kind, occurrence.mention.name
    if kind == "opcode" and name in TEX_OPS:
        yield _code(texture_text(name))
        yield f"{TEX_OPS[name].meaning}."
    elif texts := all_texts(kind, name, signatures):
        yield _code("\n".join(texts))
        yield _LEGENDS[kind]
        if kind == "opcode" and ops.alu(name).commutative:
            yield "The first two sources commute."
        if kind == "intrinsic" and (respelling := ops.intrinsic(name).respelling):
            yield f"Current Mesa calls it `@{respelling.name}`."


def _definition(document: Document, dump: Dump, occurrence: Occurrence) -> str:
    found = dump.definition(occurrence)
    if found is None:
        return ""
    at, mention = found
    facts = f"Defined on line {document.line_of(dump.source, at) + 1}."
    instr = dump.instruction(at)
    if mention.kind == "value" and instr is not None and (value := instr.dest) and value.num_components:
        in_words = f"{plural(value.num_components, 'component')} of {plural(value.bit_size, 'bit')}"
        facts = f"`{size(value.bit_size, value.num_components)}`: {in_words}. {facts}"
    return f"{_code(' '.join(dump.source.lines[at].split()))}\n\n{facts}"


def _code(text: str) -> str:
    return f"```nir\n{text}\n```"
