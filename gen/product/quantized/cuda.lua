-- A format as the struct that kernels/support/cuda/quantized.h is instantiated with.
--
-- The lanes of a warp read different units of a block, and must all run the same code. So each word
-- is gathered for every unit at once, with offsets and shifts that are looked up by the unit.
local Scope = require "product.quantized.scope"
local field = require "formats.field"
local gather = require "formats.gather"

local UNIT = 32

local cuda = {}

--- Bits of a word that, in each unit, are one load and one shift away.
---@class Move
---@field first integer the lowest of them in the word
---@field last integer
---@field mask integer
---@field is_spread boolean? they are neighbours in the source, and go one to each byte

---@param words Bits[] for each unit
---@return Move[]
local function find_moves(words)
  local moves, found = {}, {}
  for to = 0, 31 do
    if words[1][to] then
      local distances, is_spread = {}, true
      for i, bits in ipairs(words) do
        distances[i] = ("%d %d"):format(bits[to] // 8 - to // 8, bits[to] % 8 - to % 8)
        is_spread = is_spread and gather.is_spread(bits, to % 8)
      end
      local key = is_spread and to % 8 or table.concat(distances, ", ")
      if not found[key] then
        found[key] = { first = to, mask = 0, is_spread = is_spread }
        moves[#moves + 1] = found[key]
      end
      found[key].mask, found[key].last = found[key].mask | 1 << to, to
    end
  end
  return moves
end

--- The C for the unit's own of some numbers.
---@param scope Scope
---@param numbers integer[]
---@return string
local function pick(scope, numbers)
  if math.min(table.unpack(numbers)) == math.max(table.unpack(numbers)) then
    return tostring(numbers[1])
  end
  return scope:let("int", "picked", "wick_pick(unit, %s)", table.concat(numbers, ", "))
end

--- The C for an operation, unless its right side is 0.
---@param left string
---@param operator string
---@param right string|integer
---@return string
local function applied(left, operator, right)
  return tostring(right) == "0" and left or ("(%s %s %s)"):format(left, operator, right)
end

--- Loads the bytes of a move, and shifts its lowest bit to bit 0.
---@param scope Scope
---@param words Bits[]
---@param move Move
---@return string
local function fetch(scope, words, move)
  local bytes, shifts, offsets, alignment = {}, {}, {}, 16
  for i, bits in ipairs(words) do
    bytes[i], shifts[i] = bits[move.first] // 8, bits[move.first] % 8
  end
  local least = math.min(table.unpack(bytes))
  for i, byte in ipairs(bytes) do
    offsets[i] = byte - least
    alignment = (alignment | offsets[i]) & -(alignment | offsets[i])
  end
  local size = move.is_spread and 1 or move.last // 8 - move.first // 8 + 1
  local load = ("wick_fetch<wick_lesser<alignment, %d>, %d, %d>"):format(alignment, least, size)
  return applied(
    ("%s(%s)"):format(load, applied("at", "+", pick(scope, offsets))),
    ">>",
    pick(scope, shifts)
  )
end

---@param scope Scope
---@param format Format
---@param bits_of fun(first: integer): Bits given the first element of a unit
---@return string
local function gather_word(scope, format, bits_of)
  local words, terms = {}, {}
  for first = 0, format.block - 1, UNIT do
    words[#words + 1] = bits_of(first)
  end
  for i, move in ipairs(find_moves(words)) do
    local form = move.is_spread and "wick_spread(%s)" or "(%s & 0x%xu)"
    local bits = form:format(fetch(scope, words, move), move.mask >> move.first)
    terms[i] = applied(bits, "<<", move.first)
  end
  return scope:let("uint32_t", "bits", table.concat(terms, " | "))
end

--- From the bits of four codes to signed bytes. Also gives what those lack of being levels.
---@param format Format
---@param bits string
---@return string, integer
local function signed_codes(format, bits)
  if format.table then
    local words = { 0, 0, 0, 0 }
    for i, level in ipairs(format.table) do
      words[(i + 3) // 4] = words[(i + 3) // 4] | (level & 0xff) << (i - 1) % 4 * 8
    end
    return ("wick_look_up(%s, 0x%xu, 0x%xu, 0x%xu, 0x%xu)"):format(bits, table.unpack(words)), 0
  end
  local is_whole = format.code_bits == 8
  local flips = (format.codes[0].is_signed or false) ~= is_whole
  local top = 0x01010101 << format.code_bits - 1
  return flips and ("%s ^ 0x%xu"):format(bits, top) or bits, is_whole and 0 or format.lowest
end

---@param x Field
---@param bits string
---@return string
local function integer(x, bits)
  local sign = x.is_signed and 1 << #x.bits - 1 or 0
  return applied("(int)" .. applied(bits, "^", sign), "+", (field.range(x)))
end

local from_bits = {
  f16 = "wick_widen_f16((uint16_t)%s)",
  bf16 = "__uint_as_float(%s << 16)",
  f32 = "__uint_as_float(%s)",
}

--- A coefficient for one half of the unit.
---@param scope Scope
---@param format Format
---@param of Coefficient?
---@param half integer
---@return string
local function coefficient(scope, format, of, half)
  if not of then return "0" end
  local real, factors = of.real, of.factors
  local bits = gather_word(scope, format, function() return gather.field(real.field) end)
  local value = real.dtype and from_bits[real.dtype.name]:format(bits)
    or ("wick_two_to_the(%s)"):format(integer(real.field, bits))
  value = scope:let("float", "real", (real.is_negated and "-" or "") .. value)
  if not factors then return value end
  local function factor(first) return gather.field(factors[(first + 16 * half) // format.group]) end
  return ("%s * (float)%s"):format(value, integer(factors[0], gather_word(scope, format, factor)))
end

---@param unit Unit
---@param format Format
---@param symbol string
---@return Emitted
function cuda.emit(unit, format, symbol)
  local scope = Scope.open("struct @")
  local out, least = scope.out, select(2, signed_codes(format, ""))
  out:line("static constexpr int block = %d, group = %d;", format.block, format.group)
  out:line("static constexpr int bytes = %d, alignment = %d;", format.bytes, format.alignment)
  out:line("static constexpr int least = %d, has_bias = %d;", least, format.bias and 1 or 0)
  out:line("template <int alignment>")
  scope:within("WICK_INLINE void read(const char *at, int unit, wick_unit &to)", function()
    for step = 0, 7 do
      local function codes(first) return gather.codes(format.codes, first + 4 * step) end
      out:line(
        "to.codes[%d] = %s;",
        step,
        (signed_codes(format, gather_word(scope, format, codes)))
      )
    end
    for half = 0, 1 do
      out:line("to.scales[%d] = %s;", half, coefficient(scope, format, format.scale, half))
      out:line("to.biases[%d] = %s;", half, coefficient(scope, format, format.bias, half))
    end
  end)
  out:line("};")
  unit:include("cuda/quantized.h")
  return {
    symbol = unit:define(symbol, out:text(), "The format " .. format.name),
    skeleton = "cuda/quantized.h",
    variants = { "decode", "round", "dots", "tiles" },
  }
end

return cuda
