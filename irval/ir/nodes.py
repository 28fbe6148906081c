"""The shader in memory.

These classes hold whatever the text says, valid or not, and compare by identity. They keep two kinds of link: each
value knows its uses, and each instruction its block and neighbours. Both hold for instructions that are in a block:
inserting one registers its sources as uses, and removing it withdraws them. A `line` is 1-based in the user's file,
and 0 for what was built in memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

from attrs import Factory, define, field, frozen

from irval.ir.fp_math import NO_FP_MATH, FpMath
from irval.ir.index_values import AluType, IndexValue
from irval.ir.info import InfoValue, ShaderInfo
from irval.ir.source import Source
from irval.ir.types import Struct, Type

Initializer: TypeAlias = "int | float | str | tuple[Initializer, ...]"
DerefKind: TypeAlias = Literal["var", "array", "array_wildcard", "ptr_as_array", "struct", "cast"]
JumpKind: TypeAlias = Literal["break", "continue", "return", "halt", "abort", "goto", "goto_if"]

UNNUMBERED = -1


class NamedIndex(int):
    """The number of a value that the text names, as in `%zero`. It prints as the name.

    The name thus goes wherever the number does, is unique where that is, and costs other values nothing.
    """

    name: str

    @classmethod
    def of(cls, number: int, name: str) -> NamedIndex:
        index = cls(number)
        index.name = name
        return index

    def __str__(self) -> str:
        return self.name


@define(eq=False, repr=False, weakref_slot=False)
class Def:
    """An SSA value. `bit_size` is 0 where the text does not give it, and so is `num_components` (also for `x??`)."""

    bit_size: int
    num_components: int = 1
    index: int = UNNUMBERED
    """The number in `%5`; -1 until the shader is printed or validated."""
    divergent: bool | None = None
    """Whether Mesa marked it `div` or `con`; None if neither."""
    instr: Instr | None = None
    """What defines it; None if nothing does."""
    uses: dict[Src, None] = Factory(dict)
    """The sources that read it, as an ordered set."""

    def __repr__(self) -> str:
        return f"%{self.index}" if self.index >= 0 else "%?"


@define(eq=False, repr=False, weakref_slot=False)
class Src:
    """One use of a value. Only an ALU source has a swizzle; None reads the components in order."""

    value: Def
    """The value that is read."""
    swizzle: tuple[int, ...] | None = None
    user: Instr | If | None = None
    """The instruction or the if that it belongs to; None while that is in no block."""

    def set(self, value: Def) -> None:
        """Read another value, keeping both use lists right."""
        if self.user is not None:
            self.value.uses.pop(self, None)
            value.uses[self] = None
        self.value = value

    def attach(self, user: Instr | If) -> None:
        """Register this as a use by `user`. Inserting an instruction does so for its sources."""
        self.user = user
        self.value.uses[self] = None

    def detach(self) -> None:
        """Withdraw this from its value's uses."""
        self.user = None
        self.value.uses.pop(self, None)

    def channels(self, count: int) -> tuple[int, ...]:
        """The components read by an operand of `count` components."""
        return tuple(range(count)) if self.swizzle is None else self.swizzle

    def __repr__(self) -> str:
        return f"<use of {self.value!r}>"


@define(eq=False, repr=False, weakref_slot=False)
class PhiSrc(Src):
    """A source of a phi: the value that it yields when control comes from `pred`."""

    pred: Block = field(kw_only=True)


@define(eq=False, repr=False, weakref_slot=False)
class TexSrc(Src):
    """A source of a texture instruction, with its role."""

    kind: str = field(kw_only=True)
    """As printed: `coord`, `lod`, `texture_deref`, ..."""


@define(eq=False, repr=False, weakref_slot=False)
class Register(Def):
    """A `decl_reg` of Mesa before 23.2. Sources read it as they do a value. `line` is 0 if it is never declared."""

    array_length: int = 0
    line: int = 0
    is_global: bool = False
    """Mesa 19.0's `gr0`, which is declared outside the functions. Each of them lists it among its own."""

    def __repr__(self) -> str:
        return f"{'g' if self.is_global else ''}r{self.index}"


@define(eq=False, repr=False, weakref_slot=False)
class RegisterAccess:
    """`r1[offset + indirect]`. `offset` is None where there are no brackets. `indirect` is in no `srcs`."""

    register: Register
    offset: int | None = None
    indirect: Src | None = None


@define(eq=False, repr=False, weakref_slot=False)
class RegisterRead(Def):
    """What a source such as `r1` or `r1[2 + ssa_3]` reads. It has the register's size, one use and no instruction."""

    access: RegisterAccess = field(kw_only=True)

    def __repr__(self) -> str:
        return repr(self.access.register)


@define(eq=False, repr=False, weakref_slot=False)
class RegisterWrite(Def):
    """A destination such as `r1.xy`. It has the register's size and no uses. `channels` None writes them all."""

    access: RegisterAccess = field(kw_only=True)
    channels: tuple[int, ...] | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return repr(self.access.register)


@define(eq=False, repr=False, weakref_slot=False)
class ModifiedSrc(Src):
    """An ALU source of Mesa before 23.2 under `-` or `abs()`."""

    negate: bool = field(default=False, kw_only=True)
    absolute: bool = field(default=False, kw_only=True)


@define(eq=False, repr=False, weakref_slot=False)
class Instr:
    """The base class of instructions."""

    dest: Def | None
    """The result; None if there is none."""
    srcs: Sequence[Src]
    """Every value that it reads."""
    line: int = field(default=0, kw_only=True)
    """Its line in the user's file, from 1. It is 0 for an instruction that was built in memory."""
    block: Block | None = field(default=None, init=False)
    prev: Instr | None = field(default=None, init=False)
    next: Instr | None = field(default=None, init=False)

    def remove(self) -> None:
        """Take it out of its block. Its result keeps its uses, so it can be inserted elsewhere."""
        block = self.block
        if block is None:
            return
        if self.prev is None:
            block.first = self.next
        else:
            self.prev.next = self.next
        if self.next is None:
            block.last = self.prev
        else:
            self.next.prev = self.prev
        self.block = self.prev = self.next = None
        for src in self.srcs:
            src.detach()

    def __repr__(self) -> str:
        result = "" if self.dest is None else f"{self.dest!r} = "
        what = getattr(self, "op", None) or getattr(self, "kind", "")
        operands = ", ".join(repr(src.value) for src in self.srcs)
        return f"<{type(self).__name__} {result}{what} {operands}".rstrip() + ">"


@define(eq=False, repr=False, weakref_slot=False)
class Alu(Instr):
    """An arithmetic or logic instruction, such as `32 %2 = iadd %0, %1`."""

    dest: Def
    """The result."""
    srcs: list[Src]
    """The operands, in order."""
    op: str
    """The opcode, such as `iadd`."""
    flags: frozenset[str] = frozenset()
    """Any of `exact` (printed `!`), `nsw`, `nuw` and, before Mesa 23.2, `sat`."""
    fp_math: FpMath = NO_FP_MATH
    """Mesa 26's comment, such as `exact, preserve:inf,nan`."""

    @property
    def exact(self) -> bool:
        """Whether a pass must keep every bit of the result."""
        return "exact" in self.flags or self.fp_math.exact


@define(eq=False, repr=False, weakref_slot=False)
class Const(Instr):
    """A `load_const`."""

    dest: Def
    values: tuple[int, ...]
    """The bits of each component, unsigned."""
    srcs: Sequence[Src] = field(default=(), init=False)


@define(eq=False, repr=False, weakref_slot=False)
class Undef(Instr):
    """An `undefined`: a value that may have any bits."""

    dest: Def
    srcs: Sequence[Src] = field(default=(), init=False)


@define(eq=False, repr=False, weakref_slot=False)
class Deref(Instr):
    """One step of a pointer to a variable or a part of it, such as `deref_array &(*%1)[2]`.

    `srcs` is empty for `var`. Otherwise it holds the parent, then the index unless that is `const_index`.
    """

    dest: Def
    srcs: list[Src]
    kind: DerefKind
    modes: tuple[str, ...]
    """The kinds of memory that it may point into, such as `ssbo`."""
    type: Type
    """The type of what it points to."""
    var: Variable | None = None
    """The variable of a `var` deref."""
    const_index: int | None = None
    """A constant array index. Mesa prints it as a bare number, which hides the value that holds it."""
    member: str = ""
    """The member that a `struct` deref names."""
    layout: dict[str, int] = Factory(dict)
    """A cast's `ptr_stride`, `align_mul` and `align_offset`, where printed."""
    precision: str = ""
    remarks: tuple[str, ...] = ()
    """Further words in parentheses, kept as printed."""

    @property
    def parent(self) -> Deref | None:
        """The deref that this one steps from, if its first source is one."""
        parent = self.srcs[0].value.instr if self.srcs else None
        return parent if isinstance(parent, Deref) else None


@define(eq=False, repr=False, weakref_slot=False)
class Intrinsic(Instr):
    """An instruction such as `@load_ssbo (%1, %2) (align_mul=4)`: sources, then constant indices."""

    srcs: list[Src]
    op: str
    """Its name, without the `@`."""
    indices: dict[str, IndexValue] = Factory(dict)
    """Its indices by name, in printed order. `irval.ir.indices` has a reader for each type of value."""


@define(eq=False, repr=False, weakref_slot=False)
class Tex(Instr):
    """A texture instruction, such as `(float32)txl %1 (coord), %2 (lod), 0 (texture), 0 (sampler)`."""

    dest: Def
    srcs: list[TexSrc]
    op: str
    result_type: AluType | None = None
    """Such as `float32`. None where old Mesa does not print it."""
    indices: dict[str, int] = Factory(dict)
    """`gather_component`, `texture` and `sampler`, where printed."""
    gather_offsets: tuple[tuple[int, int], ...] = ()
    flags: tuple[str, ...] = ()
    """As printed: `implicit lod`, `sparse`, `texture non-uniform`, Mesa 26's `2D`, ..."""


@define(eq=False, repr=False, weakref_slot=False)
class Phi(Instr):
    """A value that depends on which predecessor control came from. Phis open their block."""

    dest: Def
    srcs: list[PhiSrc]


@define(eq=False, repr=False, weakref_slot=False)
class ParallelCopy(Instr):
    """Copies that happen at once, seen only while Mesa leaves SSA.

    Each source goes to the target at its position: a new value or a register handle. `srcs` holds the sources, then the
    handles among the targets.
    """

    srcs: list[Src]
    targets: list[Def | Src]
    from_register: tuple[bool, ...]
    dest: None = field(default=None, init=False)


@define(eq=False, repr=False, weakref_slot=False)
class Jump(Instr):
    """A `break`, `continue`, `return`, `halt`, `abort` or `goto`. It ends its block."""

    kind: JumpKind
    targets: list[Block] = Factory(list)
    """One for `goto`. For `goto_if`, whose condition is its source: where true goes, then where false goes."""
    srcs: list[Src] = Factory(list)
    dest: None = field(default=None, init=False)


@define(eq=False, repr=False, weakref_slot=False)
class Call(Instr):
    """A call of a function. `srcs` are the arguments; in an indirect call the function pointer comes before them."""

    callee: Function
    srcs: list[Src]
    indirect: bool = False
    dest: None = field(default=None, init=False)

    @property
    def args(self) -> list[Src]:
        """The arguments, without any function pointer."""
        return self.srcs[1:] if self.indirect else list(self.srcs)


@define(eq=False, repr=False, weakref_slot=False)
class Unparsed(Instr):
    """An instruction with a syntax error. It defines its value, with no size, so that its users draw no errors."""

    text: str
    srcs: Sequence[Src] = field(default=(), init=False)


@define(eq=False, repr=False, weakref_slot=False)
class Block:
    """A straight run of instructions; iterate over it to get them.

    `preds` and `succs` are what the text states, or else what the structure implies. A block that the text names but
    never opens has no `parent`.
    """

    index: int = UNNUMBERED
    """The number in `b5`; -1 until the shader is printed or validated."""
    parent: Function | If | Loop | None = None
    preds: list[Block] = Factory(list)
    """The blocks that lead here."""
    succs: list[Block] = Factory(list)
    """The blocks that this one leads to."""
    first: Instr | None = None
    last: Instr | None = None
    divergent: bool | None = None
    """Whether Mesa marked it `div` or `con`; None if neither."""
    line: int = 0
    preds_line: int = 0
    """The line that states `preds`; 0 if they follow from the structure."""
    succs_line: int = 0
    """The line that states `succs`; 0 if they follow from the structure."""

    def __iter__(self) -> Iterator[Instr]:
        """The instructions in order. The current one may be removed, and others inserted next to it, unvisited."""
        instr = self.first
        while instr is not None:
            following = instr.next
            yield instr
            instr = following

    @property
    def phis(self) -> list[Phi]:
        """The phis that open the block."""
        found = []
        instr = self.first
        while isinstance(instr, Phi):
            found.append(instr)
            instr = instr.next
        return found

    @property
    def jump(self) -> Jump | None:
        """The jump that ends the block, if one does."""
        return self.last if isinstance(self.last, Jump) else None

    def insert(self, instr: Instr, before: Instr | None = None) -> None:
        """Put an instruction that is in no block ahead of `before`, or last. For a jump, use `rewrite.insert`."""
        previous = self.last if before is None else before.prev
        instr.block, instr.prev, instr.next = self, previous, before
        if previous is None:
            self.first = instr
        else:
            previous.next = instr
        if before is None:
            self.last = instr
        else:
            before.prev = instr
        if instr.dest is not None:
            instr.dest.instr = instr
        for src in instr.srcs:
            src.user = instr
            src.value.uses[src] = None

    def __repr__(self) -> str:
        return f"b{self.index}" if self.index >= 0 else "b?"


@define(eq=False, repr=False, weakref_slot=False)
class If:
    """An `if`. Each body is a list of blocks, ifs and loops that begins and ends with a block."""

    condition: Src
    then_body: list[CFNode] = Factory(list)
    else_body: list[CFNode] = Factory(list)
    parent: Function | If | Loop | None = None
    control: str = ""
    """`flatten`, `don't flatten` or `divergent always taken`."""
    line: int = 0

    @property
    def bodies(self) -> tuple[list[CFNode], ...]:
        return self.then_body, self.else_body

    def __repr__(self) -> str:
        return f"<if {self.condition.value!r}>"


@define(eq=False, repr=False, weakref_slot=False)
class Loop:
    """A `loop`, which repeats until a `break`."""

    body: list[CFNode] = Factory(list)
    continue_body: list[CFNode] = Factory(list)
    """Empty if there is no continue construct."""
    parent: Function | If | Loop | None = None
    divergent: bool | None = None
    control: str = ""
    line: int = 0

    @property
    def bodies(self) -> tuple[list[CFNode], ...]:
        return self.body, self.continue_body

    def __repr__(self) -> str:
        return f"<loop at {self.body[0]!r}>" if self.body else "<loop>"


CFNode: TypeAlias = Block | If | Loop
"""What a body is a list of."""


@define(eq=False, repr=False, weakref_slot=False)
class Variable:
    """A `decl_var`.

    One that derefs name but nothing declares is in no list, and has its first deref's type and mode.
    """

    name: str
    type: Type
    mode: str
    """As derefs print it. A declaration with none is `function_temp` in a function and `shader_temp` outside."""
    qualifiers: tuple[str, ...] = ()
    """The words before the mode: `bindless`, `centroid`, `patch`, `per_view`, ..."""
    interpolation: str = "INTERP_MODE_NONE"
    access: tuple[str, ...] = ()
    image_format: str = "none"
    precision: str = ""
    location: str | None = None
    """As printed, with any components: `VARYING_SLOT_VAR0.xy`, `3`, `~0`."""
    driver_location: int | None = None
    binding: int | None = None
    compact: bool = False
    initializer: Initializer | None = None
    """A tuple for each pair of braces, or `null`, or `&name`."""
    line: int = 0

    def __repr__(self) -> str:
        return f"<{self.mode} {self.type} {self.name}>"


@frozen
class Param:
    """A function's parameter. Mesa before 25 prints only how many there are; their sizes are then 0."""

    bit_size: int = 0
    num_components: int = 0
    name: str = ""


@define(eq=False, repr=False, weakref_slot=False)
class Function:
    """A `decl_function`, with its `impl` if `body` is not empty.

    One that is called but never declared is in no shader.
    """

    name: str
    params: list[Param] | None = Factory(list)
    """None if the text has an `impl` or a call, but no declaration."""
    flags: tuple[str, ...] = ()
    """As printed: `entrypoint`, `exported`, `inline`, `noinline`, `8x8x1`."""
    body: list[CFNode] = Factory(list)
    """Blocks, ifs and loops. Empty if the function is only declared."""
    end_block: Block = Factory(Block)
    """The empty block that every return leads to. It is not part of `body`."""
    variables: list[Variable] = Factory(list)
    """Its local variables."""
    registers: list[Register] = Factory(list)
    preamble: Function | None = None
    partial: bool = False
    """Whether some of its structure was cut off or unreadable, so that what seems missing may not be."""
    line: int = 0
    impl_line: int = 0
    preamble_line: int = 0

    def __attrs_post_init__(self) -> None:
        self.end_block.parent = self

    @property
    def bodies(self) -> tuple[list[CFNode], ...]:
        return (self.body,)

    def nodes(self) -> Iterator[CFNode]:
        """Every block, if and loop in printed order, without the end block."""
        return walk(self.body)

    def blocks(self) -> list[Block]:
        """Every block in printed order, without the end block."""
        return [node for node in walk(self.body) if isinstance(node, Block)]

    def instructions(self) -> Iterator[Instr]:
        """Every instruction in printed order. The current one may be removed or replaced."""
        for block in self.blocks():
            yield from block

    def __repr__(self) -> str:
        return f"<function {self.name}>"


def _as_info(fields: Mapping[str, InfoValue]) -> ShaderInfo:
    """A copy, so that no two shaders share a header."""
    return ShaderInfo(fields)


@define(eq=False, repr=False, weakref_slot=False)
class Shader:
    """A whole shader: its header, global variables and functions."""

    stage: str | None = "compute"
    """`MESA_SHADER_TESS_CTRL` is `tess_ctrl`. None if the text has no header."""
    info: ShaderInfo = field(factory=ShaderInfo, converter=_as_info)
    """The other fields of the header."""
    variables: list[Variable] = Factory(list)
    functions: list[Function] = Factory(list)
    source: Source | None = None
    """The text that it was parsed from."""
    structs: tuple[Struct, ...] = ()
    """Those that the text declares."""

    @property
    def impls(self) -> list[Function]:
        """The functions that have a body."""
        return [function for function in self.functions if function.body]

    @property
    def entrypoint(self) -> Function | None:
        """The function flagged `entrypoint`. Where none is flagged, `main`, or else the first with a body."""
        candidates = [function for function in self.impls if "entrypoint" in function.flags] or self.impls
        mains = [function for function in candidates if function.name == "main"]
        return next(iter(mains or candidates), None)

    @property
    def workgroup_size(self) -> tuple[int, int, int] | None:
        """The invocations of a work group along x, y and z. None unless the header gives three numbers."""
        size = self.info.workgroup_size
        return None if size is None else size.sizes

    def __repr__(self) -> str:
        return f"<{self.stage or 'headerless'} shader {self.info.name}".rstrip() + ">"


def walk(body: Sequence[CFNode]) -> Iterator[CFNode]:
    """Every node in and under `body`, in printed order."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Block):
            for inner in reversed(node.bodies):
                pending.extend(reversed(inner))
