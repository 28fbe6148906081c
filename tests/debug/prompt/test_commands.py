import re

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.cli import main
from irval.debug import Session
from irval.debug.debuggee import SingleLaunch
from irval.debug.prompt.command import find
from irval.debug.prompt.interpreter import COMMANDS, TOPICS, complete
from irval.debug.prompt.terminal import run_prompt
from irval.device import load_kernel, load_launch
from irval.launch.events import Listener
from tests.debug.prompt.support import (
    BARRIER,
    COMPARE,
    NIR,
    NIR_LAUNCH,
    ROOT,
    STORE_LO,
    WAITING,
    Prompt,
    line_of,
    waiting_kernel,
)


@pytest.fixture(scope="module")
def kernel():
    return load_kernel(NIR, debug=True)


@pytest.fixture
def ask(kernel):
    return Prompt(Session(kernel, load_launch(NIR_LAUNCH)))


@pytest.fixture
def stopped(ask):
    ask("workitem 5,1,2", f"break {COMPARE}", "run")
    return ask


def batch(*arguments, commands=()):
    return CliRunner().invoke(main, ["debug", *arguments, "--batch", *(f"--ex={line}" for line in commands)])


def test_gdbs_abbreviations():
    short = "b br tb d del wa r star c cont s n si fin p i bt where l disas dis x f q k en cond disp h u ni".split()  # noqa: SIM905
    assert " ".join(find(word, COMMANDS).name for word in short) == (
        "break break tbreak delete delete watch run start continue continue step next stepi finish print info "
        "backtrace backtrace list disassemble disable x frame quit kill enable condition display help until nexti"
    )
    topics = [find(word, TOPICS).name for word in ("lo", "ar", "r", "b", "th")]
    assert topics == ["locals", "args", "registers", "breakpoints", "threads"]


def test_a_breakpoint_is_announced_and_hit_in_gdbs_words(ask):
    assert re.fullmatch(rf"Breakpoint 1 at 0x\w+: file \S+minmax.nir, line {COMPARE}\.", ask(f"b {COMPARE}"))
    switch, hit, source = ask("workitem (5, 1, 2)", "r").splitlines()
    assert switch == "[Switching to work item (5,1,2)]"
    assert hit == f"Breakpoint 1, main () at {NIR}:{COMPARE}"
    assert source.startswith(f"{COMPARE}\t") and "flt" in source
    assert ask("p %18") == "$1 = 47.5"
    assert ask("n", "p %20") == "$2 = true"
    assert ask("n").startswith(f"{STORE_LO}\t")
    assert ask("d", "c") == "[Kernel exited normally]"


def test_conditions_counts_and_temporary_breakpoints(ask):
    assert "(3,0,0)" in ask(f"b {COMPARE} if(%10 == 3)", "run")
    assert "stop only if (%10 == 3)\n\tbreakpoint already hit 1 time" in ask("i b")
    assert ask("cond 1") == "Breakpoint 1 now unconditional."
    ask("c 5")
    assert "hit 6 times" in ask("i b")
    assert "ignore next 2 hits" in ask("ignore 1 2", "i b")
    assert "hit 9 times" in ask("c", "i b")
    assert "Temporary breakpoint 2, main ()" in ask("disable 1", f"tb {BARRIER}", "c")
    assert [row.split()[:4] for row in ask("i b").splitlines()[1:2]] == [["1", "breakpoint", "keep", "n"]]
    assert "Breakpoint 1," in ask("enable", "run")
    assert ask("delete 1-9", "i b") == "No breakpoints or watchpoints."


def test_a_breakpoint_says_why_it_does_not_bind_or_was_never_hit(ask):
    assert "moved to line" in ask(f"break {line_of('block b4:')}")
    assert "No source file named other.cl" in ask("break other.cl:3")
    assert "outside the launch" in ask("workitem 8,0,0")
    said = ask("delete", "workitem 1", f"break {line_of('fmax')}", "run")
    assert re.fullmatch(r"Breakpoint 2 at .* was never hit for work item \(1,0,0\).*\n\[Kernel exited normally]", said)


def test_watch_and_set_var(stopped):
    said = stopped("set var %18 = 30", "set hi = 99", "delete", "watch highest[1]", "c")
    assert "Watchpoint 2: highest[1]\nOld value = 0\nNew value = 99\n" in said
    assert stopped("c", "p highest") == "$1 = {44.5, 99}"


def test_values_formats_and_memory(stopped):
    assert stopped("p/x %10") == "$1 = 0x25"
    assert stopped("p") == "$2 = 37"
    assert stopped("whatis lo").startswith("type = float")
    assert stopped("info locals").startswith("lo = inf\nhi = -inf\n%0 = 0")
    assert stopped("info args") == "No arguments."
    assert re.fullmatch(r"r0 +\{(0x\w{8}, ){7}0x\w{8}}\npc +0x\w+", stopped("info registers r0 $pc"))
    first = stopped("x/1f &samples[164]")
    second = stopped(stopped.context.again)
    assert int(second.split(":")[0], 16) == int(first.split(":")[0], 16) + 4 and second.endswith("\t47.5")
    assert stopped("x/2xh &samples[165]").endswith("\t0x0000\t0x423e")
    assert stopped("display/x %15") == "1: /x %15 = 0xa5"
    assert stopped("c").endswith("1: /x %15 = 0xe5")
    assert "1:" not in stopped("undisplay", "n").splitlines()[-1][:2]


def test_across_and_threads_cover_the_group(ask):
    ask(f"break {BARRIER}", "run")
    rows = [row.split() for row in ask("across %10").splitlines()]
    assert rows[5] == ["(0,1,1)", "20", "21", "22", "23"] and len(rows) == 16
    assert ask("across %4") == "(0,0,0) to (3,3,3)  64"
    threads = ask("info threads all").splitlines()
    assert len(threads) == 65 and threads[1].split()[:2] == ["*", "(0,0,0)"]


def test_listing_goes_forward_and_back(stopped):
    def numbers(line):
        return [int(row.split("\t")[0]) for row in stopped(line).splitlines()]

    assert numbers("list") == list(range(COMPARE - 5, COMPARE + 5))
    assert numbers("l")[0] == COMPARE + 5
    assert numbers("l -")[-1] == COMPARE + 4
    assert numbers("list 2,4") == [2, 3, 4]
    assert numbers("l -") == [1]


def test_stepi_and_disassembly_agree(stopped):
    marked = stopped("stepi").splitlines()[-1]
    assert marked.startswith("=> ")
    assert [row for row in stopped("disassemble").splitlines() if row.startswith("=>")] == [marked]
    assert stopped("x/i $pc") == marked
    assert stopped("disas/s $pc,+1").splitlines()[2] == marked


def test_calls(tmp_path):
    ask = Prompt(Session.open(*waiting_kernel(tmp_path, (21, 0))))
    call = line_of("call twice", WAITING)
    assert "twice () at" in ask("workitem 2", f"break {call}", "run", "step")
    assert re.fullmatch(rf"#0  twice \(\) at .*\n#1  .*main \(\) at .*:{call}", ask("bt"))
    assert ask("up").startswith("#1 ") and "can't go up" in ask("up")
    assert ask("down").startswith("#0 ")
    assert "main () at" in ask("finish")
    assert ask("p flag") == "$1 = {21, 42}"
    assert ask("run", "next").startswith(f"{call + 1}\t")
    assert ask("kill") == "[Kernel killed]"


def test_the_rest_of_gdbs_habits(tmp_path):
    ask = Prompt(Session.open(*waiting_kernel(tmp_path, (21, 0))))
    call = line_of("call twice", WAITING)
    assert ask("workitem 2", "start", f"advance {call}").startswith(f"{call}\t")
    assert f"line {call + 1}." in ask("break +1")
    assert ask(f"clear wait.nir:{call + 1}") == "Deleted breakpoint 1"
    assert ask("break twice", "clear twice") == "Deleted breakpoint 2"
    assert ask("clear") == "No breakpoint at this line."
    said = [ask(f"p {each}") for each in ("%1++", "%1 *= 2", "$$", "%1")]
    assert said == ["$1 = 21", "$2 = 44", "$3 = 21", "$4 = 44"]
    assert "cannot be watched" in ask("watch flag[0]++")
    assert re.search(r"#1 .*\n(.*\n)* +%1 = 44", ask("step", "bt full"))
    assert ask("frame").startswith("#0 ")
    assert "workitem" in ask("thread 2")


def test_a_fault_stops_at_its_line_and_gives_status_1(tmp_path):
    kernel, launch = waiting_kernel(tmp_path, (21,))
    done = batch(kernel, "--launch", launch, "--target=hsw", commands=["run", "p %3", "c"])
    assert "faulted [out-of-bounds]" in done.output and "on hsw" in done.output
    assert f"wait.nir:{line_of('@store_ssbo', WAITING)}\n" in done.output
    assert "$1 = 42\n[Kernel terminated by the fault]" in done.output
    assert done.exit_code == 1


def test_source_text_and_names_cannot_drive_the_terminal(tmp_path):
    kernel, launch = waiting_kernel(tmp_path, source=WAITING.replace("loop {", "loop { // \x1b[2J\x9b"))
    ask = Prompt(Session.open(kernel, launch))
    said = ask("list 14,20") + ask("\x1b]0;x\x07") + ask("break \x1b[1m.cl:3")
    assert r"\x9b" in said and not set(said) & set("\x1b\x9b\x07")


def test_a_batch_goes_on_after_a_mistake_and_its_status_is_the_last_commands():
    done = batch(NIR, "--launch", NIR_LAUNCH, commands=["brake 3", "st", "run"])
    assert "Did you mean `break`?" in done.output and "start, step, stepi" in done.output
    assert (done.output.splitlines()[-1], done.exit_code) == ("[Kernel exited normally]", 0)
    assert batch(NIR, "--launch", NIR_LAUNCH, commands=["print nothing"]).exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give KERNEL --launch"),
        ([NIR], "Give KERNEL --launch"),
        (["--simd=8", "pytest"], "need --launch"),
        (["missing.nir", "--launch", NIR_LAUNCH], "missing.nir"),
    ],
)
def test_bad_usage(arguments, message):
    done = batch(*arguments)
    assert done.exit_code == 2 and message in done.output


def test_completion(stopped):
    def completions(before, word):
        return complete(stopped.context, before, word)

    assert completions("", "ste") == ["step ", "stepi "]
    assert completions("i ", "lo") == ["locals "]
    assert completions("b ", "ma") == ["main"]
    assert completions("p 1 + ", "lo") == ["lo", "lowest"]
    assert completions("b 3 if ", "hi") == ["hi", "highest"]
    assert completions("nonsense ", "") == []


def test_every_command_has_help_and_is_in_the_manual(ask):
    manual, overview = (ROOT / "docs" / "debugging.md").read_text(), ask("help")
    for command in COMMANDS:
        usage, summary, *_ = ask(f"help {command.name}").splitlines()
        assert usage.startswith(command.usage) and summary in overview
        assert f"| `{command.name}" in manual


def test_no_line_is_an_internal_error(stopped):
    words = [command.name for command in COMMANDS if command.name not in ("run", "start", "continue", "kill")]
    pieces = ["/", "x", "i", "f", " ", ",", "-", "+", "*", "&", "0", "7", "9" * 30, "lo", "%18", "$pc", "=", " if "]
    pieces += [":", "main", "samples", "[", "]", "(", ")", "@", ".", "²", "\0", "var ", "b", "r", "1e999"]

    @settings(max_examples=400)
    @given(st.sampled_from(words), st.lists(st.sampled_from(pieces), max_size=5))
    def check(word, rest):
        if not stopped.context.session.frame:
            stopped("delete", "workitem 5,1,2", f"break {COMPARE}", "run")
        assert "internal error" not in stopped(f"{word} {''.join(rest)}")

    check()


def test_a_bug_is_said_to_be_ours_and_the_session_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(Session, "locals", lambda _: {}["planted"])
    assert run_prompt(SingleLaunch(Session.open(NIR, NIR_LAUNCH)), ["info locals", "print 7"], batch=True) == 70
    said = capsys.readouterr().out
    assert "internal error: KeyError: 'planted'" in said and "bug in irval" in said and "$1 = 7" in said


def test_a_launch_that_a_bug_ended_never_exits_normally(capsys):
    class Broken(Listener):
        def on_access(self, access):
            raise KeyError("planted")

    session = Session.open(NIR, NIR_LAUNCH)
    session._execution.job.listeners.append(Broken())
    assert run_prompt(SingleLaunch(session), ["run", "continue"], batch=True) == 70
    assert capsys.readouterr().out.count("internal error: KeyError") == 2
    with pytest.raises(KeyError):
        session.detach()
