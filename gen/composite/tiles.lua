-- The parts of a gradient that run for each tile of queries by keys. They reach all other tensors
-- through slices, so they and their temporaries are consecutive, after everything that they read.
local Form = require "indexed.form"
local P = require "ir.primitives"
local rule = require "indexed.rule"
local types = require "ir.types"

---@class Tiling
---@field parts integer[]? how many of the cut's come before its own, and up to its last
---@field temporaries integer[] likewise

---@class Shaped
---@field is_tiled boolean? a temporary of one tile
---@field held Shaped? of a slice: the input or the temporary that has its elements
---@field stand_in Temporary? of a slice: a zero, for when that is left out

---@class Cut
---@field tilings Tiling[]
---@field is_in_tile boolean? the parts that it is adding are a tiling's
---@field optional table<string, boolean> the inputs that may be left out

local tiles = {}

--- Eight bytes of zeros.
---@param cut Cut
---@return Temporary
local function zero_of(cut)
  local form = Form.beside(cut.whole)
  form.result = P.constant(form.graph, types.named.i64, 0)
  form.results = { form.result }
  local zero, is_new = cut:temporary({ form }, "zero")
  if is_new then cut:finish(form, zero) end
  return zero
end

--- Adds a tiling's parts to a cut, unless it has them.
---@param cut Cut
---@param tiling Tiling
---@param tensors { keep: function, update: function }
function tiles.cut(cut, tiling, tensors)
  if tiling.parts then return end
  tiling.parts = {}
  if tiling.earliest.form then tensors.keep(cut, tiling.earliest) end
  for _, slice in ipairs(tiling.slices) do
    local x = assert(slice.whole)
    slice.held = x.form and tensors.keep(cut, x) or x
    slice.stand_in = cut.optional[x.name] and zero_of(cut) or nil
  end
  local known, parts, temporaries = cut.known, #cut.parts, #cut.temporaries
  cut.known, cut.is_in_tile = {}, true
  for _, slice in ipairs(tiling.slices) do
    slice.number, slice.writers, slice.like_slots = #cut.temporaries + 1, {}, {}
    cut.temporaries[slice.number] = slice
  end
  for _, slice in ipairs(tiling.slices) do
    tensors.update(cut, slice.updates, slice)
  end
  for number = temporaries + 1, #cut.temporaries do
    cut.temporaries[number].is_tiled = true
  end
  tiling.parts, tiling.temporaries = { parts, #cut.parts }, { temporaries, #cut.temporaries }
  cut.known, cut.is_in_tile, cut.tilings[#cut.tilings + 1] = known, false, tiling
  for _, node in ipairs { tiling.first_key, tiling.end_key } do
    cut.whole:value(node)
  end
  for _, loop in ipairs(tiling.loops) do
    cut.whole:value(loop.size)
  end
end

--- A pointer to a temporary's `wick_slice`, if it is one.
---@param x Temporary
---@param number_of fun(x: Shaped): integer
---@return string
function tiles.slice_entry(x, number_of)
  if not x.held then return "NULL" end
  local loops, inner = { 0 }, { 0 }
  for slot in ipairs(x.slots) do
    local span = x.spans[slot]
    loops[slot] = span and span.loop.number - 1 or -1
    inner[slot] = span and span.inner and span.inner.number - 1 or -1
  end
  return ("&(const wick_slice){%d, %d, {%s}, {%s}}"):format(
    number_of(x.held),
    number_of(x.stand_in or x.held --[[@as Shaped]]),
    table.concat(loops, ", "),
    table.concat(inner, ", ")
  )
end

--- A `wick_tiling`.
---@param form Form
---@param tiling Tiling
---@return string
function tiles.entry(form, tiling)
  local loops, groups = {}, tiling.group and 1 << tiling.group.id or 0
  for i, loop in ipairs(tiling.loops) do
    local places = { form:value(loop.size), form:value(loop.first), form:value(loop.count) }
    loops[i] = ("{%s, WICK_REACHES_%s}"):format(table.concat(places, ", "), loop.reach)
  end
  for _, slice in ipairs(tiling.group and tiling.slices or {}) do
    for _, slot in ipairs(slice.slots) do
      groups = groups | (slot.group and 1 << slot.group.id or 0)
    end
  end
  return ("{{%s}, {%s}, %d, 0x%x, {%d, %d}, %s}"):format(
    table.concat(tiling.parts, ", "),
    table.concat(tiling.temporaries, ", "),
    tiling.group and tiling.group.id or -1,
    groups,
    form:value(tiling.first_key),
    form:value(tiling.end_key),
    rule.array("wick_tiled_loop", loops)
  )
end

return tiles
