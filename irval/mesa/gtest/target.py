"""The operations of the Mesa that a test is for, and putting a shader from another Mesa in their terms."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from irval.ir import Alu, Instr, Intrinsic, Shader, Tex, ops
from irval.ir.builder import Builder
from irval.ir.cfg import number_new
from irval.ir.clone import clone
from irval.ir.index_values import Flags, IoSemantics, typed_index
from irval.ir.ops.records import AluSignature, IntrinsicSignature
from irval.ir.respell import in_current_nir
from irval.ir.rewrite import replace
from irval.mesa.bridge import Mesa
from irval.mesa.declarations import Undeclared
from irval.mesa.errors import Refused
from irval.mesa.intrinsics import Signature, as_built
from irval.mesa.spellings import Version
from irval.validate.versions import REFERENCE, has_old_syntax

_COMPARED_WITH_ZERO = {"i2b1": "ine", "i2b32": "ine32", "f2b1": "fneu", "f2b32": "fneu32"}
_NEWER_FLAGS = frozenset({"no_signed_zero", "no_validate", "skip_helpers", "skip-helpers", "in-bounds", "atomic"})
"""Mesa 25.0 builds the same shaders without these."""


class Target:
    """A build knows its own operations. Without one, irval's tables tell those of the version."""

    def __init__(self, version: Version, mesa: Mesa | None) -> None:
        self.version, self._is_build = version, mesa is not None
        self.left_out: set[str] = set()
        """The flags of the prepared shader that this Mesa has no place for."""
        if mesa is not None:
            self._opcodes, self._intrinsics = set(mesa.shim.opcodes), mesa.shim.intrinsics
            return
        listed = _listed_around(version[:2])
        self._opcodes = {name for name in ops.alu_names() if _held(ops.alu(name).signatures, listed)}
        self._intrinsics = {
            name: builder_signature(signature)
            for name in ops.intrinsic_names()
            for signature in ops.intrinsic(name).signatures
            if _held([signature], listed)
        }

    def prepared(self, shader: Shader) -> Shader:
        """A copy that has only operations of this Mesa, and a number for each value. Raises `Refused`."""
        copy = clone(in_current_nir(shader) if has_old_syntax(shader) else shader)
        copy.source = shader.source
        for function in copy.impls:
            for instr in list(function.instructions()):
                if isinstance(instr, Alu) and instr.op not in self._opcodes:
                    self._replace_opcode(instr)
                elif isinstance(instr, Intrinsic) and instr.op not in self._intrinsics:
                    self._rename_intrinsic(instr)
                if not self._is_build and self.version <= REFERENCE:
                    self._drop_newer_flags(instr)
            number_new(function)
        return copy

    def _replace_opcode(self, alu: Alu) -> None:
        builder = Builder.before(alu)
        if alu.op == "ffma_weak":  # Before it came, `ffma` left the same freedom.
            alu.op = "ffma"
        elif alu.op in _COMPARED_WITH_ZERO:
            replace(alu, builder.alu(_COMPARED_WITH_ZERO[alu.op], alu.srcs[0], 0))
        elif ops.alu(alu.op).kind == "derivative" and (intrinsic := alu.op.removeprefix("f")) in self._intrinsics:
            replace(alu, builder.intrinsic(intrinsic, builder.mov(alu.srcs[0])))
        else:
            raise self._refusal(f"no opcode `{alu.op}`", ops.alu(alu.op).signatures, alu)

    def _rename_intrinsic(self, instr: Intrinsic) -> None:
        try:
            renamed = as_built(instr, self._intrinsics)
        except Undeclared as lack:
            raise self._refusal(str(lack), ops.intrinsic(instr.op).signatures, instr) from None
        instr.op, instr.indices = renamed.op, renamed.indices

    def _drop_newer_flags(self, instr: Instr) -> None:
        if isinstance(instr, Tex):
            instr.flags = self._kept(instr.flags)
        elif isinstance(instr, Intrinsic):
            indices = {name: typed_index(name, value) for name, value in instr.indices.items()}
            if isinstance(io := indices.get("io_semantics"), IoSemantics):
                indices["io_semantics"] = evolve(io, flags=self._kept(io.flags))
            if isinstance(access := indices.get("access"), Flags):
                if "access" in self._intrinsics[instr.op].indices:
                    indices["access"] = Flags(self._kept(access.words) or ("none",))
                else:
                    self.left_out |= access.members
                    del indices["access"]
            instr.indices = indices

    def _kept(self, flags: tuple[str, ...]) -> tuple[str, ...]:
        self.left_out |= _NEWER_FLAGS.intersection(flags)
        return tuple(flag for flag in flags if flag not in _NEWER_FLAGS)

    def _refusal(self, lack: str, known: Sequence[AluSignature | IntrinsicSignature], instr: Instr) -> Refused:
        message = "Mesa {}.{} has {}".format(*self.version[:2], lack)
        if not self._is_build and known and known[-1].since > self.version:
            message += "; give --mesa-version {}.{} or later".format(*known[-1].since)
        elif not self._is_build and not known:
            message += "; if your Mesa has, give --mesa BUILD"
        return Refused(message, instr.line)


def builder_signature(signature: IntrinsicSignature) -> Signature:
    """A builder takes indices by name, so their slots do not matter."""
    result = -1 if signature.dest is None else signature.dest
    return Signature(list(signature.srcs), result, dict.fromkeys(signature.indices, 0))


def _listed_around(version: Version) -> list[Version]:
    """The tables list only some versions. One between two of them may have the operations of either."""
    listed = {end for name in ops.alu_names() for each in ops.alu(name).signatures for end in (each.since, each.until)}
    before = max(each for each in listed if each <= version)
    return [before, min((each for each in listed if each >= version), default=before)]


def _held(signatures: Sequence[AluSignature | IntrinsicSignature], versions: Sequence[Version]) -> bool:
    return any(each.since <= version <= each.until for each in signatures for version in versions)
