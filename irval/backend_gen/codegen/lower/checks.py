"""Code that tests an access before it is made, and reports a failure to the device's check port."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import gcd
from typing import Literal, NamedTuple, TypeAlias

from irval.backend_gen.binary.checks import REGION_STEP, CheckKind, Region, report_offset
from irval.backend_gen.binary.model import SurfaceKind
from irval.backend_gen.codegen.lower.context import Context, Failure, result_of
from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.number import Number, Vector, hi, lo
from irval.backend_gen.codegen.lower.opcodes import bcsel, ine, ishr, uadd_sat, uge, ult
from irval.backend_gen.codegen.scalar.form import Value
from irval.ir import Intrinsic, ops
from irval.ir.accesses import Alignment, data_of
from irval.ir.indices import written_channels
from irval.ir.layout import bytes_of
from irval.ir.poison import channels_of

GUARDED = "guarded"
"""An index that the compiler gives to each load that Mesa may have moved ahead of its bounds test."""

_ADDRESS_DEPTH = 4

AccessKind: TypeAlias = Literal["read", "write", "atomic"]
_ACCESS_KINDS: dict[str | None, AccessKind] = {"store": "write", "atomic": "atomic"}


class Tests(NamedTuple):
    """Makes the tests of one access of `size` bytes. `region` is the number of its memory in the table of checks."""

    ctx: Context
    access: AccessKind
    size: int
    region: Number

    @staticmethod
    def of(ctx: Context, instr: Intrinsic, region: Number) -> Tests:
        """For a load, a store or an atomic. A store ends with the last component that it writes."""
        data = data_of(instr)
        components = max(written_channels(instr, data.num_components), default=0) + 1
        access = _ACCESS_KINDS.get(ops.intrinsic(instr.op).kind, "read")
        return Tests(ctx, access, bytes_of(data.bit_size) * components, region)

    def fails_if(self, failed: Number, kind: CheckKind, value: Number, limit: int = 0, remainder: int = 0) -> Failure:
        """`value` is what the report shows. An offset is unsigned, and anything else is signed."""
        ctx, zero = self.ctx, self.ctx.alu.constant(0)
        if failed.value.constant == 0:
            return Failure(failed, zero, zero, zero)
        site = ctx.checks.site(kind, self.access, self.size, limit, remainder, ctx.builder.line)
        port = self.region * REGION_STEP + report_offset(site, 0)
        if value.bits == 64:
            return Failure(failed, port, lo(value), hi(value))
        return Failure(failed, port, value, zero if kind in ("bounds", "range", "alignment") else ishr(value, 31))

    def subscript(self, index: Number, length: int) -> Failure:
        return self.fails_if(uge(index, length), "index", index, length)

    def bounds(self, offset: Number, room: Number) -> Failure:
        return self.fails_if(self.overruns(offset, room), "bounds", offset)

    def overruns(self, offset: Number, room: Number) -> Number:
        """`offset` is unsigned, with 32 or 64 bits, and the memory has `room` bytes."""
        low, known_room = u2u(offset, 32), room.value.constant
        if known_room is None:
            failed = ult(room, uadd_sat(low, self.size))
        else:
            failed = uge(low, max(known_room - self.size + 1, 0))
        return failed | ine(hi(offset), 0) if offset.bits == 64 else failed

    def alignment(self, offset: Number, promised: Alignment) -> Failure:
        multiple, remainder = promised
        low = u2u(offset, 32)
        if _known_divisor(low.value) % multiple == 0:
            low = low.constant(0)
        return self.fails_if(ine(low & (multiple - 1), remainder), "alignment", offset, multiple, remainder)


def _known_divisor(value: Value, depth: int = _ADDRESS_DEPTH) -> int:
    """A power of two that divides a value, as far as the sums and products that make it show. It is 0 for zero."""
    if value.constant is not None:
        return value.constant & -value.constant
    if not depth or value.op not in ("iadd", "imul", "ishl"):
        return 1
    left, right = (_known_divisor(arg, depth - 1) for arg in value.args)
    if value.op == "ishl":
        return left << (value.args[1].constant or 0) % 32
    return gcd(left, right) if value.op == "iadd" else left * right


def region_number(ctx: Context, name: str, size: int) -> Number:
    return ctx.alu.constant(ctx.checks.region(Region(name, size)))


def surface_number(ctx: Context, kind: SurfaceKind, binding: Number) -> Number:
    """The number of a buffer or image in the table of checks."""
    if binding.value.constant is not None:
        return ctx.alu.constant(ctx.checks.surfaces(kind, range(binding.value.constant, binding.value.constant + 1)))
    return binding + ctx.checks.surfaces(kind, range(ctx.binding_counts[kind]))


def binding_failures(tests: Tests, kind: SurfaceKind, binding: Number) -> list[Failure]:
    """A computed binding must lie in its part of the binding table. The runtime sees to it that all bound ones do."""
    if binding.value.constant is not None:
        return []
    of_kind = tests._replace(region=region_number(tests.ctx, kind, 0))
    return [of_kind.fails_if(uge(binding, tests.ctx.binding_counts[kind]), "binding", binding)]


def _possible(failures: Iterable[Failure | None]) -> Iterable[Failure]:
    return (failure for failure in failures if failure is not None and failure.failed.value.constant != 0)


def first_of(failures: Iterable[Failure | None]) -> Failure | None:
    """In each lane, the first that fails. None if none can."""
    found = None
    for failure in _possible(failures):
        if found is not None:
            details = [bcsel(found.failed, ours, theirs) for ours, theirs in zip(found[1:], failure[1:], strict=True)]
            failure = Failure(found.failed | failure.failed, *details)
        found = failure
    return found


def report(ctx: Context, failures: Iterable[Failure | None]) -> None:
    """Fault here in any lane that fails."""
    for failure in _possible(failures):
        builder, key = ctx.builder, ("check", failure.failed.value)
        if builder.available.get(key) is None:  # Otherwise every lane that gets here has passed it.
            builder.available.add(key, builder.add("check", *[number.value for number in failure]))
        if ctx.skipping:
            ctx.skipping.skip_if(failure.failed)


def load_checked(ctx: Context, instr: Intrinsic, failures: list[Failure], load: Callable[[], Vector]) -> Vector:
    """A load after its tests. Where a guarded load fails one, it gives zeros with poison: see `poison`."""
    failure = first_of(failures) if GUARDED in instr.indices else None
    if failure is None:
        report(ctx, failures)
        return load()
    builder, dest = ctx.builder, result_of(instr)
    for channel in channels_of(dest):
        ctx.poison[channel] = first_of([ctx.poison.get(channel), failure]) or failure
    branch, zero = Value("if", ((~failure.failed).value,)), ctx.alu.constant(0, dest.bit_size)
    cells = [[builder.cell(word, branch) for word in zero.words()] for _ in range(dest.num_components)]
    builder.control(branch)
    for number, own in zip(load(), cells, strict=True):
        for word, cell in zip(number.words(), own, strict=True):
            cell.boolean = dest.bit_size == 1
            builder.set(cell, word)
    builder.control(Value("endif"))
    return [ctx.alu.from_words([builder.get(cell) for cell in own], dest.bit_size) for own in cells]
