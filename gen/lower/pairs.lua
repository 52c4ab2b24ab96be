-- A map on floats that are the top half of an f32 can work on 32-bit words, with a pair in each.
-- Then a shift or a mask widens each, and nothing moves between lanes.
local P = require "ir.primitives"
local conversions = require "lower.conversions"
local types = require "ir.types"

local f32, u32 = types.named.f32, types.named.u32

---@param t Type
---@return boolean
local function is_top_half(t) return t.bits == 16 and t.exponent_bits == f32.exponent_bits end

--- The word that holds two elements of an input.
---@param operand Node
---@return Node
local function word_of(operand)
  return operand.graph:node("operand", u32, {}, operand.attr, operand.rate)
end

--- Gives a function that copies a node, with each widened input taken from one half of its word. It
--- gives nil if the node uses an input in any other way.
---@param widen fun(word: Node): Node
---@return fun(node: Node): Node?
local function on_half(widen)
  local copies = {}
  local function copy(node)
    if node.op == "operand" then return nil end
    if copies[node] or #node.args == 0 then return copies[node] or node end
    local from = node.args[1]
    if node.op == "convert" and from.op == "operand" and is_top_half(from.type) then
      return P.bitcast(widen(word_of(from)), f32)
    end
    local args = {}
    for i, arg in ipairs(node.args) do
      args[i] = copy(arg)
      if not args[i] then return nil end
    end
    copies[node] = node.graph:node(node.op, node.type, args, node.attr)
    copies[node].name = copies[node].name or node.name
    return copies[node]
  end
  return copy
end

--- The same map from words to words, if its operands are all such floats, computed in f32.
---@param roots Node[] not lowered
---@return Node[]?
return function(roots)
  local first = on_half(function(word) return word << 16 end)
  local second = on_half(function(word) return word & 0xffff0000 end)
  local words = {}
  for i, root in ipairs(roots) do
    local wide = root.args[1]
    if root.op ~= "convert" or not is_top_half(root.type) or wide.type ~= f32 then return nil end
    local low, high = first(wide), second(wide)
    if not (low and high) then return nil end
    words[i] = conversions.small_code(low, root.type)
      | conversions.small_code(high, root.type) << 16
  end
  return words
end
