-- What tracing an indexed op yields: its shape rule, its loops and its accesses, as plain data.
local Graph = require "ir.graph"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local i64 = types.named.i64

---@class Group any number of axes, which a template passes on whole
---@field id integer from 0, as in C
---@field parts Group[]? the two that broadcast to it

---@class Slot one axis, or a group of them
---@field extent Node? an i64 that is known at plan time
---@field group Group?

---@class Loop: Slot
---@field position integer among the loops, or in the window
---@field index Node? its counter, unless it is a group
---@field rate integer its bit

---@class Shaped an operand, and how the template sees its axes
---@field name string
---@field position integer among the inputs and then the output
---@field dtype Type
---@field slots Slot[]?
---@field pattern string? its axes' names, as in "..., height, width"
---@field axis Argument? the parameter that says which axis lies between its two groups
---@field rank Node? if the template asks for it
---@field lacks_one boolean? its first named axis may be missing, and then has size 1

---@class Subscript
---@field index Node? an i64, for an axis
---@field loop Loop? for a group

---@class Access one element of an operand
---@field operand Shaped
---@field subscripts Subscript[] one for each slot
---@field node Node a leaf, of the operand's storage type
---@field padding Node? what it gives out of range; without that, being out of range is an error
---@field is_cropped boolean? its groups may be longer than the loops, and don't broadcast

---@class WindowFold
---@field name "sum"|"max"|"min"|"fold"
---@field total Node a leaf, which stands for the result
---@field identity Node
---@field term Node
---@field carry Node a leaf: the total so far
---@field step Node the next total

---@class Check
---@field holds Node
---@field message string with {} for each of `shown`
---@field shown { kind: "VALUE"|"LIST"|"SHAPE", position: integer }[]

---@class Expansion a list parameter, spread over consecutive values
---@field param Argument
---@field axes integer
---@field has_sides boolean
---@field nodes Node[]

---@class Form
---@field graph Graph
---@field operands Shaped[] the inputs, then the output
---@field groups Group[]
---@field values Node[] what the planner and the shape rule work out, each at its place less one
---@field expansions Expansion[]
---@field checks Check[]
---@field loops Loop[] over the output's axes; or, for an update, over its sources
---@field window Loop[]
---@field folds WindowFold[]
---@field accesses Access[]
---@field access_of table<Node, Access>
---@field destination Access where `result` is stored
---@field result Node
---@field updated Shaped? the input that the output starts as, if the op is an update
---@field wide Form? of an update that adds in f32: the same in f64, for very many terms
---@field quotients table<Node, Place> where the template divides indices
---@field extremes Node[] what the shape rule works out only to see whether it overflows
---@field private places table<Node, integer>
local Form = {}
Form.__index = Form

Form.limits = {
  operands = constants.WICK_MAX_INDEXED,
  slots = constants.WICK_MAX_SLOTS,
  groups = constants.WICK_MAX_GROUPS,
  values = constants.WICK_MAX_VALUES,
  accesses = constants.WICK_MAX_ACCESSES,
  loads = constants.WICK_MAX_LOADS,
}

--- The loops take the bits of a rate from 1, and the window's those after them.
Form.LOOPS = (1 << Form.limits.slots) - 1 << 1
Form.WINDOW, Form.DATA = Form.LOOPS << Form.limits.slots, 2 << 2 * Form.limits.slots

---@param what string one of `Form.limits`
---@param count integer
---@param words string
function Form.limit(what, count, words)
  if count > Form.limits[what] then
    diagnostic.fail(("an indexed op has at most %d %s"):format(Form.limits[what], words))
  end
end

--- Values 0 and 1 have a bit for each input, and each parameter, that the call gives.
---@return Form
function Form.new()
  local form = setmetatable({ graph = Graph.new(), places = {}, access_of = {} }, Form)
  form.operands, form.groups, form.values, form.expansions, form.checks = {}, {}, {}, {}, {}
  form.loops, form.window, form.folds, form.accesses, form.quotients = {}, {}, {}, {}, {}
  form:new_value("inputs_given")
  form:new_value("params_given")
  return form
end

--- The leaf that reads a place of the geometry's values.
---@param place integer
---@return Node
function Form:read(place)
  return self.graph:node("param", i64, {}, "value " .. place, Graph.rate.CALL)
end

--- The place that a leaf reads, if it is such a leaf.
---@param node Node
---@return integer?
function Form.place_read(node)
  return node.op == "param" and math.tointeger(tonumber(tostring(node.attr):match("^value (%d+)")))
    or nil
end

--- Where the geometry's values hold an i64 that is known at plan time.
---@param node Node
---@return integer
function Form:value(node)
  assert(node.type == i64 and node.rate <= Graph.rate.CALL)
  if not self.places[node] then
    self.places[node] = Form.place_read(node) or #self.values
    self.values[self.places[node] + 1] = self.values[self.places[node] + 1] or node
    Form.limit("values", #self.values, "sizes, and values made from them")
  end
  return self.places[node]
end

--- A value that the planner fills in.
---@param name string
---@return Node
function Form:new_value(name)
  local node = self:read(#self.values)
  node.name = name
  self:value(node)
  return node
end

---@param parts Group[]?
---@return Group
function Form:new_group(parts)
  self.groups[#self.groups + 1] = { id = #self.groups, parts = parts }
  Form.limit("groups", #self.groups, "groups of axes")
  return self.groups[#self.groups]
end

---@param nest "loops"|"window"
---@param slot Slot
---@return Loop
function Form:new_loop(nest, slot)
  local position = #self[nest] + 1
  Form.limit("slots", position, "loops, and as many in its window")
  local rate = 1 << position + (nest == "window" and Form.limits.slots or 0)
  local index = slot.extent and self.graph:node("index", i64, {}, nest .. position, rate)
  self[nest][position] =
    { extent = slot.extent, group = slot.group, position = position, index = index, rate = rate }
  return self[nest][position]
end

--- Completes an access and adds it, unless there is an equal one.
---@param access table all of an Access but its node
---@param t Type
---@return Access
function Form:add_access(access, t)
  local key = { access.operand.name, access.is_cropped and "cropped" or "" }
  local rate = Form.DATA
  for _, subscript in ipairs(access.subscripts) do
    key[#key + 1] = subscript.index and subscript.index.id or "loop" .. subscript.loop.position
    rate = rate | (subscript.index or subscript.loop).rate
  end
  key[#key + 1] = access.padding and access.padding.id
  local node = self.graph:node("operand", t, {}, table.concat(key, ":"), rate)
  if not self.access_of[node] then
    node.name, access.node = access.operand.name, node
    self.accesses[#self.accesses + 1], self.access_of[node] = access, access
  end
  return self.access_of[node]
end

return Form
