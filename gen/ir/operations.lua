-- Counting a lowered graph's arithmetic, which plans and traces report.
local Graph = require "ir.graph"

local COUNTS = { fma = 2, mad = 2, bitcast = 0 }

--- The operations for each element, without those that only rare arguments take.
---@param roots Node[]
---@param rate integer? counts only what varies with one of these loops
---@return integer
return function(roots, rate)
  local total = 0
  for _, node in ipairs(Graph.hot(roots)) do
    local is_computed = node.rate & (rate or ~Graph.rate.CALL) ~= 0 and #node.args > 0
    total = total + (is_computed and (COUNTS[node.op] or 1) or 0)
  end
  return total
end
