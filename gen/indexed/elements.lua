-- The words that an indexed op's elements are written in: accesses, folds and updates.
local Form = require "indexed.form"
local P = require "ir.primitives"
local Value = require "language.value"
local axes = require "indexed.axes"
local diagnostic = require "language.diagnostic"
local shapes = require "indexed.shapes"
local types = require "ir.types"

local fail, i64 = diagnostic.fail, types.named.i64

---@class View an operand, and how it is read
---@field operand Shaped
---@field naming Naming
---@field padding Node?
---@field is_cropped boolean?
---@field is_stretched boolean?

local elements, words = {}, {}
elements.words = words

--- Whether a call gives an operand, if a padding must stand for one that it leaves out.
---@param view View
---@return Node?
local function presence(view)
  local x = view.operand
  local may_be_absent = view.padding and x.position and Value.current.op.optional[x.name]
  return may_be_absent and shapes.words.given(elements.handle(x)).node or nil
end

--- The subscript of one axis.
---@param view View
---@param size Node
---@param index Node
---@return Node
local function subscript_of(view, size, index)
  if not view.is_stretched then return index end
  local form, is_given = shapes.form("stretched"), presence(view)
  for _, loop in ipairs(Form.joined(form.loops, form.window)) do
    if loop.index == index then
      return axes.stretch(view.operand, size, loop, is_given and ~is_given)
    end
  end
  return fail(("each index of stretched(%s) must be a loop's own"):format(view.operand.name))
end

---@param view View
---@param indices any[]
---@return Subscript[]
function elements.subscripts(view, indices)
  local x, naming, name_axes = view.operand, view.naming, shapes.form("an operand").name_axes
  if name_axes and not (naming.parts or x.form) then name_axes(view, indices) end
  if not (naming.parts or x.form) then
    fail(
      ("%s is indexed before its axes are named"):format(x.name),
      ('start with local rows, columns = axes(%s, "rows columns")'):format(x.name)
    )
  end
  local parts, subscripts, who = naming.parts or x.slots, {}, "an index of " .. x.name
  if #indices ~= #parts then
    fail(
      ("%s is [%s], but was given %d indices"):format(
        Form.title(x),
        naming.pattern or x.pattern,
        #indices
      )
    )
  end
  for i, part in ipairs(parts) do
    local own = part.extent
        and { { index = subscript_of(view, part.extent, shapes.integer(who, indices[i])) } }
      or axes.subscripts(
        x,
        part.group and { part } or part,
        shapes.unwrap(who, "a group's index", indices[i]),
        view.is_cropped
      )
    table.move(own, 1, part.is_lacked and 0 or #own, #subscripts + 1, subscripts)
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
  local x, form = view.operand, shapes.form("an operand")
  if x.is_absent then
    local padding = view.padding or fail(x.name .. " is left out, but is read without padding")
    return Value.new(P.convert(padding, x.dtype.compute), x.dtype)
  end
  local subscripts = elements.subscripts(view, { ... })
  local access = form:read_at(x, subscripts, view.padding, view.is_cropped)
  local value, is_guarded = elements.value(access, x.dtype), false
  for _, subscript in ipairs(subscripts) do
    is_guarded = is_guarded or subscript.index ~= nil and not view.is_stretched
  end
  local is_given = not is_guarded and presence(view)
  if not is_given then return value end
  local padding = P.convert(assert(view.padding), value.node.type)
  return Value.new(P.select(is_given, value.node, padding), x.dtype)
end

--- What a template holds of a tensor.
---@param x Shaped
---@param view table? how it is read
---@return any
function elements.handle(x, view)
  view = view or { naming = {} }
  view.operand = x
  return shapes.wrap("an operand", view, { dtype = x.dtype }, read_element)
end

---@param x any
---@param value any
---@return any
function words.padded(x, value)
  local view = shapes.unwrap("padded", "an operand", x)
  local dtype = view.operand.dtype
  local padding = shapes.planned("the padding", Value.coerce("padded", value, dtype).node)
  local own = { padding = P.convert(padding, dtype) }
  return elements.handle(view.operand, setmetatable(own, { __index = view }))
end

---@param x any
---@return any
function words.cropped(x)
  local view = shapes.unwrap("cropped", "an operand", x)
  return elements.handle(view.operand, setmetatable({ is_cropped = true }, { __index = view }))
end

---@param x any
---@return any
function words.stretched(x)
  local view = shapes.unwrap("stretched", "an operand", x)
  return elements.handle(view.operand, setmetatable({ is_stretched = true }, { __index = view }))
end

--- What a template's function is given for some loops.
---@param loops Loop[]
---@param counts (integer|false)[] as `shapes.slots` gives
---@return any ...
function elements.indices(loops, counts)
  local indices, used = {}, 0
  for i, count in ipairs(counts) do
    indices[i] = count
        and shapes.wrap("a group's index", { table.unpack(loops, used + 1, used + count) })
      or Value.new(loops[used + 1].index, i64)
    used = used + (count or 1)
  end
  return table.unpack(indices)
end

--- Reads what an op's function returns, if that is a shape and an element.
---@param shape any
---@param element any
---@return Slot[], (integer|false)[], function
function elements.shape(shape, element)
  local slots, counts = shapes.slots("the output's shape", shape)
  if type(element) ~= "function" then
    fail(
      "an indexed op returns its shape, and a function of its indices",
      "as in return { rows, columns }, function(i, j) return x(j, i) end"
    )
  end
  return slots, counts, element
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
  local open, slots, counts =
    Value.current.open_windows, shapes.slots("the window of " .. who, extents)
  if #slots == 0 then fail("a window is made of one or more sizes") end
  for _, slot in ipairs(slots) do
    if slot.group then fail("a window is made of sizes, not groups") end
  end
  local window = form:window_of(slots, open)
  Value.current.open_windows = open | Form.rate_of(window)
  local term = Value.result(who, element(elements.indices(window, counts)))
  if term.dtype == types.named.bool then fail(who .. " takes numbers", "use cast(x, u8)") end
  local key = name == "fold" and name .. form.graph.size or name
  local own = {
    name = name,
    key = key,
    window = window,
    term = term.node,
    place = diagnostic.place_of(element),
  }
  local made = form:add_fold(own, function(carry)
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
  return fold(
    "sum",
    extents,
    element,
    function(term, carry) return 0, Value.new(Form.sum_step(term.node, carry.node), term.dtype) end
  )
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
  local view = shapes.unwrap("updated", "an operand", x)
  if type(source) ~= "function" then
    fail("updated needs a function that gives a place and a value")
  end
  if combine ~= nil then Value.check_combine("updated", combine) end
  local slots, counts = shapes.slots("the loops of updated", loops)
  return shapes.wrap(
    "an update",
    { view = view, slots = slots, counts = counts, source = source, combine = combine }
  )
end

return elements
