"""The fixtures and hooks of the pytest plugin. Every run loads them, so they reach irval only through lazy names."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from irval import testing
from irval.testing.failures import CheckFailed

if TYPE_CHECKING:
    from pluggy import Result

    from irval.ir import Shader

_EXPECTATION = re.compile(rb"//[ \t]*expected-(error|warning)")
_UPDATED = pytest.StashKey[list[Path]]()
_WORTH_SHRINKING = range(6, 1001)
"""Instructions. A smaller shader is plain enough, and a larger one would hold up the run."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("irval").addoption(
        "--irval-update", action="store_true", help="rewrite the golden files of check_pass that no longer match"
    )


@pytest.fixture(scope="session")
def nir() -> Callable[..., Shader]:
    """nir(text) parses and validates NIR, and returns the shader."""
    return testing.parse_valid


@pytest.fixture(scope="session")
def check_pass(pytestconfig: pytest.Config) -> testing.PassChecker:
    """check_pass(a_pass, shader, expected) runs a pass and checks its result: validity, progress, text and meaning."""
    updating = pytestconfig.getoption("irval_update")
    return testing.PassChecker(pytestconfig.stash.setdefault(_UPDATED, []).append if updating else None)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".nir":
        return None
    try:
        with file_path.open("rb") as file:
            is_test = any(map(_EXPECTATION.search, file))
    except OSError:
        return None
    return NirFile.from_parent(parent, path=file_path) if is_test else None


class NirFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ExpectedErrors.from_parent(self, name="expected-errors")


class ExpectedErrors(pytest.Item):
    def runtest(self) -> None:
        testing.check_expected_errors(self.path, self.nodeid.rpartition("::")[0])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, CheckFailed) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


@pytest.hookimpl(hookwrapper=True)  # The newer `wrapper=True` would crash pluggy 1.0, which Debian 12 has.
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Result[pytest.TestReport], None]:
    """Shrinking waits until here, because Hypothesis makes a test fail hundreds of times before it reports one."""
    outcome = yield
    if outcome.excinfo:
        return
    report = outcome.get_result()
    failure = call.excinfo.value if call.excinfo and report.failed else None
    if isinstance(failure, CheckFailed):  # Asked first, because naming `PassFailed` loads the interpreter.
        report.sections += _smaller_case(failure)


def _smaller_case(failure: CheckFailed) -> list[tuple[str, str]]:
    if not isinstance(failure, testing.PassFailed) or failure.instructions not in _WORTH_SHRINKING:
        return []
    try:
        smaller = failure.shrink()
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:  # From a hook it would end the session.
        return [("irval: could not shrink the shader", repr(error))]
    title = f"irval: the same failure in {smaller.instructions} instructions, down from {failure.instructions}"
    return [(title, str(smaller))] if smaller.instructions < failure.instructions else []


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    for path in config.stash.get(_UPDATED, []):
        terminalreporter.write_line(f"irval: wrote {path}")
