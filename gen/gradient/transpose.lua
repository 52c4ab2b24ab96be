-- Summing what reaches a tensor's accesses into its gradient. If the loops can be solved for an
-- element's subscripts, each element gathers its terms: so a convolution's gradients are
-- convolutions. Otherwise the terms are scattered, by an update.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Value = require "language.value"
local axes = require "indexed.axes"
local calls = require "indexed.calls"
local copy = require "indexed.copy"
local formula = require "indexed.formula"
local rows = require "ir.rows"
local types = require "ir.types"

local CALL = Graph.rate.CALL

---@class Shaped
---@field contributions Contribution[]? of a gradient: its plain definition
---@field is_derivative boolean? it is made for a gradient, from tensors that have been checked
---@field is_gradient boolean? an input that is a result's gradient, and so has that one's slots

---@class Form
---@field is_summed boolean? of an op on rows: a row is the axes that its result has only one of
---@field is_fitted boolean? it only pads or crops a tensor, whose sizes are as a rule the same
---@field differentiated Shaped[]? the results of the op that this is the backward op of

--- The loops of a contribution, as they are changed for others.
---@class Change
---@field c Contribution
---@field free Coordinate[] those that nothing has settled yet
---@field given Given
---@field seed Access? the gradient, if the contribution is that times a `factor`
---@field factor Node?
---@field solved integer the rates of the loops that are now quotients, and so may be out of range
---@field guards (fun(inner: fun(node: Node): Node): Node)[] where a point is one of the loops' own
---@field used integer the rates of those that the quotients are made from

local transpose = {}

--- Removes the free loop that has a counter, or is a group's.
---@param change Change
---@param key Node|Coordinate?
---@return Coordinate?
local function take(change, key)
  for i, loop in ipairs(change.free) do
    if loop == key or key and loop.index == key then return table.remove(change.free, i) end
  end
  return nil
end

--- How far a node moves with each step of a counter, if it is linear in that.
---@param node Node
---@param counter Node
---@return Node?
local function slope_of(node, counter)
  local a, b = table.unpack(node.args)
  if node == counter then return P.constant(node.graph, node.type, 1) end
  local is_first = b and a.rate & counter.rate ~= 0
  local own, other = is_first and a or b, is_first and b or a
  local slope = b and other.rate & counter.rate == 0 and slope_of(own, counter)
  if not slope then return nil end
  if node.op == "mul" then return other.rate <= CALL and slope * other or nil end
  if node.op == "sub" then return is_first and slope or P.neg(slope) end
  return node.op == "add" and slope or nil
end

--- Whether a node needs a counter, other than by way of the nodes that are loops themselves now.
---@param change Change
---@param root Node
---@param counter Node
---@param barrier Node
---@return boolean
local function needs(change, root, counter, barrier)
  local form = change.c.form
  if root == barrier or root.rate & counter.rate == 0 then return false end
  if root == counter or form.fold_of[root] then return true end
  local args = { table.unpack(root.args) }
  for _, subscript in ipairs(form.access_of[root] and form.access_of[root].subscripts or {}) do
    args[#args + 1] = subscript.index
  end
  for _, arg in ipairs(args) do
    if needs(change, arg, counter, barrier) then return true end
  end
  return false
end

--- Settles a loop that only the gradient's own subscripts have, so that a sum has a value. Where no
--- whole number in its range does that, the gradient reads as a padding of zero.
---@param change Change
---@param sum Node
---@param barrier Node the subscript that has the sum
---@param value fun(inner: fun(node: Node): Node): Node
---@return boolean
local function solve(change, sum, barrier, value)
  local seed, form = change.seed, change.c.form
  if not (seed and change.factor) or sum.rate & change.solved ~= 0 then return false end
  for slot, subscript in ipairs(seed.subscripts) do
    local counter = subscript.index or sum
    local is_own = counter.op == "index" and counter.rate & sum.rate & ~change.used ~= 0
    local slope = is_own and slope_of(sum, counter)
    local loop = slope
      and not needs(change, change.factor, counter, barrier)
      and take(change, counter)
    if loop and slope and loop.extent == seed.operand.slots[slot].extent then
      local zero = P.constant(form.graph, slope.type, 0)
      local rest = Graph.rewriter(function(node) return node == counter and zero or nil end)(sum)
      if slope.op ~= "constant" then
        form:check(P.ne(slope, 0), "a step of {} has no gradient", { slope })
      end
      change.solved, change.used = change.solved | counter.rate, change.used | rest.rate
      change.given[counter] = function(inner)
        local distance = value(inner) - inner(rest)
        if slope.op == "constant" and math.abs(slope.attr) == 1 then return distance * slope end
        return form.graph:node("exact_div", slope.type, { distance, slope })
      end
      return true
    end
    change.free[#change.free + 1] = loop or nil
  end
  return false
end

--- Loops over the elements that a transposed convolution reads, rather than over its outputs.
---@param change Change
---@param access Access?
local function undo_quotients(change, access)
  if not (access and access.padding) then return end
  for slot, subscript in ipairs(access.subscripts) do
    local node = subscript.index
    local sum, divisor = table.unpack(node and node.op == "exact_div" and node.args or {})
    if
      node
      and sum
      and divisor.rate <= CALL
      and solve(change, sum, node, function(inner) return inner(node) * divisor end)
    then
      change.free[#change.free + 1] = { index = node, extent = access.operand.slots[slot].extent }
    end
  end
end

--- Splits each loop that the subscripts divide, as in `o // per_group`, if nothing is left over.
---@param change Change
local function split_loops(change)
  local roots = {}
  for _, subscript in ipairs(change.c.access.subscripts) do
    roots[#roots + 1] = subscript.index
  end
  for _, node in ipairs(Graph.order(roots)) do
    local counter, divisor = table.unpack(node.args)
    local loop = (node.op == "floor_div" or node.op == "floor_mod") and take(change, counter)
    local extent = loop and loop.extent
    local a, b = table.unpack(extent and extent.op == "mul" and extent.args or {})
    local count = loop
      and (
        extent == divisor and P.constant(node.graph, node.type, 1)
        or a == divisor and b
        or b == divisor and a
      )
    if count then
      local quotient, rest =
        node.graph:node("floor_div", node.type, node.args),
        node.graph:node("floor_mod", node.type, node.args)
      table.insert(change.free, 1, { index = rest, extent = divisor })
      table.insert(change.free, 1, { index = quotient, extent = count })
      change.given[counter] = function(inner) return inner(quotient) * divisor + inner(rest) end
    elseif loop then
      table.insert(change.free, loop)
    end
  end
end

--- Settles the loops of a subscript `outer * n + inner`, where the inner one has n steps.
---@param change Change
---@param node Node
---@param at Node the counter that stands for it
---@return Node? extent
local function settle_digits(change, node, at)
  for _, inner in ipairs(node.op == "add" and change.free or {}) do
    for _, outer in ipairs(inner.index and change.free or {}) do
      local scaled = outer.index and outer ~= inner and outer.index * inner.extent
      if scaled and (node == scaled + inner.index or node == inner.index + scaled) then
        take(change, inner)
        take(change, outer)
        change.given[outer.index] = at.graph:node("floor_div", at.type, { at, inner.extent })
        change.given[inner.index] = at.graph:node("floor_mod", at.type, { at, inner.extent })
        return outer.extent * inner.extent
      end
    end
  end
  return nil
end

--- Settles the two loops of a window that slides, as a pool's does. An element is in only a few
--- windows, which a new loop counts back from the last; its tap in each of them follows.
---@param change Change
---@param node Node
---@param at Node the counter that stands for it
---@return boolean
local function settle_window(change, node, at)
  local form, found = change.c.form, {}
  for _, loop in ipairs(change.free) do
    found[#found + 1] = loop.rate and loop.index and node.rate & loop.rate ~= 0 and loop or nil
  end
  local row, tap = table.unpack(found)
  if #found ~= 2 or node.rate & ~CALL ~= row.rate | tap.rate or tap.rate & Form.WINDOW == 0 then
    return false
  end
  local step, gap = slope_of(node, row.index), slope_of(node, tap.index)
  if not (step and gap) or step.op == "constant" and step.attr <= 0 then return false end
  form:check(P.lt(0, step) & P.ne(gap, 0), "steps of {} and {} have no gradient", { step, gap })
  local function divided(a, b) return form.graph:node("floor_div", a.type, { a, b }) end
  local zero, reach = P.constant(form.graph, at.type, 0), (P.max(tap.extent, 1) - 1) * gap
  local distance = at
    - Graph.rewriter(function(each) return each.op == "index" and zero or nil end)(node)
  local back = { index = form.graph:node("index", at.type, {}, "back " .. node.id, row.rate) }
  back.extent = P.min(divided(P.abs(reach), step) + 1, P.max(row.extent, 0))
  local function point(inner)
    local own = P.min(divided(distance - P.min(reach, 0), step), row.extent - 1) - inner(back.index)
    local rest = distance - own * step
    return own, divided(rest, gap), rest
  end
  take(change, row)
  take(change, tap)
  table.insert(change.free, back)
  change.given[row.index] = function(inner) return P.max((point(inner)), 0) end
  change.given[tap.index] = function(inner)
    return P.max(P.min((select(2, point(inner))), tap.extent - 1), 0)
  end
  table.insert(change.guards, function(inner)
    local own, own_tap, rest = point(inner)
    return P.le(0, own) & P.le(0, own_tap) & P.lt(own_tap, tap.extent) & P.eq(own_tap * gap, rest)
  end)
  return true
end

---@param c Contribution
---@return Change
local function begin_change(c)
  local change =
    { c = c, free = { table.unpack(c.loops) }, given = {}, guards = {}, solved = 0, used = 0 }
  local a, b = table.unpack(c.value.op == "mul" and c.value.args or {})
  change.factor = c.seed and (a == c.seed and b or b == c.seed and a) or nil
  change.seed = change.factor and formula.access_of(c.form, c.seed --[[@as Node]])
  split_loops(change)
  undo_quotients(change, c.access)
  undo_quotients(change, change.factor and formula.access_of(c.form, change.factor))
  return change
end

--- A contribution as a tensor whose elements gather their terms, if they can. Its slots are as long
--- as the loops that they stand for.
---@param c Contribution
---@param dtype Type
---@return Shaped?
function transpose.gather(c, dtype)
  local change, form = begin_change(c), Form.beside(c.form)
  local scope = { form = form, source = c.form, groups = {}, open = 0 }
  for i, subscript in ipairs(c.access.subscripts) do
    local size = c.access.operand.slots[i].extent
    local node, own =
      Form.unstretched(subscript.index, size), form:new_loop("loops", c.access.operand.slots[i])
    local loop = take(change, node or subscript.loop)
    if loop and loop.group then
      if c.access.is_cropped and loop.group ~= own.group then return nil end
      scope.groups[loop], own.group = own, loop.group
    elseif node then
      own.extent = loop and Form.length(loop)
        or settle_digits(change, node, own.index)
        or solve(change, node, node, function() return own.index end) and size
        or settle_window(change, node, own.index) and size
        or nil
      if not own.extent then return nil end
      change.given[node] = own.index
    else
      return nil
    end
  end
  function scope.read(_, access, node)
    if change.solved ~= 0 and node == change.seed.node then
      access.padding = P.convert(P.constant(form.graph, node.type.compute, 0), node.type)
    end
  end
  local inside, window = scope, nil
  if change.free[1] then
    inside, window = copy.open(scope, change.free, change.given)
  end
  local inner = copy.nodes(inside, change.given)
  local value = inner(c.value)
  for _, guard in ipairs(change.guards) do
    value = P.select(guard(inner), value, 0)
  end
  return calls.tensor(
    "gradient",
    form,
    P.convert(window and form:sum(window, value) or value, dtype),
    dtype
  )
end

--- Adds a contribution to a tensor that terms are scattered into, which is made if need be.
---@param c Contribution
---@param x Shaped
---@param known table<string, Shaped> by their groups
---@return Shaped? a new one
local function scatter(c, x, known)
  local tiling = c.tiling
  c = tiling and tiling:terms(c) or c
  local source, access, t = c.form, c.access, c.value.type
  local slots, subscripts, key, value = {}, {}, {}, c.value
  for i, slot in ipairs(x.slots) do
    local subscript = access.subscripts[i]
    slots[i] = slot.group and not access.is_cropped and subscript.loop or slot
    key[i], subscripts[i] = slot.group and slots[i].group.id or "-", subscript
    if subscript.index and access.padding then
      local is_inside = Form.is_inside(access, i)
      subscripts[i], value =
        { index = P.select(is_inside, subscript.index, 0) }, P.select(is_inside, value, 0)
    end
  end
  key[#key + 1] = tiling and tiling.name
  local sums, made = known[table.concat(key, " ")], nil
  if not sums then
    made = calls.tensor("gradient", Form.beside(source, slots), P.constant(source.graph, t, 0), t)
    made.updates, made.like, sums, known[table.concat(key, " ")] = {}, x.position and x, made, made
    made.tiling = tiling
  end
  sums = tiling and tiling:slice(sums, access.operand) or sums
  local old = source:read_at(
    { name = "old " .. sums.name, slots = sums.slots, dtype = t },
    subscripts,
    nil,
    true
  )
  table.insert(sums.updates, copy.extract(source, c.loops, old.node + value))
  return made
end

--- A gradient summed over the axes along which its tensor was broadcast, if there may be any.
---@param part Shaped
---@param x Shaped
---@param access Access?
---@return Shaped
local function unbroadcast(part, x, access)
  local slots, differs = {}, false
  for i, slot in ipairs(x.slots) do
    local index = access and access.subscripts[i].index
    slots[i] = (slot.group or Form.unstretched(index, slot.extent) ~= index) and slot
      or part.slots[i]
    differs = differs
      or slots[i].group ~= part.slots[i].group
      or slots[i].extent ~= part.slots[i].extent
  end
  if not differs then return part end
  local form = Form.beside(part.form, part.slots)
  form.results, form.is_summed = { form:read_at(part, Form.at(form.loops)).node }, true
  form.rows = rows.total("sum", P.operand(form.graph, part.dtype, 1))
  return calls.tensor("gradient", form, form.rows, part.dtype, slots)
end

--- A gradient with just its tensor's sizes, where its loops' are not known to be those.
---@param part Shaped
---@param x Shaped
---@return Shaped
local function fitted(part, x)
  local form, differs = Form.beside(part.form, x.slots), false
  for i, slot in ipairs(x.slots) do
    differs = differs or slot.extent ~= part.slots[i].extent
  end
  if not differs then return part end
  form.is_fitted = true
  local zero = P.constant(form.graph, part.dtype.compute, 0)
  return calls.tensor(
    "gradient",
    form,
    form:read_at(part, Form.at(form.loops), zero).node,
    part.dtype
  )
end

--- The tensor that a contribution only reads, element for element, if it has x's slots.
---@param c Contribution
---@param x Shaped
---@return Shaped?
local function read_by(c, x)
  local access = c.form.access_of[c.value.op == "convert" and c.value.args[1] or c.value]
  if not (access and #c.loops == #x.slots and #access.subscripts == #x.slots) then return nil end
  for i, loop in ipairs(c.loops) do
    for _, each in ipairs { access, c.access } do
      local slot, subscript = each.operand.slots[i], each.subscripts[i]
      local fits = slot.extent == loop.extent
        and slot.group == loop.group
        and (subscript.loop == loop or loop.index and subscript.index == loop.index)
      if not fits then return nil end
    end
  end
  return access.operand
end

--- A tensor's gradient. A single product is rounded as it is stored, and needs no further pass.
---@param whole Form
---@param x Shaped
---@param contributions Contribution[]
---@param dtype Type
---@return Shaped
function transpose.total(whole, x, contributions, dtype)
  local is_alone, t = #contributions == 1, dtype.is_float and dtype.compute or types.named.f32
  local same = is_alone and x.form and not contributions[1].tiling and read_by(contributions[1], x)
  if same then return same end
  local form, known, total = Form.beside(whole, x.slots), {}, nil
  for _, c in ipairs(contributions) do
    local gathered = not c.tiling and transpose.gather(c, t) or nil
    local part = gathered or scatter(c, x, known)
    local summed = part and unbroadcast(part, x, gathered and c.access)
    if is_alone and gathered and summed == gathered then
      gathered.dtype = dtype
      summed = calls.rounded(gathered)
    end
    local value = summed and P.convert(form:read_at(fitted(summed, x), Form.at(form.loops)).node, t)
    total = total and value and total + value or total or value
  end
  local gradient =
    calls.tensor("gradient", form, P.convert(total or P.constant(whole.graph, t, 0), dtype), dtype)
  gradient.contributions = contributions
  return gradient
end

--- An input's gradient from a tensor that a template gives for it, summed to the input's shape. The
--- derived one is still its definition, so that `wick check` compares the two.
---@param derived Shaped
---@param declared Shaped
---@param x Shaped
---@return Shaped
function transpose.in_place_of(derived, declared, x)
  local whole = derived.form.whole
  local form, outer = Form.beside(whole, declared.slots), Value.current.form
  Value.current.form = form
  local access = { operand = x, subscripts = axes.subscripts(x, x.slots, form.loops) }
  Value.current.form = outer
  local value = P.convert(form:read_at(declared, Form.at(form.loops)).node, x.dtype.compute)
  local c = { form = form, loops = form.loops, access = access, value = value }
  local gradient = transpose.total(whole, x, { c }, x.dtype)
  gradient.contributions = derived.contributions
  return gradient
end

return transpose
