"""The opcodes, and the small enumerations that modify them. Each value is the hardware's encoding."""

from enum import Enum, IntEnum, auto

from irval.backend_gen.isa.targets import EVERY_TARGET, Target, targets_where


class Form(Enum):
    """Which operands an opcode has, and so which layout its bits take."""

    NULLARY = auto()
    UNARY = auto()
    BINARY = auto()
    TERNARY = auto()
    MATH = auto()
    SEND = auto()
    SPLIT_SEND = auto()
    WAIT = auto()
    JIP = auto()  # Control flow with one jump offset.
    JIP_UIP = auto()  # Control flow with two.
    JMPI = auto()
    CALL = auto()
    RETURN = auto()

    # Members are singletons, and Enum's own hash is a Python call on every table look-up.
    __hash__ = object.__hash__


class Op(Enum):
    """An opcode, named as in Intel's assembly. A row gives its number, its form, and its targets if not all have it."""

    ILLEGAL = 0x00, Form.NULLARY
    MOV = 0x01, Form.UNARY
    SEL = 0x02, Form.BINARY
    MOVI = 0x03, Form.UNARY
    NOT = 0x04, Form.UNARY
    AND = 0x05, Form.BINARY
    OR = 0x06, Form.BINARY
    XOR = 0x07, Form.BINARY
    SHR = 0x08, Form.BINARY
    SHL = 0x09, Form.BINARY
    DIM = 0x0A, Form.UNARY, targets_where(lambda target: not target.has_doubles)
    SMOV = 0x0A, Form.BINARY, targets_where(lambda target: target.has_scattered_move)
    ASR = 0x0C, Form.BINARY
    CMP = 0x10, Form.BINARY
    CMPN = 0x11, Form.BINARY
    CSEL = 0x12, Form.TERNARY, targets_where(lambda target: target.has_conditional_select)
    F32TO16 = 0x13, Form.UNARY, targets_where(lambda target: not target.has_half_type)
    F16TO32 = 0x14, Form.UNARY, targets_where(lambda target: not target.has_half_type)
    BFREV = 0x17, Form.UNARY
    BFE = 0x18, Form.TERNARY
    BFI1 = 0x19, Form.BINARY
    BFI2 = 0x1A, Form.TERNARY
    JMPI = 0x20, Form.JMPI
    BRD = 0x21, Form.JIP
    IF = 0x22, Form.JIP_UIP
    BRC = 0x23, Form.JIP_UIP
    ELSE = 0x24, Form.JIP_UIP
    ENDIF = 0x25, Form.JIP
    WHILE = 0x27, Form.JIP
    BREAK = 0x28, Form.JIP_UIP
    CONT = 0x29, Form.JIP_UIP
    HALT = 0x2A, Form.JIP_UIP
    CALLA = 0x2B, Form.CALL
    CALL = 0x2C, Form.CALL
    RET = 0x2D, Form.RETURN
    GOTO = 0x2E, Form.JIP_UIP, targets_where(lambda target: target.has_goto)
    JOIN = 0x2F, Form.JIP, targets_where(lambda target: target.has_goto)
    WAIT = 0x30, Form.WAIT
    SEND = 0x31, Form.SEND
    SENDC = 0x32, Form.SEND
    SENDS = 0x33, Form.SPLIT_SEND, targets_where(lambda target: target.has_split_sends)
    SENDSC = 0x34, Form.SPLIT_SEND, targets_where(lambda target: target.has_split_sends)
    MATH = 0x38, Form.MATH
    ADD = 0x40, Form.BINARY
    MUL = 0x41, Form.BINARY
    AVG = 0x42, Form.BINARY
    FRC = 0x43, Form.UNARY
    RNDU = 0x44, Form.UNARY
    RNDD = 0x45, Form.UNARY
    RNDE = 0x46, Form.UNARY
    RNDZ = 0x47, Form.UNARY
    MAC = 0x48, Form.BINARY
    MACH = 0x49, Form.BINARY
    LZD = 0x4A, Form.UNARY
    FBH = 0x4B, Form.UNARY
    FBL = 0x4C, Form.UNARY
    CBIT = 0x4D, Form.UNARY
    ADDC = 0x4E, Form.BINARY
    SUBB = 0x4F, Form.BINARY
    SAD2 = 0x50, Form.BINARY
    SADA2 = 0x51, Form.BINARY
    DP4 = 0x54, Form.BINARY
    DPH = 0x55, Form.BINARY
    DP3 = 0x56, Form.BINARY
    DP2 = 0x57, Form.BINARY
    LINE = 0x59, Form.BINARY
    PLN = 0x5A, Form.BINARY
    MAD = 0x5B, Form.TERNARY
    LRP = 0x5C, Form.TERNARY
    MADM = 0x5D, Form.TERNARY, targets_where(lambda target: target.has_math_macros)
    NOP = 0x7E, Form.NULLARY

    __hash__ = object.__hash__

    def __init__(self, code: int, form: Form, targets: frozenset[Target] = EVERY_TARGET) -> None:
        self.code = code
        self.form = form
        self.targets = targets
        self.mnemonic = self._name_.lower()
        self.is_send = form in (Form.SEND, Form.SPLIT_SEND)
        self.is_branch = form in (Form.JIP, Form.JIP_UIP, Form.JMPI, Form.CALL, Form.RETURN)

    def has_uip(self, target: Target) -> bool:
        """Whether the instruction holds a second jump offset."""
        return self.form is Form.JIP_UIP and (self is not Op.ELSE or target.else_has_uip)

    def source_count(self, math: "MathFn | None") -> int:
        """How many sources a unary, binary or `math` instruction has."""
        if math is not None:
            return math.sources
        return 1 if self.form is Form.UNARY else 2

    def __repr__(self) -> str:
        return f"Op.{self.name}"


# The opcodes that `Target.negate_inverts_logic_sources` speaks of.
LOGIC_OPS = frozenset({Op.NOT, Op.AND, Op.OR, Op.XOR})

# Every computation has the bits for these modifiers, but not every one obeys them.
_BIT_OPS = frozenset({Op.BFE, Op.BFI1, Op.BFI2, Op.BFREV, Op.CBIT, Op.FBH, Op.FBL})
WITHOUT_SOURCE_MODIFIERS = _BIT_OPS | {Op.ADDC, Op.SUBB, Op.PLN, Op.SMOV}
WITHOUT_SATURATE = _BIT_OPS | LOGIC_OPS | {Op.CMP, Op.CMPN, Op.FRC, Op.ADDC, Op.SMOV}
WITHOUT_CONDITION = _BIT_OPS | {Op.MACH, Op.MOVI, Op.SMOV}
WITHOUT_PREDICATE = frozenset({Op.CSEL, Op.ELSE, Op.ENDIF})


class MathFn(IntEnum):
    """The function of a `math` instruction, named as in Intel's assembly."""

    INV = 1
    LOG = 2
    EXP = 3
    SQT = 4
    RSQT = 5
    SIN = 6
    COS = 7
    FDIV = 9
    POW = 10
    IDIV = 11  # The quotient, and the remainder in the registers after it.
    IQOT = 12
    IREM = 13
    INVM = 14
    RSQTM = 15

    @property
    def sources(self) -> int:
        return 2 if MathFn.FDIV <= self <= MathFn.INVM else 1

    @property
    def is_macro(self) -> bool:
        return self >= MathFn.INVM


class Cond(IntEnum):
    """A conditional modifier: the comparison whose result an instruction writes to a flag register."""

    EQ = 1
    NE = 2
    GT = 3
    GE = 4
    LT = 5
    LE = 6
    OV = 8
    UN = 9


class Pred(IntEnum):
    """How a flag register predicates the channels. The last four exist in Align16 alone."""

    NORMAL = 1
    ANYV = 2
    ALLV = 3
    ANY2H = 4
    ALL2H = 5
    ANY4H = 6
    ALL4H = 7
    ANY8H = 8
    ALL8H = 9
    ANY16H = 10
    ALL16H = 11
    ANY32H = 12
    ALL32H = 13
    X = 18  # The encoding, plus 16.
    Y = 19
    Z = 20
    W = 21


class ThreadControl(IntEnum):
    NORMAL = 0
    ATOMIC = 1
    SWITCH = 2


class Sfid(IntEnum):
    """The shared functions that a send can address."""

    NULL = 0
    SAMPLER = 2
    GATEWAY = 3
    SAMPLER_CACHE = 4
    RENDER_CACHE = 5
    URB = 6
    SPAWNER = 7
    VME = 8
    CONSTANT_CACHE = 9
    DATA_CACHE_0 = 10
    PIXEL_INTERPOLATOR = 11
    DATA_CACHE_1 = 12
    CRE = 13
