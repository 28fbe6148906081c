"""Keeping the cyclic garbage collector away from shaders that are still being built and checked.

A shader is one big cycle of small objects. Left alone, the collector would walk it again and again as it grows, and
find nothing. So it is off, and runs between shaders, once enough dead ones have piled up.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from irval.collector import collector_paused

_GARBAGE_LIMIT = 1_000  # So few objects are still in the processor's cache.
_COLLECTIONS_PER_FULL_ONE = 5_000
_YOUNGEST_GENERATION, _MIDDLE_GENERATION, _ALL_GENERATIONS = 0, 1, 2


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
    new_objects, young_collections, _ = gc.get_count()
    if new_objects > _GARBAGE_LIMIT:
        gc.collect(_YOUNGEST_GENERATION if young_collections < _COLLECTIONS_PER_FULL_ONE else _ALL_GENERATIONS)


def collect_kept_shaders() -> None:
    """Call after dropping shaders that were kept while others were built. `collect_dead_shaders` has passed them by."""
    gc.collect(_MIDDLE_GENERATION)
