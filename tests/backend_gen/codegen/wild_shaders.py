"""Generating shaders that reach every kind of memory with indices from a buffer, of which some are out of bounds."""

import random

import numpy as np

from irval.interp import make_launch
from irval.read import parse

LANES = 8
INDICES = 12
"""How many each invocation is given."""
WILD = (2, 3, 4, 5, 6, 16, 17, 1000, -1, -2, -4, 1 << 28, 1 << 29, 1 << 30, (1 << 30) + 1, 1 << 31)
HEAD = f"""shader: MESA_SHADER_COMPUTE
workgroup_size: {LANES}, 1, 1
shared_size: 24
scratch: 24
decl_var shared uint[3] near
decl_var shared uint[2] far
decl_var image INTERP_MODE_NONE none r32_uint uimage2D[2] images (0, 0, 0)
decl_function main () (entrypoint)
decl_function peek (32, 32)
impl peek {{
    32 %0 = @load_param (param_idx=0)
    32 %1 = @load_param (param_idx=1)
    32 %2 = deref_cast (uint *)%0 (function_temp uint)  (ptr_stride=4, align_mul=0, align_offset=0)
    32 %3 = deref_ptr_as_array &(*%2)[%1] (function_temp uint)
    @store_deref (%3, %1) (wrmask=x)
}}
impl main {{
    decl_var function_temp uint[4] flat
    decl_var function_temp uvec3[2][3] nested
    decl_var function_temp Pair[2] pairs
    decl_var function_temp uint[2] last
    32 %0 = @decl_reg (num_components=1, num_array_elems=3, bit_size=32, divergent=1)
"""
PATHS = (
    ("flat", "function_temp", "uint[4]", "uint"),
    ("last", "function_temp", "uint[2]", "uint"),
    ("nested", "function_temp", "uvec3[2][3]", "uvec3[3]", "uvec3", "uint"),
    ("pairs", "function_temp", "Pair[2]", "Pair", ".left uint[2]", "uint"),
    ("pairs", "function_temp", "Pair[2]", "Pair", ".right uint[3]", "uint"),
    ("near", "shared", "uint[3]", "uint"),
    ("far", "shared", "uint[2]", "uint"),
)
"""A variable, its mode, and the type at each step."""


class Writer:
    """Stores write what the address decides, so that the order of the invocations never shows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.values, self.blocks = [], 0, 0
        self.zero = self.constant(0)
        lane = self.add("@load_local_invocation_index")
        self.row = self.add(f"imul {lane}, {self.constant(4 * INDICES)}")
        self.total = self.zero
        self.initialize()

    def add(self, text, size="32"):
        self.values += 1
        self.lines.append(f"{size} %{self.values} = {text}")
        return f"%{self.values}"

    def constant(self, number):
        return self.add(f"load_const ({number % 2**32:#010x})")

    def initialize(self):
        """Memory that was never written is zero on both engines, but a register that stands for it need not be."""
        for index in range(4):
            whole = self.add("deref_var &flat (function_temp uint[4])")
            element = self.add(f"deref_array &(*{whole})[{index}] (function_temp uint)")
            self.lines.append(f"@store_deref ({element}, {self.constant(index + 1)}) (wrmask=x)")

    def index(self):
        if self.random.random() < 0.15:
            return self.constant(self.random.choice(WILD) if self.random.random() < 0.1 else self.random.randrange(2))
        offset = self.add(f"iadd {self.row}, {self.constant(4 * self.random.randrange(INDICES))}")
        return self.add(f"@load_ssbo ({self.zero}, {offset})")

    def offset(self, index):
        """Mostly that of a word, with the alignment that an access promises, which may be false."""
        scale, promise = self.random.choices(
            [(4, "align_mul=4"), (8, "align_mul=8"), (4, "align_mul=8"), (2, "align_mul=4"), (1, "align_mul=1")],
            [30, 6, 1, 1, 3],
        )[0]
        return self.add(f"imul {index}, {self.constant(scale)}"), promise

    def deref(self, index, path=None):
        name, mode, whole, *steps = path or self.random.choice(PATHS)
        pointer = self.add(f"deref_var &{name} ({mode} {whole})")
        for step in steps:
            if step.startswith("."):
                member, type = step[1:].split()
                pointer = self.add(f"deref_struct &{pointer}->{member} ({mode} {type})")
            else:
                pointer = self.add(f"deref_array &(*{pointer})[{index}] ({mode} {step})")
                index = self.index()
        return pointer

    def load_variable(self, index):
        return self.add(f"@load_deref ({self.deref(index)})")

    def load_by_offset(self, index):
        offset, promise = self.offset(index)
        binding = self.random.choice([self.constant(1), self.constant(1), self.index()])
        source = self.random.choice([f"ssbo ({binding}, ", f"ubo ({binding}, ", "shared (", "scratch ("])
        width = self.random.choice((1, 1, 2, 3))
        vector = self.add(f"@load_{source}{offset}) ({promise})", f"32x{width}" if width > 1 else "32")
        return self.add(f"mov {vector}.{self.random.choice('xyz'[:width])}") if width > 1 else vector

    def load_shifted(self, index):
        return self.add(f"@load_ssbo ({self.constant(1)}, {index}) (offset_shift=2)")

    def load_register(self, index):
        return self.add(f"@load_reg_indirect (%0, {index}) (base={self.random.randrange(2)})")

    def load_cast(self, index):
        whole = self.add("deref_var &flat (function_temp uint[4])")
        type, size = self.random.choice([("uint", 4), ("uint", 4), ("uint16_t", 2)])
        cast = self.add(f"deref_cast ({type} *){whole} (function_temp {type})  (ptr_stride={size})")
        moved = self.add(f"deref_ptr_as_array &(*{cast})[{index}] (function_temp {type})")
        return self.add(f"@load_deref ({self.add(f'deref_cast (uint *){moved} (function_temp uint)')})")

    def load_texel(self, index):
        whole = self.add("deref_var &images (image uimage2D[2])")
        image = self.add(f"deref_array &(*{whole})[{self.index()}] (image uimage2D)")
        at = self.add(f"vec4 {index}, {self.index()}, {self.zero}, {self.zero}", "32x4")
        indices = "image_dim=2D, image_array=false, format=r32_uint, dest_type=uint32"
        texel = self.add(f"@image_deref_load ({image}, {at}, {self.zero}, {self.zero}) ({indices})", "32x4")
        return self.add(f"mov {texel}.x")

    def load(self, index):
        kinds = [self.load_variable, self.load_by_offset] * 3
        kinds += [self.load_shifted, self.load_register, self.load_cast, self.load_texel]
        return self.random.choice(kinds)(index)

    def use(self, value):
        self.total = self.add(f"iadd {self.total}, {value}")

    def plain_load(self):
        value = self.load(self.index())
        if self.random.random() < 0.8:
            self.use(value)

    def guarded_load(self):
        """As Mesa flattens a test, which may be too weak."""
        index = self.index()
        value = self.load(index)
        if self.random.random() < 0.3:
            value = self.load(self.add(f"iand {value}, {self.constant(1)}"))
        inside = self.add(f"ult {index}, {self.constant(self.random.choice((2, 2, 2, 5)))}", "1")
        is_odd = self.add(f"ine {value}, {self.zero}", "1")
        form = self.random.randrange(4)
        if form == 0:
            self.use(self.add(f"bcsel {inside}, {value}, {self.zero}"))
        elif form == 1:
            self.use(self.add(f"b2i32 {self.add(f'ior {is_odd}, ' + self.add(f'inot {inside}', '1'), '1')}"))
        else:
            condition = self.add(f"iand {inside}, {is_odd}", "1") if form == 2 else inside
            self.add(f"bcsel {inside}, {value}, {self.zero}")
            self.use(self.merge(condition, value))

    def merge(self, condition, value):
        first, self.blocks = self.blocks + 1, self.blocks + 3
        self.lines.append(
            f"if {condition} {{\nblock b{first}:\n}} else {{\nblock b{first + 1}:\n}}\nblock b{first + 2}:"
        )
        return self.add(f"phi b{first}: {value}, b{first + 1}: {self.zero}")

    def carried_load(self):
        """The result goes round a loop before a select drops it, or fails to."""
        index, before, self.blocks = self.index(), self.blocks, self.blocks + 5
        head, last, one = before + 1, before + 4, self.constant(1)
        self.lines.append(f"loop {{\nblock b{head}:")
        phis = len(self.lines)
        turn, carried = self.add("phi"), self.add("phi")
        value = self.load(index)
        inside = self.add(f"ult {index}, {self.constant(self.random.choice((2, 2, 5)))}", "1")
        self.add(f"bcsel {inside}, {value}, {self.zero}")
        done, following = self.add(f"ieq {turn}, {one}", "1"), self.add(f"iadd {turn}, {one}")
        self.lines[phis] += f" b{before}: {self.zero}, b{last}: {following}"
        self.lines[phis + 1] += f" b{before}: {self.zero}, b{last}: {value}"
        self.lines.append(f"if {done} {{\nblock b{head + 1}:\nbreak\n}} else {{\nblock b{head + 2}:\n}}")
        self.lines.append(f"block b{last}:\n}}\nblock b{last + 1}:")
        self.use(self.add(f"bcsel {inside}, {carried}, {self.zero}"))

    def store(self):
        index, seven = self.index(), self.constant(0x07070707)
        form = self.random.randrange(6)
        if form == 0:
            self.lines.append(f"@store_deref ({self.deref(index)}, {seven}) (wrmask=x)")
        elif form == 1:
            self.lines.append(
                f"@store_deref ({self.deref(index, self.random.choice(PATHS[:5]))}, {self.total}) (wrmask=x)"
            )
        elif form == 2:
            self.lines.append(f"@store_reg_indirect ({self.total}, %0, {index}) (base=0, wrmask=x)")
        elif form == 3:
            self.lines.append(f"call peek {self.deref(index, self.random.choice(PATHS[:2]))}, {self.index()}")
        elif form == 4:
            self.lines.append(f"@copy_deref ({self.deref(index, PATHS[0])}, {self.deref(self.index())})")
        else:
            (offset, promise), pair = self.offset(index), self.add(f"vec2 {seven}, {seven}", "32x2")
            target = self.random.choice([f"ssbo ({pair}, {self.constant(1)}", f"shared ({pair}", f"scratch ({pair}"])
            self.lines.append(f"@store_{target}, {offset}) (wrmask={self.random.choice(('x', 'y', 'xy'))}, {promise})")

    def text(self):
        for _ in range(self.random.randint(1, 4)):
            self.random.choice([self.plain_load, self.guarded_load, self.carried_load, self.store, self.store])()
        self.lines.append(f"@store_ssbo ({self.total}, {self.zero}, {self.row}) (wrmask=x)")
        declarations, register = HEAD.rstrip().rsplit("\n", 1)
        return "\n".join([declarations, "block b0:", register, *self.lines, "}\n"])


def wild_case(seed):
    """A shader, and a launch with a few wild indices and buffers that may be short."""
    writer = Writer(seed)
    shader, pick = parse(writer.text(), "wild.nir"), writer.random
    indices = np.array([pick.randrange(2) for _ in range(LANES * INDICES)], np.int64)
    for _ in range(pick.choice((0, 2, 4, 8))):
        indices[pick.randrange(indices.size)] = pick.choice(WILD)

    def buffer():
        return np.arange(pick.choice((3, 7, 10, 24, 24, 24, 32, 32)), dtype=np.uint8)

    texels = np.arange(6, dtype=np.uint32).reshape(2, 3)
    launch = make_launch(
        groups=(1, 1, 1),
        ssbo={0: indices.astype(np.uint32), 1: buffer()},
        ubo={0: buffer(), 1: buffer()},
        image={0: (texels, "r32ui"), 1: (texels + 6, "r32ui")},
    )
    return shader, launch
