"""What the commands do to users' files, and what they let reach a terminal. Each case is a line of shell."""

import json
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from irval.errors import InputError
from irval.files import check_binary_output, is_same_output, replacing, write_together
from irval.launch.results import save_results

EXAMPLES = Path(__file__).parents[2] / "examples"
SHADER = (EXAMPLES / "valid.nir").read_text()
REDUCE = "irval reduce k.nir --test 'grep -q fadd'"


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "k.nir").write_text(SHADER)

    def run(line):
        script = f'irval() {{ {shlex.quote(sys.executable)} -m irval "$@"; }}; {line}'
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True)

    return run


@pytest.mark.parametrize("output", ["/dev/stdout >>log", "- >>log", "/dev/fd/3 3>>log", "link >>log"])
def test_a_stream_is_added_to_once(shell, tmp_path, output):
    assert shell(f"ln -s /dev/stdout link; echo kept >log; {REDUCE} --max-tests 4 -o {output}").returncode == 0
    log = (tmp_path / "log").read_text()
    assert log.startswith("kept\n")
    assert log.count("impl main") == 1


@pytest.mark.parametrize(
    "line",
    [
        "irval compile - -o k.nir <k.nir",
        "irval compile k.nir -o - >>k.nir",
        "ln k.nir same; irval compile k.nir --raw same",
        "irval reduce - --test true -o k.nir <k.nir",
        "cp k.nir a.nir; irval reduce a.nir --shell --test 'cmp {} \"k.nir\"' -o k.nir",
        "cp k.nir a.nir; chmod a-w k.nir; irval compile a.nir -o k.nir",
    ],
)
def test_a_file_that_is_needed_or_protected_is_not_replaced(shell, tmp_path, line):
    done = shell(line)
    assert (done.returncode, (tmp_path / "k.nir").read_text()) == (2, SHADER)
    assert b"cannot write" in done.stderr


@pytest.mark.parametrize(("text", "name"), [("#!/bin/sh", "helper"), ("x = 1", "helper.py")])
def test_a_script_that_the_test_may_call_is_not_replaced(shell, text, name):
    assert b"it is a program" in shell(f"echo '{text}' >{name}; {REDUCE} -o {name}").stderr


def test_an_archive_is_whole_on_a_stream_that_appends(tmp_path):
    with open(tmp_path / "out.npz", "ab") as file:
        save_results(f"/dev/fd/{file.fileno()}", {"a": np.arange(3)})
    with np.load(tmp_path / "out.npz") as archive:
        assert list(archive["a"]) == [0, 1, 2]


@pytest.mark.parametrize("name", ["", "loop", "/dev/fd/" + "9" * 20])
def test_a_name_that_leads_to_no_file_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.symlink("loop", "loop")
    with pytest.raises(InputError, match="cannot write"):
        write_together({name: b""})


def test_two_outputs_do_not_share_a_file(shell):
    assert b"also the other output" in shell("irval compile k.nir -o out --raw - >out").stderr
    assert not is_same_output(os.devnull, os.devnull)


def test_a_binary_does_not_go_to_a_terminal():
    leader, follower = os.openpty()
    with open(leader), open(follower), pytest.raises(InputError, match="terminal"):
        check_binary_output(f"/dev/fd/{follower}")


def test_reducing_again_keeps_only_a_better_result(shell, tmp_path):
    shell(f"{REDUCE} -o best.nir")
    best = (tmp_path / "best.nir").read_text()
    again = shell(f"{REDUCE} -o best.nir --max-tests 1")
    assert (tmp_path / "best.nir").read_text() == best
    assert b"kept best.nir" in again.stderr
    assert b"fsqrt" in again.stdout
    shell("irval reduce k.nir --test 'grep -q fsqrt' -o best.nir --max-tests 1")
    assert "fsqrt" in (tmp_path / "best.nir").read_text()


def test_a_binary_on_standard_output_has_no_text_in_it(shell, tmp_path):
    done = shell("irval compile k.nir -o k.zebin; irval compile k.nir -o - --stats")
    assert done.stdout == (tmp_path / "k.zebin").read_bytes()
    assert b"instructions" in done.stderr
    assert not (tmp_path / "-").exists()


def test_the_draft_of_a_private_file_is_private(tmp_path):
    path = tmp_path / "private"
    path.touch(0o640)
    with replacing(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (0o640, b"new")


def test_no_file_is_replaced_unless_all_can_be(tmp_path):
    (tmp_path / "first").write_bytes(b"old")
    with pytest.raises(InputError, match="No space left"):
        write_together({str(tmp_path / "first"): b"new", "/dev/full": b"new"})
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("first", b"old")]


def test_sigterm_leaves_no_draft_and_still_ends_the_process(tmp_path):
    program = (
        "import signal; from irval.cli.signals import ending_by_exception; from irval.files import replacing\n"
        "with ending_by_exception(), replacing('out'): signal.raise_signal(signal.SIGTERM)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (-signal.SIGTERM, b"", [])


@pytest.mark.parametrize("words", ["fmt k.nir NAME", "--NAME", "check --NAME", "compile k.nir -o NAME/x"])
def test_a_usage_error_repeats_no_control_character(shell, words):
    done = shell("irval " + words.replace("NAME", "'a\x1b]0;x\x07\nforged'"))
    assert done.returncode == 2
    assert not any(part in done.stderr for part in (b"\x1b", b"\x07", b"\nforged"))


def test_sarif_fingerprints_outlast_moved_lines_and_tell_findings_apart(shell, tmp_path):
    def results():
        return json.loads(shell("irval check --format sarif b.nir").stdout)["runs"][0]["results"]

    path = Path(shutil.copy(EXAMPLES / "broken.nir", tmp_path / "b.nir"))
    path.write_text(path.read_text() * 2)
    before = results()
    path.write_text("\n\n" + path.read_text().replace("%", "%1"))
    fingerprints = [result["partialFingerprints"] for result in before]
    assert [result["partialFingerprints"] for result in results()] == fingerprints
    assert len(set(map(str, fingerprints))) == 6
    regions = [result["locations"][0]["physicalLocation"]["region"] for result in before]
    assert all(region["endLine"] == region["startLine"] for region in regions)


@pytest.mark.parametrize(
    "words",
    [
        "disasm NAME",
        "diff NAME@2 NAME",
        "run NAME --launch launch-nir.json --max-steps 60",
        "debug NAME --launch launch-nir.json --batch -ex start -ex bt -ex 'break 9999' -ex 'break 30' -ex 'info break'",
    ],
)
def test_a_newline_in_a_name_starts_no_line(shell, tmp_path, words):
    shutil.copytree(EXAMPLES / "minmax", tmp_path, dirs_exist_ok=True)
    (tmp_path / "minmax.nir").rename(tmp_path / "a\nforged.nir")
    done = shell("irval " + words.replace("NAME", "'a\nforged.nir'") + " 2>&1")
    assert rb"a\nforged.nir" in done.stdout
    assert b"\nforged" not in done.stdout
