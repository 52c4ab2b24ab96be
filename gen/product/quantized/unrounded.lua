-- A format's kernels for activations that are not rounded. They decode a packed panel to the very
-- floats that `dequantize` gives, so a weight of 0 takes nothing from an activation of any size.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local lanes = require "product.lanes"
local packed = require "formats.packed"
local sources = require "product.quantized.sources"
local types = require "ir.types"
local values = require "formats.values"

local sum, f32, i32 = Routine.sum, types.named.f32, types.named.i32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

--- Finds the group of `panel` that holds element `place`. Returns a function for a vector of its
--- weights: of the four codes at the C variable `step`, the one that a shift puts on top.
---@param r Routine
---@param format Format
---@return fun(v: integer, shift: Index): Node
local function enter_group(r, format)
  local out, layout, source = r.out, packed.of(format), sources.packed(r, format)
  local group = ("place %% %d / %d"):format(format.block, layout.group)
  out:line("const ptrdiff_t stream_pitch = panel.stream_pitch;")
  out:line("const char *codes = panel.codes + place / %d * %d;", UNIT, LINE)
  out:line("const char *scales = panel.scales + place / %d * %d;", format.block, layout.scale_bytes)
  for v = 0, ROWS // r.lanes - 1 do
    r:value(values.coefficient(format.scale, source, group, v))
    if format.bias then r:value(assert(values.offset(format, source, group, v))) end
  end
  return function(v, shift)
    local top = P.shift_all("shl", values.levels(format, 0, source.bits(0, "step", v)), shift)
    return values.element(format, P.bitcast(top, i32) >> 24, source, group, v)
  end
end

---@param unit Unit
---@param format Format
---@return string
local function add_outliers(unit, format)
  local r = lanes.kernel(unit, "const wick_outlier_product *given")
  r.out:line("const wick_outlier_product product = *given;")
  r.out:line("const wick_packed_panel panel = product.panel;")
  r:within("for (const wick_outlier *at = product.first; at < product.end; at++)", function()
    r.out:line("const size_t place = (size_t)(at->place - product.origin);")
    r.out:line("const uint32_t step = place / 4 % 8, shift = 24 - place % 4 * 8;")
    r.out:line("char *sums = product.sums + at->row * product.sums_pitch;")
    local x, weights = r:given(f32, "splat", "at->value"), enter_group(r, format)
    for v = 0, ROWS // r.lanes - 1 do
      local sums = sum("sums", 1, v, 4 * r.lanes)
      r:store(sums, P.mad(x, weights(v, "shift"), r:load(f32, sums)))
    end
  end)
  return r:finish()
end

---@param unit Unit
---@param format Format
---@return string
local function decode_panel(unit, format)
  local r = lanes.kernel(unit, "float *restrict to, ptrdiff_t pitch, "
    .. "const wick_packed_panel *from, size_t place, size_t end")
  local group = packed.of(format).group
  r.out:line("const wick_packed_panel panel = *from;")
  r:within(("for (; place < end; place += %d)"):format(group), function()
    local weights = enter_group(r, format)
    r:each("i", group // 4, true, function()
      r.out:line("const uint32_t step = place / 4 % 8 + i;")
      for i = 0, 4 * ROWS // r.lanes - 1 do
        local v, byte = i // 4, i % 4
        r:store(sum("to", 1, "pitch", byte, v, r.lanes), weights(v, 24 - 8 * byte))
      end
      r.out:line("to += 4 * pitch;")
    end)
  end)
  return r:finish()
end

--- A wick_format_unrounded. An extension's instructions are of no use here.
---@param unit Unit
---@param format Format
---@return Members?
return function(unit, format)
  if unit.target.base then return nil end
  lanes.include(unit, "outliers.h")
  local decoder = { "decode_panel", decode_panel(unit, format) }
  return format.has_float_levels and { decoder } or {
    { "split", "wick_split" },
    { "add_outliers", add_outliers(unit, format) },
    { "add_decoded", "wick_add_decoded" },
    decoder,
  }
end
