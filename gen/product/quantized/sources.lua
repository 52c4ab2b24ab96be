-- The three places that a kernel may read a panel's block from. Each gives C expressions for
-- vectors: of codes as the scheme's method takes them, of factors, and of floats.
local Scope = require "product.quantized.scope"
local field = require "formats.field"
local gather = require "formats.gather"
local packed = require "formats.packed"

local address, LINE, ROWS = Scope.address, packed.LINE, packed.ROWS

--- A unit is 32 codes, and a step four. `group` counts within the unit, and `v` is the vector.
---@class PanelSource
---@field vectors integer that it reads of each panel
---@field is_uniform boolean? its units are alike, so `unit` may be a C variable
---@field codes fun(unit: string|integer, step: integer, v: integer): string
--- The scale's as the method takes it, or the bias's as a float.
---@field factor fun(of: Coefficient, unit: string|integer, group: integer, v: integer): string
---@field real fun(of: Coefficient, v: integer): string
---@field own fun(unit: string|integer, group: integer, v: integer): string as in a stage

local sources = {}

--- From the bits of four codes to their levels, less `least`.
---@param format Format
---@param least integer
---@param bits string
---@return string
function sources.levels(format, least, bits)
  if format.table then
    local entries = {}
    for i = 1, 16 do
      entries[i] = ("\\x%02x"):format((format.table[i] or least) - least & 0xff)
    end
    return ('wick_look_up(%s, "%s")'):format(bits, table.concat(entries))
  end
  -- Flipping its sign bit makes a code count from its lowest. In a whole byte, adding 128 does.
  local sign = format.codes[0].is_signed and 1 << format.code_bits - 1 or 0
  local amount = format.lowest - least + (sign & 128) & 0xff
  if sign & 127 ~= 0 then bits = ("(%s) ^ 0x%xu"):format(bits, sign * 0x01010101) end
  return amount == 0 and bits or ("wick_add_to_bytes(%s, %d)"):format(bits, amount)
end

--- From a field's bits to its value.
---@param x Field
---@param bits string
---@return string
function sources.integer(x, bits)
  if x.is_signed then bits = ("wick_extend(%s, %d)"):format(bits, #x.bits) end
  if x.offset == 0 then return bits end
  return ("(%s) %s %d"):format(bits, x.offset < 0 and "-" or "+", math.abs(x.offset))
end

local from_bits = {
  f16 = "wick_from_halves(%s)",
  bf16 = "(wick_reals)((%s) << 16)",
  f32 = "(wick_reals)(%s)",
}

--- From a float's bits to its value, apart from any negation.
---@param real Real
---@param bits string
---@return string
function sources.real(real, bits)
  if real.dtype then return from_bits[real.dtype.name]:format(bits) end
  local is_normal = field.range(real.field) >= -126
  local form = is_normal and "(wick_reals)(((%s) + 127) << 23)" or "wick_two_to_the(%s)"
  return form:format(sources.integer(real.field, bits))
end

---@param s Scheme
---@param of Coefficient
---@param bits string
---@return string
local function factor(s, of, bits)
  local form = of == s.format.scale and "wick_" .. s.method .. "_factor" or "wick_to_reals"
  return ("%s(%s)"):format(form, sources.integer(of.factors[0], bits))
end

--- Where the 16 bytes start that each byte of a block is loaded with. Long entries come first, so
--- that their words line up with the loads'.
---@param format Format
---@return table<integer, integer>
local function cover(format)
  local starts = {}
  local function load_from(start)
    for byte = start, start + 15 do
      starts[byte] = starts[byte] or start
    end
  end
  for _, entry in ipairs(format.entries) do
    for offset = 0, entry.dtype.bytes * (entry.count or 1) - 16, 16 do
      load_from(entry.byte + offset)
    end
  end
  for byte = 0, format.bytes - 1 do
    if not starts[byte] then load_from(math.max(math.min(byte, format.bytes - 16), 0)) end
  end
  return starts
end

--- Gathers from the format's own blocks, at byte `at` of a vector's `rows`, by transposing them.
---@param scope Scope
---@param format Format
---@return fun(bits: Bits): string
function sources.transposer(scope, format)
  local starts, bytes = cover(format), math.min(format.bytes, 16)
  local function window(position)
    local start = starts[position // 8]
    local quad = scope:let("wick_quad", "quad", "wick_get_quad(rows, at + %d, %d)", start, bytes)
    local word = (position // 8 - start) // 4
    return ("%s.word[%d]"):format(quad, word), 8 * (start + 4 * word)
  end
  return function(bits) return gather.word(bits, window, "wick_spread") end
end

---@param scope Scope
---@param s Scheme
---@return PanelSource
function sources.blocks(scope, s)
  local format, read = s.format, sources.transposer(scope, s.format)
  return {
    vectors = 1,
    codes = function(unit, step)
      local bits = gather.codes(format.codes, unit * packed.UNIT + 4 * step)
      return sources.levels(format, s.least, read(bits))
    end,
    factor = function(of, unit, group)
      local g = (unit * packed.UNIT + group * s.packed.group) // format.group
      return factor(s, of, read(gather.field(of.factors[g])))
    end,
    real = function(of) return sources.real(of.real, read(gather.field(of.real.field))) end,
  }
end

--- Loops over `blocks` of the packed `panel`, with `codes` and `scales` at each.
---@param scope Scope
---@param format Format
---@param layout Packed
---@param body fun()
function sources.each_packed_block(scope, format, layout, body)
  local out, units = scope.out, format.block // packed.UNIT
  out:line("char *codes = panel->codes, *scales = panel->scales;")
  out:line("const ptrdiff_t stream_pitch = panel->stream_pitch;")
  scope:within("for (; blocks > 0; blocks--)", function()
    body()
    out:line("codes += %d, scales += %d;", units * LINE, layout.scale_bytes)
  end)
end

--- The bits of a group's factor in such a block.
---@param scope Scope
---@param s Scheme
---@param of Coefficient
---@param group string the address of the block's scales, moved on by a panel's bytes for each group
---@param v integer
---@return string
function sources.factor_bits(scope, s, of, group, v)
  local place, other = s.packed.factors[of], s.packed.factors[s.format.bias]
  local at = address(group, v, s.dots.lanes, place.at)
  local byte = scope:let("wick_lanes", "byte", "wick_get_narrow(%s, 1)", at)
  local is_below = of == s.format.scale and other and other.at == place.at
  local mask = is_below and (1 << #of.factors[0].bits) - 1 or 0xffffffff >> place.shift
  return gather.moved(byte, place.shift, mask)
end

--- Reads such a block.
---@param scope Scope
---@param s Scheme
---@return PanelSource
function sources.packed(scope, s)
  local layout, lanes = s.packed, s.dots.lanes
  local source = { vectors = ROWS // lanes, is_uniform = true }
  function source.codes(unit, step, v)
    local function window(position)
      local stream = ("codes + %d * stream_pitch"):format(position // 32)
      local at = address(stream, unit, LINE, 4 * v * lanes)
      return scope:let("wick_lanes", "word", "wick_get_lanes(%s)", at), position // 32 * 32
    end
    return sources.levels(s.format, s.least, gather.word(layout.steps[step], window, "wick_spread"))
  end
  function source.factor(of, unit, group, v)
    local at = address("scales", unit, packed.UNIT // layout.group * ROWS, group * ROWS)
    return factor(s, of, sources.factor_bits(scope, s, of, at, v))
  end
  function source.real(of, v)
    local slot = layout.reals[of]
    local at = address("scales", v, lanes * slot.size, slot.at)
    if of.real.dtype and of.real.dtype.name == "f16" then return "wick_get_halves(" .. at .. ")" end
    local form = slot.size == 4 and "wick_get_lanes(%s)" or "wick_get_narrow(%s, %d)"
    return sources.real(of.real, form:format(at, slot.size))
  end
  return source
end

--- The addresses of what a source gives, in the staged block at `stage`.
---@param s Scheme
---@return PanelSource
function sources.stage_places(s)
  local vector, step_bytes = 4 * s.dots.lanes, s.activation_bytes * LINE
  local function of_group(first, unit, group, v)
    local stride = packed.UNIT // s.packed.group * LINE
    return address("stage", unit, stride, first + group * LINE + v * vector)
  end
  return {
    vectors = LINE // vector,
    codes = function(unit, step, v)
      return address("stage", unit, 8 * step_bytes, step * step_bytes + v * vector)
    end,
    factor = function(of, ...) return of_group(s.stage.factors[of], ...) end,
    real = function(of, v) return address("stage", v, vector, s.stage.reals[of]) end,
    own = function(...) return of_group(s.stage.own, ...) end,
  }
end

---@param s Scheme
---@return PanelSource
function sources.staged(s)
  local places = sources.stage_places(s)
  local function load(kind, place) return ("wick_get_%s(%s)"):format(kind, place) end
  return {
    vectors = places.vectors,
    is_uniform = true,
    codes = function(...) return load(s.is_crossed and "crossed" or "lanes", places.codes(...)) end,
    factor = function(of, ...)
      return load(of == s.format.scale and "lanes" or "reals", places.factor(of, ...))
    end,
    real = function(...) return load("reals", places.real(...)) end,
    own = function(...) return load("lanes", places.own(...)) end,
  }
end

return sources
