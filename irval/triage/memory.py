"""Keeping the cyclic garbage collector away from shaders that are still being built and checked.

A shader is one big cycle of small objects. Left alone, the collector would walk it again and again as it grows, and
find nothing. So it is off, and runs between shaders, once enough dead ones have piled up.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from irval.collector import collector_paused

_GARBAGE_LIMIT = 20_000  # Objects; little enough to be still in the processor's cache.


@contextmanager
def collecting_between_shaders() -> Iterator[None]:
    """Inside, only `collect_dead_shaders` frees cycles."""
    with collector_paused():
        try:
            yield
        finally:
            # Frozen objects are not walked again, not even on exit, where freeing a huge shader would take seconds.
            gc.freeze()


def collect_dead_shaders() -> None:
    """Call before building a shader. Long-lived objects are walked only once in many calls."""
    young, middle, _ = gc.get_count()
    if young > _GARBAGE_LIMIT:
        gc.collect(0 if middle < 100 else 2)
