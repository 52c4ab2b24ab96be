-- A format's wick_format_products, for one CPU target: see kernels/support/quantized.h. Formats
-- whose stages and records are alike get the same text for those kernels, and so share them.
local Product = require "product.quantized.block"
local Scope = require "product.quantized.scope"
local Writer = require "emit.writer"
local packed = require "formats.packed"
local scheme = require "formats.scheme"
local sources = require "product.quantized.sources"
local unrounded = require "product.quantized.unrounded"

local ROWS, UNIT = packed.ROWS, packed.UNIT

local products = {}

---@param s Scheme
---@return string
local function write_records(s)
  local scope =
    Scope.new("char *records", "const float *x", "const float *peaks", "ptrdiff_t blocks")
  local out = scope.out
  out:line("const wick_record form = {")
  out:line(".block = %d, .bytes = %d, .group = %d,", s.format.block, s.record.bytes, s.bias_group)
  out:line(".least = %d, .run = %d,", s.least, s.run)
  out:line(".is_paired = %s, .is_crossed = %s,", s.is_paired, s.is_crossed)
  out:line("};")
  out:line("wick_write_records(records, x, peaks, blocks, form);")
  return scope:finish()
end

---@param s Scheme
---@return string
local function multiply_blocks(s)
  local scope =
    Scope.new("float *sums", "const char *records", "const char *const *panel", "ptrdiff_t blocks")
  local out, bytes, lanes = scope.out, s.format.bytes, s.dots.lanes
  local product = Product.new(scope, s, sources.blocks(scope, s), 1)
  local lines = -(-lanes * bytes * UNIT // (64 * s.format.block)) -- that a unit reads
  local function prefetch(unit)
    local offset = unit * UNIT * bytes // s.format.block
    out:line("turn = wick_prefetch_rows(rows, at + %d, turn, %d);", offset, lines)
  end
  scope:each("v", ROWS // lanes, true, function(v)
    out:line("const char *const *rows = %s;", Scope.address("panel", v, lanes, 0))
    out:line("const char *record_0 = records;")
    out:line("wick_reals out_0_0 = {0};")
    out:line("ptrdiff_t at = 0, turn = 0;")
    scope:within("for (ptrdiff_t left = blocks; left > 0; left--)", function()
      product:emit(prefetch)
      out:line("record_0 += %d, at += %d;", s.record.bytes, bytes)
    end)
    out:line("wick_put_reals(%s, out_0_0);", Scope.address("sums", v, lanes, 0))
  end)
  return scope:finish()
end

--- Loops over a packed panel's blocks.
---@param scope Scope
---@param s Scheme
---@param body fun(prefetch: fun(unit: string|integer))
local function each_packed_block(scope, s, body)
  local out, share = scope.out, -(-s.packed.scale_bytes * UNIT // s.format.block)
  local function prefetch(unit)
    local codes = Scope.address("codes", unit, packed.LINE, 0)
    out:line("wick_prefetch_streams(%s, stream_pitch, %d);", codes, s.format.code_bits)
    out:line(
      "wick_prefetch_streams(%s, 64, %d);",
      Scope.address("scales", unit, share, 0),
      (share + 63) // 64
    )
  end
  sources.each_packed_block(scope, s.format, s.packed, function() body(prefetch) end)
end

---@param s Scheme
---@return string
local function multiply_packed(s)
  local scope = Scope.new(
    "float *sums",
    "const char *record_0",
    "const wick_packed_panel *panel",
    "ptrdiff_t blocks"
  )
  local product = Product.new(scope, s, sources.packed(scope, s), 1)
  product:each("wick_reals out@ = {0};")
  each_packed_block(scope, s, function(prefetch)
    product:emit(prefetch)
    scope.out:line("record_0 += %d;", s.record.bytes)
  end)
  product:each("wick_put_reals(sums + %d, out@);", function(_, v) return v * s.dots.lanes end)
  return scope:finish()
end

---@param out Writer
---@param s Scheme
---@param from PanelSource
---@param unit string|integer
---@param v integer
local function stage_unit(out, s, from, unit, v)
  local format, to, steps = s.format, sources.stage_places(s), s.packed.group // 4
  local put = s.is_crossed and "wick_put_crossed" or "wick_put_lanes"
  for step = 0, 7 do
    out:line("%s(%s, %s);", put, to.codes(unit, step, v), from.codes(unit, step, v))
  end
  for group = 0, UNIT // s.packed.group - 1 do
    if s.is_crossed then
      local codes = to.codes(unit, group * steps, v)
      out:line("wick_put_own_products(%s, %s, %d);", to.own(unit, group, v), codes, steps)
    end
    for _, of in ipairs { format.scale, format.bias } do
      if of.factors then
        local place, factor = to.factor(of, unit, group, v), from.factor(of, unit, group, v)
        out:line("wick_put_lanes(%s, (wick_lanes)%s);", place, factor)
      end
    end
  end
end

---@param s Scheme
---@return string
local function stage(s)
  local scope =
    Scope.new("char *restrict stage", "const wick_packed_panel *panel", "ptrdiff_t blocks")
  local out, from, to = scope.out, sources.packed(scope, s), sources.stage_places(s)
  each_packed_block(scope, s, function(prefetch)
    scope:each("unit", s.format.block // UNIT, true, function(unit)
      prefetch(unit)
      for v = 0, to.vectors - 1 do
        stage_unit(out, s, from, unit, v)
      end
    end)
    for _, of in ipairs { s.format.scale, s.format.bias } do
      for v = 0, to.vectors - 1 do
        out:line("wick_put_reals(%s, %s);", to.real(of, v), from.real(of, v))
      end
    end
    out:line("stage += %d;", s.stage.bytes)
  end)
  return scope:finish()
end

---@param s Scheme
---@param rows integer
---@return string
local function multiply_staged(s, rows)
  local scope = Scope.new("wick_staged_product *product")
  local product, out = Product.new(scope, s, sources.staged(s), rows), scope.out
  local sums = "product->sums + %d * product->sums_pitch + %d"
  local function place(r, v) return sums:format(r, 4 * v * s.dots.lanes) end
  out:line("const char *records = product->records, *stage = product->stage;")
  out:line("const ptrdiff_t record_pitch = product->record_pitch;")
  out:line("uintptr_t ahead = product->ahead;")
  product:each("wick_reals out@ = wick_get_reals(%s);", place)
  scope:within("for (ptrdiff_t blocks = product->blocks; blocks > 0; blocks--)", function()
    for r = 0, rows - 1 do
      out:line("const char *record_%d = records + %d * record_pitch;", r, r)
    end
    product:emit(function() out:line("ahead = wick_prefetch_ahead(ahead, product);") end)
    out:line("records += %d, stage += %d;", s.record.bytes, s.stage.bytes)
  end)
  out:line("product->ahead = ahead;")
  product:each("wick_put_reals(%s, out@);", place)
  return scope:finish()
end

---@param unit Unit
---@param format Format
---@param symbol string
---@return Emitted
function products.emit(unit, format, symbol)
  if not require("targets.dots")[unit.target.name] then return nil end
  local direct, staged = scheme.of(format, unit.target, false), scheme.of(format, unit.target, true)
  local out = Writer.new()
  local function define(member, text)
    local name = symbol .. "_" .. member:match("^[^.]*")
    out:line(".%s = %s,", member, unit:define(name, text, format.name .. ": " .. member))
  end
  scheme.include(unit)
  out:line("WICK_KERNEL const struct wick_format_products @ = {")
  out:line(".direct_records.bytes = %d,", direct.record.bytes)
  define("direct_records.write", write_records(direct))
  define("multiply_blocks", multiply_blocks(direct))
  define("multiply_packed", multiply_packed(direct))
  out:line(".staged_records.bytes = %d,", staged.record.bytes)
  define("staged_records.write", write_records(staged))
  out:line(".staged_bytes = %d, .tile_rows = %d,", staged.stage.bytes, staged.dots.tile_rows)
  define("stage", stage(staged))
  define("multiply_tile", multiply_staged(staged, staged.dots.tile_rows))
  define("multiply_row", multiply_staged(staged, 1))
  define("split", unrounded.split(format))
  define("add_outliers", unrounded.add_outliers(direct))
  out:line(".add_decoded = wick_add_decoded,")
  define("decode_panel", unrounded.decode_panel(direct))
  out:line("};")
  return { symbol = unit:define(symbol, out:text()), table = "wick_format_products" }
end

return products
