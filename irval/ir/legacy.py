"""Turning the registers and source modifiers of Mesa before 23.2 into what later Mesa uses for them."""

from __future__ import annotations

from irval.errors import InputError, require_type
from irval.ir import ops
from irval.ir.index_values import IndexValue
from irval.ir.nodes import (
    Alu,
    Block,
    Def,
    Function,
    If,
    Instr,
    Intrinsic,
    ModifiedSrc,
    Phi,
    PhiSrc,
    Register,
    RegisterAccess,
    RegisterRead,
    RegisterWrite,
    Shader,
    Src,
)
from irval.ir.ops.records import Operand


def modernize(shader: Shader) -> bool:
    """Replace registers with `@decl_reg` and its loads and stores, and `-x`, `abs(x)` and `.sat` with instructions.

    Returns whether there were any. What it adds has the line of the instruction that it stands for.
    Raises `InputError`, and changes nothing, if a global register outlives a call: later Mesa has no such register.
    """
    require_type("shader", shader, Shader, "a Shader")
    for function in shader.impls:
        if any(register.is_global for register in function.registers) and function is not shader.entrypoint:
            _refuse_global_registers(function)
    changed = [_Modernizer(function).run() for function in shader.impls]
    return any(changed)


def _refuse_global_registers(function: Function) -> None:
    operands = [(node.line, node.condition.value) for node in function.nodes() if isinstance(node, If)]
    for instr in function.instructions():
        operands += [(instr.line, value) for value in (instr.dest, *(src.value for src in instr.srcs)) if value]
    for line, operand in operands:
        while isinstance(operand, RegisterRead | RegisterWrite):
            register, index = operand.access.register, operand.access.indirect
            if register.is_global:
                raise InputError(
                    f"line {line}: `{function.name}` uses the global register {register!r}, which keeps its value"
                    " between functions; irval can convert one only if the entry point alone uses it"
                )
            if index is None:
                break
            operand = index.value


def needs_modernizing(shader: Shader) -> bool:
    return any(function.registers or any(map(_has_modifiers, function.instructions())) for function in shader.impls)


def _has_modifiers(instr: Instr) -> bool:
    return isinstance(instr, Alu) and ("sat" in instr.flags or ModifiedSrc in map(type, instr.srcs))


class _Modernizer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.blocks = function.blocks()
        self.handles: dict[Register, Def] = {}
        self.changed = False
        # Where new instructions go, and their line.
        self.block = function.end_block
        self.before: Instr | None = None
        self.line = 0

    def run(self) -> bool:
        for register in reversed(self.function.registers):
            self.handle(register)
        self.function.registers = []
        for node in self.function.nodes():
            if isinstance(node, If):
                self.at_end(self.block, node.line)
                self.load(node.condition)
            elif isinstance(node, Block):
                for instr in node:
                    self.rewrite(node, instr)
                self.block = node
        return self.changed

    def at_end(self, block: Block, line: int) -> None:
        self.block, self.before, self.line = block, block.jump, line

    def emit(self, instr: Instr) -> None:
        instr.line = self.line
        self.changed = True
        self.block.insert(instr, self.before)

    def handle(self, register: Register) -> Def:
        """The result of the register's `@decl_reg`, which is made on first use."""
        if register not in self.handles:
            self.handles[register] = Def(32)
            self.changed = True
            indices: dict[str, IndexValue] = {
                "num_components": register.num_components,
                "num_array_elems": register.array_length,
                "bit_size": register.bit_size,
                "divergent": 1,
            }
            declaration = Intrinsic(self.handles[register], [], "decl_reg", indices, line=register.line)
            self.blocks[0].insert(declaration, self.blocks[0].first)
        return self.handles[register]

    def rewrite(self, block: Block, instr: Instr) -> None:
        if isinstance(instr, Alu):
            _narrow_to_written_channels(instr)
        for src in instr.srcs:
            if isinstance(src, PhiSrc):
                self.at_end(src.pred, instr.line)
            else:
                self.block, self.before, self.line = block, instr, instr.line
            self.load(src)
        if isinstance(instr, Alu):
            self.apply_modifiers(instr)
        self.block, self.before, self.line = block, instr.next, instr.line
        if isinstance(instr, Alu) and "sat" in instr.flags:
            instr = self.saturate(instr)
        if isinstance(instr.dest, RegisterWrite):
            while isinstance(instr, Phi) and isinstance(self.before, Phi):
                self.before = self.before.next
            self.store(instr, instr.dest)

    def address(self, access: RegisterAccess) -> tuple[str, list[Src]]:
        """The suffix of the intrinsic that reaches a register, and its sources."""
        srcs = [Src(self.handle(access.register))]
        if access.indirect is None:
            return "", srcs
        self.load(access.indirect)
        access.indirect.detach()
        return "_indirect", [*srcs, Src(access.indirect.value)]

    def load(self, src: Src) -> None:
        read = src.value
        if isinstance(read, RegisterRead):
            suffix, srcs = self.address(read.access)
            value = Def(read.bit_size, read.num_components)
            indices: dict[str, IndexValue] = {"base": read.access.offset or 0, "legacy_fabs": 0, "legacy_fneg": 0}
            self.emit(Intrinsic(value, srcs, f"load_reg{suffix}", indices))
            src.set(value)

    def store(self, instr: Instr, write: RegisterWrite) -> None:
        channels = write.channels or tuple(range(write.num_components))
        value = instr.dest = Def(write.bit_size, len(channels), instr=instr)
        if len(channels) != write.num_components:
            places = {channel: place for place, channel in enumerate(channels)}
            spread = tuple(places.get(channel, 0) for channel in range(write.num_components))
            wide = Def(write.bit_size, write.num_components)
            self.emit(Alu(wide, [Src(value, spread)], "mov"))
            value = wide
        suffix, srcs = self.address(write.access)
        mask = sum(1 << channel for channel in set(channels))
        indices: dict[str, IndexValue] = {"base": write.access.offset or 0, "write_mask": mask, "legacy_fsat": 0}
        self.emit(Intrinsic(None, [Src(value), *srcs], f"store_reg{suffix}", indices))

    def apply_modifiers(self, instr: Alu) -> None:
        for position, src in enumerate(instr.srcs):
            if not isinstance(src, ModifiedSrc):
                continue
            inputs = _inputs(instr)
            prefix = "f" if position >= len(inputs) or inputs[position].base == "float" else "i"
            plain = Src(src.value, src.swizzle)
            width = len(src.channels(src.value.num_components))
            for op, is_set in (("abs", src.absolute), ("neg", src.negate)):
                if is_set:
                    result = Def(src.value.bit_size, width)
                    self.emit(Alu(result, [plain], prefix + op))
                    plain = Src(result)
            src.detach()
            plain.attach(instr)
            instr.srcs[position] = plain

    def saturate(self, instr: Alu) -> Alu:
        """Hand the instruction's result to a new `fsat`, so that its users need no change."""
        result = instr.dest
        written = result.channels if isinstance(result, RegisterWrite) else None
        instr.dest = Def(result.bit_size, len(written) if written else result.num_components, instr=instr)
        instr.flags -= {"sat"}
        clamp = Alu(result, [Src(instr.dest)], "fsat")
        self.emit(clamp)
        return clamp


def _inputs(instr: Alu) -> tuple[Operand, ...]:
    signatures = ops.alu(instr.op).signatures
    return signatures[-1].inputs if signatures else ()


def _narrow_to_written_channels(instr: Alu) -> None:
    """Under a write mask Mesa prints only the source channels that are used, so they already line up.

    An opcode of fixed width, such as `vec4`, still yields all its channels; for `vecN` we keep the written ones.
    """
    write = instr.dest
    if not isinstance(write, RegisterWrite) or not write.channels or instr.op != f"vec{len(instr.srcs)}":
        return
    kept = [src for channel, src in enumerate(instr.srcs) if channel in write.channels]
    if len(kept) == len(write.channels) and len(kept) in (1, 2, 3, 4):
        for src in set(instr.srcs) - set(kept):
            src.detach()
        instr.srcs = kept
        instr.op = f"vec{len(kept)}" if len(kept) > 1 else "mov"
