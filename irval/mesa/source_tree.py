"""The opcodes and intrinsics of a Mesa source tree. This runs the tree's `nir_opcodes.py` and `nir_intrinsics.py`."""

import contextlib
import runpy
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from irval.errors import InputError
from irval.ir.ops.records import AluOp, AluSignature, Freedom, IntrinsicOp, IntrinsicSignature, Operand
from irval.ir.signatures import SIGNATURES, Signatures

_Record = TypeVar("_Record", AluOp, IntrinsicOp)
_OPCODES, _INTRINSICS = "nir_opcodes.py", "nir_intrinsics.py"
_FLOAT_CONTROLS = {"preserve_signed_zero": "sz", "preserve_inf": "inf", "preserve_nan": "nan"}


class Definitions(NamedTuple):
    """What a tree defines. Each record has one signature, and only the facts that Mesa states."""

    alu: list[AluOp]
    intrinsics: list[IntrinsicOp]


def read_definitions(tree: Path) -> Definitions:
    folder = _nir_folder(tree)
    return Definitions(
        _read_table(folder / _OPCODES, "opcodes", _alu),
        _read_table(folder / _INTRINSICS, "INTR_OPCODES", _intrinsic),
    )


def load_signatures(tree: str) -> Signatures:
    """The built-in tables, in which each name that the tree defines has the tree's signature alone."""
    defined = read_definitions(Path(tree))
    return Signatures(
        SIGNATURES.alu.overridden({record.name: record.signatures[0] for record in defined.alu}),
        SIGNATURES.intrinsics.overridden({record.name: record.signatures[0] for record in defined.intrinsics}),
    )


def _nir_folder(tree: Path) -> Path:
    for folder in (tree / "src/compiler/nir", tree):
        if (folder / _OPCODES).is_file() and (folder / _INTRINSICS).is_file():
            return folder
    raise InputError(f"{tree}: not a Mesa tree: no {_OPCODES} and {_INTRINSICS} in it or in its src/compiler/nir")


def _read_table(script: Path, table: str, convert: Callable[[str, Any], _Record]) -> list[_Record]:
    saved = sys.path, sys.dont_write_bytecode
    # The script may import its neighbours, and that must leave no __pycache__ in the user's tree.
    sys.path, sys.dont_write_bytecode = [str(script.parent), *sys.path], True
    try:
        with contextlib.redirect_stdout(sys.stderr):  # A stray print must not spoil a JSON report.
            defined = runpy.run_path(str(script))
        if table not in defined:
            raise LookupError(f"it defines no `{table}`")
        return [convert(name, entry) for name, entry in defined[table].items()]
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise InputError(f"{_place(script, error)}: cannot load signatures: {reason}") from None
    finally:
        sys.path, sys.dont_write_bytecode = saved


def _place(script: Path, error: BaseException) -> str:
    """The script's top-level statement that failed, which is the definition that the developer has just written."""
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code.co_filename == str(script):
            return f"{script}:{entry.tb_lineno}"
        entry = entry.tb_next
    return str(script)


def _alu(name: str, opcode: Any) -> AluOp:
    inputs = tuple(map(Operand.of, opcode.input_types, opcode.input_sizes))
    signature = AluSignature(Operand.of(opcode.output_type, opcode.output_size), inputs)
    properties = getattr(opcode, "algebraic_properties", "").split()
    controls = getattr(opcode, "valid_fp_math_ctrl", None)
    fp_math = None if controls is None else tuple(_FLOAT_CONTROLS.get(word, word) for word in controls.split())
    return AluOp(name, (signature,), commutative="2src_commutative" in properties, fp_math=fp_math)


def _intrinsic(name: str, intrinsic: Any) -> IntrinsicOp:
    bit_size_src = getattr(intrinsic, "bit_size_src", -1)
    signature = IntrinsicSignature(
        srcs=tuple(intrinsic.src_components),
        dest=intrinsic.dest_components if intrinsic.has_dest else None,
        bit_sizes=tuple(intrinsic.bit_sizes),
        bit_size_src=None if bit_size_src < 0 else bit_size_src,
        indices=tuple(map(_index_name, intrinsic.indices)),
    )
    return IntrinsicOp(name, (signature,), _freedom(getattr(intrinsic, "flags", ())))


def _index_name(index: Any) -> str:
    """Older trees name an index by its C constant."""
    return str(getattr(index, "name", index)).removeprefix("NIR_INTRINSIC_").lower()


def _freedom(flags: Collection[str]) -> Freedom:
    if "NIR_INTRINSIC_CAN_ELIMINATE" not in flags:
        return Freedom.NONE
    # The result of a subgroup operation also depends on which invocations run it.
    in_subgroup = any("NIR_INTRINSIC_SUBGROUP" in flag for flag in flags)
    return Freedom.REORDER if "NIR_INTRINSIC_CAN_REORDER" in flags and not in_subgroup else Freedom.REMOVE
