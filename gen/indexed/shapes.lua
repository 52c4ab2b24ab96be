-- What a template holds of an indexed op's operands, and the words for its lists and checks.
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
---@type table<any, { kind: string, inner: any, graph: Graph }>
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
  for event, operator in pairs(call and Value.operators or {}) do
    meta[event] = operator
  end
  local handle = setmetatable({}, meta)
  handles[handle] = { kind = kind, inner = inner, graph = Value.current.graph }
  return handle
end

--- What a handle of one kind stands for; or nil.
---@param kind string
---@param handle any
---@return any
function shapes.inner(kind, handle)
  local found = handles[handle]
  if found and found.graph ~= Value.current.graph then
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
---@return Slot[] slots, (integer|false)[] counts of the slots in each entry that is a group
function shapes.slots(who, list)
  if type(list) ~= "table" or getmetatable(list) then
    fail(("%s must be a list of sizes, not %s"):format(who, Value.describe(list)))
  end
  local slots, counts = {}, {}
  for i, entry in ipairs(list) do
    local group = shapes.inner("a group", entry)
    counts[i] = group and #group or false
    group = group or { { extent = shapes.planned(who, shapes.integer(who, entry)) } }
    for _, slot in ipairs(group) do
      slots[#slots + 1] = { extent = slot.extent, group = slot.group }
    end
  end
  return slots, counts
end

--- The parameter that a traced value is, if it is one.
---@param x any
---@return Argument?
function shapes.param_of(x)
  local node = Value.is(x) and (x.node.op == "convert" and x.node.args[1] or x.node)
  return node and node.op == "param" and Value.current.op.params[node.attr] or nil
end

--- Whether a call in a template gave each of the numbers and lists that it passes.
---@type table<any, boolean>
shapes.is_given = setmetatable({}, { __mode = "k" })

--- What a call in a template passes as a list: its caller's, or else integers or pairs of them.
---@param who string
---@param x any
---@param is_given boolean
---@return any
function shapes.list(who, x, is_given)
  if shapes.inner("a list", x) then return x end
  local entries = {}
  local function add(entry)
    if type(entry) ~= "table" or getmetatable(entry) then
      entries[#entries + 1] = shapes.planned(who, shapes.integer(who, entry))
      return
    end
    for _, inner in ipairs(entry) do
      add(inner)
    end
  end
  add(x or 0)
  local list = shapes.wrap("a list", { name = who, entries = entries })
  shapes.is_given[list] = is_given
  return list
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
  local nodes, sides, entries, count = {}, { {}, {} }, param.entries, has_sides and 2 * axes or axes
  if entries and #entries ~= 1 and #entries ~= axes and #entries ~= count then
    fail(("%s has %d entries, but is for %d axes"):format(param.name, #entries, axes))
  end
  for i = 1, count do
    nodes[i] = entries and entries[(i - 1) * #entries // count + 1] or form:new_value(param.name)
    table.insert(sides[has_sides and 2 - i % 2 or 1], Value.new(nodes[i], i64))
  end
  param.pair_count = param.pair_count or has_sides and axes or nil
  form.expansions[#form.expansions + 1] = not entries
      and { param = param, axes = axes, has_sides = has_sides, nodes = nodes }
    or nil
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
  local form, view, known = shapes.form("given"), shapes.inner("an operand", x), shapes.is_given[x]
  if view and not view.operand.position then known = not view.operand.is_absent end
  if known ~= nil then return Value.coerce("given", known and 1 or 0, bool) end
  local which = view and view.operand
    or shapes.inner("a list", x)
    or shapes.param_of(x)
    or fail("given needs an input or a parameter, but was given " .. Value.describe(x))
  local is_set = P.ne(form:read(view and 0 or 1) & 1 << which.position - 1, 0)
  return Value.new(is_set, bool)
end

---@param holds any
---@param message any
---@param ... any
function words.check(holds, message, ...)
  local form, values, things, used = shapes.form("check"), { ... }, {}, 0
  if type(message) ~= "string" or select(2, message:gsub("{}", "")) ~= select("#", ...) then
    fail("check needs a message, with a {} for each value after it")
  end
  message = message:gsub("{}", function()
    used = used + 1
    local view, list =
      shapes.inner("an operand", values[used]), shapes.inner("a list", values[used])
    local thing = view and view.operand or list
    thing = thing or shapes.planned("a check", shapes.integer("check", values[used]))
    local spelt = {}
    for i, entry in ipairs(thing.entries or { thing }) do
      local is_plain = entry.op == "constant"
      spelt[i], things[#things + 1] = is_plain and entry.attr or "{}", not is_plain and entry or nil
    end
    return (#spelt > 1 and "[%s]" or "%s"):format(table.concat(spelt, ", "))
  end)
  local callee = Value.current.callee
  local node = shapes.planned("a check", Value.coerce("check", holds, bool).node)
  form:check(node, callee and ("in %s, %s"):format(callee, message) or message, things)
end

return shapes
