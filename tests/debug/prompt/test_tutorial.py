"""Replays each `console` block of the manual on a terminal."""

import re
import shutil

import pytest

from tests.debug.prompt.support import MINMAX, PROMPT, ROOT, Terminal

MANUAL = (ROOT / "docs" / "debugging.md").read_text()
# A block that starts at the debugger's prompt goes on with the session of the block before it.
SESSIONS = re.split(r"(?m)^\$ ", "".join(re.findall(r"(?s)```console\n(.*?)```", MANUAL)))[1:]


def steady(text):
    """Without process ids, code addresses and SIMD widths, which depend on the system and the compiler's version."""
    return re.sub(r"Process \d+|at 0x\w+|0x\w+ in|SIMD\d+", "*", text.expandtabs())


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.partition("\n")[0])
def test_transcript(session, tmp_path, program):
    command, _, rest = session.partition("\n")
    if ".cl" in command:
        program("ocloc")
    first, *exchanges = re.split(f"(?m)^{re.escape(PROMPT.strip())} ?", rest)
    folder = shutil.copytree(MINMAX, tmp_path / "minmax")
    with Terminal(["/bin/sh", "-c", command], tmp_path, cwd=folder) as terminal:
        assert steady(terminal.answer()) == steady(first)
        for exchange in exchanges:
            line, _, answer = exchange.partition("\n")
            assert steady(terminal.ask(line)) == steady(answer), line


def test_the_tutorial_is_there():
    assert sum(session.startswith("irval debug") for session in SESSIONS) >= 3
