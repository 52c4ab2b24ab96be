-- The expression graph. Nodes are interned, so equal expressions are one node.

---@class Node
---@field op string the primitive
---@field type Type
---@field args Node[]
---@field attr any a constant's value, a leaf's position, a function's name or a shift count
---@field rate integer what the value varies with: a union of the bits in `Graph.rate`
---@field id integer
---@field graph Graph
---@field name string? what the template called it
---@field callee Op? of a call
---@field is_loose boolean? of an axis's size: the axis is there only to be broadcast
---@field stretches Node? it is 0 if that size is 1, and else 1
---@operator add(Operand): Node
---@operator sub(Operand): Node
---@operator mul(Operand): Node
---@operator div(Operand): Node
---@operator unm: Node
---@operator band(Operand): Node
---@operator bor(Operand): Node
---@operator bxor(Operand): Node
---@operator bnot: Node
---@operator shl(Operand): Node
---@operator shr(Operand): Node

---@alias Operand Node|number

---@class Graph
---@field interned table<string, Node>
---@field size integer
local Graph = {}
Graph.__index = Graph

--- A node is emitted in the innermost loop that it varies with. A map's operands vary with ROW and
--- COLUMN; a deeper nest takes one more bit for each further index, and a fold clears its own.
Graph.rate = { CONSTANT = 0, CALL = 1, ROW = 2, COLUMN = 4 }

--- The nodes' metatable, which `ir.primitives` gives its operators.
Graph.Node = {}

-- Kept, as turning integers into text would be a tenth of the generator's time.
local spelt_ids = setmetatable({}, {
  __index = function(known, id)
    known[id] = " " .. id
    return known[id]
  end,
})

---@return Graph
function Graph.new() return setmetatable({ interned = {}, size = 0 }, Graph) end

---@param op string
---@param t Type
---@param args Node[]
---@param attr any
---@param rate integer? for leaves and folds; other nodes vary with their arguments
---@return Node
function Graph:node(op, t, args, attr, rate)
  -- "%a" tells -0.0 from 0.0, which as table keys would be one.
  local spelt = attr == nil and "" or (math.type(attr) == "float" and "%a" or "%s"):format(attr)
  local key, inherited = op .. " " .. t.name .. " " .. spelt, 0
  for i = 1, #args do
    key, inherited = key .. spelt_ids[args[i].id], inherited | args[i].rate
  end
  if not self.interned[key] then
    self.size = self.size + 1
    self.interned[key] = setmetatable(
      {
        op = op,
        type = t,
        args = args,
        attr = attr,
        rate = rate or inherited,
        id = self.size,
        graph = self,
      },
      Graph.Node
    )
  end
  return self.interned[key]
end

--- The nodes that `roots` need, each after its arguments.
---@param roots Node[]
---@param follow (fun(node: Node, position: integer): boolean)? which arguments to visit
---@return Node[]
function Graph.order(roots, follow)
  local order, seen = {}, {}
  local function visit(node)
    seen[node] = true
    local args = node.args
    for position = 1, #args do
      local arg = args[position]
      if not seen[arg] and (not follow or follow(node, position)) then visit(arg) end
    end
    order[#order + 1] = node
  end
  for _, root in ipairs(roots) do
    if not seen[root] then visit(root) end
  end
  return order
end

--- The nodes that every element needs: those outside the slow side of any `rare`.
---@param roots Node[]
---@return Node[]
function Graph.hot(roots)
  return Graph.order(roots, function(node, position) return node.op ~= "rare" or position < 3 end)
end

--- A function that rebuilds graphs, with what `replace` gives in place of a node.
---@param replace fun(node: Node): Node?
---@return fun(node: Node): Node
function Graph.rewriter(replace)
  local done = {}
  local function rewrite(node)
    done[node] = done[node] or replace(node) or #node.args == 0 and node
    if not done[node] then
      local args = {}
      for i, arg in ipairs(node.args) do
        args[i] = rewrite(arg)
      end
      local rate = (node.op == "row_fold" or node.op == "row_scan") and node.rate or nil
      done[node] = node.graph:node(node.op, node.type, args, node.attr, rate)
      done[node].callee = node.callee
    end
    done[node].name = done[node].name or node.name
    return done[node]
  end
  return rewrite
end

return Graph
