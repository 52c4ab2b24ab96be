-- The words that an indexed op's elements are written in: accesses, folds and updates.
local Form = require "indexed.form"
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local shapes = require "indexed.shapes"
local types = require "ir.types"

local fail, i64 = diagnostic.fail, types.named.i64

---@class View an operand, and how it is read
---@field operand Shaped
---@field padding Node?
---@field is_cropped boolean?

local elements, words = {}, {}
elements.words = words

---@param operand Shaped
---@param indices any[]
---@return Subscript[]
function elements.subscripts(operand, indices)
  if not operand.slots then
    fail(
      ("%s is indexed before its axes are named"):format(operand.name),
      ('start with local rows, columns = axes(%s, "rows columns")'):format(operand.name)
    )
  elseif #indices ~= #operand.slots then
    fail(("%s is [%s], but was given %d indices"):format(operand.name, operand.pattern, #indices))
  end
  local subscripts, who = {}, "an index of " .. operand.name
  for i, slot in ipairs(operand.slots) do
    subscripts[i] = slot.group and { loop = shapes.unwrap(who, "a group's index", indices[i]) }
      or { index = shapes.integer(who, indices[i]) }
  end
  return subscripts
end

---@param access Access
---@param dtype Type
---@return Traced
function elements.value(access, dtype)
  return Value.new(P.convert(access.node, dtype.compute), dtype)
end

---@param handle any
---@param ... any
---@return Traced
local function read_element(handle, ...)
  Value.name_locals(2)
  local view = shapes.inner("an operand", handle)
  local access = shapes.form("an operand"):add_access({
    operand = view.operand,
    subscripts = elements.subscripts(view.operand, { ... }),
    padding = view.padding,
    is_cropped = view.is_cropped,
  }, view.operand.dtype)
  return elements.value(access, view.operand.dtype)
end

---@param view View
---@return any
function elements.handle(view)
  return shapes.wrap("an operand", view, { dtype = view.operand.dtype }, read_element)
end

---@param x any
---@param value any
---@return any
function words.padded(x, value)
  local view = shapes.unwrap("padded", "an operand", x)
  local dtype = view.operand.dtype
  local padding = shapes.planned("the padding", Value.coerce("padded", value, dtype).node)
  return elements.handle {
    operand = view.operand,
    padding = P.convert(padding, dtype),
    is_cropped = view.is_cropped,
  }
end

---@param x any
---@return any
function words.cropped(x)
  local view = shapes.unwrap("cropped", "an operand", x)
  return elements.handle { operand = view.operand, padding = view.padding, is_cropped = true }
end

--- What a template's function is given for each loop.
---@param loops Loop[]
---@return any ...
function elements.indices(loops)
  local indices = {}
  for i, loop in ipairs(loops) do
    indices[i] = loop.index and Value.new(loop.index, i64) or shapes.wrap("a group's index", loop)
  end
  return table.unpack(indices)
end

---@param name string
---@param extents any
---@param element any
---@param reduce fun(term: Traced, carry: Traced): any, any gives the identity and the next total
---@return Traced
local function fold(name, extents, element, reduce)
  local who = name .. "_over"
  local form = shapes.form(who)
  if type(element) ~= "function" then fail(who .. " needs a function of the window's indices") end
  local slots, open = shapes.slots("the window of " .. who, extents), Value.current.open_windows
  if #slots == 0 then fail("a window is made of one or more sizes") end
  for _, slot in ipairs(slots) do
    if slot.group then fail("a window is made of sizes, not groups") end
  end
  local window = form:window_of(slots, open)
  Value.current.open_windows = open | Form.rate_of(window)
  local term = Value.result(who, element(elements.indices(window)))
  if term.dtype == types.named.bool then fail(who .. " takes numbers", "use cast(x, u8)") end
  local key = name == "fold" and name .. form.graph.size or name
  local made = form:add_fold({ name = name, key = key, window = window, term = term.node }, function(carry)
    local identity, step = reduce(term, Value.new(carry, term.dtype))
    return shapes.planned("an identity", Value.coerce(who, identity, term.dtype).node),
      Value.coerce(who, step, term.dtype).node
  end)
  Value.current.open_windows = open
  if made.total.rate & Form.WINDOW & ~open ~= 0 then elements.refuse_escape() end
  return Value.new(Form.result_of(made), term.dtype)
end

function elements.refuse_escape()
  fail("a value from inside a window's function is used outside it", "use the fold's result")
end

---@param extents any
---@param element any
---@return Traced
function words.sum_over(extents, element)
  return fold("sum", extents, element, function(term, carry)
    return 0, Value.new(Form.sum_step(term.node, carry.node), term.dtype)
  end)
end

---@param extents any
---@param element any
---@return Traced
function words.min_over(extents, element)
  return fold("min", extents, element, function(term, carry)
    local t = term.node.type
    return t.is_float and math.huge or Value.new(P.constant(term.node.graph, t, t.highest), t),
      Value.new(P.min(term.node, carry.node), term.dtype)
  end)
end

---@param extents any
---@param element any
---@return Traced
function words.max_over(extents, element)
  return fold("max", extents, element, function(term, carry)
    local node, t = term.node, term.node.type
    local step = P.max(node, carry.node)
    if t.is_float then step = P.native("max", step, P.min(-node, carry.node)) end
    local identity = P.constant(node.graph, t, t.is_float and -math.huge or t.lowest)
    return Value.new(Form.turned(identity), term.dtype), Value.new(step, term.dtype)
  end)
end

---@param extents any
---@param identity any
---@param combine fun(total: Traced, term: Traced): any
---@param element any
---@return Traced
function words.fold_over(extents, identity, combine, element)
  Value.check_combine("fold_over", combine)
  return fold(
    "fold",
    extents,
    element,
    function(term, carry) return identity, combine(carry, term) end
  )
end

---@param x any
---@param loops any
---@param source any
---@param combine any
---@return any
function words.updated(x, loops, source, combine)
  local operand = shapes.unwrap("updated", "an operand", x).operand
  if type(source) ~= "function" then
    fail("updated needs a function that gives a place and a value")
  end
  if combine ~= nil then Value.check_combine("updated", combine) end
  local slots = shapes.slots("the loops of updated", loops)
  return shapes.wrap(
    "an update",
    { operand = operand, slots = slots, source = source, combine = combine }
  )
end

return elements
