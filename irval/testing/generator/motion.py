"""Statements that set one value among ifs and loops, for the passes that move code, reuse it or flatten branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from attrs import Factory, define

from irval.ir import Def
from irval.ir.rewrite import Cursor
from irval.testing.generator import arithmetic, control
from irval.testing.generator.memory import meet
from irval.testing.generator.subjects import Subject, choose_subject, guarded, image
from irval.testing.generator.writer import Statement, Value, Writer

# A script works on one subject:
#   r  read it            h  read it, and hold the value back from all but `u` and `p`
#   u  use what is held   p  give what is held to the phi after this if
#   w  write it           !  disturb it
#   a  some arithmetic    j  maybe jump
#   (THEN|ELSE)  an if    [THEN|ELSE]  an if whose values all go to phis    {BODY}  a loop
_SINKING = (
    *("h(u|)", "h(|u)", "h(u|u)", "h(u|)u", "h((u|)|)", "h(u|)(u|)", "h[p|a]", "h[a|p]", "h[p|p]", "h(a|u)"),
    *("hw(u|)", "h!(u|)", "hw(|u)", "h(wu|)", "h(!u|)", "h(w|)(u|)", "h(w|)u", "hw[p|a]", "h{uw}", "h{(u|)!}", "h{w}u"),
    *("h!(u|)", "h!(|u)", "h(!u|)", "h(!|)(u|)") * 2,
)
_REUSE = (
    *("r(r|)", "(r|)r", "(r|r)", "(r|r)r", "r(w|)r", "r(|!)r", "r(wr|r)", "r(!|)r", "r{w}r", "r{rw}", "r!r"),
    *("w(r|)", "w(w|)r", "w(|!)r", "(w|)r", "(w|w)r", "w(r|)wr", "w(w|)", "w(w|w)r", "w{rw}r", "wjwr", "(w|r)w"),
)
_INVARIANTS = (
    *("{r}", "{ra}", "{rw}", "{wr}", "{r!}", "{!r}", "{r(w|)}", "{r(|!)}", "{(r|)}", "{(r|)w}", "{jr}", "{rjw}"),
    *("{w}r", "{jw}r", "{{r}w}", "{r{w}}", "{{ra}a}", "{[r|a]}", "{h(u|)w}"),
    *("{r!}", "{!r}") * 3,
)
_COUNTED = ("{a}", "{}", "{aa}", "{a}", "{aj}", "{ja}", "{[a|a]}", "{(a|)}", "{{a}}", "{aja}")
_DIAMONDS = (
    *("[a|a]", "[|]", "[a|]", "[|a]", "[aa|a]", "[r|a]", "[a|r]", "[r|r]", "[[a|a]|a]", "[a|[a|]]"),
    *("[aw|a]r", "[a|aw]r", "[a|!]r", "[wr|a]", "[w|w]r"),
)


@define
class _Player:
    writer: Writer
    subject: Subject | None
    """None for a script that only computes."""
    held: list[Value] = Factory(list)

    def play(self, letters: Iterator[str]) -> None:
        """Play up to the end of the body that is open."""
        writer = self.writer
        for letter in letters:
            if letter in ")]}|":
                return
            if letter in "([":
                body = partial(self.play, letters)
                _branch(writer, arithmetic.condition(writer), body, body, joins=letter == "[")
            elif letter == "{":
                text = _rest_of_loop(letters)
                control.loop(writer, partial(self.play, iter(text)))
            else:
                self._step(letter)

    def _step(self, letter: str) -> None:
        writer = self.writer
        if letter == "u":
            _use(writer, self.held[-1])
        elif letter == "p":
            writer.add(self.held[-1].ssa, self.held[-1].base)
        elif letter in "aj":
            (arithmetic.integer if letter == "a" else control.jump)(writer)
        else:
            assert self.subject is not None
            read, write, disturb = self.subject
            {"r": read, "h": read, "w": write, "!": disturb}[letter]()
            if letter == "h":
                self.held.append(writer.current.scopes[-1].pop())


def _use(writer: Writer, value: Value) -> None:
    writer.add(writer.builder.alu("fneg" if value.base == "float" else "inot", value.ssa), value.base)


def _rest_of_loop(letters: Iterator[str]) -> str:
    """The body is taken out first, since a loop is left out where it would run too often."""
    text = ""
    while text.count("}") <= text.count("{"):
        text += next(letters)
    return text


def _branch(
    writer: Writer,
    condition: tuple[Def, bool],
    then: Callable[[], object],
    otherwise: Callable[[], object],
    joins: bool,
) -> None:
    """An if. If it `joins`, its branches store no results: what they leave unused goes to phis."""
    b, (test, uniform) = writer.builder, condition

    def arm(body: Callable[[], object]) -> list[Value]:
        with control.scope(writer, uniform=uniform) as values:
            body()
            if not (joins and "phis" in writer.features):
                writer.store_unused()
        return [value for value in values if not value.used]

    with b.if_(test) as node:
        firsts = arm(then)
    with b.else_(node):
        seconds = arm(otherwise)
    # A value that the other branch has no match for is paired with one from outside, which is made before the if.
    after, b.cursor = b.cursor, Cursor.before(node)
    if joins and "phis" in writer.features and not firsts and not seconds:
        firsts = [writer.pick("int")]
    pairs = []
    for first in firsts:
        match = next((second for second in seconds if _type(second) == _type(first)), None)
        pairs.append((first.ssa, match.ssa if match else writer.same_type(first, besides=first), first.base))
        seconds = [second for second in seconds if second is not match]
    pairs += [(writer.same_type(second), second.ssa, second.base) for second in seconds]
    b.cursor = after
    for one, other, base in pairs:
        writer.add(b.if_phi(node, one, other), base)


def _type(value: Value) -> tuple[str, int, int]:
    return value.base, value.ssa.bit_size, value.ssa.num_components


def _play(scripts: tuple[str, ...], writer: Writer) -> None:
    needs = {"(": "ifs", "[": "ifs", "{": "loops"}
    allowed = [script for script in scripts if all(needs[key] in writer.features for key in needs if key in script)]
    if allowed and writer.depth + 2 <= control.MAX_DEPTH:
        chosen = [writer.choices.one_of(allowed) for _ in range(writer.choices.one_of((1, 1, 2, 2, 2)))]
        script = "".join(chosen)
        _Player(writer, choose_subject(writer) if set(script) & set("rhw!") else None).play(iter(script))


sinking: Statement = partial(_play, _SINKING)
reuse: Statement = partial(_play, _REUSE)
invariant: Statement = partial(_play, _INVARIANTS)
counted: Statement = partial(_play, _COUNTED)
diamond: Statement = partial(_play, _DIAMONDS)


def texels(writer: Writer) -> None:
    _Player(writer, image(writer)).play(iter(writer.choices.one_of(("r", "w", "wr", "r!r", "w!r", "wrw"))))


def guard(writer: Writer) -> None:
    """A load that would fault if it ran outside its if. That if may be in a loop, where the load is invariant."""
    if writer.depth + 2 > control.MAX_DEPTH:
        return
    test, load = guarded(writer)
    branch = partial(_branch, writer, (test, False), load, lambda: None, joins=True)
    if "loops" in writer.features and writer.choices.chance(0.4):
        control.loop(writer, branch)
    else:
        branch()


def past_barrier(writer: Writer) -> None:
    """A load that one branch uses, beyond a barrier after which another invocation writes there."""
    if writer.depth < control.MAX_DEPTH and (windows := meet(writer)):
        own, other = windows
        own.load(0)
        held = writer.current.scopes[-1].pop()
        writer.builder.effect("barrier")
        _branch(writer, (arithmetic.coin(writer), False), partial(_use, writer, held), lambda: None, joins=False)
        other.store(0)
        writer.builder.effect("barrier")
