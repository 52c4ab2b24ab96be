-- One leaf of an op on rows: a piece of its graph, as a kernel whose operands are slots.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local rows = require "ir.rows"
local types = require "ir.types"

--- An array that the planner keeps for a tile of rows. The roles are those of `wick_fold_role`.
---@class FoldSlot
---@field index integer from 0, with the op's operands first
---@field role "operand"|"kept"|"column"|"value"|"state"|"prefix"
---@field name string
---@field type Type
---@field identity number? of a state
---@field twin FoldSlot? of a detour's state: the usual one, which rows with no alarm go on with

--- A fold or a scan, in a leaf's own graph.
---@class Carried
---@field fold Fold
---@field states Node[] the total so far, as it is read
---@field updated Node[] and with this element

---@class Leaf
---@field graph Graph
---@field homes table<Node, FoldSlot> the nodes that it reads rather than computes
---@field copies table<Node, Node>
---@field reads FoldSlot[]
---@field writes FoldSlot[]
---@field roots Node[] what it writes to each
---@field carried Carried[]
---@field prefetched table<FoldSlot, boolean>?
local Leaf = {}
Leaf.__index = Leaf

---@param homes table<Node, FoldSlot>
---@return Leaf
function Leaf.new(homes)
  local leaf = { homes = homes, copies = {}, reads = {}, writes = {}, roots = {}, carried = {} }
  leaf.graph = Graph.new()
  return setmetatable(leaf, Leaf)
end

--- What a node is kept in memory as. Masks have no layout of their own there.
---@param node Node
---@return Type
function Leaf.stored_type(node)
  return node.type.is_mask and types.integer(node.type.bits) or node.type
end

---@param slot FoldSlot
---@return Node
function Leaf:read(slot)
  local position = 1
  while (self.reads[position] or slot) ~= slot do
    position = position + 1
  end
  self.reads[position] = slot
  local node = P.operand(self.graph, slot.type, position)
  node.name = slot.name
  return node
end

---@param slot FoldSlot
---@param node Node of this leaf's graph
function Leaf:write(slot, node)
  self.writes[#self.writes + 1], self.roots[#self.roots + 1] = slot, P.convert(node, slot.type)
end

--- A node of the op's graph in the leaf's.
---@param node Node
---@param copies table<Node, Node>? replaces the leaf's own record of what is copied
---@return Node
function Leaf:copy(node, copies)
  copies = copies or self.copies
  if copies[node] then return copies[node] end
  local copy
  if self.homes[node] then
    copy = P.convert(self:read(self.homes[node]), node.type)
  else
    local args = {}
    for i, arg in ipairs(node.args) do
      args[i] = self:copy(arg, copies)
    end
    copy = self.graph:node(node.op, node.type, args, node.attr, #args == 0 and node.rate or nil)
    copy.name = copy.name or node.name
  end
  copies[node] = copy
  return copy
end

---@param nodes Node[]
---@param copies table<Node, Node>?
---@return Node[]
function Leaf:copy_all(nodes, copies)
  local list = {}
  for i, node in ipairs(nodes) do
    list[i] = self:copy(node, copies)
  end
  return list
end

---@param node Node
---@return boolean
function Leaf:is_written(node)
  for _, root in ipairs(self.roots) do
    if root == node then return true end
  end
  return false
end

--- A fold's `combined` or `stepped`, for two tuples of this leaf's nodes. A product that is only
--- added is fused with that.
---@param fold Fold
---@param results Node[]
---@param left Node[]
---@param right Node[]
---@return Node[]
function Leaf:apply(fold, results, left, right)
  local copies = {}
  for i = 1, #left do
    copies[fold.left[i]], copies[fold.right[i]] = left[i], right[i]
  end
  local list = self:copy_all(results, copies)
  for i, sum in ipairs(list) do
    local product = sum.op == "add" and sum.type.is_float and sum.args[2]
    if product and product.op == "mul" and not self:is_written(product) then
      list[i] = P.mad(product.args[1], product.args[2], sum.args[1])
    end
  end
  return list
end

---@param slots FoldSlot[]
---@return Node[]
function Leaf:read_all(slots)
  local list = {}
  for i, slot in ipairs(slots) do
    list[i] = self:read(slot)
  end
  return list
end

--- Takes an element into a fold's states, and returns what they become.
---@param node Node a "row_fold" or a "row_scan"
---@param states FoldSlot[]
---@return Node[]
function Leaf:carry(node, states)
  local fold, own = rows.unpack(node), {}
  for _, list in ipairs { "terms", "identities", "left", "right", "combined" } do
    own[list] = self:copy_all(fold[list])
  end
  local before = self:read_all(states)
  local updated = self:apply(fold, fold.stepped, before, own.terms)
  table.insert(self.carried, { fold = own, states = before, updated = updated })
  for i, state in ipairs(states) do
    self:write(state, updated[i])
  end
  return updated
end

--- The leaf as the map skeleton takes it.
---@param is_along boolean? a tile's rows may be the op's, so that values are broadcast along them
---@return Kernel
function Leaf:kernel(is_along)
  local taken, traits = {}, {}
  for i, slot in ipairs(self.reads) do
    local is_per_row = slot.role ~= "operand" and slot.role ~= "column"
    traits[i] = {
      is_whole = slot.role == "kept" or is_per_row and not is_along,
      is_prefetched = self.prefetched and self.prefetched[slot],
    }
  end
  local function names(slots, prefix)
    local list = {}
    for i, slot in ipairs(slots) do
      list[i] = taken[slot.name] and prefix .. slot.name or slot.name
      while taken[list[i]] do
        list[i] = list[i] .. "_"
      end
      taken[list[i]] = true
    end
    return list
  end
  return {
    op = { inputs = names(self.reads, "other_") },
    output_names = names(self.writes, "new_"),
    roots = self.roots,
    traits = traits,
  }
end

return Leaf
