"""What may come next. The line is half typed, so only the words before the cursor can tell."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import CompletionItem as Item
from lsprotocol.types import CompletionItemKind as Kind

from irval.ir import ops
from irval.ir.indices import PRINTED_NAMES
from irval.ir.ops.textures import TEX_OPS
from irval.ir.signatures import Signatures
from irval.lsp.document import Cursor, Document
from irval.lsp.signatures import alu_text, intrinsic_text, texture_text
from irval.print.instructions import result
from irval.validate.textures import SOURCE_KINDS

TRIGGERS = ["@", "%", "&", "("]

_WORD = re.compile(r"(?<!\w)%?\w*$")
_OPERAND = r"(?:%\w+|\bssa_\d+|\br\d+)"
_AFTER_RESULT = re.compile(rf"{_OPERAND}[^\s=]*\s*=\s*$")
_AFTER_TEXTURE_TYPE = re.compile(r"=\s*\(\w+\)\s*$")
_AT_TEXTURE_SOURCE_KIND = re.compile(
    rf"=\s*(?:\(\w+\)\s*)?(?:{'|'.join(TEX_OPS)})\b.*{_OPERAND}\s*(?:\([^()]*\)\s*)?\($"
)
_AT_INDEX = re.compile(r"(?:@|\bintrinsic\s+)(\w+)\s*(\((?:[^()]|\([^()]*\))*+\)\s*)?\(((?:[^()%]|\([^()]*\))*,)?\s*$")
_IN_COMMENT = re.compile(r"//|/\*(?!.*\*/)")
_OTHER_OPERATIONS = (
    *("load_const", "undefined", "phi"),
    *("deref_var", "deref_array", "deref_ptr_as_array", "deref_struct", "deref_cast"),
)
_OPENINGS = {"io_semantics": "io location=", "io_xfb": "xfb(", "io_xfb2": "xfb2("}
"""How the indices start that are not printed as `name=`."""


def complete(document: Document, position: types.Position, signatures: Signatures) -> list[Item]:
    line, column = document.text.place(position)
    typed, cursor = document.text.lines[line][:column], document.cursor(position)
    word = _WORD.search(typed)
    assert word is not None
    margin = cursor.dump.source.margin(cursor.dump.source.numbers[cursor.at]) if cursor else 0
    before, after = typed[margin : word.start()], document.text.lines[line][column:]
    if _IN_COMMENT.search(before):
        return []
    items = list(_candidates(before, word[0], after, cursor, signatures))
    where = document.text.range(line, word.start(), column)
    for item in items:
        item.text_edit, item.insert_text = types.TextEdit(where, item.insert_text or item.label), None
    return items


def _candidates(before: str, word: str, after: str, cursor: Cursor | None, signatures: Signatures) -> Iterator[Item]:
    if word.startswith(("%", "ssa_")):
        yield from _values(cursor) if cursor else ()
    elif before.endswith(("@", "intrinsic ")):
        yield from _intrinsics(signatures)
    elif before.endswith("deref_var &"):
        yield from _variables(cursor) if cursor else ()
    elif opened := _AT_INDEX.search(before):
        name, operands, earlier = opened.groups("")
        yield from _indices(name, bool(operands), earlier + after, signatures)
    elif _AFTER_TEXTURE_TYPE.search(before):
        yield from _texture_operations(with_type=False)
    elif _AT_TEXTURE_SOURCE_KIND.search(before):
        yield from (
            Item(kind, kind=Kind.Property) for kind in sorted(SOURCE_KINDS) if f"({kind})" not in before + after
        )
    elif _AFTER_RESULT.search(before):
        for name in sorted(signatures.alu.names()):
            yield Item(name, kind=Kind.Operator, detail=alu_text(name, signatures.alu[name][0]))
        yield from _texture_operations(with_type=True)
        yield from (Item(name, kind=Kind.Keyword) for name in _OTHER_OPERATIONS)


def _texture_operations(with_type: bool) -> Iterator[Item]:
    """The result's type stands ahead of the name, so the likeliest one is put there."""
    for name, op in TEX_OPS.items():
        base = op.bases[0] if op.bases else "float"
        result_type = f"({base}{1 if base == 'bool' else 32})" if with_type else ""
        yield Item(
            name, kind=Kind.Operator, detail=texture_text(name), filter_text=name, insert_text=result_type + name
        )


def _intrinsics(signatures: Signatures) -> Iterator[Item]:
    for name in sorted(signatures.intrinsics.names()):
        tags = [types.CompletionItemTag.Deprecated] if ops.intrinsic(name).respelling else None
        yield Item(name, kind=Kind.Function, detail=intrinsic_text(name, signatures.intrinsics[name][0]), tags=tags)


def _indices(name: str, after_operands: bool, others: str, signatures: Signatures) -> Iterator[Item]:
    """Those that the line lacks. An intrinsic with no sources needs no parentheses for them."""
    fitting = [each for each in signatures.intrinsics[name] if after_operands or not each.srcs]
    for index in dict.fromkeys(index for each in fitting for index in each.indices):
        label = PRINTED_NAMES.get(index, index)
        opening = _OPENINGS.get(index, f"{label}=")
        if not re.search(rf"\b{re.escape(opening)}", others):
            yield Item(label, kind=Kind.Property, insert_text=opening)


def _values(cursor: Cursor) -> Iterator[Item]:
    source, function = cursor.dump.source, cursor.dump.function(cursor.at)
    for instr in function.instructions() if function else ():
        if instr.dest is not None and instr.line != source.numbers[cursor.at]:
            line, name = source.lines[source.position(instr.line)], result(instr.dest)[1]
            if name.startswith("%"):
                spelled = name if name in line else name.replace("%", "ssa_")
                yield Item(spelled, kind=Kind.Variable, detail=" ".join(line.split()))


def _variables(cursor: Cursor) -> Iterator[Item]:
    function = cursor.dump.function(cursor.at)
    for variable in [*(function.variables if function else ()), *cursor.dump.shader.variables]:
        yield Item(variable.name, kind=Kind.Variable, detail=f"{variable.mode} {variable.type}")
