-- A map on floats that are the top half of an f32 can work on 32-bit words, with a pair in each.
-- Then a shift or a mask widens each, and nothing moves between lanes.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local conversions = require "lower.conversions"
local types = require "ir.types"

local f32, u32 = types.named.f32, types.named.u32

---@param t Type
---@return boolean
local function is_top_half(t) return t.bits == 16 and t.exponent_bits == f32.exponent_bits end

---@param node Node
---@return boolean
local function widens_input(node)
  local from = node.args[1]
  return node.op == "convert" and from.op == "operand" and is_top_half(from.type)
end

--- Whether a map reads such floats only to widen them, and narrows each result from an f32.
---@param roots Node[]
---@return boolean
local function can_pair(roots)
  for _, root in ipairs(roots) do
    local narrows = root.op == "convert" and is_top_half(root.type) and root.args[1].type == f32
    if not narrows then return false end
  end
  for _, node in ipairs(Graph.order(roots, function(user) return not widens_input(user) end)) do
    if node.op == "operand" then return false end
  end
  return true
end

--- Rebuilds graphs with each input taken from one half of its word.
---@param widen fun(word: Node): Node
---@return fun(node: Node): Node
local function on_half(widen)
  return Graph.rewriter(function(node)
    if not widens_input(node) then return nil end
    local input = node.args[1]
    return P.bitcast(widen(input.graph:node("operand", u32, {}, input.attr, input.rate)), f32)
  end)
end

--- The same map from words to words, if its operands are all such floats, computed in f32.
---@param roots Node[] not lowered
---@return Node[]?
return function(roots)
  if not can_pair(roots) then return nil end
  local first = on_half(function(word) return word << 16 end)
  local second = on_half(function(word) return word & 0xffff0000 end)
  local words = {}
  for i, root in ipairs(roots) do
    local low, high = first(root.args[1]), second(root.args[1])
    words[i] = conversions.small_code(low, root.type)
      | conversions.small_code(high, root.type) << 16
  end
  return words
end
