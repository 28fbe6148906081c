"""Operations that have no model, such as a vendor's. They run only on a made-up launch.

Each is an opaque function of its name, indices and sources. Its results are words of the launch's made-up memory, so
they are the same kind of numbers as the other inputs. One with a side effect also leaves its sources as an output.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable

import numpy as np

from irval.interp import memory
from irval.interp.alu.bits import dtype_of, split
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics import derefs
from irval.interp.memory import Place
from irval.ir import Alu, Def, Intrinsic, Src, Variable, ops
from irval.ir.effects import can_remove
from irval.ir.indices import written_channels
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_MOST_REPEATS = 1024
"""How often one invocation may have the same side effect. Each time is an output of its own."""
_PROMISES = ("access", "align_mul", "align_offset", "range", "range_base", "divergent")
"""Indices that passes may add or tighten without changing what an intrinsic does."""
_OF_THE_IMAGE = ("format", "image_dim", "image_array")
"""Indices that lowering copies from an image's variable."""
_ODD_MULTIPLIER = np.uint64(0x9E37_79B9_7F4A_7C15)


def identity(instr: Intrinsic) -> str:
    """What tells one opaque function from another, such as `@export_amd(base=12, write_mask=15)`."""
    is_image = ops.intrinsic(instr.op).memory == "image"
    ignored = (*_PROMISES, *_OF_THE_IMAGE) if is_image else _PROMISES
    indices = ", ".join(f"{name}={value}" for name, value in instr.indices.items() if name not in ignored)
    return f"@{instr.op.replace('image_deref_', 'image_')}({indices})"


def variable_number(variable: Variable) -> int:
    """What stands for a variable among an operation's sources. For an image, it is the index that lowering gives."""
    return (variable.driver_location or 0) if variable.mode == "image" else _checksum(variable.name)


def intrinsic(instr: Intrinsic, problem: str) -> Handler:
    """The handler of an intrinsic with no model. `problem` is the fault on a launch that is not made up."""
    name, has_effect = identity(instr), not can_remove(instr)

    def handle(batch: Batch, instr: Intrinsic) -> Array | None:
        batch.run.rest_on(f"@{instr.op}", problem)
        rows = [row for position, src in enumerate(instr.srcs) for row in _source(batch, instr, position, src)]
        if has_effect:
            rows.append(_record(batch, name, rows))
        if instr.dest is None:
            return None
        keys = _mix(_mix(_start(name), rows), [np.arange(instr.dest.num_components)[:, None]])
        return _draw(
            batch, batch.active, keys, 1 if ops.intrinsic(instr.op).kind == "predicate" else instr.dest.bit_size
        )

    return handle


def alu(batch: Batch, instr: Alu, operands: list[Array]) -> Array:
    """For all lanes. An opcode that works on each component alone gives the same once it is split into scalars."""
    batch.run.rest_on(instr.op, batch.program.not_understood.get(instr, f"the opcode {instr.op} is not supported"))
    record, dest = ops.alu(instr.op), instr.dest
    if record.commutative:
        operands = [np.minimum(*operands[:2]), np.maximum(*operands[:2]), *operands[2:]]
    if record.signatures and not any(each.components for each in (record.signature.out, *record.signature.inputs)):
        keys = _mix(_start(instr.op), operands)
    else:
        rows = [row for operand in operands for row in operand]
        keys = _mix(_start(instr.op), [*rows, np.arange(dest.num_components)[:, None]])
    keys = np.broadcast_to(keys, (dest.num_components, keys.shape[1]))
    return _draw(batch, np.arange(batch.lanes), keys, dest.bit_size)


def effects(batch: Batch) -> dict[str, Array]:
    """The side effects of a batch that has run. A lane's row is 1 and then the words of the sources, or all zeros."""
    return {name: region.rows(np.uint32)[:, : region.size // 4] for name, region in batch.effects.items()}


def _source(batch: Batch, instr: Intrinsic, position: int, src: Src) -> Iterable[Array]:
    """The words of a source, each as a row over the active lanes. A component that is masked out is zero."""
    if src.value in batch.program.roots:
        return [_element(batch, src.value).astype(np.uint32)]
    value = batch.read(src)
    if "write_mask" in instr.indices and position == 0:
        value = value * np.isin(np.arange(len(value)), written_channels(instr, len(value)))[:, None]
    if value.itemsize == 8:
        value = split(value, 32).swapaxes(0, 1).reshape(-1, batch.count)
    return list(value.astype(np.uint32))


def _element(batch: Batch, pointer: Def) -> Array:
    """A deref's address depends on the order in which variables were reached, and this number does not."""
    return derefs.element_number(batch, pointer) + variable_number(batch.program.roots[pointer])


def _record(batch: Batch, name: str, rows: list[Array]) -> Array:
    """Store the sources as an output, and give how often each active lane has had this effect before."""
    name = f"{name}[{len(rows)}]"
    counts = batch.effect_counts.setdefault(name, np.zeros(batch.lanes, np.uint32))
    repeats: Array = counts[batch.active]
    counts[batch.active] += 1
    value = np.array([np.ones(batch.count, np.uint32), *rows])
    for repeat in np.unique(repeats).tolist():
        if repeat == _MOST_REPEATS:
            raise Trap(FaultKind.LIMIT, f"{name}, which has no model, runs more than {_MOST_REPEATS} times")
        output = f"{name}#{repeat}"
        if output not in batch.effects:
            batch.effects[output] = batch.allocate(f"out:{output}", 4 * len(value), "private")
            batch.effects[output].data.fill(0)
        which = np.flatnonzero(repeats == repeat)
        place = Place(batch.effects[output], np.zeros(which.size, np.int64), which)
        memory.store(batch, [place], value, range(len(value)))
    return repeats


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _start(name: str) -> Array:
    return np.array([[_checksum(name)]], np.uint64)


def _mix(keys: Array, parts: Iterable[Array]) -> Array:
    for part in parts:
        keys = (keys ^ part.astype(np.uint64)) * _ODD_MULTIPLIER
        keys ^= keys >> 29
    return keys


def _draw(batch: Batch, lanes: Array, keys: Array, bit_size: int) -> Array:
    """The made-up number that each key picks, for these lanes."""
    pool = batch.run.opaque_numbers
    if pool is None or pool.shape[1] < 8:
        raise Trap(FaultKind.UNSUPPORTED, "this operation has no model, and the launch has no made-up memory for it")
    numbers = pool[:, : pool.shape[1] & -8].view(np.uint64 if bit_size == 64 else np.uint32)
    copies = lanes // (batch.lanes // len(pool)) if len(pool) > 1 else 0
    drawn: Array = numbers[copies, (keys % np.uint64(numbers.shape[1])).astype(np.intp)]
    if bit_size == 1:
        return np.asarray(np.bitwise_count(drawn) & 1 == 1)
    return (drawn ^ drawn >> 16 if bit_size < 32 else drawn).astype(dtype_of(bit_size))
