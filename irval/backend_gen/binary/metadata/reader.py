"""The YAML sections to kernels, refusing what no compiler writes and what no hardware could launch."""

import json
from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeVar

import attrs
import yaml

from irval.backend_gen.binary.checks import Checks
from irval.backend_gen.binary.container import CHECKS, NIR_INFO, ZE_INFO, Malformed
from irval.backend_gen.binary.metadata.records import NIR_INFO_VERSION, NirInfo, ZeInfo
from irval.backend_gen.binary.model import (
    Kernel,
    NirInterface,
    Section,
)
from irval.backend_gen.isa.message_kinds import BTI_STATELESS
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT, Target
from irval.schema import MissingKey, Schema, WrongValue

MAX_YAML_BYTES = 4 << 20
_MAX_DEPTH = 12
_PLACEHOLDER_KERNEL = "Intel_Symbol_Table_Void_Program"  # Intel's compiler adds it to own the global symbols.
_SIMD_SIZES = (1, 8, 16, 32)
_MAX_PAYLOAD_BYTES = (GRF_COUNT - 1) * GRF_BYTES  # r0 holds the thread's header.
_SCHEMA = Schema(text_scalars=True)

_Record = TypeVar("_Record")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves every scalar as text, so that an argument named `no` does not become False."""

    yaml_implicit_resolvers: ClassVar[dict[str, object]] = {}


def read_kernels(
    ze_info: bytes, nir_info: bytes | None, texts: Mapping[str, Section], target: Target
) -> tuple[Kernel, ...]:
    """The kernels that the two sections describe. `texts` holds the code sections by name."""
    info = _read(ZeInfo, ze_info, ZE_INFO, major="1")
    parameters = {entry.name: entry.args_info for entry in info.kernels_misc_info}
    interfaces = {} if nir_info is None else _interfaces(nir_info)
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
        fields["grf_count"] = fields["grf_count"] or GRF_COUNT
        fields["required_work_group_size"] = fields["required_work_group_size"] or None
        kernel = Kernel(text=text, parameters=parameters.get(entry.name, ()), nir=interfaces.get(entry.name), **fields)
        if excess := next(_excesses(kernel, target), None):
            raise Malformed(f"kernel `{kernel.name}` asks for {excess}")
        kernels[entry.name] = kernel
    return tuple(kernels.values())


def read_checks(data: bytes) -> Checks:
    try:
        return Schema().read(Checks, json.loads(data), CHECKS)
    except (ValueError, RecursionError, MissingKey, WrongValue):
        raise Malformed(f"corrupt: {CHECKS} is not a table of checks") from None


def _interfaces(nir_info: bytes) -> dict[str, NirInterface]:
    entries = _read(NirInfo, nir_info, NIR_INFO, major=str(NIR_INFO_VERSION)).kernels
    return {
        entry.name: NirInterface(entry.surfaces, entry.pushes, entry.buffer_uses, entry.image_uses) for entry in entries
    }


def _excesses(kernel: Kernel, target: Target) -> Iterator[str]:
    """What the kernel asks for that no hardware could give. Without any, a runtime may trust the kernel's sizes."""
    if kernel.simd_size not in _SIMD_SIZES:
        yield f"a SIMD size of {kernel.simd_size}"
    if kernel.grf_count > GRF_COUNT:
        yield f"{kernel.grf_count} registers"
    if kernel.slm_size > target.max_shared_bytes:
        limit = f"{target.max_shared_bytes >> 10} KiB"
        yield f"{kernel.slm_size} bytes of local memory, past the {limit} that a work group has"
    group = kernel.required_work_group_size
    if group is not None and (len(group) != 3 or min(group) < 1):
        yield f"a work-group size of {list(group)}"
    if kernel.cross_thread_size + kernel.per_thread_size > _MAX_PAYLOAD_BYTES:
        yield "a payload larger than the register file"
    indices = [entry.bti_value for entry in kernel.binding_table_indices]
    if kernel.nir:
        indices += [surface.bti for surface in kernel.nir.surfaces]
    if any(index > BTI_STATELESS for index in indices):
        yield f"a binding table index past {BTI_STATELESS}"
    if any(buffer.size > target.max_scratch_bytes for buffer in kernel.per_thread_memory_buffers):
        yield f"more than {target.max_scratch_bytes >> 20} MiB of memory for each thread or lane"


def _read(record: type[_Record], data: bytes, section: str, major: str) -> _Record:
    document = _load(data, section)
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, str) and version.partition(".")[0] != major:
        raise Malformed(f"{section} has version {version[:20]}; this irval reads version {major}")
    try:
        return _SCHEMA.read(record, document, section)
    except MissingKey as error:
        raise Malformed(f"{error.path.removesuffix(f'.{error.key}')} has no `{error.key}`") from None
    except WrongValue as error:
        raise Malformed(f"{error.path} cannot be {repr(error.found)[:40]}; it should be {error.wanted}") from None


def _load(data: bytes, section: str) -> object:
    if len(data) > MAX_YAML_BYTES:
        raise Malformed(f"{section} is larger than {MAX_YAML_BYTES >> 20} MiB")
    data = data.rstrip(b"\0")
    try:
        # Aliases multiply and nesting overflows libyaml's stack, so both are refused before anything is built.
        depth = 0
        for event in yaml.parse(data, _Loader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None) or depth > _MAX_DEPTH:
                raise Malformed(f"{section} uses YAML aliases, tags or deep nesting, which no compiler writes")
        return yaml.load(data, _Loader)
    except yaml.YAMLError as error:
        raise Malformed(f"{section} is not YAML: {' '.join(str(error).split())[:200]}") from None
