"""Reading and checking a launch, from `launch.json` or from arrays."""

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from irval.errors import require_type
from irval.files import PathLike
from irval.launch.arguments import read_argument
from irval.launch.arrays import Arrays
from irval.launch.document import SCHEMA, Document
from irval.launch.model import Buffer, Launch, LaunchError, padded
from irval.launch.options import BuildOptions, OptionError
from irval.schema import SchemaError, WrongValue, parse_json

MAX_FILE_BYTES = 1 << 20
_INDEX_LIMIT = 1 << 32
_ADDRESS_LIMIT = 1 << 63
_NUMBER = re.compile(r"[0-9]{1,20}|0x[0-9a-f]{1,16}")

T = TypeVar("T")


def load_launch(path: PathLike) -> Launch:
    """Read a `launch.json` of either form, and every array that it names. A mistake in them is an `InputError`."""
    require_type("path", path, (str, os.PathLike), "a path")
    try:
        with open(path, "rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise LaunchError(str(path), "", f"is past the limit of {MAX_FILE_BYTES:,} bytes for a launch file")
        keys = parse_json(text)
    except OSError as error:
        raise LaunchError(str(path), "", f"cannot read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise LaunchError(str(path), "", f"is not JSON: {error}") from None
    return _checked_launch(keys, str(path), Path(path))


def make_launch(**keys: Any) -> Launch:
    """A launch from the keys of `launch.json`, with arrays in place of file names (and `global_memory` for `global`).

    An image may be `(array, format)`. An argument may be an array, a NumPy scalar, such a pair, `Local(size)`,
    a `Sampler`, or None for a null pointer.
    The results call an array `ssbo0`, `image1`, `args2` and so on; pass `Buffer(name, array)` to choose its name.
    """
    if "global_memory" in keys:
        keys["global"] = keys.pop("global_memory")
    return _checked_launch(keys, "launch", None)


def _checked_launch(keys: object, origin: str, file: Path | None) -> Launch:
    try:
        document = SCHEMA.read(Document, keys)
        if document.args is not None and not document.made_up and (nir_keys := document.nir_keys()):
            raise SchemaError("belongs to the NIR form, but `args` makes this the OpenCL form", nir_keys[0])
        if file and not (document.groups or document.global_size or document.invocations or document.inputs):
            raise SchemaError("is missing; give the number of work groups, as [x, y, z]", "groups")
        launch = _launch(document, origin, Arrays(file))
    except SchemaError as error:
        raise LaunchError(origin, error.path, error.problem) from None
    launch.group_size(launch.local or (1, 1, 1))  # Raises if the grid is too large.
    for (start, buffer), (next_start, _) in pairwise(sorted(launch.global_memory.items())):
        if start + buffer.array.nbytes > next_start:
            raise launch.error(f"global.{next_start:#x}", f"overlaps the array at {start:#x}")
    sizes = {buffer.name: buffer.array.nbytes for buffer in launch.buffers}
    for name, bits in launch.unset.items():
        if bits.dtype != "uint8" or bits.shape != (sizes.get(name),):
            raise launch.error(f"unset.{name}", "must name a buffer, and have a uint8 for each of its bytes")
    for name in launch.access:
        if name not in sizes:
            raise launch.error(f"access.{name}", "must name a buffer")
    return launch


def _launch(document: Document, origin: str, arrays: Arrays) -> Launch:
    def optional_buffer(value: object, key: str) -> Buffer | None:
        return None if value is None else arrays.buffer(value, key)

    args = None
    if document.args is not None:
        args = [read_argument(value, f"args[{position}]", arrays) for position, value in enumerate(document.args)]
    return Launch(
        groups=padded(document.groups or (), 1),
        local=padded(document.local, 1) if document.local else None,
        global_size=padded(document.global_size, 1) if document.global_size else None,
        global_offset=padded(document.global_offset or (), 0),
        dimensions=_dimensions(document),
        options=_options(document.options, arrays.folder),
        kernel=document.kernel,
        args=args,
        ssbo=_by_number(document.ssbo, "ssbo", arrays.buffer),
        ubo=_by_number(document.ubo, "ubo", arrays.buffer),
        image=_by_number(document.image, "image", partial(arrays.image, array_key="file")),
        global_memory=_by_number(document.global_, "global", arrays.buffer),
        push_constants=optional_buffer(document.push_constants, "push_constants"),
        constants=optional_buffer(document.constants, "constants"),
        invocations=document.invocations,
        inputs=_by_name(document.inputs, "inputs", arrays.numbers),
        uniforms=_by_name(document.uniforms, "uniforms", arrays.numbers),
        unset=_by_name(document.unset, "unset", arrays.numbers),
        access=document.access,
        origin=origin,
        files=arrays.files,
        is_made_up=document.made_up,
    )


def _dimensions(document: Document) -> int:
    """The length of `global_size`, or else of the longer of `groups` and `local`."""
    if document.global_size and document.groups:
        raise SchemaError("takes the place of `groups`; give only one of them", "global_size")
    count = len(document.global_size or ()) or max(len(document.groups or ()), len(document.local or ())) or 3
    for key, values, neutral in (("local", document.local, 1), ("global_offset", document.global_offset, 0)):
        if values and (len(values) > 3 or any(value != neutral for value in values[count:])):
            raise SchemaError(f"has {len(values)} dimensions, but the launch has {count}", key)
    return count


def _options(text: str, folder: Path) -> BuildOptions:
    try:
        return BuildOptions.parse(text, folder)
    except OptionError as error:
        raise SchemaError(str(error), "options") from None


def _by_number(entries: Mapping[object, object], key: str, read: Callable[[object, str], T]) -> dict[int, T]:
    """The entries of an object whose keys are numbers, in decimal or hexadecimal."""
    limit, wanted = (_ADDRESS_LIMIT, "addresses") if key == "global" else (_INDEX_LIMIT, "indices")
    found: dict[int, T] = {}
    for label, value in entries.items():
        number = _number(str(label).lower())
        if number is None or number >= limit:
            raise WrongValue(f"{wanted} as keys", label, key)
        if number in found:
            raise SchemaError("is given twice", f"{key}.{label}")
        found[number] = read(value, f"{key}.{label}")
    return found


def _number(text: str) -> int | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text, 16 if text.startswith("0x") else 10)


def _by_name(entries: Mapping[object, object], key: str, read: Callable[[object, str], T]) -> dict[str, T]:
    return {str(name): read(value, f"{key}.{name}") for name, value in entries.items()}
