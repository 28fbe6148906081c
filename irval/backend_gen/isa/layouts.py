"""The native 128-bit instruction: where each field lies on each target. The encoder and the decoder both read this.

A field that is named after an attribute of `Instruction` or `Reg` is copied to and from that attribute.
One whose name ends in 16 takes the place of its namesake in Align16 instructions and sends.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

from attrs import frozen

from irval.backend_gen.isa.fields import BOOLEAN, Field, Fields, Values
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.opcodes import Cond, Form, MathFn, Op, Pred, ThreadControl
from irval.backend_gen.isa.operands import NO_MME, Region, Type
from irval.backend_gen.isa.targets import Target

NATIVE_SIZE, COMPACT_SIZE = 16, 8
COMPACT_BIT = 1 << 29
OPCODE_MASK = 0x7F
FILE_SHIFT = 4  # An architecture register's number is its file, then four bits for which register of the file.
RETURN_REGION = Region(2, 2, 1)  # What a call saves: the return address, then the call mask.
DOUBLE_SWIZZLES = {0: (0, 1, 0, 1), 8: (2, 3, 2, 3)}  # The swizzle that picks the double at each byte of a row.

# The codes of an operand's `bank` field. Code 2 named the message registers, which went with Gen6.
ARF, GRF, IMMEDIATE = "arf", "grf", "immediate"


class _Row(NamedTuple):
    """A field's bits on hsw, bdw and skl. The last that is given holds for later targets too; "" means absent."""

    bits: tuple[str, ...]
    values: Values | None = None
    signed: bool = False


def _at(*bits: str, values: Values | None = None, signed: bool = False) -> _Row:
    return _Row(bits, values, signed)


def _switch(*bits: str) -> _Row:
    """A field of one bit, which is on or off."""
    return _Row(bits, BOOLEAN)


_FLAGS = [Flag(nr, subreg) for nr in (0, 1) for subreg in (0, 1)]
_BANKS = {0: ARF, 1: GRF, 3: IMMEDIATE}
_REGISTER_BANKS = (ARF, GRF)
_INTEGERS = (Type.UD, Type.D, Type.UW, Type.W)
_REGISTER_TYPES = (*_INTEGERS, Type.UB, Type.B, Type.DF, Type.F, Type.UQ, Type.Q, Type.HF)
_IMMEDIATE_TYPES = (*_INTEGERS, Type.UV, Type.VF, Type.V, Type.F, Type.UQ, Type.Q, Type.DF, Type.HF)
_TERNARY_TYPES = (Type.F, Type.D, Type.UD, Type.DF, Type.HF)
_HSTRIDES = (0, 1, 2, 4)
_WIDTHS = (1, 2, 4, 8, 16)
_VSTRIDES = {0: 0, 1: 1, 2: 2, 3: 4, 4: 8, 5: 16, 6: 32, 15: None}
_SWIZZLES = [picks[::-1] for picks in product(range(4), repeat=4)]
_MMES = range(NO_MME + 1)
_ALIGN1_PREDICATES = {0: None} | {pred.value: pred for pred in Pred if pred < Pred.X}
_ALIGN16_PREDICATES = (None, Pred.NORMAL, Pred.X, Pred.Y, Pred.Z, Pred.W, Pred.ANY4H, Pred.ALL4H)

_HEADER = {
    "align16": _switch("8"),
    "pred1": _at("19:16", values=_ALIGN1_PREDICATES),
    "pred16": _at("19:16", values=_ALIGN16_PREDICATES),
    "flag": _at("90:89", "33:32", values=_FLAGS),
    "ternary_flag": _at("34:33", "33:32", values=_FLAGS),
}

# The options of an instruction, grouped by the forms that have them.
_ALWAYS = {"breakpoint": _switch("30")}
_EXECUTION = _ALWAYS | {
    "exec_size": _at("23:21", values=(1, 2, 4, 8, 16, 32)),
    "channel_offset": _at("13:12 47 z2", "13:12 11 z2"),
    "no_mask": _switch("9", "34"),
    "pred_inverse": _switch("20"),
    "thread_control": _at("15:14", values=list(ThreadControl)),
    "no_dd_clear": _switch("10", "9"),
    "no_dd_check": _switch("11", "10"),
}
_COMPUTATION = _EXECUTION | {"saturate": _switch("31"), "acc_write": _switch("28")}
_ALU = _COMPUTATION | {"cond": _at("27:24", values={0: None} | {cond.value: cond for cond in Cond})}
_MATH = _COMPUTATION | {"math": _at("27:24", values={function.value: function for function in MathFn})}
_BRANCH = _EXECUTION | {"branch_control": _switch("", "28")}
_SEND = _EXECUTION | {"sfid": _at("27:24"), "eot": _switch("127"), "no_src_dep_set": _switch("", "", "28")}
_OPTIONS = {
    Form.NULLARY: _ALWAYS,
    Form.UNARY: _ALU,
    Form.BINARY: _ALU,
    Form.TERNARY: _ALU,
    Form.MATH: _MATH,
    Form.SEND: _SEND,
    Form.SPLIT_SEND: _SEND,
    Form.WAIT: _EXECUTION,
    Form.JIP: _BRANCH,
    Form.JIP_UIP: _BRANCH,
    Form.JMPI: _EXECUTION,
    Form.CALL: _EXECUTION,
    Form.RETURN: _EXECUTION,
}
OPTION_NAMES = frozenset(name for rows in _OPTIONS.values() for name in rows)

_DST = {
    "bank": _at("33:32", "36:35", values=_REGISTER_BANKS),
    "type": _at("36:34", "40:37", values=_REGISTER_TYPES),
    "nr": _at("60:53"),
    "offset": _at("52:48"),
    "offset16": _at("52 z4"),
    "stride": _at("62:61", values={1: 1, 2: 2, 3: 4}),
    "writemask": _at("51:48"),
    "mme": _at("51:48", values=_MMES),
    "is_indirect": _switch("63"),
    "address_subreg": _at("60:58", "60:57"),
    "address_offset": _at("57:48", "47 56:48", signed=True),
    "address_offset16": _at("57:52 z4", "47 56:52 z4", signed=True),
}


def _source(at: int, bank: tuple[str, str], type: tuple[str, str], sign: int) -> dict[str, _Row]:
    """The two sources are laid out alike, from bit `at`, but for their bank, their type and one address bit."""

    def span(high: int, low: int) -> str:
        return f"{at + high}:{at + low}"

    return {
        "bank": _at(*bank, values=_BANKS),
        "type": _at(*type, values=_REGISTER_TYPES),
        "immediate_type": _at(*type, values=_IMMEDIATE_TYPES),
        "nr": _at(span(12, 5)),
        "offset": _at(span(4, 0)),
        "offset16": _at(f"{at + 4} z4"),
        "absolute": _switch(span(13, 13)),
        "negate": _switch(span(14, 14)),
        "hstride": _at(span(17, 16), values=_HSTRIDES),
        "width": _at(span(20, 18), values=_WIDTHS),
        "vstride": _at(span(24, 21), values=_VSTRIDES),
        "swizzle": _at(f"{span(19, 16)} {span(3, 0)}", values=_SWIZZLES),
        "mme": _at(span(3, 0), values=_MMES),
        "is_indirect": _switch(span(15, 15)),
        "address_subreg": _at(span(12, 10), span(12, 9)),
        "address_offset": _at(span(9, 0), f"{sign} {span(8, 0)}", signed=True),
        "address_offset16": _at(f"{span(9, 4)} z4", f"{sign} {span(8, 4)} z4", signed=True),
    }


_SOURCES = (
    _source(64, bank=("38:37", "42:41"), type=("41:39", "46:43"), sign=95),
    _source(96, bank=("43:42", "90:89"), type=("46:44", "94:91"), sign=121),
)

_TERNARY_DST = {
    "type": _at("45:44", "48:46", values=_TERNARY_TYPES),
    "nr": _at("63:56"),
    "offset": _at("55:53 z2"),
    "writemask": _at("52:49"),
    "mme": _at("52:49", values=_MMES),
}


def _ternary_source(index: int) -> dict[str, _Row]:
    at, modifiers = 64 + 21 * index, 36 + 2 * index
    dwords = f"{at + 11}:{at + 9}"
    return {
        "type": _at("43:42", "45:43", values=_TERNARY_TYPES),  # One field serves all three sources.
        "is_half": _switch("", "", ("", "36", "35")[index]),
        "replicate": _switch(f"{at}"),
        "swizzle": _at(f"{at + 8}:{at + 1}", values=_SWIZZLES),
        "mme": _at(f"{at + 4}:{at + 1}", values=_MMES),
        "offset": _at(f"{dwords} z2", f"{dwords} z2", f"{dwords} {at + 20} z1"),
        "nr": _at(f"{at + 19}:{at + 12}"),
        "absolute": _switch(f"{modifiers}", f"{modifiers + 1}"),
        "negate": _switch(f"{modifiers + 1}", f"{modifiers + 2}"),
    }


def _pick(rows: dict[str, _Row], *names: str) -> dict[str, _Row]:
    return {name: rows[name] for name in names}


# A message's operands are whole registers, so the bits of their regions are free to hold other things.
_PLACE = ("nr", "offset16", "is_indirect", "address_subreg", "address_offset16")
_SEND_OPERANDS = (_pick(_DST, "bank", "type", *_PLACE), _pick(_SOURCES[0], "bank", "type", *_PLACE))
_SPLIT_SEND_OPERANDS = (
    _pick(_DST, "type", *_PLACE)
    | {"bank": _at("35", values=_REGISTER_BANKS), "address_offset16": _at("62 56:52 z4", signed=True)},
    _pick(_SOURCES[0], *_PLACE) | {"address_offset16": _at("78 72:68 z4", signed=True)},
    {"bank": _at("36", values=_REGISTER_BANKS), "nr": _at("51:44")},
)

_PAYLOAD = {
    "immediate32": _at("127:96"),
    "immediate64": _at("127:64"),
    # Haswell counts a structured jump in units of 8 bytes; jmpi and call count bytes everywhere.
    "jip": _at("111:96 z3", "127:96", signed=True),
    "uip": _at("127:112 z3", "95:64", signed=True),
    "distance": _at("127:96", signed=True),
    "desc": _at("126:96"),
    "ex_desc": _at("z32", "z32", "94:91 88:85 83:80 67:64 z16"),
    "split_ex_desc": _at("95:80 z6 67:64 z6"),
    "desc_in_register": _switch("77"),
    "ex_desc_in_register": _switch("61"),
    "ex_desc_offset": _at("82:80 z2"),
}


@frozen
class NativeFormat:
    """Where each field of a native instruction lies on one target: that target's column of the tables above."""

    target: Target
    opcodes: dict[int, Op]
    header: Fields
    options: dict[Form, Fields]
    dst: Fields
    sources: tuple[Fields, ...]
    ternary_dst: Fields
    ternary_sources: tuple[Fields, ...]
    send_operands: dict[Form, tuple[Fields, ...]]
    payload: Fields


@cache
def native_format(target: Target) -> NativeFormat:
    column = list(Target).index(target)

    def resolve(owner: str, rows: dict[str, _Row]) -> Fields:
        """The fields that the target has. `owner` starts the name that an error gives each."""
        fields = {}
        for name, (places, values, signed) in rows.items():
            if bits := places[min(column, len(places) - 1)]:
                fields[name] = Field(f"{owner}{name.removesuffix('16').replace('_', ' ')}", bits, values, signed)
        return fields

    def operands(rows: tuple[dict[str, _Row], ...]) -> tuple[Fields, ...]:
        return tuple(map(resolve, ("dst ", "src0 ", "src1 "), rows))

    dst, *sources = operands((_DST, *_SOURCES))
    return NativeFormat(
        target,
        opcodes={op.code: op for op in Op if target in op.targets},
        header=resolve("", _HEADER),
        options={form: resolve("", rows) for form, rows in _OPTIONS.items()},
        dst=dst,
        sources=tuple(sources),
        ternary_dst=resolve("dst ", _TERNARY_DST),
        ternary_sources=tuple(resolve(f"src{index} ", _ternary_source(index)) for index in range(3)),
        send_operands={Form.SEND: operands(_SEND_OPERANDS), Form.SPLIT_SEND: operands(_SPLIT_SEND_OPERANDS)},
        payload=resolve("", _PAYLOAD),
    )
