"""A made-up launch lets a shader run, in every stage, and can be saved."""

import numpy as np
import pytest

from irval import parse
from irval.interp import load_launch, make_launch, run, seeded_launch
from irval.interp.made_up.pair import pairings
from irval.interp.made_up.recipe import Recipe
from irval.interp.program import Program
from irval.launch.saving import save_launch

IO = "base=0, component=0, io location=VARYING_SLOT_VAR0 slots=1"


def shader(stage, head, body):
    return parse(f"shader: MESA_SHADER_{stage}\n{head}\ndecl_function main () (entrypoint)\nimpl main {{\n{body}\n}}")


PICKY = shader(
    "VERTEX",
    """
    decl_var uniform INTERP_MODE_NONE none float[3] table (0, 0, 0)
    decl_var uniform INTERP_MODE_NONE none int count (1, 0, 0)
    decl_var shader_in INTERP_MODE_NONE none int which (VERT_ATTRIB_GENERIC0.x, 0, 0)
    decl_var ssbo INTERP_MODE_NONE none uint first (~0, 0, 0)
    decl_var ssbo INTERP_MODE_NONE none uint second (~0, 0, 0)""",
    f"""
    block b0:
    32 %0 = load_const (0)
    32 %1 = deref_var &which (shader_in int)
    32 %2 = @load_deref (%1) (access=none)
    32 %3 = deref_var &table (uniform float[3])
    32 %4 = deref_array &(*%3)[%2] (uniform float)
    32 %5 = @load_deref (%4) (access=none)
    @store_output (%5, %0) (wrmask=x, src_type=float32, {IO})
    32 %6 = @load_uniform (%0) (base=5, range=1, dest_type=uint32)
    32x2 %7 = @load_ubo (%0, %6) (access=none, align_mul=8, align_offset=0, range_base=0, range=64)
    64 %8 = pack_64_2x32 %7
    32x4 %9 = @load_global (%8) (access=none, align_mul=16, align_offset=0)
    32 %10 = deref_var &second (ssbo uint)
    32 %11 = mov %9.w
    @store_deref (%10, %11) (wrmask=x, access=none)
    32 %12 = deref_var &count (uniform int)
    32 %13 = @load_deref (%12) (access=none)
    32 %14 = load_const (1)
    loop {{
        block b1:
        32 %15 = phi b0: %0, b4: %17
        1 %16 = ige %15, %13
        if %16 {{
            block b2:
            break
        }} else {{
            block b3:
        }}
        block b4:
        32 %17 = iadd %15, %14
    }}
    block b5:""",
)


@pytest.mark.parametrize("style", ["mixed", "boundaries", "floats", "bits"])
def test_indices_addresses_and_loops_stay_in_bounds_in_every_style(style):
    program = Program(PICKY)
    copies, _ = pairings(program, program)[0].copies(Recipe(3, style), 8)
    for copy in range(copies.count):
        launch = copies.pick(copy)
        results = run(PICKY, launch, max_steps=200)
        expected = launch.uniforms["table"][launch.inputs["which"]]
        np.testing.assert_array_equal(results["out:VARYING_SLOT_VAR0"][:, 0], expected)
    assert set(copies.inputs["which"].ravel()) == {0, 1, 2}


def test_a_saved_launch_reads_back_as_it_was(tmp_path):
    launch = seeded_launch(PICKY, 4)
    save_launch(launch, tmp_path / "new" / "a.json")
    loaded = load_launch(tmp_path / "new" / "a.json")
    assert loaded.is_made_up
    before, after = run(PICKY, launch), run(PICKY, loaded)
    assert "second" in before
    assert {name: array.tobytes() for name, array in before.items()} == {name: after[name].tobytes() for name in after}


def test_a_saved_launch_keeps_arguments_shared_buffers_and_awkward_names(tmp_path):
    data = np.arange(4, dtype=np.uint16)
    save_launch(make_launch(groups=(2, 3), args=[data, data, np.float32(0.1), None]), tmp_path / "a.json")
    loaded = load_launch(tmp_path / "a.json")
    assert (loaded.groups, loaded.dimensions) == ((2, 3, 1), 2)
    assert loaded.args[0] is loaded.args[1]
    assert loaded.args[2].data == np.float32(0.1).tobytes()

    inputs = {"../a": np.array([1]), "../A": np.array([2]), ".._a": np.array([3])}
    save_launch(make_launch(inputs=inputs), tmp_path / "b.json")
    assert {name: rows.tolist() for name, rows in load_launch(tmp_path / "b.json").inputs.items()} == {
        name: rows.tolist() for name, rows in inputs.items()
    }
    assert {path.name for path in tmp_path.iterdir()} == {"a.json", "a.arrays", "b.json", "b.arrays"}


def test_a_geometry_shader_gives_its_vertices_up_to_its_limit():
    def copy(vertex):
        return f"""
        32 %1{vertex} = load_const ({vertex})
        32 %2{vertex} = @load_per_vertex_input (%1{vertex}, %0) ({IO}, dest_type=int32)
        @store_output (%2{vertex}, %0) (wrmask=x, src_type=int32, {IO})
        @emit_vertex (stream_id=0)"""

    head = "vertices_in: 3\nvertices_out: 2\noutput_primitive: LINE_STRIP"
    body = f"32 %0 = load_const (0){copy(2)}\n@end_primitive (stream_id=0){copy(0)}{copy(1)}"
    rows = np.array([[[1], [2], [3]], [[4], [5], [6]]], np.int32)
    results = run(shader("GEOMETRY", head, body), make_launch(inputs={"VARYING_SLOT_VAR0": rows}))
    assert results["out:VARYING_SLOT_VAR0"][..., 0].tolist() == [[3, 1], [6, 4]]
    assert results["out:emitted"].tolist() == [[1, 1], [1, 1]]
    assert results["out:restarts"].tolist() == [[False, True], [False, True]]


def test_the_invocations_of_a_patch_see_each_others_outputs():
    body = f"""
        32 %0 = load_const (0)
        32 %1 = load_const (1)
        32 %2 = @load_invocation_id
        32 %3 = @load_per_vertex_input (%2, %0) ({IO}, dest_type=int32)
        @store_per_vertex_output (%3, %2, %0) (wrmask=x, src_type=int32, {IO})
        @barrier
        32 %4 = @load_per_vertex_output (%1, %0) ({IO}, dest_type=int32)
        @store_output (%4, %0) (wrmask=x, src_type=int32, {IO.replace("VAR0", "PATCH0")})"""
    rows = np.array([[[1], [2]], [[3], [4]]], np.int32).repeat(2, axis=0)
    results = run(shader("TESS_CTRL", "tcs_vertices_out: 2", body), make_launch(inputs={"VARYING_SLOT_VAR0": rows}))
    assert results["out:VARYING_SLOT_VAR0"][::2, :, 0].tolist() == [[1, 2], [3, 4]]
    assert results["out:VARYING_SLOT_PATCH0"][:, 0].tolist() == [2, 2, 4, 4]


def test_a_payload_goes_from_a_task_shader_to_a_mesh_shader():
    head, access = "workgroup_size: 1, 1, 1\ntask_payload_size: 8", "base=4, align_mul=4, align_offset=0"
    start = "32 %0 = load_const (0)\n32 %1 = load_const (7)\n"
    task = shader("TASK", head, f"{start}@store_task_payload (%1, %0) (wrmask=x, {access})")
    payload = run(task, make_launch(groups=(1, 1, 1)))["out:task_payload"][0]
    mesh = shader(
        "MESH", head, f"{start}32 %2 = @load_task_payload (%0) ({access})\n@set_vertex_and_primitive_count (%2, %1, %0)"
    )
    results = run(mesh, make_launch(groups=(2, 1, 1), uniforms={"task_payload": payload}))
    assert results["out:mesh_size"].tolist() == [[7, 7], [7, 7]]


def test_counters_give_the_value_before_but_for_a_decrement():
    body = f"""
        32 %0 = load_const (0)
        32 %1 = deref_var &hits (uniform atomic_uint)
        32 %2 = @atomic_counter_inc_deref (%1)
        32 %3 = @atomic_counter_pre_dec_deref (%1)
        32x2 %4 = vec2 %2, %3
        @store_output (%4, %0) (wrmask=xy, src_type=uint32, {IO})"""
    counting = shader("VERTEX", "decl_var uniform INTERP_MODE_NONE none atomic_uint hits (0, 0, 0)", body)
    launch = seeded_launch(counting, 1)
    start = int(launch.buffers[0].array[0])
    results = run(counting, launch)
    assert results["out:VARYING_SLOT_VAR0"][0, :2].tolist() == [start, start + launch.invocations - 1]
    assert results["hits"][0] == start
