import pytest

import irval
from irval.ir import Type
from irval.ir.layout import LayoutError, Layouts


def layouts(stage="COMPUTE", members=()):
    """The layouts of a shader whose derefs name these members of the struct `S`."""
    derefs = "".join(
        f"    32 %{number} = deref_struct &%0->{name} (function_temp {type})\n"
        for number, (name, type) in enumerate(members, 1)
    )
    text = f"""shader: MESA_SHADER_{stage}
impl main {{
    decl_var INTERP_MODE_NONE none S s
    32 %0 = deref_var &s (function_temp S)
{derefs}}}
"""
    return Layouts(irval.parse(text))


@pytest.mark.parametrize(
    ("stage", "mode", "type", "size", "alignment"),
    [
        ("COMPUTE", "function_temp", "uvec3[2]", 24, 4),
        ("COMPUTE", "shader_temp", "mat3", 36, 4),
        ("COMPUTE", "function_temp", "bvec2", 8, 4),
        ("COMPUTE", "shared", "uvec3", 12, 16),
        ("COMPUTE", "shared", "uvec3[2]", 32, 16),
        ("COMPUTE", "ssbo", "f16vec2[]", 0, 4),
        ("COMPUTE", "image", "image2D[3]", 24, 8),
        ("KERNEL", "function_temp", "uvec3[2]", 32, 16),
    ],
)
def test_sizes_and_alignments(stage, mode, type, size, alignment):
    layout = layouts(stage).of(mode)
    assert (layout.size(Type.named(type)), layout.alignment(Type.named(type))) == (size, alignment)


@pytest.mark.parametrize(("mode", "offsets", "size"), [("function_temp", [0, 4, 16], 20), ("shared", [0, 16, 28], 32)])
def test_a_struct_has_the_members_that_derefs_name(mode, offsets, size):
    layout = layouts(members=[("a", "uint8_t"), ("b", "vec3"), ("a", "uint8_t"), ("c", "uint16_t")]).of(mode)
    struct = Type.named("S")
    assert [member.offset for member in layout.members(struct)] == offsets
    assert layout.offset(struct, "b", Type.named("vec3")) == offsets[1]
    assert [offset for _, offset in layout.vectors(struct.array(2))] == offsets + [size + at for at in offsets]


def test_a_struct_that_holds_itself_has_no_layout():
    with pytest.raises(LayoutError, match="holds itself"):
        layouts(members=[("inner", "S")]).of("function_temp").size(Type.named("S"))
