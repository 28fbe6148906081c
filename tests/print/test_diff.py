import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irval import parse, to_text
from irval.print.diff import diff, diff_text

BRANCHY = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 8, 1, 1
decl_function main () (entrypoint)

impl main {
    block b0:  // preds:
    32    %0 = load_const (0x00000001)
    32    %1 = @load_local_invocation_index
    32    %2 = iadd %1, %0 (0x1)
    32    %3 = ineg %2
    1     %4 = ilt %3, %0 (0x1)
               // succs: b1 b2
    if %4 {
        block b1:  // preds: b0
        32    %5 = isub %3, %1
                   // succs: b3
    } else {
        block b2:  // preds: b0, succs: b3
    }
    block b3:  // preds: b1 b2
    32    %6 = phi b1: %5, b2: %3
               @store_shared (%6, %1) (base=0, wrmask=x, align_mul=4, align_offset=0)
               // succs: b4
    block b4:
}
"""

OLD_SYNTAX = """\
shader: MESA_SHADER_COMPUTE
workgroup-size: 8, 1, 1
inputs: 0
decl_function main (0 params)

impl main {
	block block_0:
	/* preds: */
	vec1 32 ssa_10 = load_const (0x00000001 /* 0.000000 */)
	vec1 32 ssa_11 = intrinsic load_local_invocation_index () ()
	vec1 32 ssa_12 = iadd ssa_11, ssa_10
	vec1 32 ssa_13 = ineg ssa_12
	vec1 1 ssa_14 = ilt ssa_13, ssa_10
	/* succs: block_1 block_2 */
	if ssa_14 {
		block block_1:
		/* preds: block_0 */
		vec1 32 ssa_15 = isub ssa_13, ssa_11
		/* succs: block_3 */
	} else {
		block block_2:
		/* preds: block_0 */
		/* succs: block_3 */
	}
	block block_3:
	/* preds: block_1 block_2 */
	vec1 32 ssa_16 = phi block_2: ssa_13, block_1: ssa_15
	intrinsic store_shared (ssa_16, ssa_11) (base=0, wrmask=x /*1*/, align_mul=4, align_offset=0)
	/* succs: block_4 */
	block block_4:
}
"""


def renumbered(text):
    return re.sub(r"(%|\bb)(\d+)\b", lambda found: f"{found[1]}{int(found[2]) * 3 + 7}", text)


def changes(old, new, **options):
    hunks = diff(parse(old), parse(new), **options)
    return [sign + " ".join(text.split()) for hunk in hunks for sign, text in hunk.lines if sign != " "]


def edited(*replacements):
    text = BRANCHY
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def body(lines):
    return "impl main {\n" + "\n".join(lines) + "\n}\n"


def test_numbering_is_no_difference():
    assert diff(parse(BRANCHY), parse(renumbered(BRANCHY))) == []
    assert diff_text([]) == ""


def test_the_syntax_of_another_mesa_is_no_difference():
    assert changes(OLD_SYNTAX, BRANCHY) == []


def test_divergence_counts_only_if_both_sides_state_it():
    convergent = re.sub(r"(?m)^( +)(\d+ +%|block)", r"\1con \2", BRANCHY)
    assert changes(BRANCHY, convergent) == []
    assert len(changes(convergent, convergent.replace("con 32    %3", "div 32    %3"))) == 2


READS_OF_3 = [("%3, %0", "%9, %0"), ("%3, %1", "%9, %1"), ("b2: %3", "b2: %9")]


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        ([("ineg", "inot")], ["-32 %3 = ineg %2", "+32 %3 = inot %2"]),
        ([("isub %3, %1", "isub %1, %3")], ["-32 %5 = isub %3, %1", "+32 %5 = isub %1, %3"]),
        ([("= ineg %2\n", "= ineg %2\n32 %9 = iabs %2\n")], ["+32 %9 = iabs %2"]),
        ([*READS_OF_3, ("= ineg %2\n", "= ineg %2\n32 %9 = iabs %3\n")], ["+32 %9 = iabs %3 // replaces %3"]),
        ([("32    %3 = ineg %2\n", ""), ("%3", "%2")], ["-32 %3 = ineg %2 // replaced by %2"]),
        ([("32    %3 = ineg %2\n", "")], ["-32 %3 = ineg %2 // still in use"]),
        ([("ineg %2", "ineg %99")], ["-32 %3 = ineg %2", "+32 %3 = ineg %99"]),
        ([("b1: %5, b2: %3", "b1: %3, b2: %5")], ["-32 %6 = phi b1: %5, b2: %3", "+32 %6 = phi b1: %3, b2: %5"]),
        ([("8, 1, 1", "4, 1, 1")], ["-workgroup_size: 8, 1, 1", "+workgroup_size: 4, 1, 1"]),
    ],
    ids=["opcode", "operands", "inserted", "spliced", "bypassed", "dangling", "undefined", "phi", "header"],
)
def test_one_change_shows_once(replacements, expected):
    assert changes(BRANCHY, edited(*replacements)) == expected


def test_a_changed_constant_does_not_show_in_its_users():
    removed, added = changes(BRANCHY, edited(("0x00000001", "0x00000002"), ("(0x1)", "(0x2)")))
    assert "0x00000001" in removed
    assert "0x00000002" in added


def test_a_user_that_alone_reads_a_new_value_has_changed():
    found = changes(BRANCHY, edited(READS_OF_3[1], ("= ineg %2\n", "= ineg %2\n32 %9 = iabs %3\n")))
    assert found == ["+32 %9 = iabs %3", "-32 %5 = isub %3, %1", "+32 %5 = isub %9, %1"]


@pytest.mark.parametrize("heir", ["%0", "%1", "%2"])
def test_a_removed_value_says_what_took_its_place(heir):
    found = changes(BRANCHY, edited(("32    %3 = ineg %2\n", ""), ("%3", heir)))
    assert found == [f"-32 %3 = ineg %2 // replaced by {heir}"]


def test_users_of_a_removed_value_show_if_they_part_ways():
    found = changes(BRANCHY, edited(("32    %3 = ineg %2\n", ""), ("b2: %3", "b2: %1"), ("%3", "%2")))
    assert {"+32 %5 = isub %2, %1", "+32 %6 = phi b1: %5, b2: %1"} <= set(found)


def test_a_user_that_goes_over_to_a_later_load_shows():
    first = ["32 %0 = load_const (0)", "32 %1 = @load_shared (%0)", "@store_shared (%0, %0)"]
    old, new = [*first, "@store_scratch (%1, %0)"], [*first, "32 %2 = @load_shared (%0)", "@store_scratch (%2, %0)"]
    assert changes(body(old), body(new)) == ["+32 %2 = @load_shared (%0 (0x0)) // replaces %1"]


def test_removed_lines_have_the_new_numbers():
    assert changes(BRANCHY, renumbered(edited(("ineg", "inot")))) == ["-32 %16 = ineg %13", "+32 %16 = inot %13"]
    swapped = renumbered(edited(("b1: %5, b2: %3", "b1: %3, b2: %5")))
    assert changes(BRANCHY, swapped) == ["-32 %25 = phi b10: %22, b13: %16", "+32 %25 = phi b10: %16, b13: %22"]


def test_a_removed_value_never_shares_a_name_with_another():
    old = ["32 %0 = undefined", "32 %1 = ineg %0", "32 %2 = iabs %1", "32 %3 = inot %0", "@store_shared (%3, %0)"]
    new = ["32 %0 = undefined", "32 %1 = inot %0", "@store_shared (%1, %0)"]
    assert changes(body(old), body(new)) == ["-32 %old1 = ineg %0", "-32 %2 = iabs %old1"]


def test_a_stale_edge_is_a_difference():
    assert any("succs: b2" in line for line in changes(BRANCHY, edited(("     // succs: b3", "     // succs: b2"))))


def test_the_header_can_be_left_out():
    assert changes(BRANCHY, BRANCHY[BRANCHY.index("impl") :], header=False) == []


def test_variables_of_one_name_are_told_apart_but_not_by_their_numbers():
    def shader(first, second, used):
        declarations = [f"decl_var INTERP_MODE_NONE none float {name}" for name in (first, second)]
        return body([*declarations, f"32 %0 = deref_var &{used} (function_temp float)"])

    assert changes(shader("t#0", "t#1", "t#1"), shader("t", "t#5", "t#5")) == []
    assert len(changes(shader("t#0", "t#1", "t#1"), shader("t#0", "t#1", "t#0"))) == 2


def test_text_has_file_lines_context_and_no_control_characters():
    old, new = parse(BRANCHY), parse("\n\n" + edited(("ineg", "inot")))
    before = to_text(old)
    lines = diff_text(diff(old, new, context=1), "a\x1b[2J", "b").splitlines()
    assert lines[:3] == ["--- a\\x1b[2J", "+++ b", "@@ -9 +11 @@"]
    assert [line[0] for line in lines[3:]] == [" ", "-", "+", " "]
    assert to_text(old) == before


def chain(count, chance):
    """Code in which nearly every line looks like its neighbours."""
    lines = ["32 %0 = @load_local_invocation_index", "32 %1 = @load_subgroup_invocation"]
    for n in range(2, count):
        lines.append(
            f"32 %{n} = {chance.choice(['iadd', 'iadd', 'imul'])} %{n - 1}, %{max(n - chance.randint(2, 4), 0)}"
        )
    return lines


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 6))
def test_scattered_changes_in_repetitive_code_show_once_each(seed, count):
    chance = random.Random(seed)
    old = chain(300, chance)
    new, expected = list(old), 0
    for place in sorted(chance.sample(range(10, 300, 10), count), reverse=True):
        if chance.random() < 0.5:
            new[place] = re.sub("iadd|imul", "ixor", new[place])
            expected += 2
        else:
            new.insert(place, f"32 %{1000 + place} = iadd %{place - 1}, %0")
            expected += 1
    assert len(changes(body(old), renumbered(body(new)))) == expected


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_every_line_of_both_sides_is_accounted_for_and_no_change_is_lost(seed):
    chance = random.Random(seed)
    old = chain(chance.randint(3, 80), chance)
    new = chain(chance.randint(3, 80), random.Random(seed + chance.randint(0, 1)))
    lines = [line for hunk in diff(parse(body(old)), parse(body(new)), context=1000) for line in hunk.lines]
    assert bool(lines) == (old != new)
    if lines:
        assert [" ".join(text.split("//")[0].split()) for sign, text in lines if sign != "-" and "%" in text] == new
        assert sum(sign != "+" and "%" in text for sign, text in lines) == len(old)


@pytest.mark.parametrize("seed", range(3))
def test_different_changes_never_give_the_same_diff(seed):
    chance = random.Random(seed)
    old, changed_to = chain(8, chance), {}
    for _ in range(60):
        gone = chance.randrange(2, len(old))
        heirs = chance.sample(range(gone), chance.randint(1, 2))
        later = [re.sub(rf"%{gone}\b", f"%{chance.choice(heirs)}", line) for line in old[gone + 1 :]]
        new = body(old[:gone] + later)
        earlier = changed_to.setdefault(diff_text(diff(parse(body(old)), parse(new), context=0)), new)
        assert earlier == new


def store_with(indices):
    return parse(
        f"impl main {{\n32x2 %0 = load_const (1, 2)\n32 %1 = undefined\n@store_ssbo (%0, %1, %1) {indices}\n}}"
    )


@pytest.mark.parametrize("indices", ["(offset_shift=0)", "(wrmask=xy, access=none, align_mul=4, align_offset=0)"])
def test_an_absent_index_is_its_default(indices):
    assert diff(store_with(indices), store_with("")) == diff(store_with(""), store_with(indices)) == []


@pytest.mark.parametrize("index", ["offset_shift=1", "wrmask=x", "access=volatile", "align_mul=8", "misspelt=0"])
def test_an_index_that_only_one_side_has_is_a_difference(index):
    assert index in diff_text(diff(store_with(f"({index})"), store_with("")))
    assert index in diff_text(diff(store_with(""), store_with(f"({index})")))


@pytest.mark.parametrize(
    ("call", "indices"), [("@load_ubo (%0, %0)", "(range=-1)"), ("@decl_reg ()", "(num_components=1, bit_size=32)")]
)
def test_defaults_are_known_as_mesa_prints_them(call, indices):
    bare, full = (parse(f"impl main {{\n32 %0 = undefined\n32 %1 = {call} {tail}\n}}") for tail in ("", indices))
    assert diff(bare, full) == []
