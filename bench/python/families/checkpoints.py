"""Products with the formats that checkpoints' separate tensors are joined into."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from peers.call import Call

if TYPE_CHECKING:
    from peers.ort_graph import Graph

# A name ends with the activations' rows. Compare each with the case of q4_1 in `quantized`.
CASES = """
[joined] with --terms=4096
for u4_g128 u4_g32
@.4Kx4K.1    linear f32:1x4096 @:4096x4096:packed:cold --goal=1.5
@.4Kx4K.32   linear f32:32x4096 @:4096x4096:packed --goal=1.5
@.4Kx4K.512  linear f32:512x4096 @:4096x4096:packed --goal=1.5

for u4_g16 u8_g32 nf4 f8_g128
@.4Kx4K.1    linear f32:1x4096 @:4096x4096:packed:cold
@.4Kx4K.32   linear f32:32x4096 @:4096x4096:packed
@.4Kx4K.512  linear f32:512x4096 @:4096x4096:packed
"""

# Each format's bits, block and group. A block holds its scales, its codes and then its zeros.
LAYOUTS = {"u4_g128": (4, 128, 128), "u4_g32": (4, 32, 32), "u4_g16": (4, 32, 16)}
LAYOUTS |= {"u8_g32": (8, 32, 32)}

IN_BYTES = 4  # the accuracy level that rounds x to 8 bits, as Wick does, and is the fastest


def paired(items: Any) -> Any:
    """Two to a byte, with the first in its low bits."""
    return items[..., ::2] | items[..., 1::2] << 4


def with_ort(call: Call, graph: Graph) -> str | None:
    import numpy as np

    x, weight = call.inputs
    if weight.dtype not in LAYOUTS:
        return None
    (bits, block, group), (rows, length) = LAYOUTS[weight.dtype], weight.shape
    blocks, first = weight.array().reshape(rows, length // block, -1), 4 * block // group
    scales, codes, zeros = (
        blocks[..., :first].copy().view("f4"),
        blocks[..., first:-1],
        blocks[..., -1],
    )
    if bits == 4:
        runs = codes.reshape(rows, -1, 16)
        codes = paired(np.concatenate([runs & 15, runs >> 4], -1))
        zeros = zeros if group < block else paired(zeros & 15)
    parts = codes.reshape(rows, length // group, -1), scales.reshape(rows, -1), zeros
    return graph.node(
        "MatMulNBits",
        graph.input(x),
        *map(graph.constant, parts),
        domain="com.microsoft",
        K=length,
        N=rows,
        bits=bits,
        block_size=group,
        accuracy_level=IN_BYTES,
    )
