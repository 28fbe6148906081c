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
    from irval.testing.mesa_passes import mesa_pass
    from irval.testing.pass_failure import PassFailed
    from irval.testing.reducer import NotInteresting, reduce
    from irval.testing.strategies import shaders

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
    "mesa_pass",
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
        "mesa_passes": ["mesa_pass"],
        "pass_failure": ["PassFailed"],
        "reducer": ["NotInteresting", "reduce"],
        "strategies": ["shaders"],
    },
)
