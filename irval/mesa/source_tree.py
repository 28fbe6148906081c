"""Signatures from a Mesa source tree. This runs the tree's `nir_opcodes.py` and `nir_intrinsics.py`."""

import contextlib
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from irval.errors import InputError
from irval.ir.signatures import SIGNATURES, AluSignature, IntrinsicSignature, Operand, Signatures

_Signature = TypeVar("_Signature")
_OPCODES, _INTRINSICS = "nir_opcodes.py", "nir_intrinsics.py"


def load_signatures(tree: str) -> Signatures:
    """The built-in tables, in which each name that the tree defines has the tree's signature alone."""
    folder = _nir_folder(Path(tree))
    return Signatures(
        SIGNATURES.alu.overridden(_read_table(folder / _OPCODES, "opcodes", _alu)),
        SIGNATURES.intrinsics.overridden(_read_table(folder / _INTRINSICS, "INTR_OPCODES", _intrinsic)),
    )


def _nir_folder(tree: Path) -> Path:
    for folder in (tree / "src/compiler/nir", tree):
        if (folder / _OPCODES).is_file() and (folder / _INTRINSICS).is_file():
            return folder
    raise InputError(f"{tree}: not a Mesa tree: no {_OPCODES} and {_INTRINSICS} in it or in its src/compiler/nir")


def _read_table(script: Path, table: str, convert: Callable[[Any], _Signature]) -> dict[str, _Signature]:
    saved = sys.path, sys.dont_write_bytecode
    # The script may import its neighbours, and that must leave no __pycache__ in the user's tree.
    sys.path, sys.dont_write_bytecode = [str(script.parent), *sys.path], True
    try:
        with contextlib.redirect_stdout(sys.stderr):  # A stray print must not spoil a JSON report.
            defined = runpy.run_path(str(script))
        if table not in defined:
            raise LookupError(f"it defines no `{table}`")
        return {name: convert(entry) for name, entry in defined[table].items()}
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


def _alu(opcode: Any) -> AluSignature:
    inputs = tuple(map(Operand.of, opcode.input_types, opcode.input_sizes))
    return AluSignature(Operand.of(opcode.output_type, opcode.output_size), inputs)


def _intrinsic(intrinsic: Any) -> IntrinsicSignature:
    bit_size_src = getattr(intrinsic, "bit_size_src", -1)
    return IntrinsicSignature(
        tuple(intrinsic.src_components),
        intrinsic.dest_components if intrinsic.has_dest else None,
        tuple(intrinsic.bit_sizes),
        None if bit_size_src < 0 else bit_size_src,
        # Older trees name an index by its C constant.
        tuple(getattr(index, "name", index).removeprefix("NIR_INTRINSIC_").lower() for index in intrinsic.indices),
    )
