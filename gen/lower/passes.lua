-- Cuts the graph of an op on rows into passes along the row. Folds of equal depth share a pass, and
-- the last, if any result has an element for each of the row's, writes those and runs the scans.
local Graph = require "ir.graph"
local rows = require "ir.rows"

---@class Pass
---@field folds Node[] its "row_fold" nodes, or in the last pass its "row_scan" nodes
---@field needs Node[] what it computes for each element: their terms, and in the last the results
---@field values Node[] what is worked out for each row after it, for later passes and as results
---@field is_last boolean? it writes the results that are per element

---@param node Node
---@return boolean
local function is_per_row(node)
  return node.rate & Graph.rate.ROW ~= 0 and not rows.is_per_element(node)
end

--- How many passes must end before each node is known.
---@param roots Node[]
---@return table<Node, integer>, Pass[]
local function find_folds(roots)
  local depths, passes, last = {}, {}, { folds = {}, needs = {}, values = {}, is_last = true }
  for _, node in ipairs(Graph.order(roots)) do
    local depth = 0
    for _, arg in ipairs(node.args) do
      depth = math.max(depth, depths[arg])
    end
    depths[node] = node.op == "row_fold" and depth + 1 or depth
    if rows.is_fold(node) then
      local pass, terms = last, rows.unpack(node).terms
      if node.op == "row_fold" then
        passes[depth + 1] = passes[depth + 1] or { folds = {}, needs = {}, values = {} }
        pass = passes[depth + 1]
      end
      table.insert(pass.folds, node)
      table.move(terms, 1, #terms, #pass.needs + 1, pass.needs)
    end
  end
  for _, root in ipairs(roots) do
    last.needs[#last.needs + 1] = rows.is_per_element(root) and root or nil
  end
  passes[#passes + 1] = #last.needs > 0 and last or nil
  return depths, passes
end

---@param roots Node[] lowered
---@return Pass[]
return function(roots)
  local depths, passes = find_folds(roots)
  local listed = {}
  local function add_value(node, depth)
    if not listed[node] then table.insert(passes[depth].values, node) end
    listed[node] = true
  end
  local function is_computed(node) return rows.is_per_element(node) and node.op ~= "member" end
  for _, pass in ipairs(passes) do
    for _, node in ipairs(Graph.order(pass.needs, is_computed)) do
      if is_per_row(node) then add_value(node, depths[node]) end
    end
  end
  for _, root in ipairs(roots) do
    if not rows.is_per_element(root) then add_value(root, math.max(depths[root], 1)) end
  end
  return passes
end
