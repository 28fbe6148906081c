"""Program objects: making them, and asking about them."""

from __future__ import annotations

from irval.backend_gen.binary import Binary
from irval.backend_gen.binary.reader import read_zebin
from irval.device.runtime.loader import LoadedKernel, kernel_in
from irval.errors import InputError
from irval.ocloc import program as recipes
from irval.ocloc.foreign import check_spirv, specialised
from irval.opencl.api.context import Context, ContextObject
from irval.opencl.api.device import DEVICE, Device, require_devices
from irval.opencl.constants.programs import BinaryType, BuildInfo, BuildStatus, ProgramInfo
from irval.opencl.core import host, run
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import answer, handles, sint, size_t, string, uint
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.debugging import announce
from irval.opencl.validation import answer_from, require

_HEADINGS = {BinaryType.COMPILED_OBJECT: b"irval object\n", BinaryType.LIBRARY: b"irval library\n"}
"""How a binary starts that is yet to be linked. Its recipe follows."""


class Program(ContextObject):
    """It is made from `source`, from `il`, from a binary or by a link."""

    invalid = Status.INVALID_PROGRAM

    def __init__(self, context: Context, source: bytes | None = None, il: bytes | None = None) -> None:
        self.source, self.il = source, il
        self.specialised_il = il
        self.status = BuildStatus.NONE
        self.options = b""
        self.log = ""
        self.binary_type = BinaryType.NONE
        self.recipe: recipes.Program | None = None
        self.zebin = b""
        self.binary: Binary | None = None
        """None unless it is an executable that has kernels."""
        self.kernel_objects = 0
        self._loaded: dict[str, LoadedKernel] = {}
        super().__init__(context)

    def hold(self, binary_type: BinaryType, recipe: recipes.Program | None = None, zebin: bytes = b"") -> None:
        """Take this in place of any earlier binary."""
        self.binary = read_zebin(zebin, str(recipe.path) if recipe else "<binary>") if zebin else None
        self.binary_type, self.recipe, self.zebin = binary_type, recipe, zebin
        self._loaded = {}
        if self.binary:
            announce(self.binary)

    def saved(self) -> bytes:
        """The binary as a host gets it. An executable with no kernels is saved as a library."""
        if self.zebin or self.recipe is None:
            return self.zebin
        return _HEADINGS.get(self.binary_type, _HEADINGS[BinaryType.LIBRARY]) + self.recipe.to_bytes()

    def kernel_names(self) -> list[str]:
        if self.binary_type is not BinaryType.EXECUTABLE:
            raise CLError(Status.INVALID_PROGRAM_EXECUTABLE)
        return [kernel.name for kernel in self.binary.kernels] if self.binary else []

    def kernel(self, name: str) -> LoadedKernel:
        if name not in self.kernel_names() or self.binary is None:
            raise CLError(Status.INVALID_KERNEL_NAME)
        if name not in self._loaded:
            try:
                self._loaded[name] = kernel_in(self.binary, name)
            except InputError as error:
                run.warn(str(error))
                raise CLError(Status.INVALID_KERNEL_DEFINITION) from None
        return self._loaded[name]


def read_texts(count: int, strings: Address, lengths: Address = 0) -> list[bytes]:
    """A text with no length ends at a zero byte."""
    starts = host.read_words(strings, count) if count and strings else (0,)
    require(all(starts))
    sizes = host.read_words(lengths, count) if lengths else (0,) * count
    return [host.read(at, size) if size else host.read_string(at) for at, size in zip(starts, sizes, strict=True)]


@entry_point
def clCreateProgramWithSource(context: Context, count: int, strings: Address, lengths: Address) -> Program:
    # Many hosts count the final zero in a length.
    return Program(context, source=b"".join(text.rstrip(b"\0") for text in read_texts(count, strings, lengths)))


@entry_point
def clCreateProgramWithIL(context: Context, il: Address, length: int) -> Program:
    data = host.read(il, length) if il and length else b""
    try:
        check_spirv(data)
    except InputError as error:
        context.notify(str(error))
        raise CLError(Status.INVALID_VALUE) from None
    return Program(context, il=data)


@entry_point
def clSetProgramSpecializationConstant(program: Program, number: int, size: int, value: Address) -> None:
    if program.specialised_il is None:
        raise CLError(Status.INVALID_PROGRAM)
    try:
        program.specialised_il = specialised(program.specialised_il, number, host.read(value, size) if value else b"")
    except KeyError:
        raise CLError(Status.INVALID_SPEC_ID) from None
    except ValueError:
        raise CLError(Status.INVALID_VALUE) from None


@entry_point
def clCreateProgramWithBinary(
    context: Context, count: int, devices: Address, lengths: Address, binaries: Address, statuses: Address
) -> Program:
    require(count and devices and lengths and binaries)
    require_devices(count, devices)
    if not (all(host.read_words(lengths, count)) and all(host.read_words(binaries, count))):
        host.put(statuses, sint(*[Status.INVALID_VALUE] * count))
        raise CLError(Status.INVALID_VALUE)
    data = read_texts(count, binaries, lengths)[0]  # There is one device, however often it is listed.
    program = Program(context)
    try:
        program.hold(*_contents(data))
    except InputError as error:
        program.release()
        context.notify(str(error))
        host.put(statuses, sint(*[Status.INVALID_BINARY] * count))
        raise CLError(Status.INVALID_BINARY) from None
    host.put(statuses, sint(*[0] * count))
    return program


def _contents(data: bytes) -> tuple[BinaryType, recipes.Program | None, bytes]:
    for binary_type, heading in _HEADINGS.items():
        if data.startswith(heading):
            return binary_type, recipes.Program.from_bytes(data.removeprefix(heading)), b""
    binary = read_zebin(data, "<binary>")
    if binary.target != run.settings.target or any(kernel.nir for kernel in binary.kernels):
        raise InputError(f"the binary is not one of OpenCL C for {run.settings.target}")
    return BinaryType.EXECUTABLE, recipes.recorded_program(binary), data


@entry_point
def clCreateProgramWithBuiltInKernels(context: Context, count: int, devices: Address, names: Address) -> Program:
    require_devices(count, devices)
    raise CLError(Status.INVALID_VALUE)  # The device has none, so every name is wrong.


@entry_point
def clRetainProgram(program: Program) -> None:
    program.retain()


@entry_point
def clReleaseProgram(program: Program) -> None:
    program.release()


@entry_point
def clSetProgramReleaseCallback(program: Program, callback: Address, user_data: Address) -> None:
    raise CLError(Status.INVALID_OPERATION)  # It goes with destructors of global variables, which the device lacks.


@entry_point
def clGetProgramInfo(program: Program, name: int, size: int, value: Address, size_ret: Address) -> None:
    if name != ProgramInfo.BINARIES:
        answer(_program_info(program, name), size, value, size_ret)
        return
    # The answer is the host's own list of places to write to.
    places = host.read_words(value, 1) if value and size >= len(size_t(0)) else (0,)
    answer(size_t(*places), size, value, size_ret)
    host.put(places[0], program.saved())


def _program_info(program: Program, name: int) -> bytes:
    match name:
        case ProgramInfo.REFERENCE_COUNT:
            return uint(program.references)
        case ProgramInfo.CONTEXT:
            return handles(program.context)
        case ProgramInfo.NUM_DEVICES:
            return uint(1)
        case ProgramInfo.DEVICES:
            return handles(DEVICE)
        case ProgramInfo.SOURCE:
            return string(program.source or b"")
        case ProgramInfo.IL:
            return program.il or b""
        case ProgramInfo.BINARY_SIZES:
            return size_t(len(program.saved()))
        case ProgramInfo.NUM_KERNELS:
            return size_t(len(program.kernel_names()))
        case ProgramInfo.KERNEL_NAMES:
            return string(";".join(program.kernel_names()))
        case ProgramInfo.SCOPE_GLOBAL_CTORS_PRESENT | ProgramInfo.SCOPE_GLOBAL_DTORS_PRESENT:
            return uint(False)
    raise CLError(Status.INVALID_VALUE)


@entry_point
def clGetProgramBuildInfo(
    program: Program, device: Device, name: int, size: int, value: Address, size_ret: Address
) -> None:
    answers: dict[int, bytes] = {
        BuildInfo.BUILD_STATUS: sint(program.status),
        BuildInfo.BUILD_OPTIONS: string(program.options),
        BuildInfo.BUILD_LOG: string(program.log),
        BuildInfo.BINARY_TYPE: uint(program.binary_type),
        BuildInfo.BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: size_t(0),
    }
    answer_from(answers, name, size, value, size_ret)
