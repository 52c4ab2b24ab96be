-- The nodes of ops that work on rows: folds, scans, an element's column, and the row's length.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local constants = require "constants"

local ROW, COLUMN = Graph.rate.ROW, Graph.rate.COLUMN

local rows = {}

--- The rate of what a fold's `combine` is given.
rows.CARRY = 8

--- The runtime passes the row's length after an op's own parameters, once in each of these types.
rows.length_positions = {
  f32 = constants.WICK_LENGTH_F32 + 1,
  f64 = constants.WICK_LENGTH_F64 + 1,
  i64 = constants.WICK_LENGTH_I64 + 1,
}

--- Each list has a node for each member of the tuple that is carried.
---@class Fold
---@field terms Node[]
---@field identities Node[]
---@field left Node[] stands for the total of some elements
---@field right Node[] stands for the total of later ones
---@field combined Node[] the total of both
---@field stepped Node[] the same, if `right` is a single term

local lists = { "terms", "identities", "left", "right", "combined", "stepped" }

--- Which of a row's terms a scan's total has: those up to its column, or from it, with or without
--- that column's own. Templates write only the first kind, and gradients need the others.
---@alias ScanWay "to"|"before"|"from"|"after"

---@param scan Node a "row_scan"
---@return { is_reversed: boolean, is_exclusive: boolean }
function rows.way_of(scan)
  local way = scan.attr
  return {
    is_reversed = way == "from" or way == "after",
    is_exclusive = way == "before" or way == "after",
  }
end

---@param graph Graph
---@param t Type
---@param side "left"|"right"
---@param member integer
---@return Node
function rows.carry(graph, t, side, member)
  return graph:node("carry", t, {}, side .. member, rows.CARRY)
end

--- The members of a fold's result. Each is a "member" of one "row_fold" or "row_scan" node.
---@param op "row_fold"|"row_scan"
---@param fold Fold
---@param way ScanWay?
---@return Node[]
function rows.fold(op, fold, way)
  local args, members, graph = {}, {}, fold.terms[1].graph
  for _, list in ipairs(lists) do
    table.move(fold[list], 1, #fold.terms, #args + 1, args)
  end
  local rate = op == "row_scan" and ROW | COLUMN or ROW
  local whole = graph:node(op, args[1].type, args, way ~= "to" and way or nil, rate)
  for i, term in ipairs(fold.terms) do
    members[i] = graph:node("member", term.type, { whole }, i)
  end
  return members
end

--- The total of a row's terms.
---@param name string "sum", "max" or "min"
---@param term Node
---@param way ScanWay? for a total in each column
---@return Node
function rows.total(name, term, way)
  local graph, t = term.graph, term.type
  local left, right = rows.carry(graph, t, "left", 1), rows.carry(graph, t, "right", 1)
  local ends = t.is_float and { max = -math.huge, min = math.huge }
    or { max = t.lowest, min = t.highest }
  local combined = { P[name == "sum" and "add" or name](left, right) }
  local own = { terms = { term }, identities = { P.constant(graph, t, ends[name] or 0) } }
  own.left, own.right, own.combined, own.stepped = { left }, { right }, combined, combined
  return rows.fold(way and "row_scan" or "row_fold", own, way)[1]
end

---@param node Node
---@return boolean
function rows.is_fold(node) return node.op == "row_fold" or node.op == "row_scan" end

---@param node Node a "row_fold" or a "row_scan"
---@return Fold
function rows.unpack(node)
  local fold, count = {}, #node.args // #lists
  for i, list in ipairs(lists) do
    fold[list] = table.move(node.args, (i - 1) * count + 1, i * count, 1, {})
  end
  return fold
end

---@param graph Graph
---@param t Type
---@return Node
function rows.column(graph, t) return graph:node("column", t, {}, nil, ROW | COLUMN) end

---@param graph Graph
---@param t Type f32, f64 or i64
---@return Node
function rows.length(graph, t) return P.param(graph, t, rows.length_positions[t.name]) end

---@param node Node
---@return boolean
function rows.is_per_element(node) return node.rate & COLUMN ~= 0 end

--- Whether any node that `roots` need is of one of the named kinds.
---@param roots Node[]
---@param ... string
---@return boolean
function rows.holds(roots, ...)
  for _, node in ipairs(Graph.order(roots)) do
    for _, op in ipairs { ... } do
      if node.op == op then return true end
    end
  end
  return false
end

return rows
