-- The reference target's skeleton for recurrences: one step as it was traced, or differentiated.
local Definition = require "skeletons.definition"
local definition_indexed = require "skeletons.definition_indexed"
local program = require "recurrence.program"

local VARIES = Definition.ROW | Definition.COLUMN

--- An array with a `wick_slot_list` of loops for each operand.
---@param r Recurrence
---@param ... Track
---@return string
local function track_list(r, ...)
  local entries = {}
  for i, track in ipairs { ... } do
    local loops = {}
    for slot, loop in ipairs(track.loops) do
      loops[slot] = loop == r.row and -1 or loop.position - 1
    end
    entries[i] = ("{%d, %s}"):format(#loops, Definition.list(loops))
  end
  return ("(const wick_slot_list[]){%s}"):format(table.concat(entries, ", "))
end

---@type Emit
return function(unit, kernel, symbol)
  local form, r, inputs = kernel.form, kernel.programs.recurrence, #kernel.inputs
  local plain = { form = form, roots = {}, loops = {}, members = {}, places = {} }
  local leaves, sources = { [r.previous] = { kind = "STATE", index = 0, varies = VARIES } }, {}
  for i, track in ipairs { table.unpack(r.tracks, inputs + 1) } do
    plain.roots[i], plain.loops[i] = track.value, form.loops
    sources[i] = track.source and track.source.position - 1
  end
  local gradients = r.adjoint and kernel.op.gradient.results or {}
  if r.adjoint then leaves[r.adjoint] = { kind = "STATE", index = 1, varies = VARIES } end
  local whole = setmetatable({ differentiated = gradients }, { __index = form }) --[[@as Form]]
  local definition, indexing = definition_indexed.begin(unit, whole, plain, leaves)
  local function place(node) return definition:place({ node })[1] end
  local recurring = ("{%d, %d, %d, %d, %s, %s, %s, %d}"):format(
    r.steps.position - 1,
    place(r.tracks[r.state.position].access.node),
    place(r.next),
    program.carried(r).operand.position - inputs - 1,
    track_list(r, table.unpack(r.tracks, inputs + 1)),
    track_list(r, table.unpack(r.tracks, 1, inputs)),
    Definition.list(sources),
    r.adjoint and place(r.tracks[#gradients].access.node) or -1
  )
  local fields = ("%s .recurring = &(const wick_recurring)%s,"):format(indexing, recurring)
  return definition:define(plain.roots, fields, symbol, kernel.title)
end
