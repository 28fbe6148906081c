"""Reading `alu.tsv` and `intrinsics.tsv`. The head of each file describes its columns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar, cast, get_args

from irval.ir.ops.records import (
    AluKind,
    AluOp,
    AluSignature,
    Freedom,
    IntrinsicKind,
    IntrinsicOp,
    IntrinsicSignature,
    Memory,
    Operand,
    Respelling,
    Role,
    Version,
)

ALU_FILE = Path(__file__).with_name("alu.tsv")
INTRINSICS_FILE = Path(__file__).with_name("intrinsics.tsv")
EMPTY = "-"
NO_CONTROLS = "none"

# The columns after the name. Each row holds a signature, and the first row of a name goes on with the name's facts.
ALU_SIGNATURE_COLUMNS = ("result", "sources", "since", "until")
ALU_FACT_COLUMNS = ("commutative", "kind", "fp_math")
INTRINSIC_SIGNATURE_COLUMNS = ("sources", "result", "bit_sizes", "bit_size_src", "indices", "since", "until")
INTRINSIC_FACT_COLUMNS = ("freedom", "kind", "memory", "roles", "respelling")

Cells = dict[str, str]
Word = TypeVar("Word", bound=str)


def read_rows(path: Path) -> dict[str, list[str]]:
    """The rows of each name, without the name. They stay text, since one run needs few of them."""
    rows: dict[str, list[str]] = {}
    for line in path.read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            name, _, rest = line.partition("\t")
            rows.setdefault(name, []).append(rest)
    return rows


def split_row(row: str, columns: Sequence[str]) -> Cells:
    """A row's cells by column. Empty cells at the end of a row may be left out."""
    return dict.fromkeys(columns, EMPTY) | dict(zip(columns, row.split("\t"), strict=False))


def decode_alu(name: str, rows: Sequence[str]) -> AluOp:
    cells = [split_row(row, ALU_SIGNATURE_COLUMNS + ALU_FACT_COLUMNS) for row in rows]
    facts = cells[0]
    return AluOp(
        name,
        signatures=tuple(map(_alu_signature, cells)),
        commutative=_one_of(("commutative",), facts["commutative"]) is not None,
        kind=_one_of(get_args(AluKind), facts["kind"]),
        fp_math=_float_controls(facts["fp_math"]),
    )


def decode_intrinsic(name: str, rows: Sequence[str]) -> IntrinsicOp:
    cells = [split_row(row, INTRINSIC_SIGNATURE_COLUMNS + INTRINSIC_FACT_COLUMNS) for row in rows]
    facts = cells[0]
    return IntrinsicOp(
        name,
        signatures=tuple(map(_intrinsic_signature, cells)),
        freedom=Freedom.NONE if facts["freedom"] == EMPTY else Freedom[facts["freedom"].upper()],
        kind=_one_of(get_args(IntrinsicKind), facts["kind"]),
        memory=_one_of(get_args(Memory), facts["memory"]),
        roles=tuple(cast(Role, _one_of(get_args(Role), word)) for word in _words(facts["roles"])),
        respelling=_respelling(facts["respelling"]),
    )


def decode_version(cell: str) -> Version:
    return tuple(map(int, cell.split(".")))


def _alu_signature(cells: Cells) -> AluSignature:
    return AluSignature(
        out=_operand(cells["result"]),
        inputs=tuple(map(_operand, _words(cells["sources"]))),
        since=decode_version(cells["since"]),
        until=decode_version(cells["until"]),
    )


def _intrinsic_signature(cells: Cells) -> IntrinsicSignature:
    return IntrinsicSignature(
        srcs=tuple(map(int, _words(cells["sources"]))),
        dest=_optional_number(cells["result"]),
        bit_sizes=tuple(map(int, _words(cells["bit_sizes"]))),
        bit_size_src=_optional_number(cells["bit_size_src"]),
        indices=tuple(_words(cells["indices"])),
        since=decode_version(cells["since"]),
        until=decode_version(cells["until"]),
    )


def _operand(word: str) -> Operand:
    type_name, _, components = word.partition("x")
    return Operand.of(type_name, int(components or 0))


def _respelling(cell: str) -> Respelling | None:
    if cell == EMPTY:
        return None
    name, *assignments = cell.split()
    return Respelling(name, dict(assignment.split("=") for assignment in assignments))


def _float_controls(cell: str) -> tuple[str, ...] | None:
    return None if cell == EMPTY else tuple(word for word in cell.split() if word != NO_CONTROLS)


def _words(cell: str) -> list[str]:
    return [] if cell == EMPTY else cell.split()


def _optional_number(cell: str) -> int | None:
    return None if cell == EMPTY else int(cell)


def _one_of(allowed: Sequence[Word], cell: str) -> Word | None:
    if cell == EMPTY:
        return None
    if cell not in allowed:
        raise ValueError(f"a table of operations has `{cell}` where one of {', '.join(allowed)} belongs")
    return cast(Word, cell)
