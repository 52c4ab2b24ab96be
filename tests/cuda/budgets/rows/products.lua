local with = require("with")

-- A thread has 16-byte copies of three steps in flight, and two blocks share a multiprocessor.
local tensor = { per_mma = 2.75, load_width = 16, in_flight = 384, blocks = 2, registers = 224 }
local registers = { work = "fma", per_fma = 1.2, load_width = 16, warps = 8 }
local dots = { load_width = 16, in_flight = 80, warps = 32 }
-- Each result of an MMA takes three or four instructions for its scales.
local codes = { kernel = "tiles", per_mma = 24, warps = 8, in_flight = 112 }
local units = { kernel = "_dots$", warps = 24, in_flight = 128 }

-- Sectors are counted as they are asked for, so a factor that several warps read counts again.
local exact = { environment = "WICK_CUDA_SCHEDULE=0", wide = 1 }

return {
  code = {
    with(tensor, "linear f16:512x4096 f16:4096x4096 f16:4096"),
    with(tensor, "linear bf16:512x4096 bf16:4096x4096 bf16:4096 epilogue=gelu"),
    with(tensor, "matmul f16:4096x512:t f16:512x4096"),
    with(tensor, "linear u8:512x4096 i8:4096x4096"),
    with(tensor, "matmul i8:512x4096 i8:4096x4096 out_dtype=i32", { per_mma = 3.25 }),
    with(tensor, "linear f16:24x4096 f16:4096x4096", { per_mma = 6, in_flight = 288 }),
    { "linear f16:512x4096 f16:4096x4096 out_dtype=f32", per_mma = 3.5, warps = 8 },
    { "linear f16:512x4095 f16:4097x4095", per_mma = 11.5, warps = 8 },
    { "linear f16:512x4096 f16:4096x4096", gpus = "sm_75", per_mma = 2.75, load_width = 16 },

    with(registers, "linear f32:512x4096 f32:4096x4096"),
    with(registers, "matmul f32:512x1024 f16:1024x4096", { load_width = 12 }),
    with(registers, "linear f64:512x4096 f64:4096x4096", { per_fma = 1.5 }),

    with(dots, "linear f16:1x4096 f16:4096x4096", { instructions = 100 }),
    with(dots, "linear bf16:8x4096 bf16:4096x4096", { instructions = 420, warps = 16 }),
    with(dots, "linear i8:8x4096 i8:4096x4096 out_dtype=i32", { per_idp = 1.5, warps = 16 }),
    with(dots, "matmul f32:1x4096 f32:4096x4096"),
    with(dots, "matmul f32:4096x4096 f32:4096"),

    with(tensor, "conv2d f16:8x128x56x56:last f16:128x128x3x3:last padding=1", { per_mma = 3 }),
    with(tensor, "conv_transpose2d f16:8x128x28x28:last f16:128x128x4x4:last stride=2 padding=1",
      { per_mma = 3.75 }),
    { "conv2d f16:8x128x56x56 f16:128x128x3x3 padding=1", per_mma = 11, warps = 8 },
    with(registers, "conv2d f32:8x128x56x56 f32:128x128x3x3 padding=1", { load_width = 6,
      per_fma = 1.25 }),

    with(codes, "linear f32:512x4096 q4_k:4096x4096"),
    with(codes, "linear f16:512x4096 q4_0:4096x4096"),
    with(codes, "linear f32:16x4096 q6_k:4096x4096"),
    with(units, "linear f32:1x4096 q4_k:4096x4096", { per_idp = 11 }),
    with(units, "linear f32:1x4096 q4_0:4096x4096", { per_idp = 8 }),
    with(units, "linear f32:1x4096 iq2_xs:4096x4096", { per_idp = 23, in_flight = 64 }),
    { "linear f32:1x4096 q4_k:4096x4096", kernel = "round", load_width = 16, in_flight = 32 },
    { "linear f32:512x4096 q4_k:4096x4096 precision=f32", work = "fma", per_fma = 1.7, warps = 8 },

    -- The general kernels, which are also the embedded ones.
    { "linear f16:64x64 f16:64x64", per_mma = 8, load_width = 16, warps = 12 },
    { "linear f32:63x63 f32:63x63", work = "fma", warps = 8 },
  },
  traffic = {
    with(exact, "linear f16:128x256 f16:128x256"),
    with(exact, "matmul bf16:128x256:t bf16:256x128 --out=bf16:128x128:t"),
    with(exact, "matmul i8:128x256 i8:256x128 out_dtype=i32", { conflicts = 1.2 }),
    with(exact, "matmul f32:128x128 f32:128x128", { conflicts = 1.05 }),
    with(exact, "linear f16:1x1024 f16:128x1024", { traffic = 1.25 }),
    with(exact, "conv2d f16:2x32x8x8:last f16:128x32x3x3:last padding=1", { traffic = 1.5 }),
    with(exact, "linear f32:128x256 q4_k:64x256", { traffic = 4.5, scatter = 1.8 }),
  },
}
