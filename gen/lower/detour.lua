-- Finds the detour of an op on rows: the folds that only the unusual side of a `rare` needs, where
-- its condition is one value for the row. The usual course leaves them out, and raises an alarm.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local rows = require "ir.rows"
local types = require "ir.types"

--- Whether a node is a `rare` whose unusual side has a fold of its own.
---@param node Node
---@return boolean
local function is_turning(node)
  if node.op ~= "rare" then return false end
  local condition, usual, unusual = table.unpack(node.args)
  if rows.is_per_element(condition) or rows.is_per_element(node) ~= rows.is_per_element(usual) then
    return false
  end
  local is_needed = {}
  for _, needed in ipairs(Graph.order { condition, usual }) do
    is_needed[needed] = true
  end
  for _, other in ipairs(Graph.order { unusual }) do
    if other.op == "row_fold" and not is_needed[other] then return true end
  end
  return false
end

---@param node Node
---@return boolean
local function is_one(node) return node.op == "constant" and node.attr == 1 end

--- A node with other arguments. A factor that has become 1 drops out, so that the usual course is
--- the formula that would be written without it.
---@param node Node
---@param args Node[]
---@return Node
local function rebuilt(node, args)
  if (node.op == "mul" or node.op == "div") and is_one(args[2]) then return args[1] end
  if node.op == "mul" and is_one(args[1]) then return args[2] end
  if node.op == "select" and args[2] == args[3] then return args[2] end
  local rate = (#args == 0 or rows.is_fold(node)) and node.rate or nil
  return node.graph:node(node.op, node.type, args, node.attr, rate)
end

---@param roots Node[] lowered
---@return table<Node, Node> usual what each node is in a row that takes no detour
---@return Node? alarm a u32 that is not zero in a row that needs one; it is not yet lowered
return function(roots)
  local usual, is_raised, alarm = {}, {}, nil
  for _, node in ipairs(Graph.order(roots)) do
    local args = {}
    for i, arg in ipairs(node.args) do
      args[i] = usual[arg]
    end
    usual[node] = is_turning(node) and args[2] or rebuilt(node, args)
    usual[node].name = usual[node].name or node.name
  end
  local function follow(node, position) return position < 3 or not is_turning(node) end
  for _, node in ipairs(Graph.order(roots, follow)) do
    local condition = is_turning(node) and usual[node.args[1]]
    if condition and not is_raised[condition] then
      is_raised[condition], alarm = true, alarm and alarm | condition or condition
    end
  end
  return usual, alarm and P.convert(alarm, types.named.u32)
end
