"""Reading and checking a launch, from `launch.json` or from arrays, and writing `out.npz`."""

from __future__ import annotations

import io
import json
import os
import re
import reprlib
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from attrs import frozen

from irval.errors import InputError
from irval.files import write_atomically
from irval.launch.model import (
    IMAGE_FORMATS,
    MAX_ARRAY_BYTES,
    MAX_INVOCATIONS,
    MAX_LOCAL_BYTES,
    SCALAR_KINDS,
    Argument,
    Array,
    Buffer,
    Image,
    Launch,
    LaunchError,
    Local,
    Scalar,
    Size,
)

MAX_FILE_BYTES = 1 << 20
_NIR_KEYS = ("ssbo", "ubo", "image", "global", "push_constants", "constants", "invocations", "inputs", "uniforms")
_KEYS = ("groups", "local", "kernel", "args", *_NIR_KEYS)
_NUMBER = re.compile(r"[0-9]{1,20}|0[xX][0-9a-fA-F]{1,16}")

T = TypeVar("T")
PathLike = str | os.PathLike[str]


@frozen
class _Repeat:
    """Stands for an object that has this key twice, until the reader comes to it and can say where it is."""

    key: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Repeat:
    repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return _Repeat(repeated[0]) if repeated else dict(pairs)


def load_launch(path: PathLike) -> Launch:
    """Read a `launch.json` of either form, and every array that it names."""
    try:
        with open(path, "rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise LaunchError(str(path), "", f"is past the limit of {MAX_FILE_BYTES:,} bytes for a launch file")
        document = json.loads(text, object_pairs_hook=_object)
    except OSError as error:
        raise LaunchError(str(path), "", f"cannot read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise LaunchError(str(path), "", f"is not JSON: {error}") from None
    return _Reader(str(path), Path(path)).launch(document)


def make_launch(**keys: Any) -> Launch:
    """A launch from the keys of `launch.json`, with arrays in place of file names (and `global_memory` for `global`).

    An image may be `(array, format)`. An argument may be an array, a NumPy scalar, such a pair, or `Local(size)`.
    The results call an array `ssbo0`, `image1`, `args2` and so on; pass `Buffer(name, array)` to choose its name.
    """
    return _Reader("launch", None).launch({"global" if k == "global_memory" else k: v for k, v in keys.items()})


def check_output_path(path: PathLike, inputs: Iterable[PathLike]) -> None:
    """Refuse a place for the results that is one of the inputs, or cannot be written. Call it before a long run."""
    if os.path.exists(path) and any(os.path.exists(source) and os.path.samefile(path, source) for source in inputs):
        raise InputError(f"{path}: is an input of this run; choose another name for the results")
    if os.path.isdir(Path(path)):
        raise InputError(f"{path}: cannot write: it is a directory")
    if not os.path.isdir(Path(path).parent):
        raise InputError(f"{path}: cannot write: there is no such directory")


def save_results(path: PathLike, results: Mapping[str, Array], inputs: Iterable[PathLike] = ()) -> None:
    """Write an `.npz` file in one step, and never over one of `inputs`."""
    check_output_path(path, inputs)
    data = io.BytesIO()
    # `np.savez` takes names as keywords, so it could not store an array called `file`.
    with zipfile.ZipFile(data, "w") as archive:
        for name, array in results.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(path, data.getvalue())


class _Reader:
    def __init__(self, origin: str, path: Path | None) -> None:
        self.origin = origin
        self.folder = path.parent if path else Path()
        self.files = [path] if path else []
        self.buffers: dict[Path | int, Buffer] = {}
        self.keys_by_name: dict[str, str] = {}

    def error(self, key: str, problem: str) -> LaunchError:
        return LaunchError(self.origin, key, problem)

    def expected(self, key: str, what: str, value: object) -> LaunchError:
        if isinstance(value, _Repeat):
            return self.error(f"{key}.{value.key}" if key else value.key, "is given twice")
        return self.error(key, f"expected {what}, got {'null' if value is None else reprlib.repr(value)}")

    def launch(self, document: object) -> Launch:
        if not isinstance(document, dict):
            raise self.expected("", "a JSON object", document)
        for key in document:
            if key not in _KEYS:
                raise self.error(key, f"unknown key; the keys are {', '.join(_KEYS)}")
            if key in _NIR_KEYS and "args" in document and document[key] != {}:
                raise self.error(key, "belongs to the NIR form, but `args` makes this the OpenCL form")
        if self.files and not document.keys() & {"groups", "invocations", "inputs"}:
            raise self.error("groups", "is missing; give the number of work groups, as [x, y, z]")

        def optional(key: str, read: Callable[[str, Any], T]) -> T | None:
            return read(key, document[key]) if key in document else None

        launch = Launch(
            groups=optional("groups", self.size) or (1, 1, 1),
            local=optional("local", self.size),
            kernel=optional("kernel", self.name),
            args=optional("args", self.arguments),
            ssbo=self.numbered(document, "ssbo", self.buffer),
            ubo=self.numbered(document, "ubo", self.buffer),
            image=self.numbered(document, "image", self.image),
            global_memory=self.numbered(document, "global", self.buffer),
            push_constants=optional("push_constants", self.buffer),
            constants=optional("constants", self.buffer),
            invocations=optional("invocations", lambda key, value: self.count(key, value, MAX_INVOCATIONS)),
            inputs=self.named(document, "inputs"),
            uniforms=self.named(document, "uniforms"),
            origin=self.origin,
            files=self.files,
        )
        launch.group_size(launch.local or (1, 1, 1))
        for (start, first), (following, _) in pairwise(sorted(launch.global_memory.items())):
            if start + first.array.nbytes > following:
                raise self.error(f"global.{following:#x}", f"overlaps the array at {start:#x}")
        return launch

    def name(self, key: str, value: object) -> str:
        if not isinstance(value, str):
            raise self.expected(key, "a name", value)
        return value

    def count(self, key: str, value: Any, limit: int) -> int:
        is_whole = _is_integer(value) or (isinstance(value, float) and value.is_integer())  # As `np.ceil` gives.
        if not is_whole or not 1 <= int(value) <= limit:
            raise self.expected(key, f"a whole number from 1 to {limit:,}", value)
        return int(value)

    def size(self, key: str, value: object) -> Size:
        if not isinstance(value, list | tuple) or not 1 <= len(value) <= 3:
            raise self.expected(key, "[x, y, z]", value)
        x, y, z = (self.count(f"{key}[{axis}]", n, MAX_INVOCATIONS) for axis, n in enumerate([*value, 1, 1][:3]))
        return x, y, z

    def entries(self, document: dict[str, Any], key: str) -> Mapping[Any, Any]:
        entries = document.get(key, {})
        if not isinstance(entries, Mapping):
            raise self.expected(key, "an object", entries)
        return entries

    def numbered(self, document: dict[str, Any], key: str, read: Callable[[str, Any], T]) -> dict[int, T]:
        found: dict[int, T] = {}
        for label, value in self.entries(document, key).items():
            text = str(label).lower()
            number = int(text, 16 if "x" in text else 10) if _NUMBER.fullmatch(text) else -1
            if not 0 <= number < 1 << (63 if key == "global" else 32):
                raise self.expected(key, f"{'addresses' if key == 'global' else 'indices'} as keys", label)
            if number in found:
                raise self.error(f"{key}.{label}", "is given twice")
            found[number] = read(f"{key}.{label}", value)
        return found

    def named(self, document: dict[str, Any], key: str) -> dict[str, Array]:
        found = {str(name): self.array(f"{key}.{name}", value) for name, value in self.entries(document, key).items()}
        for name, array in found.items():
            if array.dtype.kind not in "biuf":
                raise self.error(f"{key}.{name}", f"expected numbers, got an array of {array.dtype}")
        return found

    def array(self, key: str, value: object) -> Array:
        if isinstance(value, str | os.PathLike):
            value = self.load(key, self.folder / value)
        if not isinstance(value, np.ndarray | np.generic):
            raise self.expected(key, "the name of a .npy file" if self.files else "a NumPy array", value)
        if value.dtype.kind not in "biufcV" or value.dtype.hasobject or not value.dtype.itemsize:
            raise self.error(key, f"expected numbers, or records of them, got an array of {value.dtype}")
        if value.nbytes > MAX_ARRAY_BYTES:
            raise self.error(key, f"{value.nbytes:,} bytes are past the limit of {MAX_ARRAY_BYTES:,}")
        return np.array(value) if isinstance(value, np.memmap) else np.asarray(value)

    def load(self, key: str, path: Path) -> Array:
        try:
            if path.exists() and not path.is_file():
                raise self.error(key, f"{path} is not a regular file")
            # Mapping never unpickles, and allocates nothing for a header that promises more than the file holds.
            array: Array = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call,unused-ignore]
        except OSError as error:
            raise self.error(key, f"cannot read {path}: {error.strerror}") from None
        except LaunchError:
            raise
        except Exception as error:  # A damaged header raises whatever Python's tokenizer does.
            raise self.error(key, f"{path} is not a whole .npy file of plain data ({error})") from None
        self.files.append(path)
        return array

    def buffer(self, key: str, value: object) -> Buffer:
        is_file = isinstance(value, str | os.PathLike)
        try:
            identity = Path(os.path.realpath(self.folder / str(value))) if is_file else id(value)
        except ValueError:
            raise self.expected(key, "the name of a .npy file", value) from None
        if identity not in self.buffers:
            if isinstance(value, Buffer):
                buffer = Buffer(value.name, self.array(key, value.array))
            else:
                name = Path(str(value)).stem if is_file else re.sub(r"\.(buffer|image|file)$|\W", "", key)
                buffer = Buffer(name, self.array(key, value))
            if (other := self.keys_by_name.setdefault(buffer.name, key)) != key:
                raise self.error(key, f"the results would call both this array and that of {other} {buffer.name!r}")
            self.buffers[identity] = buffer
        return self.buffers[identity]

    def image(self, key: str, value: object, file_key: str = "file") -> Image:
        if isinstance(value, tuple) and len(value) == 2:
            value = {file_key: value[0], "format": value[1]}
        if not isinstance(value, dict) or value.keys() != {file_key, "format"}:
            raise self.expected(key, f'{{"{file_key}": ..., "format": ...}}', value)
        name = self.name(f"{key}.format", value["format"])
        if name not in IMAGE_FORMATS:
            raise self.expected(f"{key}.format", f"one of {', '.join(IMAGE_FORMATS)}", name)
        buffer, (dtype, channels, _) = self.buffer(f"{key}.{file_key}", value[file_key]), IMAGE_FORMATS[name]
        array, texel = buffer.array, (channels,) * (channels > 1)
        if array.dtype.name != dtype or array.ndim < 2 or array.shape[2:] != texel or not array.size:
            shape = ", ".join(map(str, ("height", "width", *texel)))
            raise self.error(key, f"{name} needs {dtype} of shape ({shape}), got {array.dtype} of shape {array.shape}")
        return Image(buffer, name)

    def arguments(self, key: str, values: object) -> list[Argument]:
        if not isinstance(values, list | tuple):
            raise self.expected(key, "a list", values)
        return [self.argument(f"{key}[{position}]", value) for position, value in enumerate(values)]

    def argument(self, key: str, value: object) -> Argument:
        if isinstance(value, np.ndarray | Buffer):
            return self.buffer(key, value)
        if isinstance(value, tuple) or (isinstance(value, dict) and "image" in value):
            return self.image(key, value, "image")
        if isinstance(value, Local):
            value = {"local": value.size}
        elif isinstance(value, np.generic):
            value = {value.dtype.name: value.item()}
        kinds = ("buffer", "image", "local", *SCALAR_KINDS)
        if not isinstance(value, dict) or len(value) != 1 or next(iter(value)) not in kinds:
            raise self.expected(key, f"an object with one of the keys {', '.join(kinds)}", value)
        ((kind, content),) = value.items()
        if kind == "buffer":
            return self.buffer(f"{key}.buffer", content)
        if kind == "local":
            return Local(self.count(f"{key}.local", content, MAX_LOCAL_BYTES))
        return self.scalar(f"{key}.{kind}", kind, content)

    def scalar(self, key: str, kind: str, value: Any) -> Scalar:
        """A list makes a vector, such as `float4`."""
        numbers = value if isinstance(value, list) and len(value) in (2, 3, 4, 8, 16) else [value]
        if not all(_is_integer(n) or (isinstance(n, float) and kind.startswith("float")) for n in numbers):
            raise self.expected(key, "a number" if kind.startswith("float") else "a whole number", value)
        try:
            with np.errstate(over="raise"):
                array = np.array(numbers + [0] * (len(numbers) == 3), np.dtype(kind).newbyteorder("<"))
        except (OverflowError, FloatingPointError):
            raise self.error(key, f"{reprlib.repr(value)} does not fit in {kind}") from None
        return Scalar(kind, array.tobytes())


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
