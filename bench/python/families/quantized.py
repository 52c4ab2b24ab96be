"""Products with quantized weights, and the encoders."""

from __future__ import annotations

from ctypes import CFUNCTYPE, POINTER, c_bool, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from typing import TYPE_CHECKING, Any

from peers.call import Call, Ways
from peers.case import View

if TYPE_CHECKING:
    from peers.ggml_graph import Graph

# A name ends with the activations' rows. One row is bound by memory, so its weights are cold.
CASES = """
[quantized]
q4_0.4Kx4K.1    linear f32:1x4096 q4_0:4096x4096:packed:cold --terms=4096 --goal=2

for q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4
@.4Kx4K.1       linear f32:1x4096 @:4096x4096:packed:cold --terms=4096 --goal=1.3

for q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4
@.4Kx4K.32      linear f32:32x4096 @:4096x4096:packed --terms=4096 --goal=2 --share=0.85
@.4Kx4K.512     linear f32:512x4096 @:4096x4096:packed --terms=4096 --goal=2 --share=0.85
@.576x1536.1    linear f32:1x1536 @:576x1536:packed:cold --terms=1536
@.576x1536.32   linear f32:32x1536 @:576x1536:packed --terms=1536
@.576x1536.512  linear f32:512x1536 @:576x1536:packed --terms=1536

[unpacked]
for q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4
@.4Kx4K.1       linear f32:1x4096 @:4096x4096:cold --terms=4096
@.4Kx4K.32      linear f32:32x4096 @:4096x4096 --terms=4096
@.4Kx4K.512     linear f32:512x4096 @:4096x4096 --terms=4096
@.576x1536.1    linear f32:1x1536 @:576x1536:cold --terms=1536
@.576x1536.32   linear f32:32x1536 @:576x1536 --terms=1536
@.576x1536.512  linear f32:512x1536 @:576x1536 --terms=1536

[low_bit]
for iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq3_xxs iq3_s tq1_0 tq2_0 q1_0 nvfp4
@.4Kx4K.1            linear f32:1x4096 @:4096x4096:packed:cold --terms=4096 --goal=1.3
@.4Kx4K.32           linear f32:32x4096 @:4096x4096:packed --terms=4096 --goal=2
@.4Kx4K.512          linear f32:512x4096 @:4096x4096:packed --terms=4096 --goal=2
@.unpacked.4Kx4K.1   linear f32:1x4096 @:4096x4096:cold --terms=4096
@.unpacked.4Kx4K.32  linear f32:32x4096 @:4096x4096 --terms=4096

[encoders] with --tolerance=1
for q4_0 q4_1 q5_0 q5_1 q8_0 iq4_nl iq4_xs mxfp4 nvfp4
@             quantize f32:64x4096 --out=@:64x4096
@.importance  quantize f32:64x4096 f32:4096:0..1 --out=@:64x4096

for q1_0 tq1_0 tq2_0
@             quantize f32:64x4096 --out=@:64x4096

for q2_k q3_k q4_k q5_k q6_k
@             quantize f32:64x4096 --out=@:64x4096 --goal=3
@.importance  quantize f32:64x4096 f32:4096:0..1 --out=@:64x4096 --goal=3

[gpu_quantized] on gpu
q4_0.14Kx4K.1        linear f32:1x4096 q4_0:14336x4096:packed:cold --terms=4096 --share=0.85
q8_0.14Kx4K.1        linear f32:1x4096 q8_0:14336x4096:packed:cold --terms=4096 --share=0.85
q4_k.14Kx4K.1        linear f32:1x4096 q4_k:14336x4096:packed:cold --terms=4096 --share=0.85
q6_k.14Kx4K.1        linear f32:1x4096 q6_k:14336x4096:packed:cold --terms=4096 --share=0.85
q4_k.14Kx4K.8        linear f32:8x4096 q4_k:14336x4096:packed:cold --terms=4096
q4_0.4Kx4K.512       linear f16:512x4096 q4_0:4096x4096:packed --terms=4096
q8_0.4Kx4K.512       linear f16:512x4096 q8_0:4096x4096:packed --terms=4096
q4_k.4Kx4K.512       linear f16:512x4096 q4_k:4096x4096:packed --terms=4096
q4_k.4Kx4K.512.f32   linear f32:512x4096 q4_k:4096x4096:packed --terms=4096
"""

CustomOp = CFUNCTYPE(None, c_void_p, c_int, c_int, c_void_p)
ignore_log = CFUNCTYPE(None, c_int, c_void_p, c_void_p)(lambda *_: None)


def repacked_product(graph: Graph, weight: View, x: Any) -> Any:
    """A product with the weight in the first of ggml's own arrangements that takes it, if any."""
    from peers.ggml_graph import Graph, call

    call(graph.base, "log_set", ignore_log, None)  # it would announce each tensor
    registry = call(graph.cpu, "backend_cpu_reg")
    device = call(graph.base, "backend_reg_dev_get", registry, c_size_t(0))
    name = b"ggml_backend_dev_get_extra_bufts"
    address = call(graph.base, "backend_reg_get_proc_address", registry, name).value
    kinds = CFUNCTYPE(POINTER(c_void_p), c_void_p)(address)(device)
    for kind in kinds:
        if not kind:
            break
        holder = Graph(graph.base, graph.cpu)
        tensor = holder.new_tensor(weight.gguf_type, weight.shape)
        holder.allocate(c_void_p(kind))
        trial = holder.node("mul_mat", tensor, x)
        if call(graph.base, "backend_dev_supports_op", device, trial, returns=c_bool):
            size = c_size_t(weight.block_bytes)
            call(graph.base, "backend_tensor_set", tensor, weight.memory(), c_size_t(0), size)
            graph.kept.append(holder)
            return graph.node("mul_mat", tensor, x)
    return None


def encoding(case: Call, graph: Graph) -> Any:
    """A node in which each of ggml's threads encodes some rows, straight to the output."""
    x, out = case.inputs[0], case.outputs[0]
    rows, length = x.shape
    importance = c_void_p(case.inputs[1].address if len(case.inputs) > 1 else None)
    whole = out.gguf_type, c_void_p(x.address), c_void_p(out.address)
    encode = graph.base.ggml_quantize_chunk

    def encode_share(_node: int, thread: int, threads: int, _state: int) -> None:
        first, end = rows * thread // threads, rows * (thread + 1) // threads
        encode(*whole, c_int64(first * length), c_int64(end - first), c_int64(length), importance)

    function = CustomOp(encode_share)
    graph.kept.append(function)
    return graph.node("custom_4d", 0, *[c_int64(1)] * 4, None, 0, function, -1, None)


def with_torch(call: Call) -> Ways:
    """It has none of these formats. On a GPU it multiplies halves that were decoded beforehand."""
    if not call.on_gpu or call.op != "linear":
        return None
    from torch.nn import functional

    from peers.torch_peer import decoded, tensor_of

    x, weight = call.inputs
    return {"torch.f16": partial(functional.linear, tensor_of(x).half(), decoded(weight).half())}


def with_ggml(call: Call, graph: Graph) -> Any:
    if call.inputs[0].dtype != "f32":
        return None
    if call.op == "quantize":
        return encoding(call, graph) if len(call.inputs[0].shape) == 2 else None
    x, weight = graph.input(call.inputs[0]), call.inputs[1]
    return repacked_product(graph, weight, x) or graph.node("mul_mat", graph.input(weight), x)
