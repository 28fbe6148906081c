"""`irval replay`."""

import shlex
from collections.abc import Sequence
from itertools import islice
from threading import Event
from typing import NamedTuple

import click

from irval.cli.blame import find_culprits
from irval.cli.mesa_options import mesa_options
from irval.cli.signals import stopping_gently
from irval.errors import InputError
from irval.files import STANDARD_STREAM, check_output, is_stream, write_atomically
from irval.ir import Source
from irval.mesa.bridge import Mesa, split_passes
from irval.mesa.errors import BadCall
from irval.progress import Progress
from irval.read.log.selection import file_of, select
from irval.testing.failures import CheckFailed
from irval.testing.fuzz.cases import valid_shader
from irval.testing.fuzz.findings import headline, pass_arguments, reproduction
from irval.testing.pass_failure import PassFailed
from irval.testing.reducer import renumbered_text
from irval.testing.trial import SEEDS, Trial
from irval.text import plural, printable, shown_path
from irval.triage.blame import conclusion, describe
from irval.triage.console import Console
from irval.triage.culprits import UNNAMED
from irval.triage.verdict import Options

_OF_MEANING = ("results",)
_OF_FORM = ("invalid", "assertion", "crash")
"""A build with more checks than the one that made the log may stop before it has finished an invalid shader."""
_ANY_KIND = (*_OF_MEANING, *_OF_FORM, "hang", "progress", "promise")


class _Step(NamedTuple):
    before: Source
    suspects: Sequence[str]
    kinds: Sequence[str]
    """The kinds of failure that count as the one in the log."""


@click.command("replay")
@click.argument("log")
@click.option(
    "--run", is_flag=True, help="Also look for a pass that changed a shader's meaning, as `blame --run` does."
)
@click.option("--step", "number", type=click.IntRange(1), default=1, metavar="N", help="Take the Nth blamed step.")
@click.option(
    "-p", "--passes", metavar="PASS,PASS", help="Run these, with their arguments, in place of the blamed pass."
)
@click.option("-o", "--output", default=STANDARD_STREAM, metavar="OUT", help="Write the reduced shader here.")
@mesa_options
def command(log: str, run: bool, number: int, passes: str | None, output: str, mesa: Mesa | None) -> None:
    """Replay in a build of Mesa the step of LOG that `irval blame` names, and reduce the shader while it still fails.

    With -p, LOG may also be one dump, such as LOG@-1 for a log that ends in a crash. The reduced shader is the input
    of the pass, from which `irval export --format gtest` writes a test. Ctrl-C stops, and keeps the best so far.

    Exit status: 0 the failure was reproduced; 2 it was not, or the log shows none.
    """
    if mesa is None:
        raise click.UsageError("Name the build to replay in, with --mesa BUILD.")
    check_output(output, [file_of(log)], "the input")
    step = _given_step(log, passes) or _blamed_step(log, run, number)
    failure = _reproduce(step, [split_passes(passes)] if passes else [[name] for name in step.suspects], mesa)
    _say(f"reproduced: {headline(failure.symptom)}; reducing {plural(failure.instructions, 'instruction')}")
    stop = Event()
    with Progress(" tests") as progress, stopping_gently(stop):

        def keep_going() -> bool:
            progress.advance()
            return not stop.is_set()

        small = failure.shrink(keep_going=keep_going)
    _say(f"\n{small}\n\nreduced from {plural(failure.instructions, 'instruction')} to {small.instructions}")
    write_atomically(output, printable(renumbered_text(small.shader)).encode())
    if not is_stream(output):
        export = shlex.join(["irval", "export", output, "--format", "gtest", *pass_arguments(small)])
        _say(f"To see it again:\n  {reproduction(small, output)}\nTo write a test for Mesa's tree:\n  {export}")
    if stop.is_set():
        raise KeyboardInterrupt


def _given_step(log: str, passes: str | None) -> _Step | None:
    """The one dump that the user chose, if they did. Standard input can be read only once, so it is a log."""
    if log == STANDARD_STREAM:
        return None
    first, *others = islice(select(log), 2)
    if others:
        return None
    if not passes:
        raise InputError(f"{describe(first)}: one dump shows no step; give a whole log, or name the pass with -p")
    return _Step(first, (), _ANY_KIND)


def _blamed_step(log: str, run: bool, number: int) -> _Step:
    culprits = find_culprits(Console(), log, Options(), None, run)
    steps = [
        _Step(found.last_good, found.suspects, _OF_MEANING if found.witness else _OF_FORM)
        for found in culprits.breaks()
        if found.last_good and not found.unsettled
    ]
    if not steps:
        lines = [f"{shown_path(log)}: no pass is blamed, so there is no step to replay: {conclusion(culprits)}"]
        if not run:
            lines.append("With --run, a change of meaning is looked for too.")
        lines.append("If the program died in a pass, give the last dump as LOG@-1, and name the pass with -p.")
        raise InputError("\n".join(lines))
    if number > len(steps):
        raise InputError(f"{shown_path(log)}: only {plural(len(steps), 'step')} can be blamed")
    step = steps[number - 1]
    _say(f"step {number} of {len(steps)}: {' or '.join(step.suspects)}, on the dump at {describe(step.before)}")
    return step


def _reproduce(step: _Step, candidates: Sequence[Sequence[str]], mesa: Mesa) -> PassFailed:
    reasons, has_run = [], False
    for calls in candidates:
        try:
            attempt = _attempt(step, calls, mesa)
        except BadCall as obstacle:
            reasons.append(f"{obstacle}\nGive the pass, with any arguments, as -p 'PASS(ARGUMENT, ...)'.")
        except CheckFailed as obstacle:
            reasons.append(str(obstacle).partition("\n\n")[0])
        else:
            if isinstance(attempt, PassFailed):
                return attempt
            reasons.append(attempt)
            has_run = True
    if not has_run:  # That says nothing for the build's innocence.
        raise InputError("\n".join([f"cannot tell whether this build of Mesa {mesa.release} has the fault:", *reasons]))
    advice = "The log may be of another Mesa, or need the driver's compiler options (-O) or arguments (-p)."
    verdict = f"this build of Mesa {mesa.release} does not reproduce the failure:"
    raise InputError("\n".join([verdict, *reasons, advice]))


def _attempt(step: _Step, calls: Sequence[str], mesa: Mesa) -> PassFailed | str:
    """The failure, or what happened instead. Raises `BadCall` or `CheckFailed` if nothing was shown either way."""
    if UNNAMED in calls:
        raise BadCall("the log does not name the pass")
    trial = Trial([(call, mesa) for call in calls], seeds=SEEDS if "results" in step.kinds else 0)
    try:
        mesa.check_passes(calls)
        outcome = trial.run(valid_shader(step.before))
    except PassFailed as failure:
        if failure.kind in step.kinds:
            return failure
        return f"{headline(failure.symptom)}, which is not what the log shows\n\n{failure}\n"
    if not outcome.changers:
        return f"{trial.name} leaves the shader alone"
    return f"{trial.name} gives a valid shader" + (", in which no difference was found" if trial.seeds else "")


def _say(message: str) -> None:
    click.echo(printable(message), err=True)
