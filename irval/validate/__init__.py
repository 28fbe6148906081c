"""The validator: a certain fault is an error, whether or not Mesa's validator sees it, and a doubt is a warning.

A valid shader keeps these invariants, each in the module named:

- `body`, `values`: every value is defined once, with a legal size, above its uses and on every path to them.
- `flow`, `phis`: edges follow the nesting and the jumps, and a phi has one source for each edge into its block.
- `alu`, `intrinsics`, `textures`, `calls`, `registers`: operands have the sizes that their operation takes.
- `variables`, `derefs`, `access`: a pointer's type and mode follow from its variable, and accesses respect both.
- `memory`, `varyings`: the indices of lowered accesses make sense.
- `header`: the subgroup sizes are possible. `divergence`, on request: no `con` value follows from a `div` one.
- `links`: use lists, instruction lists and parents mirror what they stand for.
- `fields`: each field of a node holds its type.

`irval.validate.catalogue` has each rule's reason and a failing example.
"""

import sys
from types import ModuleType

from irval.validate.render import annotate
from irval.validate.report import report_findings
from irval.validate.shader import validate
from irval.validate.state import Finding

__all__ = ["Finding", "annotate", "report_findings", "validate"]


class _CallablePackage(ModuleType):
    """`irval.validate` names both this package and its main function, so calling the package validates."""

    __call__ = staticmethod(validate)


sys.modules[__name__].__class__ = _CallablePackage
