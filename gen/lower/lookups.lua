-- A `lookup` in the terms of a target: a few permutes if its table is small, and else a gather.
local P = require "ir.primitives"
local types = require "ir.types"

local u32 = types.named.u32

--- A table's entries, as the unsigned integers that have their bits.
---@param entries number[]
---@param t Type
---@return integer[]
local function bits_of(entries, t)
  local bits, formats = {}, { f32 = "f", f64 = "d" }
  for i, entry in ipairs(entries) do
    bits[i] = t.is_float and string.unpack("I" .. t.bytes, string.pack(formats[t.name], entry))
      or types.wrap(types.integer(t.bits), entry)
  end
  return bits
end

--- A permute for each part of a table, and a tree of choices among them by the index's high bits.
---@param target Target
---@param index Node as wide as the entries
---@param entries integer[]
---@return Node
local function permuted(target, index, entries)
  local t, half = index.type, #entries // 2
  if #entries > target.permuted[t.bytes] then
    local low = permuted(target, index, table.move(entries, 1, half, 1, {}))
    local high = permuted(target, index, table.move(entries, half + 1, #entries, 1, {}))
    return P.select(P.eq(index & half, 0), low, high)
  end
  local filled = {} -- a short table is repeated to fill a vector
  for i = 0, math.max(#entries, target.bytes // t.bytes) - 1 do
    filled[i + 1] = entries[i % #entries + 1]
  end
  return P.from_table("permute", index, t, filled)
end

--- Whether permutes beat a gather, which loads each lane by itself.
---@param target Target
---@param t Type
---@param count integer
---@return boolean
local function suits_permutes(target, t, count)
  if not target.permuted then return false end
  local most = target.permuted[t.bytes] * (target.bytes // t.bytes // 2)
  return count <= math.min(most, 2 ^ t.bits)
end

---@param target Target
---@param node Node
---@return Node
return function(target, node)
  local index, t, entries = node.args[1], node.type, node.attr.entries
  local bits = types.integer(t.bits)
  local function gathered(index_type, entry_type, list)
    return P.from_table("gather", P.convert(index, index_type) & #list - 1, entry_type, list)
  end
  if target.is_reference then return gathered(u32, t, entries) end
  entries = bits_of(entries, t)
  if suits_permutes(target, t, #entries) then
    return P.bitcast(permuted(target, P.convert(index, bits), entries), t)
  end
  local word = t.bits < 32 and u32 or bits -- no vector target gathers less
  return P.bitcast(P.convert(gathered(word, word, entries), bits), t)
end
