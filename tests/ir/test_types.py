import pytest

from irval.ir import Type


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("dvec3[4][2]", ["dvec3[2]", "dvec3", "double"]),
        ("mat2x3", ["vec3", "float"]),
        ("f16mat4x16a0BRM", ["f16vec4", "float16_t"]),
        ("Light[]#2", ["Light"]),
    ],
)
def test_indexing_peels_a_type(name, chain):
    found, element = [], Type.named(name).element
    while element:
        found.append(element.name)
        element = element.element
    assert found == chain


def test_layout_is_not_part_of_the_bare_type():
    assert Type.named("mat2x3x16a0BRM[2]").bare == Type.named("mat2x3").array(2)


def test_resources():
    sampler = Type.named("usampler2DMSArray")
    assert (sampler.kind, sampler.base, sampler.dim, sampler.multisample, sampler.arrayed) == (
        "sampler",
        "uint",
        "2D",
        True,
        True,
    )
    assert [Type.named(name).kind for name in ("sampler", "vbuffer", "image", "vec7")] == [
        "sampler",
        "image",
        "struct",
        "struct",
    ]
