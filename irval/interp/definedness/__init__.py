"""Which bits of a run's values and memory hold no defined value, followed through every instruction."""

from irval.checkers.uninitialized.checker import Use
from irval.interp.definedness.tracker import Definedness

__all__ = ["Definedness", "Use"]
