local SCAN = "f16:8x2048x1536 f16:8x2048x1536 f16:1536x16 f16:8x2048x16 f16:8x2048x16 f32:8x1536x16"
local DELTA = "f32:16x2048x128 f32:16x2048x128 f32:16x2048x128 f32:16x2048 f32:16x2048 "
  .. "f32:16x128x128"

return {
  code = {
    { "selective_scan " .. SCAN, work = "fma", warps = 24, in_flight = 20, instructions = 240 },
    { "gated_delta " .. DELTA, work = "fma", in_flight = 128, instructions = 340 },
    -- The slope of an exponential has a slow side, which is a call.
    { "gated_delta_backward f32:16x2048x128 f32:16x128x128 " .. DELTA, kernel = 1, calls = 1,
      in_flight = 128 },
  },
  traffic = {
    -- For each row of 32 lanes, of 4 sectors in and 4 out, a warp also takes sectors of q and k.
    { "gated_delta f32:2x1x32 f32:2x1x32 f32:2x1x64 f32:2x1 f32:2x1 f32:2x32x64", traffic = 1.55 },
  },
}
