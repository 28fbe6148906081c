"""A bug of irval's own is reported as one: with exit status 70, and never as a traceback or a verdict."""

import re
import subprocess
import sys

import pytest

from tests.triage.logs import long_log

# A script rather than `-c`, so that workers get the planted bug however they are started.
WITH_A_BUG = """
import irval.cli, irval.errors, irval.triage.verdict

def broken(*arguments):
    raise {exception}

irval.triage.verdict.parse_source = broken
if __name__ == "__main__":
    irval.cli.main()
"""


def run_with_a_bug(save, exception, *arguments):
    script = save(WITH_A_BUG.format(exception=exception), "bug.py")
    return subprocess.run([sys.executable, script, *arguments, save(long_log(130))], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "exception", "headline"),
    [
        (["check"], "KeyError('x')", "KeyError: 'x'"),
        (["check", "-j2"], "KeyError('x')", "KeyError: 'x'"),
        (["blame", "-j2"], "irval.errors.InternalError('lost \\x1b track')", "lost \\x1b track"),
    ],
)
def test_a_bug_is_reported_as_ours(save, arguments, exception, headline):
    done = run_with_a_bug(save, exception, *arguments)
    assert (done.returncode, done.stdout) == (70, "")
    first, place, dump, versions, blame, request = done.stderr.splitlines()
    assert first == f"irval: internal error: {headline}"
    assert re.fullmatch(r"  at irval/triage/verdict.py:\d+, in read_shader", place)
    assert dump.startswith("  while checking the dump at a.log:")
    assert versions.startswith("  with irval 0.")
    assert "a bug in irval" in blame
    assert "report" in request


def test_running_out_of_memory_is_no_bug(save):
    done = run_with_a_bug(save, "MemoryError", "check", "-j2")
    assert (done.returncode, done.stderr) == (2, "irval: out of memory\n")
