-- A format's kernels for activations that are not rounded. They decode a packed panel to the very
-- floats that `dequantize` gives, so a weight of 0 takes nothing from an activation of any size.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local digits = require "product.quantized.digits"
local floats = require "formats.floats"
local lanes = require "product.lanes"
local packed = require "formats.packed"
local sources = require "product.quantized.sources"
local types = require "ir.types"
local values = require "formats.values"

local sum, f32, i32 = Routine.sum, types.named.f32, types.named.i32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

--- Finds the group of `panel` that holds element `place`. For a vector of it, one function gives
--- the four levels at the C variable `step`, as `values.levels` does. The other gives the weight
--- that a level stands for.
---@param r Routine
---@param format Format
---@return fun(v: integer): Node
---@return fun(v: integer, level: Node): Node
local function enter_group(r, format)
  local out, layout, source = r.out, packed.of(format), sources.packed(r, format)
  local group = ("place %% %d / %d"):format(format.block, layout.group)
  out:line("const ptrdiff_t stream_pitch = panel.stream_pitch;")
  local unit = ("(place %% %d / %d)"):format(format.block, UNIT)
  out:line("const char *codes = panel.codes + (place / %d - %s) * %d;", UNIT, unit, LINE)
  out:line("const char *scales = panel.scales + place / %d * %d;", format.block, layout.scale_bytes)
  for v = 0, ROWS // r.lanes - 1 do
    r:value(values.coefficient(format.scale, source, group, v))
    if format.bias then r:value(assert(values.offset(format, source, group, v))) end
  end
  return function(v) return values.levels(format, 0, source.bits(unit, "step", v)) end,
    function(v, level) return values.element(format, level, source, group, v) end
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
    local x, levels, weight = r:given(f32, "splat", "at->value"), enter_group(r, format)
    for v = 0, ROWS // r.lanes - 1 do
      local sums = sum("sums", 1, v, 4 * r.lanes)
      local byte = P.bitcast(P.shift_all("shl", levels(v), "shift"), i32) >> 24
      r:store(sums, P.mad(x, weight(v, values.level(format, byte)), r:load(f32, sums)))
    end
  end)
  return r:finish()
end

local PLACES = "const wick_packed_panel *from, size_t place, size_t end"

--- Loops from `place` to `end`, four places at a time.
---@param r Routine
---@param format Format
---@param visit fun(i: integer, v: integer, weights: Node) for vector v of the i-th of those places
---@param advance string the C that follows them
local function each_weight(r, format, visit, advance)
  local group = packed.of(format).group
  r.out:line("const wick_packed_panel panel = *from;")
  r:within(("for (; place < end; place += %d)"):format(group), function()
    local levels, weight = enter_group(r, format)
    local codes = ("panel.codes + place / %d * %d"):format(UNIT, LINE)
    r.out:line("wick_prefetch_streams(%s, stream_pitch, %d);", codes, packed.of(format).streams)
    r:each("i", group // 4, true, function()
      r.out:line("const uint32_t step = place / 4 % 8 + i;")
      for v = 0, ROWS // r.lanes - 1 do
        for i, level in ipairs(floats(format, r.target, levels(v))) do
          visit(i - 1, v, weight(v, level))
        end
      end
      r.out:line(advance)
    end)
  end)
end

---@param unit Unit
---@param format Format
---@return string
local function decode_panel(unit, format)
  local r = lanes.kernel(unit, "float *restrict to, ptrdiff_t pitch, " .. PLACES)
  local function store(i, v, weights) r:store(sum("to", 1, "pitch", i, v, r.lanes), weights) end
  each_weight(r, format, store, "to += 4 * pitch;")
  return r:finish()
end

---@param unit Unit
---@param format Format
---@return string
local function add_row(unit, format)
  local r, sums = lanes.kernel(unit, "float *sums, const float *x, " .. PLACES), {}
  for v = 0, ROWS // r.lanes - 1 do
    sums[v] = r:variable("sum", r:load(f32, sum("sums", 1, v, r.lanes)))
  end
  each_weight(r, format, function(i, v, weights)
    r:set(sums[v], P.mad(lanes.broadcast(r, f32, sum("x", 1, i)), weights, r:get(sums[v])))
  end, "x += 4;")
  for v = 0, #sums do
    r:store(sum("sums", 1, v, r.lanes), r:get(sums[v]))
  end
  return r:finish()
end

--- A wick_format_unrounded. An extension's instructions are of no use here.
---@param unit Unit
---@param format Format
---@return Members?
return function(unit, format)
  if unit.target.base then return nil end
  lanes.include(unit, "outliers.h")
  local members = {
    { "decode_panel", decode_panel(unit, format) },
    { "add_row", add_row(unit, format) },
  }
  if format.has_float_levels and not digits.multiplier(format) then return members end
  members[3], members[4] = { "split", "wick_split" }, { "add_decoded", "wick_add_decoded" }
  members[5] = { "add_outliers", add_outliers(unit, format) }
  return members
end
