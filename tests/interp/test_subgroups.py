import pytest

from tests.interp.shaders import kernel, words

DATA = [3, 4, 1, 2, 7, 5]


@pytest.mark.parametrize(
    ("code", "want"),
    [
        ("32 %5 = @ballot (%3)", [0b1101, 0, 0b1101, 0b1101, 0b11, 0b11]),
        ("32 %5 = @reduce (%2) (reduction_op=iadd, cluster_size=0)", [6, 0, 6, 6, 12, 12]),
        ("32 %5 = @reduce (%2) (reduction_op=umin, cluster_size=2)", [3, 0, 1, 1, 5, 5]),
        ("32 %5 = @inclusive_scan (%2) (reduction_op=imul)", [3, 0, 3, 6, 7, 35]),
        ("32 %5 = @exclusive_scan (%2) (reduction_op=imin)", [2**31 - 1, 0, 3, 1, 2**31 - 1, 7]),
        ("32 %5 = @read_first_invocation (%2)", [3, 0, 3, 3, 7, 7]),
        ("32 %5 = @shuffle (%2, %2)", [2, 0, 0, 1, 0, 0]),
        ("32 %4 = b2i32 %3\n32 %5 = @shuffle_xor (%2, %4)", [0, 0, 2, 1, 5, 7]),
        ("32 %4 = b2i32 %3\n32 %5 = @shuffle_up (%2, %4)", [0, 0, 0, 1, 0, 7]),
        ("32 %5 = @quad_swap_vertical (%2)", [1, 0, 3, 0, 0, 0]),
        ("1 %4 = @elect\n32 %5 = b2i32 %4", [1, 0, 0, 0, 1, 0]),
        ("1 %4 = @vote_all (%3)\n32 %5 = b2i32 %4", [1, 0, 1, 1, 1, 1]),
        ("1 %6 = ult %101, %2\n1 %4 = @vote_any (%6)\n32 %5 = b2i32 %4", [0, 0, 0, 0, 1, 1]),
        ("32 %6 = iand %2, %101\n1 %4 = @vote_ieq (%6)\n32 %5 = b2i32 %4", [1, 0, 1, 1, 1, 1]),
        ("32 %5 = @last_invocation", [3, 0, 3, 3, 1, 1]),
        ("32 %5 = @load_subgroup_lt_mask", [0, 0, 3, 7, 0, 1]),
        ("32x4 %4 = @ballot (%3)\n32 %5 = @ballot_bit_count_exclusive (%4)", [0, 0, 1, 2, 0, 1]),
        ("32x4 %4 = @ballot (%3)\n32 %5 = @ballot_find_msb (%4)", [3, 0, 3, 3, 1, 1]),
        ("32 %5 = @load_subgroup_id", [0, 0, 0, 0, 1, 1]),
    ],
)
def test_only_active_lanes_take_part_and_subgroups_end_with_their_work_group(code, want):
    body = f"1 %3 = ine %2, %101\nif %3 {{\nblock b1:\n{code}\n}} else {{\nblock b2:\n}}\nblock b3:\n"
    program = kernel(body + "32 %99 = phi b1: %5, b2: %1", 6)
    assert words(program, DATA * 2, groups=2, subgroup_size=4) == want * 2


@pytest.mark.parametrize(
    ("header", "want"),
    [("", 16), ("subgroup_size: 1", 16), ("subgroup_size: 8", 8), ("max_subgroup_size: 32\nmin_subgroup_size: 32", 32)],
)
def test_the_header_may_fix_the_subgroup_size(header, want):
    assert words(kernel("32 %99 = @load_subgroup_size", 1, header), [0]) == [want]
