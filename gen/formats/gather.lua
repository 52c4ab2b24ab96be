-- Graphs that gather scattered bits into a u32. Bits that move by the same distance share a shift
-- and a mask, so a run of nibbles costs what it would by hand.
local P = require "ir.primitives"
local types = require "ir.types"

local u8, u32 = types.named.u8, types.named.u32

--- For each bit of a word that is not 0, its position in the source.
---@alias Bits table<integer, integer>

--- Gives a word that holds a bit of the source, where that word starts, and perhaps which of its
--- bits can be 1.
---@alias Window fun(position: integer): Node, integer, integer?

local gather = { EACH_BYTE = 0x01010101 }

--- The word whose low bits are a field's.
---@param x Field
---@return Bits
function gather.field(x) return table.move(x.bits, 1, #x.bits, 0, {}) end

--- The word whose bytes are four codes.
---@param codes Field[]
---@param first integer
---@return Bits
function gather.codes(codes, first)
  local bits = {}
  for k = 0, 3 do
    table.move(codes[first + k].bits, 1, #codes[first].bits, 8 * k, bits)
  end
  return bits
end

--- Whether bit `to` of the four bytes comes from four neighbours within one byte.
---@param bits Bits
---@param to integer
---@return boolean
function gather.is_spread(bits, to)
  local from = bits[to]
  return from ~= nil
    and from % 8 <= 4
    and bits[to + 8] == from + 1
    and bits[to + 16] == from + 2
    and bits[to + 24] == from + 3
end

--- Such neighbours, from bit `from` of a word, as bit `to` of each byte.
---@param word Node
---@param from integer
---@param to integer
---@return Node
function gather.spread(word, from, to)
  local by_product = ((word >> from & 15) * 0x00204081 & gather.EACH_BYTE) << to
  local raised = from % 8 < to and 4 - from % 8 or 0 -- so that each is bit `to` or above, if it can
  local reached = math.min(from % 8 + raised, to)
  local picked = P.pick_bytes(word << raised, from // 8 * gather.EACH_BYTE)
  local kept = P.bitcast(picked & 0x08040201 << from % 8 + raised, u8)
  local by_bytes = P.bitcast(P.min(kept, 1 << reached), u32) << to - reached
  return P.native("pick_bytes", by_bytes, by_product)
end

--- Whether bit `to` of all four bytes is one bit of the source.
---@param bits Bits
---@param to integer
---@return boolean
function gather.is_repeated(bits, to)
  local from = bits[to]
  return from ~= nil and bits[to + 8] == from and bits[to + 16] == from and bits[to + 24] == from
end

--- A word that is below 256, in each of its bytes.
---@param byte Node
---@return Node
function gather.repeated(byte)
  return P.native("pick_bytes", P.pick_bytes(byte, 0), byte * gather.EACH_BYTE)
end

--- A word shifted down by `distance`, which may be negative, and masked if anything else is left.
---@param word Node
---@param distance integer
---@param mask integer
---@param used integer? the bits of the word that can be 1
---@return Node
function gather.moved(word, distance, mask, used)
  local moved = distance < 0 and word << -distance or word >> distance
  return (used or 0xffffffff) >> distance & 0xffffffff & ~mask == 0 and moved or moved & mask
end

--- Terms that have no bit in common, as one.
---@param terms Node[]
---@return Node
function gather.joined(terms)
  local word = terms[1]
  for i = 2, #terms do
    word = word | terms[i]
  end
  return word
end

---@param bits Bits
---@param window Window
---@return Node
function gather.word(bits, window)
  local terms, moves, found, is_done = {}, {}, {}, {}
  for to = 0, 7 do
    if gather.is_spread(bits, to) then
      local word, start = window(bits[to])
      terms[#terms + 1], is_done[to] = gather.spread(word, bits[to] - start, to), true
    elseif gather.is_repeated(bits, to) then
      local word, start = window(bits[to])
      local bit = gather.moved(word, bits[to] - start - to, 1 << to)
      terms[#terms + 1], is_done[to] = gather.repeated(bit), true
    end
  end
  for to = 0, 31 do
    if bits[to] and not is_done[to % 8] then
      local word, start, used = window(bits[to])
      local distance = bits[to] - start - to
      local key = word.id * 64 + distance
      if not found[key] then
        found[key] = { word = word, distance = distance, mask = 0, used = used }
        moves[#moves + 1] = found[key]
      end
      found[key].mask = found[key].mask | 1 << to
    end
  end
  for _, move in ipairs(moves) do
    terms[#terms + 1] = gather.moved(move.word, move.distance, move.mask, move.used)
  end
  return gather.joined(terms)
end

return gather
