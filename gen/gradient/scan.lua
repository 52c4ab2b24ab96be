-- The gradient of a scan. Its totals are T(t) = combine(T(t - 1), term(t)), so their gradients obey
-- a linear recurrence from the row's end, whose coefficients are combine's slopes by T(t - 1).
-- That recurrence is a scan of affine maps: one for each group of members that feed one another.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local rows = require "ir.rows"

--- A group of n members takes a scan of n^2 + n values.
local LARGEST_GROUP = 4

--- The gradient of each of some operands, given that of each of some results.
---@alias Differentiate fun(results: Node[], gradients: Node[], operands: Node[]): Node[]

---@class Adjoint
---@field who string
---@field fold Fold
---@field given table<integer, Node> what each member's users add to its gradient
---@field slopes table<integer, table<integer, Node>> of each that is reached, by earlier totals
---@field found table<integer, Node> each member's whole gradient

--- x -> matrix x + offset, with the matrix's rows one after another, and then the offset.
---@alias AffineMap Node[]

---@param node Node
---@param value number
---@return boolean
local function is_constant(node, value) return node.op == "constant" and node.attr == value end

--- The affine map that does one and then another.
---@param first AffineMap
---@param second AffineMap
---@param size integer
---@return AffineMap
local function compose(first, second, size)
  local both, offsets = {}, size * size
  for row = 0, size - 1 do
    both[offsets + row + 1] = second[offsets + row + 1]
    for k = 1, size do
      local factor = second[row * size + k]
      for column = 1, size do
        local at, other = row * size + column, first[(k - 1) * size + column]
        both[at] = k == 1 and factor * other or P.mad(factor, other, both[at])
      end
      both[offsets + row + 1] = P.mad(factor, first[offsets + k], both[offsets + row + 1])
    end
  end
  return both
end

--- Where each column's affine map, after those of all later columns, takes 0.
---@param map AffineMap
---@param size integer
---@param way ScanWay
---@return Node[]
local function recur(map, size, way)
  if size == 1 and is_constant(map[1], 1) then return { rows.total("sum", map[2], way) } end
  local graph, t, fold = map[1].graph, map[1].type, { identities = {}, left = {}, right = {} }
  for i in ipairs(map) do
    local is_diagonal = i <= size * size and (i - 1) % (size + 1) == 0
    fold.identities[i] = P.constant(graph, t, is_diagonal and 1 or 0)
    fold.left[i], fold.right[i] = rows.carry(graph, t, "left", i), rows.carry(graph, t, "right", i)
  end
  fold.terms, fold.combined = map, compose(fold.left, fold.right, size)
  fold.stepped = fold.combined
  return { table.unpack(rows.fold("row_scan", fold, way), size * size + 1) }
end

--- Whether a gradient goes from one member to another, in one step or more.
---@param a Adjoint
---@param from integer
---@param to integer
---@param seen table<integer, boolean>
---@return boolean
local function flows(a, from, to, seen)
  seen[from] = true
  for member in pairs(a.slopes[from]) do
    if member == to or not seen[member] and flows(a, member, to, seen) then return true end
  end
  return false
end

--- A member, and those whose gradients both feed its own and come from that.
---@param a Adjoint
---@param member integer
---@return integer[]
local function group_of(a, member)
  local group = {}
  for other in ipairs(a.fold.terms) do
    local is_tied = a.slopes[other] and flows(a, member, other, {}) and flows(a, other, member, {})
    group[#group + 1] = (other == member or is_tied) and other or nil
  end
  if #group > LARGEST_GROUP then
    local message = "%s: %d of a scan's values all depend on one another, but a gradient allows %d"
    diagnostic.fail(message:format(a.who, #group, LARGEST_GROUP), "write it as an op of its own")
  end
  return group
end

--- Finds the gradients of a member's group, after those of any others that feed it.
---@param a Adjoint
---@param member integer
---@return Node
local function solve(a, member)
  if a.found[member] then return a.found[member] end
  local group, place, map = group_of(a, member), {}, {}
  local size, term = #group, a.fold.terms[member]
  local t, zero, given = term.type, P.constant(term.graph, term.type, 0), {}
  for i, each in ipairs(group) do
    place[each], given[i] = i, P.convert(a.given[each] or zero, t)
  end
  local is_steady = true -- each step is the same map, which takes in nothing but what is given
  for row, to in ipairs(group) do
    local offset = zero
    for from in ipairs(a.fold.terms) do
      local slope = P.convert((a.slopes[from] or {})[to] or zero, t)
      if place[from] then map[(row - 1) * size + place[from]] = slope end
      if not is_constant(slope, 0) then
        local added = slope * (given[place[from]] or P.convert(solve(a, from), t))
        offset = offset == zero and added or offset + added
        is_steady = is_steady and place[from] ~= nil and not rows.is_per_element(slope)
      end
    end
    map[size * size + row] = offset
  end
  if is_steady then table.move(given, 1, size, size * size + 1, map) end
  for i, total in ipairs(recur(map, size, is_steady and "from" or "after")) do
    local whole = is_steady and total or given[i] + total
    a.found[group[i]] = P.convert(whole, a.fold.terms[group[i]].type)
  end
  return a.found[member]
end

--- The gradient of each of a scan's terms.
---@param who string
---@param scan Node a "row_scan"
---@param given table<integer, Node> the gradients of some of its members
---@param differentiate Differentiate
---@return Node[]
return function(who, scan, given, differentiate)
  local fold = rows.unpack(scan)
  local a, values = { who = who, fold = fold, given = given, slopes = {}, found = {} }, {}
  for i, total in ipairs(rows.fold("row_scan", fold, "before")) do
    values[fold.left[i]], values[fold.right[i]] = total, fold.terms[i]
  end
  local at_column = Graph.rewriter(
    function(node) return node.op == "member" and node or values[node] end
  )
  local function reach(member)
    if a.slopes[member] then return end
    local one = P.constant(scan.graph, fold.terms[member].type, 1)
    a.slopes[member] = {}
    for other, slope in ipairs(differentiate({ fold.combined[member] }, { one }, fold.left)) do
      if not is_constant(slope, 0) then
        a.slopes[member][other] = at_column(slope)
        reach(other)
      end
    end
  end
  local results, gradients, shares = {}, {}, {}
  for member in ipairs(fold.terms) do
    if given[member] then reach(member) end
  end
  for member, combined in ipairs(fold.combined) do
    if a.slopes[member] then
      results[#results + 1], gradients[#results + 1] = combined, solve(a, member)
    end
  end
  for i, share in ipairs(differentiate(results, gradients, fold.right)) do
    shares[i] = at_column(share)
  end
  return shares
end
