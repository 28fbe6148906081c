"""The fixtures and hooks of the pytest plugin. Every run loads them, so they reach irval only through lazy names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from irval import testing
from irval.testing.failures import NO_BUILD, CheckFailed
from irval.testing.tally import Tallies, Tally

if TYPE_CHECKING:
    from pluggy import Result

    from irval.ir import Shader

_EXPECTATION = re.compile(rb"//[ \t]*expected-(error|warning)")
_UPDATED = pytest.StashKey[list[Path]]()
_TALLIES = pytest.StashKey[Tallies]()
_NEWS = "irval_news"
"""The attribute of a test's report that has what the summary shows. pytest-xdist carries it over from a worker."""
_SETTINGS = "_hypothesis_internal_use_settings"
"""Where a test under `@given` has its settings."""
_WORTH_SHRINKING = range(6, 1001)
"""Instructions. A smaller shader is plain enough, and a larger one would hold up the run."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("irval")
    group.addoption(
        "--irval-update", action="store_true", help="rewrite the golden files of check_pass that no longer match"
    )
    group.addoption("--mesa", dest="irval_mesa", metavar="BUILD", help="the Meson build folder that mesa_pass runs")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """pytest looks for its configuration before it knows this option, and so beside BUILD, as if that held tests.

    It does not mistake `--mesa=BUILD`, so it starts again with that.
    """
    words = list(config.invocation_params.args)
    if "--mesa" not in words[:-1] or hasattr(config, "workerinput"):
        return None
    at = words.index("--mesa")
    words[at : at + 2] = [f"--mesa={words[at + 1]}"]
    return pytest.main(words, plugins=config.invocation_params.plugins)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_UPDATED], config.stash[_TALLIES] = [], Tallies()


@pytest.fixture(scope="session")
def nir() -> Callable[..., Shader]:
    """nir(text) parses and validates NIR, and returns the shader."""
    return testing.parse_valid


def _build_folder(config: pytest.Config) -> Path | None:
    folder: str | None = config.getoption("irval_mesa")
    return None if folder is None else config.invocation_params.dir / Path(folder).expanduser()


@pytest.fixture(scope="session")
def mesa_build(pytestconfig: pytest.Config) -> Path:
    """The folder that --mesa names. Without that option, the test is skipped."""
    return _build_folder(pytestconfig) or pytest.skip(NO_BUILD)


@pytest.fixture(scope="session")
def mesa_pass(mesa_build: Path) -> Callable[..., object]:
    """mesa_pass("nir_opt_if(0)") is that pass of the build that --mesa names, for check_pass."""
    return testing.mesa_pass


@pytest.fixture(scope="session")
def check_pass(pytestconfig: pytest.Config) -> Iterator[testing.PassChecker]:
    """check_pass(a_pass, shader, expected) runs a pass and checks its result: validity, progress, text and meaning."""
    on_update = pytestconfig.stash[_UPDATED].append if pytestconfig.getoption("irval_update") else None
    with closing(testing.PassChecker(on_update, pytestconfig.stash[_TALLIES], _build_folder(pytestconfig))) as checker:
        yield checker


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Hypothesis's explain phase traces every line of the interpreter, which makes a failing test far slower."""
    test = getattr(item, "function", None)
    if hasattr(test, _SETTINGS) and "check_pass" in getattr(item, "fixturenames", ()):
        from hypothesis import Phase, settings

        chosen = getattr(test, _SETTINGS)
        setattr(test, _SETTINGS, settings(chosen, phases=set(chosen.phases) - {Phase.explain}))


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """This runs once the test itself has passed, when it is known that no more shaders will come."""
    __tracebackhide__ = True
    item.config.stash[_TALLIES].require_evidence()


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
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Result[pytest.TestReport], None]:
    """Shrinking waits until here, because Hypothesis makes a test fail many times before it reports one."""
    outcome = yield
    if outcome.excinfo:
        return
    report = outcome.get_result()
    _attach_news(report, item.config)
    for failure in _failed_checks(call.excinfo.value if call.excinfo and report.failed else None):
        report.sections += _smaller_case(failure)


def _failed_checks(error: BaseException | None) -> Iterator[CheckFailed]:
    """Hypothesis reports distinct failures as a group. Naming `PassFailed` here would load the interpreter."""
    if isinstance(error, CheckFailed):
        yield error
    elif isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _failed_checks(each)


def _attach_news(report: pytest.TestReport, config: pytest.Config) -> None:
    updated, tallies = config.stash[_UPDATED], config.stash[_TALLIES]
    if updated or tallies:
        counts = {name: astuple(tally) for name, tally in tallies.items() if not (report.failed and tally.failed)}
        setattr(report, _NEWS, {"updated": list(map(str, updated)), "tallies": counts})
        updated.clear()
        tallies.clear()


def _smaller_case(failure: CheckFailed) -> list[tuple[str, str]]:
    if not isinstance(failure, testing.PassFailed) or failure.instructions not in _WORTH_SHRINKING:
        return []
    try:
        smaller = failure.shrink()
    except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:  # From a hook it would end the session.
        return [("irval: could not shrink the shader", repr(error))]
    title = f"irval: the same failure in {smaller.instructions} instructions, down from {failure.instructions}"
    return [(title, str(smaller))] if smaller.instructions < failure.instructions else []


def _totals(reports: Iterable[pytest.TestReport]) -> dict[str, Tallies]:
    """For each test, over all its parameters, since it may take each seed as one."""
    totals: dict[str, Tallies] = defaultdict(Tallies)
    for report in reports:
        for name, counts in getattr(report, _NEWS, {}).get("tallies", {}).items():
            totals[report.nodeid.partition("[")[0]][name] += Tally(*counts)
    return totals


def _without_evidence(reporter: Any) -> Iterator[str]:
    """The tests whose cases each passed, but together show nothing about a pass."""
    for test, tallies in _totals(reporter.stats.get("passed", [])).items():
        try:
            tallies.require_evidence()
        except CheckFailed as failure:
            yield f"irval: FAILED {test}: {failure}"


def pytest_sessionfinish(session: pytest.Session) -> None:
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and session.exitstatus == pytest.ExitCode.OK and any(_without_evidence(reporter)):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, exitstatus: int) -> None:
    reports = [report for group in terminalreporter.stats.values() for report in group if hasattr(report, _NEWS)]
    for report in reports:
        for path in getattr(report, _NEWS)["updated"]:
            terminalreporter.write_line(f"irval: wrote {path}")
    for test, tallies in sorted(_totals(reports).items()):
        for name, tally in sorted(tallies.items()):
            terminalreporter.write_line(f"irval: {test}: {name} {tally}")
    if exitstatus == pytest.ExitCode.OK:  # Otherwise the cases that changed a shader may be those that failed.
        for problem in _without_evidence(terminalreporter):
            terminalreporter.write_line(problem, red=True)
