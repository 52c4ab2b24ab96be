-- C expressions that gather scattered bits into a 32-bit word. Bits that move by the same distance
-- share a shift and a mask, so a run of nibbles costs what it would by hand.

--- For each bit of a word that is not 0, its position in the source.
---@alias Bits table<integer, integer>

--- Gives a C expression for a word that holds a bit of the source, and where that word starts.
---@alias Window fun(position: integer): string, integer

local gather = {}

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

--- A word shifted down by `distance`, which may be negative, and masked if anything else is left.
---@param word string
---@param distance integer
---@param mask integer
---@return string
function gather.moved(word, distance, mask)
  local text = distance == 0 and word
    or ("%s %s %d"):format(word, distance > 0 and ">>" or "<<", math.abs(distance))
  if mask == 0xffffffff >> distance & 0xffffffff then return text end
  return ("%s & 0x%xu"):format(text, mask)
end

--- Terms that have no bit in common, as one expression.
---@param terms string[]
---@return string
function gather.joined(terms)
  return #terms == 1 and terms[1] or "(" .. table.concat(terms, ") | (") .. ")"
end

---@param bits Bits
---@param window Window
---@param spread string the C function that is WICK_SPREAD for the window's type
---@return string
function gather.word(bits, window, spread)
  local terms, moves, found, is_done = {}, {}, {}, {}
  for to = 0, 7 do
    if gather.is_spread(bits, to) then
      local word, start = window(bits[to])
      terms[#terms + 1] = ("%s(%s, %d, %d)"):format(spread, word, bits[to] - start, to)
      is_done[to] = true
    end
  end
  for to = 0, 31 do
    if bits[to] and not is_done[to % 8] then
      local word, start = window(bits[to])
      local distance = bits[to] - start - to
      local key = word .. " " .. distance
      if not found[key] then
        found[key] = { word = word, distance = distance, mask = 0 }
        moves[#moves + 1] = found[key]
      end
      found[key].mask = found[key].mask | 1 << to
    end
  end
  for _, move in ipairs(moves) do
    terms[#terms + 1] = gather.moved(move.word, move.distance, move.mask)
  end
  return gather.joined(terms)
end

return gather
