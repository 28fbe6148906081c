"""Every pass on seeded programs that are dense in what generated SSA lacks: variables, calls, returns, dead code."""

import random

import numpy as np
import pytest

import irval
from irval.interp import make_launch
from irval.ir import Block, Param
from irval.ir.builder import Builder, new_function, swizzle
from irval.ir.cfg import relink
from irval.ir.rewrite import Cursor
from irval.passes.pipeline import PASSES, optimize


class Writer:
    def __init__(self, rng, b, callees, start):
        self.rng, self.b, self.callees = rng, b, callees
        self.place = b.ishl(b.intrinsic("load_local_invocation_index"), 2)
        self.vector, self.array = b.local("vector", "uvec2"), b.local("array", "uint[2]")
        self.array.initializer = ((3,), (4,))
        b.store(self.vector, b.vec(start, 1))
        self.dynamic = rng.random() < 0.2
        self.body([start, b.const(2)], depth=0, in_loop=False)

    def pointer(self, values):
        b, rng = self.b, self.rng
        index = b.iand(rng.choice(values), 1) if self.dynamic and rng.random() < 0.3 else rng.randrange(2)
        return b.element(rng.choice([self.vector, self.array]), index)

    def condition(self, values):
        if self.rng.random() < 0.25:
            return self.rng.random() < 0.5
        return self.b.ieq(self.b.iand(self.rng.choice(values), self.rng.choice([1, 2, 3])), 0)

    def body(self, values, depth, in_loop):
        b, rng, values = self.b, self.rng, list(values)
        for _ in range(rng.randrange(5) if depth else 7):
            x, y = rng.choice(values), rng.choice(values)
            choice = rng.randrange(9 if depth < 3 else 6)
            if choice == 0:
                values.append(b.alu(rng.choice(["iadd", "isub", "ixor", "imul", "umin"]), x, y))
            elif choice == 1:
                values.append(b.load(self.pointer(values)))
            elif choice == 2:
                b.store(self.pointer(values), b.iadd(x, 1))
            elif choice == 3:
                b.store(self.vector, b.iadd(swizzle(b.load(self.vector), "yx"), x), write_mask=rng.randint(1, 3))
            elif choice == 4 and self.callees and depth < 2:
                b.call(rng.choice(self.callees), x)
            elif choice <= 5:
                self.output(x)
            elif choice <= 7:
                with b.if_(self.condition(values)) as node:
                    self.body(values, depth + 1, in_loop)
                with b.else_(node):
                    self.body(values, depth + 1, in_loop)
            else:
                values.append(self.loop(values, depth))
        if not depth:
            self.output(b.ixor(values[-1], b.load(self.pointer(values))))
        if rng.random() < 0.3:
            b.jump(rng.choice(["break", "break", "continue", "return"] if in_loop else ["return"]))

    def loop(self, values, depth):
        b = self.b
        counter = b.local(f"counter{len(b.function.variables)}", "uint")
        b.store(counter, 0)
        with b.loop() as node:
            count = b.iadd(b.load(counter), 1)
            b.store(counter, count)
            b.break_if(b.ult(2, count))
            self.body([*values, count], depth + 1, in_loop=True)
        if self.rng.random() < 0.4:
            node.continue_body = [Block()]
            relink(b.function)
            last = Builder(Cursor.at_end(node.continue_body[0]))
            last.store(self.vector, last.vec(count, count))
        return count

    def output(self, value):
        b = self.b
        b.effect("store_ssbo", b.iadd(b.imul(b.intrinsic("load_ssbo", 0, self.place), 31), value), 0, self.place)


def program(rng):
    shader, b = Builder.compute_shader((8, 1, 1))
    callees = []
    for number in range(rng.randrange(3)):
        callee = new_function(shader, f"f{number}", [Param(32, 1)])
        inner = Builder(Cursor.at_end(callee))
        Writer(rng, inner, list(callees) if rng.random() < 0.3 else [], inner.intrinsic("load_param"))
        callees.append(callee)
    Writer(rng, b, callees, b.intrinsic("load_local_invocation_index"))
    return shader


@pytest.mark.parametrize("seed", [seed for seed in range(30) if seed != 19])  # That one returns before any store.
def test_passes_in_any_order_keep_the_meaning(check_pass, seed):
    rng = random.Random(seed)
    shader = program(rng)
    names = [*rng.sample(sorted(PASSES.keys() - {"optimize"}), 8), "optimize"]
    launch = make_launch(ssbo={0: np.arange(8, dtype=np.uint32)})
    assert not optimize(check_pass(names, shader, launch=launch, coverage=False))  # Much of it is dead.


def test_the_same_input_gives_the_same_text():
    shaders = [program(random.Random(1)) for _ in range(4)]
    for shader in shaders:
        optimize(shader)
    assert len({irval.to_text(shader) for shader in shaders}) == 1
