"""Writing the arrays of a finished run to `out.npz`."""

import io
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from irval.errors import InputError
from irval.files import write_atomically
from irval.launch.model import Array, PathLike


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
