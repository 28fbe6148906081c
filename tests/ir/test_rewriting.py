"""The builder, edits, cloning and structural comparison."""

import pytest

import irval
from irval.ir import Block, If, Loop
from irval.ir.builder import Builder, swizzle
from irval.ir.cfg import implied_successors, renumber
from irval.ir.clone import clone, clone_region
from irval.ir.compare import first_difference, same_structure, structure
from irval.ir.effects import Freedom, freedom
from irval.ir.rewrite import Cursor, constant, insert_nodes, remove, replace_uses, set_incoming, unwrap


def assert_sound(shader):
    irval.validate(shader, edited=True).raise_if_failed()
    for block, successors in implied_successors(shader.entrypoint).items():
        assert block.succs == successors


def summing_loop():
    shader, b = Builder.compute_shader((8, 1, 1))
    index = b.intrinsic("load_local_invocation_index")
    with b.loop() as loop:
        i = b.loop_phi(loop, index)
        b.break_if(b.uge(i, 10))
        with b.if_(b.ult(i, 4)) as small:
            one = b.const(1)
        with b.else_(small):
            two = b.const(2)
        step = b.if_phi(small, one, two)
        set_incoming(i, b.block, b.iadd(i, step))
    b.effect("store_ssbo", i, 0, b.ishl(index, 2))
    return shader, loop, small


def test_the_builder_makes_what_the_text_says():
    shader, _, _ = summing_loop()
    assert_sound(shader)
    assert same_structure(shader, irval.parse(irval.to_text(shader)))


def test_sizes_and_constants_are_inferred():
    _, b = Builder.compute_shader()
    half = b.undef(16, 3)
    scaled = b.fmul(swizzle(half, "zx"), 2)
    assert (scaled.bit_size, scaled.num_components) == (16, 2)
    assert constant(scaled.instr.srcs[1]) == (0x4000, 0x4000)
    assert (b.flt(half, half).bit_size, b.fdot3(half, half).num_components) == (1, 1)
    assert b.ishl(b.undef(64), 1).instr.srcs[1].value.bit_size == 32
    assert [constant(b.const(*args)) for args in ((-1, 8), (True,), (1e9, 16))] == [(255,), (1,), (0x7C00,)]
    assert b.effect("store_ssbo", half, 0, 0).indices["write_mask"] == 0b111
    assert b.intrinsic("shuffle", half, 1).bit_size == 16


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.iadd(b.undef(32), b.undef(16)), "operand 1 of iadd is 16x1, not 32x1"),
        (lambda b: b.iadd(1), "takes 2 operands"),
        (lambda b: swizzle(b.undef(32, 2), "z"), "past the 2"),
        (lambda b: b.intrinsic("store_shared", 0, 0), "no result"),
        (lambda b: b.effect("store_shared", 0, 0, wrmask=1), "no index wrmask; it has: .*write_mask"),
        (lambda b: b.break_(), "outside a loop"),
        (lambda b: (b.return_(), b.const(0)), "nothing can follow"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(Builder.compute_shader()[1])


def test_variables_are_reached_through_derefs():
    shader, b = Builder.compute_shader()
    items = b.local("items", "vec2[3]")
    b.store(b.element(items, 1), 1)
    loaded = b.load(b.element(b.element(items, b.intrinsic("load_local_invocation_index")), 0))
    assert (loaded.bit_size, loaded.num_components) == (32, 1)
    assert_sound(shader)


def test_control_flow_can_go_before_any_instruction():
    count = len(list(summing_loop()[0].entrypoint.instructions()))
    for position in range(count):
        shader, _, _ = summing_loop()
        instr = list(shader.entrypoint.instructions())[position]
        b = Builder.after(instr) if isinstance(instr, irval.ir.Phi) else Builder.before(instr)
        with b.loop():
            b.break_if(True)
            with b.if_(False):
                b.return_()
        assert_sound(shader)


def test_jumps_add_and_remove_the_sources_of_phis():
    shader, loop, small = summing_loop()
    counter, step = loop.body[0].phis[0], loop.body[-1].phis[0]
    jump = Builder(Cursor.at_end(small.then_body[0])).continue_()
    assert (len(counter.srcs), len(step.srcs)) == (3, 1)
    assert_sound(shader)
    remove(jump)
    assert (len(counter.srcs), len(step.srcs)) == (2, 2)
    assert_sound(shader)


def test_unwrapping_resolves_phis():
    shader, loop, small = summing_loop()
    unwrap(small, small.else_body)
    assert constant(loop.body[-1].last.srcs[1]) == (2,)
    assert_sound(shader)


def test_what_read_a_removed_loop_reads_an_undefined_value():
    shader, loop, _ = summing_loop()
    remove(loop)
    (block,) = shader.entrypoint.body
    assert isinstance(block.last.srcs[0].value.instr, irval.ir.Undef)
    assert_sound(shader)


def test_replacing_uses_spares_the_replacement_itself():
    shader, b = Builder.compute_shader()
    value = b.undef()
    store = b.effect("store_shared", value, 0)
    negated = Builder.after(value.instr).ineg(value)
    replace_uses(value, negated)
    assert [use.user for use in value.uses] == [negated.instr]
    assert store.srcs[0].value is negated
    assert_sound(shader)


def test_a_region_can_be_copied_into_its_function():
    shader, _, _ = summing_loop()
    main = shader.entrypoint
    insert_nodes(Cursor.at_end(main), clone_region(main.body))
    assert [type(node) for node in main.body] == [Block, Loop, Block, Loop, Block]
    assert_sound(shader)


BROKEN = """shader: MESA_SHADER_COMPUTE
decl_function main (0 params)
decl_function helper (0 params)
impl main {
	decl_reg vec2 32 r0[4]
	block block_0:
	/* preds: block_7 */
	vec1 32 ssa_5 = fadd.sat -ssa_9, abs(r0[1 + ssa_4].y)
	r0[2].x = mov ssa_5
	vec1 32 ssa_6 = deref_var &nowhere (function_temp float)
	call helper ssa_5
	/* succs: block_3 */
	block block_1:
}
"""


def test_a_clone_of_a_broken_old_shader_is_the_same_and_shares_nothing():
    original = irval.parse(BROKEN)
    copy = clone(original)
    assert irval.to_text(copy) == irval.to_text(original)
    assert irval.validate(copy).diagnostics == irval.validate(original).diagnostics
    before = structure(original)
    assert structure(copy) == before
    irval.ir.modernize(copy)
    assert structure(original) == before != structure(copy)


def test_comparison_ignores_numbering_and_the_order_of_phi_sources():
    (left, _, _), (right, loop, _) = summing_loop(), summing_loop()
    renumber(right.entrypoint)
    loop.body[0].phis[0].srcs.reverse()
    assert same_structure(left, right)


def test_comparison_finds_the_first_node_that_differs():
    (left, _, _), (right, loop, _) = summing_loop(), summing_loop()
    phi = loop.body[-1].phis[0]
    phi.srcs[0].pred, phi.srcs[1].pred = phi.srcs[1].pred, phi.srcs[0].pred
    assert first_difference(left, right).right is phi
    guard = next(node for node in loop.body if isinstance(node, If))
    guard.control = "flatten"
    assert first_difference(left, right).right is guard


@pytest.mark.parametrize(
    ("op", "srcs", "indices", "expected"),
    [
        ("load_workgroup_id", 0, {}, Freedom.SPECULATE),
        ("load_ubo", 2, {}, Freedom.REORDER),
        ("load_ssbo", 2, {"access": "readonly|reorderable"}, Freedom.REORDER),
        ("load_ssbo", 2, {}, Freedom.REMOVE),
        ("ballot", 1, {}, Freedom.REMOVE),
        ("load_ssbo", 2, {"access": "volatile"}, Freedom.NONE),
        ("ssbo_atomic", 3, {}, Freedom.NONE),
    ],
)
def test_effects_of_intrinsics(op, srcs, indices, expected):
    assert freedom(Builder.compute_shader()[1].intrinsic(op, *[0] * srcs, **indices).instr) is expected
