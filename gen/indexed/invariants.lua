-- What is the same at every point of an indexed op. A CPU works that out once for a whole run of
-- points. A GPU's thread has only a few, so the planner does it, or the kernel is specialised.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local constants = require "constants"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local set = require "set"
local types = require "ir.types"

local i64 = types.named.i64

--- Nothing here is worth refusing an op for, so it leaves room for the values that are needed.
local MOST_VALUES = Form.limits.values - 16

---@class Invariants
---@field derived { node: Node, from_value: Node }[] conditions, and quotients of floats
---@field divisor_list integer[] the places of the values that indices are divided by
---@field divisors table<integer, integer> by place, its position in that list, from 0
---@field settings integer[] the places of the values that are worth a kernel of their own if small
---@field bounds Bound[] of the arithmetic on counters, each after those that it needs
---@field lowered table<Node, boolean>? those nodes, as CUDA has them

---@class Bound
---@field node Node
---@field limit string the C for a double that its size never passes

---@class Node
---@field is_word boolean? it narrows a value, and loses none of its bits

---@class Nest
---@field invariants Invariants

local invariants = {}

local divisions = set "floor_div floor_mod exact_div"
local comparisons = set "eq ne lt le"
local simple = set "param constant convert div"

--- The place of the value that a node divides an index by, if it does.
---@param node Node
---@return integer?
function invariants.divisor_of(node)
  return divisions[node.op] and Form.place_read(node.args[2]) or nil
end

--- All that scalar code computes.
---@param nest Nest
---@return Node[]
local function nodes_of(nest)
  local roots = nests.roots(nest.scalar)
  for _, access in ipairs(nest.accesses) do
    for slot in ipairs(access.subscripts) do
      roots[#roots + 1] = access.indices[slot]
    end
  end
  for _, span in ipairs(nest.window) do
    roots[#roots + 1] = span.first
  end
  return Graph.order(roots, function(node, position) return node.op ~= "call" or position == 1 end)
end

--- Whether the host would work out a node's arguments exactly as a GPU does.
---@param node Node
---@return boolean
local function has_simple_arguments(node)
  for _, part in ipairs(Graph.order(node.args)) do
    if not simple[part.op] then return false end
  end
  return true
end

---@param node Node
---@return boolean
local function is_condition(node)
  local from = node.op == "convert" and node.type.is_mask and node.args[1].type
  return comparisons[node.op] or from == types.named.bool
end

--- Gives a condition or a float a place among the values. Returns that, and what reads it back.
---@param form Form
---@param node Node
---@return integer, Node
local function derive(form, node)
  local t, bits = node.type, types.integer(node.type.bits)
  local place = form:value(P.convert((t.is_mask and P.convert or P.bitcast)(node, bits), i64))
  local word = P.convert(form:read(place), bits)
  word.is_word = word.op == "convert"
  return place, t.is_mask and P.ne(word, 0) or P.bitcast(word, t)
end

--- Does that for a node of 32 bits that is made from sizes, whose 64 would halve a map's lanes.
---@param form Form
---@param node Node
---@return Node? what reads it back
function invariants.narrowed(form, node)
  local is_wide = false
  if node.rate ~= Graph.rate.CALL or node.type.bits ~= 32 or #form.values >= MOST_VALUES then
    return nil
  end
  for _, part in ipairs(Graph.order { node }) do
    if part.op == "call" or part.op == "libm" then return nil end
    is_wide = is_wide or part.type == i64
  end
  return is_wide and select(2, derive(form, node)) or nil
end

--- The places of the values that are made of list parameters alone, such as strides and paddings.
---@param form Form
---@return table<integer, boolean>
local function from_lists(form)
  local found = { [1] = true } -- which parameters are given
  for _, list in ipairs(form.expansions) do
    for _, node in ipairs(list.nodes) do
      found[form:value(node)] = true
    end
  end
  for i, value in ipairs(form.values) do
    local is_found = true
    for _, node in ipairs(Graph.order { value }) do
      is_found = is_found and (node.op ~= "param" or found[Form.place_read(node) or -1])
    end
    found[i - 1] = is_found
  end
  return found
end

--- By primitive, a limit on the size of its result from those of its last one or two arguments.
local limits = {}
for names, limit in pairs {
  ["mul"] = "%s * %s",
  ["add sub min max select"] = "%s + %s",
  ["and or xor"] = "2 * (%s + %s) + 1",
  ["neg abs not shr_by floor_div exact_div"] = "%s + 1",
  ["floor_mod"] = "%.0s%s",
} do
  for name in names:gmatch("%S+") do
    limits[name] = limit
  end
end

--- Bounds the i64s that are made of counters and values alone. Bound n is called `limit`n in C.
---@param nest Nest
---@param nodes Node[]
---@return Bound[]
local function find_bounds(nest, nodes)
  local form, bounds, names = nest.form, {}, {}
  local function add(node, limit)
    bounds[#bounds + 1], names[node] = { node = node, limit = limit }, "limit" .. #bounds + 1
  end
  local function of_place(place) return ("fabs((double)values[%d])"):format(place) end
  for _, loop in ipairs(form.loops) do
    if loop.index then add(loop.index, of_place(form:value(loop.extent))) end
  end
  for _, span in ipairs(nest.window) do
    local spare = span.spare and " + " .. of_place(form:value(span.spare)) or ""
    add(span.index, of_place(form:value(span.count)) .. spare)
  end
  for _, node in ipairs(nodes) do
    local a, b = names[node.args[math.max(#node.args - 1, 1)]], names[node.args[#node.args]]
    if node.type == i64 and Form.place_read(node) then
      add(node, of_place(Form.place_read(node)))
    elseif node.type == i64 and node.op == "constant" then
      names[node] = Writer.float(math.abs(node.attr + 0.0))
    elseif node.op == "call" then
      names[node] = names[node.args[1]]
    elseif node.type == i64 and limits[node.op] and a and b then
      add(node, limits[node.op]:format(a, b))
    end
  end
  return bounds
end

--- Whether a lowered node is arithmetic that fits in 32 bits, if a nest's `has_small_indices`.
---@param nest Nest
---@param target Target
---@param node Node
---@return boolean
function invariants.is_bounded(nest, target, node)
  local self = nest.invariants
  if not self.lowered then
    local lowered, done = {}, {}
    for _, bound in ipairs(self.bounds) do
      lowered[lower(target, { bound.node }, done)[1]] = #bound.node.args > 0
    end
    self.lowered = lowered
  end
  return self.lowered[node] or false
end

--- Defines a nest's `has_small_indices`.
---@param unit Unit
---@param nest Nest
---@return string
function invariants.emit_test(unit, nest)
  local out = Writer.new()
  out:line("static bool @(const int64_t *values) {")
  out:line("bool fits = true;")
  out:line("(void)values;")
  for i, bound in ipairs(nest.invariants.bounds) do
    out:line("const double limit%d = %s;", i, bound.limit)
    out:line("fits &= limit%d <= INT32_MAX;", i)
  end
  out:line("return fits;")
  out:line("}")
  return unit:helper("has_small_indices", out:text())
end

--- Fills in a nest's `invariants`.
---@param nest Nest
function invariants.find(nest)
  local form, self = nest.form, { derived = {}, divisor_list = {}, divisors = {}, settings = {} }
  local nodes, is_listed, is_setting = nodes_of(nest), from_lists(form), {}
  self.bounds = find_bounds(nest, nodes)
  for _, node in ipairs(nodes) do
    local divisor, read = invariants.divisor_of(node), Form.place_read(node)
    local is_derived = node.rate == Graph.rate.CALL and (node.op == "div" or is_condition(node))
    if is_derived and #form.values < MOST_VALUES and has_simple_arguments(node) then
      local place, from_value = derive(form, node)
      table.insert(self.derived, { node = node, from_value = from_value })
      is_setting[place] = node.type.is_mask
    elseif divisor and not self.divisors[divisor] then
      local count = #self.divisor_list
      if count < constants.WICK_MAX_DIVISORS then
        self.divisors[divisor], self.divisor_list[count + 1] = count, divisor
        is_setting[divisor] = true
      end
    elseif read and is_listed[read] then
      is_setting[read] = true
    end
  end
  for _, span in ipairs(nest.window) do
    is_setting[form:value(span.count)] = true
    if span.spare then is_setting[form:value(span.spare)] = true end
  end
  for place = 0, #form.values - 1 do
    self.settings[#self.settings + 1] = is_setting[place] and place or nil
  end
  nest.invariants = self
end

return invariants
