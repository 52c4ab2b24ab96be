"""Random weights in any format, with or without an encoder."""

import math

import numpy as np

import wick


def random_blocks(format: wick.Format, *shape: int, seed: int = 0) -> wick.Quantized:
    """Random bytes, drawn again until each block's largest value is from 1/4 to 16."""
    random = np.random.default_rng(seed)
    data = np.empty((math.prod(shape) // format.block, format.block_bytes), np.uint8)
    wanted = np.arange(len(data))
    while len(wanted):
        data[wanted] = random.integers(0, 256, (len(wanted), format.block_bytes), np.uint8)
        peaks = np.abs(wick.dequantize(wick.Quantized(data[wanted], format))).max(axis=1)
        wanted = wanted[~((peaks > 0.25) & (peaks < 16))]
    return wick.Quantized(data.reshape(*shape[:-1], -1), format)
