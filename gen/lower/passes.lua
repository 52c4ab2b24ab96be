-- Cuts the graph of an op on rows into passes along the row. Folds of equal depth share a pass, and
-- the last, if any result has an element for each of the row's, writes those and runs the scans.
local Graph = require "ir.graph"
local find_detour = require "lower.detour"
local lower = require "lower.lower"
local rows = require "ir.rows"

---@class Pass
---@field folds Node[] its "row_fold" nodes, or in the last pass its "row_scan" nodes
---@field needs Node[] what it computes for each element: their terms, and in the last the results
---@field values Node[] what is worked out for each row after it, for later passes and as results
---@field is_last boolean? it writes the results that are per element

--- A way through a row, to the op's results.
---@class Course
---@field roots Node[]
---@field passes Pass[]

--- The way for rows that need it. It follows the usual course's folds, in place of its last pass.
---@class Detour : Course
---@field alarm Node a value of the usual course, which is not zero for those rows
---@field twins table<Node, Node> what each of its nodes is in the usual course

---@param node Node
---@return boolean
local function is_per_row(node)
  return node.rate & Graph.rate.ROW ~= 0 and not rows.is_per_element(node)
end

--- How many passes must end before each node is known.
---@param roots Node[]
---@param is_done table<Node, boolean> folds that have been run; they count as the first pass's
---@return table<Node, integer>, Pass[]
local function find_folds(roots, is_done)
  local depths, passes, last = {}, {}, { folds = {}, needs = {}, values = {}, is_last = true }
  for _, node in ipairs(Graph.order(roots, function(node) return not is_done[node] end)) do
    local depth = 0
    for _, arg in ipairs(is_done[node] and {} or node.args) do
      depth = math.max(depth, depths[arg])
    end
    depths[node] = node.op == "row_fold" and depth + 1 or depth
    if node.op == "row_fold" then
      passes[depth + 1] = passes[depth + 1] or { folds = {}, needs = {}, values = {} }
    end
    if rows.is_fold(node) and not is_done[node] then
      local pass = node.op == "row_fold" and passes[depth + 1] or last
      local terms = rows.unpack(node).terms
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
---@param is_done table<Node, boolean>
---@return Pass[]
local function find_passes(roots, is_done)
  local depths, passes = find_folds(roots, is_done)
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

---@param target Target
---@param traced Node[]
---@return Course, Detour?
return function(target, traced)
  local roots = lower(target, traced)
  local twins, alarm = find_detour(roots)
  if not alarm then return { roots = roots, passes = find_passes(roots, {}) } end
  local usual, is_done = {}, {}
  for i, root in ipairs(roots) do
    usual[i] = twins[root]
  end
  alarm = lower(target, { alarm })[1]
  local passes = find_passes({ alarm, table.unpack(usual) }, is_done)
  for _, pass in ipairs(passes) do
    for _, node in ipairs(pass.folds) do
      is_done[node] = node.op == "row_fold"
    end
  end
  return { roots = usual, passes = passes },
    { roots = roots, passes = find_passes(roots, is_done), alarm = alarm, twins = twins }
end
