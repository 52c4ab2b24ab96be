local with = require("with")

local function on(q, cache, rest)
  return table.concat({ "attention", q, cache, cache, rest }, " ")
end

local function on_pages(q, pool, tables) return "paged_" .. on(q, pool, tables) end

-- Beside what a product's tiles do, these take an exponential of each score, and split it in two.
local tiles = { kernel = 1, per_mma = 4.75, load_width = 16, in_flight = 128, warps = 8 }
-- Masks and tables of pages are read by narrow loads.
local hooked = { kernel = 1, in_flight = 128, warps = 8, gpus = "sm_90" }
local few = { kernel = 1, work = "fma", load_width = 16, in_flight = 112 }
local units = { kernel = 1, work = "fma", gpus = "sm_90" }

local PROMPT, TABLES = "f16:1x32x2048x128", "i32:8x128 i32:8"

local exact = { environment = "WICK_CUDA_SCHEDULE=0", wide = 0.95 }

return {
  code = {
    with(tiles, on(PROMPT, PROMPT, "causal=1"), { registers = 224 }),
    with(tiles, on("bf16:1x8x2048x256", "bf16:1x8x2048x256"), { warps = 4, gpus = "sm_80" }),
    with(tiles, on("bf16:8x12x512x64", "bf16:8x12x512x64"), { per_mma = 7, in_flight = 64,
      gpus = "sm_90" }),
    with(hooked, on(PROMPT, PROMPT, "bool:2048x2048"), { per_mma = 7 }),
    with(hooked, on_pages("f16:8x32x512x128", "f16:1024x8x16x128", TABLES), { per_mma = 5.25 }),

    with(few, on("f16:8x32x1x128", "f16:8x32x2048x128"), { instructions = 310, warps = 24 }),
    with(few, on("bf16:8x64x1x128", "bf16:8x8x2048x128"), { per_fma = 1.95, warps = 8,
      gpus = "sm_90" }),
    with(few, on_pages("f16:8x32x1x128", "f16:1024x8x16x128", TABLES), { per_fma = 2.8,
      load_width = 13, warps = 12 }),
    with(units, on("f32:8x32x1x128", "q8_0:8x8x2048x128"), { per_fma = 3.3, in_flight = 68,
      warps = 12 }),
  },
  traffic = {
    -- A store of results fills half of each sector.
    with(exact, on("f16:1x2x128x64", "f16:1x2x128x64"), { traffic = 1.3, scatter = 1.3 }),
    -- Each key is read once for the heads of its group.
    with(exact, on("f16:2x16x1x128", "f16:2x4x256x128")),
    -- And none outside a window.
    with(exact, on("f16:2x16x1x128", "f16:2x4x1024x128", "causal=1 window=128"), { traffic = 0.2 }),
    with(exact, on_pages("f16:2x16x1x128", "f16:32x4x16x128", "i32:2x16:0..32 i32:2:256..257")),
  },
}
