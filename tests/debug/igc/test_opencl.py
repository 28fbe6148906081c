"""The session on what Intel's compiler builds: its DWARF, its calls, and its locations that go stale."""

import shutil
import subprocess
import threading

import attrs
import numpy as np
import pytest

from irval.backend_gen.binary import write_zebin
from irval.debug import DebugError, Session
from irval.debug.frames import FrameReader
from irval.device import KernelFault, Local, load_kernel, make_launch, run
from irval.launch.events import Listener
from irval.launch.faults import FaultKind
from tests.debug.support import KERNELS, built, flow, flow_launch, line, stop_at, texts, types

each_target = pytest.mark.parametrize("target", ["bdw", "skl"])


@pytest.fixture(autouse=True)
def _needs_ocloc(program):
    program("ocloc")


def test_values_print_by_type():
    session = stop_at(types(), 13, "store")
    assert {value.name: value.text for value in session.locals() if value.name != "row"} == {
        "i": "13",
        "lid": "1",
        "n": "{pos = {1.5, 13}, tag = 97 'a', weight = <not yet set>, next = <not yet set>}",
        "a": "{13, 14, 15}",
        "colour": "GREEN",
        "odd": "true",
        "x": "46",
        "tile": "{{12, 13, 14, 15, 16, 17}, {18, 19, 20, 21, 22, 23}}",
    }
    assert [value.name for value in session.arguments()] == ["out", "spare", "scale"]
    assert texts(session, "*row@2", "spare[3]", "row == &tile[1][0]", "n.pos.y") == ["{18, 19}", "-3", "true", "13"]


def test_nothing_is_set_at_the_start_but_the_arguments():
    session = stop_at(types(), 13, "first")
    assert {value.text for value in session.locals()} == {"<not yet set>"}
    assert texts(session, "scale") == ["2.5"]


def test_real_calls_unwind_and_return_values():
    session = stop_at(types(), 5, "twice")
    frames = [(frame.function, frame.line) for frame in session.backtrace()]
    assert frames == [
        (name, line("types.cl", label))
        for name, label in zip(("twice", "outer", "types"), ("twice", "outer", "call"), strict=True)
    ]
    session.select_frame(1)
    assert texts(session, "v", "*p", "q") == ["5", "6", "<not yet set>"]
    stop = session.finish()
    assert (stop.frame.function, stop.returned.data) == ("types", 16)
    assert session.next().frame.line == line("types.cl", "again")


def test_a_new_call_does_not_show_what_the_last_one_left_in_its_frame():
    session = stop_at(types(), 5, "again")
    assert session.step().frame.function == "twice"
    assert texts(session, "v", "r") == ["3", "<not yet set>"]


def test_no_instruction_of_a_call_shows_its_callers_bits():
    session = stop_at(types(), 5, "again")
    shown = set()
    while (frame := session.step_instruction().frame).line != line("types.cl", "store"):
        assert session.backtrace()[-1].function == "types"
        if frame.function == "twice":
            shown.add(session.evaluate("v").text)
    assert shown == {"<not yet set>", "3", "<gone: the function is returning>"}


def test_stepping_passes_a_barrier_and_its_built_in_routine():
    session = stop_at(types(), 11, "barrier")
    assert session.step().frame.line == line("types.cl", "call")
    assert [value.data for value in session.across("tile[0][0] + lid").values()] == list(range(12))


def test_a_changed_variable_changes_the_result():
    session = stop_at(types(), 2, "store")
    session.evaluate("x = x + 1000")
    session.evaluate("odd = true")
    plain = types().detach()["args0"]
    assert (session.detach()["args0"] - plain).tolist() == [0, 0, 1001] + [0] * 21


def test_a_watchpoint_on_local_memory_finds_the_other_work_item_that_writes():
    session = stop_at(types(), 0, "first")
    session.add_watchpoint("tile[1][2]")
    stop = session.resume()
    assert (stop.work_item, stop.new.data) == ((8, 0, 0), 8)


@each_target
def test_arguments_stay_true_after_their_address_registers_are_reused(target):
    session = stop_at(flow(target), 5, "last")
    assert texts(session, "early", "once", "small", "wide", "dead") == ["0.1", "0.2", "200 '\\310'", "0.1", "-1"]


def test_a_variable_whose_place_is_lost_says_so():
    kernel = built("flow.cl")
    # With no base address in the payload, no address arithmetic can be followed.
    arguments = [each for each in kernel.info.payload_arguments if each.arg_type != "private_base_stateless"]
    session = flow()
    session._program.kernel = attrs.evolve(kernel.info, payload_arguments=tuple(arguments))
    session._frames = FrameReader(session._program)
    session._reset()
    assert texts(stop_at(session, 5, "last"), "early") == ["<unknown: its address register was reused>"]


@each_target
def test_a_loop_body_does_not_show_the_last_iterations_variables(target):
    session = stop_at(flow(target), 0, "op")
    session.add_breakpoint(line("flow.cl", "op"))
    session.resume()
    assert texts(session, "pc", "op") == ["1", "<not yet set>"]
    session.step_instruction()
    assert texts(session, "pc", "op") == ["1", "<not yet set>"]
    session.next()
    assert texts(session, "op") == ["1"]


def unset(target):
    return Session(built("unset.cl", target), make_launch(local=(4, 1, 1), args=[np.zeros(4, np.int32)]))


@each_target
@pytest.mark.parametrize("item", [0, 1])
def test_a_variable_with_no_initialiser_is_unset_in_each_iteration_of_its_own_loop(target, item):
    session, seen = stop_at(unset(target), item, "inner"), []
    session.add_breakpoint(line("unset.cl", "inner"))
    while session.is_running:
        seen.append([session.evaluate(name).data for name in ("some", "sum")])
        session.resume()
    assert seen == [[None if (k + item) % 2 else k + 10, k if j else None] for k in range(4) for j in range(2)]


@each_target
def test_storing_one_component_leaves_the_others_unset(target):
    session = stop_at(unset(target), 3, "last")
    assert [session.evaluate(name).data for name in "vcd"] == [[None, 2, None, 3], [None, 7], [0.5, None]]


def test_next_instruction_passes_over_a_call():
    session, functions = stop_at(types(), 5, "again"), set()
    while (frame := session.next_instruction().frame).line != line("types.cl", "store"):
        functions.add(frame.function)
    assert functions == {"types"}


def test_until_leaves_a_loop():
    session = stop_at(flow(), 0, "after")
    assert session.until().frame.line == line("flow.cl", "spin")


@each_target
@pytest.mark.parametrize(("item", "hits"), [(0, 1), (1, 1), (2, 2), (3, 0), (7, 2)])
def test_a_line_that_several_paths_reach_is_hit_on_each(target, item, hits):
    session = flow(target)
    session.select((item, 0, 0))
    session.add_breakpoint(line("flow.cl", "after"))
    stop = session.run()
    while not stop.is_final:
        stop = session.resume()
    assert session.breakpoints[0].hits == hits
    assert session.outputs()["args0"].tolist() == run(built("flow.cl", target), flow_launch())["args0"].tolist()


@each_target
def test_stepping_follows_the_branch_that_the_work_item_takes(target):
    session = flow(target)
    session.select((3, 0, 0))
    stop, lines = session.start(), []
    while not stop.is_final:
        lines.append(stop.frame.line)
        stop = session.step()
    assert lines == [3, 4, 5, 6, 7, 8, 36]


def test_a_bare_break_has_code_of_its_own():
    assert flow().add_breakpoint(line("flow.cl", "bare")).notice is None


def test_a_fault_stops_at_its_line_and_then_ends_the_kernel():
    session = flow(dead=-2)
    stop = session.run()
    assert (stop.reason, stop.frame.line) == ("fault", line("flow.cl", "last"))
    assert stop.fault.kind is FaultKind.OUT_OF_BOUNDS
    assert texts(session, "i", "dead") == [str(stop.work_item[0]), "-2"]
    assert session.step().reason == "terminated"
    with pytest.raises(KernelFault):
        session.detach()


def test_a_kernel_past_its_step_limit_stops_in_the_work_item_that_loops():
    stop = flow(dead=9, max_steps=1500).run()
    assert (stop.fault.kind, stop.work_item) == (FaultKind.STEP_LIMIT, (9, 0, 0))


def test_a_kernel_that_hangs_is_interrupted_from_another_thread():
    session = flow(dead=9, max_steps=None)
    stores = []

    class Interrupter(Listener):
        reads = False

        def on_access(self, access):
            stores.append(access.instruction)
            if len(stores) == 1000:
                threading.Thread(target=session.interrupt).start()

    session._execution.job.listeners.append(Interrupter())
    session.interrupt()  # Nothing runs yet, so this is forgotten.
    stop = session.run()
    assert (stop.reason, stop.work_item) == ("interrupt", (9, 0, 0))
    assert stop.frame.line - line("flow.cl", "spin") in (0, 1)
    session.evaluate("dead = -1")
    assert session.resume().reason == "exited"


def test_an_optimised_build_shows_no_value_from_a_register(program, tmp_path):
    command = [program("ocloc"), "compile", "-q", "-file", KERNELS / "flow.cl", "-device", "skl", "--format", "zebin"]
    subprocess.run([*command, "-options", "-g", "-output", "k.zebin", "-output_no_suffix"], cwd=tmp_path, check=True)
    session = Session.open(tmp_path / "k.zebin", flow_launch())
    assert "-cl-opt-disable" in session.notices[-1]
    assert texts(stop_at(session, 3, "early"), "i") == ["<optimized out>"]


def test_the_source_is_found_beside_a_binary_that_has_moved(tmp_path):
    (tmp_path / "build").mkdir()
    source = shutil.copy(KERNELS / "flow.cl", tmp_path / "build")
    binary = load_kernel(source, debug=True).binary
    only_dwarf = tuple(section for section in binary.debug if "irval" not in section.name)  # As ocloc writes it.
    (tmp_path / "k.zebin").write_bytes(write_zebin(attrs.evolve(binary, debug=only_dwarf)))
    shutil.rmtree(tmp_path / "build")
    lost = Session.open(tmp_path / "k.zebin", flow_launch())
    assert "flow.cl was not found, or has changed. Put the one" in lost.notices[0]
    with pytest.raises(DebugError, match="was not found"):
        lost.source()
    shutil.copy(KERNELS / "flow.cl", tmp_path)
    assert Session.open(tmp_path / "k.zebin", flow_launch()).start().frame.path == str(tmp_path / "flow.cl")


def test_a_file_with_constant_data_and_several_kernels_has_lines_and_variables(tmp_path):
    (tmp_path / "k.cl").write_text(
        "__constant short TABLE[3] = {5, -6, 7};\n"
        "__kernel void other(__global int *out) { *out = 1; }\n"
        "__kernel void wanted(__global int *out)\n{\n"
        "    int sums[8] = {0};\n"
        "    sums[2] = TABLE[get_global_id(0)];\n"
        "    *out = sums[2];\n}\n"
    )
    session = Session.open(tmp_path / "k.cl", make_launch(kernel="wanted", local=(2, 1, 1), args=[np.zeros(1, "i4")]))
    session.add_breakpoint(7, "sums[2] < 0")
    assert session.run().work_item == (1, 0, 0)
    assert texts(session, "sums", "TABLE") == ["{0, 0, -6, 0, 0, 0, 0, 0}", "{5, -6, 7}"]


@pytest.mark.parametrize(("target", "function"), [("skl", ""), ("bdw", "same")])
def test_variables_whose_addresses_are_spilled_are_found(tmp_path, target, function):
    names = [f"v{n}" for n in range(64)]
    body = "".join(f"    int {name} = {'v0' if n else 'get_global_id(0)'} + {n};\n" for n, name in enumerate(names))
    (tmp_path / "many.cl").write_text(
        "int same(int n) { return n; } "
        f"__kernel void many(__global int *out, int a, int b, __local int *c)\n{{\n{body}"
        f"    *out = {function}({' + '.join(names)});\n}}\n"
    )
    launch = make_launch(local=(4, 1, 1), args=[np.zeros(1, np.int32), np.int32(7), np.int32(8), Local(4)])
    session = Session.open(tmp_path / "many.cl", launch, target=target)
    session.select((3, 0, 0))
    session.add_breakpoint(len(names) + 3)
    session.run()
    assert session._execution.job.scratch_buffer is not None
    assert [value.data for value in session.locals()] == [3 + n for n in range(len(names))]
    assert texts(session, "a", "b") == ["7", "8"]
