"""Convolutions. `conv_first` has channels first, and gives Wick weights that are not packed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import Run

if TYPE_CHECKING:
    from peers import ort_graph

CASES = """
[conv]
7x7s2.3to64.224
    conv2d f32:1x3x224x224:last f32:64x3x7x7:packed f32:64 stride=2 padding=3 --terms=147 --goal=1
1x1.256to64.56
    conv2d f32:1x256x56x56:last f32:64x256x1x1:packed f32:64 --terms=256 --goal=1
1d.80to384.3000
    conv1d f32:1x80x3000:last f32:384x80x3:packed f32:384 padding=1 --terms=240 --goal=1
transposed.4x4s2.128to64.32
    conv_transpose2d f32:1x128x32x32:last f32:128x64x4x4:packed f32:64 stride=2 padding=1
    --terms=512 --goal=1
3x3.64.56
    conv2d f32:1x64x56x56:last f32:64x64x3x3:packed f32:64 padding=1 --terms=576 --goal=1.4
3x3.256.14
    conv2d f32:1x256x14x14:last f32:256x256x3x3:packed f32:256 padding=1 --terms=2304 --goal=1.4
depthwise.3x3.32.112
    conv2d f32:1x32x112x112:last f32:32x1x3x3:packed f32:32 padding=1 groups=32
    --terms=9 --goal=1.5

[conv_layers]
3x3.128.28
    conv2d f32:1x128x28x28:last f32:128x128x3x3:packed f32:128 padding=1 --terms=1152
3x3.512.7
    conv2d f32:1x512x7x7:last f32:512x512x3x3:packed f32:512 padding=1 --terms=4608
3x3s2.64to128.56
    conv2d f32:1x64x56x56:last f32:128x64x3x3:packed f32:128 stride=2 padding=1 --terms=576
3x3s2.256to512.14
    conv2d f32:1x256x14x14:last f32:512x256x3x3:packed f32:512 stride=2 padding=1 --terms=2304
1x1s2.128to256.28
    conv2d f32:1x128x28x28:last f32:256x128x1x1:packed f32:256 stride=2 --terms=128
3x3.64.56.direct
    conv2d f32:1x64x56x56:last f32:64x64x3x3:packed f32:64 padding=1 winograd=0 --terms=576
depthwise.3x3s2.144.56
    conv2d f32:1x144x56x56:last f32:144x1x3x3:packed f32:144 stride=2 padding=1 groups=144 --terms=9
depthwise.3x3.512.14
    conv2d f32:1x512x14x14:last f32:512x1x3x3:packed f32:512 padding=1 groups=512 --terms=9
depthwise.7x7.96.56
    conv2d f32:1x96x56x56:last f32:96x1x7x7:packed f32:96 padding=3 groups=96 --terms=49
grouped.3x3.128.56
    conv2d f32:1x128x56x56:last f32:128x4x3x3:packed f32:128 padding=1 groups=32 --terms=36

[conv_fused]
7x7s2.relu
    conv2d f32:1x3x224x224:last f32:64x3x7x7:packed f32:64 stride=2 padding=3 epilogue=relu
    --terms=147
1x1.64to256.add
    conv2d f32:1x64x56x56:last f32:256x64x1x1:packed f32:256 epilogue=add f32:1x256x56x56:last
    --terms=64
3x3.64.56.relu
    conv2d f32:1x64x56x56:last f32:64x64x3x3:packed f32:64 padding=1 epilogue=relu --terms=576
3x3.128.28.add
    conv2d f32:1x128x28x28:last f32:128x128x3x3:packed f32:128 padding=1
    epilogue=add f32:1x128x28x28:last --terms=1152
1d.80to384.gelu
    conv1d f32:1x80x3000:last f32:384x80x3:packed f32:384 padding=1 epilogue=gelu --terms=240
depthwise.32.112.relu
    conv2d f32:1x32x112x112:last f32:32x1x3x3:packed f32:32 padding=1 groups=32 epilogue=relu
    --terms=9

[conv_first]
7x7s2.3to64.224
    conv2d f32:1x3x224x224 f32:64x3x7x7 f32:64 stride=2 padding=3 --terms=147
1x1.256to64.56    conv2d f32:1x256x56x56 f32:64x256x1x1 f32:64 --terms=256
1d.80to384.3000   conv1d f32:1x80x3000 f32:384x80x3 f32:384 padding=1 --terms=240
transposed.4x4s2.128to64.32
    conv_transpose2d f32:1x128x32x32 f32:128x64x4x4 f32:64 stride=2 padding=1 --terms=512
3x3.64.56         conv2d f32:1x64x56x56 f32:64x64x3x3 f32:64 padding=1 --terms=576
3x3.256.14        conv2d f32:1x256x14x14 f32:256x256x3x3 f32:256 padding=1 --terms=2304
3x3.64to3.128     conv2d f32:1x64x128x128 f32:3x64x3x3 f32:3 padding=1 --terms=576
depthwise.3x3.32.112
    conv2d f32:1x32x112x112 f32:32x1x3x3 f32:32 padding=1 groups=32 --terms=9
depthwise.3x3.512.14
    conv2d f32:1x512x14x14 f32:512x1x3x3 f32:512 padding=1 groups=512 --terms=9
depthwise.1d.1536.512
    conv1d f32:1x1536x512 f32:1536x1x4 f32:1536 padding=3 groups=1536 --terms=4

[bf16_conv] needs bf16
1x1.256to64.56
    conv2d bf16:1x256x56x56:last bf16:64x256x1x1:packed bf16:64 --terms=256 --goal=1.05
1x1.512to2K.7
    conv2d bf16:1x512x7x7:last bf16:2048x512x1x1:packed bf16:2048 --terms=512 --goal=1.05
1x1.40to120.29
    conv2d bf16:1x40x29x29:last bf16:120x40x1x1:packed bf16:120 --terms=40 --goal=1.05
3x3.64.56
    conv2d bf16:1x64x56x56:last bf16:64x64x3x3:packed bf16:64 padding=1 --terms=576 --goal=1.05
3x3.256.14
    conv2d bf16:1x256x14x14:last bf16:256x256x3x3:packed bf16:256 padding=1
    --terms=2304 --goal=1.05
3x3s2.67to99.37
    conv2d bf16:1x67x37x37:last bf16:99x67x3x3:packed bf16:99 stride=2 padding=1
    --terms=603 --goal=1.05
f32.1x1.256to64.56
    conv2d f32:1x256x56x56:last f32:64x256x1x1:packed f32:64 precision=bf16 --terms=256 --goal=1.05
f32.3x3.128.28
    conv2d f32:1x128x28x28:last f32:128x128x3x3:packed f32:128 padding=1 precision=bf16
    --terms=1152 --goal=1.05

[gpu_conv] on gpu
f16.7x7s2.3to64.224
    conv2d f16:32x3x224x224:last f16:64x3x7x7:packed f16:64 stride=2 padding=3 --terms=147
f16.1x1.256to64.56
    conv2d f16:32x256x56x56:last f16:64x256x1x1:packed f16:64 --terms=256
f16.3x3.64.56
    conv2d f16:32x64x56x56:last f16:64x64x3x3:packed f16:64 padding=1 --terms=576
f16.3x3.256.14
    conv2d f16:32x256x14x14:last f16:256x256x3x3:packed f16:256 padding=1 --terms=2304
f16.first.3x3.128.28
    conv2d f16:32x128x28x28 f16:128x128x3x3 f16:128 padding=1 --terms=1152
f16.transposed.4x4s2.128to64.32
    conv_transpose2d f16:32x128x32x32:last f16:128x64x4x4:packed f16:64 stride=2 padding=1
    --terms=512
f16.depthwise.3x3.144.56
    conv2d f16:32x144x56x56:last f16:144x1x3x3:packed f16:144 padding=1 groups=144 --terms=9
f32.3x3.128.28
    conv2d f32:32x128x28x28:last f32:128x128x3x3:packed f32:128 padding=1 --terms=1152
"""


def geometry_of(call: Call) -> dict[str, Any]:
    rank = len(call.inputs[0].shape) - 2
    defaults = {"stride": 1, "padding": 0, "dilation": 1}
    return {name: [call.param(name, value)] * rank for name, value in defaults.items()}


def with_onednn(call: Call, x: Any, weight: Any, bias: Any, *extras: Any) -> Run:
    """What torch.compile calls: channels last, a packed weight and a fused epilogue."""
    import torch

    ops, geometry = torch.ops.mkldnn, geometry_of(call)
    lists = [geometry[name] for name in ("padding", "stride", "dilation")]
    if x.dim() == 3:  # as an image of one row
        x, weight = x.unsqueeze(2), weight.unsqueeze(2)
        lists = [[fixed, *values] for fixed, values in zip((0, 1, 1), lists, strict=True)]
    groups, epilogue = call.param("groups", 1), call.param("epilogue", "none")
    if "transpose" in call.op:
        lists.insert(1, [0, 0])
        reorder = ops._reorder_convolution_transpose_weight
        convolve = ops._convolution_transpose_pointwise
    else:
        reorder, convolve = ops._reorder_convolution_weight, ops._convolution_pointwise
    common = reorder(weight.contiguous(), *lists, groups, list(x.shape)), bias, *lists, groups
    if extras:
        return partial(convolve.binary, x, *extras, *common, epilogue, None, None, [], None)
    return partial(convolve.default, x, *common, epilogue, [], "none" if epilogue == "gelu" else "")


def with_torch(call: Call) -> Ways:
    import torch
    from torch.nn import functional

    from peers.torch_peer import onednn_ways, tensor_of

    x, weight, bias, *extras = map(tensor_of, call.inputs)
    options = {"groups": call.param("groups", 1), **geometry_of(call)}
    ways: dict[str, Run] = {}
    if not call.on_gpu:
        ways = onednn_ways(call, partial(with_onednn, call), x, weight, bias, *extras)
    elif ":last" in call.words and x.dim() == 4:  # or else each call would copy it
        weight = weight.contiguous(memory_format=torch.channels_last)
    if not call.param("epilogue"):
        ways["torch"] = partial(getattr(functional, call.op), x, weight, bias, **options)
    return ways


def with_ort(call: Call, graph: ort_graph.Graph) -> str | None:
    geometry, epilogue = geometry_of(call), call.param("epilogue")
    if call.inputs[0].dtype == "bf16":  # it has no kernels for those
        return None
    result = graph.node(
        "ConvTranspose" if "transpose" in call.op else "Conv",
        graph.input(call.inputs[0]),
        *map(graph.constant, call.inputs[1:3]),
        strides=geometry["stride"],
        pads=geometry["padding"] * 2,
        dilations=geometry["dilation"],
        group=call.param("groups", 1),
    )
    extras = map(graph.input, call.inputs[3:])
    return graph.node(epilogue.capitalize(), result, *extras) if epilogue else result
