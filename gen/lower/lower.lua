-- Lowering: rewrites a graph until the target has a rule for every node, or must take it by lanes.
local P = require "ir.primitives"
local Target = require "targets.target"
local conversions = require "lower.conversions"
local expansions = require "lower.expansions"
local look_up = require "lower.lookups"

-- The emitter and the skeletons deal with these themselves.
local structural = {
  constant = true,
  param = true,
  operand = true,
  index = true,
  carry = true,
  row_fold = true,
  row_scan = true,
  member = true,
  column = true,
  rare = true,
  bitcast = true,
}

local has_own_rate = { row_fold = true, row_scan = true }

--- What stands for a node on this target, if not the node itself.
---@param target Target
---@param node Node
---@return Node?
local function replacement(target, node)
  local args = node.args
  if node.op == "call" then return args[target.is_reference and 2 or 1] end
  if node.op == "rare" and target.is_reference then return P.select(args[1], args[3], args[2]) end
  if node.op == "native" then return args[Target.has(target, node.attr, node.type) and 1 or 2] end
  if node.op == "lookup" then return look_up(target, node) end
  if structural[node.op] or Target.rule(target, node) then return nil end
  if conversions[node.op] then return conversions[node.op](args[1], node.type) end
  return expansions[node.op] and expansions[node.op](args[1], args[2], args[3], node.attr)
end

---@param target Target
---@param roots Node[]
---@param lowered table<Node, Node>? what earlier calls made of the same graph
---@return Node[]
return function(target, roots, lowered)
  lowered = lowered or {}
  ---@param node Node
  ---@return Node
  local function lower(node)
    if lowered[node] then return lowered[node] end
    local result = replacement(target, node)
    if result then
      result = lower(result)
    else
      local args, is_same = {}, true
      for i, arg in ipairs(node.args) do
        args[i] = lower(arg)
        is_same = is_same and args[i] == arg
      end
      local rate = has_own_rate[node.op] and node.rate or nil
      result = is_same and node or node.graph:node(node.op, node.type, args, node.attr, rate)
    end
    result.name = result.name or node.name
    lowered[node] = result
    return result
  end
  local results = {}
  for i, root in ipairs(roots) do
    results[i] = lower(root)
  end
  return results
end
