"""Kernels for the front ends' tests, and `irval` on a terminal."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pexpect

from irval.debug.debuggee import SingleLaunch
from irval.debug.prompt.command import Context
from irval.debug.prompt.interpreter import execute

ROOT = Path(__file__).parents[3]
MINMAX = ROOT / "examples" / "minmax"
NIR, NIR_LAUNCH = str(MINMAX / "minmax.nir"), str(MINMAX / "launch-nir.json")
IRVAL = [sys.executable, "-m", "irval"]
PROMPT = "(irval) "
# The line editor turns bracketed paste on when it begins to read a line, and off when it has one.
EDITING_BEGINS, EDITING_ENDS = "\x1b[?2004h", "\x1b[?2004l"
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
PATIENCE = 120  # Seconds after which a test gives up rather than hang.

# Each work item waits until flag[0] is not 0, and then stores twice that in flag[1].
WAITING = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 4, 1, 1
decl_function main () (entrypoint)
decl_function twice (32 %0, 32 %1)

impl twice {
    32    %0 = @load_param (param_idx=0)
    32    %1 = @load_param (param_idx=1)
    32    %2 = load_const (0x00000004)
    32    %3 = iadd %1, %1
    @store_ssbo (%3, %0, %2) (wrmask=x, access=none, align_mul=4, align_offset=0)
}

impl main {
    32    %0 = load_const (0x00000000)
    loop {
        32    %1 = @load_ssbo (%0, %0) (access=volatile, align_mul=4, align_offset=0)
        1     %2 = ine %1, %0
        if %2 {
            break
        }
    }
    call twice %0, %1
    32    %3 = load_const (0x00000001)
}
"""


def line_of(text, source=None):
    """The number of the first line that holds `text`; by default in minmax.nir."""
    lines = (source or Path(NIR).read_text()).splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


COMPARE, STORE_LO, BARRIER = map(line_of, ("%20 = flt", "@store_deref (%8, %18)", "@barrier"))


def waiting_kernel(folder, flag=(0, 0), groups=1, source=WAITING):
    """It hangs if flag[0] is 0, and faults if there is no flag[1]. Gives the kernel's path and the launch's."""
    np.save(folder / "flag.npy", np.array(flag, np.uint32))
    (folder / "wait.nir").write_text(source)
    (folder / "wait.json").write_text(json.dumps({"groups": [groups], "ssbo": {"0": "flag.npy"}}))
    return str(folder / "wait.nir"), str(folder / "wait.json")


class Prompt:
    def __init__(self, session):
        self.said = []
        self.context = Context(SingleLaunch(session), self.said.append)

    def __call__(self, *lines):
        """What the last line says."""
        for line in lines:
            self.said.clear()
            execute(self.context, line)
        return "".join(self.said).removesuffix("\n")


def environment(folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, "PATH": path, "PROMPT_TOOLKIT_NO_CPR": "1", "XDG_STATE_HOME": str(folder)}


class Terminal(pexpect.spawn):
    def __init__(self, command, folder, cwd=None, term="xterm"):
        options = {
            "env": environment(folder) | {"TERM": term},
            "cwd": cwd or folder,
            "dimensions": (50, 500),
            "timeout": PATIENCE,
        }
        super().__init__(command[0], list(command[1:]), encoding="utf-8", **options)
        self.delaybeforesend = None

    def answer(self):
        """All up to the next prompt, or to the end."""
        self.expect_exact([EDITING_BEGINS, pexpect.EOF])
        return ESCAPE.sub("", self.before).replace("\r\n", "\n")

    def enter(self, line):
        """Type a line at the prompt, and wait until it has been read."""
        self.sendline(line)
        self.expect_exact(EDITING_ENDS)

    def ask(self, line):
        """The answer without the echo."""
        self.enter(line)
        return self.answer()

    def exit_status(self):
        self.expect(pexpect.EOF)
        return self.wait()

    def interrupt_until(self, text):
        """Press Ctrl-C until `text` appears, since nothing shows when a kernel has begun. Gives what follows it."""
        for _ in range(PATIENCE):
            self.sendintr()
            if self.expect_exact([pexpect.TIMEOUT, text], timeout=1):
                said = self.answer()
                # On a busy machine a later press reaches the prompt, which then says `Quit` and prompts once more.
                self.sendline("help quit")
                self.expect_exact("Leave.")
                self.answer()
                return said
        raise AssertionError(f"Ctrl-C never gave {text!r}")
