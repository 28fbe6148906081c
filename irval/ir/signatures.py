"""The signatures that a shader is checked against: those of `irval.ir.ops`, or those of a user's Mesa tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from irval.ir import ops
from irval.ir.ops.records import AluSignature, IntrinsicSignature

Signature = TypeVar("Signature", AluSignature, IntrinsicSignature)


class Table(Generic[Signature]):
    """`table[name]` gives the signatures of a name, newest first, and none if it is unknown."""

    def __init__(
        self,
        built_in: Callable[[str], tuple[Signature, ...]],
        built_in_names: Callable[[], Iterable[str]],
        overrides: Mapping[str, Signature] | None = None,
    ) -> None:
        self._built_in: Callable[[str], tuple[Signature, ...]] = built_in
        self._built_in_names = built_in_names
        self._overrides: dict[str, Signature] = dict(overrides or {})

    def __getitem__(self, name: str) -> tuple[Signature, ...]:
        return (self._overrides[name],) if name in self._overrides else self._built_in(name)

    def __contains__(self, name: str) -> bool:
        return bool(self[name])

    def names(self) -> Iterable[str]:
        return {*self._built_in_names(), *self._overrides}

    def overridden(self, signatures: Mapping[str, Signature]) -> Table[Signature]:
        """A table in which these names have these signatures alone."""
        return Table(self._built_in, self._built_in_names, {**self._overrides, **signatures})


class Signatures(NamedTuple):
    alu: Table[AluSignature]
    intrinsics: Table[IntrinsicSignature]


# These are named functions, not lambdas, so that a table can be pickled for a worker process.
def _alu_signatures(name: str) -> tuple[AluSignature, ...]:
    return ops.alu(name).signatures


def _intrinsic_signatures(name: str) -> tuple[IntrinsicSignature, ...]:
    return ops.intrinsic(name).signatures


ALU = Table(_alu_signatures, ops.alu_names)
INTRINSICS = Table(_intrinsic_signatures, ops.intrinsic_names)
SIGNATURES = Signatures(ALU, INTRINSICS)
