"""Building, compiling and linking programs."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from attrs import evolve

from irval.backend_gen.binary import Binary
from irval.errors import InputError
from irval.launch.options import BuildOptions, OptionError
from irval.ocloc import program as recipes
from irval.ocloc.build import compile_only
from irval.ocloc.compiler import BuildError, MissingCompilerError
from irval.ocloc.executables import build_cached
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.sources import Sources, gather
from irval.ocloc.spirv import Module
from irval.opencl.api.context import Context
from irval.opencl.api.device import require_devices
from irval.opencl.api.platform import Platform
from irval.opencl.api.program import Program, read_texts
from irval.opencl.capabilities import C_FEATURES, EXTENSIONS
from irval.opencl.constants.programs import BinaryType, BuildStatus
from irval.opencl.core import host, run
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.debugging import announce_failure
from irval.opencl.programs.naming import named_source
from irval.opencl.programs.options import build_options, link_options
from irval.opencl.validation import require

_FEATURE = re.compile(rb"\b(?:cl_(?:khr|ext|intel)|__opencl_c)_\w+")
_UNLINKED = (BinaryType.COMPILED_OBJECT, BinaryType.LIBRARY)


@entry_point
def clBuildProgram(
    program: Program, count: int, devices: Address, options: Address, callback: Address, user_data: Address
) -> None:
    _check_call(count, devices, callback, user_data)
    is_from_text = program.source is not None or program.il is not None
    if program.kernel_objects or not (is_from_text or program.binary_type):
        raise CLError(Status.INVALID_OPERATION)
    statuses = Status.INVALID_BUILD_OPTIONS, Status.BUILD_PROGRAM_FAILURE
    with _attempt(program, options, callback, user_data, *statuses) as text:
        if is_from_text:
            program.hold(BinaryType.NONE)
        parsed = build_options(text, host.working_folder())
        if is_from_text:
            _make_executable(program, _recipe(program, parsed, {}))
        elif program.binary_type in _UNLINKED and program.recipe:
            _make_executable(program, program.recipe)


@entry_point
def clCompileProgram(
    program: Program,
    count: int,
    devices: Address,
    options: Address,
    header_count: int,
    headers: Address,
    header_names: Address,
    callback: Address,
    user_data: Address,
) -> None:
    _check_call(count, devices, callback, user_data)
    embedded = _embedded(header_count, headers, header_names)
    if program.kernel_objects or (program.source is None and program.il is None):
        raise CLError(Status.INVALID_OPERATION)
    statuses = Status.INVALID_COMPILER_OPTIONS, Status.COMPILE_PROGRAM_FAILURE
    with _attempt(program, options, callback, user_data, *statuses) as text:
        program.hold(BinaryType.NONE)
        recipe = _recipe(program, build_options(text, host.working_folder()), embedded)
        program.log = "".join(compile_only(unit, run.settings.target) for unit in recipe.sources)
        program.hold(BinaryType.COMPILED_OBJECT, recipe)


@entry_point
def clLinkProgram(
    context: Context,
    count: int,
    devices: Address,
    options: Address,
    input_count: int,
    inputs: Address,
    callback: Address,
    user_data: Address,
) -> Program:
    _check_call(count, devices, callback, user_data)
    require(input_count and inputs)
    parts = Program.read_list(inputs, input_count)
    is_library, parsed = link_options(_text(options))
    if any(part.binary_type not in _UNLINKED for part in parts):
        raise CLError(Status.INVALID_OPERATION)
    recipe = recipes.Program(tuple(unit for part in parts if part.recipe for unit in part.recipe.units), parsed)
    program = Program(context)
    try:
        with _attempt(
            program, options, callback, user_data, Status.INVALID_LINKER_OPTIONS, Status.LINK_PROGRAM_FAILURE
        ):
            if is_library:
                program.hold(BinaryType.LIBRARY, recipe)
            else:
                _make_executable(program, recipe)
    except CLError as error:
        raise CLError(error.status, result=program) from None  # The host needs it for the log.
    return program


@entry_point
def clUnloadCompiler() -> None:
    """ocloc runs only during a build, so there is nothing to unload."""


@entry_point
def clUnloadPlatformCompiler(platform: Platform) -> None:
    clUnloadCompiler()


def _check_call(count: int, devices: Address, callback: Address, user_data: Address) -> None:
    require_devices(count, devices)
    if user_data and not callback:
        raise CLError(Status.INVALID_VALUE)


def _text(options: Address) -> str:
    return os.fsdecode(host.read_string(options)) if options else ""


@contextmanager
def _attempt(
    program: Program, options: Address, callback: Address, user_data: Address, bad_options: Status, failure: Status
) -> Iterator[str]:
    """Gives the options' text. Records how the block ends, and calls the host back."""
    text = _text(options)
    program.options, program.log, program.status = os.fsencode(text), "", BuildStatus.ERROR
    try:
        yield text
        program.status = BuildStatus.SUCCESS
    except (InputError, BuildError) as error:
        program.log = str(error)
        announce_failure()
        if isinstance(error, MissingCompilerError):
            run.warn(program.log)
            failure = Status.COMPILER_NOT_AVAILABLE
        raise CLError(bad_options if isinstance(error, OptionError) else failure) from None
    finally:
        if callback:
            host.call(callback, program.handle, user_data)


def _recipe(program: Program, options: BuildOptions, headers: Mapping[str, bytes]) -> recipes.Program:
    if program.specialised_il is not None:
        return recipes.Program((program.specialised_il,), BuildOptions.from_words(options.flags))
    folder, text = host.working_folder(), program.source or b"\n"  # ocloc refuses an empty file.
    name, text = named_source(text, host.process.pid, folder, options.folders)
    sources = gather(name, text, folder, options, headers)
    return recipes.Program((evolve(sources, options=_hiding_absent_features(sources) + options),))


def _hiding_absent_features(sources: Sources) -> BuildOptions:
    """ocloc defines a macro for each feature of Intel's driver. The source must see only those of this device."""
    named = {found.decode() for text in sources.texts.values() for found in _FEATURE.findall(text)}
    return BuildOptions(macros=tuple((name, None) for name in sorted(named.difference(EXTENSIONS, C_FEATURES))))


def _make_executable(program: Program, recipe: recipes.Program) -> None:
    build = build_cached(recipe, run.settings.target)
    program.hold(BinaryType.EXECUTABLE, recipe, build.zebin)
    program.log = build.warnings
    if program.binary and _has_global_variables(program.binary):
        program.hold(BinaryType.NONE)
        raise BuildError(
            f"{recipe.path}: error: the device has no global variables that last from one launch to the next"
        )


def _has_global_variables(binary: Binary) -> bool:
    """The binary's sections do not tell, since Intel's library keeps tables among its global data."""
    may_have = any(".const" not in section.name for section in binary.data)
    variables = Module(binary.spirv).all(Op.Variable) if may_have else ()
    return any(each.operands[0] == StorageClass.CrossWorkgroup for each in variables)


def _embedded(count: int, headers: Address, names: Address) -> dict[str, bytes]:
    """The text of each header by its name. Of two with one name, the first counts."""
    require(bool(count) == bool(headers) == bool(names))
    pairs = zip(read_texts(count, names), Program.read_list(headers, count), strict=True) if count else ()
    return {os.fsdecode(name): header.source or b"" for name, header in reversed(list(pairs))}
