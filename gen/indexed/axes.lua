-- Naming a tensor's axes, and lining up those of two. An op that is called sees its caller's
-- tensors through names of its own, so its "..." may stand for several of their slots.
local Form = require "indexed.form"
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local shapes = require "indexed.shapes"
local types = require "ir.types"

local fail, current, i64 = diagnostic.fail, Value.current, types.named.i64

--- Axes that turn out to be needed from an input's group. The op is then traced again.
---@class Refinement
---@field leading integer
---@field trailing integer
---@field strict integer of the last of those, how many the input must have; the others broadcast
---@field is_closed boolean the group has no other axes

---@class Naming how one op's function sees a tensor
---@field pattern string?
---@field axis any
---@field parts (Slot|Slot[])[] for each name, a slot; or for "...", a list of them

local axes, words = { is_stale = false }, {}
axes.words = words

---@param group Group
---@return Group[] the inputs' own, which broadcast to it
local function origins(group)
  if not group.parts then return { group } end
  local first, second = origins(group.parts[1]), origins(group.parts[2])
  return table.move(second, 1, #second, #first + 1, first)
end

--- Notes what is needed from a group, and stops the trace.
---@param group Group
---@param need { leading: integer?, trailing: integer?, strict: integer?, is_closed: boolean? }
---@return any never
local function refine(group, need)
  local all, known = origins(group), assert(current.op.refinements)
  for _, own in ipairs(all) do
    local x = own.owner
    local was = x and known[x.position] or { leading = 0, trailing = 0, strict = 0 }
    local strict = #all == 1 and need.strict or 0
    if not x or (x.axis or #all > 1) and need.leading or x.axis and need.is_closed then
      fail(
        "an op needs an axis out of a group whose axes cannot be told apart",
        'name the inputs\' axes first, as in axes(x, "batch rows columns")'
      )
    end
    known[assert(x).position] = {
      leading = was.leading + (need.leading or 0),
      trailing = was.trailing + (need.trailing or 0),
      strict = strict > 0 and was.trailing + strict or was.strict,
      is_closed = need.is_closed or false,
    }
  end
  axes.is_stale = true
  return fail("the op must be traced again")
end

---@param names string[]
---@return integer? the place of the last "..."
local function last_group(names)
  for i = #names, 1, -1 do
    if names[i] == "..." then return i end
  end
  return nil
end

--- The names of an input's slots, with those that are needed from its group.
---@param names string[]
---@param need Refinement?
---@return string[]
local function refined(names, need)
  local at, own = last_group(names), { table.unpack(names) }
  if not (at and need) then return own end
  for i = 1, need.trailing do
    table.insert(own, at + 1, i <= need.strict and "axis" or "axis?")
  end
  if need.is_closed then table.remove(own, at) end
  for _ = 1, need.leading do
    table.insert(own, at, "axis")
  end
  return own
end

--- Gives an input its slots. Only the first of its axes can be missing.
---@param form Form
---@param x Shaped
---@param asked string[]
---@param axis Argument?
local function add_slots(form, x, asked, axis)
  local names, named = refined(asked, current.op.refinements[x.position]), 0
  Form.limit("slots", #names, "axes named in an operand")
  x.slots, x.pattern, x.axis = {}, table.concat(names, ", "):gsub("%?", ""), axis
  x.optional_axes = 0
  for i, name in ipairs(names) do
    if name == "..." then
      x.slots[i] = { group = form:new_group() }
      x.slots[i].group.owner, x.slots[i].group.axis = i == last_group(names) and x or nil, axis
    else
      x.slots[i] = { extent = form:new_value(name:match("[%w_]+")) }
      x.slots[i].extent.is_loose = name == "axis?"
      if name:find("?", 1, true) and x.optional_axes == named then x.optional_axes = named + 1 end
      named = named + 1
    end
  end
end

--- A tensor's slots. An input that nothing has named yet is one group.
---@param x Shaped
---@return Slot[]
function axes.slots(x)
  if not x.slots then add_slots(shapes.form("an op"), x, { "..." }) end
  return x.slots
end

--- Shares out the slots that a tensor has among some names, with one "..." at most.
---@param x Shaped
---@param names string[]
---@return (Slot|Slot[])[]
local function share_slots(x, names)
  local rest, parts, at = { table.unpack(x.slots) }, {}, last_group(names) or 0
  local function refuse()
    local pattern = table.concat(names, ", "):gsub("%?", "")
    fail(("%s is [%s], but must be [%s]"):format(Form.title(x), x.pattern, pattern))
  end
  for i = #names, at + 1, -1 do
    local slot = table.remove(rest)
    local _, lackable = table.concat(names, "", 1, i):gsub("%?", "")
    if slot and slot.group then
      refine(slot.group, { trailing = i - at, strict = i - at - lackable })
    end
    parts[i] = slot
      or lackable == i - at and {
        extent = P.constant(current.graph, i64, 1),
        is_lacked = true,
      }
      or refuse()
  end
  for i = 1, at - 1 do
    parts[i] = table.remove(rest, 1) or refuse()
    if parts[i].group then refine(parts[i].group, { leading = at - i }) end
  end
  if at > 0 then parts[at] = rest end
  for _, slot in ipairs(at == 0 and rest or {}) do
    if not slot.group or rest[2] then refuse() end
    refine(slot.group, { is_closed = true })
  end
  return parts
end

---@param x Shaped
---@param names string[]
---@return (Slot|Slot[])[]
function axes.share(x, names)
  local parts = {}
  for i, name in ipairs(x.is_absent and names or {}) do
    parts[i] = name == "..." and {} or { extent = P.constant(current.graph, i64, 0) }
  end
  if x.is_absent then return parts end
  if not x.slots then add_slots(shapes.form("axes"), x, names) end
  return share_slots(x, names)
end

--- The slots before an axis, its own, and those after it.
---@param x Shaped
---@param axis Argument|integer
---@return (Slot|Slot[])[]
local function share_around(x, axis)
  if type(axis) == "table" then
    if not x.slots then add_slots(shapes.form("around"), x, { "...", "length", "..." }, axis) end
    if not (x.slots[1] and x.slots[1].group and x.slots[1].group.axis == axis) then
      fail(("the axes of %s have already been named [%s]"):format(x.name, x.pattern))
    end
    return { { x.slots[1] }, x.slots[2], { table.unpack(x.slots, 3) } }
  end
  ---@cast axis integer
  local names, count = { "..." }, axis < 0 and -axis or axis + 1
  Form.limit("slots", count, "axes named in an operand")
  for _ = 1, count do
    table.insert(names, axis < 0 and 2 or 1, "axis")
  end
  local parts = axes.share(x, names)
  if axis < 0 then return { parts[1], parts[2], { table.unpack(parts, 3) } } end
  return { { table.unpack(parts, 1, axis) }, parts[count], parts[count + 1] }
end

--- Gives a view its names, or checks them against those that it has.
---@param view View
---@param pattern string
---@param axis any
---@param share function gives the parts
---@return any ...
local function name_axes(view, pattern, axis, share)
  local naming, found = view.naming, {}
  if not naming.pattern then
    naming.parts = share()
    naming.pattern, naming.axis = pattern, axis
  elseif naming.pattern ~= pattern or naming.axis ~= axis then
    fail(("the axes of %s have already been named [%s]"):format(view.operand.name, naming.pattern))
  end
  for i, part in ipairs(naming.parts) do
    found[i] = part.extent and Value.new(part.extent, i64) or shapes.wrap("a group", part)
  end
  return table.unpack(found)
end

---@param x any
---@param pattern any such as "... height width"
---@return any ...
function words.axes(x, pattern)
  local names, groups, named = {}, 0, 0
  for name in (type(pattern) == "string" and pattern or "!"):gmatch("[^%s,]+") do
    groups, named = groups + (name == "..." and 1 or 0), named + (name:find("[%w_]$") and 1 or 0)
    if
      groups > 1 or not (name == "..." or name:find(named == 0 and "^[%w_]+%?$" or "^[%w_]+$"))
    then
      fail("axes takes names, with at most one '...'", 'as in axes(x, "... height width")')
    end
    names[#names + 1] = name
  end
  shapes.form("axes")
  local view, plain =
    shapes.unwrap("axes", "an operand", x), table.concat(names, ", "):gsub("%?", "")
  return name_axes(view, plain, nil, function() return axes.share(view.operand, names) end)
end

---@param x any
---@param axis any
---@return any ...
function words.around(x, axis)
  shapes.form("around")
  local view = shapes.unwrap("around", "an operand", x)
  local which = Value.is(axis)
    and axis.dtype == i64
    and (shapes.param_of(axis) or axis.node.op == "constant" and axis.node.attr)
  if not which then
    return fail(
      "around needs a parameter of dtype i64 as its axis",
      "declare types = { axis = i64 }"
    )
  end
  local function share() return share_around(view.operand, which) end
  return name_axes(view, "..., length, ...", which, share)
end

---@param x Shaped
---@return Node
local function rank_of(x)
  local total = P.constant(current.graph, i64, 0)
  if x.position then
    x.rank = x.rank or shapes.form("rank"):new_value("rank")
    return x.rank
  end
  for _, slot in ipairs(x.slots or {}) do
    local most = P.constant(current.graph, i64, slot.group and 0 or 1)
    for _, group in ipairs(slot.group and origins(slot.group) or {}) do
      local owner = group.owner -- of two groups, the last counts for both
      most = owner and P.max(most, rank_of(owner) - (#owner.slots - (owner.axis and 2 or 1)))
        or most
    end
    total = total + most
  end
  return total
end

---@param x any
---@return Traced
function words.rank(x)
  return Value.new(rank_of(shapes.unwrap("rank", "an operand", x).operand), i64)
end

--- Makes two lists of slots alike, from their ends, as far as both go. A group that faces single
--- axes gives up as many, which it may lack.
---@param a Slot[]
---@param b Slot[]
function axes.line_up(a, b)
  for back = 0, math.min(#a, #b) - 1 do
    local own, other = a[#a - back], b[#b - back]
    if other.group and not own.group then return axes.line_up(b, a) end
    if own.group and not other.group then
      local count = 1
      while (b[#b - back - count] or {}).extent do
        count = count + 1
      end
      refine(own.group, { trailing = count, is_closed = back + count == #b })
    end
  end
end

--- What two lists of slots broadcast to. Sizes that conflict are found where a tensor is read.
---@param a Slot[]
---@param b Slot[]
---@return Slot[]
function axes.broadcast(a, b)
  if #a < #b then return axes.broadcast(b, a) end
  axes.line_up(a, b)
  local slots = { table.unpack(a) }
  for i, other in ipairs(b) do
    local at = #a - #b + i
    local own, size = a[at], a[at].extent
    if own.group ~= other.group then
      slots[at] = { group = shapes.form("broadcast"):new_group { own.group, other.group } }
    elseif
      size
      and size.is_loose ~= other.extent.is_loose
      and (size.is_loose or other.extent.is_loose)
    then
      slots[at] = size.is_loose and other or own
    elseif size then
      slots[at] = { extent = P.select(P.eq(size, 1), other.extent, size) }
    end
  end
  return slots
end

---@param a any
---@param b any
---@return any
function words.broadcast(a, b)
  local first, second =
    shapes.unwrap("broadcast", "a group", a), shapes.unwrap("broadcast", "a group", b)
  return shapes.wrap("a group", axes.broadcast(first, second))
end

--- The subscript of an axis that has a loop's size, or else a size of 1. With no loop it must be 1.
---@param x Shaped
---@param size Node
---@param loop Loop?
---@param is_excused Node? the tensor is left out
---@return Node
function axes.stretch(x, size, loop, is_excused)
  local form = shapes.form("an operand")
  local wanted = loop and loop.extent or P.constant(form.graph, i64, 1)
  local fits = P.eq(size, 1) | P.eq(size, wanted)
  local message = "{} cannot be broadcast, as it has a size of {} where {} is needed"
  form:check(
    is_excused and fits | is_excused or fits,
    Form.title(x) .. " " .. message,
    { x, size, wanted }
  )
  return loop and Form.stretched(loop.index, size) or wanted - 1
end

--- The subscripts of some of a tensor's slots, which broadcast to some loops.
---@param x Shaped
---@param slots Slot[]
---@param loops Loop[]
---@param is_cropped boolean?
---@return Subscript[]
function axes.subscripts(x, slots, loops, is_cropped)
  local subscripts = {}
  axes.line_up(slots, loops)
  for i, slot in ipairs(slots) do
    local loop, size = loops[#loops - #slots + i], slot.extent
    if not size then
      subscripts[i] = { loop = loop or refine(slot.group, { is_closed = true }) }
    elseif loop and (is_cropped or loop.extent == size) then
      subscripts[i] = { index = loop.index }
    else
      subscripts[i] = { index = axes.stretch(x, size, loop) }
    end
  end
  return subscripts
end

return axes
