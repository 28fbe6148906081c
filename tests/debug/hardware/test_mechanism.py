"""The hardware's own mechanism: the batch buffer, the exception, the system routine and the debug surface."""

import subprocess

import attrs
import numpy as np
import pytest

from irval.backend_gen.isa import Target, check, decode
from irval.debug import intercept
from irval.debug.hardware import system_routine as sip
from irval.debug.hardware.threads import Threads, debug_setup
from irval.device import run
from irval.device.events import Attention, Stalled
from irval.device.runtime.job import Job
from irval.launch.events import Listener
from tests.debug.support import TARGETS, built, line, stop_at, walk, walk_launch, walk_result

each_target = pytest.mark.parametrize("target", TARGETS)


def debug_job(target, **changes):
    return Job(built("walk.nir", target), walk_launch(), debug=attrs.evolve(debug_setup(Target(target)), **changes))


def first_instruction(job):
    return decode(job.instructions.data.tobytes(), job.kernel_start, job.target).instruction


@pytest.mark.parametrize(("target", "platform"), [("hsw", "7p5"), ("bdw", "8"), ("skl", "9")])
def test_intels_assembler_gives_the_routine_back_unchanged(program, tmp_path, target, platform):
    iga, code = [program("iga64"), f"-p={platform}"], sip.system_routine(Target(target))
    (tmp_path / "sip.bin").write_bytes(code)
    subprocess.run([*iga, "-d", "sip.bin", "-o", "sip.asm"], cwd=tmp_path, check=True)
    again = subprocess.run([*iga, "-a", "-Wall", "sip.asm", "-o", "2.bin"], cwd=tmp_path, capture_output=True)
    assert (again.returncode, again.stderr) == (0, b"")
    assert (tmp_path / "2.bin").read_bytes() == code


@each_target
def test_the_routine_obeys_the_hardwares_restrictions(target):
    assert check(sip.instructions(Target(target)), Target(target)) == []


@pytest.mark.parametrize(("target", "register"), [("hsw", "20c0"), ("bdw", "20ec"), ("skl", "20ec")])
def test_the_batch_buffer_enables_debugging(target, register):
    job = debug_job(target)
    batch = job.dump_batch().lower()
    assert "state_sip" in batch
    assert register in batch
    assert "e400" in batch
    assert job.instructions.data.tobytes().startswith(sip.system_routine(Target(target)))
    assert job.debug_surface.size == job.max_threads * sip.AREA_SIZE
    assert first_instruction(job).breakpoint


@each_target
def test_with_no_debugger_none_of_it_is_set_up(target):
    job = Job(built("walk.nir", target), walk_launch())
    batch = job.dump_batch().lower()
    assert not any(word in batch for word in ("state_sip", "20c0", "20ec", "e400"))
    assert job.debug_surface is None
    assert job.instructions.data.tobytes() == job.kernel.code
    assert not first_instruction(job).breakpoint


@each_target
def test_without_the_register_writes_a_breakpoint_does_nothing(target):
    job = debug_job(target, enable=False)
    assert first_instruction(job).breakpoint
    assert not [event for event in job.events() if isinstance(event, Attention)]
    assert not job.debug_surface.data.any()
    assert job.outputs()["ssbo0"].tolist() == walk_result()


@each_target
def test_a_breakpoint_raises_the_exception_and_the_thread_waits_with_its_registers_dumped(target):
    job = debug_job(target)
    threads = Threads(job)
    while not isinstance(threads.advance(), Stalled):
        pass
    assert isinstance(threads.advance(), Stalled)
    slots = np.arange(6)
    assert threads.take_arrivals().tolist() == slots.tolist()
    assert threads.addresses(slots).tolist() == [0] * 6
    assert threads.live_lanes(slots).tolist() == [0xFF, 0xFF, 0x0F] * 2
    group_ids = [threads.registers(slot).read(4, 4) for slot in slots]
    assert group_ids == [bytes(4)] * 3 + [b"\1\0\0\0"] * 3
    assert np.frombuffer(threads.registers(1).read(32, 16), "<u2").tolist() == list(range(8, 16))
    assert job.outputs()["ssbo0"].tolist() == [77] * 40


@each_target
def test_every_register_goes_to_the_thread_and_back_through_the_surface(target):
    session = stop_at(walk(target), 9, "barrier")
    noise = np.random.default_rng(1).integers(0, 2**32, (128, 8)).tolist()
    for number in range(1, 128):
        for word in (0, 2, 7):
            session.evaluate(f"$r{number}[{word}] = {noise[number][word]}")
    session.evaluate("$f1 = 0x12345678")
    session.evaluate("$a0[3] = 99")
    before = {value.name: value.text for value in session.registers()}
    threads, slot = session._execution.threads, session.select((9, 0, 0)).thread
    threads.release(single_step=slot)
    session._execution.job.halt()  # Taken as soon as the routine returns, before any instruction of the kernel.
    threads.stop_all()
    after = {value.name: value.text for value in session.registers()}
    assert {name for name in before if before[name] != after[name]} <= {"cr0"}

    session._execution.job.debug_surface.data[slot * sip.AREA_SIZE + 50 * 32] ^= 1
    assert session.evaluate("$r50[0]").data == noise[50][0] ^ 1


@each_target
def test_a_register_written_in_the_surface_changes_what_the_kernel_does(target):
    session = walk(target)
    session.add_breakpoint("*0", temporary=True)
    session.select((20, 0, 0))
    session.run()
    session.evaluate("$r0[1] = 0")  # This thread now takes itself for part of group 0.
    assert session.detach()["ssbo0"].tolist() == walk_result(1) + [77] * 8 + walk_result(1)[8:]


def test_a_debugger_has_source_built_with_debug_information():
    plain, seen = built("walk.nir", debug=False), []

    def debug(session):
        seen.append(stop_at(session, 3, "odd").evaluate("%9").data)

    with intercept(debug):
        outputs = run(plain, walk_launch())
    assert seen == [3.0]
    assert outputs["ssbo0"].tolist() == walk_result()


@each_target
def test_only_a_kernel_claimed_by_name_stays_stopped(target, monkeypatch):
    attentions, claimed = [], []

    class Counter(Listener):
        def on_attention(self, slots):
            attentions.extend(slots)

    construct = Job.__init__
    monkeypatch.setattr(Job, "__init__", lambda *given, **named: construct(*given, **named, listeners=[Counter()]))
    with intercept(lambda session: claimed.append(session.kernel_name), kernels={"another"}):
        assert run(built("walk.nir", target), walk_launch())["ssbo0"].tolist() == walk_result()
    assert (len(attentions), claimed) == (6, [])
    with intercept(lambda session: claimed.append(session.kernel_name), kernels={"main"}):
        run(built("walk.nir", target), walk_launch())
    assert claimed == ["main"]
    attentions.clear()
    run(built("walk.nir", target), walk_launch())
    assert attentions == []


def test_a_host_gets_the_results_that_the_debugger_changed():
    def debug(session):
        session.select((0, 0, 0))
        session.add_breakpoint(line("walk.nir", "store"))
        session.run()
        session.evaluate("%16 = 1234")

    with intercept(debug):
        assert run(built("walk.nir"), walk_launch())["ssbo0"].tolist() == [1234, *walk_result()[1:]]
