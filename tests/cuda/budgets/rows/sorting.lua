-- A radix pass reads its items twice and writes them once, and its runs start within sectors.
-- Digits choose their banks, and a network's pairs of 8 bytes share them when they are near.
return {
  code = {
    { "argsort f32:10000000", kernel = 1, warps = 48, in_flight = 32, per_load = 21 },
    { "argsort f32:10000000", kernel = 2, warps = 40 },
    { "argsort f32:10000000", kernel = 3, warps = 24, load_width = 8, in_flight = 48,
      per_load = 115 },
    { "sort f16:2000x10000", warps = 24 },
    { "argsort i64:2000x10000", warps = 16, load_width = 16, in_flight = 96, per_load = 115 },
    { "topk f32:64x128000 k=40", kernel = 1, warps = 48, in_flight = 32, per_load = 32 },
    { "argsort f32:4096x512", warps = 64 },
  },
  traffic = {
    { "argsort f32:16384", launches = 8, traffic = 11.5, conflicts = 1.75 },
    { "argsort f32:3x4000", launches = 1, traffic = 8.5, scatter = 1.2, conflicts = 1.75 },
    { "topk f32:65536 k=40", launches = 2, conflicts = 1.8 },
    { "argsort f32:32x512", launches = 1, conflicts = 1.7 },
    { "argsort f32:64x256 axis=0", launches = 1, conflicts = 2.1 },
  },
}
