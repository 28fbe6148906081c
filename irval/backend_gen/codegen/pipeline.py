"""The stages of the compiler, in order, and the zebin that they end in."""

from __future__ import annotations

from collections.abc import Callable

from attrs import frozen

from irval.backend_gen import isa
from irval.backend_gen.binary import dwarf, write_zebin
from irval.backend_gen.binary.model import Binary, Kernel, MemoryBuffer, Section, text_section
from irval.backend_gen.codegen import debug_info, machine
from irval.backend_gen.codegen.emit import Emitter
from irval.backend_gen.codegen.interface import Interface
from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.context import Context
from irval.backend_gen.codegen.lower.frames import DebugValues, Frame, Values
from irval.backend_gen.codegen.lower.layout import Arena, Layout
from irval.backend_gen.codegen.lower.prepare import prepared
from irval.backend_gen.codegen.lower.requirements import Requirements, refuse, requirements_of
from irval.backend_gen.codegen.lower.translate import Translator
from irval.backend_gen.codegen.regalloc.allocate import allocate
from irval.backend_gen.codegen.regalloc.coalesce import coalesce
from irval.backend_gen.codegen.regalloc.spill import Spiller
from irval.backend_gen.codegen.scalar import form
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import Access, UnsupportedError, Value
from irval.backend_gen.codegen.scalar.optimize import merge_accesses, remove_dead
from irval.backend_gen.codegen.scalar.uniformity import mark_uniform
from irval.backend_gen.codegen.select.operands import Operands
from irval.backend_gen.codegen.select.peephole import fold_comparisons, predicate_branches, remove_unread
from irval.backend_gen.codegen.select.selection import select
from irval.backend_gen.isa import GRF_BYTES, GRF_COUNT, Target
from irval.collector import collector_paused
from irval.errors import InputError, IrvalError
from irval.ir import Shader
from irval.ir.effects import eager_loads, guarded_loads
from irval.print import to_text
from irval.validate import validate

MIN_REGISTERS = 32
MAX_SCRATCH = 2 << 20
MAX_SHARED = 64 << 10
_PUSHED_SHARE = 5  # At most one register in so many holds UBO contents.

StageListener = Callable[[str, str], None]


@frozen
class Stats:
    """`spills` and `fills` count instructions, and `registers` those that are used."""

    instructions: int
    sends: int
    spills: int
    fills: int
    registers: int


@frozen
class Compiled:
    """`code` is the machine code inside `zebin`, without its padding."""

    zebin: bytes
    code: bytes
    simd: int
    stats: Stats


@collector_paused()
def compile_shader(
    shader: Shader,
    target: str = "skl",
    *,
    simd: int | None = None,
    debug: bool = False,
    contract: bool = False,
    registers: int = GRF_COUNT,
    on_stage: StageListener | None = None,
) -> Compiled:
    """Compile a compute shader for `hsw`, `bdw` or `skl`. The shader is validated first, and is not changed.

    `simd` is 8 or 16; by default it is 16, unless only 8 avoids spills or the work group fits in 8 lanes. `contract`
    allows a multiply and an add to be fused. `on_stage` is given the name and the listing of each stage.
    """
    if str(target) not in [each.value for each in Target]:
        raise InputError(f"the target is hsw, bdw or skl, not {target!r}")
    if simd not in (None, 8, 16):
        raise InputError(f"the SIMD width is 8 or 16, not {simd!r}")
    if not MIN_REGISTERS <= registers <= GRF_COUNT:
        raise InputError(f"the number of registers is from {MIN_REGISTERS} to {GRF_COUNT}, not {registers}")
    validate(shader).raise_if_failed()
    needs = requirements_of(shader, simd)
    job = _Job(prepared(shader, debug, contract), needs, Target(str(target)), debug, registers, on_stage)
    job.show("nir", lambda: to_text(job.shader))
    builds = (_Build(job, width) for width in needs.widths)
    best = next(builds)
    if best.spiller.size and not debug:
        best = next(builds, best)
    return best.finish()


@frozen
class _Job:
    shader: Shader
    needs: Requirements
    target: Target
    debug: bool
    registers: int
    on_stage: StageListener | None

    def show(self, name: str, listing: Callable[[], str]) -> None:
        if self.on_stage:
            self.on_stage(name, listing())


class _Build:
    """The shader at one SIMD width, taken as far as register allocation."""

    def __init__(self, job: _Job, simd: int) -> None:
        self.job, self.simd = job, simd
        self.context = self._context()
        self.frame, program = self._translate()
        program = self._optimize(program)
        self.uses_barrier = any(value.op == "barrier" for value in program)
        self.spaces = {value.attr.surface.space for value in program if isinstance(value.attr, Access)}
        self.interface = Interface(program, job.needs.binding_counts)
        self.spiller = Spiller(self.interface.header, job.target.gen, simd)
        self.code = self._generate(program)

    def _show(self, name: str, listing: Callable[[], str]) -> None:
        self.job.show(f"{name}, SIMD{self.simd}", listing)

    def _context(self) -> Context:
        job, builder = self.job, Builder()
        shared = Arena("shared memory", MAX_SHARED)
        private = Arena("scratch space for each invocation", MAX_SCRATCH // self.simd)
        shared.reserve(job.needs.shared_size)
        private.reserve(job.needs.scratch_size)
        return Context(
            builder,
            Arithmetic(builder, has_doubles=job.target.gen >= 8),
            Layout(job.shader),
            job.target.gen,
            self.simd,
            job.needs.group_size,
            push_limit=job.registers // _PUSHED_SHARE * GRF_BYTES // 4,
            binding_counts=job.needs.binding_counts,
            guarded_loads=guarded_loads(job.shader) | eager_loads(job.shader),
            shared=shared,
            private=private,
            keeps_barriers=job.debug,
        )

    def _translate(self) -> tuple[Frame, list[Value]]:
        job, context = self.job, self.context
        translator = Translator(job.shader, context, (DebugValues if job.debug else Values)(context))
        entry = job.shader.entrypoint
        assert entry is not None
        frame = translator.run(entry)
        if job.needs.problem:
            translator.problems[entry] = job.needs.problem
        if translator.problems:
            refuse(job.shader, job.target.value, translator.problems)
        self._show("scalar form", lambda: form.listing(context.b.program))
        return frame, context.b.program

    def _optimize(self, program: list[Value]) -> list[Value]:
        program = remove_dead(program)
        if not self.job.debug:
            program = remove_dead(merge_accesses(program))
        self._show("optimised", lambda: form.listing(program))
        mark_uniform(program)
        self._show("uniformity", lambda: form.listing(program, show_uniformity=True))
        return program

    def _generate(self, program: list[Value]) -> list[machine.Inst]:
        job = self.job
        code = remove_unread(select(program, Operands(self.interface, job.target.gen, self.simd)))
        if not job.debug:
            code = remove_unread(fold_comparisons(code))
        self._show("selection", lambda: machine.listing(code))
        code = coalesce(code)
        self._show("coalescing", lambda: machine.listing(code))
        code = allocate(code, self.spiller, job.registers)
        self._show("allocation", lambda: machine.listing(code))
        return code if job.debug else predicate_branches(code)

    def finish(self) -> Compiled:
        job, emitter = self.job, Emitter(self.job.target, self.spiller.size)
        emitter.run(self.code, "shared" in self.spaces)
        if violations := isa.check(emitter.items, job.target):
            raise IrvalError(f"the compiler made code that {job.target} cannot run, which is a bug: {violations[0]}")
        try:
            assembly = isa.assemble(emitter.items, job.target, compact=True)
        except isa.EncodeError as error:
            # The checker has encoded all but the distances of jumps, which Haswell keeps in 16 bits.
            raise UnsupportedError(f"an `if` or a loop is too long for {job.target} to jump over: {error}") from None
        self._show("assembly", lambda: isa.disassemble(assembly.code, job.target))
        kernel = self._kernel(assembly.code)
        sections = self._debug_sections(emitter, assembly)
        zebin = write_zebin(Binary(job.target.value, (kernel,), debug=sections))
        sends = sum(isinstance(item, isa.Instruction) and item.op.is_send for item in emitter.items)
        used = {
            ((reg.address or 0) + offset) // GRF_BYTES
            for reg in {self.interface.header, *(reg for inst in self.code for reg in (*inst.reads(), *inst.writes()))}
            for offset in range(0, reg.size, GRF_BYTES)
        }
        stats = Stats(len(assembly.offsets), sends, self.spiller.spills, self.spiller.fills, len(used))
        return Compiled(zebin, assembly.code, self.simd, stats)

    def _kernel(self, code: bytes) -> Kernel:
        name, interface, context = self.job.needs.entry.name, self.interface, self.context
        scratch = self.spiller.size + context.private.size * self.simd
        Arena("scratch space for each thread", MAX_SCRATCH).reserve(scratch)
        return Kernel(
            name,
            text_section(name, code),
            self.simd,
            slm_size=context.shared.size,
            barrier_count=int(self.uses_barrier),
            required_work_group_size=context.group_size,
            payload_arguments=interface.cross_thread_arguments,
            per_thread_payload_arguments=interface.per_thread_arguments,
            per_thread_memory_buffers=(MemoryBuffer("scratch", "single_space", scratch),) if scratch else (),
            nir=interface.nir,
        )

    def _debug_sections(self, emitter: Emitter, assembly: isa.Assembly) -> tuple[Section, ...]:
        job, size = self.job, len(assembly.code)
        file, prefix = job.shader.source.path if job.shader.source else "<shader>", debug_info.value_prefix(job.shader)
        if job.debug:
            private = self.spiller.size, self.context.private.size
            scopes = debug_info.Scopes(file, prefix, self.context.layout, assembly.labels, *private)
            scope = scopes.of(self.frame, size)
        else:
            scope = debug_info.optimized_scope(job.needs.entry, file, prefix, size)
        rows = debug_info.line_rows(emitter.origins, assembly.offsets, file, optimized=not job.debug)
        return dwarf.write_dwarf(dwarf.DebugInfo(file, "", size, rows, (scope,), optimized=not job.debug))
