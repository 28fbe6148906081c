"""Whatever a pass or an editor does to a shader, validation ends with a report."""

from hypothesis import given, settings
from hypothesis import strategies as st

from irval.ir import Block, Def, If, Loop, Src, Type
from irval.read import parse
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.validate import validate
from irval.validate.catalogue import RULES

SHADER = """\
shader: MESA_SHADER_FRAGMENT
decl_var uniform INTERP_MODE_NONE none sampler2D t (0, 0, 0)
decl_function twice (32 x)
decl_function main () (entrypoint)
impl main {
    decl_var INTERP_MODE_NONE none vec2[2] a = { { 0.0, 1.0 }, { 1.0, 0.0 } }
    block b0:  // preds:
    32 %0 = load_const (0x0)
    32 %1 = deref_var &a (function_temp vec2[2])
    32 %2 = deref_array &(*%1)[%0] (function_temp vec2)
    32x2 %3 = @load_deref (%2) (access=none)
    32 %4 = deref_var &t (uniform sampler2D)
    32 %10 = @decl_reg (num_components=1, num_array_elems=0, bit_size=32, divergent=0)
    // succs: b1
    loop {
        block b1:  // preds: b0 b4
        32 %5 = phi b0: %0, b4: %7
        1 %6 = flt %5, %3.y
        // succs: b2 b3
        if %6 {
            block b2:  // preds: b1
            break
            // succs: b5
        } else {
            block b3:  // preds: b1
            @store_reg (%5, %10) (base=0, wrmask=x)
            // succs: b4
        }
        block b4:  // preds: b3
        32 %7 = iadd %5, %0
        call twice %7
        // succs: b1
    }
    block b5:  // preds: b2
    32x4 %8 = (float32)txl %4 (texture_deref), %3 (coord), %5 (lod)
    @store_output (%8, %0) (wrmask=xyzw, src_type=float32, io location=FRAG_RESULT_DATA0 slots=1)
    // succs: b6
    block b6:
}
"""
LINES = SHADER.splitlines()
WORDS = sorted({*SHADER.split(), *(word for rule in RULES.values() for word in rule.example.split())})
OTHER_LINES = sorted({line for rule in RULES.values() for line in rule.example.splitlines()})


def rules(shader):
    return [one.rule for one in validate(shader).diagnostics]


def test_the_shader_starts_valid():
    assert rules(parse(SHADER)) == []


@settings(max_examples=200)
@given(st.randoms(use_true_random=False))
def test_damaged_text(random):
    lines = list(LINES)
    for _ in range(random.randint(1, 4)):
        at, other = random.randrange(len(lines)), random.randrange(len(lines))
        words = lines[at].split() or [""]
        words[random.randrange(len(words))] = random.choice(WORDS)
        lines[at] = random.choice(["", lines[other], " ".join(words), random.choice(OTHER_LINES)])
    for source in scan_text("\n".join(lines) + "\n", "damaged.nir"):
        report = validate(parse_source(source))
        assert all(one.line > 0 and one.rule in RULES and one.rule != "ir-malformed" for one in report.diagnostics)
        assert report.annotated().count("\n") >= len(report.diagnostics)


@settings(max_examples=300)
@given(st.randoms(use_true_random=False))
def test_damaged_memory(random):
    shader = parse(SHADER)
    function = shader.entrypoint
    nodes, instrs = [*function.nodes(), function.end_block], list(function.instructions())
    srcs, values = [src for instr in instrs for src in instr.srcs], [instr.dest for instr in instrs if instr.dest]
    parts = [*nodes, *instrs, *srcs, *values, function, *function.variables]
    for _ in range(random.randint(1, 3)):
        part = random.choice(parts)
        field = random.choice([attribute.name for attribute in part.__attrs_attrs__])
        alike = [getattr(other, field) for other in parts if hasattr(other, field)]
        setattr(part, field, random.choice([*alike, None, -1, [], Type.named("mat3")]))
    report = validate(shader, edited=random.choice([None, True]))
    assert report.ok or report.annotated().count("\n") >= len(report.diagnostics)


def test_instruction_inserted_twice_is_a_cycle_and_is_not_followed():
    shader = parse(SHADER)
    block = shader.entrypoint.blocks()[0]
    block.insert(block.first)
    block.last.next = block.first
    assert "was it inserted twice?" in validate(shader).annotated()


def test_loop_that_holds_itself():
    shader = parse(SHADER)
    loop = next(node for node in shader.entrypoint.nodes() if isinstance(node, Loop))
    loop.body += [loop, Block()]
    assert rules(shader) == ["link-parent"]


def test_source_changed_behind_the_use_lists():
    shader = parse("impl main {\n32 %0 = undefined\n32 %1 = undefined\n32 %2 = ineg %0\n}")
    _, second, user = shader.entrypoint.instructions()
    user.srcs[0].value = second.dest
    assert [(one.line, one.rule) for one in validate(shader).diagnostics] == [(2, "link-use"), (4, "link-use")]
    assert validate(shader, edited=False).ok


def test_condition_that_was_never_attached():
    shader = parse("impl main {\n1 %0 = undefined\nif %0 {\n}\n}")
    node = next(node for node in shader.entrypoint.nodes() if isinstance(node, If))
    node.condition.detach()
    node.condition = Src(node.condition.value)
    assert rules(shader) == ["link-use"]


def test_result_replaced_under_its_users():
    shader = parse("impl main {\n32 %0 = undefined\n32 %1 = ineg %0\n}")
    first = shader.entrypoint.blocks()[0].first
    first.dest = Def(32, instr=first)
    assert rules(shader) == ["ssa-removed"]


def test_depth_costs_no_recursion():
    ifs = "if %0 {\n" * 900 + "1 %1 = inot %0\n" + "}\n" * 900 + "if %0 {\n}\n" * 1500
    assert rules(parse(f"impl main {{\n1 %0 = undefined\n{ifs}1 %2 = inot %1\n}}")) == ["ssa-dominance"]
