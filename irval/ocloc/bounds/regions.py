"""The regions of memory that a module's pointers may point into: its variables, and its kernels' arguments."""

from irval.backend_gen.binary.checks import Region
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.origins import Bounds, Origin
from irval.ocloc.opcodes import Op, StorageClass

_SPACES: dict[int, str] = {
    StorageClass.UniformConstant: "constant",
    StorageClass.Workgroup: "local",
    StorageClass.CrossWorkgroup: "global",
    StorageClass.Function: "private",
}
_ALL_ADDRESSES = 1 << 62


class Regions:
    """`table` grows as regions are named. A region's number is its place there."""

    def __init__(self, build: Builder, layout: Layout) -> None:
        self._build, self._layout = build, layout
        self._names = build.module.names()
        self.table: list[Region] = []
        self._numbers: dict[Region, int] = {}

    def number(self, region: Region) -> int:
        """The id of the region's number."""
        if region not in self._numbers:
            self._numbers[region] = len(self.table)
            self.table.append(region)
        return self._build.constant(self._numbers[region])

    def of_variable(self, variable: int) -> Origin:
        """`variable` may also be a parameter that holds a structure by value."""
        size = self._layout.size(self._layout.pointee(variable))
        space = _SPACES.get(storage_class(self._build, variable), "built-in")
        # The compiler puts the function's name before that of a static variable, and `.addr` after a parameter's.
        name = self._names.get(variable, "").removesuffix(".addr").rpartition(".")[2]
        region = Region(f"{space} variable `{name}`" if name else f"a {space} variable", size)
        return Origin(self._whole(region, self._build.constant(size)), is_part_of_variable=True)

    def of_argument(self, parameter: int, index: int, size: int) -> Origin:
        """`size` is the id of the number of bytes that the launch gave it."""
        name = f"{_SPACES[storage_class(self._build, parameter)]} argument `{self._names.get(parameter, index)}`"
        return Origin(self._whole(Region(name, arg_index=index), size))

    def of_null(self) -> Origin:
        return Origin(self._whole(Region("a null or unset pointer"), self._build.zero))

    def of_address(self, address: int) -> Bounds:
        """For an address in no known region. It is left to the device, which checks whole allocations."""
        everything = self._whole(Region("memory", _ALL_ADDRESSES), self._build.constant(_ALL_ADDRESSES))
        return everything._replace(offset=address)

    def _whole(self, region: Region, size: int) -> Bounds:
        return Bounds(self.number(region), size, self._build.zero, size, self._build.zero)


def storage_class(build: Builder, pointer: int) -> int:
    return build.module.type_of(pointer).operands[0]


def is_pointer(build: Builder, type_id: int) -> bool:
    return bool(type_id) and build.module[type_id].opcode == Op.TypePointer
