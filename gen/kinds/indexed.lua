-- Indexed ops: a rule for the output's shape, and each element as a function of its indices.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local count_operations = require "ir.operations"
local cuda = require "indexed.cuda"
local diagnostic = require "language.diagnostic"
local find_cliff = require "indexed.cliffs"
local folding = require "indexed.folding"
local gather = require "indexed.gather"
local invariants = require "indexed.invariants"
local lower = require "lower.lower"
local map = require "skeletons.map"
local nests = require "indexed.nest"
local rule = require "indexed.rule"
local scalar = require "indexed.scalar"
local trace = require "language.trace"
local trace_forms = require "indexed.trace"
local types = require "ir.types"
local vector = require "indexed.vector"

---@class Kernel
---@field form Form of an indexed op
---@field nest Nest
---@field cliff Cliff? of its own, or of one of its parts
---@field is_only_tiled boolean? its window has a group, which no general kernel can run through
---@field wide (Kernel|false)? for the form of that name

local indexed = { reference = require("skeletons.definition_indexed").emit }

--- Modules whose `recognise(op, kernels)` may give a traced op another kind, and says so.
local recognisers = { "kinds.attention", "kinds.composite", "kinds.tile", "kinds.pairwise" }

local fields = {
  family = "string",
  optional = "table",
  keywords = "table",
  in_place = "string",
  planner = "string",
  derivative = "function",
}

---@param spec table
---@return Op
function indexed.declare(spec)
  local op = Op.declare("indexed", fields, spec)
  if spec.planner and not op.place.source.is_builtin then
    diagnostic.fail("only a built-in op can have a planner, as that is part of the library")
  end
  op.family, op.takes_tensors = spec.family, true
  return op
end

--- The input that the output may be: the one that it updates, or one that the op names, and reads
--- only within the row that it is writing.
---@param kernel Kernel
---@return Shaped?
local function overwritten(kernel)
  local form, name, found = kernel.form, kernel.op.spec.in_place, nil
  for _, access in ipairs(kernel.nest.accesses) do
    local operand = access.operand
    if operand == form.updated then return nil end
    local stays = #operand.slots == #form.loops and not access.is_index and not form.updated
    stays = stays and #form.loops > 0
    for slot = 1, #form.loops - 1 do
      stays = stays and access.loops[slot] == form.loops[slot]
    end
    if operand.name == name then
      found = found ~= false and stays and form.loops[#form.loops].index and operand or false
    end
  end
  if name and not found then
    diagnostic.fail(
      ("in_place names '%s', but a row of the output must read only that input's same row"):format(
        name
      ),
      nil,
      kernel.op.place
    )
  end
  return form.updated or found or nil
end

--- Divides the work of a kernel that runs as one loop nest.
---@param kernel Kernel
function indexed.divide(kernel)
  local form = kernel.form
  for _, slots in ipairs { form.loops, form.operands[#form.operands].slots } do
    rule.slots(form, slots)
  end
  if kernel.is_only_tiled then return end
  kernel.nest = nests.of(form)
  kernel.nest.overwritten = overwritten(kernel)
  rule.taps(kernel.nest)
  if form.wide then
    local own = { form = form.wide, nest = nests.of(form.wide), wide = false }
    own.nest.overwritten = kernel.nest.overwritten
    kernel.wide = setmetatable(own, { __index = kernel })
  end
end

--- Gives a GPU what places are left among the values, once every nest has those that it needs.
---@param kernel Kernel
function indexed.settle(kernel)
  if kernel.nest then invariants.find(kernel.nest) end
  if kernel.wide then invariants.find(kernel.wide.nest) end
end

---@param op Op
---@return Kernel[]
function indexed.trace(op)
  local kernels = trace_forms(op)
  if #kernels == 0 then
    diagnostic.fail(op.name .. " returns nothing", "return its shape and its element", op.place)
  end
  trace.check_outputs(op, kernels)
  if op.spec.planner then
    op.kind, op.planner = "planned", op.spec.planner
    return trace.mark_requested(op, kernels)
  end
  if kernels[1].form.recurrence then return require("kinds.recurrence").adopt(op, kernels) end
  op.kind, op.planner = "indexed", kernels[1].form.updated and "update" or nil
  op.family = op.family or "indexed"
  for _, name in ipairs(recognisers) do
    if require(name).recognise(op, kernels) then break end
  end
  for _, kernel in ipairs((op.kind == "composite" or op.kind == "attention") and {} or kernels) do
    kernel.cliff = diagnostic.guard(function()
      indexed.divide(kernel)
      indexed.settle(kernel)
      return not kernel.formula and find_cliff(kernel, kernel.form) or nil
    end, kernel.context, op.place)
  end
  return kernels
end

--- A `wick_element_access`.
---@param access NestAccess
---@return string
function indexed.access_entry(access)
  local loops, chosen, computed = { 0 }, -1, 0
  for slot in ipairs(access.subscripts) do
    loops[slot] = access.loops[slot] and access.loops[slot].position - 1 or -1
    if access.indices[slot] then
      computed = computed + 1
      chosen = computed == 1 and access.indices[slot].rate & Form.DATA ~= 0 and slot - 1 or -1
    end
  end
  return ("{%d, %d, %s, %s, %s, %d, {%s}}"):format(
    access.operand.position - 1,
    access.type.bytes,
    access.padding ~= nil,
    access.is_cropped or false,
    access.is_index or false,
    chosen,
    table.concat(loops, ", ")
  )
end

--- Defines the table of a kernel that has no code of its own for its loops. Its `wick_index_nest`
--- has only what tells whether a call's operands cover them.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@param special string?
---@return Emitted
function indexed.outline(unit, kernel, symbol, special)
  local form, entries, seen = kernel.form, {}, {}
  for _, access in ipairs { form.destination, table.unpack(form:needed_accesses()) } do
    local own = setmetatable(
      { type = access.node.type, loops = {}, indices = {} },
      { __index = access }
    )
    for slot in ipairs(access.subscripts) do
      local loop = nests.stepping_loop(form, access, slot)
      own.loops[slot] = loop and loop.rate & Form.LOOPS ~= 0 and loop or nil
    end
    local entry = access.operand.position and indexed.access_entry(own --[[@as NestAccess]])
      or entries[1]
    entries[#entries + 1], seen[entry] = not seen[entry] and entry or nil, true
  end
  unit:include("indexed.h")
  local nest = ("static const wick_index_nest @ = {%s, %s, .updated = -1};\n"):format(
    rule.slots(form, form.loops),
    rule.array("wick_element_access", entries)
  )
  local table_text = "WICK_KERNEL const struct wick_indexed_leaves @ = {&%s, &%s, .special = %s};\n"
  local text =
    table_text:format(rule.emit(unit, form), unit:helper("outline", nest), special or "NULL")
  return { symbol = unit:define(symbol, text, kernel.title), table = "wick_indexed_leaves" }
end

--- A `wick_row_load`.
---@param load Load
---@return string
local function load_entry(load)
  return ("{%d, %d, %d, %s, %s, %s, %s}"):format(
    load.access and load.access.number or -1,
    load.leaf.type.bytes,
    load.slot and load.slot - 1 or -1,
    load.is_tabulated,
    load.is_counted or false,
    load.is_in_window,
    load.can_splat
  )
end

--- Places among the values, as an array that ends with -1.
---@param list integer[]
---@return string
local function places(list)
  return ("(const int8_t[]){%s%s-1}"):format(table.concat(list, ", "), list[1] and ", " or "")
end

--- Defines a `wick_index_nest`.
---@param unit Unit
---@param nest Nest
---@return string
local function describe(unit, nest)
  local form, accesses, loads, out = nest.form, {}, {}, Writer.new()
  for i, access in ipairs(nest.accesses) do
    accesses[i] = indexed.access_entry(access)
  end
  for i, load in ipairs(nest.loads) do
    loads[i] = load_entry(load)
  end
  out:line("static const wick_index_nest @ = {")
  out:line("%s,", rule.slots(form, form.loops))
  out:line("%s,", rule.array("wick_element_access", accesses))
  out:line("%s,", rule.array("wick_row_load", loads))
  out:line(".counted = 0x%x,", (nest.counted & Form.LOOPS) >> 1)
  out:line(".along = %d,", nest.along and nest.along.position - 1 or -1)
  out:line(".taps = %d,", rule.taps(nest))
  out:line(".line_taps = %d,", nest.window[1] and form:value(nest.window[#nest.window].count) or -1)
  out:line(".is_separable = %s,", nest.is_separable)
  out:line(".updated = %d,", form.updated and form.updated.position - 1 or -1)
  out:line(".overwritten = %d,", nest.overwritten and nest.overwritten.position - 1 or -1)
  out:line(".is_copy = %s,", nest.is_copy)
  out:line(".settings = %s,", places(nest.invariants.settings))
  out:line(".divisors = %s,", places(nest.invariants.divisor_list))
  out:line(".has_small_indices = %s,", invariants.emit_test(unit, nest))
  out:line(".placing_accesses = %d,", nest.placing_accesses)
  out:line(".placing_loops = 0x%x,", (nest.placing_loops & Form.LOOPS) >> 1)
  out:line(".is_atomic = %s,", cuda.is_atomic(nest))
  out:line(".points = %s,", scalar.points(unit, nest))
  out:line(".locate = %s,", scalar.locate(unit, nest))
  out:line(".copy_rows = %s,", scalar.copy_rows(unit, nest))
  out:line(".folding = %s,", folding.describe(unit, nest))
  out:line(".paddings = %s,", scalar.paddings(unit, nest))
  out:line("};")
  return unit:helper("nest", out:text())
end

--- The map that converts one type to another; or, for one type, that copies its bits.
---@param from Type
---@param to Type
---@return table as much of a Kernel as a map's skeleton reads
function indexed.conversion(from, to)
  if from == to then
    from = types.integer(from.bits)
    to = from
  end
  local x = P.operand(Graph.new(), from, 1)
  return { op = { inputs = { "x" } }, output_names = { "out" }, roots = { P.convert(x, to) } }
end

--- Like any `Emit`. A kind that recognises indexed ops may add a pointer to a table of its own.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@param special string?
---@return Emitted
function indexed.cpu(unit, kernel, symbol, special)
  local nest, members, cost = kernel.nest, {}, 16
  local operations
  local function set(name, value) members[#members + 1] = (".%s = %s"):format(name, value) end
  unit:include("indexed.h")
  if unit.target.bytes then
    cost = vector.bodies(unit, nest, set)
    if gather.suits(nest) then set("gather", gather.define(unit, nest)) end
    set("folding_body", folding.body(unit, nest) or "NULL")
  else
    operations = count_operations(lower(unit.target, nests.roots(nest.vector)))
    set("nest", "&" .. describe(unit, nest))
    set("rule", "&" .. rule.emit(unit, kernel.form))
  end
  if kernel.form.updated then
    local stored, held = kernel.outputs[1], kernel.form.destination.node.type
    set("enter", map.emit(unit, indexed.conversion(stored, held), symbol .. "_enter").symbol)
    if held ~= stored then
      set("leave", map.emit(unit, indexed.conversion(held, stored), symbol .. "_leave").symbol)
    end
  end
  if special then set("special", special) end
  if kernel.wide then
    set("wide", "&" .. indexed.cpu(unit, kernel.wide, symbol .. "_wide").symbol)
  end
  local text = ("WICK_KERNEL const struct wick_indexed_leaves @ = {%s};\n"):format(
    table.concat(members, ", ")
  )
  return {
    symbol = unit:define(symbol, text, kernel.title),
    table = "wick_indexed_leaves",
    cost = cost,
    operations = operations,
  }
end

---@type Emit
function indexed.cuda(unit, kernel, symbol)
  return not kernel.is_only_tiled and cuda.emit(unit, kernel, symbol) or nil
end

return indexed
