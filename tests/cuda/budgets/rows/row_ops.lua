--- A row that is held. Such a kernel has no loop, so the op's own divisions and square roots count,
--- though there are only a few for each row. So do a detour's, and its loads.
local function held(call, warps, instructions, divisions, calls)
  return { call, kernel = 1, warps = warps, load_width = 16, store_width = 16, in_flight = 64,
    instructions = instructions, divisions = divisions, calls = calls }
end

return {
  code = {
    held("softmax f32:4096x1024", 40, 500, 1, 1),
    held("softmax f16:4096x4096", 40, 850, 1, 1),
    held("softmax f32:4096x1001", 32, 780, 1, 1),
    held("softmax f32:512x16384", 32, 500, 1, 1),
    held("softmax bf16:512x32000", 16, 1500, 1, 1),
    held("softmax f32:8x32x256x256 axis=1", 32, 700, 1, 1),
    held("rms_norm bf16:4096x4096 bf16:4096", 32, 500, 4, 7),
    held("layer_norm f16:4096x4096 f16:4096 f16:4096", 24, 900, 4, 5),
    held("layer_norm f32:4096x32768 f32:32768 f32:32768", 16, 1300, 8, 11),
    held("softmax_backward f32:4096x4096 f32:4096x4096", 24, 800, 2, 3),
    held("rms_norm_backward bf16:4096x4096 bf16:4096x4096 bf16:4096", 16, 1100, 8, 12),
    held("layer_norm_backward f16:4096x8192 f16:4096x8192 f16:8192 f16:8192", 8, 1550, 6, 7),
    { "softmax f32:512x128256", warps = 24, load_width = 16, in_flight = 64 },
  },
  traffic = {
    { "softmax f32:1024x32", wide = 1, launches = 1 },
    { "softmax f16:64x1024", wide = 1, launches = 1 },
    { "softmax f32:67x1001", wide = 0.95, launches = 1 },
    { "log_softmax bf16:9x4099", wide = 0.95, launches = 1 },
    { "softmax f64:2x8000", wide = 1, launches = 1 },
    { "softmax f16:2x19x32x32 axis=1", wide = 1, launches = 1 },
    { "softmax_backward f32:67x1001 f32:67x1001", wide = 0.95, launches = 1 },
    { "layer_norm f32:1x8192 f32:8192 f32:8192", wide = 1, launches = 1 },
    -- The weight is read again for each row, which on a GPU the cache serves.
    { "rms_norm f16:64x1024 f16:1024", wide = 1, traffic = 1.5, launches = 1 },
    -- The same, and with so few rows a group has only four, whose sums are written and read.
    { "rms_norm_backward f32:64x1024 f32:64x1024 f32:1024", traffic = 1.85, launches = 2 },
  },
}
