import re
import stat
import subprocess

import pytest

from irval.debug.prompt.line_editor import HistoryFile
from tests.debug.prompt.support import (
    COMPARE,
    IRVAL,
    NIR,
    NIR_LAUNCH,
    PATIENCE,
    PROMPT,
    STORE_LO,
    WAITING,
    Terminal,
    line_of,
    waiting_kernel,
)


def test_editing_repeating_and_history(tmp_path):
    (tmp_path / "irval").mkdir()
    (tmp_path / "irval" / "history").write_text("workitem 5,1,2\n")
    with Terminal([*IRVAL, "debug", NIR, "--launch", NIR_LAUNCH, "-ex", f"b {COMPARE}"], tmp_path) as terminal:
        assert "Breakpoint 1 at" in terminal.answer()
        assert terminal.ask("\x10") == "Only work item (5,1,2) will stop.\n"  # Ctrl-P
        assert "Undefined command" in terminal.ask("rnu")
        assert "Breakpoint 1, main ()" in terminal.ask("run")
        assert terminal.ask("") == ""
        terminal.ask("n")
        assert terminal.ask("").startswith(f"{STORE_LO}\t")
        assert terminal.ask("print sam\t[165]") == "$1 = 47.5\n"
        terminal.sendeof()
        assert terminal.exit_status() == 0
    assert (tmp_path / "irval" / "history").read_text().splitlines()[-1] == "print samples[165]"


def test_ctrl_c_interrupts_a_kernel_that_hangs_and_clears_a_line(tmp_path):
    kernel, launch = waiting_kernel(tmp_path)
    with Terminal([*IRVAL, "debug", kernel, "--launch", launch, "-ex", "start"], tmp_path) as terminal:
        terminal.answer()
        terminal.ask(f'dprintf {line_of("%2 = ine", WAITING)},"waiting\\n"')
        terminal.enter("continue")
        terminal.expect_exact("waiting")  # The text is live, so the kernel is running and one Ctrl-C is enough.
        terminal.sendintr()
        assert "Kernel interrupted.\nmain ()" in re.sub(r"0x\w+ in ", "", terminal.answer())
        terminal.send("half a line")
        terminal.expect("half a line")
        terminal.sendintr()
        assert "Quit" in terminal.answer()
        terminal.ask("delete")
        terminal.ask("set var flag[0] = 21")
        assert terminal.ask("c") == "[Kernel exited normally]\n"
        assert terminal.ask("p flag") == "$1 = {21, 42}\n"
        terminal.sendline("q")
        assert terminal.exit_status() == 0


def test_commands_from_a_pipe_as_an_editor_saves_them():
    script = f"\ufeffworkitem 5,1,2\r\n# a comment\r\nb {COMPARE}\r\nr\r\nn\r\n\r\n".encode() + b"\xff\np %20"
    command = [*IRVAL, "debug", NIR, "--launch", NIR_LAUNCH]
    done = subprocess.run(command, input=script, capture_output=True, timeout=PATIENCE, check=True, text=False)
    said = done.stdout.decode()
    assert f"{PROMPT}$1 = true" in said and said.count("Undefined command") == 1 and f"{STORE_LO}\t" not in said


def test_a_dumb_terminal_gets_no_escapes(tmp_path):
    with Terminal([*IRVAL, "debug", NIR, "--launch", NIR_LAUNCH], tmp_path, term="dumb") as terminal:
        terminal.expect_exact(PROMPT)
        terminal.sendline("print 7")
        terminal.expect_exact(PROMPT)
        assert terminal.before == "print 7\r\n$1 = 7\r\n"


def test_cursor_keys_a_paste_and_a_list_of_completions(tmp_path):
    with Terminal([*IRVAL, "debug", NIR, "--launch", NIR_LAUNCH], tmp_path) as terminal:
        for keys, answer in [
            ("40 + 2\x01print \r", "$1 = 42"),  # Ctrl-A
            ("\x1b[A\x7f3\r", "$2 = 43"),  # Up, Backspace
            ("\x1b[200~print 5\rprint 6\x1b[201~\r", "$3 = 5\r\n$4 = 6"),  # A paste
            ("dis\t\t", "display"),
            ("\x03", "Quit"),
            ("\x04", "quit"),
        ]:
            terminal.expect_exact(PROMPT.strip())
            terminal.send(keys)
            terminal.expect_exact(answer)
        assert terminal.exit_status() == 0
    assert stat.S_IMODE((tmp_path / "irval" / "history").stat().st_mode) == 0o600


@pytest.mark.parametrize("old", [b"run\nprint x\n", b"\xff\nprint x", b"_HiStOrY_V2_\nrun\nprint\\040x\n"])
def test_an_existing_history_is_read_and_kept(tmp_path, old):
    path = tmp_path / "history"
    path.write_bytes(old)
    HistoryFile(path).store_string("next")
    assert path.read_bytes().startswith(old)
    assert HistoryFile(path).load_history_strings()[:2] == ["next", "print x"]


def test_a_history_that_cannot_be_used_is_empty(tmp_path):
    history = HistoryFile(tmp_path)
    history.store_string("next")
    assert history.load_history_strings() == []
