-- What `wick check` and `wick bench` need beside a module: the data of wick/notes.h.
local Graph = require "ir.graph"
local Op = require "language.op"
local Unit = require "emit.unit"
local Writer = require "emit.writer"
local decode = require "skeletons.decode"
local definition_rows = require "skeletons.definition_rows"
local evaluate = require "skeletons.evaluate"
local kernels = require "module.kernels"
local kinds = require "kinds.kinds"
local reference = require "targets.reference"
local registry = require "module.registry"

---@param value Traced
---@return string
local function identity(value) return value.node.id .. value.dtype.name end

---@param value Traced
---@return boolean
local function is_scalar(value) return value.node.rate <= Graph.rate.CALL end

--- The calls to built-in ops that a kernel's results need, in order, and the scalars they take.
--- Nil if a result needs anything else, such as a primitive.
---@param kernel Kernel
---@return RecipeStep[]?, Traced[]
local function needed_steps(kernel)
  local maker, done, steps, scalars = {}, {}, {}, {}
  for i, argument in ipairs(kernel.op.arguments) do
    if argument.role == "input" then
      done[
        identity(kernel.arguments[i] --[[@as Traced]])
      ] = true
    end
  end
  for _, step in ipairs(kernel.steps) do
    maker[identity(step.result)] = maker[identity(step.result)] or step
  end
  local function need(value)
    local key = identity(value)
    if done[key] then return true end
    done[key] = true
    if is_scalar(value) then
      scalars[#scalars + 1] = value
      return true
    end
    for i, argument in ipairs(maker[key] and maker[key].op.arguments or {}) do
      local arg = maker[key].args[i]
      if
        argument.role == "param" and not is_scalar(arg)
        or argument.role ~= "dtype" and not need(arg)
      then
        return false
      end
    end
    steps[#steps + 1] = maker[key]
    return maker[key] ~= nil
  end
  local outputs = {}
  for _, result in ipairs(kernel.results) do
    if
      outputs[identity(result)]
      or is_scalar(result)
      or result.node.op == "operand"
      or not need(result)
    then
      return nil, {}
    end
    outputs[identity(result)] = true
  end
  return #steps > 0 and steps or nil, scalars
end

--- Defines a kernel's `wick_recipe` if it has one, and returns a pointer to it.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return string
local function recipe(unit, kernel, symbol)
  local steps, scalars = needed_steps(kernel)
  if not steps then return "NULL" end
  local out, slots, dtypes, roots = unit.out, {}, {}, {}
  local function slot(value)
    if not slots[identity(value)] then
      slots[identity(value)], dtypes[#dtypes + 1] = #dtypes, value.dtype
    end
    return slots[identity(value)]
  end
  for i, argument in ipairs(kernel.op.arguments) do
    if argument.role == "input" then slot(kernel.arguments[i]) end
  end
  for _, result in ipairs(kernel.results) do
    slot(result)
  end
  if #dtypes < #kernel.inputs + #kernel.outputs then
    return "NULL" -- an input is passed straight through
  end
  for i, scalar in ipairs(scalars) do
    slot(scalar)
    roots[i] = scalar.node
  end
  local compute =
    evaluate.define(unit, roots, symbol .. "_scalars", "the scalars of " .. kernel.title)
  out:line("static const wick_step %s_steps[] = {", symbol)
  for _, step in ipairs(steps) do
    local inputs, params = { 0 }, { 0 }
    for i, argument in ipairs(step.op.arguments) do
      local list = argument.role == "input" and inputs or params
      list[argument.position] = argument.role == "dtype" and -1 or slot(step.args[i])
    end
    out:line(
      '{"%s", {%s}, {%s}, %d},',
      step.op.name,
      table.concat(inputs, ", "),
      table.concat(params, ", "),
      slot(step.result)
    )
  end
  out:line("};")
  out:line("static const wick_dtype %s_slots[] = %s;", symbol, registry.dtypes(dtypes))
  out:line(
    "static const wick_recipe %s = {%d, %d, %d, %s_steps, %s_slots, %s};",
    symbol,
    #steps,
    #scalars,
    #dtypes,
    symbol,
    symbol,
    compute
  )
  return "&" .. symbol
end

--- The gradient of an indexed op has a definition of its own instead.
---@param op Op
---@return boolean?
local function has_slopes(op) return op.gradient and not op.takes_tensors end

--- Defines a backward op's `wick_slopes`.
---@param unit Unit
---@param build Build
---@param op Op
local function slopes(unit, build, op)
  local list, roots = build.kernels[op], {}
  local kernel = list[#list]
  for i, result in ipairs(kernel.results) do
    roots[i] = result.node
  end
  table.move(kernel.forward_roots, 1, #kernel.forward_roots, #roots + 1, roots)
  local both = setmetatable({ roots = roots, is_smooth = true }, { __index = kernel })
  unit.out:line(
    "static const wick_slopes slopes_of_%s = {&%s, %d, %d, (const uint8_t[]){%s}};",
    op.name,
    definition_rows(unit, both, kernels.symbol(build, kernel, "slopes")).symbol,
    #list - 1,
    #op.gradient.results,
    table.concat(op.gradient.inputs, ", ")
  )
end

--- A pointer to a map's `wick_definition`, or nil if a built-in one has no need of it.
---@param unit Unit
---@param build Build
---@param kernel Kernel
---@return string?
local function map_definition(unit, build, kernel)
  local op, first = kernel.op, kernel.outputs[1]
  if op.place.source.is_builtin and (Op.bound(op, first) or not first.is_float) then return nil end
  return "&" .. definition_rows(unit, kernel, kernels.symbol(build, kernel, "formula")).symbol
end

--- The `wick_range` of each input, and then of each parameter.
---@param op Op
---@return string
local function ranges_of(op)
  local ranges = { "{0, 0}" }
  for i = 1, #op.inputs + #op.params do
    local range = op.range[op.inputs[i] or op.params[i - #op.inputs].name]
    range = range or { -math.huge, math.huge }
    ranges[i] = ("{%s, %s}"):format(Writer.float(range[1]), Writer.float(range[2]))
  end
  return table.concat(ranges, ", ")
end

---@param build Build
---@return string
return function(build)
  local unit = Unit.new(reference)
  local out = kernels.file("Notes on the module " .. build.name, '"reference.h"')
  unit.out = out
  for _, op in ipairs(build.ops) do
    local entries = {}
    for i, kernel in ipairs(build.kernels[op]) do
      local made = build.emitted[kernel].reference
      if made then
        out:line(
          made.table and kinds.declaration(made) or ("wick_reference %s;"):format(made.symbol)
        )
      end
      local definition = made
        and (made.table and "&" .. made.symbol or map_definition(unit, build, kernel))
      entries[i] = ("{%s, %s, %s}"):format(
        made and not made.table and made.symbol or "NULL",
        definition or "NULL",
        op.kind == "map" and recipe(unit, kernel, kernels.symbol(build, kernel, "recipe")) or "NULL"
      )
    end
    if has_slopes(op) then slopes(unit, build, op) end
    out:line("static const wick_range ranges_of_%s[] = {%s};", op.name, ranges_of(op))
    out:line(
      "static const wick_signature_notes notes_on_%s[] = {%s};",
      op.name,
      table.concat(entries, ", ")
    )
  end
  local decoders = {}
  for i, format in ipairs(build.formats) do
    decoders[i] = decode(unit, format) .. ", "
  end
  local export, prefix =
    build.is_loadable and "WICK_API " or "", build.is_builtin and "builtin" or "module"
  out:line(
    "%swick_decoder *const wick_%s_decoders[] = {%sNULL};",
    export,
    prefix,
    table.concat(decoders)
  )
  out:line("%sconst wick_op_notes wick_%s_notes[] = {", export, prefix)
  for _, op in ipairs(build.ops) do
    local examples = {}
    for i, words in ipairs(op.examples) do
      examples[i] = Writer.string(words) .. ", "
    end
    out:line(
      "{ranges_of_%s, notes_on_%s, (const char *const[]){%sNULL}, %s},",
      op.name,
      op.name,
      table.concat(examples),
      has_slopes(op) and "&slopes_of_" .. op.name or "NULL"
    )
  end
  out:line("{0},")
  out:line("};")
  return out:text()
end
