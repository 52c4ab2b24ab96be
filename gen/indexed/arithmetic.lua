-- Refuses arithmetic on indices that would go wrong: quotients that aren't whole, and sums and
-- products that overflow. What can be known only from a call's sizes is left to its shape rule.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local set = require "set"
local types = require "ir.types"

local CALL, i64 = Graph.rate.CALL, types.named.i64

local arithmetic = {}

--- All that an op computes: its subscripts, and everything else.
---@param form Form
---@return Node[] subscripts, Node[] others
local function roots_of(form)
  local subscripts, others = {}, { table.unpack(form.results) }
  for _, access in ipairs(form.accesses) do
    for _, subscript in ipairs(access.subscripts) do
      subscripts[#subscripts + 1] = subscript.index
    end
    others[#others + 1] = access.padding
  end
  for _, fold in ipairs(form.folds) do
    table.move({ fold.identity, fold.step }, 1, 2, #others + 1, others)
  end
  for _, loops in ipairs { form.loops, form.window } do
    for _, loop in ipairs(loops) do
      others[#others + 1] = loop.extent
    end
  end
  for _, check in ipairs(form.checks or {}) do
    others[#others + 1] = check.holds
  end
  return subscripts, others
end

--- A quotient that isn't whole is -1, which makes sense only as a subscript: out of every range.
---@param form Form
local function check_quotients(form)
  local subscripts, computed = roots_of(form)
  local function add_parts(subscript)
    for position, arg in ipairs(subscript.args) do
      if subscript.op == "select" and position > 1 then
        add_parts(arg)
      else
        computed[#computed + 1] = arg
      end
    end
  end
  for _, subscript in ipairs(subscripts) do
    add_parts(subscript)
  end
  for _, node in ipairs(Graph.order(computed)) do
    local a, b = table.unpack(node.args)
    if node.op == "exact_div" and node.rate > CALL then
      diagnostic.fail(
        "a quotient of integers by '/' may not be whole, so it can only be a subscript by itself",
        "a // b rounds down, and cast(a, f32) / cast(b, f32) keeps the fraction",
        form.quotients[node]
      )
    elseif node.op == "exact_div" then
      form:check(P.ne(b, 0) & P.eq(node * b, a), "{} / {} is not a whole number", { a, b })
    end
  end
end

---@alias Range { [1]: Node, [2]: Node } the least and the greatest, known at plan time

---@param a Node
---@param ... Node
---@return Range
local function spanning(a, ...)
  local least, greatest = a, a
  for _, b in ipairs { ... } do
    least, greatest = least == b and b or P.min(least, b), greatest == b and b or P.max(greatest, b)
  end
  return { least, greatest }
end

--- Each gives the range of a result, from those of its last one or two arguments.
---@type table<string, fun(a: Range, b: Range): Range>
local ranges = {}

function ranges.add(a, b) return { a[1] + b[1], a[2] + b[2] } end
function ranges.sub(a, b) return { a[1] - b[2], a[2] - b[1] } end
function ranges.neg(a) return { 0 - a[2], 0 - a[1] } end
function ranges.mul(a, b) return spanning(a[1] * b[1], a[1] * b[2], a[2] * b[1], a[2] * b[2]) end
function ranges.min(a, b) return { P.min(a[1], b[1]), P.min(a[2], b[2]) } end
function ranges.max(a, b) return { P.max(a[1], b[1]), P.max(a[2], b[2]) } end
function ranges.abs(a) return { P.max(a[1], 0), P.max(a[2], 0 - a[1]) } end
function ranges.select(a, b) return { P.min(a[1], b[1]), P.max(a[2], b[2]) } end

--- Wrapping is what a hash wants of the arguments of these. An integer power's is a `rare`.
local wrapping = set "and or xor shl shr shl_by shr_by bitcast rare"

---@param node Node
---@param a Range
---@param b Range
---@return Range?
local function range_of_division(node, a, b)
  if b[1] ~= b[2] then return nil end
  local divisor, graph = b[1], node.graph
  if node.op == "floor_mod" then
    return { P.min(divisor, -1) + 1, P.max(divisor, 1) - 1 }
  end
  return spanning(
    graph:node("floor_div", i64, { a[1], divisor }),
    graph:node("floor_div", i64, { a[2], divisor })
  )
end

--- The ranges of the sums and products of indices that some nodes need, and the ends of those.
---@param form Form
---@param roots Node[]
---@param given table<Node, Range>? narrower ones for some counters, and any for data
---@return table<Node, Range>, Node[]
function arithmetic.ranges(form, roots, given)
  local known, extremes = {}, {}
  for _, loops in ipairs { form.loops, form.window } do
    for _, loop in ipairs(loops) do
      if loop.index then
        known[loop.index] = { P.constant(form.graph, i64, 0), P.max(loop.extent, 1) - 1 }
      end
    end
  end
  local function is_exact(node)
    local narrows = node.op == "convert" and node.type.is_integer and node.type.bits < 64
    return node.rate > CALL and not (wrapping[node.op] or narrows)
  end
  for _, node in ipairs(Graph.order(roots, is_exact)) do
    local a, b = known[node.args[math.max(#node.args - 1, 1)]], known[node.args[#node.args]]
    if given and given[node] then
      known[node] = given[node]
    elseif node.type == i64 and node.rate <= CALL then
      known[node] = { node, node }
    elseif a and b and node.op == "select" and node.args[1].rate <= CALL then
      known[node] = { P.select(node.args[1], a[1], b[1]), P.select(node.args[1], a[2], b[2]) }
    elseif a and b and (node.op == "floor_div" or node.op == "floor_mod") then
      known[node] = range_of_division(node, a, b)
    elseif a and b and ranges[node.op] then
      known[node] = ranges[node.op](a, b)
      table.move(known[node], 1, 2, #extremes + 1, extremes)
    end
  end
  return known, extremes
end

--- Checks a form that an op's function has made. The shape rule gets the extremes of its sums and
--- products of indices, since working them out overflows if those do.
---@param form Form
---@param op Op
function arithmetic.check(form, op)
  check_quotients(form)
  if op.place.source.is_builtin then return end
  local roots, others = roots_of(form)
  local _, extremes = arithmetic.ranges(form, table.move(others, 1, #others, #roots + 1, roots))
  table.move(extremes, 1, #extremes, #form.whole.extremes + 1, form.whole.extremes)
end

return arithmetic
