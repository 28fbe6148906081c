"""The debugger shows no value that the kernel has not defined, and no line or text that is not the kernel's."""

import subprocess
from collections import defaultdict

import attrs
import numpy as np
import pytest

from irval.backend_gen.binary import write_zebin
from irval.backend_gen.binary.dwarf import write_dwarf
from irval.backend_gen.binary.dwarf.model import DebugInfo, LineRow
from irval.backend_gen.listing import list_kernel
from irval.debug import DebugError, Session
from irval.debug.symbols.locations import find_file
from irval.debug.symbols.program import Program
from irval.device import KernelFault, load_kernel, make_launch, run
from irval.errors import InputError
from tests.debug.support import KERNELS, TARGETS, built, line, stop_at, texts

UNSET = "<not yet set>"
HEADER = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 4, 1, 1\ndecl_function main () (entrypoint)\n"
CALLS = f"""{HEADER}decl_function f (32)
impl main {{
    32 %0 = load_const (0)
    32 %1 = load_const (1)
    call f %0
    loop {{
        32 %2 = @ssbo_atomic (%0, %0, %1) (atomic_op=iadd)
        call f %2
        32 %3 = load_const (4)
        1 %4 = uge %2, %3
        if %4 {{
            break
        }}
    }}
}}
impl f {{
    decl_var function_temp int t
    decl_var function_temp int kept
    loop {{
        32 %0 = deref_var &t (function_temp int)
        32 %1 = @load_deref (%0)
        32 %2 = @load_param (param_idx=0)
        32 %3 = iadd %1, %2
        32 %4 = undefined
        32 %5 = @load_local_invocation_index
        1 %6 = ieq %5, %2
        32 %7 = bcsel %6, %5, %4
        @store_deref (%0, %2) (wrmask=x)
        break
    }}
}}
"""
JUMPS = f"""{HEADER}impl main {{
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (1)
    32 %2 = load_const (2)
    1 %3 = ieq %0, %1
    if %3 {{
        return
    }}
    loop {{
        1 %4 = ieq %0, %2
        if %4 {{
            break
        }}
        1 %5 = ult %0, %1
        if %5 {{
            halt
        }}
        break
    }}
    return
}}
"""
UNKNOWN = f"""{HEADER}impl main {{
    block b0:
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (0)
    32 %2 = load_const (2)
    32 %3 = undefined
    1 %4 = ult %0, %2
    32 %5 = bcsel %4, %0, %3
    1 %6 = ieq %5, %1
    if %6 {{
        block b1:
    }} else {{
        block b2:
    }}
    block b3:
    32 %7 = phi b1: %1, b2: %2
    32 %8 = ishl %0, %2
    32 %9 = @load_ssbo (%1, %8) (access=speculatable, align_mul=4, align_offset=0)
    32 %10 = iadd %9, %2
    32 %11 = iand %10, %1
}}
"""
STORE = "@store_ssbo (%1, %0, %1) (wrmask=x)"
FAULTY = f"{HEADER}impl main {{\n32 %0 = load_const (0)\n32 %1 = load_const (64)\n{STORE}\n}}\n"


def nir_launch():
    return make_launch(groups=(1, 1, 1), ssbo={0: np.zeros(1, np.int32)})


def opencl(name, *arguments, size=8, target="skl"):
    return Session(built(name, target), make_launch(groups=(1, 1, 1), local=(size, 1, 1), args=arguments))


def arrivals(session, lines):
    """The work items that stop at each line."""
    for number in lines:
        assert session.add_breakpoint(number).notice is None
    found, stop = defaultdict(list), session.run()
    while not stop.is_final:
        found[stop.frame.line].append(stop.work_item[0])
        stop = session.resume()
    return {number: sorted(items) for number, items in found.items()}


@pytest.mark.parametrize("target", TARGETS)
def test_a_nir_local_starts_each_call_unset(tmp_path, target):
    (tmp_path / "k.nir").write_text(CALLS)
    session = Session.open(tmp_path / "k.nir", nir_launch(), target=target)
    session.select((0, 0, 0))
    session.add_breakpoint(CALLS.splitlines().index("        @store_deref (%0, %2) (wrmask=x)") + 1)
    session.run()
    for argument, picked in ("0", "0"), ("0", "0"), ("4", UNSET):
        assert texts(session, "t", "%1", "%2", "%3", "%4", "%7") == [UNSET, UNSET, argument, UNSET, UNSET, picked]
        session.resume()


@pytest.mark.parametrize("target", TARGETS)
def test_a_phi_after_an_unset_condition_and_a_load_out_of_bounds_have_no_value(tmp_path, target):
    (tmp_path / "k.nir").write_text(UNKNOWN)
    session = Session.open(tmp_path / "k.nir", nir_launch(), target=target)
    session.add_breakpoint(len(UNKNOWN.splitlines()) - 1)
    session.run()
    shown = {name: [value.text for value in session.across(name).values()] for name in ("%7", "%10")}
    assert shown == {"%7": ["0", "2", UNSET, UNSET], "%10": ["2", UNSET, UNSET, UNSET]}


@pytest.mark.parametrize("target", ["bdw", "skl"])
def test_what_is_computed_from_an_unset_value_is_unset(program, target):
    program("ocloc")
    session = stop_at(opencl("derived.cl", np.zeros(8, np.int32), np.zeros(8, np.int32), target=target), 1, "repeated")
    for label in "repeated", "last":
        session.add_breakpoint(line("derived.cl", label), temporary=True)
    assert session.resume().frame.line == line("derived.cl", "repeated")
    assert texts(session, "n", "t") == ["1", UNSET]
    session.resume()
    always = {"ignored": "1", "masked": "1", "swapped.x": "1 '\\001'", "other.n": "1", "exchanged": "4", "first": "9"}
    always |= {"rounds": "2", "sure": "7", "wave.x": "1", "third.x": "33", "saved.s0": "4"}
    assert dict(zip(always, texts(session, *always), strict=True)) == always
    never = ["copy", "by_unset", "wild", "swapped.y", "other.c", "counter", "again", "carried"]
    never += ["beside", "wave.y", "third.y", "repeated", "endless"]
    assert [name for name in never if texts(session, name) != [UNSET]] == []
    set_in = dict.fromkeys(
        ["sum", "root", "ratio", "quotient", "called", "picked", "less", "either", "both", "split"], (1, 3, 5, 7)
    )
    set_in |= {"element": (0, 1, 4, 5), "neighbour": (0, 2, 4, 6), "far": (0, 2, 4, 6)}
    for name, items in set_in.items():
        assert tuple(x for (x, _, _), value in session.across(name).items() if value.text != UNSET) == items, name
    session.evaluate("copy = 3")
    assert texts(session, "copy") == ["3"]


def test_padded_data_reads_true_in_a_kernel_that_never_asks_for_its_id(program):
    program("ocloc")
    points = np.arange(8, dtype=np.float32)
    session = stop_at(opencl("padded.cl", points, np.ones(2, np.int32), size=1), 0, "last")
    item = "{c = 7 '\\a', n = 8, v = {9, 10, 11}, s = 12}"
    expected = {"items[1]": item, "item": item, "grid[1]": "{{7, 8, 9}, {10, 11, 12}}", "either[1].l": "515"}
    expected |= {"*rows[0]": "30", "inner[1]": "{4, 5, 6}", "scale": "2.5", "i": "1"}
    expected |= dict.fromkeys(["points[1]", "mine[1]", "near[1]"], "{4, 5, 6}")
    assert dict(zip(expected, texts(session, *expected), strict=True)) == expected


@pytest.mark.parametrize("target", TARGETS)
def test_a_nir_jump_stops_those_that_reach_it(tmp_path, target):
    (tmp_path / "k.nir").write_text(JUMPS)
    expected = {10: [1], 15: [2], 19: [0], 21: [3], 23: [2, 3]}
    assert arrivals(Session.open(tmp_path / "k.nir", nir_launch(), target=target), expected) == expected


def test_an_opencl_jump_stops_those_that_reach_it(program):
    program("ocloc")
    expected = {3: [3], 9: [1], 12: [0, 2, 3], 14: [4, 5, 6], 16: [7], 20: [0, 2, 3, 4], 22: [0, 3]}
    expected[30] = [0, 2, 3, 4, 5, 6, 7]
    assert arrivals(opencl("jumps.cl", np.zeros(8, np.int32)), expected) == expected


def test_a_jump_that_ocloc_folded_is_refused_and_the_text_is_called_unverified(program, tmp_path):
    options = ["-device", "skl", "--format", "zebin", "-options", "-g -cl-opt-disable", "-output_no_suffix"]
    command = [program("ocloc"), "compile", "-file", "jumps.cl", *options, "-out_dir", tmp_path, "-output", "k"]
    subprocess.run(command, cwd=KERNELS, check=True, capture_output=True)
    (tmp_path / "jumps.cl").write_text((KERNELS / "jumps.cl").read_text())
    launch = make_launch(groups=(1, 1, 1), local=(8, 1, 1), args=[np.zeros(8, np.int32)])
    session = Session.open(tmp_path / "k", launch)
    for number in 9, 12, 14, 16, 22:
        with pytest.raises(DebugError, match="has no code of its own"):
            session.add_breakpoint(number)
    assert "may not be what was built" in session.notices[0]
    assert not session.source().is_verified


@pytest.fixture
def zebin_of(tmp_path):
    def build(text, debug):
        (tmp_path / "k.nir").write_text(text)
        (tmp_path / "k.zebin").write_bytes(write_zebin(load_kernel(tmp_path / "k.nir", debug=debug).binary))
        return tmp_path / "k.zebin"

    return build


def test_a_debug_build_shows_its_own_text_after_the_file_is_edited(tmp_path, zebin_of):
    zebin, path = zebin_of(FAULTY, debug=True), tmp_path / "k.nir"
    assert Session.open(zebin, nir_launch()).source().path == str(path)
    path.write_text(FAULTY.replace("store_ssbo", "edited"))
    kernel = load_kernel(zebin)
    listing = Session(kernel, nir_launch()).source(7, 0, 1)
    assert (listing.lines[0].text, listing.path, listing.is_verified) == (STORE, None, True)
    assert STORE in list_kernel(kernel.binary, kernel.info, source=True)
    with pytest.raises(KernelFault, match="store_ssbo"):
        run(kernel, nir_launch())


def test_a_plain_build_holds_no_text_and_shows_only_a_file_that_matches(tmp_path, zebin_of):
    zebin = zebin_of(FAULTY, debug=False)
    assert b"store_ssbo" not in zebin.read_bytes()
    kernel = load_kernel(zebin)
    assert STORE in list_kernel(kernel.binary, kernel.info, source=True)
    (tmp_path / "k.nir").write_text(FAULTY.replace("(64)", "(0)"))
    assert STORE not in list_kernel(kernel.binary, kernel.info, source=True)
    with pytest.raises(DebugError, match="not found, or has changed"):
        Session(kernel, nir_launch()).source()
    with pytest.raises(KernelFault, match=r"k\.nir:7$"):
        run(kernel, nir_launch())


def test_a_debug_build_holds_nothing_else_of_a_log(zebin_of):
    lines = FAULTY.splitlines()
    log = ["app: secret before", *lines[:5], "[app] secret among them", *lines[5:], "app: secret after"]
    data = zebin_of("\n".join(log), debug=True).read_bytes()
    assert STORE.encode() in data
    assert b"secret" not in data


def test_a_run_quotes_its_line_from_a_log_with_prefixes(tmp_path):
    (tmp_path / "k.log").write_text("".join(f"MESA: info: {line}\n" for line in FAULTY.splitlines()))
    with pytest.raises(KernelFault, match=r"k\.log:7: @store_ssbo"):
        run(load_kernel(tmp_path / "k.log"), nir_launch())


def test_a_kernel_whose_file_has_changed_is_not_rebuilt_from_it(tmp_path):
    (path := tmp_path / "k.nir").write_text(JUMPS)
    kernel = load_kernel(path)
    path.write_text(JUMPS.replace("ult", "uge"))
    with pytest.raises(InputError, match="changed since it was loaded"):
        Session(kernel, nir_launch())


def test_a_name_that_fits_two_files_is_refused():
    files = ("/src/x/h.h", "/src/y/h.h", "/src/x/k.cl", "/src/k.cl")
    rows = tuple(LineRow(address=16 * index, file=file, line=1) for index, file in enumerate(files))
    binary = built("walk.nir").binary
    binary = attrs.evolve(binary, debug=write_dwarf(DebugInfo("k.cl", "/src", 64, rows, ())))
    program = Program(binary, binary.kernel())
    assert [find_file(program, name) for name in ("y/h.h", "k.cl")] == ["/src/y/h.h", "/src/k.cl"]
    with pytest.raises(DebugError, match=r"Several source files are named h\.h: x/h\.h, y/h\.h"):
        find_file(program, "h.h")


def test_a_buffer_of_records_shows_its_fields():
    records = np.zeros(40, [("id", "<i2"), ("at", "<f2", (1,))])
    records[1] = 3, [1.5]
    launch = make_launch(groups=(2, 1, 1), ssbo={0: records})
    session = Session(built("walk.nir"), launch)
    assert texts(session, f"{launch.buffers[0].name}[1]") == ["{id = 3, at = {1.5}}"]
