-- Sorting networks on vectors of words. A field is { skeleton = "network", i32, i64 or f64 },
-- and gives a `wick_network`, which kernels/support/network.h describes.
local Wiring = require "skeletons.network.wiring"
local Writer = require "emit.writer"
local constants = require "constants"
local halve_lanes = require "skeletons.network.lanes"

local MERGED_VECTORS = 8 -- in each step of a merge: enough to hide the wait for the next addresses

---@param w Wiring
---@return string
local function pad(w)
  local greatest = Writer.literal(w.t, w.t.is_float and math.huge or w.t.highest)
  w.out:line("static void @(char *from, const char *end) {")
  w.out:line("const %s v0 = %s;", w.register, w.block:apply("splat", w.t, greatest))
  w.out:line("for (; end - from >= %d; from += %d) {", w.bytes, w.bytes)
  w:store(0, "from")
  w.out:line("}")
  if w.block.lanes > 1 then
    w.out:line("const size_t count = (size_t)(end - from) / %d;", w.t.bytes)
    local plain = w.block:apply("to_plain", w.t, "v0")
    w.out:line(
      "if (count > 0) wick_store_part(from, %s, count, %d, %d);",
      plain,
      w.t.bytes,
      w.bytes
    )
  end
  return w:finish("pad")
end

---@param w Wiring
---@param stem "sort"|"halve"
---@param rows integer
---@return string
local function pass(w, stem, rows)
  w.out:line("static void @(char *words, size_t groups, size_t pitch) {")
  w.out:line("for (; groups > 0; groups--, words += %d * pitch) {", rows)
  w.out:line("for (char *at = words; at < words + pitch; at += %d) {", w.bytes)
  w:in_place(rows, function(i) return ("at + %d * pitch"):format(i) end, function()
    if stem == "sort" then return w:sort(rows) end
    w:halve(0, rows)
  end)
  return w:finish(stem)
end

---@param w Wiring
---@return string
local function mirror(w)
  w.out:line("static void @(char *words, size_t groups, size_t pitch, size_t eighth) {")
  w.out:line("const size_t stride = eighth * pitch;")
  w.out:line("for (; groups > 0; groups--, words += 8 * stride) {")
  w.out:line("for (size_t column = 0; column < pitch; column += %d) {", w.bytes)
  w.out:line("char *low = words + column, *high = low + 5 * stride - pitch;")
  w.out:line("for (size_t row = 0; row < eighth; row++, low += pitch, high -= pitch) {")
  local function address(i) return ("%s + %d * stride"):format(i < 4 and "low" or "high", i % 4) end
  w:in_place(8, address, function()
    for i = 0, 3 do
      w:order(i, 7 - i)
    end
    w:halve(0, 4)
    w:halve(4, 4)
  end)
  return w:finish("mirror")
end

--- a's next words are paired with b's in reverse. The lesser ones go out next, and are bitonic.
---@param w Wiring
---@param step integer bytes
---@return string
local function merge(w, step)
  local out, lanes, reversed = w.out, w.block.lanes, {}
  for lane = 1, lanes do
    reversed[lane] = lanes - lane
  end
  out:line("static void @(wick_merging *runs) {")
  if lanes > 1 then
    out:line("typedef int%d_t lanes __attribute__((vector_size(%d)));", w.t.bits, w.bytes)
  end
  out:line("const char *a = runs->a, *b = runs->b, *a_end = runs->a_end, *b_end = runs->b_end;")
  out:line("char *to = runs->out, *end = runs->out_end;")
  out:line("const ptrdiff_t step = %d;", step)
  out:line("for (; a_end - a >= step && b_end - b >= step && end - to >= step; to += step) {")
  out:line("size_t from_b = 0;")
  for i = 0, MERGED_VECTORS - 1 do
    local own, other = "v" .. i, "w" .. i
    w:load(own, "a + " .. i * w.bytes)
    w:load(other, "b + " .. step - (i + 1) * w.bytes)
    if lanes > 1 then out:line("%s = %s;", other, w:shuffled(other, other, reversed)) end
    local count = lanes > 1 and "WICK_BYTES_SET(%s, %d)" or "(size_t)(%s) * %d"
    out:line("from_b += %s;", count:format(w.block:apply("lt", w.t, other, own), w.t.bytes))
    out:line("%s(&%s, &%s);", w.exchange, own, other)
  end
  out:line("a += %d - from_b;", step)
  out:line("b += from_b;")
  w:halve(0, MERGED_VECTORS)
  if lanes > 1 then halve_lanes(w, MERGED_VECTORS) end
  for i = 0, MERGED_VECTORS - 1 do
    w:store(i, "to + " .. i * w.bytes)
  end
  out:line("}")
  out:line("runs->a = a, runs->b = b, runs->out = to;")
  return w:finish("merge")
end

local network = {}

---@param unit Unit
---@param field table
---@return string
function network.leaf(unit, field)
  local t, out, passes = field[1], Writer.new(), { sort = {}, halve = {} }
  local bytes = unit.target.bytes or t.bytes
  for bits = 1, 4 do
    passes.sort[bits] = pass(Wiring.new(unit, t), "sort", 1 << bits)
    if bits > 1 then passes.halve[bits - 1] = pass(Wiring.new(unit, t), "halve", 1 << bits) end
  end
  out:line("static const wick_network @ = {")
  out:line(".size = %d, .lanes = %d,", t.bytes, bytes // t.bytes)
  out:line(".is_float = %s,", t.is_float == true)
  out:line(".pad = %s,", pad(Wiring.new(unit, t)))
  out:line(".sort = {%s},", table.concat(passes.sort, ", "))
  out:line(".halve = {%s},", table.concat(passes.halve, ", "))
  out:line(".mirror = %s,", mirror(Wiring.new(unit, t)))
  local step = MERGED_VECTORS * bytes
  assert(step <= constants.WICK_MERGE_BYTES, "the driver leaves only so much room for a step")
  out:line(".merge = %s, .step = %d,", merge(Wiring.new(unit, t), step), step)
  out:line("};")
  return "&" .. unit:helper("network", out:text())
end

return network
