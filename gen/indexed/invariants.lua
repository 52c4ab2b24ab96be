-- What is the same at every point of an indexed op. A CPU works that out once for a whole run of
-- points. A GPU's thread has only a few, so the planner does it, or the kernel is specialised.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local constants = require "constants"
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

--- Gives a condition or a float a place among the values. Returns that, and what reads it back.
---@param form Form
---@param node Node
---@return integer, Node
local function derive(form, node)
  local t, bits = node.type, types.integer(node.type.bits)
  local place = form:value(P.convert((t.is_mask and P.convert or P.bitcast)(node, bits), i64))
  local word = P.convert(form:read(place), bits)
  return place, t.is_mask and P.ne(word, 0) or P.bitcast(word, t)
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

--- Fills in a nest's `invariants`.
---@param nest Nest
function invariants.find(nest)
  local form, self = nest.form, { derived = {}, divisor_list = {}, divisors = {}, settings = {} }
  local is_listed, is_setting = from_lists(form), {}
  for _, node in ipairs(nodes_of(nest)) do
    local divisor, read = invariants.divisor_of(node), Form.place_read(node)
    local is_derived = node.rate == Graph.rate.CALL and (node.op == "div" or comparisons[node.op])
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
