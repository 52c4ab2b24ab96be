-- The words that an indexed op's shape rule is written in.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail, i64, bool = diagnostic.fail, types.named.i64, types.named.bool

local shapes, words = {}, {}
shapes.words = words

--- What a template holds in place of the form's own tables, which it must not change.
---@type table<any, { kind: string, inner: any, form: Form }>
local handles = setmetatable({}, { __mode = "k" })

local uses = {
  ["an operand"] = 'read an element as x(i, j), and the sizes as axes(x, "rows columns")',
  ["a list"] = "per_axis(list, count) gives its entries, as traced values",
}

---@param kind string such as "an operand"
---@param inner any
---@param fields table? what a template may read of it
---@param call function? what calling it does
---@return any
function shapes.wrap(kind, inner, fields, call)
  local hint = uses[kind] or "pass it on whole"
  local meta = { __name = kind, __call = call, run_time = kind, run_time_hint = hint }
  function meta.__index(_, key)
    return fields and fields[key] or fail(("%s has no field '%s'"):format(kind, key), hint)
  end
  function meta.__newindex() fail(kind .. " cannot be changed", hint) end
  function meta.__len() fail(kind .. " has no length", hint) end
  local handle = setmetatable({}, meta)
  handles[handle] = { kind = kind, inner = inner, form = Value.current.form }
  return handle
end

--- What a handle of one kind stands for; or nil.
---@param kind string
---@param handle any
---@return any
function shapes.inner(kind, handle)
  local found = handles[handle]
  if found and found.form ~= Value.current.form then
    fail(
      found.kind .. " is left over from tracing another op or dtype",
      "a template's function runs once for each dtype, so keep its values in its own locals"
    )
  end
  return found and found.kind == kind and found.inner or nil
end

---@param who string
---@param kind string
---@param handle any
---@return any
function shapes.unwrap(who, kind, handle)
  return shapes.inner(kind, handle)
    or fail(("%s needs %s, but was given %s"):format(who, kind, Value.describe(handle)))
end

---@param who string
---@return Form
function shapes.form(who)
  return Value.current.form or fail(who .. " is only for the function of an indexed { ... } op")
end

--- An integer as an i64. Sums and products of 32-bit ones are made in 64 bits, so as not to wrap.
---@param root Node
---@return Node
local function widened(root)
  local function is_widened(node)
    return node.type.bits == 32 and (node.op == "add" or node.op == "sub" or node.op == "mul")
  end
  local wide = {}
  for _, node in ipairs(Graph.order({ root }, is_widened)) do
    local a, b = table.unpack(node.args)
    wide[node] = is_widened(node) and P[node.op](wide[a], wide[b]) or P.convert(node, i64)
  end
  return wide[root]
end

--- Any integer, as an i64.
---@param who string
---@param x any
---@return Node
function shapes.integer(who, x)
  local has_dtype = Value.has_dtype(x)
  if has_dtype and not x.dtype.is_integer or not (Value.is(x) or type(x) == "number") then
    fail(
      ("%s needs an integer, but was given %s"):format(who, Value.describe(x)),
      Value.is(x) and "declare a parameter as in types = { n = i64 }, or cast(x, i64)" or nil
    )
  end
  return widened(Value.coerce(who, x, has_dtype and x.dtype or i64).node)
end

---@param who string
---@param node Node
---@return Node
function shapes.planned(who, node)
  if node.rate > Graph.rate.CALL then
    fail(who .. " must be made of sizes and parameters, but depends on an index or an element")
  end
  return node
end

--- Reads a list of sizes and groups.
---@param who string
---@param list any
---@return Slot[]
function shapes.slots(who, list)
  if type(list) ~= "table" or getmetatable(list) then
    fail(("%s must be a list of sizes, not %s"):format(who, Value.describe(list)))
  end
  local slots = {}
  for i, entry in ipairs(list) do
    local group = shapes.inner("a group", entry)
    slots[i] = {
      group = group,
      extent = not group and shapes.planned(who, shapes.integer(who, entry)) or nil,
    }
  end
  return slots
end

--- Gives an operand its slots, or checks them against those that it has.
---@param form Form
---@param operand Shaped
---@param names string[]
---@param axis Argument?
---@return any ...
local function name_axes(form, operand, names, axis)
  local pattern, found = table.concat(names, ", "), {}
  if not operand.slots then
    Form.limit("slots", #names, "axes named in an operand")
    operand.slots, operand.pattern, operand.axis = {}, pattern:gsub("%?", ""), axis
    operand.lacks_one = pattern:find("?", 1, true) ~= nil
    for i, name in ipairs(names) do
      operand.slots[i] = name == "..." and { group = form:new_group() }
        or { extent = form:new_value(name:match("[%w_]+")) }
    end
  elseif operand.pattern ~= pattern:gsub("%?", "") or operand.axis ~= axis then
    fail(("the axes of %s have already been named [%s]"):format(operand.name, operand.pattern))
  end
  for i, slot in ipairs(operand.slots) do
    found[i] = slot.group and shapes.wrap("a group", slot.group) or Value.new(slot.extent, i64)
  end
  return table.unpack(found)
end

---@param x any
---@param pattern any such as "... height width"
---@return any ...
function words.axes(x, pattern)
  local names, groups, named = {}, 0, 0
  for name in (type(pattern) == "string" and pattern or "!"):gmatch("[^%s,]+") do
    groups, named = groups + (name == "..." and 1 or 0), named + (name == "..." and 0 or 1)
    if
      groups > 1 or not (name == "..." or name:find(named == 1 and "^[%w_]+%??$" or "^[%w_]+$"))
    then
      fail("axes takes names, with at most one '...'", 'as in axes(x, "... height width")')
    end
    names[#names + 1] = name
  end
  return name_axes(shapes.form("axes"), shapes.unwrap("axes", "an operand", x).operand, names)
end

--- The parameter that a traced value is, if it is one.
---@param x any
---@return Argument?
local function param_of(x)
  local node = Value.is(x) and (x.node.op == "convert" and x.node.args[1] or x.node)
  return node and node.op == "param" and Value.current.op.params[node.attr] or nil
end

---@param x any
---@param axis any
---@return any ...
function words.around(x, axis)
  local form, operand = shapes.form("around"), shapes.unwrap("around", "an operand", x).operand
  if not param_of(axis) or axis.dtype ~= i64 then
    fail("around needs a parameter of dtype i64 as its axis", "declare types = { axis = i64 }")
  end
  return name_axes(form, operand, { "...", "length", "..." }, param_of(axis))
end

---@param x any
---@return Traced
function words.rank(x)
  local operand = shapes.unwrap("rank", "an operand", x).operand
  operand.rank = operand.rank or shapes.form("rank"):new_value("rank")
  return Value.new(operand.rank, i64)
end

---@param a any
---@param b any
---@return any
function words.broadcast(a, b)
  local parts =
    { shapes.unwrap("broadcast", "a group", a), shapes.unwrap("broadcast", "a group", b) }
  return shapes.wrap("a group", shapes.form("broadcast"):new_group(parts))
end

---@param who string
---@param list any
---@param axes any
---@param has_sides boolean
---@return Traced[], Traced[]
local function expand(who, list, axes, has_sides)
  local form, param = shapes.form(who), shapes.unwrap(who, "a list", list)
  if math.type(axes) ~= "integer" or axes < 1 or axes > Form.limits.slots then
    fail(("%s needs a count of axes from 1 to %d"):format(who, Form.limits.slots))
  end
  local nodes, sides = {}, { {}, {} }
  for i = 1, has_sides and 2 * axes or axes do
    nodes[i] = form:new_value(param.name)
    table.insert(sides[has_sides and 2 - i % 2 or 1], Value.new(nodes[i], i64))
  end
  param.pair_count = param.pair_count or has_sides and axes or nil
  table.insert(
    form.expansions,
    { param = param, axes = axes, has_sides = has_sides, nodes = nodes }
  )
  return sides[1], sides[2]
end

---@param list any
---@param axes any
---@return Traced[]
function words.per_axis(list, axes) return (expand("per_axis", list, axes, false)) end

---@param list any
---@param axes any
---@return Traced[], Traced[]
function words.per_side(list, axes) return expand("per_side", list, axes, true) end

---@param x any
---@return Traced
function words.given(x)
  local form, view = shapes.form("given"), shapes.inner("an operand", x)
  local which = view and view.operand
    or shapes.inner("a list", x)
    or param_of(x)
    or fail("given needs an input or a parameter, but was given " .. Value.describe(x))
  local is_set = P.ne(form:read(view and 0 or 1) & 1 << which.position - 1, 0)
  return Value.new(is_set, bool)
end

---@param holds any
---@param message any
---@param ... any
function words.check(holds, message, ...)
  local form, shown = shapes.form("check"), {}
  if type(message) ~= "string" or select(2, message:gsub("{}", "")) ~= select("#", ...) then
    fail("check needs a message, with a {} for each value after it")
  end
  for i, x in ipairs { ... } do
    local view, list = shapes.inner("an operand", x), shapes.inner("a list", x)
    shown[i] = view and { kind = "SHAPE", position = view.operand.position - 1 }
      or list and { kind = "LIST", position = list.position - 1 }
      or {
        kind = "VALUE",
        position = form:value(shapes.planned("a check", shapes.integer("check", x))),
      }
  end
  local node = shapes.planned("a check", Value.coerce("check", holds, bool).node)
  table.insert(form.checks, { holds = node, message = message, shown = shown })
end

return shapes
