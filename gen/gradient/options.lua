-- Makes a hook's options cheap for the calls that leave them off.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local bounds = require "attention.bounds"
local set = require "set"

local CALL, logical = Graph.rate.CALL, set "and or not"

--- Whether a node calls a library function for each element, which another does not.
---@param node Node
---@param other Node
---@return boolean
local function is_dearer(node, other)
  local is_shared = {}
  for _, each in ipairs(Graph.order { other }) do
    is_shared[each] = true
  end
  for _, each in ipairs(Graph.hot { node }) do
    if each.op == "call" and each.rate > CALL and not is_shared[each] then return true end
  end
  return false
end

--- Whether a parameter can make a mask false throughout.
---@param mask Node
---@return boolean
local function is_option(mask)
  mask = bounds.bare(mask)
  local a, b = table.unpack(mask.args)
  return mask.rate <= CALL or mask.op == "and" and (is_option(a) or is_option(b))
end

--- A mask whose logic is all of one width. One from parameters has 64 bits, and so half the lanes.
---@param mask Node
---@param t Type
---@return Node
local function of_width(mask, t)
  mask = bounds.bare(mask)
  local a, b = table.unpack(mask.args)
  if mask.rate <= CALL or not logical[mask.op] then return P.convert(mask, t) end
  return mask.graph:node(mask.op, t, { of_width(a, t), b and of_width(b, t) })
end

--- A dear option, such as a soft cap, then costs only a branch.
---@param root Node
---@return Node
return function(root)
  local rewrite
  rewrite = Graph.rewriter(function(node)
    if node.op ~= "select" or node.rate <= CALL then return nil end
    local mask, yes, no = table.unpack(node.args)
    local choose = is_option(mask) and is_dearer(yes, no) and P.rare or P.select
    return choose(of_width(rewrite(mask), mask.type), rewrite(yes), rewrite(no))
  end)
  return rewrite(root)
end
