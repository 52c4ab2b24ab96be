local SCATTER = "scatter_add f32:1000000 i64:4000000 f32:4000000 axis=0"

return {
  code = {
    { "index_select f16:50000x4096 i64:8192 axis=0", warps = 48, store_width = 16, in_flight = 64,
      instructions = 95 },
    { "gather f32:4096x4096 i64:4096x4096 axis=1", warps = 48, in_flight = 32, instructions = 125 },
    { "rope f16:8x32x2048x128 f16:2048x64 f16:2048x64", warps = 48, in_flight = 20,
      instructions = 225 },
    { "max_pool2d f32:32x64x112x112 kernel=3 stride=2 padding=1", warps = 24, in_flight = 128,
      per_load = 14 },
    -- Each of its four means is a quotient, whose slow side is a call.
    { "avg_pool2d f32:32x64x112x112:last kernel=2", warps = 40, in_flight = 64, divisions = 4,
      calls = 4 },
    { "upsample_nearest2d f32:8x64x64x64 size=128,128", in_flight = 16, instructions = 115 },
    { "upsample_bilinear2d f32:8x64x64x64 size=128,128", in_flight = 64, instructions = 320 },
    { "conv2d f32:32x128x56x56 f32:128x1x3x3 f32:128 groups=128 padding=1", warps = 16,
      in_flight = 144, per_load = 8.5 },

    -- The general kernels, which small calls and embedded PTX take.
    { "gather f32:64x64 i64:64x64 axis=1" },
    { "conv2d f32:1x8x5x5 f32:8x1x3x3 f32:8 groups=8 padding=1", warps = 24 },
    { "scatter_add f32:100 i64:1000 f32:1000 axis=0" },

    { SCATTER, kernel = "entering", load_width = 16, store_width = 16, in_flight = 64 },
    { SCATTER, kernel = "keys", warps = 48, in_flight = 32, instructions = 115 },
    { SCATTER, kernel = 5, warps = 24, load_width = 8, in_flight = 48, per_load = 95 },
    { SCATTER, kernel = "runs", warps = 40, in_flight = 48 },
    { "index_add f32:50000x4096 i64:8192 f32:8192x4096 axis=0", kernel = "runs", warps = 24,
      in_flight = 96 },
  },
  traffic = {
    { "index_select f16:256x1024 i64:256:0..256 axis=0", wide = 0.95 },
    { "max_pool2d f32:2x32x32x32:last kernel=2" },

    -- With no cache, each element counts as often as it is read: x twice, and the angles again.
    { "rope f32:8x64x128 f32:64x64 f32:64x64", traffic = 1.7 },

    -- Layouts differ. A warp uses half of each sector that it reads, and the next warp the rest.
    { "index_select f32:256x256 i64:256:0..256 axis=0 --out=f32:256x256:t", traffic = 1.6,
      scatter = 1.5 },
    { "max_pool2d f32:2x32x32x32:last kernel=2 --out=f32:2x32x16x16", traffic = 1.85,
      scatter = 1.85 },

    -- x is copied, and then the rows that change are read and written again.
    { "index_add f32:256x256 i64:256:0..256 f32:256x256 axis=0", launches = 4, traffic = 1.6,
      conflicts = 1.05 },

    -- Two passes of the sort, and then a sector for each term.
    { "scatter_add f32:4096 i64:32768:0..4096 f32:32768 axis=0", launches = 7, traffic = 13,
      scatter = 1.35, conflicts = 1.25 },
  },
}
