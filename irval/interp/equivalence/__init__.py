"""Whether a second shader means what a first one does.

`comparison` is the way in. `search` makes up inputs, and `steering` bends them. A `trial` runs both shaders through
`execution`. Where their results differ, `tracking` follows how free each value was to change, by the rules in `freedom`
and `rounding`; `ordering` finds what depends on the order of invocations; and `judging` has the last word.
"""

from irval.interp.equivalence.comparison import Verdict, compare, first_difference
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.verdicts import CannotCompare, Difference, NoDifference
from irval.interp.equivalence.witness import Different

__all__ = [
    "Allowances",
    "CannotCompare",
    "Difference",
    "Different",
    "NoDifference",
    "Prepared",
    "Verdict",
    "compare",
    "first_difference",
]
