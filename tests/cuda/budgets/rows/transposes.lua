local function copy(dtype, shape, from, to)
  return ("copy %s:%s%s --out=%s:%s%s"):format(dtype, shape, from, dtype, shape, to or "")
end

local code = {
  { copy("f32", "4096x4096", ":t"), warps = 40, load_width = 16, in_flight = 64 },
  { copy("f64", "4096x4096", ":t"), warps = 40, load_width = 16, in_flight = 64 },
  { copy("f16", "4096x4096", ":t"), warps = 40, load_width = 8, in_flight = 64 },
  { copy("u8", "4096x4096", ":t"), warps = 32, load_width = 4, in_flight = 64 },
  { "add f16:4096x4096 f16:4096x4096:t", warps = 40, load_width = 8, in_flight = 64 },
  { copy("f16", "32x3x224x224", "", ":last"), warps = 40, in_flight = 32 },
}

local traffic = {
  { "add f16:128x128 f16:128x128:t" },
  { "cast u8:2x3x32x32:last --out=f32:2x3x32x32" },
}

for _, dtype in ipairs { "u8", "f16", "f32", "f64" } do
  table.insert(traffic, { copy(dtype, "3x160x96", ":t") })
  for _, channels in ipairs { 2, 3, 6, 7 } do
    local shape = ("2x%dx40x40"):format(channels)
    table.insert(traffic, { copy(dtype, shape, "", ":last") })
    table.insert(traffic, { copy(dtype, shape, ":last") })
  end
end

-- With an odd pitch, a warp's 32 elements start inside a sector, which a neighbour has too. A GPU's
-- cache serves that, but this count has none. There are still no bank conflicts.
for dtype, most in pairs { u8 = 2.15, f16 = 1.55, f32 = 1.26, f64 = 1.13 } do
  table.insert(traffic, { copy(dtype, "131x259", ":t"), traffic = most, scatter = most })
end
table.insert(traffic, { copy("f32", "2x19x32x32", ":last"), traffic = 1.2, scatter = 1.2 })
table.insert(traffic, { copy("f32", "2x12x32x32", "", ":last"), traffic = 1.2, scatter = 1.2 })

return { code = code, traffic = traffic }
