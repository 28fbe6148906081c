"""A record for each texture operation, in every Mesa version that irval knows."""

from __future__ import annotations

from typing import NamedTuple

INTEGER_BASES = ("int", "uint")


class TexOp(NamedTuple):
    """What a texture operation yields and needs. By default it yields a texel."""

    meaning: str
    widths: tuple[int, ...] = (1, 4)
    """Those that its result may have. A shadow comparison yields one component."""
    bases: tuple[str, ...] | None = None
    """The base types that its result may have. None means the texture's own, and empty means any."""
    needs: tuple[str, ...] = ()
    """The kinds of source that it cannot do without."""


TEX_OPS = {
    "tex": TexOp("Samples at the level of detail that the coordinate's derivatives give", needs=("coord",)),
    "tex_prefetch": TexOp("A `tex` that may start before the shader does"),
    "txb": TexOp("Samples with a bias on the level of detail", needs=("coord", "bias")),
    "txl": TexOp("Samples at a given level of detail", needs=("coord", "lod")),
    "txd": TexOp("Samples with given derivatives", needs=("coord", "ddx", "ddy")),
    "txf": TexOp("Fetches one texel, unfiltered", needs=("coord",)),
    "txf_ms": TexOp("Fetches one sample of a multisampled texture", needs=("coord", "ms_index")),
    "txf_ms_fb": TexOp("Fetches one sample of the framebuffer"),
    "tg4": TexOp("Gathers one component from each of four texels", needs=("coord",)),
    "fragment_fetch": TexOp("Fetches a fragment's colour", needs=("coord",)),
    "fragment_fetch_amd": TexOp("Fetches a fragment's colour", needs=("coord",)),
    "txf_ms_mcs": TexOp("Fetches compression data", bases=INTEGER_BASES, needs=("coord",)),
    "txf_ms_mcs_intel": TexOp("Fetches compression data", bases=INTEGER_BASES, needs=("coord",)),
    "txs": TexOp("The texture's size", widths=(1, 2, 3), bases=INTEGER_BASES),
    "lod": TexOp("The level of detail that sampling would use", widths=(2,), bases=("float",), needs=("coord",)),
    "query_levels": TexOp("The number of mip levels", widths=(1,), bases=INTEGER_BASES),
    "texture_samples": TexOp("The number of samples", widths=(1,), bases=INTEGER_BASES),
    "samples_identical": TexOp("Whether all samples surely agree", widths=(1,), bases=("bool",), needs=("coord",)),
    "fragment_mask_fetch": TexOp("Fetches the fragment mask", widths=(1,), bases=INTEGER_BASES, needs=("coord",)),
    "fragment_mask_fetch_amd": TexOp("Fetches the fragment mask", widths=(1,), bases=INTEGER_BASES, needs=("coord",)),
    "descriptor_amd": TexOp("The descriptor of a buffer or an image", widths=(4, 8), bases=()),
    "sampler_descriptor_amd": TexOp("The sampler's descriptor", widths=(4,), bases=()),
    "lod_bias": TexOp("The sampler's bias on the level of detail", widths=(1,), bases=("float",)),
    "lod_bias_agx": TexOp("The sampler's bias on the level of detail", widths=(1,), bases=("float",)),
    "has_custom_border_color_agx": TexOp("Whether the sampler has its own border colour", widths=(1,), bases=("bool",)),
    "custom_border_color_agx": TexOp("The sampler's own border colour", widths=(4,), bases=()),
    "hdr_dim_nv": TexOp("NVIDIA's query `TXQ.DIMENSION`", widths=(4,)),
    "tex_type_nv": TexOp("NVIDIA's query `TXQ.TEXTURE_TYPE`", widths=(4,)),
    "sample_pos_nv": TexOp("NVIDIA's query `TXQ.SAMPLER_POS`", widths=(4,)),
    "image_min_lod_agx": TexOp("The image view's lowest level of detail", widths=(1,), bases=("float", "uint")),
    "sample_weighted_qcom": TexOp("Averages texels, with weights from a second texture", widths=(4,)),
    "box_filter_qcom": TexOp("Averages the texels in a box", widths=(4,)),
    "block_match_sad_qcom": TexOp("The sum of absolute differences of two blocks", widths=(4,)),
    "block_match_ssd_qcom": TexOp("The sum of squared differences of two blocks", widths=(4,)),
    "resinfo_intel": TexOp("The size in `.xyz` and the number of mip levels in `.w`", widths=(4,)),
    "sparse_residency_intel": TexOp("Samples the red channel and a residency code", widths=(1,)),
    "sparse_residency_txf_intel": TexOp("Fetches the red channel and a residency code", widths=(1,)),
}
