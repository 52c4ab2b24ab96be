-- Tracing an indexed op: runs its function on symbolic operands, and records its form.
local Form = require "indexed.form"
local Op = require "language.op"
local P = require "ir.primitives"
local Value = require "language.value"
local arithmetic = require "indexed.arithmetic"
local axes = require "indexed.axes"
local calls = require "indexed.calls"
local conditions = require "language.conditions"
local diagnostic = require "language.diagnostic"
local elements = require "indexed.elements"
local nests = require "indexed.nest"
local parameters = require "language.parameters"
local recurrence = require "recurrence.trace"
local shapes = require "indexed.shapes"
local trace = require "language.trace"
local types = require "ir.types"

local fail, current, i64 = diagnostic.fail, Value.current, types.named.i64

--- Lua's operators for dividing, with the primitive that each is for indices. As single nodes they
--- can be recognised, where the ops that they stand for elsewhere are long formulas.
local divisions = { ["//"] = "floor_div", ["%"] = "floor_mod", ["/"] = "exact_div" }

---@param usual table<string, Op>
---@return table<string, Op>
local function index_operators(usual)
  local operators = setmetatable({}, { __index = usual })
  for operator, primitive in pairs(divisions) do
    local op, model = {}, usual[operator]
    for key, value in pairs(model) do
      op[key] = value
    end
    op.variables = { { i64, table.unpack(model.variables[1]) } }
    function op.definition(a, b)
      if a.dtype ~= i64 then return model.definition(a, b) end
      local node = a.node.graph:node(primitive, i64, { a.node, b.node })
      current.form.quotients[node] = current.form.quotients[node] or diagnostic.here()
      return Value.new(node, i64)
    end
    operators[operator] = setmetatable(op, Op.meta)
  end
  return operators
end

--- What the op's function is given for an argument.
---@param kernel Kernel
---@param argument Argument
---@param dtype Type
---@return any
local function pass(kernel, argument, dtype)
  local form, position = kernel.form, argument.position
  if argument.role == "input" then
    kernel.inputs[position] = dtype
    form.operands[position] = { name = argument.name, position = position, dtype = dtype }
    return elements.handle(form.operands[position])
  end
  if argument.kind ~= "list" then return parameters.pass(kernel, argument, dtype) end
  kernel.params[position] = dtype
  return shapes.wrap("a list", argument)
end

---@param form Form
---@param slots Slot[]
---@param counts (integer|false)[]
---@return any ...
local function open_loops(form, slots, counts)
  for _, slot in ipairs(slots) do
    form:new_loop("loops", slot)
  end
  return elements.indices(form.loops, counts)
end

---@param form Form
---@param out Shaped
---@param ... any the shape and the element
---@return Type[] dtypes of the outputs
local function trace_elements(form, out, ...)
  local slots, counts, element = elements.shape(...)
  local given, dtypes = table.pack(element(open_loops(form, slots, counts))), {}
  form.results = {}
  for i = 1, math.max(given.n, 1) do
    local result = Value.result("the element", given[i])
    dtypes[i], form.results[i] = result.dtype, P.convert(result.node, result.dtype)
  end
  out.slots, out.dtype, form.result = slots, dtypes[1], form.results[1]
  return dtypes
end

--- Floats that are computed in a wider type are combined in it, and rounded once at the end.
---@param form Form
---@param out Shaped
---@param update table what `updated` was given
local function trace_update(form, out, update)
  local x, dtype = update.view.operand, update.view.operand.dtype
  if x.form then fail("updated needs one of the op's inputs, and not the result of a call") end
  local place, value = update.source(open_loops(form, update.slots, update.counts))
  if type(place) ~= "table" or getmetatable(place) then
    fail("the function of updated returns a list of indices, and a value")
  end
  local held = update.combine and dtype.is_float and dtype.compute or dtype
  local view = setmetatable({ is_cropped = true }, { __index = update.view })
  out.slots, out.dtype, form.updated = x.slots, dtype, x
  local access = { operand = out, subscripts = elements.subscripts(view, place), is_cropped = true }
  form.destination = form:add_access(access, held)
  value = Value.coerce("updated", value, dtype)
  if update.combine then
    local combined = update.combine(elements.value(form.destination, dtype), value)
    value = Value.coerce("updated", combined, dtype)
  end
  form.result = P.convert(value.node, held)
  form.results, form.wide = { form.result }, form:widened()
end

--- Has the shape rule check the accesses that are in no nest of the op's own: those of the forms of
--- its tensors, and those to its tensors.
---@param whole Form
---@param form Form
local function add_covers(whole, form)
  for _, access in ipairs(form:needed_accesses()) do
    local x = access.operand
    for i, slot in ipairs((x.form or form ~= whole) and x.slots or {}) do
      local loop = nests.stepping_loop(form, access, i)
      if loop and loop.group ~= slot.group then
        whole.covers[#whole.covers + 1] = { access = access, slot = i }
      elseif loop and loop.extent ~= slot.extent and loop.index == access.subscripts[i].index then
        local message = Form.title(x) .. " has shape {}, but an axis of size {} is read up to {}"
        whole:check(P.le(loop.extent, slot.extent), message, { x, slot.extent, loop.extent })
      end
    end
  end
end

---@param kernel Kernel
---@param ... any what the op's function returned
---@return Kernel?
local function finish(kernel, ...)
  if ... == nil then return nil end
  if kernel.form.recurrence then return recurrence.finish(kernel, ...) end
  local op, form, update = kernel.op, kernel.form, shapes.inner("an update", (...))
  local out =
    { name = trace.output_names(op, #(op.outputs or { 1 }))[1], position = #form.operands + 1 }
  if update then
    trace_update(form, out, update)
    kernel.outputs = { out.dtype }
  elseif shapes.inner("an operand", (...)) then
    kernel.outputs, form.outputs, form.results = {}, calls.results(op, ...), {}
    for i, x in ipairs(form.outputs) do
      kernel.outputs[i], form.outputs[i] = x.dtype, calls.rounded(x)
    end
    out.slots, out.dtype = form.outputs[1].slots, kernel.outputs[1]
  else
    kernel.outputs = trace_elements(form, out, ...)
  end
  kernel.output_names = trace.output_names(op, #kernel.outputs)
  out.name = kernel.output_names[1]
  form.destination = form.destination
    or form:add_access({ operand = out, subscripts = Form.at(form.loops) }, out.dtype)
  for _, node in ipairs { form.destination.node, table.unpack(form.results) } do
    if node.rate & Form.WINDOW ~= 0 then elements.refuse_escape() end
  end
  for _, input in ipairs(form.operands) do
    if not input.slots then
      fail(("%s never names the axes of '%s'"):format(op.name, input.name), nil, op.place)
    end
  end
  form.operands[out.position] = out
  arithmetic.check(form, op)
  add_covers(form, form)
  for _, x in ipairs(form.tensors) do
    if not x.is_derivative then add_covers(form, x.form) end
  end
  return kernel
end

---@param kernel Kernel
---@param choice Type[]
---@return Kernel?
local function run(kernel, choice)
  for i, argument in ipairs(kernel.op.arguments) do
    kernel.arguments[i] = pass(kernel, argument, choice[argument.variable])
    conditions.optional[kernel.arguments[i]] = kernel.op.optional[argument.name]
      or argument.role == "param" and not (argument.default or argument.is_required)
  end
  return finish(kernel, kernel.op.definition(table.unpack(kernel.arguments)))
end

--- Traces an op for one choice of dtypes; or gives nil, if its function returns nothing.
---@param op Op
---@param choice Type[]
---@return Kernel?
local function trace_choice(op, choice)
  local form = Form.new()
  local kernel = { op = op, form = form, inputs = {}, params = {}, arguments = {}, roots = {} }
  trace.begin(form.graph)
  kernel.choice, current.kernel = choice, kernel
  current.dtype, current.form, current.op, current.callee = choice[1], form, op, nil
  current.open_windows, trace.operators = 0, index_operators(trace.usual_operators)
  local traced = run(kernel, choice)
  trace.begin(nil)
  return traced
end

--- Traces an op for each choice of dtypes, until it needs no further axis out of an input's group.
---@param op Op
---@return Kernel[]
return function(op)
  op.refinements = {}
  local function attempt(_, choice)
    return parameters.widening(function() return trace_choice(op, choice) end)
  end
  while true do
    axes.is_stale = false
    local is_done, found = pcall(trace.each_choice, op, attempt)
    if is_done then return found end
    if not axes.is_stale then error(found, 0) end
  end
end
