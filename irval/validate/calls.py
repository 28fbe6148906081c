"""Functions and calls: arguments and parameter loads match the declaration."""

from __future__ import annotations

from irval.ir import Call, Def, Function, Intrinsic, Param, Src
from irval.ir.indices import int_index
from irval.validate.messages import size_text
from irval.validate.state import IntrinsicChecks, State, validate_assert
from irval.validate.values import size_of, value_of
from irval.validate.versions import REFERENCE

MATRIX_CALLS = {
    "cmat_call_reduce": 2,
    "cmat_call_reduce_finish": 3,
    "cmat_call_reduce_2x2": 5,
    "cmat_call_per_element": None,
}
"""How many arguments each takes; None for as many as its callee does."""


def check_preamble(state: State, function: Function) -> None:
    # Before Mesa 25, and in a lone `impl`, the text does not say which function is the entry point.
    if function.preamble is not None and function.params is not None and state.version >= REFERENCE:
        message = "only an entry point has a preamble, and {} is not one"
        entry = "entrypoint" in function.flags
        validate_assert(state, entry, "preamble-not-entrypoint", message, function, at=function.preamble_line)


def check_call(state: State, instr: Call) -> None:
    callee, args = instr.callee, instr.args
    if instr.indirect:
        message = "an indirect call names a function only for its signature, but {:at} has a body"
        validate_assert(state, not callee.body, "call-indirect-body", message, callee)
    if callee.params is None:  # The text has no declaration.
        return
    message = "{} is not a function of this shader"
    validate_assert(state, callee in state.functions, "call-undeclared", message, callee, cause=callee)
    message = "{:at} takes {:#argument}, but the call passes {}"
    wanted = len(callee.params)
    if validate_assert(state, len(args) == wanted, "call-arg-count", message, callee, wanted, len(args), cause=callee):
        for position, (arg, param) in enumerate(zip(args, callee.params, strict=True)):
            _check_size(state, "call-arg-size", callee, position, param, arg)


def check_matrix_call(state: State, instr: Intrinsic) -> None:
    """Mesa 26's calls for cooperative matrices, which are read as intrinsics with the callee's name for an index."""
    callee = next((function for function in state.functions if function.name in instr.indices), None)
    wanted = MATRIX_CALLS[instr.op] or (len(callee.params) if callee and callee.params is not None else None)
    message = "{} takes {:#argument} here, but the call passes {}"
    given = len(instr.srcs)
    validate_assert(state, wanted in (None, given), "call-arg-count", message, instr.op, wanted, given)


def _check_load_param(state: State, instr: Intrinsic) -> None:
    function, position = state.function, int_index(instr, "param_idx")
    if function is None or function.params is None or instr.dest is None:
        return
    count = len(function.params)
    message = "loads parameter {}, but {:at} has {:#parameter}"
    if validate_assert(state, 0 <= position < count, "param-index", message, position, function, count):
        _check_size(state, "param-size", function, position, function.params[position], instr.dest)


def _check_size(state: State, rule: str, function: Function, position: int, param: Param, part: Src | Def) -> None:
    value, size = value_of(part), (param.bit_size, param.num_components)
    if all(size) and value.num_components and size != size_of(value):
        message = "parameter {0} of {1:at} is {2}, but {3} is {3:size}"
        args = position, function, size_text(*size), value
        validate_assert(state, False, rule, message, *args, at=part, cause=(function, position))


INTRINSIC_CHECKS: IntrinsicChecks = {_check_load_param: ["load_param"]}
