"""Testing passes: checks, generated shaders and the reducer. The pytest plugin offers the checks as fixtures.

Names load on first use, because every pytest run imports this package to reach the plugin.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.testing.assertions import assert_errors, assert_warnings, parse_valid
    from irval.testing.checks import PassChecker
    from irval.testing.expectations import check_expected_errors
    from irval.testing.failures import CheckFailed, NothingCompared
    from irval.testing.generator import DEFAULT_FEATURES, FEATURES, Generated, generate
    from irval.testing.reducer import NotInteresting, reduce
    from irval.testing.strategies import shaders
    from irval.testing.trial import PassFailed

__all__ = [
    "DEFAULT_FEATURES",
    "FEATURES",
    "CheckFailed",
    "Generated",
    "NotInteresting",
    "NothingCompared",
    "PassChecker",
    "PassFailed",
    "assert_errors",
    "assert_warnings",
    "check_expected_errors",
    "generate",
    "parse_valid",
    "reduce",
    "shaders",
]

__getattr__ = lazy_names(
    __name__,
    {
        "assertions": ["assert_errors", "assert_warnings", "parse_valid"],
        "checks": ["PassChecker"],
        "expectations": ["check_expected_errors"],
        "failures": ["CheckFailed", "NothingCompared"],
        "generator": ["DEFAULT_FEATURES", "FEATURES", "Generated", "generate"],
        "reducer": ["NotInteresting", "reduce"],
        "strategies": ["shaders"],
        "trial": ["PassFailed"],
    },
)
