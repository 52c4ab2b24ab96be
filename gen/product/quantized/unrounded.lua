-- A format's kernels for activations that are not rounded. They decode a packed panel to the very
-- floats that `dequantize` gives, so a weight of 0 takes nothing from an activation of any size.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local lanes = require "product.lanes"
local packed = require "formats.packed"
local sources = require "product.quantized.sources"
local types = require "ir.types"
local values = require "formats.values"

local sum, f32, u32 = Routine.sum, types.named.f32, types.named.u32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

--- Calls `body` for each vector of `panel`, with a function that gives its weights in the group of
--- element `place`: those at some bit of the four codes at the C variable `step`.
---@param r Routine
---@param format Format
---@param body fun(v: Index, weights: fun(first_bit: integer|Node): Node)
local function each_vector(r, format, body)
  local out, layout, source = r.out, packed.of(format), sources.packed(r, format)
  local group = ("place %% %d / %d"):format(format.block, layout.group)
  out:line("const ptrdiff_t stream_pitch = panel.stream_pitch;")
  out:line("const char *codes = panel.codes + place / %d * %d;", UNIT, LINE)
  out:line("const char *scales = panel.scales + place / %d * %d;", format.block, layout.scale_bytes)
  r:each("v", ROWS // r.lanes, r.lanes < 8, function(v)
    for _, of in ipairs { format.scale, format.bias } do
      r:value(values.coefficient(of, source, group, v)) -- before any loop of the body's
    end
    local levels = values.levels(format, 0, source.bits(0, "step", v))
    body(v, function(first_bit)
      return values.element(format, values.signed(levels, first_bit, 8), source, group, v)
    end)
  end)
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
    r.out:line("const uint32_t step = place / 4 % 8, first_bit = place % 4 * 8;")
    r.out:line("char *sums = product.sums + at->row * product.sums_pitch;")
    local x, first_bit = r:given(f32, "splat", "at->value"), r:given(u32, "splat", "first_bit")
    each_vector(r, format, function(v, weights)
      local sums = sum("sums", 1, v, 4 * r.lanes)
      r:store(sums, P.mad(x, weights(first_bit), r:load(f32, sums)))
    end)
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
  r:within(("for (; place < end; place += %d, to += %d * pitch)"):format(group, group), function()
    each_vector(r, format, function(v, weights)
      r:each("i", group // 4, true, function()
        r.out:line("const uint32_t step = place / 4 % 8 + i;")
        for byte = 0, 3 do
          r:store(sum(("to + (4 * i + %d) * pitch"):format(byte), 1, v, r.lanes), weights(8 * byte))
        end
      end)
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
  return {
    { "split", "wick_split" },
    { "add_outliers", add_outliers(unit, format) },
    { "add_decoded", "wick_add_decoded" },
    { "decode_panel", decode_panel(unit, format) },
  }
end
