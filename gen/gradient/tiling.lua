-- The part of a gradient that has a term for each query and key is worked out a tile at a time. It
-- is derived for all of them, which is its definition, and this copies it into forms for one tile.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local arithmetic = require "indexed.arithmetic"
local bounds = require "attention.bounds"
local copy = require "indexed.copy"
local transpose = require "gradient.transpose"
local with_cheap_options = require "gradient.options"

local CALL = Graph.rate.CALL

--- A loop of which a tile has some steps.
---@class TiledLoop
---@field number integer
---@field size Node
---@field first Node
---@field count Node
---@field reach "ONE"|"SIDE"|"ANY" as in a `wick_tiled_loop`
---@field inner TiledLoop? if the source's loop is split, as heads are into groups

--- Which elements of an axis a tile has: one for each step of a loop.
---@class TileSpan
---@field loop TiledLoop
---@field inner TiledLoop? each is then that one of a run of as many as this has steps
---@field index Node the counter within the tile
---@field extent Node of the whole axis, at least

---@class Shaped
---@field whole Shaped? of a slice: the tensor that it is a tile's view of
---@field spans table<integer, TileSpan>? of a slice, by slot
---@field partial Contribution? of a tensor that is only made for a tile: its terms
---@field twin Shaped? of that: the same for one tile
---@field tiling Tiling? of one that tiles add to

---@class Form
---@field tile_values Node[][]? the `first` and `count` of each loop, which all tilings share
---@field slice_count integer?

---@class Tiling
---@field form Form
---@field name string
---@field loops TiledLoop[] outermost first
---@field of table<Loop, TiledLoop>
---@field group Group? whose axes are tiled too
---@field query Loop?
---@field key Loop
---@field first_key Node of those that a tile's queries can see
---@field end_key Node
---@field earliest Shaped? what should be worked out before all else that tiles read
---@field slices Shaped[]
---@field known table<string, Shaped> the same, by what tells them apart
---@field clamped table<Node, boolean> the sizes of the axes that data picks from
local Tiling = {}
Tiling.__index = Tiling

---@param size Node
---@param reach string
---@return TiledLoop
function Tiling:add_loop(size, reach)
  local whole, number = self.form.whole, #self.loops + 1
  whole.tile_values = whole.tile_values or {}
  whole.tile_values[number] = whole.tile_values[number]
    or { whole:new_value("first"), whole:new_value("count") }
  local first, count = table.unpack(whole.tile_values[number])
  self.loops[number] = { number = number, size = size, first = first, count = count, reach = reach }
  return self.loops[number]
end

--- Adds a loop that is neither the queries nor the keys. One that some nodes divide, as in
--- `h // group`, is split, and a tile has one head of each group.
---@param loop Loop
---@param nodes Node[]
function Tiling:add_outer(loop, nodes)
  local size, divisor = assert(Form.length(loop)), nil
  for _, node in ipairs(nodes) do
    local divides = node.op == "floor_div" and node.args[1] == loop.index
    divisor = divisor or divides and node.args[2].rate <= CALL and node.args[2]
  end
  local count = divisor and size.graph:node("floor_div", size.type, { size, P.max(divisor, 1) })
  self.of[loop] = self:add_loop(count or size, "ANY")
  if not divisor then return end
  local message = "its gradient needs {} to be a multiple of {}"
  self.form:check(P.eq(count * divisor, size), message, { size, divisor })
  self.of[loop].inner = self:add_loop(divisor, "ONE")
end

--- Finds the keys that any of a tile's queries can see, as far as indices and parameters tell.
---@param own Softmax
function Tiling:find_bounds(own)
  local zero = P.constant(self.form.graph, own.length.type, 0)
  local function least(length) -- any that data gives has been checked
    local choice, yes, no = table.unpack(length.args)
    local is_chosen = length.op == "select" and choice.rate <= CALL
    return is_chosen and P.select(choice, least(yes), least(no))
      or length.rate <= CALL and length
      or zero
  end
  local given = { [own.length] = { least(own.length), own.key.extent } }
  local queries = self.of[self.query]
  if queries then given[self.query.index] = { queries.first, queries.first + queries.count - 1 } end
  local first, last = bounds.of(own)
  local ranges = arithmetic.ranges(self.form, { first, last }, given)
  self.first_key = ranges[first] and ranges[first][1] or zero
  self.end_key = ranges[last] and ranges[last][2] or own.key.extent
end

--- The queries are the last of the rows that share their values.
---@param site Site
---@param rows Loop[]
---@param own Softmax
---@return Tiling
function Tiling.new(site, rows, own)
  local form = site.form
  local self = { form = form, loops = {}, of = {}, slices = {}, known = {}, clamped = {} }
  local nodes, groups = form:reach({ own.score, own.value }, true), {}
  setmetatable(self, Tiling).key = own.key
  for _, loop in ipairs(site.loops) do
    groups[#groups + 1] = loop.group
  end
  for _, loop in ipairs(rows) do
    self.query = loop.index and loop.rate & (own.value and own.value.rate or 0) == 0 and loop
      or self.query
  end
  for _, loop in ipairs(rows) do
    if loop.index and loop ~= self.query then self:add_outer(loop, nodes) end
  end
  for _, loop in ipairs(self.query and { self.query, own.key } or { own.key }) do
    self.of[loop] = self:add_loop(assert(Form.length(loop)), "SIDE")
  end
  self.name, self.group = "tiling " .. #form.whole.tensors, not groups[2] and groups[1] or nil
  self:find_bounds(own)
  return self
end

--- A tile's view of a tensor, whose sizes are those of a shape from `Tiling:narrow`.
---@param x Shaped
---@param shape Shaped
---@return Shaped
function Tiling:slice(x, shape)
  local key, slots = { x.name }, {}
  for i, slot in ipairs(x.slots) do
    local span = shape.spans[i]
    slots[i] = span and shape.slots[i] or slot
    key[i + 1] = span and ("%d:%d"):format((span.inner or span.loop).number, slots[i].extent.id)
      or "-"
  end
  local name = table.concat(key, " ")
  if not self.known[name] then
    local whole = self.form.whole
    whole.slice_count = (whole.slice_count or 0) + 1
    local slice = { name = ("%s, tile %d"):format(x.name, whole.slice_count), updates = {} }
    slice.whole, slice.slots, slice.spans = x, slots, shape.spans
    slice.dtype = x.form and x.form.result.type or x.dtype
    self.known[name], self.slices[#self.slices + 1] = slice, slice
  end
  return self.known[name]
end

--- A subscript that data chooses for a hidden key may be anything. The softmax itself has refused
--- any other that is out of range.
---@param index Node
---@param size Node
---@return Node
function Tiling:clamp(index, size)
  if not self.clamped[size] then self.end_key = P.select(P.eq(size, 0), 0, self.end_key) end
  self.clamped[size] = true
  return P.max(P.min(index, size - 1), 0)
end

--- Changes an access's subscripts for those within a tile, and gives the shape that they are for.
--- An axis of size 1 that is stretched repeats for a reader, and stays as it is for a writer.
---@param access table
---@param spans table<Node, TileSpan> by the subscript in the whole tensor
---@param is_written boolean?
---@return Shaped
function Tiling:narrow(access, spans, is_written)
  local x, is_guarded = access.operand, false
  local shape = { name = x.name, slots = { table.unpack(x.slots) }, spans = {}, dtype = x.dtype }
  for i, subscript in ipairs(access.padding and access.subscripts or {}) do
    local index = Form.unstretched(subscript.index, x.slots[i].extent)
    is_guarded = is_guarded or index ~= nil and (index == subscript.index or not spans[index])
  end
  if is_guarded then return shape end
  for i, subscript in ipairs(access.subscripts) do
    local size = x.slots[i].extent
    local index = Form.unstretched(subscript.index, size)
    local span, is_stretched = spans[index], index ~= subscript.index
    if span then
      local stays = is_stretched and is_written
      local count = stays and P.select(P.lt(1, size), span.loop.count, size) or span.loop.count
      shape.spans[i], shape.slots[i] = span, { extent = count }
      subscript.index = stays and Form.stretched(span.index, count) or span.index
      if not (is_stretched or size == span.extent) then
        local message = Form.title(x) .. " has shape {}, but an axis of size {} is read up to {}"
        self.form:check(P.le(span.extent, size), message, { x, size, span.extent })
      end
    elseif index and index.rate & Form.DATA ~= 0 then
      subscript.index = self:clamp(index, size)
    end
  end
  access.padding = nil -- it only stood for an input that is left out
  return shape
end

--- Notes what a tiled loop's counter, and any quotient of it, come to within a tile.
---@param from Loop
---@param own TiledLoop
---@param index Node
---@param given Given
---@param spans table<Node, TileSpan>
local function place(from, own, index, given, spans)
  local at, inner = index + own.first, own.inner
  given[from.index], spans[at] = at, { loop = own, index = index, extent = own.size }
  if not inner then return end
  local whole, args = at * inner.size + inner.first, { from.index, inner.size }
  given[from.index] = whole
  spans[whole] = { loop = own, inner = inner, index = index, extent = assert(Form.length(from)) }
  given[at.graph:node("floor_div", at.type, args)] = at
  given[at.graph:node("floor_mod", at.type, args)] = inner.first
end

--- A contribution's terms within one tile.
---@param c Contribution
---@return Contribution
function Tiling:enter(c)
  local form, given, spans = Form.beside(c.form), {}, {}
  local scope = { form = form, source = c.form, groups = {}, open = 0 }
  for _, from in ipairs(c.loops) do
    local own = from.rate & c.tiled ~= 0 and self.of[from]
    local extent = own and own.count or Form.length(from)
    scope.groups[from] = form:new_loop("loops", { extent = extent, group = from.group })
    if from.index then given[from.index] = scope.groups[from].index end
    if own then place(from, own, scope.groups[from].index, given, spans) end
  end
  function scope.read(_, access)
    local x = access.operand
    for _, subscript in ipairs(x.partial and access.subscripts or {}) do
      subscript.index = (spans[subscript.index] or subscript).index
    end
    access.operand = x.partial and self:twin_of(x) or self:slice(x, self:narrow(access, spans))
  end
  local inner = copy.nodes(scope, given)
  local access = { subscripts = {}, padding = c.access.padding, is_cropped = c.access.is_cropped }
  for i, subscript in ipairs(c.access.subscripts) do
    access.subscripts[i] =
      { index = subscript.index and inner(subscript.index), loop = scope.groups[subscript.loop] }
  end
  access.operand = c.access.operand
  access.operand = self:narrow(access, spans, true)
  local value = with_cheap_options(inner(c.value))
  return { form = form, loops = form.loops, access = access, value = value }
end

--- A partial tensor for one tile. It lacks the terms of other tiles, which follow the same way.
---@param x Shaped
---@return Shaped
function Tiling:twin_of(x)
  local c = assert(x.partial)
  if not x.twin then
    x.twin = assert(transpose.gather(self:enter(c), x.dtype))
    x.twin.is_kept = #c.loops == #x.slots
  end
  return x.twin
end

--- What a tile adds for a contribution. If they can be, its terms are summed first, so that each
--- element is added to once.
---@param c Contribution
---@return Contribution
function Tiling:terms(c)
  local own, both = self:enter(c), Form.rate_of { self.key, self.query }
  local shape, subscripts = own.access.operand, own.access.subscripts
  local is_summed = #subscripts < #c.loops or c.tiled & both == both
  for i, subscript in ipairs(subscripts) do
    local index = Form.unstretched(subscript.index, shape.slots[i].extent)
    is_summed = is_summed and (not index or index.op == "index" and not own.access.padding)
  end
  if not is_summed then return own end
  local form, t = Form.beside(c.form, shape.slots), c.value.type
  local at = Form.at(form.loops)
  local value = form:read_at(transpose.total(form.whole, shape, { own }, t), at).node
  local access = { operand = shape, subscripts = at, is_cropped = true }
  return { form = form, loops = form.loops, access = access, value = value }
end

return Tiling
