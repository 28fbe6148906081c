"""Kernels to the YAML sections."""

import json
from collections.abc import Sequence

import attrs
import yaml

from irval.backend_gen.binary.checks import Checks
from irval.backend_gen.binary.metadata.records import (
    NIR_INFO_VERSION,
    ZE_INFO_VERSION,
    Environment,
    KernelEntry,
    NirEntry,
    NirInfo,
    ParametersEntry,
    ZeInfo,
)
from irval.backend_gen.binary.model import (
    Kernel,
)

_ALWAYS_WRITTEN = ("offset", "size")  # Any other key is left out when it has its default.
_UNFOLDED = 2**16  # A line width that no line reaches.


class _Dumper(yaml.SafeDumper):
    """Indents lists under their key, which Intel's own YAML parser requires."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def write_ze_info(kernels: Sequence[Kernel]) -> bytes:
    parameters = tuple(ParametersEntry(kernel.name, kernel.parameters) for kernel in kernels if kernel.parameters)
    return _write(ZeInfo(ZE_INFO_VERSION, tuple(map(_entry, kernels)), parameters))


def write_nir_info(kernels: Sequence[Kernel]) -> bytes | None:
    """None if no kernel was compiled from NIR."""
    entries = tuple(NirEntry(each.name, **attrs.asdict(each.nir, recurse=False)) for each in kernels if each.nir)
    return _write(NirInfo(NIR_INFO_VERSION, entries)) if entries else None


def write_checks(checks: Checks) -> bytes:
    """JSON, since a kernel may have thousands of checks and YAML is slow to write."""
    return json.dumps(attrs.asdict(checks, filter=_is_written)).encode()


def _entry(kernel: Kernel) -> KernelEntry:
    environment = Environment(**{name: getattr(kernel, name) for name in attrs.fields_dict(Environment)})
    others = {name: getattr(kernel, name) for name in attrs.fields_dict(KernelEntry) if name != "execution_env"}
    return KernelEntry(execution_env=environment, **others)


def _is_written(field: "attrs.Attribute[object]", value: object) -> bool:
    return value is not None and (value != field.default or field.name in _ALWAYS_WRITTEN)


def _tuple_as_list(record: object, field: object, value: object) -> object:
    return list(value) if isinstance(value, tuple) else value


def _write(record: attrs.AttrsInstance) -> bytes:
    tree = attrs.asdict(record, filter=_is_written, value_serializer=_tuple_as_list)
    text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, explicit_start=True, explicit_end=True, width=_UNFOLDED)
    return text.encode()
