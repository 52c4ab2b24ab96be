-- The kernels for activations that are not rounded. They decode a packed panel to the very floats
-- that `dequantize` gives, so a weight of 0 takes nothing from an activation of any size.
local Scope = require "product.quantized.scope"
local gather = require "formats.gather"
local packed = require "formats.packed"
local sources = require "product.quantized.sources"

local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

local unrounded = {}

--- Finds the unit and the block of `panel` that hold element `place`. Returns, for each vector, the
--- scale and the bias of its group, as arguments.
---@param scope Scope
---@param s Scheme
---@return table<integer, string>
local function enter_group(scope, s)
  local out, format, source = scope.out, s.format, sources.packed(scope, s)
  out:line("const char *codes = panel.codes + place / %d * %d;", UNIT, LINE)
  local block = ("place / %d"):format(format.block)
  out:line("const char *scales = panel.scales + %s * %d;", block, s.packed.scale_bytes)
  local group = ("scales + place %% %d / %d * %d"):format(format.block, s.packed.group, ROWS)
  local function coefficient(of, v)
    if not of then return "(wick_reals){0}" end
    local value = (of.real.is_negated and "-" or "") .. source.real(of, v)
    if of.factors then
      local factor = sources.integer(of.factors[0], sources.factor_bits(scope, s, of, group, v))
      value = ("%s * wick_to_reals(%s)"):format(value, factor)
    end
    return scope:let("wick_reals", "coefficient", value)
  end
  local coefficients = {}
  for v = 0, source.vectors - 1 do
    coefficients[v] = coefficient(format.scale, v) .. ", " .. coefficient(format.bias, v)
  end
  return coefficients
end

--- The levels of that unit's four codes at the C variable `step`.
---@param scope Scope
---@param s Scheme
---@param v integer
---@return string
local function levels(scope, s, v)
  local terms, offset = {}, 4 * v * s.dots.lanes
  for i, part in ipairs(packed.parts(s.format.code_bits)) do
    local stream = ("(%d + step * %d / 8) * panel.stream_pitch"):format(part.low, part.width)
    local word = ("wick_get_lanes(codes + %s + %d)"):format(stream, offset)
    local mask = ((1 << part.width) - 1) * 0x01010101
    terms[i] = ("(%s >> step * %d %% 8 & 0x%xu) << %d"):format(word, part.width, mask, part.low)
  end
  return scope:let("wick_lanes", "levels", sources.levels(s.format, 0, gather.joined(terms)))
end

---@param format Format
---@return string
function unrounded.split(format)
  local scope = Scope.open("static bool @(wick_split_row *row)")
  scope.out:line("return wick_split(row, %d);", format.block)
  return scope:finish()
end

---@param s Scheme
---@return string
function unrounded.add_outliers(s)
  local scope = Scope.new("const wick_outlier_product *given")
  local out = scope.out
  out:line("const wick_outlier_product product = *given;")
  out:line("const wick_packed_panel panel = product.panel;")
  scope:within("for (const wick_outlier *at = product.first; at < product.end; at++)", function()
    out:line("const size_t place = (size_t)(at->place - product.origin);")
    out:line("const uint32_t step = place / 4 % 8;")
    out:line("char *sums = product.sums + at->row * product.sums_pitch;")
    local coefficients = enter_group(scope, s)
    for v = 0, ROWS // s.dots.lanes - 1 do
      local own = levels(scope, s, v)
      local weights = ("wick_value_of(%s, place %% 4, %s)"):format(own, coefficients[v])
      out:line("wick_add_scaled(sums + %d, &at->value, %s);", 4 * v * s.dots.lanes, weights)
    end
  end)
  return scope:finish()
end

---@param s Scheme
---@return string
function unrounded.decode_panel(s)
  local scope = Scope.new(
    "float *restrict to",
    "ptrdiff_t pitch",
    "const wick_packed_panel *from",
    "size_t place",
    "size_t end"
  )
  local out, group = scope.out, s.packed.group
  out:line("const wick_packed_panel panel = *from;")
  scope:within(("for (; place < end; place += %d)"):format(group), function()
    local coefficients = enter_group(scope, s)
    scope:each("i", group // 4, true, function()
      out:line("const uint32_t step = place / 4 % 8 + i;")
      for v = 0, ROWS // s.dots.lanes - 1 do
        local own, first = levels(scope, s, v), v * s.dots.lanes
        out:line("wick_put_four_values(to + %d, pitch, %s, %s);", first, own, coefficients[v])
      end
      out:line("to += 4 * pitch;")
    end)
  end)
  return scope:finish()
end

return unrounded
