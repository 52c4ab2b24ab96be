-- `backward(op)`: the op that takes the gradients of op's results, then op's own arguments, and
-- gives the gradient of each operand that is a float. Once traced, it is a map or an op on rows.
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Tape = require "gradient.tape"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local fold = require "kinds.fold"
local reverse = require "gradient.reverse"
local rows = require "ir.rows"
local trace = require "language.trace"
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
  elseif forward.gradient or forward.kind ~= "map" and forward.kind ~= "fold" then
    local name = forward.name or "this"
    fail(("backward takes a map, a reduction or a row op, and %s is none of those"):format(name))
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
    optional = {},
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
--- operands than others do, those are the ones.
---@param op Op
---@return { choice: Type[], kernel: Kernel }[]
local function differentiable(op)
  local gradient, forward, found, most = assert(op.gradient), op.gradient.forward, {}, 0
  local own = { name = forward.name or op.name, is_left_out = op.is_left_out or false }
  local named = setmetatable(own, { __index = forward })
  trace.each_choice(named, function(_, choice)
    local kernel, dtypes = trace.choice(named, choice), {}
    for i, argument in ipairs(forward.arguments) do
      dtypes[i] = argument.role == "input" and choice[argument.variable]
    end
    local results, operands = floats_among(kernel.outputs), floats_among(dtypes)
    local count = #results > 0 and #operands > 0 and #results + #operands or -1
    if count > most then
      found, most, gradient.results, gradient.operands = {}, count, results, operands
    end
    if count == most and table.concat(operands, " ") == table.concat(gradient.operands, " ") then
      found[#found + 1] = { choice = choice, kernel = kernel }
    end
  end)
  if #found == 0 then
    fail(named.name .. " has no derivative, as it takes no float or gives none", nil, op.place)
  end
  return found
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
    if argument.role ~= "dtype" then add(setmetatable({}, { __index = argument })) end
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
  local own, used, results, gradients, operands = {}, #gradient.results, {}, {}, {}
  for i, argument in ipairs(forward.arguments) do
    used = used + (argument.role == "dtype" and 0 or 1)
    own[i] = argument.role == "dtype" and choice[argument.variable] or args[used]
  end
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
    choices[#choices + 1] = is_narrow and table.move(choice, 1, #choice, 1, { is_wide = true })
      or nil
  end
  return choices
end

---@param op Op
---@return Kernel[]
function backward.trace(op)
  local forwards = differentiable(op)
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
