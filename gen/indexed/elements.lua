-- The words that an indexed op's elements are written in: accesses, folds and updates.
local Form = require "indexed.form"
local Graph = require "ir.graph"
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

---@param who string
---@param form Form
---@param extents any
local function open_window(who, form, extents)
  local slots, is_first = shapes.slots("the window of " .. who, extents), #form.folds == 0
  local fits = #slots > 0 and (is_first or #slots == #form.window)
  for i, slot in ipairs(slots) do
    if slot.group then fail("a window is made of sizes, not groups") end
    if is_first then form:new_loop("window", slot) end
    fits = fits and form.window[i].extent == slot.extent
  end
  if not fits or Value.current.is_in_window then
    fail("an indexed op has one window, of one or more sizes", "list every size in the one fold")
  end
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
  open_window(who, form, extents)
  Value.current.is_in_window = true
  local term = Value.result(who, element(elements.indices(form.window)))
  Value.current.is_in_window = false
  if term.dtype == types.named.bool then fail(who .. " takes numbers", "use cast(x, u8)") end
  local t, number, rate = term.node.type, #form.folds + 1, term.node.rate | Form.DATA
  local carry = form.graph:node("carry", t, {}, "carry " .. number, rate | Form.WINDOW)
  local identity, step = reduce(term, Value.new(carry, term.dtype))
  step = Value.coerce(who, step, term.dtype).node
  for _, node in ipairs(Graph.order { step }) do
    if node.op == "carry" and node ~= carry then
      fail("one fold cannot use the result of another, as they share a pass over the window")
    end
  end
  form.folds[number] = {
    name = name,
    total = form.graph:node(
      "carry",
      t,
      {},
      "total " .. number,
      step.rate & ~Form.WINDOW | Form.DATA
    ),
    identity = shapes.planned("an identity", Value.coerce(who, identity, term.dtype).node),
    term = term.node,
    carry = carry,
    step = step,
  }
  carry.name = name
  return Value.new(form.folds[number].total, term.dtype)
end

---@param extents any
---@param element any
---@return Traced
function words.sum_over(extents, element)
  return fold("sum", extents, element, function(term, carry)
    local node = term.node
    local is_product = node.op == "mul" and node.type.is_float
    local sum = is_product and P.mad(node.args[1], node.args[2], carry.node) or carry.node + node
    return 0, Value.new(sum, term.dtype)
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

--- Where the greatest of two floats is no instruction, the least of their negations takes fewer.
---@param extents any
---@param element any
---@return Traced
function words.max_over(extents, element)
  local function turned(node) return node.type.is_float and P.native("max", node, -node) or node end
  local total = fold("max", extents, element, function(term, carry)
    local node, t = term.node, term.node.type
    local step = P.max(node, carry.node)
    if t.is_float then step = P.native("max", step, P.min(-node, carry.node)) end
    local identity = P.constant(node.graph, t, t.is_float and -math.huge or t.lowest)
    return Value.new(turned(identity), term.dtype), Value.new(step, term.dtype)
  end)
  return Value.new(turned(total.node), total.dtype)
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
