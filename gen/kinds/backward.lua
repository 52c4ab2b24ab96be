-- `backward(op)`: the op that takes the gradients of op's results, then op's own arguments, and
-- gives the gradient of each operand that is a float. Once traced, it is of the same kind as op:
-- a map, an op on rows, or an indexed op.
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Tape = require "gradient.tape"
local Value = require "language.value"
local calls = require "indexed.calls"
local diagnostic = require "language.diagnostic"
local elements = require "indexed.elements"
local fold = require "kinds.fold"
local indexed = require "kinds.indexed"
local reverse = require "gradient.reverse"
local reverse_indexed = require "gradient.indexed"
local reverse_step = require "recurrence.gradient"
local rows = require "ir.rows"
local shapes = require "indexed.shapes"
local trace = require "language.trace"
local trace_forms = require "indexed.trace"
local types = require "ir.types"

local fail, current = diagnostic.fail, Value.current

--- What a backward op has beyond others.
---@class Gradient
---@field forward Op
---@field results integer[] which of the forward op's have a gradient, given as the first inputs
---@field operands integer[] which of its arguments have one, returned as the outputs
---@field inputs integer[] the same, as positions from 0 among the backward op's inputs
---@field row_results integer a bit for each of `results` that is one value for a row
---@field of_reduction boolean?

local backward = {}

---@param forward any
---@return Op
function backward.declare(forward)
  if not Op.is(forward) then
    fail("backward takes an op, but was given " .. Value.describe(forward), "write backward(silu)")
  elseif forward.gradient or forward.kind == "driver" then
    local name = forward.name or "this"
    fail(("backward takes an op that is a formula, and %s is not one"):format(name))
  end
  return setmetatable({
    kind = "backward",
    family = "gradient",
    gradient = { forward = forward },
    doc = ("The gradient of each operand of %s, given its result's."):format(
      forward.name or "an op"
    ),
    spec = {
      channel_groups = forward.spec.channel_groups,
      needs_elements = forward.spec.needs_elements,
    },
    place = diagnostic.here(),
    optional = forward.optional,
    keywords = forward.keywords,
    quantized = {},
    tuned = {},
    range = setmetatable({}, { __index = forward.range }),
    examples = {},
  }, Op.meta)
end

--- Which of some dtypes are floats.
---@param dtypes (Type|false)[]
---@return integer[]
local function floats_among(dtypes)
  local places = {}
  for i, dtype in ipairs(dtypes) do
    places[#places + 1] = dtype and dtype.is_float and i or nil
  end
  return places
end

--- The forward op's kernels that have a gradient, and where that is. If some have it for more
--- operands than others do, those are the ones; but an optional input, such as a mask, need not be
--- a float in all of them.
---@param op Op
---@param trace_all fun(op: Op): Kernel[]
---@return { choice: Type[], kernel: Kernel }[]
local function differentiable(op, trace_all)
  local gradient, forward, found, most = assert(op.gradient), op.gradient.forward, {}, 0
  local own = { name = forward.name or op.name, is_left_out = op.is_left_out or false }
  local named = setmetatable(own, { __index = forward })
  local kernels, keys, best = trace_all(named), {}, nil
  for _, kernel in ipairs(kernels) do
    local dtypes, needed = {}, {}
    for i, argument in ipairs(forward.arguments) do
      dtypes[i] = argument.role == "input" and kernel.choice[argument.variable]
      needed[i] = not forward.optional[argument.name] and dtypes[i]
    end
    local results, operands = floats_among(kernel.outputs), floats_among(dtypes)
    keys[kernel] = #results .. ":" .. table.concat(floats_among(needed), " ")
    if #results > 0 and #operands > 0 and #results + #operands > most then
      best, most, gradient.results, gradient.operands =
        keys[kernel], #results + #operands, results, operands
    end
  end
  for _, kernel in ipairs(kernels) do
    found[#found + 1] = keys[kernel] == best and { choice = kernel.choice, kernel = kernel } or nil
  end
  if #found == 0 then
    fail(named.name .. " has no derivative, as it takes no float or gives none", nil, op.place)
  end
  return found
end

--- Whether the backward op has one of the forward op's arguments.
---@param argument Argument
---@return boolean
local function is_kept(argument) return argument.role ~= "dtype" and argument.kind ~= "epilogue" end

--- The forward op's arguments, from the backward op's.
---@param op Op
---@param choice Choice
---@param args any[]
---@return any[]
local function forward_arguments(op, choice, args)
  local own, used = {}, #op.gradient.results
  for i, argument in ipairs(op.gradient.forward.arguments) do
    used = used + (is_kept(argument) and 1 or 0)
    own[i] = is_kept(argument) and args[used] or choice[argument.variable]
  end
  return own
end

--- Gives the op its arguments: a gradient for each result, and then the forward op's. A parameter
--- that is a dtype is left out, as the gradient's own says the same.
---@param op Op
---@param first Kernel of the forward op
local function declare_arguments(op, first)
  local gradient, forward = assert(op.gradient), op.gradient.forward
  op.arguments, op.inputs, op.params, op.outputs = {}, {}, {}, {}
  op.variables = table.move(forward.variables, 1, #forward.variables, 1, {})
  op.variables[1] = types.matching(function(t) return t.is_float and t.bits > 8 end)
  local function add(argument)
    local list = argument.role == "input" and op.inputs or op.params
    list[#list + 1] = argument.role == "input" and argument.name or argument
    argument.position, op.arguments[#op.arguments + 1] = #list, argument
  end
  for _, result in ipairs(gradient.results) do
    table.insert(op.variables, { first.outputs[result] })
    local name = #gradient.results == 1 and "grad" or "grad_" .. first.output_names[result]
    add { name = name, role = "input", variable = #op.variables }
    op.range[name] = { -1e4, 1e4 } -- an infinite one would show a slope that may round to 0
  end
  for _, argument in ipairs(forward.arguments) do
    if argument.name == op.inputs[1] then
      fail(("'%s' names both a gradient and an argument"):format(argument.name), nil, op.place)
    end
    if is_kept(argument) then add(setmetatable({}, { __index = argument })) end
  end
  gradient.inputs = {}
  for i, operand in ipairs(gradient.operands) do
    op.outputs[i] = "grad_" .. forward.arguments[operand].name
    gradient.inputs[i] = #gradient.results + forward.arguments[operand].position - 1
  end
end

--- Whether a gradient divides by something of each element, outside the library's tuned functions.
---@param gradient Node
---@return boolean
local function may_have_pole(gradient)
  local function follow(node, position)
    return node.op ~= "call" and node.op ~= "member" and (node.op ~= "rare" or position == 2)
  end
  for _, node in ipairs(Graph.order({ gradient }, follow)) do
    if node.op == "div" and rows.is_per_element(node.args[2]) then return true end
  end
  return false
end

--- Makes gradients exactly 0 where those of all the results are, even at a pole.
---@param found Node[]
---@param gradients Node[]
local function silence(found, gradients)
  local is_unused = P.eq(gradients[1], 0)
  for i = 2, #gradients do
    is_unused = is_unused & P.eq(gradients[i], 0)
  end
  for i, node in ipairs(found) do
    found[i] = may_have_pole(node) and P.select(is_unused, 0, node) or node
  end
end

--- The backward op's function, for one choice of dtypes.
---@param op Op
---@param choice Choice
---@param args Traced[]
---@return Traced ...
local function differentiate(op, choice, args)
  local gradient, forward = assert(op.gradient), op.gradient.forward
  local own, results, gradients, operands = forward_arguments(op, choice, args), {}, {}, {}
  current.tape = Tape.new()
  local tape, values = current.tape, trace.inline(forward, own, choice[1])
  current.tape = nil
  for i, result in ipairs(gradient.results) do
    results[i], gradients[i] = values[result].node, args[i].node
  end
  for i, operand in ipairs(gradient.operands) do
    operands[i] = own[operand].node
  end
  current.kernel.forward_roots = Tape.strip(results)
  local found = Tape.strip(reverse(tape, op.name, results, gradients, operands))
  if gradient.of_reduction or not current.has_rows then silence(found, gradients) end
  for i, node in ipairs(found) do
    if not rows.is_per_element(node) then -- a result of an op on rows would be taken as the row's
      node = P.bitcast(P.bitcast(operands[i], types.integer(node.type.bits)) & 0, node.type) + node
    end
    local dtype = own[gradient.operands[i]].dtype
    values[i] = Value.new(node, choice.is_wide and dtype.compute or dtype)
  end
  return table.unpack(values, 1, #found)
end

--- The tensors that an indexed op's own derivative gives, by the inputs that they are for.
---@param forward Op
---@param gradients any[] of its results
---@param own any[] its arguments
---@param results Shaped[]
---@return table<Shaped, Shaped>
local function declared_by(forward, gradients, own, results)
  local given, tensors = table.move(own, 1, #own, #gradients + 1, { table.unpack(gradients) }), {}
  for _, x in ipairs(results) do
    given[#given + 1] = elements.handle(x)
  end
  local found = table.pack(forward.spec.derivative(table.unpack(given)))
  local who = "each result of " .. Tape.check_derivative(forward, found.n)
  for i, argument in ipairs(forward.arguments) do
    local x = argument.role == "input" and found[argument.position] or 0
    if x ~= 0 then
      local input = shapes.inner("an operand", own[i]).operand
      tensors[input] = shapes.unwrap(who, "an operand", x).operand
    end
  end
  return tensors
end

--- The same for an op on whole tensors.
---@param op Op
---@param args any[]
---@return any ...
local function differentiate_tensors(op, args)
  local gradient, forward = assert(op.gradient), op.gradient.forward
  local own, whole = forward_arguments(op, current.kernel.choice, args), current.form
  local results, inputs, handles = {}, {}, {}
  current.tape = Tape.new()
  local tape, returned = current.tape, table.pack(forward.definition(table.unpack(own)))
  for i, position in ipairs(gradient.inputs) do
    inputs[i] = whole.operands[position + 1]
  end
  if whole.recurrence then
    current.tape, current.form, trace.operators = nil, nil, trace.usual_operators
    whole.recurrence.gradients = reverse_step(tape, op.name, whole, inputs)
    return returned[1]
  end
  local tensors = calls.results(forward, table.unpack(returned, 1, returned.n))
  current.tape = nil
  for i, result in ipairs(gradient.results) do
    results[i] = tensors[result]
    whole.operands[i].slots, whole.operands[i].is_gradient = results[i].slots, true
  end
  local gradients = { table.unpack(args, 1, #results) }
  local declared = forward.spec.derivative and declared_by(forward, gradients, own, tensors) or {}
  current.form, trace.operators = nil, trace.usual_operators
  local found = reverse_indexed(tape, op.name, whole, results, whole.operands, inputs, declared)
  for i, x in ipairs(found) do
    handles[i] = elements.handle(x)
  end
  current.form = whole
  return table.unpack(handles)
end

--- Each forward choice with its gradients' dtypes. One for several operands in half precision comes
--- again with results in f32, for the planner to sum where an operand is broadcast.
---@param op Op
---@param forwards { choice: Type[], kernel: Kernel }[]
---@return Type[][]
local function choices_of(op, forwards)
  local choices = {}
  for _, forward in ipairs(forwards) do
    local choice, is_narrow = table.move(forward.choice, 1, #forward.choice, 1, {}), false
    for _, result in ipairs(op.gradient.results) do
      choice[#choice + 1] = forward.kernel.outputs[result]
    end
    local is_row_op = forward.kernel.has_rows and not op.gradient.of_reduction
    for position, dtype in ipairs(forward.kernel.inputs) do
      local may_broadcast = #forward.kernel.inputs > 1 and not (is_row_op and position == 1)
      is_narrow = is_narrow or may_broadcast and dtype.is_float == true and dtype.bits < 32
    end
    choices[#choices + 1] = choice
    is_narrow = is_narrow and not op.gradient.forward.takes_tensors
    choices[#choices + 1] = is_narrow and table.move(choice, 1, #choice, 1, { is_wide = true })
      or nil
  end
  return choices
end

--- Floats of 8 bits are too coarse for sums of gradients.
---@param op Op
---@return Kernel[]
local function trace_on_tensors(op)
  local forwards = differentiable(op, function(forward)
    local kernels = {}
    for _, kernel in ipairs(trace_forms(forward)) do
      if kernel.form.updated then
        fail(forward.name .. " is an update, so it has no backward", nil, op.place)
      end
      kernels[#kernels + 1] = kernel.outputs[1].bits > 8 and kernel or nil
    end
    return kernels
  end)
  op.gradient.row_results, op.takes_tensors = 0, true
  declare_arguments(op, forwards[1].kernel)
  for i, example in ipairs(op.gradient.forward.examples) do
    op.examples[i] = ("$: "):rep(#op.gradient.results) .. example
  end
  op.choices = choices_of(op, forwards)
  op.definition = function(...) return differentiate_tensors(op, { ... }) end
  return indexed.trace(op)
end

---@param op Op
---@return Kernel[]
function backward.trace(op)
  local forward = op.gradient.forward
  local function on_elements()
    return differentiable(op, function(named) return trace.each_choice(named, trace.choice) end)
  end
  local forwards = not forward.takes_tensors and trace.unless_on_tensors(forward, on_elements)
  if not forwards then return trace_on_tensors(op) end
  local first = forwards[1].kernel
  op.gradient.of_reduction = first.has_rows and fold.is_reduction(first)
  op.gradient.row_results = 0
  for i, result in ipairs(first.has_rows and op.gradient.results or {}) do
    local is_per_row = not rows.is_per_element(first.roots[result])
    op.gradient.row_results = op.gradient.row_results | (is_per_row and 1 << i - 1 or 0)
  end
  if op.spec.channel_groups and op.gradient.row_results ~= 0 then
    fail("backward cannot take an op that has a result for each group of channels", nil, op.place)
  end
  declare_arguments(op, first)
  op.choices = choices_of(op, forwards)
  op.definition = function(...) return differentiate(op, current.kernel.choice, { ... }) end
  if first.has_rows then return fold.adopt(op, first) end
  op.kind = "map"
  local kernels = trace.each_choice(op, trace.choice)
  for _, kernel in ipairs(op.place.source.is_builtin and kernels or {}) do
    -- Unrolled in every dtype, the built-in gradients would take as long to build as most maps.
    kernel.manner = kernel.inputs[1] ~= types.named.f32 and "brief" or nil
  end
  return kernels
end

--- A backward op's `wick_gradient_details`.
---@param op Op
---@param on_rows string? its details as an op on rows
---@return string
function backward.details(op, on_rows)
  local gradient = assert(op.gradient)
  return ("{%s, %d, 0x%x, {%s}}"):format(
    on_rows or "{0}",
    #gradient.results,
    gradient.row_results,
    table.concat(gradient.inputs, ", ")
  )
end

return backward
