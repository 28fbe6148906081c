"""Writing the arrays of a finished run to `out.npz`."""

import zipfile
from collections.abc import Mapping

import numpy as np

from irval.files import PathLike, replacing
from irval.launch.model import Array


def save_results(path: PathLike, results: Mapping[str, Array]) -> None:
    """Write an `.npz` file, a piece at a time. It takes the place of `path` only once it is whole."""
    # `np.savez` takes names as keywords, so it could not store an array called `file`.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in results.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
