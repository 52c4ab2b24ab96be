-- What tracing an indexed op yields: its shape rule, its loops and its accesses, as plain data.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local i64 = types.named.i64

---@class Group any number of axes, which a template passes on whole
---@field id integer from 0, as in C
---@field parts Group[]? the two that broadcast to it
---@field owner Shaped? the input whose last group it is
---@field axis Argument? the parameter that says where it ends, or starts

---@class Slot one axis, or a group of them
---@field extent Node? an i64 that is known at plan time
---@field group Group?
---@field is_lacked boolean? a name for an axis that the tensor doesn't have

---@class Loop: Coordinate
---@field position integer among the loops, or in the window
---@field index Node? its counter, unless it is a group
---@field rate integer its bit

---@class Shaped an operand, and how the template sees its axes
---@field name string
---@field position integer? among the inputs and then the outputs
---@field dtype Type
---@field slots Slot[]?
---@field pattern string? its axes' names, as in "..., height, width"
---@field axis Argument? the parameter that says which axis lies between its two groups
---@field rank Node? if the template asks for it
---@field optional_axes integer? how many of its first named axes may be missing, with a size of 1
---@field stretches boolean? an axis of size 1 is read as if it were longer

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
---@field name "sum"|"max"|"min"|"fold"|"softmax"
---@field key string what tells it from other folds of the same term
---@field window Loop[]
---@field total Node a leaf, which stands for the result
---@field identity Node
---@field term Node
---@field carry Node a leaf: the total so far
---@field step Node the next total
---@field place Place? where it is written

---@class Check
---@field holds Node
---@field message string with {} for each of `shown`
---@field shown { kind: "VALUE"|"LIST"|"SHAPE"|"SLOTS", position: integer, slots: Slot[]? }[]

---@class Cover a group of a tensor, which must broadcast to that of a loop
---@field access Access
---@field slot integer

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
---@field window Loop[] those of every window
---@field windows Loop[][]
---@field folds WindowFold[]
---@field fold_of table<Node, WindowFold> by its total
---@field accesses Access[]
---@field access_of table<Node, Access>
---@field destination Access where `result` is stored
---@field result Node
---@field results Node[] for each output, of which that is the first
---@field updated Shaped? the input that the output starts as, if the op is an update
---@field wide Form? of an update that adds in f32: the same in f64, for very many terms
---@field quotients table<Node, Place> where the template divides indices
---@field is_part boolean? of a composite op
---@field is_plain boolean? it is a definition, so each softmax that is copied into it is spelt out
---@field whole Form the op's own, whose shape rule serves this one too
---@field tensors Shaped[] of that: those that calls of other ops give, in order
---@field outputs Shaped[]? of that, if the op returns tensors and so has no loops itself
---@field covers Cover[] of that, for accesses that no one nest checks
---@field extremes Node[] what the shape rule works out only to see whether it overflows
---@field private places table<Node, integer>
local Form = {}
Form.__index = Form

Form.limits = {
  operands = constants.WICK_MAX_INDEXED,
  temporaries = constants.WICK_MAX_TEMPORARIES,
  slots = constants.WICK_MAX_SLOTS,
  groups = constants.WICK_MAX_GROUPS,
  values = constants.WICK_MAX_VALUES,
  accesses = constants.WICK_MAX_ACCESSES,
  loads = constants.WICK_MAX_LOADS,
  windows = constants.WICK_MAX_WINDOWS_OF_OP,
  taps = 52,
  parts = constants.WICK_MAX_PARTS,
  params = constants.WICK_MAX_PARAMS,
}

--- The loops take the bits of a rate from 1, and the windows' those after them.
Form.LOOPS = (1 << Form.limits.slots) - 1 << 1
Form.WINDOW = (1 << Form.limits.taps) - 1 << 1 + Form.limits.slots
Form.DATA = 2 << Form.limits.slots + Form.limits.taps

---@param what string one of `Form.limits`
---@param count integer
---@param words string
function Form.limit(what, count, words)
  if count > Form.limits[what] then
    diagnostic.fail(("an indexed op has at most %d %s"):format(Form.limits[what], words))
  end
end

--- A form that shares another's graph, and all that a plan knows of it.
---@param other table
---@param slots Slot[]? for its loops
---@return Form
function Form.beside(other, slots)
  local form = { graph = other.graph, places = other.places, values = other.values }
  form.groups, form.expansions, form.whole = other.groups, other.expansions, other.whole
  form.loops, form.window, form.windows, form.folds, form.accesses = {}, {}, {}, {}, {}
  form.fold_of, form.access_of, form.quotients, form.operands = {}, {}, {}, {}
  setmetatable(form, Form)
  for _, slot in ipairs(slots or {}) do
    form:new_loop("loops", slot)
  end
  return form
end

--- Values 0 and 1 have a bit for each input, and each parameter, that the call gives.
---@return Form
function Form.new()
  local form =
    Form.beside { graph = Graph.new(), places = {}, groups = {}, values = {}, expansions = {} }
  form.whole, form.checks, form.covers, form.tensors, form.extremes = form, {}, {}, {}, {}
  form:new_value("inputs_given")
  form:new_value("params_given")
  return form
end

--- What messages call a tensor.
---@param x Shaped
---@return string
function Form.title(x)
  if not x.place then return x.name end
  return ("the result of %s on line %d"):format(x.name:match("%S+"), x.place.line)
end

--- Adds a check to the op's shape rule.
---@param holds Node
---@param message string
---@param things table[] for each {}: a size, a tensor or a list parameter
function Form:check(holds, message, things)
  local shown = {}
  for _, earlier in ipairs(self.whole.checks) do
    if earlier.holds == holds then return end
  end
  for i, x in ipairs(things) do
    shown[i] = x.op and { kind = "VALUE", position = self:value(x) }
      or x.position and { kind = x.kind and "LIST" or "SHAPE", position = x.position - 1 }
      or { kind = "SLOTS", position = 0, slots = x.slots or {} }
    for _, slot in ipairs(shown[i].slots or {}) do
      if slot.extent then self:value(slot.extent) end
    end
  end
  table.insert(self.whole.checks, { holds = holds, message = message, shown = shown })
end

--- A counter as the subscript of an axis that has its loop's size, or else a size of 1.
---@param index Node
---@param size Node
---@return Node
function Form.stretched(index, size)
  local factor = P.convert(P.ne(size, 1), i64)
  factor.stretches = size
  return index * factor
end

--- The counter that such a subscript is made from; or else the subscript itself.
---@param node Node?
---@param size Node?
---@return Node?
function Form.unstretched(node, size)
  if not (node and node.op == "mul" and node.args[2].stretches == size) then return node end
  while node.op == "mul" and node.args[2].stretches do
    node = node.args[1]
  end
  return node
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
  local first, second = table.unpack(parts or {})
  for _, group in ipairs(parts and self.groups or {}) do
    local a, b = table.unpack(group.parts or {})
    local holds_both = group == first and (a == second or b == second)
    if holds_both or a == first and b == second then return group end
  end
  self.groups[#self.groups + 1] = { id = #self.groups, parts = parts }
  Form.limit("groups", #self.groups, "groups of axes")
  return self.groups[#self.groups]
end

---@param nest "loops"|"window"
---@param slot Slot
---@return Loop
function Form:new_loop(nest, slot)
  local position = #self[nest] + 1
  local words = nest == "loops" and "loops" or "loops in all of its windows"
  Form.limit(nest == "loops" and "slots" or "taps", position, words)
  local rate = 1 << position + (nest == "window" and Form.limits.slots or 0)
  local index = slot.extent and self.graph:node("index", i64, {}, nest .. position, rate)
  self[nest][position] =
    { extent = slot.extent, group = slot.group, position = position, index = index, rate = rate }
  return self[nest][position]
end

---@param loops Loop[]
---@return integer
function Form.rate_of(loops)
  local rate = 0
  for _, loop in ipairs(loops) do
    rate = rate | loop.rate
  end
  return rate
end

--- Some lists, end to end.
---@generic T
---@param ... T[]?
---@return T[]
function Form.joined(...)
  local all = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #all + 1, all)
  end
  return all
end

--- A loop's extent as the size of an axis. A window of less than nothing is empty.
---@param loop Coordinate
---@return Node?
function Form.length(loop)
  local extent, is_window = loop.extent, (loop.rate or 0) & Form.WINDOW ~= 0
  return extent and is_window and not Form.place_read(extent) and P.max(extent, 0) or extent
end

--- A window of some sizes. Folds share one, unless one of them is inside the other.
---@param slots Slot[]
---@param open integer the rates of the windows that it is inside
---@return Loop[]
function Form:window_of(slots, open)
  for _, window in ipairs(self.windows) do
    local fits = #window == #slots and Form.rate_of(window) & open == 0
    for i, slot in ipairs(slots) do
      fits = fits and window[i].extent == slot.extent and window[i].group == slot.group
    end
    if fits then return window end
  end
  local window = {}
  Form.limit("slots", #slots, "loops in a window")
  for i, slot in ipairs(slots) do
    window[i] = self:new_loop("window", slot)
  end
  self.windows[#self.windows + 1] = window
  Form.limit("windows", #self.windows, "windows")
  return window
end

--- Adds a fold, unless there is an equal one.
---@param fold table the `name`, `key`, `window` and `term` of a WindowFold
---@param reduce fun(carry: Node): Node, Node gives the identity and the next total
---@return WindowFold
function Form:add_fold(fold, reduce)
  local t, own, key = fold.term.type, Form.rate_of(fold.window), { fold.key, fold.term.id }
  for _, loop in ipairs(fold.window) do
    key[#key + 1] = loop.position .. (loop.group and "~" .. loop.group.id or "=" .. loop.extent.id)
  end
  local name = table.concat(key, ":")
  fold.carry = self.graph:node("carry", t, {}, "carry " .. name, fold.term.rate | own | Form.DATA)
  fold.carry.name = fold.name
  fold.identity, fold.step = reduce(fold.carry)
  local rate = fold.step.rate & ~own | Form.DATA
  fold.total = self.graph:node("carry", t, {}, "total " .. fold.step.id .. ":" .. name, rate)
  if not self.fold_of[fold.total] then
    self.folds[#self.folds + 1], self.fold_of[fold.total] = fold, fold
  end
  return self.fold_of[fold.total]
end

--- The sum of a term over a window.
---@param window Loop[]
---@param term Node
---@return Node
function Form:sum(window, term)
  return self:add_fold(
    { name = "sum", key = "sum", window = window, term = term },
    function(carry) return P.constant(self.graph, term.type, 0), Form.sum_step(term, carry) end
  ).total
end

--- Where the greatest of two floats is no instruction, the least of their negations takes fewer.
---@param node Node
---@return Node
function Form.turned(node) return node.type.is_float and P.native("max", node, -node) or node end

--- What a fold gives, which unlike its total is the same on every target.
---@param fold WindowFold
---@return Node
function Form.result_of(fold)
  return fold.name == "max" and Form.turned(fold.total) or fold.total
end

--- The step of a sum, which fuses a product.
---@param term Node
---@param carry Node
---@return Node
function Form.sum_step(term, carry)
  local is_product = term.op == "mul" and term.type.is_float
  return is_product and P.mad(term.args[1], term.args[2], carry) or carry + term
end

--- The nodes that some others need, with those in the subscripts and paddings of accesses.
---@param roots Node[]
---@param enters_folds boolean?
---@return Node[]
function Form:reach(roots, enters_folds)
  local found, seen = {}, {}
  local function visit(node)
    if not node or seen[node] then return end
    seen[node] = true
    local access, fold = self.access_of[node], enters_folds and self.fold_of[node]
    for _, arg in ipairs(fold and { fold.identity, fold.step } or node.args) do
      visit(arg)
    end
    for _, subscript in ipairs(access and access.subscripts or {}) do
      visit(subscript.index)
    end
    visit(access and access.padding)
    found[#found + 1] = node
  end
  for _, root in ipairs(roots) do
    visit(root)
  end
  return found
end

--- Completes an access and adds it, unless there is an equal one.
---@param access table all of an Access but its node
---@param t Type
---@return Access
function Form:add_access(access, t)
  local key = { access.operand.name, access.is_cropped and "cropped" or "" }
  local rate = Form.DATA
  for i, subscript in ipairs(access.subscripts) do
    key[#key + 1] = subscript.index and subscript.index.id or "loop" .. subscript.loop.rate
    rate = rate | (subscript.index or subscript.loop).rate
    if Form.unstretched(subscript.index, access.operand.slots[i].extent) ~= subscript.index then
      access.operand.stretches = true
    end
  end
  key[#key + 1] = access.padding and access.padding.id
  local node = self.graph:node("operand", t, {}, table.concat(key, ":"), rate)
  if not self.access_of[node] then
    node.name, access.node = access.operand.name, node
    self.accesses[#self.accesses + 1], self.access_of[node] = access, access
  end
  return self.access_of[node]
end

--- The subscripts that are some loops' counters.
---@param loops Loop[]
---@return Subscript[]
function Form.at(loops)
  local subscripts = {}
  for i, loop in ipairs(loops) do
    subscripts[i] = loop.index and { index = loop.index } or { loop = loop }
  end
  return subscripts
end

--- Whether one of an access's subscripts is in range.
---@param access table
---@param slot integer
---@return Node
function Form.is_inside(access, slot)
  local index = access.subscripts[slot].index
  return P.le(0, index) & P.lt(index, access.operand.slots[slot].extent)
end

--- An access to a tensor, in the type that it is held in.
---@param x Shaped
---@param subscripts Subscript[]
---@param padding Node?
---@param is_cropped boolean?
---@return Access
function Form:read_at(x, subscripts, padding, is_cropped)
  local held = x.form and x.form.result.type or x.dtype
  local access = { operand = x, subscripts = subscripts, is_cropped = is_cropped }
  access.padding = padding and P.convert(padding, held)
  return self:add_access(access, held)
end

--- An update that adds in f32, as one that adds in f64; or nil, for any other.
---@return Form?
function Form:widened()
  local sum, old, f64 = self.result, self.destination.node, types.named.f64
  if sum.op ~= "add" or sum.type ~= types.named.f32 then return nil end
  local term = sum.args[1] == old and sum.args[2] or sum.args[2] == old and sum.args[1]
  if not term then return nil end
  for _, node in ipairs(Graph.order { term }) do
    if node == old then return nil end
  end
  local destination = self:add_access(setmetatable({}, { __index = self.destination }), f64)
  local result = destination.node + P.convert(term, f64)
  return setmetatable({ destination = destination, result = result }, { __index = self })
end

--- The accesses that its results need.
---@return Access[]
function Form:needed_accesses()
  local found = {}
  for _, node in ipairs(self:reach(self.results, true)) do
    found[#found + 1] = self.access_of[node]
  end
  return found
end

return Form
