"""What NIR means: the reference interpreter.

>>> results = run(shader, make_launch(groups=(4, 1, 1), ssbo={0: data}))
>>> results["ssbo0"]

Names load on first use, because constant folding needs only the arithmetic in `alu`.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.interp.checking import check
    from irval.interp.equivalence.comparison import compare, first_difference
    from irval.interp.equivalence.rules import Allowances
    from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
    from irval.interp.equivalence.witness import Different
    from irval.interp.made_up.pair import seeded_launch
    from irval.interp.runner import run
    from irval.launch.events import Step
    from irval.launch.faults import Fault
    from irval.launch.files import load_launch, make_launch
    from irval.launch.model import Launch

__all__ = [
    "Allowances",
    "CannotCompare",
    "Different",
    "Fault",
    "Launch",
    "NoDifference",
    "Step",
    "check",
    "compare",
    "first_difference",
    "load_launch",
    "make_launch",
    "run",
    "seeded_launch",
]

__getattr__ = lazy_names(
    __name__,
    {
        "checking": ["check"],
        "equivalence.comparison": ["compare", "first_difference"],
        "equivalence.rules": ["Allowances"],
        "equivalence.verdicts": ["CannotCompare", "NoDifference"],
        "equivalence.witness": ["Different"],
        "runner": ["run"],
        "made_up.pair": ["seeded_launch"],
        ".launch.events": ["Step"],
        ".launch.faults": ["Fault"],
        ".launch.files": ["load_launch", "make_launch"],
        ".launch.model": ["Launch"],
    },
)
