-- Tracing an indexed op: runs its function on symbolic operands, and records its form.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Value = require "language.value"
local arithmetic = require "indexed.arithmetic"
local conditions = require "language.conditions"
local diagnostic = require "language.diagnostic"
local elements = require "indexed.elements"
local parameters = require "language.parameters"
local shapes = require "indexed.shapes"
local trace = require "language.trace"
local types = require "ir.types"

local fail, current, i64, f64 = diagnostic.fail, Value.current, types.named.i64, types.named.f64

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
    return elements.handle { operand = form.operands[position] }
  end
  if argument.kind ~= "list" then return parameters.pass(kernel, argument, dtype) end
  kernel.params[position] = dtype
  return shapes.wrap("a list", argument)
end

---@param form Form
---@param slots Slot[]
---@return any ...
local function open_loops(form, slots)
  for _, slot in ipairs(slots) do
    form:new_loop("loops", slot)
  end
  return elements.indices(form.loops)
end

---@param form Form
---@param out Shaped
---@param shape any
---@param element any
---@return Type[] dtypes of the outputs
local function trace_elements(form, out, shape, element)
  out.slots = shapes.slots("the output's shape", shape)
  if type(element) ~= "function" then
    fail(
      "an indexed op returns its shape, and a function of its indices",
      "as in return { rows, columns }, function(i, j) return x(j, i) end"
    )
  end
  local given, dtypes = table.pack(element(open_loops(form, out.slots))), {}
  form.results = {}
  for i = 1, math.max(given.n, 1) do
    local result = Value.result("the element", given[i])
    dtypes[i], form.results[i] = result.dtype, P.convert(result.node, result.dtype)
  end
  out.dtype, form.result = dtypes[1], form.results[1]
  return dtypes
end

--- An update that adds in f32, as one that adds in f64; or nil, for any other.
---@param form Form
---@param access Access its destination
---@return Form?
local function widened(form, access)
  local sum, old = form.result, form.destination.node
  if sum.op ~= "add" or sum.type ~= types.named.f32 then return nil end
  local term = sum.args[1] == old and sum.args[2] or sum.args[2] == old and sum.args[1]
  if not term then return nil end
  for _, node in ipairs(Graph.order { term }) do
    if node == old then return nil end
  end
  local destination = form:add_access(setmetatable({}, { __index = access }), f64)
  local result = destination.node + P.convert(term, f64)
  return setmetatable({ destination = destination, result = result }, { __index = form })
end

--- Floats that are computed in a wider type are combined in it, and rounded once at the end.
---@param form Form
---@param out Shaped
---@param update table what `updated` was given
local function trace_update(form, out, update)
  local x, dtype = update.operand, update.operand.dtype
  local place, value = update.source(open_loops(form, update.slots))
  if type(place) ~= "table" or getmetatable(place) then
    fail("the function of updated returns a list of indices, and a value")
  end
  local held = update.combine and dtype.is_float and dtype.compute or dtype
  local access = { operand = out, subscripts = elements.subscripts(x, place), is_cropped = true }
  out.slots, out.dtype, form.updated = x.slots, dtype, x
  form.destination = form:add_access(access, held)
  value = Value.coerce("updated", value, dtype)
  if update.combine then
    local combined = update.combine(elements.value(form.destination, dtype), value)
    value = Value.coerce("updated", combined, dtype)
  end
  form.result = P.convert(value.node, held)
  form.results, form.wide = { form.result }, widened(form, access)
end

---@param kernel Kernel
---@param shape any
---@param element any
---@return Kernel?
local function finish(kernel, shape, element)
  if shape == nil then return nil end
  local op, form, update = kernel.op, kernel.form, shapes.inner("an update", shape)
  local out = { name = "the output", position = #form.operands + 1 }
  Form.limit("operands", out.position, "inputs and outputs")
  if update then
    kernel.output_names = trace.output_names(op, 1)
    out.name = kernel.output_names[1]
    trace_update(form, out, update)
    kernel.outputs = { out.dtype }
  else
    kernel.outputs = trace_elements(form, out, shape, element)
    kernel.output_names = trace.output_names(op, #kernel.outputs)
    out.name = kernel.output_names[1]
    local subscripts = elements.subscripts(out, { elements.indices(form.loops) })
    form.destination = form:add_access({ operand = out, subscripts = subscripts }, out.dtype)
  end
  for _, node in ipairs { form.destination.node, table.unpack(form.results) } do
    if node.rate & Form.WINDOW ~= 0 then elements.refuse_escape() end
  end
  for _, input in ipairs(form.operands) do
    if not input.slots then
      fail(("%s never names the axes of '%s'"):format(op.name, input.name), nil, op.place)
    end
  end
  form.operands[out.position] = out
  arithmetic.check_quotients(form)
  form.extremes = op.place.source.is_builtin and {} or arithmetic.extremes(form)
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
  local form, usual = Form.new(), trace.operators
  local kernel = { op = op, form = form, inputs = {}, params = {}, arguments = {}, roots = {} }
  current.graph, current.dtype, current.form, current.op = form.graph, choice[1], form, op
  current.open_windows, trace.operators = 0, index_operators(usual)
  local traced = run(kernel, choice)
  current.graph, current.form, current.op, trace.operators = nil, nil, nil, usual
  return traced
end

return function(op, choice)
  return parameters.widening(function() return trace_choice(op, choice) end)
end
