"""What NIR means: the reference interpreter, and the launches that it shares with the simulated GPU.

>>> results = run(shader, make_launch(groups=(4, 1, 1), ssbo={0: data}))
>>> results["ssbo0"]

Names load on first use, so that reading a launch for a binary does not load the IR.
"""

from typing import TYPE_CHECKING

from irval.costs import lazy_names

if TYPE_CHECKING:
    from irval.interp.batch import Step
    from irval.interp.compare import Difference, first_difference
    from irval.interp.faults import Fault, Invocation
    from irval.interp.launch import Buffer, Launch, LaunchError, Local
    from irval.interp.launch_file import load_launch, make_launch, save_results
    from irval.interp.runner import default_subgroup_size, run
    from irval.interp.seeds import seeded_launch

__all__ = [
    "Buffer",
    "Difference",
    "Fault",
    "Invocation",
    "Launch",
    "LaunchError",
    "Local",
    "Step",
    "default_subgroup_size",
    "first_difference",
    "load_launch",
    "make_launch",
    "run",
    "save_results",
    "seeded_launch",
]

__getattr__ = lazy_names(
    __name__,
    {
        "batch": ["Step"],
        "compare": ["Difference", "first_difference"],
        "faults": ["Fault", "Invocation"],
        "launch": ["Buffer", "Launch", "LaunchError", "Local"],
        "launch_file": ["load_launch", "make_launch", "save_results"],
        "runner": ["default_subgroup_size", "run"],
        "seeds": ["seeded_launch"],
    },
)
