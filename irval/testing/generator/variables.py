"""Statements on local variables and registers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from irval.ir import Def, Intrinsic, Type, Variable
from irval.ir.builder import Builder
from irval.ir.index_values import IndexValue
from irval.testing.generator.writer import Base, Value, Writer

_LOCALS = ("uint", "uvec3", "uint[4]", "Pair", "uvec2[2]", "uint", "uvec2", "float", "Pair[2]", "uint[2][2]", "Nest")
_STRUCTS = {"Pair": {"first": "uint", "second": "uint"}, "Nest": {"pair": "Pair", "count": "uint"}}


def _declare(number: int, b: Builder) -> Variable:
    """A local variable in which every scalar starts with a number of its own."""
    variable = b.local(f"v{number}", _LOCALS[number])
    pending, counter = [(b.deref(variable), variable.type)], 10 * number
    while pending:
        deref, type = pending.pop()
        if type.kind == "array" and type.element is not None:
            pending += [(b.element(deref, index), type.element) for index in range(type.length)]
        elif type.kind == "struct":
            members = _STRUCTS[type.name].items()
            pending += [(b.member(deref, name, kind), Type.named(kind)) for name, kind in members]
        else:
            numbers = range(counter, counter + type.components)
            counter += type.components
            b.store(deref, b.const([float(n) if type.base == "float" else n for n in numbers]))
    return variable


def choose_variable(writer: Writer) -> Variable:
    def allowed(type: Type) -> bool:
        leaf = type.without_array
        needs = {
            "arrays": type.kind == "array",
            "structs": leaf.kind == "struct",
            "vectors": leaf.components > 1,
            "floats": leaf.base == "float",
        }
        return all(feature in writer.features for feature, needed in needs.items() if needed)

    numbers = [number for number, name in enumerate(_LOCALS) if allowed(Type.named(name))]
    number = numbers[writer.choices.below(len(numbers), skew=2)]
    return writer.current.once(("variable", number), partial(_declare, number))


def pointer_into(writer: Writer, variable: Variable) -> tuple[Def, Type]:
    """A deref of a scalar or a vector in a variable, and its type."""
    b, choices = writer.builder, writer.choices
    deref, type = b.deref(variable), variable.type
    while not type.is_vector_or_scalar or (type.kind == "vector" and choices.chance(0.2)):
        element = type.element
        if element is None:
            name, kind = choices.one_of(list(_STRUCTS[type.name].items()))
            deref, type = b.member(deref, name, kind), Type.named(kind)
        elif type.kind == "array" and choices.chance(0.35):
            deref, type = b.element(deref, b.iand(writer.read(writer.pick("int", 32)), type.length - 1)), element
        else:
            deref, type = b.element(deref, choices.below(type.length, skew=2)), element
    return deref, type


def load_from(writer: Writer, deref: Def, type: Type) -> Value:
    return writer.add(writer.builder.load(deref), _base(type))


def store_to(writer: Writer, deref: Def, type: Type) -> None:
    if type.base == "float":
        value = writer.read_def(writer.operand("float", 32, constant=0.1), type.components)
    else:
        value = writer.data(32, type.components)
    writer.builder.store(deref, value, write_mask=writer.write_mask(type.components))


def _base(type: Type) -> Base:
    return "float" if type.base == "float" else "int"


def variable(writer: Writer) -> None:
    """Loads (l) and stores (s) at one place in a variable. A capital goes to any place in it, which may be the same."""
    chosen = choose_variable(writer)
    place = pointer_into(writer, chosen)
    for letter in writer.choices.one_of(("l", "s", "sl", "sl", "ssl", "sSl", "sSl", "sLsl", "lSl", "slsl")):
        access = load_from if letter in "lL" else store_to
        access(writer, *(pointer_into(writer, chosen) if letter.isupper() else place))


def _declare_register(width: int, b: Builder) -> Def:
    indices: dict[str, IndexValue] = {"num_components": width, "num_array_elems": 0, "bit_size": 32, "divergent": 1}
    handle = Def(32)
    b.insert(Intrinsic(handle, [], "decl_reg", indices))
    b.effect("store_reg", b.const(range(width)), handle)
    return handle


def choose_register(writer: Writer) -> tuple[Callable[[], Value], Callable[[], object]]:
    """A function that loads a register, and one that stores to it."""
    b, width = writer.builder, min(writer.width(), 2)
    handle = writer.current.once(("register", width), partial(_declare_register, width))
    return (
        lambda: writer.add(b.intrinsic("load_reg", handle, num_components=width), "int"),
        lambda: b.effect("store_reg", writer.data(32, width), handle, write_mask=writer.write_mask(width)),
    )


def register(writer: Writer) -> None:
    load, store = choose_register(writer)
    for letter in writer.choices.one_of(("l", "s", "sl", "lsl")):
        (load if letter == "l" else store)()
