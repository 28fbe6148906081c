"""Samplers."""

from irval.launch import model
from irval.opencl.api.context import Context, ContextObject
from irval.opencl.constants.memory import SamplerInfo
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, uint, ulong
from irval.opencl.core.status import Status
from irval.opencl.validation import Properties, answer_from, require

_CLAMP, _NEAREST = 0x1132, 0x1140
_ADDRESSING: dict[int, model.Addressing] = {
    0x1130: "none",
    0x1131: "clamp_to_edge",
    _CLAMP: "clamp",
    0x1133: "repeat",
    0x1134: "mirrored_repeat",
}
_FILTERS: dict[int, model.Filter] = {_NEAREST: "nearest", 0x1141: "linear"}
_DEFAULTS: dict[int, int] = {
    SamplerInfo.NORMALIZED_COORDS: True,
    SamplerInfo.ADDRESSING_MODE: _CLAMP,
    SamplerInfo.FILTER_MODE: _NEAREST,
}


class Sampler(ContextObject):
    """`settings` has the host's numbers, by the name that a query asks for each."""

    invalid = Status.INVALID_SAMPLER

    def __init__(self, context: Context, settings: dict[int, int], properties: Properties) -> None:
        normalized, addressing, filter = (settings[name] for name in _DEFAULTS)
        require(normalized in (False, True) and addressing in _ADDRESSING and filter in _FILTERS)
        self.settings, self.properties = settings, properties
        self.state = model.Sampler(_ADDRESSING[addressing], _FILTERS[filter], bool(normalized))
        super().__init__(context)


@entry_point
def clCreateSampler(context: Context, normalized: bool, addressing: int, filter: int) -> Sampler:
    return Sampler(context, dict(zip(_DEFAULTS, (normalized, addressing, filter), strict=True)), Properties())


@entry_point
def clCreateSamplerWithProperties(context: Context, address: Address) -> Sampler:
    properties = Properties(address, _DEFAULTS)
    return Sampler(context, _DEFAULTS | properties, properties)


@entry_point
def clRetainSampler(sampler: Sampler) -> None:
    sampler.retain()


@entry_point
def clReleaseSampler(sampler: Sampler) -> None:
    sampler.release()


@entry_point
def clGetSamplerInfo(sampler: Sampler, name: int, size: int, value: Address, size_ret: Address) -> None:
    facts = {key: uint(number) for key, number in sampler.settings.items()} | {
        SamplerInfo.REFERENCE_COUNT: uint(sampler.references),
        SamplerInfo.CONTEXT: handles(sampler.context),
        SamplerInfo.PROPERTIES: ulong(*sampler.properties.words),
    }
    answer_from(facts, name, size, value, size_ret)
