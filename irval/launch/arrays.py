"""The arrays of a launch: loading them from `.npy` files, checking them, and naming them for the results."""

import os
import re
from pathlib import Path

import numpy as np

from irval.launch.document import SCHEMA, FormatName, members_of
from irval.launch.model import MAX_ARRAY_BYTES, OPENCL_FORMATS, Array, Buffer, Image
from irval.schema import SchemaError, WrongValue
from irval.text import shown_path

# The letters of NumPy's `dtype.kind`.
_REAL_KINDS = "biuf"
_PLAIN_KINDS = "biufcV"
_NOT_IN_A_NAME = re.compile(r"\.(buffer|bytes|image|file)$|\W")
"""What to drop from a key to name its array: `args[1].buffer` gives `args1`."""


class Arrays:
    """Turns the values of one launch into arrays. Each `value` is an array or a file's name, and stands at `key`."""

    def __init__(self, launch_file: Path | None) -> None:
        self.files = [launch_file] if launch_file else []
        """Every file that the launch was read from."""
        self.folder = launch_file.parent if launch_file else Path()
        self._wanted = "the name of a .npy file" if launch_file else "a NumPy array"
        self._buffers: dict[Path | int, Buffer] = {}
        self._keys_by_name: dict[str, str] = {}

    def numbers(self, value: object, key: str) -> Array:
        """An array that the shader reads by value, and not as bytes."""
        array = self._array(value, key)
        if array.dtype.kind not in _REAL_KINDS:
            raise SchemaError(f"expected numbers, got an array of {array.dtype}", key)
        return array

    def buffer(self, value: object, key: str) -> Buffer:
        """A file or an array that is given twice is one buffer."""
        identity = self._identity(value, key)
        if identity not in self._buffers:
            buffer = self._new_buffer(value, key)
            other_key = self._keys_by_name.setdefault(buffer.name, key)
            if other_key != key:
                raise SchemaError(
                    f"the results would call both this array and that of {other_key} {buffer.name!r}", key
                )
            self._buffers[identity] = buffer
        return self._buffers[identity]

    def by_value(self, value: object, key: str) -> Buffer:
        """An array that is no part of the kernel's memory, and so needs no name of its own."""
        self._identity(value, key)  # Raises for what cannot be a file's name.
        return self._new_buffer(value, key)

    def image(self, value: object, key: str, array_key: str) -> Image:
        """`value` is `(array, format)`, or an object with the keys `array_key` and "format"."""
        if isinstance(value, tuple) and len(value) == 2:
            value = {array_key: value[0], "format": value[1]}
        members = members_of(value, key)
        if members.keys() != {array_key, "format"}:
            raise WrongValue(f'{{"{array_key}": ..., "format": ...}}', value, key)
        name = SCHEMA.read(FormatName, members["format"], f"{key}.format")
        buffer = self.buffer(members[array_key], f"{key}.{array_key}")
        array = buffer.array
        dtype, channels, _ = OPENCL_FORMATS[name]
        image = Image(buffer, name)
        has_channels = channels == 1 or array.shape[-1:] == (channels,)
        if array.dtype.name != dtype or not has_channels or not 1 <= len(image.extent) <= 3 or not array.size:
            shape = "([[depth,] height,] width)" if channels == 1 else f"([[depth,] height,] width, {channels})"
            raise SchemaError(f"{name} needs {dtype} of shape {shape}, got {array.dtype} of shape {array.shape}", key)
        return image

    def _identity(self, value: object, key: str) -> Path | int:
        if not isinstance(value, str | os.PathLike):
            return id(value)
        try:
            return Path(os.path.realpath(self.folder / value))
        except ValueError:
            raise WrongValue("the name of a .npy file", value, key) from None

    def _new_buffer(self, value: object, key: str) -> Buffer:
        if isinstance(value, Buffer):
            return Buffer(value.name, self._array(value.array, key))
        if isinstance(value, str | os.PathLike):
            return Buffer(Path(value).stem, self._array(value, key), self.folder / value)
        return Buffer(_NOT_IN_A_NAME.sub("", key), self._array(value, key))

    def _array(self, value: object, key: str) -> Array:
        if isinstance(value, str | os.PathLike):
            value = self._map(self.folder / value, key)
        if not isinstance(value, np.ndarray | np.generic):
            raise WrongValue(self._wanted, value, key)
        if value.dtype.kind not in _PLAIN_KINDS or value.dtype.hasobject or not value.dtype.itemsize:
            raise SchemaError(f"expected numbers, or records of them, got an array of {value.dtype}", key)
        if value.nbytes > MAX_ARRAY_BYTES:
            raise SchemaError(f"{value.nbytes:,} bytes are past the limit of {MAX_ARRAY_BYTES:,}", key)
        return np.array(value) if isinstance(value, np.memmap) else np.asarray(value)

    def _map(self, path: Path, key: str) -> Array:
        if os.path.exists(path) and not os.path.isfile(path):
            raise SchemaError(f"{shown_path(path)} is not a regular file", key)
        try:
            # Mapping never unpickles, and allocates nothing for a header that promises more than the file holds.
            array: Array = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call,unused-ignore]
        except OSError as error:
            raise SchemaError(f"cannot read {shown_path(path)}: {error.strerror}", key) from None
        except Exception as error:  # For a damaged header, NumPy passes on whatever Python's tokenizer raises.
            raise SchemaError(f"{shown_path(path)} is not a whole .npy file of plain data ({error})", key) from None
        self.files.append(path)
        return array
