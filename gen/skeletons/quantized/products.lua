-- A format's wick_format_products, for one CPU target: see kernels/support/quantized.h. Formats
-- whose stages and records are alike get the same text for those kernels, and so share them.
local Product = require "skeletons.quantized.block"
local Scope = require "skeletons.quantized.scope"
local Writer = require "emit.writer"
local packed = require "formats.packed"
local scheme = require "formats.scheme"
local sources = require "skeletons.quantized.sources"

local ROWS = packed.ROWS
local AHEAD = 2048 -- bytes of a packed panel to prefetch, which covers the latency of memory

local products = {}

---@param s Scheme
---@return string
local function quantize(s)
  local scope = Scope.new("static void @(char *records, const float *x, ptrdiff_t blocks)")
  local block = s.format.block
  local form = scope:let(
    "wick_record",
    "form",
    "{.block = %d, .least = %d, .run = %d, .is_paired = %s, .group = %d}",
    block,
    s.least,
    s.run,
    s.is_paired,
    s.bias_group
  )
  scope.out:line("for (ptrdiff_t i = 0; i < blocks; i++)")
  scope.out:line(
    "    wick_write_record(records + i * %d, x + i * %d, %s);",
    s.record.bytes,
    block,
    form
  )
  return scope:finish()
end

--- Prefetches `bytes` from `base` in the course of a block, a share before each unit.
---@param scope Scope
---@param s Scheme
---@param base string
---@param bytes integer
---@return fun(unit: string|integer)
local function prefetcher(scope, s, base, bytes)
  local share = -(-bytes * packed.UNIT // s.format.block)
  return function(unit)
    scope.out:line("wick_prefetch_lines(%s, %d);", Scope.address(base, unit, share, 0), share)
  end
end

---@param s Scheme
---@return string
local function multiply_blocks(s)
  local scope = Scope.new(
    "static void @(float *sums, const char *records, const wick_panel_rows *panel, "
      .. "ptrdiff_t blocks)"
  )
  local out, bytes, lanes = scope.out, s.format.bytes, s.dots.lanes
  local product = Product.new(scope, s, sources.blocks(scope, s), 1)
  product.prefetch = prefetcher(scope, s, "ahead", lanes * bytes)
  out:line("uintptr_t ahead = panel->ahead;")
  scope:each("v", ROWS // lanes, true, function(v)
    out:line("const char *const *rows = %s;", Scope.address("panel->rows", v, lanes, 0))
    out:line("const char *record_0 = records;")
    out:line("wick_reals out_0_0 = {0};")
    scope:within(
      ("for (ptrdiff_t at = 0; at < blocks * %d; at += %d)"):format(bytes, bytes),
      function()
        product:emit()
        out:line("record_0 += %d, ahead += %d;", s.record.bytes, lanes * bytes)
      end
    )
    out:line("wick_put_reals(%s, out_0_0);", Scope.address("sums", v, lanes, 0))
  end)
  return scope:finish()
end

---@param s Scheme
---@return string
local function multiply_packed(s)
  local scope = Scope.new(
    "static void @(float *sums, const char *record_0, const char *panel, ptrdiff_t blocks)"
  )
  local product = Product.new(scope, s, sources.packed(scope, s), 1)
  product.prefetch = prefetcher(scope, s, "(uintptr_t)panel + " .. AHEAD, s.packed.bytes)
  product:each("wick_reals out@ = {0};")
  scope:within("for (; blocks > 0; blocks--)", function()
    product:emit()
    scope.out:line("record_0 += %d, panel += %d;", s.record.bytes, s.packed.bytes)
  end)
  product:each(
    function(_, v) return ("wick_put_reals(sums + %d, out@);"):format(v * s.dots.lanes) end
  )
  return scope:finish()
end

---@param s Scheme
---@return string
local function stage(s)
  local scope =
    Scope.new("static void @(char *restrict stage, const char *panel, ptrdiff_t blocks)")
  local format, from, to = s.format, sources.packed(scope, s), sources.stage_places(s)
  local function copy(what, kind, ...)
    for v = 0, to.vectors - 1 do
      local arguments = { ... }
      arguments[#arguments + 1] = v
      local place, value = to[what](table.unpack(arguments)), from[what](table.unpack(arguments))
      scope.out:line("wick_put_%s(%s, %s);", kind, place, value)
    end
  end
  scope:within("for (; blocks > 0; blocks--)", function()
    scope:each("unit", format.block // packed.UNIT, true, function(unit)
      for step = 0, 7 do
        copy("codes", "lanes", unit, step)
      end
      for _, of in ipairs { format.scale, format.bias } do
        for group = 0, of.factors and packed.UNIT // s.packed.group - 1 or -1 do
          copy("factor", of == format.scale and "lanes" or "reals", of, unit, group)
        end
      end
    end)
    for _, of in ipairs { format.scale, format.bias } do
      copy("real", "reals", of)
    end
    scope.out:line("stage += %d, panel += %d;", s.staged_bytes, s.packed.bytes)
  end)
  return scope:finish()
end

---@param s Scheme
---@param rows integer
---@return string
local function multiply_staged(s, rows)
  local scope = Scope.new("static void @(const wick_staged_product *product)")
  local product, out = Product.new(scope, s, sources.staged(s), rows), scope.out
  local function place(r, v)
    return ("product->sums + %d * product->sums_pitch + %d"):format(r, 4 * v * s.dots.lanes)
  end
  function product.prefetch() out:line("ahead = wick_prefetch_four(ahead, ahead_step);") end
  out:line("const char *records = product->records, *stage = product->stage;")
  out:line("const ptrdiff_t record_pitch = product->record_pitch;")
  out:line("const size_t ahead_step = (size_t)product->ahead_bytes / %d + 1;", s.format.block // 8)
  out:line("uintptr_t ahead = product->ahead;")
  product:each(function(r, v) return "wick_reals out@ = wick_get_reals(" .. place(r, v) .. ");" end)
  scope:within("for (ptrdiff_t blocks = product->blocks; blocks > 0; blocks--)", function()
    for r = 0, rows - 1 do
      out:line("const char *record_%d = records + %d * record_pitch;", r, r)
    end
    product:emit()
    out:line("records += %d, stage += %d;", s.record.bytes, s.staged_bytes)
  end)
  product:each(function(r, v) return ("wick_put_reals(%s, out@);"):format(place(r, v)) end)
  return scope:finish()
end

local kernels = {
  { "quantize", quantize },
  { "multiply_blocks", multiply_blocks },
  { "multiply_packed", multiply_packed },
  { "stage", stage },
  { "multiply_tile", function(s) return multiply_staged(s, s.dots.tile_rows) end },
  { "multiply_row", function(s) return multiply_staged(s, 1) end },
}

---@param unit Unit
---@param format Format
---@param symbol string
---@return Emitted
function products.emit(unit, format, symbol)
  local s, out = scheme.of(format, unit.target), Writer.new()
  scheme.include(unit)
  out:line("WICK_KERNEL const struct wick_format_products @ = {")
  out:line(".record_bytes = %d, .staged_bytes = %d,", s.record.bytes, s.staged_bytes)
  out:line(".tile_rows = %d,", s.dots.tile_rows)
  for _, kernel in ipairs(kernels) do
    local name, text = kernel[1], kernel[2](s)
    out:line(
      ".%s = %s,",
      name,
      unit:define(symbol .. "_" .. name, text, format.name .. ": " .. name)
    )
  end
  out:line("};")
  return { symbol = unit:define(symbol, out:text()), table = "wick_format_products" }
end

return products
