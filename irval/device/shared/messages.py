"""`send` and `sends`: from a descriptor to the shared function that handles it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeVar

import numpy as np
from attrs import asdict, evolve

from irval.backend_gen.isa import Instruction, Message, Msg, Type, decode_message, encode_message, explain_send
from irval.backend_gen.isa.messages import data_length
from irval.backend_gen.isa.operands import Reg
from irval.backend_gen.isa.targets import Target
from irval.device.eu import overreads
from irval.device.eu.regions import reader
from irval.device.eu.threads import ONE_LANE, Cohort, Step
from irval.device.faults import illegal, unsupported
from irval.device.shared import blocks, gateway, images, sampler, scattered
from irval.device.shared.addressing import survive
from irval.device.shared.payload import BoundSend, Plan, Refusal, Send, deliver
from irval.device.state import Origin, Pipeline
from irval.launch.faults import Trap

_DATA_LENGTH_BITS = 0xF << 6
_AnySend = TypeVar("_AnySend", bound=Send)


def _no_effect(send: Send) -> Plan:
    """With no caches every access is already ordered. The thread spawner's work is done by the EOT bit."""
    if send.message.kind is Msg.END_OF_THREAD and not send.inst.eot:
        raise illegal("an end of thread message without the EOT bit")
    return send.threads(), lambda _cohort, _lanes: None


_KINDS: dict[Callable[[Send], Plan], tuple[Msg | None, ...]] = {
    scattered.gather: (
        Msg.UNTYPED_READ,
        Msg.BYTE_SCATTERED_READ,
        Msg.DWORD_SCATTERED_READ,
        Msg.CONSTANT_DWORD_SCATTERED_READ,
        Msg.A64_SCATTERED_READ,
        Msg.A64_UNTYPED_READ,
    ),
    scattered.scatter: (
        Msg.UNTYPED_WRITE,
        Msg.BYTE_SCATTERED_WRITE,
        Msg.DWORD_SCATTERED_WRITE,
        Msg.A64_SCATTERED_WRITE,
        Msg.A64_UNTYPED_WRITE,
    ),
    scattered.atomic: (Msg.UNTYPED_ATOMIC, Msg.UNTYPED_FLOAT_ATOMIC, Msg.A64_ATOMIC, Msg.A64_FLOAT_ATOMIC),
    blocks.read_block: (
        Msg.OWORD_BLOCK_READ,
        Msg.UNALIGNED_OWORD_BLOCK_READ,
        Msg.CONSTANT_OWORD_BLOCK_READ,
        Msg.CONSTANT_UNALIGNED_OWORD_BLOCK_READ,
        Msg.SCRATCH_READ,
        Msg.A64_BLOCK_READ,
        Msg.A64_HWORD_BLOCK_READ,
    ),
    blocks.write_block: (Msg.OWORD_BLOCK_WRITE, Msg.SCRATCH_WRITE, Msg.A64_BLOCK_WRITE, Msg.A64_HWORD_BLOCK_WRITE),
    _no_effect: (Msg.MEMORY_FENCE, Msg.RENDER_MEMORY_FENCE, Msg.END_OF_THREAD),
}
_BOUND_KINDS: dict[Callable[[BoundSend], Plan], tuple[Msg | None, ...]] = {
    images.typed_read: (Msg.TYPED_READ,),
    images.typed_write: (Msg.TYPED_WRITE,),
    images.typed_atomic: (Msg.TYPED_ATOMIC,),
    sampler.load: (Msg.SAMPLER_LD, Msg.SAMPLER_LD_LZ),
    sampler.sample: (Msg.SAMPLER_SAMPLE_L, Msg.SAMPLER_SAMPLE_LZ),
    sampler.info: (Msg.SAMPLER_RESINFO,),
    gateway.barrier: (Msg.BARRIER,),
}
_PLANNERS = {kind: plan for plan, kinds in _KINDS.items() for kind in kinds}
_BOUND_PLANNERS = {kind: plan for plan, kinds in _BOUND_KINDS.items() for kind in kinds}


def lasting_send(inst: Instruction, origin: Origin) -> Step | None:
    """The step of a send, if it is the same in every launch."""
    if isinstance(inst.desc, Reg):
        return None
    send = Send.of(origin, inst, *_modelled_message(inst, inst.desc, origin.target))
    return _ending(_planned(send, _PLANNERS[send.message.kind]), inst) if send.message.kind in _PLANNERS else None


def compile_send(inst: Instruction, pipeline: Pipeline) -> Step:
    """The step of any send, for one launch."""
    step = _by_register(inst, inst.desc, pipeline) if isinstance(inst.desc, Reg) else _fixed(inst, inst.desc, pipeline)
    return _ending(step, inst)


def _ending(step: Step, inst: Instruction) -> Step:
    if not inst.eot:
        return step
    if inst.pred is not None:
        raise unsupported("a predicated end of thread")

    def last_step(cohort: Cohort) -> int:
        step(cohort)
        return gateway.end_thread(cohort)

    return last_step


def _fixed(inst: Instruction, descriptor: int, pipeline: Pipeline) -> Step:
    """A message whose descriptor is known."""
    send = Send.of(pipeline, inst, *_modelled_message(inst, descriptor, pipeline.target))
    if send.message.kind in _PLANNERS:
        return _planned(send, _PLANNERS[send.message.kind])
    return _planned(BoundSend(**asdict(send, recurse=False), pipeline=pipeline), _BOUND_PLANNERS[send.message.kind])


def _planned(send: _AnySend, planner: Callable[[_AnySend], Plan]) -> Step:
    try:
        enabled, handle = planner(send)
    except Trap as trap:
        return _refusal(send, trap)

    def step(cohort: Cohort) -> None:
        lanes = enabled(cohort)
        if not lanes.none:
            if cohort.threads.overreads:
                overreads.forget(cohort, send.reply)
            try:
                handle(cohort, lanes)
            except Refusal as refusal:
                _refusal(send, refusal.trap)(cohort)

    return step


@lru_cache(maxsize=1 << 12)
def _modelled_message(inst: Instruction, descriptor: int, target: Target) -> tuple[Message, int]:
    """The message, and how many registers of data go with it."""
    message, data_registers = decode_message(inst.sfid, descriptor, target), data_length(inst)
    if data_registers is None:
        raise unsupported("an extended descriptor in a register")
    if message.kind not in _PLANNERS | _BOUND_PLANNERS:
        raise unsupported(f"the message ({explain_send(evolve(inst, desc=descriptor), target)})")
    if _PLANNERS.get(message.kind) is not _no_effect:
        _refuse_unknown_bits(inst, descriptor ^ encode_message(message, target)[1])
    return message, data_registers


def _refuse_unknown_bits(inst: Instruction, in_descriptor: int) -> None:
    """Bits that no field accounts for select such things as 16-bit responses and bindless surfaces."""
    if in_descriptor:
        raise unsupported(f"bit {in_descriptor.bit_length() - 1} of this message's descriptor")
    if isinstance(inst.ex_desc, int) and (extended := inst.ex_desc & ~_DATA_LENGTH_BITS):
        raise unsupported(f"bit {extended.bit_length() - 1} of the extended descriptor")


def _refusal(send: Send, trap: Trap) -> Step:
    """A message that no channel sends does no harm, even if its surface is unbound."""
    sending = send.threads()

    def step(cohort: Cohort) -> None:
        lanes = sending(cohort)
        if not lanes.none:
            survive(cohort, cohort.trap(trap.kind, trap.problem, int(lanes.bits.argmax())))
            _reply_with_zeros(send, cohort)

    return step


def _reply_with_zeros(send: Send, cohort: Cohort) -> None:
    if send.message.kind is None or not send.reply:
        return
    if send.message.kind.is_block:
        cohort[send.result(0, len(send.reply))] = np.zeros((len(send.reply), cohort.size), np.uint32)
        return
    on = send.channels()(cohort).on
    for start in range(0, len(send.reply), send.width):
        deliver(cohort, send.result(start), np.zeros(on.shape, np.uint32), on)


def _by_register(inst: Instruction, register: Reg, pipeline: Pipeline) -> Step:
    """Threads that computed the same descriptor send it together."""
    read = reader(register.retype(Type.UD).scalar(), 1)
    step_for = cache(lambda descriptor: _fixed(inst, descriptor, pipeline))

    def step(cohort: Cohort) -> None:
        descriptors = np.broadcast_to(read(cohort, cohort.lanes(ONE_LANE))[0], cohort.size).copy()
        for descriptor in sorted(set(descriptors.tolist())):
            step_for(descriptor)(Cohort(cohort.threads, cohort.slots[descriptors == descriptor], cohort.ip))

    return step
