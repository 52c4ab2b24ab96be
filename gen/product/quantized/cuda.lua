-- A format as the struct that kernels/support/cuda/quantized.h is instantiated with.
--
-- The lanes of a warp read different units of a block, and must all run the same code. So each word
-- is gathered for every unit at once, with offsets and shifts that are looked up by the unit.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local derived = require "formats.derived"
local gather = require "formats.gather"
local packed = require "formats.packed"
local types = require "ir.types"
local values = require "formats.values"

local i8, i32, u32, UNIT = types.named.i8, types.named.i32, types.named.u32, packed.UNIT

--- Bits of a word that, in each unit, are one load and one shift away.
---@class Move
---@field first integer the lowest of them in the word
---@field last integer
---@field mask integer
---@field is_spread boolean? they are neighbours in the source, and go one to each byte
---@field is_repeated boolean? they are one bit of the source, which goes to each byte

--- Where a bit comes from, such that bits of one origin move together.
---@param format Format
---@param from integer
---@param to integer
---@return string
local function origin(format, from, to)
  local word = derived.word_at(format, from)
  if word then return ("word %d %d"):format(word.start, from - to) end
  return ("%d %d"):format(from // 8 - to // 8, from % 8 - to % 8)
end

---@param format Format
---@param words Bits[] for each unit
---@return Move[]
local function find_moves(format, words)
  local moves, found = {}, {}
  for to = 0, 31 do
    if words[1][to] then
      local origins, is_spread, is_repeated = {}, true, true
      for i, bits in ipairs(words) do
        origins[i] = origin(format, bits[to], to)
        is_spread = is_spread and gather.is_spread(bits, to % 8)
        is_repeated = is_repeated and gather.is_repeated(bits, to % 8)
      end
      local key = (is_spread or is_repeated) and to % 8 or table.concat(origins, ", ")
      if not found[key] then
        found[key] = { first = to, mask = 0, is_spread = is_spread, is_repeated = is_repeated }
        moves[#moves + 1] = found[key]
      end
      found[key].mask, found[key].last = found[key].mask | 1 << to, to
    end
  end
  return moves
end

--- The C for the unit's own of some numbers.
---@param r Routine
---@param numbers integer[]
---@return Index
local function own_of(r, numbers)
  local most = math.max(table.unpack(numbers))
  if math.min(table.unpack(numbers)) == most then return numbers[1] end
  if most > 0xffff then -- they are places in a long codebook, and so multiples of its length
    local shorter = {}
    for i, n in ipairs(numbers) do
      shorter[i] = n // 256
    end
    return Routine.sum(own_of(r, shorter), 256)
  end
  return r:value(r:given(i32, nil, ("wick_pick<%s>(unit)"):format(table.concat(numbers, ", "))))
end

--- Loads the bytes of a move, and shifts its lowest bit to bit 0.
---@param r Routine
---@param words Bits[]
---@param move Move
---@return Node
local function fetch(r, words, move)
  local bytes, shifts, offsets, alignment = {}, {}, {}, 16
  for i, bits in ipairs(words) do
    bytes[i], shifts[i] = bits[move.first] // 8, bits[move.first] % 8
  end
  local least = math.min(table.unpack(bytes))
  for i, byte in ipairs(bytes) do
    offsets[i] = byte - least
    alignment = (alignment | offsets[i]) & -(alignment | offsets[i])
  end
  local size = (move.is_spread or move.is_repeated) and 1 or move.last // 8 - move.first // 8 + 1
  local load =
    ("wick_fetch<wick_lesser<alignment, %d>, in_words, %d, %d>"):format(alignment, least, size)
  local at = Routine.sum("at", 1, own_of(r, offsets))
  return r:given(u32, nil, ("%s(%s) >> %s"):format(load, at, own_of(r, shifts)))
end

local gather_units

--- The same for a move from a derived word, which every unit works out by the same rule.
---@param r Routine
---@param format Format
---@param words Bits[]
---@param move Move
---@return Node
local function derive(r, format, words, move)
  local sources, numbers, shifts, rule = {}, {}, {}, nil
  for i, bits in ipairs(words) do
    local word = assert(derived.word_at(format, bits[move.first]))
    rule, sources[i], numbers[i] = word.rule, word.source, word.n
    shifts[i] = bits[move.first] - word.start
  end
  local own = own_of(r, numbers)
  local n = type(own) == "number" and own or r:given(u32, nil, own)
  local word = r:value(rule.compute(gather_units(r, format, sources), n))
  return r:given(u32, nil, ("%s >> %s"):format(word, own_of(r, shifts)))
end

---@param r Routine
---@param format Format
---@param words Bits[] for each unit
---@return Node
function gather_units(r, format, words)
  local terms = {}
  for i, move in ipairs(find_moves(format, words)) do
    local is_derived = derived.word_at(format, words[1][move.first])
    local word = is_derived and derive(r, format, words, move) or fetch(r, words, move)
    local bits = move.is_spread and gather.spread(word, 0, 0)
      or move.is_repeated and (word & 1) * gather.EACH_BYTE
      or word & move.mask >> move.first
    terms[i] = bits << move.first
  end
  return gather.joined(terms)
end

---@param r Routine
---@param format Format
---@param bits_of fun(first: integer): Bits given the first element of a unit
---@return Node
local function gather_word(r, format, bits_of)
  local words = {}
  for first = 0, format.block - 1, UNIT do
    words[#words + 1] = bits_of(first)
  end
  return gather_units(r, format, words)
end

---@param unit Unit
---@param format Format
---@param symbol string
---@return Emitted
return function(unit, format, symbol)
  local r = Routine.new(unit, unit.target, "struct @")
  -- Codes of under 8 bits are signed bytes as they are, so their least level is added to the sums.
  local is_offset = not format.table and not format.has_float_levels and format.code_bits < 8
  local out, least, bias = r.out, is_offset and format.lowest or 0, format.bias
  local source = {} ---@cast source PanelSource whose groups are the halves of the unit
  function source.real(of, half)
    local function bits(i)
      local group = of.has_own_floats and (i + 16 * half) // format.group or 0
      return gather.field(of.reals[group].field)
    end
    return values.real(of.reals[0], gather_word(r, format, bits))
  end
  function source.factor(of, half)
    local function bits(i) return gather.field(of.factors[(i + 16 * half) // format.group]) end
    return values.integer(of.factors[0], gather_word(r, format, bits))
  end
  out:line("static constexpr int block = %d, group = %d;", format.block, format.group)
  out:line("static constexpr int bytes = %d, alignment = %d;", format.bytes, format.alignment)
  out:line("static constexpr int least = %d, has_bias = %s;", least, bias ~= nil)
  out:line("static constexpr bool bias_is_zero = %s;", bias and bias.is_zero or false)
  out:line("static constexpr bool has_float_levels = %s;", format.has_float_levels)
  r:within("WICK_INLINE float level(int8_t code)", function()
    local byte = P.convert(r:given(i8, nil, "code"), i32) + least
    out:line("return %s;", r:value(values.level(format, byte)))
  end)
  out:line("template <int alignment, bool in_words>")
  r:within("WICK_INLINE void read(const char *at, int unit, wick_unit &to)", function()
    for step = 0, 7 do
      local function codes(first) return gather.codes(format.codes, first + 4 * step) end
      local levels = values.levels(format, least, gather_word(r, format, codes))
      out:line("to.codes[%d] = %s;", step, r:value(levels))
    end
    for half = 0, 1 do
      local scale = r:value(values.coefficient(format.scale, source, half, 0))
      local offset = values.offset(format, source, half, 0)
      out:line("to.floats.lane[%d] = {%s, %s};", half, scale, offset and r:value(offset) or 0)
    end
  end)
  out:line("};")
  unit:include("cuda/quantized.h")
  return {
    symbol = unit:define(symbol, out:text(), "The format " .. format.name),
    skeleton = "cuda/quantized.h",
    variants = format.has_float_levels and { "decode", "decoded_dots", "decoded_tiles" }
      or { "decode", "round", "dots", "tiles", "decoded_dots", "decoded_tiles" },
  }
end
