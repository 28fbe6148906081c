"""The YAML sections: Intel's `.ze_info`, and `.misc.irval` for what a kernel compiled from NIR needs besides.

The records of model.py are named after their keys, so their annotations drive both reading and writing.
"""

import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeVar

import attrs
import yaml
from attrs import frozen

from irval.backend_gen.binary.container import NIR_INFO, ZE_INFO, Malformed
from irval.backend_gen.binary.model import (
    BindingTableIndex,
    InlineSampler,
    Kernel,
    MemoryBuffer,
    NirInterface,
    NirPush,
    NirSurface,
    Parameter,
    PayloadArgument,
    Section,
)

ZE_INFO_VERSION = "1.20"
NIR_INFO_VERSION = 1
MAX_YAML_BYTES = 4 << 20
_MAX_DEPTH = 12
_PLACEHOLDER_KERNEL = "Intel_Symbol_Table_Void_Program"  # Intel's compiler adds it to own the global symbols.

_Record = TypeVar("_Record")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves every scalar as text, so that an argument named `no` does not become False."""

    yaml_implicit_resolvers: ClassVar[dict[str, object]] = {}


class _Dumper(yaml.SafeDumper):
    """Indents lists under their key, which Intel's own YAML parser requires."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


@frozen
class _Environment:
    simd_size: int
    grf_count: int = 0
    slm_size: int = 0
    barrier_count: int = 0
    has_stack_calls: bool = False
    required_work_group_size: tuple[int, ...] = ()


@frozen
class _KernelEntry:
    name: str
    execution_env: _Environment
    payload_arguments: tuple[PayloadArgument, ...] = ()
    per_thread_payload_arguments: tuple[PayloadArgument, ...] = ()
    binding_table_indices: tuple[BindingTableIndex, ...] = ()
    per_thread_memory_buffers: tuple[MemoryBuffer, ...] = ()
    inline_samplers: tuple[InlineSampler, ...] = ()


@frozen
class _ParametersEntry:
    name: str
    args_info: tuple[Parameter, ...] = ()


@frozen
class _ZeInfo:
    version: str
    kernels: tuple[_KernelEntry, ...] = ()
    kernels_misc_info: tuple[_ParametersEntry, ...] = ()


@frozen
class _NirEntry:
    name: str
    surfaces: tuple[NirSurface, ...] = ()
    pushes: tuple[NirPush, ...] = ()


@frozen
class _NirInfo:
    version: int
    kernels: tuple[_NirEntry, ...] = ()


def read_kernels(ze_info: bytes, nir_info: bytes | None, texts: Mapping[str, Section]) -> tuple[Kernel, ...]:
    """The kernels that the two sections describe. `texts` holds the code sections by name."""
    info = _read(_ZeInfo, ze_info, ZE_INFO, major="1")
    parameters = {entry.name: entry.args_info for entry in info.kernels_misc_info}
    nir_entries = _read(_NirInfo, nir_info, NIR_INFO, str(NIR_INFO_VERSION)).kernels if nir_info is not None else ()
    interfaces = {entry.name: NirInterface(entry.surfaces, entry.pushes) for entry in nir_entries}
    kernels: dict[str, Kernel] = {}
    for entry in info.kernels:
        if entry.name == _PLACEHOLDER_KERNEL:
            continue
        if entry.name in kernels:
            raise Malformed(f"{ZE_INFO} lists kernel `{entry.name}` twice")
        text = texts.get(f".text.{entry.name}")
        if text is None or not text.data:
            raise Malformed(f"kernel `{entry.name}` has no code section")
        fields = attrs.asdict(entry, recurse=False)
        fields |= attrs.asdict(fields.pop("execution_env"), recurse=False)
        fields["grf_count"] = fields["grf_count"] or 128
        fields["required_work_group_size"] = fields["required_work_group_size"] or None
        kernel = Kernel(text=text, parameters=parameters.get(entry.name, ()), nir=interfaces.get(entry.name), **fields)
        _check(kernel)
        kernels[entry.name] = kernel
    return tuple(kernels.values())


def write_ze_info(kernels: Iterable[Kernel]) -> bytes:
    entries, parameters = [], []
    for kernel in kernels:
        environment = _Environment(**{each.name: getattr(kernel, each.name) for each in attrs.fields(_Environment)})
        shared = {each.name: getattr(kernel, each.name) for each in attrs.fields(_KernelEntry)[2:]}
        entries.append(_KernelEntry(kernel.name, environment, **shared))
        if kernel.parameters:
            parameters.append(_ParametersEntry(kernel.name, kernel.parameters))
    return _write(_ZeInfo(ZE_INFO_VERSION, tuple(entries), tuple(parameters)))


def write_nir_info(kernels: Iterable[Kernel]) -> bytes | None:
    entries = tuple(_NirEntry(each.name, each.nir.surfaces, each.nir.pushes) for each in kernels if each.nir)
    return _write(_NirInfo(NIR_INFO_VERSION, entries)) if entries else None


def _check(kernel: Kernel) -> None:
    """Refuse what no hardware could launch, so that a runtime may size its memory from these numbers."""
    group = kernel.required_work_group_size or (1, 1, 1)
    indices = [entry.bti_value for entry in kernel.binding_table_indices]
    indices += [surface.bti for surface in kernel.nir.surfaces] if kernel.nir else []
    faults = {
        f"a SIMD size of {kernel.simd_size}": kernel.simd_size not in (1, 8, 16, 32),
        f"{kernel.grf_count} registers": kernel.grf_count > 128,
        f"{kernel.slm_size} bytes of local memory, past the 64 KiB that a work group has": kernel.slm_size > 64 << 10,
        f"a work-group size of {list(group)}": len(group) != 3 or min(group) < 1,
        "a payload larger than the register file": kernel.cross_thread_size + kernel.per_thread_size > 127 * 32,
        "a binding table index past 255": max(indices, default=0) > 255,
        "more than 2 MiB of memory for each thread or lane": any(
            buffer.size > 2 << 20 for buffer in kernel.per_thread_memory_buffers
        ),
    }
    for fault, found in faults.items():
        if found:
            raise Malformed(f"kernel `{kernel.name}` asks for {fault}")


def _read(record: type[_Record], data: bytes, section: str, major: str) -> _Record:
    document = _load(data, section)
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, str) and version.partition(".")[0] != major:
        raise Malformed(f"{section} has version {version[:20]}; this irval reads version {major}")
    return typing.cast(_Record, _convert(record, document, section))


def _load(data: bytes, section: str) -> object:
    if len(data) > MAX_YAML_BYTES:
        raise Malformed(f"{section} is larger than {MAX_YAML_BYTES >> 20} MiB")
    data = data.rstrip(b"\0")
    try:
        # Aliases multiply and nesting overflows libyaml's stack, so both are refused before anything is built.
        depth = 0
        for event in yaml.parse(data, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None) or depth > _MAX_DEPTH:
                raise Malformed(f"{section} uses YAML aliases, tags or deep nesting, which no compiler writes")
        return yaml.load(data, _Loader)
    except yaml.YAMLError as error:
        raise Malformed(f"{section} is not YAML: {' '.join(str(error).split())[:200]}") from None


def _convert(kind: Any, value: object, where: str) -> object:
    """`value`, a tree of text, as the annotated type `kind`. Unknown keys are left for newer readers."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return _convert(options[0], value, where)
    if origin is tuple and (isinstance(value, list) or value == ""):
        return tuple(_convert(options[0], item, f"{where}[{index}]") for index, item in enumerate(value))
    if attrs.has(kind) and isinstance(value, dict):
        fields = attrs.fields(kind)
        for each in fields:
            if each.default is attrs.NOTHING and each.name not in value:
                raise Malformed(f"{where} has no `{each.name}`")
        present = (each for each in fields if each.name in value)
        return kind(**{each.name: _convert(each.type, value[each.name], f"{where}.{each.name}") for each in present})
    if isinstance(value, str):
        if kind is str or (origin is Literal and value in options):
            return value
        if kind is int and re.fullmatch("[0-9]{1,10}", value):
            return int(value)
        if kind is bool and value in ("true", "false"):
            return value == "true"
    raise Malformed(f"{where} cannot be {repr(value)[:40]}")


def _write(record: attrs.AttrsInstance) -> bytes:
    def wanted(field: "attrs.Attribute[object]", value: object) -> bool:
        return value is not None and (value != field.default or field.name in ("offset", "size"))

    tree = attrs.asdict(record, filter=wanted, value_serializer=lambda _, __, v: list(v) if type(v) is tuple else v)
    text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, explicit_start=True, explicit_end=True, width=2**16)
    return text.encode()
