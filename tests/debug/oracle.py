"""Holds a debug session against the interpreter, line by line and value by value."""

import math

import numpy as np

from irval.debug import Session
from irval.device import load_kernel, run
from irval.interp import run as interpret
from irval.ir import Deref, Phi, Undef
from irval.read import parse_file


def interpreter_trace(shader, launch, simd, index):
    """Each line that one invocation executes, with the number and the bits of the value that it defines."""
    trace = []

    def listen(step):
        for column in np.flatnonzero(step.invocations == index):
            dest = getattr(step.instr, "dest", None)
            bits = None if step.value is None or dest is None else [int(n) for n in step.value[:, column]]
            trace.append((step.instr, dest, bits))

    interpret(shader, launch, subgroup_size=simd, listener=listen)
    return trace


def work_item_at(session, index):
    """The global id of an invocation, which the interpreter numbers group by group."""
    groups = [whole // size for whole, size in zip(session.global_size, session.local_size, strict=True)]
    group, local = divmod(index, math.prod(session.local_size))
    ids = np.unravel_index(group, groups, order="F"), np.unravel_index(local, session.local_size, order="F")
    return tuple(int(g * size + n) for g, n, size in zip(*ids, session.local_size, strict=True))


def shown_bits(value):
    words = value.text.strip("{}").split(", ")
    return [int(word) if word.isdigit() else word for word in words]


def same_bits(shown, expected, bit_size):
    if bit_size == 1:
        return [word if isinstance(word, str) else int(word != 0) for word in shown] == expected
    if shown == expected:
        return True
    if bit_size < 16 or not all(isinstance(word, int) for word in shown):
        return False
    got, want = (np.array(words, f"u{bit_size // 8}") for words in (shown, expected))
    both_nan = np.isnan(got.view(f"f{bit_size // 8}")) & np.isnan(want.view(f"f{bit_size // 8}"))
    return bool(((got == want) | both_nan).all())


def check_stepping(path, launch, target, pick, simd=None, max_lines=10**9):
    """Steps invocation `pick` (modulo their number) to its end. Gives how many lines and values were compared."""
    kernel = load_kernel(path, target=target, simd=simd, debug=True)
    session = Session(kernel, launch)
    index = pick % math.prod(session.global_size)
    trace = interpreter_trace(parse_file(path), launch, session.simd, index)
    session.select(work_item_at(session, index))
    stop, values, compared = session.start(), {}, 0
    for node, dest, bits in trace[:max_lines]:
        assert not stop.is_final, f"the work item ended before line {node.line}"
        assert stop.frame.line == node.line
        assert stop.work_item == session.chosen
        in_scope = {value.name: value for value in session.locals("u")}
        for (function, number), (size, expected) in values.items():
            name = next((name for name in (f"%{number}", f"ssa_{number}") if name in in_scope), None)
            if name and function == stop.frame.function and expected is not None:
                shown = shown_bits(in_scope[name])
                assert same_bits(shown, expected, size), f"line {node.line}: {name} = {shown}, not {expected}"
                compared += 1
        sources = [source.value for source in getattr(node, "srcs", ())] if not isinstance(node, Phi) else []
        assert all({f"%{each.index}", f"ssa_{each.index}"} & in_scope.keys() for each in sources if is_number(each))
        if getattr(node, "op", "") == "load_deref" and (path_to := variable_path(sources[0].instr)):
            shown = shown_bits(session.evaluate(path_to, "u"))
            assert same_bits(shown, bits, dest.bit_size), f"line {node.line}: {path_to}"
            compared += 1
        if dest is not None:
            values[stop.frame.function, dest.index] = dest.bit_size, bits if is_number(dest) else None
        stop = session.step()
    assert stop.reason == "exited" or len(trace) > max_lines
    outputs, plain = session.detach(), run(kernel, launch)
    assert {name: array.tobytes() for name, array in outputs.items()} == {n: a.tobytes() for n, a in plain.items()}
    return len(trace), compared


def variable_path(deref):
    """The expression for what a deref names, if that is a local variable or an element of one."""
    if isinstance(deref, Deref) and deref.kind == "var" and deref.var.mode == "function_temp":
        return f"`{deref.var.name}`"
    if isinstance(deref, Deref) and deref.kind == "array" and (array := variable_path(deref.srcs[0].value.instr)):
        return f"{array}[{f'%{deref.srcs[1].value.index}' if deref.srcs[1:] else deref.const_index}]"
    return None


def is_number(value):
    """Pointers, register handles and undefined values have no bits that two engines need agree on."""
    is_pointer = isinstance(value.instr, Deref) or any(getattr(use.user, "kind", "") == "cast" for use in value.uses)
    return not is_pointer and not isinstance(value.instr, Undef) and getattr(value.instr, "op", "") != "decl_reg"
