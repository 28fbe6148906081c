"""What NIR means: the reference interpreter.

>>> results = run(shader, make_launch(groups=(4, 1, 1), ssbo={0: data}))
>>> results["ssbo0"]
"""

from irval.interp.compare import first_difference
from irval.interp.runner import run
from irval.interp.seeds import seeded_launch
from irval.launch.events import Step
from irval.launch.faults import Fault
from irval.launch.files import load_launch, make_launch
from irval.launch.model import Launch

__all__ = ["Fault", "Launch", "Step", "first_difference", "load_launch", "make_launch", "run", "seeded_launch"]
