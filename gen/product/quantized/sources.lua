-- The two forms that a panel's block is read from: the format's own, and the packed one.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local derived = require "formats.derived"
local gather = require "formats.gather"
local lanes = require "product.lanes"
local packed = require "formats.packed"
local types = require "ir.types"
local values = require "formats.values"

local sum, u8, u32 = Routine.sum, types.named.u8, types.named.u32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

--- Each function is for vector `v` of the panel. A unit is 32 codes, and a step is four.
---@class PanelSource
---@field is_regular boolean? an index may be a C variable
---@field bits fun(unit: Index, step: Index, v: Index): Node of four codes
---@field factor fun(of: Coefficient, group: Index, v: Index): Node in groups of `Packed.group`
---@field real fun(of: Coefficient, group: Index, v: Index): Node

local sources = {}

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

--- A block's entries of codebooks and tables. All their indices go to memory first, from where they
--- are cheaper to read than from a vector. One that is a whole byte stays in its word.
---@param r Routine
---@param format Format
---@param window Window
---@return table<DerivedWord, Node>
local function look_up_entries(r, format, window)
  local indices, places, found = {}, {}, {}
  for _, word in ipairs(format.derived) do
    if word.rule.entries then
      local byte = word.byte
      local index, start = window(word.source[0])
      index = byte and index or gather.word(word.source, window)
      if not places[index] then
        places[index], indices[#indices + 1] = 4 * r.lanes * #indices, index
      end
      local entries, pieces = sum(r.block.unit:table(u32, word.rule.entries), 1, word.n), {}
      local first = places[index] + (byte and byte - start // 8 or 0)
      for i = 1, r.lanes // 4 do
        local at = sum("indices", 1, first + 16 * (i - 1))
        pieces[i] = ("wick_look_up_four(%s, %s, %d)"):format(entries, at, byte and 1 or 4)
      end
      found[word] = r:given(u32, "from_pieces", table.unpack(pieces))
    end
  end
  if #indices == 0 then return found end
  r.out:line("_Alignas(WICK_VECTOR_BYTES) char indices[%d];", 4 * r.lanes * #indices)
  for _, index in ipairs(indices) do
    r:store(sum("indices", 1, places[index]), index)
  end
  r.out:line('__asm__("" : "+m"(indices));')
  return found
end

--- Loops over the vectors of a panel that is a C array of rows, with `rows` at each.
---@param r Routine
---@param panel string
---@param body fun(v: Index)
function sources.each_vector_of_rows(r, panel, body)
  r:each("v", ROWS // r.lanes, true, function(v)
    -- GCC would copy the body of a loop that it knows to run twice, however long that is.
    if v == "v" then r.out:line('__asm__("" : "+r"(v));') end
    r.out:line("const char *const *rows = %s;", sum(panel, 1, v, r.lanes))
    body(v)
  end)
end

--- Gathers from the format's own blocks, at byte `at` of one vector's `rows`, by transposing them.
---@param r Routine
---@param format Format
---@return fun(bits: Bits): Node
function sources.gatherer(r, format)
  local starts, words = cover(format), {}
  local function window(position)
    local start = starts[position // 8]
    local word = (position // 8 - start) // 4
    words[start] = words[start]
      or lanes.words_of_rows(r, sum("at", 1, start), math.min(format.bytes, 16))
    return words[start][word + 1], 8 * (start + 4 * word)
  end
  local whole = derived.window(format, window, look_up_entries(r, format, window))
  return function(bits) return gather.word(bits, whole) end
end

--- A format's own block.
---@param format Format
---@param read fun(bits: Bits): Node
---@return PanelSource
function sources.blocks(format, read)
  local function own(list, n) return list[n * math.min(format.group, UNIT) // format.group] end
  return {
    bits = function(unit, step) return read(gather.codes(format.codes, unit * UNIT + 4 * step)) end,
    factor = function(of, group)
      local x = own(of.factors, group)
      return values.integer(x, read(gather.field(x)))
    end,
    real = function(of, group)
      local real = own(of.reals, of.has_own_floats and group or 0)
      return values.real(real, read(gather.field(real.field)))
    end,
  }
end

--- Loops over `blocks` of the packed `panel`, with `codes` and `scales` at each.
---@param r Routine
---@param format Format
---@param body fun()
function sources.each_packed_block(r, format, body)
  r.out:line("char *codes = panel->codes, *scales = panel->scales;")
  r.out:line("const ptrdiff_t stream_pitch = panel->stream_pitch;")
  r:within("for (; blocks > 0; blocks--)", function()
    body()
    local bytes = packed.of(format).scale_bytes
    r.out:line("codes += %d, scales += %d;", format.block // UNIT * LINE, bytes)
  end)
end

--- Reads such a block.
---@param r Routine
---@param format Format
---@return PanelSource
function sources.packed(r, format)
  local layout, source = packed.of(format), { is_regular = true }
  local function shared_bit(unit, step, v)
    local steps, at = layout.shared.run // 4, layout.shared.at
    local byte = P.convert(r:load(u8, sum("scales", 1, unit, ROWS, v, r.lanes, at)), u32)
    local own = type(step) == "number" and byte >> step // steps
      or P.shift_all("shr", byte, ("(%s / %d)"):format(step, steps))
    return gather.repeated((own & 1) << layout.streams)
  end
  function source.bits(unit, step, v)
    local terms = {}
    for i, part in ipairs(packed.parts(layout.streams)) do
      local first, mask = sum(step, part.width), ((1 << part.width) - 1) * gather.EACH_BYTE
      local is_known = type(first) == "number"
      local stream = is_known and first // 8 + part.low or ("%s / 8 + %d"):format(first, part.low)
      local start = ("codes + (%s) * stream_pitch"):format(stream)
      local word = r:load(u32, sum(start, 1, unit, LINE, v, 4 * r.lanes))
      terms[i] = part.width == 8 and word
        or is_known and gather.moved(word, first % 8 - part.low, mask << part.low)
        or (P.shift_all("shr", word, ("(%s %% 8)"):format(first)) & mask) << part.low
    end
    terms[#terms + 1] = layout.shared and shared_bit(unit, step, v)
    return gather.joined(terms)
  end
  function source.factor(of, group, v)
    local place, x = layout.factors[of], of.factors[0]
    local at = sum("scales", 1, layout.groups > 1 and group or 0, ROWS, v, r.lanes, place.at)
    local byte = P.convert(r:load(u8, at), u32)
    local bits = place.is_below and byte & (1 << #x.bits) - 1 or byte >> place.shift
    return values.integer(x, bits)
  end
  function source.real(of, group, v)
    local slot, own = layout.reals[of.reals], of.has_own_floats and group or 0
    local at = sum("scales", 1, own, ROWS * slot.size, v, r.lanes * slot.size, slot.at)
    return values.real(of.reals[0], r:load(types.integer(8 * slot.size), at))
  end
  return source
end

return sources
