"""Making a kernel tell the checkers what Gen code does not show: what each barrier orders, and its async copies."""

from irval.backend_gen.binary.checks import NOTE_ADDRESS, NOTE_STEP, Note, NoteKind
from irval.launch.events import CopyStep
from irval.ocloc.bounds.accesses import ATOMICS
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.fences import FULL_FENCE, Fence, fence_of, is_made_of_plain_accesses
from irval.ocloc.hidden_zero import end_of_variables
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Place

_EVENTS_FOR_EACH_FUNCTION = 1 << 20
_MOST_EVENTS_AT_ONCE = 16
"""A wait for a longer list is taken to be for every copy."""


class Notes:
    """Adds the notes to a module's functions. `table` numbers them."""

    def __init__(self, build: Builder) -> None:
        self._build, self._module = build, build.module
        self.table: dict[Note, int] = {}
        self._place: Place | None = None
        self._last_event = 0  # The variable that holds the number of the function's last event, if it has one.

    def add_to(self, function: Function) -> None:
        build = self._build
        build.code, self._last_event = [], 0
        for instruction, place in self._module.placed(function):
            self._place = place
            if instruction.opcode == Op.GroupAsyncCopy:
                self._copy(instruction)
            elif instruction.opcode == Op.GroupWaitEvents:
                self._wait(instruction)
            elif fence := fence_of(self._module, instruction):
                self._fence(instruction, fence)
            else:
                self._keep(instruction)
        function.body = build.code
        if self._last_event:
            first = build.constant((self._module.functions.index(function) + 1) * _EVENTS_FOR_EACH_FUNCTION)
            start = end_of_variables(function)
            function.body[start:start] = [
                self._module[self._last_event],
                Instruction(Op.Store, [self._last_event, first]),
            ]

    def _fence(self, instruction: Instruction, fence: Fence) -> None:
        """An atomic releases before it acts, and acquires after."""
        packed = fence.packed(self._build)
        self._note("fence", packed)
        self._keep(instruction)
        if instruction.opcode in ATOMICS:
            self._note("fence", packed)

    def _keep(self, instruction: Instruction) -> None:
        """The accesses between a note of 1 and a note of 0 count as atomic."""
        build = self._build
        if is_made_of_plain_accesses(self._module, instruction):
            self._note("atomic", build.constant(1))
            build.code.append(instruction)
            self._note("atomic", build.zero)
        else:
            build.code.append(instruction)

    def _copy(self, copy: Instruction) -> None:
        """Intel's library hands back the event that it was given, even none. So each new event gets a number here."""
        build = self._build
        _, target, source, count, stride, event = copy.operands
        given = build.address(event)
        for number in (build.address(target), build.address(source), build.widen(count), build.widen(stride), given):
            self._note("argument", number)
        self._note("starts", build.zero)
        build.emit(Op.GroupAsyncCopy, copy.type, *copy.operands)
        number = build.select(build.compare(Op.INotEqual, given, build.zero), given, self._new_event())
        build.emit(Op.ConvertUToPtr, copy.type, number, result=copy.result)
        self._note("returns", number)

    def _new_event(self) -> int:
        build = self._build
        if not self._last_event:
            pointer = build.private_pointer(build.long)
            self._last_event = self._module.new(Op.Variable, pointer, StorageClass.Function).result
        number = build.add(build.emit(Op.Load, build.long, self._last_event), build.constant(1))
        build.emit(Op.Store, 0, self._last_event, number)
        return number

    def _wait(self, wait: Instruction) -> None:
        build, module = self._build, self._module
        _, count, events = wait.operands
        build.code.append(wait)
        known, count = module.constant_value(count), build.widen(count)
        listed = min(_MOST_EVENTS_AT_ONCE if known is None else known, _MOST_EVENTS_AT_ONCE)
        event = build.zero
        for position in map(build.constant, range(listed)):
            # Past the end of the list, its first event is read again.
            index = build.select(build.compare(Op.ULessThan, position, count), position, build.zero)
            element = build.emit(Op.PtrAccessChain, module[events].type, events, index)
            event = build.address(build.emit(Op.Load, module.type_of(events).operands[1], element))
            self._note("wait", event)
        if (has_more := build.compare(Op.ULessThan, build.constant(listed), count)) != build.false:
            self._note("wait", build.select(has_more, build.constant(CopyStep.ANY_EVENT), event))

    def _note(self, kind: NoteKind, value: int) -> None:
        note = Note(kind, *self._place) if self._place else Note(kind)
        number = self.table.setdefault(note, len(self.table))
        self._keep_accesses_apart()
        self._build.send(self._build.constant(NOTE_ADDRESS + number * NOTE_STEP), value)
        self._keep_accesses_apart()

    def _keep_accesses_apart(self) -> None:
        """The compiler moves accesses to local memory past the note's atomic, but not past a fence."""
        word = self._module.int_type(32)
        self._build.emit(Op.MemoryBarrier, 0, *(self._module.constant(word, each) for each in FULL_FENCE))
