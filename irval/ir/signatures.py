"""What each ALU opcode and intrinsic takes and gives, in every Mesa version that we know.

The facts are in `alu.tsv` and `intrinsics.tsv`. A row is decoded when first asked for, which keeps start-up short.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

Version = tuple[int, ...]
ANY_WIDTH = -1


class Operand(NamedTuple):
    base: str
    """`float`, `int`, `uint` or `bool`."""
    bit_size: int
    """0 if it takes the size that all unsized operands share."""
    components: int
    """0 if it has as many as the result."""

    @staticmethod
    def of(type_name: str, components: int = 0) -> Operand:
        """From a name such as `float` or `uint32`."""
        base = type_name.rstrip("0123456789")
        return Operand(base, int(type_name[len(base) :] or 0), components)


class AluSignature(NamedTuple):
    out: Operand
    inputs: tuple[Operand, ...]
    since: Version = ()
    until: Version = ()


class IntrinsicSignature(NamedTuple):
    srcs: tuple[int, ...]
    """Components of each source: 0 is the instruction's own width, and `ANY_WIDTH` is any."""
    dest: int | None
    """Likewise; None if there is no result."""
    bit_sizes: tuple[int, ...]
    """Of the result; empty if any."""
    bit_size_src: int | None
    """The source whose bit size the result has."""
    indices: tuple[str, ...]
    since: Version = ()
    until: Version = ()


Signature = TypeVar("Signature", AluSignature, IntrinsicSignature)


class Table(Generic[Signature]):
    """`table[name]` gives the signatures of a name, newest first, and none if it is unknown."""

    def __init__(
        self,
        file_name: str,
        decode: Callable[[list[str]], Signature],
        overrides: Mapping[str, Signature] | None = None,
    ) -> None:
        self._file_name = file_name
        self._decode: Callable[[list[str]], Signature] = decode
        self._overrides: dict[str, Signature] = dict(overrides or {})
        self._decoded: dict[str, tuple[Signature, ...]] = {name: (one,) for name, one in self._overrides.items()}

    @cached_property
    def _rows(self) -> dict[str, list[str]]:
        rows: dict[str, list[str]] = {}
        for row in Path(__file__).with_name(self._file_name).read_text("utf-8").splitlines():
            if not row.startswith("#"):
                name, _, rest = row.partition("\t")
                rows.setdefault(name, []).append(rest)
        return rows

    def __getitem__(self, name: str) -> tuple[Signature, ...]:
        if name not in self._decoded:
            if name not in self._rows:
                return ()
            self._decoded[name] = tuple(self._decode(row.split("\t")) for row in self._rows[name])
        return self._decoded[name]

    def __contains__(self, name: str) -> bool:
        return bool(self[name])

    def names(self) -> Iterable[str]:
        return self._rows.keys() | self._overrides.keys()

    def overridden(self, signatures: Mapping[str, Signature]) -> Table[Signature]:
        """A table in which these names have these signatures alone."""
        return Table(self._file_name, self._decode, {**self._overrides, **signatures})


class Signatures(NamedTuple):
    alu: Table[AluSignature]
    intrinsics: Table[IntrinsicSignature]


def _words(cell: str) -> list[str]:
    return [] if cell == "-" else cell.split()


def _numbers(cell: str) -> tuple[int, ...]:
    return tuple(map(int, _words(cell)))


def _version(cell: str) -> Version:
    return tuple(map(int, cell.split(".")))


def _operand(word: str) -> Operand:
    type_name, _, components = word.partition("x")
    return Operand.of(type_name, int(components or 0))


def _alu(cells: list[str]) -> AluSignature:
    out, inputs, since, until = cells
    return AluSignature(_operand(out), tuple(map(_operand, _words(inputs))), _version(since), _version(until))


def _intrinsic(cells: list[str]) -> IntrinsicSignature:
    srcs, dest, bit_sizes, bit_size_src, indices, since, until = cells
    return IntrinsicSignature(
        _numbers(srcs),
        next(iter(_numbers(dest)), None),
        _numbers(bit_sizes),
        next(iter(_numbers(bit_size_src)), None),
        tuple(_words(indices)),
        _version(since),
        _version(until),
    )


ALU = Table("alu.tsv", _alu)
INTRINSICS = Table("intrinsics.tsv", _intrinsic)
SIGNATURES = Signatures(ALU, INTRINSICS)
