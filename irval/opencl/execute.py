"""Running a command with irval as its only OpenCL platform."""

import ctypes
import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from irval.errors import IrvalError
from irval.opencl.core import run
from irval.opencl.listener import listening
from irval.opencl.native.build import find_library
from irval.opencl.native.protocol import FOLDER_VARIABLE
from irval.opencl.processes import RELAYED_SIGNALS, run_command

_CHOICES_OF_PLATFORM = ("OCL_ICD_FILENAMES", "OCL_ICD_DEFAULT_PLATFORM", "OCL_ICD_PLATFORM_SORT")
"""These would add another platform, or pick one that is no longer there."""

NO_LOADER = "no OpenCL loader is installed (Debian: ocl-icd-libopencl1)"
_STANDARD_STREAMS = range(3)


def execute(command: Sequence[str], settings: run.Settings, may_go_unused: bool = False) -> int:
    """The result is an exit status, or minus the signal that ended the command.

    If the platform `may_go_unused`, nothing is said of a command that does not use it.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, a child's status is lost.
    _fill_closed_streams()
    with tempfile.TemporaryDirectory(prefix="irval-", ignore_cleanup_errors=True) as name:
        folder = Path(name).absolute()
        run.begin(settings, folder)
        with listening(folder):
            status = run_command(command, _environment(folder))
            outcome = run.outcome()  # A host that is left in the background fails after this, and does not count.
    for summary, launches in outcome.repeats.items():
        run.warn(f"irval: {summary}: again in {launches:,} later launch{'es' if launches > 1 else ''}")
    if may_go_unused and not outcome.has_connected and outcome.failure_status is None:
        return status
    if status and not outcome.has_connected and not has_loader():
        run.warn(f"irval: {NO_LOADER}")
    if outcome.failure_status is not None:
        return outcome.failure_status
    if -status in RELAYED_SIGNALS:  # A shell stops its script only if the command dies of Ctrl-C.
        return status
    if settings.check and not outcome.has_launched:
        reason = "no kernel ran" if outcome.has_connected else "the command never reached irval's OpenCL platform"
        run.warn(f"irval: nothing was checked: {reason}")
    return IrvalError.exit_status if outcome.has_faulted else status


def _fill_closed_streams() -> None:
    """Otherwise the socket would be taken for a standard stream. The command still finds them closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) in _STANDARD_STREAMS:
        pass
    os.close(descriptor)


def _environment(folder: Path) -> dict[str, str]:
    """Both ocl-icd and the Khronos loader take their drivers from the `.icd` files in `OCL_ICD_VENDORS`."""
    (folder / "irval.icd").write_bytes(os.fsencode(find_library(folder).absolute()) + b"\n")
    kept = {name: value for name, value in os.environ.items() if name not in _CHOICES_OF_PLATFORM}
    return kept | {"OCL_ICD_VENDORS": f"{folder}/", "PYOPENCL_CTX": "0", FOLDER_VARIABLE: str(folder)}


def has_loader() -> bool:
    try:
        ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return False
    return True
