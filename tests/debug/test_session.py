"""The session on NIR: breakpoints, stepping, work items, watchpoints and memory."""

import attrs
import pytest

from irval.backend_gen.binary import write_zebin
from irval.debug import DebugError, Session
from irval.device import load_kernel
from irval.launch.events import Listener
from tests.debug.support import KERNELS, TARGETS, built, line, stop_at, texts, walk, walk_launch, walk_result


def at(label):
    return line("walk.nir", label)


def stops(session):
    found = [session.run()]
    while not found[-1].is_final:
        found.append(session.resume())
    return found


@pytest.mark.parametrize("target", TARGETS)
def test_a_breakpoint_stops_each_work_item_whose_lane_is_live(target, capsys):
    session = walk(target)
    session.add_breakpoint(f"walk.nir:{at('odd')}")
    *hits, end = stops(session)
    assert sorted(stop.work_item[0] for stop in hits) == list(range(1, 40, 2))
    assert [stop.breakpoint.hits for stop in hits] == list(range(1, 21))
    assert (end.reason, end.notices) == ("exited", ())
    assert session.outputs()["ssbo0"].tolist() == walk_result()
    assert capsys.readouterr() == ("", "")


def test_a_condition_is_tested_for_each_work_item():
    session = walk()
    session.add_breakpoint(at("store"), "%16 < 2 && $group_id.x == 1")
    assert [stop.work_item for stop in stops(session)] == [(38, 0, 0), (39, 0, 0), None]


def test_a_condition_that_cannot_be_tested_stops_and_says_so():
    session = walk()
    session.add_breakpoint(at("call"), "half > 1")
    stop = session.run()
    assert stop.work_item == (0, 0, 0)
    assert "could not be tested" in stop.notices[0]
    assert "not yet set" in stop.notices[0]


def test_breakpoints_can_be_temporary_disabled_and_deleted():
    session = walk()
    once, off, gone = (session.add_breakpoint(at(label), temporary=label == "odd") for label in ("odd", "even", "call"))
    session.change_breakpoint(off.number, enabled=False)
    session.delete_breakpoint(gone.number)
    assert [stop.breakpoint and stop.breakpoint.number for stop in stops(session)] == [once.number, None]
    session.change_breakpoint(off.number, enabled=True, condition="%0 == 4")
    assert [stop.work_item for stop in stops(session)] == [(4, 0, 0), (24, 0, 0), None]
    with pytest.raises(DebugError, match=r"No breakpoint number 3. The breakpoints are: 2"):
        session.delete_breakpoint(gone.number)


def test_a_front_end_may_number_breakpoints_itself():
    session = walk()
    assert [session.add_breakpoint("main", number=7).number, session.add_watchpoint("ssbo0").number] == [7, 8]
    with pytest.raises(DebugError, match="7 is not free"):
        session.add_breakpoint("square", number=7)


def test_a_breakpoint_that_was_never_hit_says_so_at_exit():
    session = walk()
    session.select((4, 0, 0))
    session.add_breakpoint(at("odd"))
    session.add_breakpoint(at("even"), "%0 > 4")
    missed, false = session.run().notices
    assert f"walk.nir:{at('odd')} was never hit for work item (4,0,0): it did not get there" in missed
    assert "the condition `%0 > 4` was never true" in false


def test_hits_of_other_work_items_do_not_hide_that_the_chosen_one_had_none():
    session = walk()
    session.add_breakpoint(at("even"))
    assert session.run().work_item == (0, 0, 0)
    session.select((5, 0, 0))
    (notice,) = session.resume().notices
    assert "never hit for work item (5,0,0)" in notice


def test_a_breakpoint_that_was_set_too_late_does_not_claim_that_the_line_never_ran():
    session = stop_at(walk(), 5, "store")
    session.add_breakpoint(at("odd"))
    session.add_breakpoint(at("even"))
    assert ["while it was in force" in notice for notice in session.resume().notices] == [True, True]
    assert session.run().frame.line == at("odd")
    (notice,) = session.resume().notices
    assert "it did not get there; choose another" in notice


@pytest.mark.parametrize(
    ("location", "condition", "message"),
    [
        ("0", None, "numbered from 1"),
        ("other.nir:12", None, "No source file named other.nir. The kernel was built from .*walk.nir"),
        ("alk.nir:12", None, "No source file named alk.nir"),
        ("999", None, "No code at or after line 999 .* The last line with code is 47"),
        ("sqare", None, "Did you mean `square`"),
        ("*0x100000", None, "outside the kernel's code"),
        ("*3", None, "inside an instruction. The instruction starts at 0x0"),
        ("*here", None, "not an address"),
        ("square", "half > 0", 'No symbol "half" at that breakpoint. It is declared at line 11'),
        ("main", "%0 = 1", "Compare with `==`"),
        ("main", "%0 >", "syntax error"),
    ],
)
def test_a_breakpoint_that_cannot_bind_says_why(location, condition, message):
    session = walk()
    with pytest.raises(DebugError, match=message):
        session.add_breakpoint(location, condition)
    assert session.breakpoints == ()


def test_a_breakpoint_on_a_line_with_no_code_says_where_it_moved():
    moved = walk().add_breakpoint(f"{KERNELS / 'walk.nir'}:{at('even') - 2}")
    assert moved.line == at("even") - 1
    assert moved.notice.endswith(f"has no code; moved to line {moved.line}.")


def test_a_work_item_outside_the_launch_is_refused():
    with pytest.raises(DebugError, match=r"\(40,0,0\) is outside the launch.* to \(39,0,0\)"):
        walk().select((40, 0, 0))


def test_without_debug_information_addresses_and_registers_still_work():
    stripped = write_zebin(attrs.evolve(built("walk.nir").binary, debug=()))
    session = Session(load_kernel(stripped), walk_launch())
    assert "has no debug information" in session.notices[0]
    with pytest.raises(DebugError, match=r"no debug information.*compile it with -g"):
        session.add_breakpoint(at("odd"))
    second, third = (each.address for each in session.disassemble("main")[1:3])
    session.add_breakpoint(f"*{second}", temporary=True)
    assert session.run().frame.address == second
    assert session.step_instruction().frame.address == third == session.evaluate("$pc").data
    with pytest.raises(DebugError, match="use `stepi`"):
        session.step()


def test_an_optimised_build_says_that_its_values_are_gone():
    session = Session(load_kernel(write_zebin(built("walk.nir", debug=False).binary)), walk_launch())
    assert "optimised" in session.notices[0]
    assert texts(stop_at(session, 2, "store"), "%16") == ["<optimized out>"]


@pytest.mark.parametrize("target", TARGETS)
def test_values_that_are_not_set_say_so(target):
    session = stop_at(walk(target), 5, "odd")
    assert texts(session, "%9", "ssa_9", "%7", "%1", "%11", "half") == [
        "5", "5", "true", "{0, 0, 0}", "<not yet set>", "<not yet set>",
    ]  # fmt: skip
    assert texts(stop_at(session, 5, "call"), "half", "seen", "%9") == ["2.5", "<not yet set>", "<not in scope here>"]
    assert texts(stop_at(session, 6, "call"), "half", "seen") == ["<not yet set>", "{<not yet set>, 6, <not yet set>}"]
    assert session.evaluate("seen").data == [None, 6, None]
    assert {"half", "seen", "%0"} <= {value.name for value in session.locals()} - {"%9"}


def test_a_value_that_is_only_stored_or_loaded_prints_as_a_float(tmp_path):
    (tmp_path / "k.nir").write_text(
        "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 1, 1, 1\ndecl_function main () (entrypoint)\nimpl main {\n"
        "    decl_var INTERP_MODE_NONE none float lo\n"
        "    32 %0 = load_const (0x00000000)\n"
        "    32 %1 = load_const (0x7f800000)\n"
        "    32 %2 = load_const (0x40200000)\n"
        "    32 %3 = deref_var &lo (function_temp float)\n"
        "    @store_deref (%3, %1) (wrmask=x, access=none)\n"
        "    32 %4 = @load_deref (%3) (access=none)\n"
        "    @store_ssbo (%2, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)\n}\n"
    )
    session = Session.open(tmp_path / "k.nir", walk_launch())
    session.add_breakpoint(12)
    session.run()
    assert texts(session, "%0", "%1", "%2", "%4") == ["0", "inf", "2.5", "inf"]


def test_a_later_batch_does_not_show_what_an_earlier_one_left():
    session = stop_at(walk(groups=900), 20 * 899 + 5, "odd")
    assert session._execution.threads.batch.start > 0
    assert texts(session, "half", "%1") == ["<not yet set>", "{899, 0, 0}"]
    assert session.select((5, 0, 0), exclusive=False).state == "finished"
    with pytest.raises(DebugError, match=r"\(5,0,0\) has finished"):
        session.step()
    assert session.detach()["ssbo0"].tolist() == walk_result(900)


def test_choosing_another_work_item_of_a_large_launch_stops_that_one():
    session = stop_at(walk(groups=900), 1, "odd")
    assert session.select((20 * 899, 0, 0)).state == "not started"
    session.add_breakpoint(at("store"))
    assert session.resume().work_item == (20 * 899, 0, 0)


def test_step_enters_a_call_next_passes_it_and_finish_leaves_it():
    session = stop_at(walk(), 3, "call")
    assert session.next().frame.line == at("share")
    stop_at(session, 3, "call").step()
    assert [(frame.function, frame.line) for frame in session.backtrace()] == [
        ("square", at("enter")), ("main", at("call")),
    ]  # fmt: skip
    session.next(), session.next()
    assert texts(session, "%1") == ["9"]
    session.select_frame(1)
    assert texts(session, "%1", "half") == ["{0, 0, 0}", "1.5"]
    session.select_frame(0)
    stop = session.finish()
    assert (stop.reason, stop.frame.function, stop.frame.line) == ("finish", "main", at("share"))
    with pytest.raises(DebugError, match="outermost frame"):
        session.finish()


def test_next_stops_for_a_breakpoint_in_the_call():
    session = stop_at(walk(), 3, "call")
    session.add_breakpoint("square")
    stop = session.next()
    assert (stop.reason, stop.frame.line) == ("breakpoint", at("enter"))


@pytest.mark.parametrize("target", TARGETS)
def test_single_steps_cross_a_barrier_while_the_others_run(target):
    session = stop_at(walk(target), 19, "barrier")
    addresses = [session.frame.address]
    while session.frame.line != at("store"):
        addresses.append(session.step_instruction().frame.address)
    code = [each.address for each in session.disassemble(addresses[0], addresses[-1] + 1)]
    assert addresses == code
    assert texts(session, "%16") == ["0"]


def test_an_interrupt_at_any_moment_stops_a_live_work_item_at_a_line():
    class Interrupter(Listener):
        def on_access(self, access):
            if access.buffer is not session._execution.job.debug_surface:
                session.interrupt()

    session = walk(groups=1)
    session.start()
    session._execution.job.listeners.append(Interrupter())
    interrupts = 0
    while (stop := session.resume()).reason == "interrupt":
        assert stop.frame.line
        assert session.select(stop.work_item, exclusive=False).state == "live"
        interrupts += 1
    assert interrupts > 20
    assert session.outputs()["ssbo0"].tolist() == walk_result(1)


def test_an_interrupt_before_any_thread_exists_stops_the_first():
    session = walk()
    control = session._control
    prepare = control._prepare
    control._prepare = lambda *arguments: (prepare(*arguments), session.interrupt())
    stop = session.run()
    assert (stop.reason, stop.work_item) == ("interrupt", (0, 0, 0))
    assert session.detach()["ssbo0"].tolist() == walk_result()


def test_until_stops_at_a_location_or_when_the_frame_returns():
    session = stop_at(walk(), 5, "odd")
    assert session.until(at("leave")).frame.function == "square"
    assert session.until(at("even")).frame.line == at("share")
    assert session.until(at("store")).frame.line == at("store")


def test_stepping_off_the_end_says_so():
    stop = stop_at(walk(), 7, "last").step()
    assert (stop.reason, stop.notices) == ("exited", ("Work item (7,0,0) has finished.",))


def test_start_stops_at_the_first_line_and_run_begins_again():
    session = walk()
    with pytest.raises(DebugError, match="not running"):
        session.resume()
    stop = session.start()
    assert (stop.reason, stop.work_item, stop.frame.line, session.is_running) == ("start", (0, 0, 0), 12, True)
    session.evaluate("ssbo0[39] = 5")
    session.kill()
    assert (session.is_running, session.evaluate("ssbo0[39]").data) == (False, 77)
    assert session.run().reason == "exited"
    assert session.evaluate("ssbo0[0]").data == 19


def test_the_group_is_shown_with_inactive_lanes_marked():
    session = stop_at(walk(), 21, "odd")
    states = {state.id[0]: state.state for state in session.work_items()}
    assert list(states) == list(range(20, 40))
    assert (states[21], states[22]) == ("live", "inactive")
    stop_at(session, 21, "call")
    halves = {item[0]: value.text for item, value in session.across("half * 2").items()}
    assert halves == {20 + n: str(n) if n % 2 else "<not yet set>" for n in range(20)}
    with pytest.raises(DebugError, match="Did you mean `half`"):
        session.across("halt")


def test_another_work_item_can_be_inspected_and_stepped_without_being_chosen():
    session = stop_at(walk(), 1, "call")
    session.select((14, 0, 0), exclusive=False)
    assert (session.chosen, texts(session, "%0")) == ((1, 0, 0), ["14"])
    assert session.next().work_item == (14, 0, 0)


def test_choosing_a_work_item_at_a_breakpoint_does_not_stop_it_there_again():
    session = walk()
    session.add_breakpoint(at("call"))
    session.run()
    assert session.select((3, 0, 0)).frame.line == at("call")
    assert session.resume().reason == "exited"


def test_a_watchpoint_names_the_work_item_that_wrote():
    session = walk()
    session.add_watchpoint("ssbo0[23]")
    for _ in range(2):
        change, end = stops(session)
        assert (change.reason, change.work_item, change.old.data, change.new.data) == ("watchpoint", (23, 0, 0), 77, 16)
        assert (change.frame.line, change.notices) == (at("store"), ())
        assert end.reason == "exited"


def test_a_watchpoint_on_a_variable_sees_it_set_and_ends_with_its_work_item():
    session = walk()
    session.select((0, 0, 0))
    session.start()
    session.add_watchpoint("seen[1]")
    stop = session.resume()
    assert (stop.old.text, stop.new.text) == ("<not yet set>", "0")
    assert "is deleted" in session.resume().notices[0]
    assert session.breakpoints == ()


@pytest.mark.parametrize("expression", ["%0 + 1", "$r5", "%3"])
def test_only_memory_can_be_watched(expression):
    with pytest.raises(DebugError, match="not in memory"):
        stop_at(walk(), 1, "call").add_watchpoint(expression)


def test_children_can_be_listed_and_assigned_until_the_kernel_moves():
    session = stop_at(walk(), 2, "call")
    seen = session.evaluate("seen")
    first, second = session.children(seen, count=2)
    assert (first.name, first.problem, second.data) == ("[0]", "not yet set", 2)
    assert session.assign(first, "%0 * 21").text == "42"
    assert session.evaluate("seen").data == [42, 2, None]
    session.next()
    with pytest.raises(DebugError, match="has run since"):
        session.children(seen)


def test_history_keeps_a_value_as_it_was():
    session = stop_at(walk(), 2, "call")
    assert session.evaluate("seen", record=True).number == 1
    session.evaluate("seen[1] = 9")
    assert texts(session, "$1", "$[1] + seen[1]") == ["{<not yet set>, 2, <not yet set>}", "11"]


def test_memory_is_read_and_written_within_the_kernels_data():
    session = stop_at(walk(), 2, "call")
    address = session.address_of("ssbo0")
    session.write_memory(address + 4, b"\0\0\x80\x3f")
    assert [unit.text for unit in session.examine(address, 2)] == ["0x0000004d", "0x3f800000"]
    assert session.examine(address + 4, format="f")[0].data == 1.0
    with pytest.raises(DebugError, match=f"Cannot access memory at {address + 160:#x}"):
        session.read_memory(address + 158, 4)
    with pytest.raises(DebugError, match="not the kernel's data"):
        session.write_memory(session._execution.job.instructions.address, b"\0")


def test_source_and_code_are_listed_around_the_stop():
    session = stop_at(walk(), 1, "odd")
    listing = session.source(before=3, count=4)
    assert [each.number for each in listing.lines] == list(range(at("odd") - 3, at("odd") + 1))
    assert listing.lines[-1].text.endswith("// odd")
    assert session.source("square", before=0, count=1).lines[0].text == "impl square {"
    assert any("mul" in each.text for each in session.disassemble() if each.line == at("odd"))
    with pytest.raises(DebugError, match="out of range"):
        session.source(500)
