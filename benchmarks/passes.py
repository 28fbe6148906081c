"""How the time of `optimize` grows with the shader, and how it compares with parsing and validating the same text."""

import gc
import time
from collections.abc import Callable

from measure import report

import irval
from irval.ir import Def, Param, Shader
from irval.ir.builder import Builder, new_function
from irval.ir.rewrite import Cursor
from irval.passes.pipeline import optimize

SMALL, LARGE = 3_000, 30_000


def diamonds(shader: Shader, b: Builder, x: Def, size: int) -> Def:
    for step in range(size // 10):
        with b.if_(b.ult(x, step + 1)) as node:
            product = b.imul(b.ixor(x, step), x)
        with b.else_(node):
            total = b.iadd(b.iadd(x, step), 1)
        x = b.if_phi(node, product, total)
    return x


def variables(shader: Shader, b: Builder, x: Def, size: int) -> Def:
    for step in range(size // 11):
        variable = b.local(f"v{step}", "uint")
        b.store(variable, x)
        with b.if_(b.ult(x, step + 1)):
            b.store(variable, b.iadd(x, step))
            b.effect("store_shared", x, x)
        x = b.load(variable)
    return x


def calls(shader: Shader, b: Builder, x: Def, size: int) -> Def:
    callee = new_function(shader, "guarded_store", [Param(32, 1)])
    inner = Builder(Cursor.at_end(callee))
    argument = inner.intrinsic("load_param")
    with inner.if_(inner.ult(argument, 3)):
        inner.return_()
    inner.effect("store_shared", argument, argument)
    for _ in range(size // 8):
        x = b.imul(x, x)
        b.call(callee, x)
    return x


def cpu_seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def text_of(shape: Callable[[Shader, Builder, Def, int], Def], size: int) -> str:
    shader, b = Builder.compute_shader()
    b.effect("store_shared", shape(shader, b, b.intrinsic("load_local_invocation_index"), size), 0)
    return irval.to_text(shader)


def optimize_seconds(text: str) -> float:
    shader = irval.parse(text)
    return cpu_seconds(lambda: optimize(shader))


def check_seconds(text: str) -> float:
    return cpu_seconds(lambda: irval.validate(irval.parse(text)))


def main() -> None:
    for shape in (diamonds, variables, calls):
        small, large = text_of(shape, SMALL), text_of(shape, LARGE)
        quick, slow = (min(optimize_seconds(text) for _ in range(2)) for text in (small, large))
        report(f"optimize, {shape.__name__}: seconds for {LARGE:,} instructions", slow)
        report(f"optimize, {shape.__name__}: growth for 10 times the instructions", slow / quick, at_most=15)
        if shape is diamonds:
            report("optimize, diamonds: times that of parsing and validating", slow / check_seconds(large))


if __name__ == "__main__":
    main()
