-- A format's kernels for rounded activations on one CPU target: see kernels/support/quantized.h.
-- Formats that are alike once they are staged get the same text for those kernels, and share them.
local Routine = require "emit.routine"
local Tile = require "product.quantized.block"
local constants = require "constants"
local lanes = require "product.lanes"
local packed = require "formats.packed"
local round = require "product.quantized.rounding"
local scheme = require "product.quantized.scheme"
local sources = require "product.quantized.sources"
local types = require "ir.types"
local weights = require "product.quantized.weights"

local sum, f32 = Routine.sum, types.named.f32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT
local PANEL = "const wick_packed_panel *panel, ptrdiff_t blocks"

local products = {}

---@param unit Unit
---@param s Scheme
---@return string
local function multiply_blocks(unit, s)
  local r = lanes.kernel(unit, "float *sums, const char *rounded, const char *const *panel, "
    .. "ptrdiff_t blocks")
  local tile, format, bytes = Tile.new(r, s, 1, 1), s.format, s.format.bytes
  local lines = -(-r.lanes * bytes * UNIT // (LINE * format.block)) -- that a unit reads
  local function prefetch(n)
    local offset = n * UNIT * bytes // format.block
    r.out:line("turn = wick_prefetch_rows(rows, at + %d, turn, %d);", offset, lines)
  end
  sources.each_vector_of_rows(r, "panel", function(v)
    r.out:line("const char *rounded_0 = rounded;")
    local results = tile:variables("result", f32)
    r:within("for (ptrdiff_t left = blocks, at = 0, turn = 0; left > 0; left--)", function()
      local source = sources.blocks(format, sources.gatherer(r, format))
      tile:multiply(results, weights.of(r, s, source), prefetch)
      r.out:line("rounded_0 += %d, at += %d;", s.rounded.bytes, bytes)
    end)
    r:store(sum("sums", 1, v, r.lanes), r:get(results[0][0]))
  end)
  return r:finish()
end

--- Loops over a packed panel's blocks.
---@param r Routine
---@param s Scheme
---@param body fun(from: Weights, prefetch: fun(unit: Index))
local function each_packed_block(r, s, body)
  local share = -(-s.packed.scale_bytes * UNIT // s.format.block)
  local function prefetch(n)
    local call = "wick_prefetch_streams(%s, %s, %d);"
    r.out:line(call, sum("codes", 1, n, LINE), "stream_pitch", s.packed.streams)
    r.out:line(call, sum("scales", 1, n, share), LINE, -(-share // LINE))
  end
  local from = weights.of(r, s, sources.packed(r, s.format))
  sources.each_packed_block(r, s.format, function() body(from, prefetch) end)
end

---@param unit Unit
---@param s Scheme
---@return string
local function multiply_packed(unit, s)
  local r = lanes.kernel(unit, "float *sums, const char *rounded_0, " .. PANEL)
  local tile = Tile.new(r, s, 1, ROWS // r.lanes)
  local results = tile:variables("result", f32)
  each_packed_block(r, s, function(from, prefetch)
    tile:multiply(results, from, prefetch)
    r.out:line("rounded_0 += %d;", s.rounded.bytes)
  end)
  tile:each(function(_, v) r:store(sum("sums", 1, v, r.lanes), r:get(results[0][v])) end)
  return r:finish()
end

---@param unit Unit
---@param s Scheme
---@param step integer from one of a panel's staged blocks to the next
---@return string
local function stage(unit, s, step)
  local r = lanes.kernel(unit, "char *restrict stage, " .. PANEL)
  each_packed_block(r, s, function(from, prefetch)
    weights.stage(r, s, from, prefetch)
    r.out:line("stage += %d;", step)
  end)
  return r:finish()
end

---@param unit Unit
---@param s Scheme
---@param mr integer
---@param nr integer
---@param step integer
---@return string
local function microkernel(unit, s, mr, nr, step)
  local r = lanes.kernel(unit, "wick_staged_product *product")
  local tile, out = Tile.new(r, s, mr, nr // r.lanes), r.out
  local sums = "product->sums + %d * product->sums_pitch + %d"
  local function place(row, v) return sums:format(row, 4 * v * r.lanes) end
  out:line("const char *rounded = product->rounded, *stage = product->stage;")
  out:line("const ptrdiff_t rounded_pitch = product->rounded_pitch;")
  out:line("uintptr_t ahead = product->ahead;")
  local results = tile:variables("result", function(row, v) return r:load(f32, place(row, v)) end)
  r:within("for (ptrdiff_t blocks = product->blocks; blocks > 0; blocks--)", function()
    for row = 0, mr - 1 do
      out:line("const char *rounded_%d = rounded + %d * rounded_pitch;", row, row)
    end
    local function prefetch() out:line("ahead = wick_prefetch_ahead(ahead, product);") end
    tile:multiply(results, weights.staged(r, s), prefetch)
    out:line("rounded += %d, stage += %d;", s.rounded.bytes, step)
  end)
  out:line("product->ahead = ahead;")
  tile:each(function(row, v) r:store(place(row, v), r:get(results[row][v])) end)
  return r:finish()
end

--- A wick_format_dots.
---@param unit Unit
---@param format Format
---@return Members?
function products.dots(unit, format)
  local s = scheme.of(format, lanes.target(unit), false)
  if scheme.is_inherited(s) then return nil end
  return {
    { "a.bytes", s.rounded.bytes },
    { "a.round", round(unit, s) },
    { "multiply_blocks", multiply_blocks(unit, s) },
    { "multiply_packed", multiply_packed(unit, s) },
  }
end

--- A wick_format_microkernel.
---@param unit Unit
---@param format Format
---@return Members?
function products.microkernel(unit, format)
  local s = scheme.of(format, lanes.target(unit), true)
  if scheme.is_inherited(s) then return nil end
  local bytes, mr, nr, edge_rows = select(2, weights.parts(s)), scheme.tile(s)
  return {
    { "instruction", ("%q"):format(s.instruction[1]) },
    { "mr", mr },
    { "nr", nr },
    { "edge_rows", edge_rows },
    { "least_rows", s.instruction.rows or math.min(mr, constants.WICK_FEW_ROWS) },
    { "a.bytes", s.rounded.bytes },
    { "a.round", round(unit, s) },
    { "staged_bytes", bytes },
    { "stage", stage(unit, s, nr // ROWS * bytes) },
    { "multiply", microkernel(unit, s, mr, nr, nr // ROWS * bytes) },
    { "multiply_edge", microkernel(unit, s, edge_rows, nr, nr // ROWS * bytes) },
  }
end

return products
