--- A map that moves 16 bytes at a time.
local function wide(call, in_flight, instructions)
  return { call, warps = 40, load_width = 16, store_width = 16, in_flight = in_flight,
    instructions = instructions }
end

return {
  code = {
    wide("add f32:4096x4096 f32:4096x4096", 64, 185),
    wide("add bf16:4096x4096 bf16:4096", 64, 225),
    wide("mul f16:4096x4096 f16:4096x1", 64, 255),
    wide("bitwise_not u8:4096x4096", 32, 140),
    { "neg f64:65536x65536", warps = 32, load_width = 16, in_flight = 32 }, -- 64-bit indices
    { "cast f16:4096x4096 --out=f32:4096x4096", warps = 32, store_width = 16, in_flight = 32 },
    { "add f32:4096x1001 f32:1001", warps = 40, in_flight = 32 },
  },
  traffic = {
    { "add f32:64x256 f32:64x256", wide = 1 },
    { "add f16:100003 f16:100003", wide = 0.99 },
    { "bitwise_not u8:67x1001", wide = 0.99 },
    { "neg f64:3x5x7x101", wide = 0.99 },
    { "cast f16:67x1001 --out=f32:67x1001" },
    { "mul f16:64x1024 f16:64x1", wide = 0.9 },
    { "mul f16:23x4099 f16:23x1", wide = 0.9 },
    -- The row is read again for each, which on a GPU the cache serves.
    { "add f32:64x1024 f32:1024", wide = 1, traffic = 1.5 },
    { "add f32:67x1001 f32:1001", traffic = 1.61 },
  },
}
