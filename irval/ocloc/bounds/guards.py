"""The checks themselves: a test before each access, and a branch to a report if it fails."""

from collections import defaultdict
from collections.abc import Hashable

from attrs import evolve

from irval.backend_gen.binary.checks import CHECK_ADDRESS, REGION_STEP, Check, Region, report_offset
from irval.ocloc.bounds.accesses import Access, accesses, whole
from irval.ocloc.bounds.blocks import Blocks
from irval.ocloc.bounds.images import coordinates
from irval.ocloc.bounds.origins import Bounds, Subscript
from irval.ocloc.bounds.tracking import Context, Tracker
from irval.ocloc.opcodes import DebugOp, Op
from irval.ocloc.spirv import Instruction, decode_string

_VECTOR_SUBSCRIPTS: dict[int, tuple[int, bool]] = {
    Op.VectorExtractDynamic: (1, False),
    Op.VectorInsertDynamic: (2, True),
    Op.CompositeExtract: (1, False),
    Op.CompositeInsert: (2, True),
}
"""Which operand is the index, and whether the instruction writes."""
_NEVER_SKIPPED = (Op.FunctionCall, Op.GroupWaitEvents)
"""They do more than access memory."""


class Guards:
    """Guards the accesses of one function. `sites` numbers the checks of the whole module.

    If the kernel `goes_on` after a failed check, each access has its own tests, and one that fails them is not made.
    """

    def __init__(
        self, context: Context, tracker: Tracker, blocks: Blocks, sites: dict[Check, int], goes_on: bool
    ) -> None:
        self._context, self._build = context, context.build
        self._tracker, self._blocks, self._sites = tracker, blocks, sites
        self._tested: dict[Hashable, list[int]] = defaultdict(list)  # The blocks that make each test.
        self._goes_on = goes_on
        self._failed = self._build.false  # Whether the current instruction has failed a test, if the kernel goes on.
        self._block = 0
        self._scope: Instruction | None = None
        self._line: Instruction | None = None

    def guard(self, instruction: Instruction) -> None:
        """Emit what must come before the instruction. That may end the current block and start another."""
        self._note_place(instruction)
        self._failed = self._build.false
        build, layout, survey = self._build, self._context.layout, self._context.survey
        for access in accesses(build, layout, instruction):
            if subscript := self._context.folded.get(instruction):
                self._guard_subscript(access, subscript, self._tracker.origin(access.pointer).bounds.region)
            self._guard_access(access)
        if instruction.opcode == Op.FunctionCall and (callee := survey.functions.get(instruction.operands[0])):
            for parameter, argument in zip(callee.parameters, instruction.operands[1:], strict=True):
                if parameter.result in survey.by_value:
                    self._guard_access(whole(layout, argument, "read"))
        if instruction.opcode in _VECTOR_SUBSCRIPTS:
            self._guard_component(instruction)
        if instruction in self._context.image_reads:
            self._guard_texel(instruction)

    def skip_if_failed(self, instruction: Instruction) -> None:
        """Branch around the instruction, which was guarded last and has been emitted. Its result is then zero."""
        build, module = self._build, self._build.module
        if self._failed == build.false or instruction.opcode in _NEVER_SKIPPED:
            return
        position = build.code.index(instruction)
        after = build.code[position + 1 :]
        del build.code[position:]
        before = next(each.result for each in reversed(build.code) if each.opcode == Op.Label)
        passed, rest = module.fresh_id(), module.fresh_id()
        build.emit(Op.BranchConditional, 0, self._failed, rest, passed)
        self._start_block(passed)
        made = build.emit(Op(instruction.opcode), instruction.type, *instruction.operands)
        module.move_decorations(instruction.result, made)
        build.emit(Op.Branch, 0, rest)
        start = len(build.code) + 1
        self._start_block(rest)
        if instruction.type and module[instruction.type].opcode != Op.TypeVoid:
            inserts = instruction.opcode in (Op.VectorInsertDynamic, Op.CompositeInsert)
            unchanged = instruction.operands[instruction.opcode == Op.CompositeInsert] if inserts else 0
            instead = unchanged or module.declare(Op.ConstantNull, instruction.type)
            phi = module.new(Op.Phi, instruction.type, made, passed, instead, before, result=instruction.result)
            build.code.insert(start, phi)
        build.code += after

    def _guard_component(self, instruction: Instruction) -> None:
        build, operands = self._build, instruction.operands
        position, writes = _VECTOR_SUBSCRIPTS[instruction.opcode]
        vector = build.module[instruction.type] if writes else build.module.type_of(operands[0])
        if vector.opcode != Op.TypeVector:
            return
        component, length = vector.operands
        is_literal = instruction.opcode in (Op.CompositeExtract, Op.CompositeInsert)
        index = build.constant(operands[position]) if is_literal else operands[position]
        access = Access(0, "write" if writes else "read", self._context.layout.size(component), 1)
        self._guard_subscript(access, Subscript(index, length), self._context.regions.number(Region("a vector")))

    def _guard_texel(self, read: Instruction) -> None:
        build, region = self._build, self._context.regions.number(Region("an image"))
        for kind, value, limit in coordinates(build, read):
            failed = build.compare(Op.UGreaterThanEqual, value, limit)
            self._report(failed, self._site(Check(kind, "read", 0)), region, value)

    def _note_place(self, instruction: Instruction) -> None:
        match instruction.opcode, instruction.operands:
            case Op.Label, _:
                self._block, self._scope, self._line = instruction.result, None, None
            case Op.Line, _:
                self._line = instruction
            case Op.NoLine, _:
                self._line = None
            case Op.ExtInst, [group, number, *_] if group in self._context.survey.debug_info:
                if number in (DebugOp.Scope, DebugOp.NoScope):
                    self._scope = instruction

    def _guard_access(self, access: Access) -> None:
        origin = self._tracker.origin(access.pointer)
        if not (access.displacement or access.condition):
            for subscript in origin.subscripts:
                self._guard_subscript(access, subscript, origin.bounds.region)
            if origin.is_part_of_variable and access.size <= whole(self._context.layout, access.pointer, "read").size:
                return
        if self._is_new(access._replace(kind="read")):
            self._guard_bounds(access, origin.bounds)

    def _guard_subscript(self, access: Access, subscript: Subscript, region: int) -> None:
        build = self._build
        # The compiler widens an index anew at each use.
        index = build.module[subscript.value]
        is_widened = index.opcode in (Op.SConvert, Op.UConvert)
        if self._is_new(((index.opcode, index.operands[0]) if is_widened else index.result, subscript.length)):
            value = build.widen(subscript.value)
            failed = build.compare(Op.UGreaterThanEqual, value, build.constant(subscript.length))
            if failed != build.false:
                site = self._site(Check("index", access.kind, access.size, subscript.length))
                self._report(failed, site, region, value)

    def _guard_bounds(self, access: Access, bounds: Bounds) -> None:
        build = self._build
        offset = build.add(bounds.offset, access.displacement or build.zero)
        # How many offsets are right. With that, one unsigned comparison tests both ends.
        room = build.subtract(build.subtract(bounds.end, bounds.start), build.constant(access.size - 1))
        room = build.maximum(room, build.zero)
        is_outside = build.compare(Op.UGreaterThanEqual, build.subtract(offset, bounds.start), room)
        is_misaligned = build.compare(Op.INotEqual, build.low_bits(offset, access.alignment), build.zero)
        failed = build.both(build.either(is_outside, is_misaligned), access.condition or build.true)
        if failed != build.false:
            outside = self._site(Check("bounds", access.kind, access.size))
            misaligned = self._site(Check("alignment", access.kind, access.size, access.alignment))
            self._report(failed, build.select(is_outside, outside, misaligned), bounds.region, offset)

    def _is_new(self, test: Hashable) -> bool:
        """Whether some path comes here without having made this test. If so, the caller must make it."""
        if not self._goes_on and any(self._blocks.dominates(block, self._block) for block in self._tested[test]):
            return False
        self._tested[test].append(self._block)
        return True

    def _site(self, check: Check) -> int:
        """The id of the address at which this check reports, on the current line."""
        if self._line:
            file, line, _ = self._line.operands
            check = evolve(check, file=decode_string(self._build.module[file].operands), line=line)
        return self._build.constant(CHECK_ADDRESS + report_offset(self._sites.setdefault(check, len(self._sites)), 0))

    def _report(self, failed: int, site: int, region: int, value: int) -> None:
        """If `failed`, send `value` to the check port."""
        build, module = self._build, self._build.module
        if self._goes_on and self._failed != build.false:  # An instruction reports only its first fault.
            failed = build.emit(Op.Select, build.bool, self._failed, build.false, failed)  # ocloc refuses a LogicalNot.
        if self._goes_on:
            self._failed = build.either(self._failed, failed)
        report, rest = module.fresh_id(), module.fresh_id()
        build.emit(Op.BranchConditional, 0, failed, report, rest)
        self._start_block(report)
        build.send(build.add(site, build.times(region, REGION_STEP)), value)
        build.emit(Op.Branch, 0, rest)
        self._start_block(rest)

    def _start_block(self, label: int) -> None:
        """A label ends the scope and the line, so both are said again."""
        self._build.emit(Op.Label, 0, result=label)
        for each in filter(None, (self._scope, self._line)):
            self._build.emit(Op(each.opcode), each.type, *each.operands)
