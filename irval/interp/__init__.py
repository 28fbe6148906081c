"""What NIR means: the reference interpreter.

>>> results = run(shader, make_launch(groups=(4, 1, 1), ssbo={0: data}))
>>> results["ssbo0"]
"""

from irval.interp.batch import Step
from irval.interp.compare import Difference, first_difference
from irval.interp.faults import Fault, Invocation
from irval.interp.runner import default_subgroup_size, run
from irval.interp.seeds import seeded_launch
from irval.launch.files import load_launch, make_launch, save_results
from irval.launch.model import Buffer, Launch, LaunchError, Local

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
