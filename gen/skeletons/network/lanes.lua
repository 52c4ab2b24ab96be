-- The steps of a bitonic merge that fall within a vector. Two vectors are shuffled together, so
-- that each step is again an exchange of whole vectors, and no lane is idle.

--- Two vectors hold elements 0 to 2 * lanes - 1. An arrangement says which bit of an element's
--- number each bit of its place stands for, from the lowest bit of the lane to that of the vector.
---@alias Arrangement integer[]

---@param count integer a power of two
---@return integer
local function log2(count) return count > 1 and 1 + log2(count // 2) or 0 end

--- From the plain arrangement, through those that set each lane bit between the two vectors,
--- highest first, and back. Each is one instruction from the last: it swaps or zips pieces.
---@param lane_bits integer
---@param piece_bits integer those that count within a piece
---@return Arrangement[]
local function arrangements(lane_bits, piece_bits)
  local plain, top = {}, lane_bits + 1
  for bit = 0, lane_bits do
    plain[bit + 1] = bit
  end
  local steps = { plain }
  for bit = lane_bits, 0, -1 do
    local now = { table.unpack(steps[#steps]) }
    if bit > piece_bits then
      now[bit], now[top] = now[top], now[bit]
    else
      table.insert(now, 1, table.remove(now))
      table.insert(now, table.remove(now, piece_bits + 1))
    end
    steps[#steps + 1] = now
  end
  -- The last zip leaves only the pieces out of place. Vectors with more than two of them have a
  -- shuffle that goes all the way back at once.
  local piece_swaps = lane_bits - piece_bits
  if piece_swaps > 0 then steps[piece_swaps == 1 and #steps + 1 or #steps] = plain end
  return steps
end

--- Rearranges a vector and the next.
---@param w Wiring
---@param first integer
---@param from Arrangement
---@param to Arrangement
local function rearrange(w, first, from, to)
  local lanes, weights, sources = w.block.lanes, {}, { {}, {} }
  for bit, meaning in ipairs(from) do
    weights[meaning] = 1 << bit - 1
  end
  for place = 0, 2 * lanes - 1 do
    local source = 0
    for bit, meaning in ipairs(to) do
      source = source + (place >> bit - 1 & 1) * weights[meaning]
    end
    table.insert(sources[place // lanes + 1], source)
  end
  local a, b = "v" .. first, "v" .. first + 1
  w.out:line("spare = %s;", w:shuffled(a, b, sources[1]))
  w.out:line("%s = %s;", b, w:shuffled(a, b, sources[2]))
  w.out:line("%s = spare;", a)
end

--- Sorts the lanes of each of `count` vectors, which are bitonic.
---@param w Wiring
---@param count integer
return function(w, count)
  local lane_bits = log2(w.block.lanes)
  local steps = arrangements(lane_bits, log2(16 // w.t.bytes))
  w.out:line("%s spare;", w.register)
  for step = 1, #steps - 1 do
    for first = 0, count - 1, 2 do
      rearrange(w, first, steps[step], steps[step + 1])
      if step <= lane_bits then w:order(first, first + 1) end
    end
  end
end
