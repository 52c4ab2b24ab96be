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
q4_0.4Kx4K.1         linear f32:1x4096 q4_0:4096x4096:packed:cold --terms=4096 --goal=2
q4_0.4Kx4K.32        linear f32:32x4096 q4_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_0.4Kx4K.512       linear f32:512x4096 q4_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_0.576x1536.1      linear f32:1x1536 q4_0:576x1536:packed:cold --terms=1536
q4_0.576x1536.32     linear f32:32x1536 q4_0:576x1536:packed --terms=1536
q4_0.576x1536.512    linear f32:512x1536 q4_0:576x1536:packed --terms=1536
q4_1.4Kx4K.1         linear f32:1x4096 q4_1:4096x4096:packed:cold --terms=4096 --goal=1.3
q4_1.4Kx4K.32        linear f32:32x4096 q4_1:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_1.4Kx4K.512       linear f32:512x4096 q4_1:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_1.576x1536.1      linear f32:1x1536 q4_1:576x1536:packed:cold --terms=1536
q4_1.576x1536.32     linear f32:32x1536 q4_1:576x1536:packed --terms=1536
q4_1.576x1536.512    linear f32:512x1536 q4_1:576x1536:packed --terms=1536
q5_0.4Kx4K.1         linear f32:1x4096 q5_0:4096x4096:packed:cold --terms=4096 --goal=1.3
q5_0.4Kx4K.32        linear f32:32x4096 q5_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_0.4Kx4K.512       linear f32:512x4096 q5_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_0.576x1536.1      linear f32:1x1536 q5_0:576x1536:packed:cold --terms=1536
q5_0.576x1536.32     linear f32:32x1536 q5_0:576x1536:packed --terms=1536
q5_0.576x1536.512    linear f32:512x1536 q5_0:576x1536:packed --terms=1536
q5_1.4Kx4K.1         linear f32:1x4096 q5_1:4096x4096:packed:cold --terms=4096 --goal=1.3
q5_1.4Kx4K.32        linear f32:32x4096 q5_1:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_1.4Kx4K.512       linear f32:512x4096 q5_1:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_1.576x1536.1      linear f32:1x1536 q5_1:576x1536:packed:cold --terms=1536
q5_1.576x1536.32     linear f32:32x1536 q5_1:576x1536:packed --terms=1536
q5_1.576x1536.512    linear f32:512x1536 q5_1:576x1536:packed --terms=1536
q8_0.4Kx4K.1         linear f32:1x4096 q8_0:4096x4096:packed:cold --terms=4096 --goal=1.3
q8_0.4Kx4K.32        linear f32:32x4096 q8_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q8_0.4Kx4K.512       linear f32:512x4096 q8_0:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q8_0.576x1536.1      linear f32:1x1536 q8_0:576x1536:packed:cold --terms=1536
q8_0.576x1536.32     linear f32:32x1536 q8_0:576x1536:packed --terms=1536
q8_0.576x1536.512    linear f32:512x1536 q8_0:576x1536:packed --terms=1536
q2_k.4Kx4K.1         linear f32:1x4096 q2_k:4096x4096:packed:cold --terms=4096 --goal=1.3
q2_k.4Kx4K.32        linear f32:32x4096 q2_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q2_k.4Kx4K.512       linear f32:512x4096 q2_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q2_k.576x1536.1      linear f32:1x1536 q2_k:576x1536:packed:cold --terms=1536
q2_k.576x1536.32     linear f32:32x1536 q2_k:576x1536:packed --terms=1536
q2_k.576x1536.512    linear f32:512x1536 q2_k:576x1536:packed --terms=1536
q3_k.4Kx4K.1         linear f32:1x4096 q3_k:4096x4096:packed:cold --terms=4096 --goal=1.3
q3_k.4Kx4K.32        linear f32:32x4096 q3_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q3_k.4Kx4K.512       linear f32:512x4096 q3_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q3_k.576x1536.1      linear f32:1x1536 q3_k:576x1536:packed:cold --terms=1536
q3_k.576x1536.32     linear f32:32x1536 q3_k:576x1536:packed --terms=1536
q3_k.576x1536.512    linear f32:512x1536 q3_k:576x1536:packed --terms=1536
q4_k.4Kx4K.1         linear f32:1x4096 q4_k:4096x4096:packed:cold --terms=4096 --goal=1.3
q4_k.4Kx4K.32        linear f32:32x4096 q4_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_k.4Kx4K.512       linear f32:512x4096 q4_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q4_k.576x1536.1      linear f32:1x1536 q4_k:576x1536:packed:cold --terms=1536
q4_k.576x1536.32     linear f32:32x1536 q4_k:576x1536:packed --terms=1536
q4_k.576x1536.512    linear f32:512x1536 q4_k:576x1536:packed --terms=1536
q5_k.4Kx4K.1         linear f32:1x4096 q5_k:4096x4096:packed:cold --terms=4096 --goal=1.3
q5_k.4Kx4K.32        linear f32:32x4096 q5_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_k.4Kx4K.512       linear f32:512x4096 q5_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q5_k.576x1536.1      linear f32:1x1536 q5_k:576x1536:packed:cold --terms=1536
q5_k.576x1536.32     linear f32:32x1536 q5_k:576x1536:packed --terms=1536
q5_k.576x1536.512    linear f32:512x1536 q5_k:576x1536:packed --terms=1536
q6_k.4Kx4K.1         linear f32:1x4096 q6_k:4096x4096:packed:cold --terms=4096 --goal=1.3
q6_k.4Kx4K.32        linear f32:32x4096 q6_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q6_k.4Kx4K.512       linear f32:512x4096 q6_k:4096x4096:packed --terms=4096 --goal=2 --share=0.85
q6_k.576x1536.1      linear f32:1x1536 q6_k:576x1536:packed:cold --terms=1536
q6_k.576x1536.32     linear f32:32x1536 q6_k:576x1536:packed --terms=1536
q6_k.576x1536.512    linear f32:512x1536 q6_k:576x1536:packed --terms=1536
iq4_nl.4Kx4K.1       linear f32:1x4096 iq4_nl:4096x4096:packed:cold --terms=4096 --goal=1.3
iq4_nl.4Kx4K.32      linear f32:32x4096 iq4_nl:4096x4096:packed --terms=4096 --goal=2 --share=0.85
iq4_nl.4Kx4K.512     linear f32:512x4096 iq4_nl:4096x4096:packed --terms=4096 --goal=2 --share=0.85
iq4_nl.576x1536.1    linear f32:1x1536 iq4_nl:576x1536:packed:cold --terms=1536
iq4_nl.576x1536.32   linear f32:32x1536 iq4_nl:576x1536:packed --terms=1536
iq4_nl.576x1536.512  linear f32:512x1536 iq4_nl:576x1536:packed --terms=1536
iq4_xs.4Kx4K.1       linear f32:1x4096 iq4_xs:4096x4096:packed:cold --terms=4096 --goal=1.3
iq4_xs.4Kx4K.32      linear f32:32x4096 iq4_xs:4096x4096:packed --terms=4096 --goal=2 --share=0.85
iq4_xs.4Kx4K.512     linear f32:512x4096 iq4_xs:4096x4096:packed --terms=4096 --goal=2 --share=0.85
iq4_xs.576x1536.1    linear f32:1x1536 iq4_xs:576x1536:packed:cold --terms=1536
iq4_xs.576x1536.32   linear f32:32x1536 iq4_xs:576x1536:packed --terms=1536
iq4_xs.576x1536.512  linear f32:512x1536 iq4_xs:576x1536:packed --terms=1536
mxfp4.4Kx4K.1        linear f32:1x4096 mxfp4:4096x4096:packed:cold --terms=4096 --goal=1.3
mxfp4.4Kx4K.32       linear f32:32x4096 mxfp4:4096x4096:packed --terms=4096 --goal=2 --share=0.85
mxfp4.4Kx4K.512      linear f32:512x4096 mxfp4:4096x4096:packed --terms=4096 --goal=2 --share=0.85
mxfp4.576x1536.1     linear f32:1x1536 mxfp4:576x1536:packed:cold --terms=1536
mxfp4.576x1536.32    linear f32:32x1536 mxfp4:576x1536:packed --terms=1536
mxfp4.576x1536.512   linear f32:512x1536 mxfp4:576x1536:packed --terms=1536

[unpacked]
q4_0.4Kx4K.1         linear f32:1x4096 q4_0:4096x4096:cold --terms=4096
q4_0.4Kx4K.32        linear f32:32x4096 q4_0:4096x4096 --terms=4096
q4_0.4Kx4K.512       linear f32:512x4096 q4_0:4096x4096 --terms=4096
q4_0.576x1536.1      linear f32:1x1536 q4_0:576x1536:cold --terms=1536
q4_0.576x1536.32     linear f32:32x1536 q4_0:576x1536 --terms=1536
q4_0.576x1536.512    linear f32:512x1536 q4_0:576x1536 --terms=1536
q4_1.4Kx4K.1         linear f32:1x4096 q4_1:4096x4096:cold --terms=4096
q4_1.4Kx4K.32        linear f32:32x4096 q4_1:4096x4096 --terms=4096
q4_1.4Kx4K.512       linear f32:512x4096 q4_1:4096x4096 --terms=4096
q4_1.576x1536.1      linear f32:1x1536 q4_1:576x1536:cold --terms=1536
q4_1.576x1536.32     linear f32:32x1536 q4_1:576x1536 --terms=1536
q4_1.576x1536.512    linear f32:512x1536 q4_1:576x1536 --terms=1536
q5_0.4Kx4K.1         linear f32:1x4096 q5_0:4096x4096:cold --terms=4096
q5_0.4Kx4K.32        linear f32:32x4096 q5_0:4096x4096 --terms=4096
q5_0.4Kx4K.512       linear f32:512x4096 q5_0:4096x4096 --terms=4096
q5_0.576x1536.1      linear f32:1x1536 q5_0:576x1536:cold --terms=1536
q5_0.576x1536.32     linear f32:32x1536 q5_0:576x1536 --terms=1536
q5_0.576x1536.512    linear f32:512x1536 q5_0:576x1536 --terms=1536
q5_1.4Kx4K.1         linear f32:1x4096 q5_1:4096x4096:cold --terms=4096
q5_1.4Kx4K.32        linear f32:32x4096 q5_1:4096x4096 --terms=4096
q5_1.4Kx4K.512       linear f32:512x4096 q5_1:4096x4096 --terms=4096
q5_1.576x1536.1      linear f32:1x1536 q5_1:576x1536:cold --terms=1536
q5_1.576x1536.32     linear f32:32x1536 q5_1:576x1536 --terms=1536
q5_1.576x1536.512    linear f32:512x1536 q5_1:576x1536 --terms=1536
q8_0.4Kx4K.1         linear f32:1x4096 q8_0:4096x4096:cold --terms=4096
q8_0.4Kx4K.32        linear f32:32x4096 q8_0:4096x4096 --terms=4096
q8_0.4Kx4K.512       linear f32:512x4096 q8_0:4096x4096 --terms=4096
q8_0.576x1536.1      linear f32:1x1536 q8_0:576x1536:cold --terms=1536
q8_0.576x1536.32     linear f32:32x1536 q8_0:576x1536 --terms=1536
q8_0.576x1536.512    linear f32:512x1536 q8_0:576x1536 --terms=1536
q2_k.4Kx4K.1         linear f32:1x4096 q2_k:4096x4096:cold --terms=4096
q2_k.4Kx4K.32        linear f32:32x4096 q2_k:4096x4096 --terms=4096
q2_k.4Kx4K.512       linear f32:512x4096 q2_k:4096x4096 --terms=4096
q2_k.576x1536.1      linear f32:1x1536 q2_k:576x1536:cold --terms=1536
q2_k.576x1536.32     linear f32:32x1536 q2_k:576x1536 --terms=1536
q2_k.576x1536.512    linear f32:512x1536 q2_k:576x1536 --terms=1536
q3_k.4Kx4K.1         linear f32:1x4096 q3_k:4096x4096:cold --terms=4096
q3_k.4Kx4K.32        linear f32:32x4096 q3_k:4096x4096 --terms=4096
q3_k.4Kx4K.512       linear f32:512x4096 q3_k:4096x4096 --terms=4096
q3_k.576x1536.1      linear f32:1x1536 q3_k:576x1536:cold --terms=1536
q3_k.576x1536.32     linear f32:32x1536 q3_k:576x1536 --terms=1536
q3_k.576x1536.512    linear f32:512x1536 q3_k:576x1536 --terms=1536
q4_k.4Kx4K.1         linear f32:1x4096 q4_k:4096x4096:cold --terms=4096
q4_k.4Kx4K.32        linear f32:32x4096 q4_k:4096x4096 --terms=4096
q4_k.4Kx4K.512       linear f32:512x4096 q4_k:4096x4096 --terms=4096
q4_k.576x1536.1      linear f32:1x1536 q4_k:576x1536:cold --terms=1536
q4_k.576x1536.32     linear f32:32x1536 q4_k:576x1536 --terms=1536
q4_k.576x1536.512    linear f32:512x1536 q4_k:576x1536 --terms=1536
q5_k.4Kx4K.1         linear f32:1x4096 q5_k:4096x4096:cold --terms=4096
q5_k.4Kx4K.32        linear f32:32x4096 q5_k:4096x4096 --terms=4096
q5_k.4Kx4K.512       linear f32:512x4096 q5_k:4096x4096 --terms=4096
q5_k.576x1536.1      linear f32:1x1536 q5_k:576x1536:cold --terms=1536
q5_k.576x1536.32     linear f32:32x1536 q5_k:576x1536 --terms=1536
q5_k.576x1536.512    linear f32:512x1536 q5_k:576x1536 --terms=1536
q6_k.4Kx4K.1         linear f32:1x4096 q6_k:4096x4096:cold --terms=4096
q6_k.4Kx4K.32        linear f32:32x4096 q6_k:4096x4096 --terms=4096
q6_k.4Kx4K.512       linear f32:512x4096 q6_k:4096x4096 --terms=4096
q6_k.576x1536.1      linear f32:1x1536 q6_k:576x1536:cold --terms=1536
q6_k.576x1536.32     linear f32:32x1536 q6_k:576x1536 --terms=1536
q6_k.576x1536.512    linear f32:512x1536 q6_k:576x1536 --terms=1536
iq4_nl.4Kx4K.1       linear f32:1x4096 iq4_nl:4096x4096:cold --terms=4096
iq4_nl.4Kx4K.32      linear f32:32x4096 iq4_nl:4096x4096 --terms=4096
iq4_nl.4Kx4K.512     linear f32:512x4096 iq4_nl:4096x4096 --terms=4096
iq4_nl.576x1536.1    linear f32:1x1536 iq4_nl:576x1536:cold --terms=1536
iq4_nl.576x1536.32   linear f32:32x1536 iq4_nl:576x1536 --terms=1536
iq4_nl.576x1536.512  linear f32:512x1536 iq4_nl:576x1536 --terms=1536
iq4_xs.4Kx4K.1       linear f32:1x4096 iq4_xs:4096x4096:cold --terms=4096
iq4_xs.4Kx4K.32      linear f32:32x4096 iq4_xs:4096x4096 --terms=4096
iq4_xs.4Kx4K.512     linear f32:512x4096 iq4_xs:4096x4096 --terms=4096
iq4_xs.576x1536.1    linear f32:1x1536 iq4_xs:576x1536:cold --terms=1536
iq4_xs.576x1536.32   linear f32:32x1536 iq4_xs:576x1536 --terms=1536
iq4_xs.576x1536.512  linear f32:512x1536 iq4_xs:576x1536 --terms=1536
mxfp4.4Kx4K.1        linear f32:1x4096 mxfp4:4096x4096:cold --terms=4096
mxfp4.4Kx4K.32       linear f32:32x4096 mxfp4:4096x4096 --terms=4096
mxfp4.4Kx4K.512      linear f32:512x4096 mxfp4:4096x4096 --terms=4096
mxfp4.576x1536.1     linear f32:1x1536 mxfp4:576x1536:cold --terms=1536
mxfp4.576x1536.32    linear f32:32x1536 mxfp4:576x1536 --terms=1536
mxfp4.576x1536.512   linear f32:512x1536 mxfp4:576x1536 --terms=1536

[encoders]
q4_0               quantize f32:64x4096 --out=q4_0:64x4096 --tolerance=1
q4_0.importance    quantize f32:64x4096 f32:4096:0..1 --out=q4_0:64x4096 --tolerance=1
q4_1               quantize f32:64x4096 --out=q4_1:64x4096 --tolerance=1
q4_1.importance    quantize f32:64x4096 f32:4096:0..1 --out=q4_1:64x4096 --tolerance=1
q5_0               quantize f32:64x4096 --out=q5_0:64x4096 --tolerance=1
q5_0.importance    quantize f32:64x4096 f32:4096:0..1 --out=q5_0:64x4096 --tolerance=1
q5_1               quantize f32:64x4096 --out=q5_1:64x4096 --tolerance=1
q5_1.importance    quantize f32:64x4096 f32:4096:0..1 --out=q5_1:64x4096 --tolerance=1
q8_0               quantize f32:64x4096 --out=q8_0:64x4096 --tolerance=1
q8_0.importance    quantize f32:64x4096 f32:4096:0..1 --out=q8_0:64x4096 --tolerance=1
q2_k               quantize f32:64x4096 --out=q2_k:64x4096 --tolerance=1 --goal=3
q2_k.importance    quantize f32:64x4096 f32:4096:0..1 --out=q2_k:64x4096 --tolerance=1 --goal=3
q3_k               quantize f32:64x4096 --out=q3_k:64x4096 --tolerance=1 --goal=3
q3_k.importance    quantize f32:64x4096 f32:4096:0..1 --out=q3_k:64x4096 --tolerance=1 --goal=3
q4_k               quantize f32:64x4096 --out=q4_k:64x4096 --tolerance=1 --goal=3
q4_k.importance    quantize f32:64x4096 f32:4096:0..1 --out=q4_k:64x4096 --tolerance=1 --goal=3
q5_k               quantize f32:64x4096 --out=q5_k:64x4096 --tolerance=1 --goal=3
q5_k.importance    quantize f32:64x4096 f32:4096:0..1 --out=q5_k:64x4096 --tolerance=1 --goal=3
q6_k               quantize f32:64x4096 --out=q6_k:64x4096 --tolerance=1 --goal=3
q6_k.importance    quantize f32:64x4096 f32:4096:0..1 --out=q6_k:64x4096 --tolerance=1 --goal=3
iq4_nl             quantize f32:64x4096 --out=iq4_nl:64x4096 --tolerance=1
iq4_nl.importance  quantize f32:64x4096 f32:4096:0..1 --out=iq4_nl:64x4096 --tolerance=1
iq4_xs             quantize f32:64x4096 --out=iq4_xs:64x4096 --tolerance=1
iq4_xs.importance  quantize f32:64x4096 f32:4096:0..1 --out=iq4_xs:64x4096 --tolerance=1
mxfp4              quantize f32:64x4096 --out=mxfp4:64x4096 --tolerance=1
mxfp4.importance   quantize f32:64x4096 f32:4096:0..1 --out=mxfp4:64x4096 --tolerance=1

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
