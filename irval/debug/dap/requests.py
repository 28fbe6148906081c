"""The arguments of the requests, as far as the adapter reads them. A field's key is its name in camel case."""

import base64
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, NewType, TypeAlias, TypeVar
from urllib.parse import unquote

from attrs import field, frozen

from irval.backend_gen.isa.targets import TARGET_NAMES
from irval.debug.results import DebugError, WatchedAccess
from irval.schema import MissingKey, Range, Schema, WrongValue, camel_case

T = TypeVar("T")

_MAX_INSTRUCTIONS = 1 << 16

Count: TypeAlias = Annotated[int, Range(0)]
Address = NewType("Address", int)
Base64 = NewType("Base64", bytes)
TargetName = NewType("TargetName", str)
SimdWidth = NewType("SimdWidth", int)
PathFormat = NewType("PathFormat", str)
AccessType = NewType("AccessType", str)

ACCESS_TYPES: dict[str, WatchedAccess] = {"write": "write", "read": "read", "readWrite": "access"}


@frozen
class NoArguments:
    pass


@frozen
class Initialize:
    """How the client counts, spells paths, and what it can show."""

    lines_start_at1: bool = True
    columns_start_at1: bool = True
    path_format: PathFormat = PathFormat("path")
    supports_variable_type: bool = False

    @property
    def line_shift(self) -> int:
        """What turns a line's number into the client's."""
        return 0 if self.lines_start_at1 else -1

    def path_for_client(self, path: str) -> str:
        return Path(path).as_uri() if self.path_format == "uri" else path

    def path_from_client(self, path: str) -> str:
        """Even a client that speaks in URIs may pass on a plain path that its user wrote."""
        if self.path_format != "uri" or not path.startswith("file:"):
            return path
        return unquote(re.sub(r"^file:(//[^/]*)?", "", path), errors="surrogateescape")


@frozen
class Launch:
    program: str = ""
    launch: str = ""
    command: tuple[str, ...] = ()
    env: dict[str, str] = field(factory=dict)
    cwd: str = ""
    target: TargetName | None = None
    simd: SimdWidth | None = None
    work_item: tuple[int, ...] = ()
    max_steps: Count = 0
    stop_on_entry: bool = False
    check: bool = False


@frozen
class Step:
    thread_id: int
    granularity: str = "line"


@frozen
class StackTrace:
    thread_id: int
    start_frame: Count = 0
    levels: Count = 0


@frozen
class Scopes:
    frame_id: int


@frozen
class ValueFormat:
    hex: bool = False

    @property
    def letter(self) -> str | None:
        """The session's name for this format."""
        return "x" if self.hex else None


@frozen
class Variables:
    variables_reference: int
    filter: str = ""
    start: Count = 0
    count: Count = 0
    format: ValueFormat = ValueFormat()


@frozen
class SetVariable:
    variables_reference: int
    name: str
    value: str
    format: ValueFormat = ValueFormat()


@frozen
class Evaluate:
    expression: str
    frame_id: int = 0
    context: str = "repl"
    format: ValueFormat = ValueFormat()


@frozen
class ReadMemory:
    memory_reference: Address
    count: int
    offset: int = 0


@frozen
class WriteMemory:
    memory_reference: Address
    data: Base64
    offset: int = 0


@frozen
class Disassemble:
    memory_reference: Address
    instruction_count: Annotated[int, Range(0, _MAX_INSTRUCTIONS)]
    offset: int = 0
    instruction_offset: int = 0


@frozen
class Source:
    path: str = ""
    name: str = ""


@frozen
class SourceText:
    source_reference: int


@frozen
class SourceBreakpoint:
    line: int
    condition: str = ""


@frozen
class SetBreakpoints:
    source: Source
    breakpoints: tuple[SourceBreakpoint, ...] = ()
    lines: tuple[int, ...] = ()
    """The protocol's older way to list them."""


@frozen
class FunctionBreakpoint:
    name: str
    condition: str = ""


@frozen
class SetFunctionBreakpoints:
    breakpoints: tuple[FunctionBreakpoint, ...] = ()


@frozen
class InstructionBreakpoint:
    instruction_reference: Address
    offset: int = 0
    condition: str = ""


@frozen
class SetInstructionBreakpoints:
    breakpoints: tuple[InstructionBreakpoint, ...] = ()


@frozen
class DataBreakpoint:
    data_id: str
    access_type: AccessType = AccessType("write")
    condition: str = ""


@frozen
class SetDataBreakpoints:
    breakpoints: tuple[DataBreakpoint, ...] = ()


@frozen
class DataBreakpointInfo:
    name: str
    variables_reference: int = 0
    frame_id: int = 0


def read_arguments(shape: type[T], arguments: object) -> T:
    """Raises a DebugError that names the member which is missing or wrong."""
    try:
        return _SCHEMA.read(shape, {} if arguments is None else arguments)
    except MissingKey as error:
        raise DebugError(f"`{error.path}` is missing. It should be {error.wanted}.") from None
    except WrongValue as error:
        name = error.path or "arguments"
        raise DebugError(f"`{name}` should be {error.wanted}, not {reprlib.repr(error.found)}.") from None


def _address(value: object) -> int:
    if isinstance(value, str) and re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}", value):
        return int(value, 16 if "x" in value.lower() else 10)
    raise WrongValue("an address such as 0x120", value)


def _base64(value: object) -> bytes:
    if isinstance(value, str):
        with suppress(ValueError):
            return base64.b64decode(value, validate=True)
    raise WrongValue("base64", value)


def _one_of(choices: Sequence[object], value: object) -> object:
    if isinstance(value, float) or value not in choices:
        raise WrongValue(f"one of {', '.join(map(str, choices))}", value)
    return value


_SCHEMA = Schema(key_of=camel_case, empty_list_is_object=True)
_SCHEMA.define(Address, _address)
_SCHEMA.define(Base64, _base64)
_SCHEMA.define(TargetName, partial(_one_of, TARGET_NAMES))
_SCHEMA.define(PathFormat, partial(_one_of, ("path", "uri")))
_SCHEMA.define(AccessType, partial(_one_of, tuple(ACCESS_TYPES)))
_SCHEMA.define(SimdWidth, partial(_one_of, (8, 16)))
