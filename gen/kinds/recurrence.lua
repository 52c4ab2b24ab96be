-- Recurrences: indexed ops whose function returns `recur`, and their backward ops.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local count_operations = require "ir.operations"
local cpu = require "recurrence.cpu"
local diagnostic = require "language.diagnostic"
local indexed = require "kinds.indexed"
local lower = require "lower.lower"
local map = require "skeletons.map"
local program = require "recurrence.program"
local rule = require "indexed.rule"

---@class Kernel
---@field programs StepPrograms of a recurrence

local recurrence = {
  trace = indexed.trace,
  cuda = require "recurrence.cuda",
  reference = require "skeletons.definition_recurrence",
}

---@param op Op
---@param kernels Kernel[]
---@return Kernel[]
function recurrence.adopt(op, kernels)
  op.kind, op.family = "recurrence", op.family or "recurrence"
  for _, kernel in ipairs(kernels) do
    if not kernel.form.recurrence then
      diagnostic.fail(op.name .. " returns recur for only some dtypes", nil, op.place)
    end
    kernel.programs =
      diagnostic.guard(function() return program.of(kernel.form) end, kernel.context, op.place)
  end
  return kernels
end

--- The operations for each element of the state, in each step.
---@param target Target
---@param programs StepPrograms
---@return integer
local function operations_of(target, programs)
  local total = 0
  for _, made in ipairs { programs.forward, programs.backward } do
    total = total + count_operations(lower(target, made.roots), Form.WINDOW)
  end
  return total
end

--- Defines the function that works out a call's words.
---@param unit Unit
---@param programs StepPrograms
---@return string
local function preparation(unit, programs)
  local out = Writer.new()
  local block = Block.new(unit, out, 1)
  out:line("static void @(const wick_word *params, const int64_t *values, wick_word *words) {")
  out:line("(void)params, (void)values, (void)words;")
  for i, word in ipairs(lower(unit.target, programs.words)) do
    rule.declare_leaves(block, { word })
    block:emit { word }
    out:line("words[%d].%s = %s;", i - 1, word.type.name, block:value(word))
  end
  out:line("}")
  return unit:helper("prepare", out:text())
end

--- A loop's place among those of the outputs, which the state's own axis follows.
---@param form Form
---@param loop Loop
---@return integer
local function place_of(form, loop)
  return loop == form.recurrence.row and #form.loops or loop.position - 1
end

--- A `wick_operand_track`.
---@param form Form
---@param track Track
---@return string
local function track_entry(form, track)
  local places = { 0 }
  for i, loop in ipairs(track.loops) do
    places[i] = place_of(form, loop)
  end
  return ("{%s, {%s}, %d, %d},"):format(
    rule.slots(form, track.operand.slots),
    table.concat(places, ", "),
    program.held(track.operand.dtype).bytes,
    track.source and track.source.position - 1 or -1
  )
end

--- Defines a `wick_recurrence`.
---@param unit Unit
---@param kernel Kernel
---@return string
local function describe(unit, kernel)
  local form, r, out = kernel.form, kernel.programs.recurrence, Writer.new()
  local is_ordered, axes = false, {}
  for _, fold in ipairs(form.folds) do
    is_ordered = is_ordered or fold.name == "fold"
  end
  for i, loop in ipairs { r.steps, r.row, r.lanes } do
    axes[i] = place_of(form, loop)
  end
  out:line("static const wick_recurrence @ = {")
  out:line(".rule = &%s,", rule.emit(unit, form))
  out:line(".loops = %s,", rule.slots(form, Form.joined(form.loops, form.window)))
  out:line(".axes = {%s},", table.concat(axes, ", "))
  out:line(".tracks = (const wick_operand_track[]){")
  for _, track in ipairs(r.tracks) do
    out:line(track_entry(form, track))
  end
  out:line("},")
  out:line(".gradients = %d,", r.adjoint and #kernel.op.gradient.results or 0)
  out:line(".first = %d,", r.state.position - 1)
  out:line(".carried = %d,", program.carried(r).operand.position - 1)
  out:line(".is_ordered = %s,", is_ordered)
  out:line(".prepare = %s,", preparation(unit, kernel.programs))
  out:line("};")
  return unit:helper("recurrence", out:text())
end

--- The map that adds two floats.
---@param t Type
---@return table as much of a Kernel as a map's skeleton reads
local function addition(t)
  local graph = Graph.new()
  local sum = P.operand(graph, t, 1) + P.operand(graph, t, 2)
  return { op = { inputs = { "a", "b" } }, output_names = { "out" }, roots = { sum } }
end

--- Writes the maps that take an operand to or from its stage, and that sum a gradient there.
---@param unit Unit
---@param out Writer
---@param track Track
---@param symbol string
local function add_maps(unit, out, track, symbol)
  local x, maps = track.operand, {}
  local held = program.held(x.dtype)
  if held.bytes ~= x.dtype.bytes then
    maps.convert = track.value and indexed.conversion(held, x.dtype)
      or indexed.conversion(x.dtype, held)
  end
  maps.add = track.source and addition(held)
  for _, name in ipairs { "convert", "add" } do
    if maps[name] then
      maps[name].manner = "brief"
      local made = map.emit(unit, maps[name], ("%s_%s_%d"):format(symbol, name, x.position))
      out:line(".%s[%d] = %s,", name, x.position - 1, made.symbol)
    end
  end
end

--- Halves are widened on their way to the kernels, which they therefore share with f32.
---@type Emit
function recurrence.cpu(unit, kernel, symbol)
  local programs, out = kernel.programs, Writer.new()
  local shape = cpu.shape(unit.target, programs)
  unit:include("indexed.h")
  unit:include("recurrence.h")
  out:line("WICK_KERNEL const struct wick_recurrence_leaves @ = {")
  if not unit.target.bytes then out:line(".recurrence = &%s,", describe(unit, kernel)) end
  out:line(".block = %d,", shape.lanes * shape.copies)
  out:line(".forward = %s,", cpu.forward(unit, programs))
  if programs.backward then out:line(".backward = %s,", cpu.backward(unit, programs)) end
  for _, track in ipairs(programs.recurrence.tracks) do
    add_maps(unit, out, track, symbol)
  end
  out:line("};")
  local operations = operations_of(unit.target, programs)
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    table = "wick_recurrence_leaves",
    cost = operations,
    operations = operations,
  }
end

return recurrence
