-- What `$n` stands for in a node's rule: its attribute, or the array that holds its table.
local set = require "set"

local reads_table = set "permute gather"

---@param unit Unit
---@param node Node
---@return any
return function(unit, node)
  if not reads_table[node.op] then return node.attr end
  if unit.target.permuted then unit:include("lookup.h") end
  return unit:table(node.type, node.attr.entries)
end
