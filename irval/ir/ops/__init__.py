"""One record for each ALU opcode and intrinsic, in every Mesa version that irval knows.

    ops.alu("iadd").commutative                       # True
    ops.intrinsic("store_ssbo").roles                 # ("value", "buffer", "offset")
    ops.intrinsic("ssbo_atomic_add").current_name     # "ssbo_atomic"

The facts are in `alu.tsv` and `intrinsics.tsv`. A record is decoded when first asked for, which keeps start-up short.
An unknown name has a record too: it has no signatures, and it allows a pass nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from irval.ir.ops import rows
from irval.ir.ops.records import AluOp, IntrinsicOp

_read_rows = cache(rows.read_rows)


@cache
def alu(name: str) -> AluOp:
    found = _read_rows(rows.ALU_FILE).get(name)
    return rows.decode_alu(name, found) if found else AluOp(name)


@cache
def intrinsic(name: str) -> IntrinsicOp:
    found = _read_rows(rows.INTRINSICS_FILE).get(name)
    if not found:
        return IntrinsicOp(name)
    record = rows.decode_intrinsic(name, found)
    if record.respelling is None:
        return record
    current = intrinsic(record.respelling.name)
    return current._replace(name=name, signatures=record.signatures, respelling=record.respelling)


def alu_names() -> Iterable[str]:
    return _read_rows(rows.ALU_FILE).keys()


def intrinsic_names() -> Iterable[str]:
    return _read_rows(rows.INTRINSICS_FILE).keys()
