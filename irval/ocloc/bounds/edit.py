"""Adding the checks to a module, and telling the runtime of them in the binary that is built from it."""

from collections.abc import Iterable
from itertools import takewhile

from attrs import evolve

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.checks import MAX_ENTRIES, Check, Checks
from irval.errors import InputError
from irval.ocloc.bounds.blocks import Blocks
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.components import narrow_accesses
from irval.ocloc.bounds.dimensions import allow_any_dimension
from irval.ocloc.bounds.directory import Directory
from irval.ocloc.bounds.folded import folded_subscripts
from irval.ocloc.bounds.guards import Guards
from irval.ocloc.bounds.images import unchecked_reads
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.notes import Notes
from irval.ocloc.bounds.padding import pad_variables
from irval.ocloc.bounds.regions import Regions, storage_class
from irval.ocloc.bounds.survey import Survey
from irval.ocloc.bounds.tracking import Context, Tracker
from irval.ocloc.opcodes import Decoration, Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module, decode_string, encode_string

_ARGUMENT_LISTS = {"kernel_arg_type": "ulong,", "kernel_arg_type_qual": ","}
"""The strings that list each kernel's arguments, and what a hidden argument adds to each."""


class BoundsChecks:
    """The checks of one build. Making this object adds them to the module."""

    def __init__(self, module: Module, warnings: str, for_checkers: bool = False) -> None:
        """`warnings` are the front end's. A build `for_checkers` has notes, and can go on after a failed check."""
        self._module, self._goes_on = module, for_checkers
        build, layout = Builder(module), Layout(module)
        allow_any_dimension(build)
        for function in module.functions if for_checkers else ():
            narrow_accesses(build, function)
        survey = Survey(build)
        self._sized: dict[str, dict[int, int]] = {}
        """For each kernel, the position of each hidden argument, and that of the argument whose size it is."""
        self._sites: dict[Check, int] = {}
        entries = {name: survey.functions[entry] for name, entry in module.kernels().items()}
        kernels = {name: _kernel_function(module, survey, entry) for name, entry in entries.items()}
        regions = Regions(build, layout)
        listed = _regions_to_list(build, survey, regions, kernels.values())
        folded = folded_subscripts(build, layout, regions, warnings)
        directory = Directory(build, listed)
        self._context = Context(build, layout, survey, regions, directory, folded, unchecked_reads(module))

        wrappers = {name: entry for name, entry in entries.items() if entry is not kernels[name]}
        names = {function: name for name, function in kernels.items()}
        hidden = {
            function: self._add_checks(function, names.get(function))
            for function in survey.functions.values()
            if function not in wrappers.values()
        }
        # Calls are matched with the parameters that the source has, so these are added last.
        for name, kernel in kernels.items():
            self._note_sizes(name, kernel)
        for name, wrapper in wrappers.items():
            hidden[wrapper] = [module.new(Op.FunctionParameter, each.type) for each in hidden[kernels[name]]]
            _call_in(wrapper).operands += [each.result for each in hidden[wrapper]]
        # The binary names a kernel's arguments only if all of its entry point's parameters have names.
        for each in (each for entry in entries.values() for each in hidden[entry]):
            module.add(Instruction(Op.Name, [each.result, *encode_string(f"size.{each.result}")]))
        for function, parameters in hidden.items():
            _add_parameters(module, function, parameters)
        self._notes = Notes(build)
        for function in hidden if for_checkers else ():
            self._notes.add_to(function)
        if listed:
            pad_variables(module, layout, listed, survey.debug_info)
        if max(len(self._sites), len(regions.table)) > MAX_ENTRIES:
            raise InputError(f"irval can check at most {MAX_ENTRIES:,} accesses and variables in one file")

    def recorded_in(self, binary: Binary) -> Binary:
        """The binary with its table of checks, and with each hidden argument as one that the runtime supplies."""
        kernels = tuple(_with_sizes(each, self._sized.get(each.name, {})) for each in binary.kernels)
        notes = tuple(self._notes.table) if self._goes_on else None
        checks = Checks(tuple(self._sites), tuple(self._context.regions.table), notes, self._goes_on)
        return evolve(binary, kernels=kernels, checks=checks)

    def _add_checks(self, function: Function, kernel: str | None) -> list[Instruction]:
        """Rewrite the function's blocks, and give the parameters that it needs besides its own."""
        build = self._context.build
        blocks, tracker = Blocks(self._module, function), Tracker(self._context, function)
        guards = Guards(self._context, tracker, blocks, self._sites, self._goes_on)
        prologue = build.code = []
        if kernel is None:
            tracker.start_function()
        else:
            tracker.start_kernel(_module_variables(self._module, kernel))
        rewritten: dict[int, list[Instruction]] = {}
        for label in blocks.in_order:
            rewritten[label] = build.code = []
            for instruction in blocks.code[label]:
                guards.guard(instruction)
                tracker.follow(instruction, is_in_entry_block=label == blocks.entry)
                guards.skip_if_failed(instruction)
        build.code = prologue
        tracker.finish()
        rewritten[blocks.entry][1:1] = [*tracker.variables, *prologue]
        function.body = [*function.parameters, *(each for label in blocks.code for each in rewritten[label])]
        _follow_splits(rewritten)
        return tracker.parameters

    def _note_sizes(self, name: str, kernel: Function) -> None:
        pointers = self._context.survey.pointer_parameters(kernel)
        self._sized[name] = dict(enumerate(pointers, start=len(kernel.parameters)))
        for string in self._module.all(Op.String):
            text = decode_string(string.operands)
            title, _, rest = text.partition(".")
            if title in _ARGUMENT_LISTS and rest.startswith(f"{name}."):
                string.operands = encode_string(text + _ARGUMENT_LISTS[title] * len(pointers))


def _regions_to_list(build: Builder, survey: Survey, regions: Regions, kernels: Iterable[Function]) -> dict[int, int]:
    """The variables and arguments that a pointer with no origin may point into, each with its region's number."""
    spaces = survey.spaces_to_search()
    origins = {each: regions.of_variable(each) for each in survey.variables() if storage_class(build, each) in spaces}
    for kernel in kernels:
        for position, each in survey.pointer_parameters(kernel).items():
            if storage_class(build, each) in spaces:
                origins[each] = regions.of_argument(each, position, size=build.zero)
    return {pointer: origin.bounds.region for pointer, origin in origins.items()}


def _only_calls(entry: Function) -> bool:
    code = [each for each in entry.body if each.opcode not in (Op.FunctionParameter, Op.Label, Op.Return)]
    passed = [each.result for each in entry.parameters]
    return len(code) == 1 and code[0].opcode == Op.FunctionCall and code[0].operands[1:] == passed


def _call_in(wrapper: Function) -> Instruction:
    return next(each for each in wrapper.body if each.opcode == Op.FunctionCall)


def _kernel_function(module: Module, survey: Survey, entry: Function) -> Function:
    """The function that the launch's arguments arrive in.

    An entry point only calls a function of the same name, and Intel's compiler makes that function the kernel. Where
    other code calls it too, it needs an ordinary function's parameters. It then loses its name, so that the entry point
    stays the kernel.
    """
    if not _only_calls(entry):  # Another front end's SPIR-V.
        return entry
    inner = _call_in(entry).operands[0]
    if survey.calls[inner] == 1:
        return survey.functions[inner]
    module.preamble = [
        each
        for each in module.preamble
        if not (each.opcode == Op.Name and each.operands[0] == inner)
        and not (each.opcode == Op.Decorate and each.operands[:2] == [inner, Decoration.LinkageAttributes])
    ]
    return entry


def _module_variables(module: Module, kernel: str) -> list[int]:
    """The variables outside functions that the kernel may reach. Naming another kernel's would cost local memory."""
    entry = next(each for each in module.all(Op.EntryPoint) if decode_string(each.operands[2:]) == kernel)
    named = entry.operands[2 + len(encode_string(kernel)) :]
    variables = module.all(Op.Variable)
    return [each.result for each in variables if each.operands[0] != StorageClass.Workgroup or each.result in named]


def _follow_splits(rewritten: dict[int, list[Instruction]]) -> None:
    """A phi names the block that control came from, which is now the last piece of that block."""
    last = {label: each.result for label, code in rewritten.items() for each in code if each.opcode == Op.Label}
    for code in rewritten.values():
        first_piece = takewhile(lambda each: each.opcode != Op.Label, code[1:])
        for phi in (each for each in first_piece if each.opcode == Op.Phi):
            phi.operands[1::2] = [last[label] for label in phi.operands[1::2]]


def _add_parameters(module: Module, function: Function, parameters: list[Instruction]) -> None:
    count = len(function.parameters)
    function.body[count:count] = parameters
    types = [each.type for each in function.parameters]
    function.head.operands[1] = module.declare(Op.TypeFunction, 0, function.head.type, *types)


def _with_sizes(kernel: Kernel, sized: dict[int, int]) -> Kernel:
    payload = tuple(
        evolve(each, arg_type="buffer_size", arg_index=sized[each.arg_index]) if each.arg_index in sized else each
        for each in kernel.payload_arguments
    )
    parameters = tuple(each for each in kernel.parameters if each.index not in sized)
    return evolve(kernel, payload_arguments=payload, parameters=parameters)
