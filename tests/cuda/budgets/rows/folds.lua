--- A loop that keeps 64 bytes in flight, 16 to a load.
local function streamed(call, warps, per_load)
  return { call, warps = warps, load_width = 16, in_flight = 64, per_load = per_load }
end

return {
  code = {
    streamed("sum f32:16777216", 40, 22),
    streamed("sum f16:4096x65536 axis=1", 40, 50),
    streamed("sum f32:4096x4096 axis=0", 32, 50),
    streamed("max bf16:4096x4096 axis=0", 32, 105),
    streamed("argmax f32:64x128256 axis=1", 32, 40),
    streamed("any bool:16777216", 40, 65),
    streamed("cumsum f32:4096x4096", 40, 70),
    { "sum f32:4096x4097 axis=0", warps = 32, in_flight = 64, per_load = 12 },
    { "sum f32:100", warps = 32 }, -- the general kernel
  },
  traffic = {
    { "sum f32:200003", wide = 0.99, launches = 2 },
    { "any bool:1000003", wide = 0.99, launches = 2 },
    { "sum f32:67x1001 axis=1", wide = 0.95, launches = 1 },
    { "max f16:23x4099 axis=1", wide = 0.95, launches = 1 },
    { "argmax f64:67x1001 axis=1", wide = 0.95, launches = 1 },
    { "sum f32:1024x32 axis=1", wide = 1 },
    { "sum f32:1001x128 axis=0", wide = 0.98 },
    { "sum f16:1001x128 axis=0", wide = 0.98 },
    { "sum f32:10001x3 axis=0" },
    { "sum f32:5x7x32x32 axis=0,2,3", wide = 0.99 },
    { "cumsum f32:67x1001", wide = 0.95, launches = 1 },
    { "cumsum f32:101x128 axis=0", wide = 1, launches = 1 },
    -- The parts' totals take a read of their own.
    { "cumsum f32:100003", wide = 0.99, traffic = 1.51, launches = 2 },
    -- A warp's 32 elements start inside a sector, which the next block reads too.
    { "sum f32:1001x131 axis=0", traffic = 1.3, scatter = 1.25 },
  },
}
