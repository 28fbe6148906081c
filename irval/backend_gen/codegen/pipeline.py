"""The stages of the compiler, in order, and the zebin that they end in."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from attrs import evolve, frozen

from irval.backend_gen import isa
from irval.backend_gen.binary import dwarf, write_zebin
from irval.backend_gen.binary.dwarf.model import DebugInfo, Variable
from irval.backend_gen.binary.model import Binary, Kernel, MemoryBuffer, Section, text_section
from irval.backend_gen.binary.sources import sources_section
from irval.backend_gen.codegen import debug_info
from irval.backend_gen.codegen.check_table import CheckTable
from irval.backend_gen.codegen.emit import Emitter
from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.interface import Interface
from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.lower.context import Arena, Context
from irval.backend_gen.codegen.lower.float_modes import ControlledArithmetic
from irval.backend_gen.codegen.lower.prepare import prepared
from irval.backend_gen.codegen.lower.requirements import (
    SIMD_WIDTHS,
    Requirements,
    explicit_size,
    refuse,
    requirements_of,
)
from irval.backend_gen.codegen.lower.translate import Translator
from irval.backend_gen.codegen.lower.values import DebugValues, FunctionInstance, Values
from irval.backend_gen.codegen.machine import Inst, machine_listing
from irval.backend_gen.codegen.notes import notes_on
from irval.backend_gen.codegen.regalloc.allocate import allocate
from irval.backend_gen.codegen.regalloc.coalesce import coalesce
from irval.backend_gen.codegen.regalloc.spill import Spiller
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.dead_code import remove_dead
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Access, Value
from irval.backend_gen.codegen.scalar.listing import scalar_listing
from irval.backend_gen.codegen.scalar.merge_accesses import merge_accesses
from irval.backend_gen.codegen.scalar.uniformity import mark_uniform
from irval.backend_gen.codegen.select.peephole import fold_comparisons, predicate_branches, remove_unread
from irval.backend_gen.codegen.select.selection import select
from irval.backend_gen.codegen.select.selector import Selector
from irval.backend_gen.isa import Target
from irval.backend_gen.isa.assembler import Assembly
from irval.backend_gen.isa.targets import DEFAULT_TARGET, GRF_BYTES, GRF_COUNT
from irval.collector import collector_paused
from irval.errors import InputError, InternalError, require_type
from irval.interp.uses import buffer_uses, image_uses
from irval.ir import Deref, Shader
from irval.ir.float_controls import float_controls
from irval.ir.layout import Layouts
from irval.ir.respell import in_current_nir
from irval.print.printer import to_text
from irval.validate import validate

MIN_REGISTERS = 32
_PUSHED_SHARE = 5  # At most one register in so many holds UBO contents.

StageListener = Callable[[str, str], None]


@frozen
class Stats:
    """The size of a compiled kernel. `registers` counts those that are used, and the others count instructions."""

    instructions: int
    sends: int
    spills: int
    fills: int
    registers: int


@frozen
class Compiled:
    """A compiled kernel. `code` is the machine code inside `zebin`, without its padding."""

    zebin: bytes
    code: bytes
    simd: int
    stats: Stats


@collector_paused()
def compile_shader(
    shader: Shader,
    target: str = DEFAULT_TARGET,
    *,
    simd: int | None = None,
    debug: bool = False,
    checked: bool = False,
    bindings: Mapping[str, int] | None = None,
    contract: bool = False,
    registers: int = GRF_COUNT,
    on_stage: StageListener | None = None,
) -> Compiled:
    """Compile a compute shader for `hsw`, `bdw` or `skl`. The shader is validated first, and is not changed.

    `simd` is 8 or 16; by default it is 16, unless only 8 avoids spills or the work group fits in 8 lanes. `contract`
    allows a multiply and an add to be fused. `on_stage` is given the name and the listing of each stage.

    Every build tests the accesses whose faults the device could not see. A `checked` or `debug` build tests them all,
    and so faults wherever the interpreter does. `bindings`, such as `{"ssbo": 40}`, widens the reach of computed ones.
    """
    require_type("bindings", bindings, Mapping | None, 'a mapping such as {"ssbo": 40}')
    require_type("shader", shader, Shader, "a Shader")
    target = Target.named(target)
    if simd is not None and simd not in SIMD_WIDTHS:
        raise InputError(f"the SIMD width is 8 or 16, not {simd!r}")
    if not MIN_REGISTERS <= registers <= GRF_COUNT:
        raise InputError(f"the number of registers is from {MIN_REGISTERS} to {GRF_COUNT}, not {registers}")
    validate(shader).raise_if_failed()
    needs = requirements_of(shader, target, simd, bindings or {})
    job = _Job(
        in_current_nir(shader),
        prepared(shader, debug, contract),
        needs,
        target,
        debug,
        checked or debug,
        registers,
        on_stage,
    )
    job.show("nir", lambda: to_text(job.shader))
    builds = (_Build(job, width) for width in needs.widths)
    best = next(builds)
    if best.spiller.size and not debug:
        best = next(builds, best)
    return best.finish()


@frozen
class _Job:
    """What the builds at each SIMD width share."""

    given: Shader
    """Before any pass. It is what the interpreter holds a launch to."""
    shader: Shader
    needs: Requirements
    target: Target
    debug: bool
    checks_all: bool
    registers: int
    on_stage: StageListener | None

    @property
    def file(self) -> str:
        return self.shader.source.path if self.shader.source else "<shader>"

    def show(self, name: str, listing: Callable[[], str]) -> None:
        if self.on_stage:
            self.on_stage(name, listing())


def _has_casts(shader: Shader) -> bool:
    instrs = (instr for function in shader.impls for instr in function.instructions())
    return any(isinstance(instr, Deref) and instr.kind == "cast" for instr in instrs)


class _Build:
    """The shader at one SIMD width, taken as far as register allocation."""

    def __init__(self, job: _Job, simd: int) -> None:
        self.job, self.simd = job, simd
        self.context = self._context()
        self.entry_instance, program = self._translate()
        program = self._optimize(program)
        self.uses_barrier = any(value.op == "barrier" for value in program)
        self.spaces = {value.payload.surface.space for value in program if isinstance(value.payload, Access)}
        self.interface = Interface(program, job.needs.binding_counts, self.context.computed, job.target)
        self.spiller = Spiller(self.interface.header, job.target, simd)
        self.code = self._generate(program)

    def _show(self, name: str, listing: Callable[[], str]) -> None:
        self.job.show(f"{name}, SIMD{self.simd}", listing)

    def _context(self) -> Context:
        job, builder = self.job, Builder()
        shared = Arena("shared memory", job.target.max_shared_bytes)
        private = Arena("scratch space for each invocation", job.target.max_scratch_bytes // self.simd)
        shared.explicit_size = explicit_size(job.shader, "shared", job.shader.info.shared_size)
        private.explicit_size = explicit_size(job.shader, "scratch", job.shader.info.scratch_size)
        for arena in shared, private:
            arena.reserve(arena.explicit_size)
            arena.gap = DWORD_BYTES if _has_casts(job.shader) else 0
        return Context(
            builder,
            Arithmetic(builder, has_doubles=job.target.has_doubles),
            ControlledArithmetic(float_controls(job.shader)),
            Layouts(job.shader),
            job.target,
            self.simd,
            job.needs.group_size,
            push_limit=0 if job.checks_all else job.registers // _PUSHED_SHARE * GRF_BYTES // DWORD_BYTES,
            binding_counts=job.needs.binding_counts,
            checks=CheckTable(job.file),
            checks_all=job.checks_all,
            shared=shared,
            private=private,
            keeps_barriers=job.debug,
            skips_failed_accesses=job.debug,
        )

    def _translate(self) -> tuple[FunctionInstance, list[Value]]:
        job, context = self.job, self.context
        values = DebugValues(context) if job.debug else Values(context)
        translator = Translator(job.shader, context, values)
        entry = job.shader.entrypoint
        assert entry is not None
        instance = translator.run(entry)
        if job.needs.problem:
            translator.problems[entry] = job.needs.problem
        if translator.problems:
            refuse(job.shader, job.target, translator.problems)
        self._show("scalar form", lambda: scalar_listing(context.builder.program))
        return instance, context.builder.program

    def _optimize(self, program: list[Value]) -> list[Value]:
        program = remove_dead(program)
        if not self.job.checks_all:
            program = remove_dead(merge_accesses(program))
        self._show("optimised", lambda: scalar_listing(program))
        mark_uniform(program)
        self._show("uniformity", lambda: scalar_listing(program, show_uniformity=True))
        return program

    def _generate(self, program: list[Value]) -> list[Inst]:
        job = self.job
        code = remove_unread(select(program, Selector(self.interface, job.target, self.simd)))
        if not job.debug:
            code = remove_unread(fold_comparisons(code))
        self._show("selection", lambda: machine_listing(code))
        code = coalesce(code)
        self._show("coalescing", lambda: machine_listing(code))
        code = allocate(code, self.spiller, job.registers)
        self._show("allocation", lambda: machine_listing(code))
        return code if job.debug else predicate_branches(code)

    def finish(self) -> Compiled:
        job, emitter = self.job, Emitter(self.job.target, self.spiller.size)
        emitter.run(self.code, "shared" in self.spaces)
        if violations := isa.check(emitter.items, job.target) or isa.check_workarounds(emitter.items, job.target):
            raise InternalError(f"the compiler made code that {job.target} cannot run: {violations[0]}")
        try:
            assembly = isa.assemble(emitter.items, job.target, compact=True)
        except isa.EncodeError as error:
            # The checker has encoded all but the distances of jumps.
            if not job.target.has_word_jumps:
                raise InternalError(f"the compiler made code that cannot be encoded: {error}") from error
            raise UnsupportedError(f"an `if` or a loop is too long for {job.target} to jump over: {error}") from None
        self._show("assembly", lambda: isa.disassemble(assembly.code, job.target))
        kernel = self._kernel(assembly.code)
        sections = self._debug_sections(emitter, assembly)
        checks = evolve(self.context.checks.checks, notes=tuple(notes_on(job.shader, job.file)), for_checkers=job.debug)
        zebin = write_zebin(Binary(job.target, (kernel,), debug=sections, checks=checks))
        sends = sum(isinstance(item, isa.Instruction) and item.op.is_send for item in emitter.items)
        stats = Stats(len(assembly.offsets), sends, self.spiller.spills, self.spiller.fills, self._registers_used())
        return Compiled(zebin, assembly.code, self.simd, stats)

    def _registers_used(self) -> int:
        regs = {self.interface.header}
        for inst in self.code:
            regs.update(inst.reads(), inst.writes())
        starts = ((reg.address or 0) + offset for reg in regs for offset in range(0, reg.size, GRF_BYTES))
        return len({start // GRF_BYTES for start in starts})

    def _kernel(self, code: bytes) -> Kernel:
        name, interface, context = self.job.needs.entry.name, self.interface, self.context
        scratch = self.spiller.size + context.private.size * self.simd
        Arena("scratch space for each thread", self.job.target.max_scratch_bytes).reserve(scratch)
        return Kernel(
            name,
            text_section(name, code),
            self.simd,
            slm_size=context.shared.size,
            barrier_count=1 if self.uses_barrier else 0,
            required_work_group_size=context.group_size,
            payload_arguments=interface.cross_thread_arguments + interface.surface_arguments,
            per_thread_payload_arguments=interface.per_thread_arguments,
            binding_table_indices=interface.binding_table,
            per_thread_memory_buffers=(MemoryBuffer("scratch", "single_space", scratch),) if scratch else (),
            nir=evolve(interface.nir, buffer_uses=buffer_uses(self.job.given), image_uses=image_uses(self.job.given)),
        )

    def _debug_sections(self, emitter: Emitter, assembly: Assembly) -> tuple[Section, ...]:
        job, size = self.job, len(assembly.code)
        file = job.file
        prefix = debug_info.value_prefix(job.shader)
        variables: tuple[Variable, ...] = ()
        if job.debug:
            scopes = debug_info.Scopes(
                file, prefix, self.context.layouts, assembly.labels, self.spiller.size, self.context.private.size
            )
            scope = scopes.of(self.entry_instance, size)
            variables = (scopes.scratch(self.context.private.explicit_size),)
        else:
            scope = debug_info.optimized_scope(job.needs.entry, file, prefix, size)
        rows = debug_info.line_rows(emitter.origins, assembly.offsets, file, optimized=not job.debug)
        sections = dwarf.write_dwarf(DebugInfo(file, "", size, rows, (scope,), variables, optimized=not job.debug))
        if source := job.shader.source:
            sections += (sources_section({file: source.own_lines()}, job.debug),)
        return sections
