"""Writing a launch as a launch file, with its arrays in a folder beside it."""

from __future__ import annotations

import io
import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from attrs import asdict

from irval.errors import InputError
from irval.files import PathLike, write_together
from irval.launch.model import Argument, Array, Buffer, Image, Launch, Local, Sampler, Scalar, Struct, SubBuffer
from irval.text import shown_path

_NOT_IN_A_FILE_NAME = re.compile(r"\W", re.ASCII)
_LONGEST_NAME = 100


def file_stem(name: str) -> str:
    """A name that any file system takes, and that is safe to type."""
    return _NOT_IN_A_FILE_NAME.sub("_", name)[-_LONGEST_NAME:]


def save_launch(launch: Launch, path: PathLike) -> None:
    """Write a file from which `load_launch` gives the same launch.

    The arrays of `a.json` go in the folder `a.arrays`. No file is replaced unless all can be written.
    """
    path = Path(path)
    try:
        _arrays_of(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{shown_path(_arrays_of(path))}: cannot write: {error.strerror}") from None
    write_together({str(path.parent / name): data for name, data in launch_files(launch, path.name).items()})


def launch_files(launch: Launch, name: str) -> dict[str, bytes]:
    """The contents of a launch file with this name and of its arrays, by their paths from its folder."""
    folder = _Folder(_arrays_of(Path(name)).name)
    text = json.dumps(_document(launch, folder), indent=1) + "\n"
    return folder.files | {name: text.encode()}


def is_taken(path: Path) -> bool:
    """Whether saving a launch there might replace a file."""
    return os.path.lexists(path) or os.path.lexists(_arrays_of(path))


def _arrays_of(path: Path) -> Path:
    return path.with_suffix(".arrays")


class _Folder:
    """The contents of the `.npy` files, by their paths from the launch file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.files: dict[str, bytes] = {}
        self._buffers: dict[Buffer, str] = {}

    def array(self, name: str, array: Array) -> str:
        stem = f"{self.name}/{file_stem(name)}"
        taken = {path.lower() for path in self.files}
        while f"{stem}.npy".lower() in taken:
            stem += "_"
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        self.files[f"{stem}.npy"] = content.getvalue()
        return f"{stem}.npy"

    def buffer(self, buffer: Buffer) -> str:
        """One that is bound twice has one file. The file's stem is its name in the results."""
        if buffer not in self._buffers:
            self._buffers[buffer] = self.array(buffer.name, buffer.array)
        return self._buffers[buffer]

    def buffers(self, buffers: Mapping[int, Buffer]) -> dict[str, str]:
        return {str(index): self.buffer(buffer) for index, buffer in buffers.items()}


def _document(launch: Launch, folder: _Folder) -> dict[str, object]:
    keys = {
        **_grid(launch),
        "made_up": launch.is_made_up,
        "kernel": launch.kernel,
        "options": shlex.join(launch.options.words),
        "access": dict(launch.access),
        "ssbo": folder.buffers(launch.ssbo),
        "ubo": folder.buffers(launch.ubo),
        "image": {str(index): _image(image, "file", folder) for index, image in launch.image.items()},
        "global": folder.buffers(launch.global_memory),
        "push_constants": launch.push_constants and folder.buffer(launch.push_constants),
        "constants": launch.constants and folder.buffer(launch.constants),
    }
    args = {} if launch.args is None else {"args": [_argument(argument, folder) for argument in launch.args]}
    for key, arrays in (("inputs", launch.inputs), ("uniforms", launch.uniforms), ("unset", launch.unset)):
        keys[key] = {name: folder.array(f"{key}_{name}", array) for name, array in arrays.items()}
    return {key: value for key, value in keys.items() if value} | args


def _grid(launch: Launch) -> dict[str, object]:
    if launch.invocations is not None or (launch.inputs and launch.local is None and launch.groups == (1, 1, 1)):
        return {"invocations": launch.invocations}
    sizes = {
        "global_size" if launch.global_size else "groups": launch.global_size or launch.groups,
        "local": launch.local,
        "global_offset": launch.global_offset if any(launch.global_offset) else None,
    }
    return {key: size[: launch.dimensions] for key, size in sizes.items() if size}


def _image(image: Image, key: str, folder: _Folder) -> dict[str, object]:
    return {key: folder.buffer(image.buffer), "format": image.format}


def _argument(argument: Argument, folder: _Folder) -> dict[str, object]:
    match argument:
        case Buffer():
            return {"buffer": folder.buffer(argument)}
        case SubBuffer():
            return {"buffer": folder.buffer(argument.buffer), "offset": argument.offset, "size": argument.size}
        case Image():
            return _image(argument, "image", folder)
        case Local():
            return {"local": argument.size}
        case Sampler():
            return {"sampler": asdict(argument)}
        case Struct():
            return {"bytes": folder.buffer(argument.buffer)}
        case Scalar():
            numbers = np.frombuffer(argument.data, np.dtype(argument.kind).newbyteorder("<"))
            if not np.isfinite(numbers).all():  # JSON has no words for them.
                return {"bytes": folder.array("value", numbers)}
            return {argument.kind: numbers.tolist() if len(numbers) > 1 else numbers.item()}
    return {"buffer": None}
