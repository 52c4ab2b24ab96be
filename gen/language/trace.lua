-- Tracing: runs an op's function on traced values to get its graph. Other ops are inlined.
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local numbers = require "language.numbers"
local parameters = require "language.parameters"
local rows = require "ir.rows"
local types = require "ir.types"

local fail, current = diagnostic.fail, Value.current

---@class RecipeStep one call from the user's code to a built-in op
---@field op Op
---@field args (Traced|Type)[]
---@field result Traced

---@class Choice the dtype of each of an op's variables
---@field [integer] Type
---@field is_wide boolean? of a backward op: halves' gradients are given in f32

---@class Kernel an op, traced for one choice of dtypes
---@field op Op
---@field inputs Type[]
---@field outputs Type[]
---@field params Type[] what the runtime converts each parameter to
---@field output_names string[]
---@field arguments (Traced|Type)[]
---@field results Traced[]
---@field roots Node[] the results as they are stored
---@field steps RecipeStep[]
---@field suffix string its dtypes, for symbols
---@field keyword_dtypes integer? so many of the last of those are needed by no selective build
---@field context string the op and its dtypes, for messages
---@field title string
---@field choice Choice
---@field forward_roots Node[]? of a backward op: the results that it differentiates
---@field is_on_request boolean? as in `wick_signature`
---@field has_rows boolean? it uses a word of language/rows.lua
---@field traits table[]? of a leaf: further fields of each input's `Stream`
---@field manner "brief"? of a leaf that is not worth unrolling

local trace = {}

--- The op behind each of Lua's operators, as the built-in templates declare them.
---@type table<string, Op>
trace.usual_operators = {}

--- The same as they are now: an indexed op divides integers in its own way.
trace.operators = trace.usual_operators

--- Set by gen/indexed/calls.lua.
---@type fun(op: Op, args: table): any[]?
trace.on_tensors = nil

---@type table<Op, boolean>, RecipeStep[]?
local active, steps = {}, nil

local wants_tensors = false

--- Forgets any earlier trace, which may have failed half way.
---@param graph Graph?
function trace.begin(graph)
  active, steps, trace.operators = {}, nil, trace.usual_operators
  current.graph, current.form, current.op, current.has_rows, current.tape =
    graph, nil, nil, nil, nil
end

--- Marks an op as being inlined, until the result is closed.
---@param op Op
---@return table
function trace.enter(op)
  local own = active
  if own[op] then
    fail(
      ("%s calls itself"):format(op.name or "an op"),
      ("ops are inlined, so cannot recurse; a built-in that you hide is builtin.%s"):format(op.name)
    )
  end
  own[op] = true
  return setmetatable({}, { __close = function() own[op] = nil end })
end

--- Traces an op on elements. If it turns out to call one that has loops, then its own operands are
--- whole tensors: that is noted, and the result is nil.
---@generic T
---@param op Op
---@param attempt fun(): T
---@return T?
function trace.unless_on_tensors(op, attempt)
  if op.place.source.is_builtin then return attempt() end
  wants_tensors = false
  local is_done, found = pcall(attempt)
  if is_done then return found end
  if not wants_tensors then return attempt() end -- so that the error has its stack
  op.takes_tensors = true
  return nil
end

---@param dtypes Type[]
---@param separator string
---@return string
local function listed(dtypes, separator)
  local words = {}
  for i, t in ipairs(dtypes) do
    words[i] = t.name
  end
  return table.concat(words, separator)
end

--- Runs a body, and makes a value of each thing it returns.
---@param op Op
---@param body function
---@param args any[]
---@return Traced[]
local function run(op, body, args)
  local who, results = op.name or "an op", table.pack(body(table.unpack(args)))
  if results.n == 0 or results[1] == nil then
    fail(
      who .. " returns nothing",
      "end its function with 'return' and the result",
      { source = op.place.source, line = debug.getinfo(body, "S").lastlinedefined }
    )
  end
  for i = 1, results.n do
    local x = results[i]
    if type(x) == "table" and not getmetatable(x) then
      fail(who .. " returns a table", "for several outputs, write 'return a, b'")
    end
    results[i] = Value.result("the result of " .. who, x)
  end
  return results
end

--- Inlines an op whose arguments have been checked.
---@param op Op
---@param args any[]
---@param dtype Type
---@return Traced[]
local function inline(op, args, dtype)
  local _ <close> = trace.enter(op)
  local outer, first, had_rows = current.dtype, current.graph.size + 1, current.has_rows
  current.dtype, current.has_rows = dtype, nil
  local results = run(op, op.definition, args)
  local tuned = op.tuned[dtype.compute.name]
  for i, fast in ipairs(tuned and run(op, tuned, args) or {}) do
    if not results[i] then fail(("the tuned body of %s has too many results"):format(op.name)) end
    local plain = results[i]
    local node = Value.coerce(op.name or "op", fast, plain.dtype).node
    if current.has_rows and rows.is_per_element(node) ~= rows.is_per_element(plain.node) then
      fail("of the definition and the tuned body, only one gives a result for each element")
    end
    local call = P.call(op.name or "", plain.node, node)
    call.callee, results[i] = op, Value.new(call, plain.dtype, plain.weak)
  end
  if current.tape then results = current.tape:note(op, args, results, first, current.has_rows) end
  current.dtype, current.has_rows = outer, had_rows or current.has_rows
  return results
end
trace.inline = inline

---@param op Op
---@param variable integer
---@param dtype Type
---@return boolean
local function takes(op, variable, dtype)
  for _, t in ipairs(op.variables[variable]) do
    if t == dtype then return true end
  end
  return false
end

--- The dtype that the arguments of a call give to one of the op's variables.
---@param op Op
---@param variable integer
---@param args any[]
---@return Type
local function deduce(op, variable, args)
  local who, allowed, given, count, dtype = op.name or "an op", op.variables[variable], {}, 0, nil
  for i, argument in ipairs(op.arguments) do
    if argument.variable == variable and argument.role == "dtype" then
      dtype = types.named[args[i]] or args[i]
      if not types.is_type(dtype) then
        fail(("%s needs a dtype, such as f32, but was given %s"):format(who, Value.describe(dtype)))
      end
    elseif argument.variable == variable then
      count = count + 1
      given[count] = args[i]
    end
  end
  dtype = dtype
    or #allowed == 1 and allowed[1]
    or Value.common_dtype(who, given, count, function(t) return takes(op, variable, t) end)
  if takes(op, variable, dtype) then return dtype end
  return fail(
    ("%s does not take %s; it takes %s"):format(who, dtype, listed(allowed, " ")),
    op.operator == "/" and "use // for integers, or cast(x, f32) first"
      or ("convert first, as in cast(x, %s)"):format(allowed[#allowed].compute)
  )
end

--- Inlines a call, and logs it if it goes from the user's code to a built-in op. An operand's dtype
--- is now settled, but a parameter of the user's own stays a number.
---@param op Op
---@param args any[] checked
---@param dtype Type
---@return Traced[]
local function enter(op, args, dtype)
  local log, is_builtin, passed, shared = steps, op.place.source.is_builtin, {}, {}
  for i, argument in ipairs(op.arguments) do
    local is_shared = argument.variable == 1
    local stays_open = is_shared and argument.role == "param" and dtype.is_float and not is_builtin
    passed[i] = (argument.role == "dtype" or stays_open) and args[i] or Value.settled(args[i])
    shared[#shared + 1] = is_shared and args[i] or nil
  end
  if is_builtin then steps = nil end
  local results = inline(op, passed, dtype)
  if log and not steps then log[#log + 1] = { op = op, args = passed, result = results[1] } end
  steps = log
  for position, result in ipairs(op.spec.operator ~= "cast" and results or {}) do
    results[position] = numbers.derive(result, shared, function(again)
      if not takes(op, 1, again[1].dtype) then return nil end
      local changed, used = {}, 0
      for i, argument in ipairs(op.arguments) do
        used = used + (argument.variable == 1 and 1 or 0)
        changed[i] = argument.variable == 1 and again[used] or args[i]
      end
      return enter(op, changed, again[1].dtype)[position]
    end)
  end
  return results
end

--- A call to an op from a template.
---@param op Op
---@param ... any
---@return Traced ...
local function call(op, ...)
  Value.name_locals(2)
  local who, args, count, chosen = op.name or "an op", { ... }, select("#", ...), {}
  Value.common_dtype(who, args, 0)
  if op.gradient then
    fail(("%s cannot be called from a template, as it may sum over broadcast axes"):format(who))
  elseif op.kind == "driver" or op.spec.channel_groups then
    fail(("%s cannot be called from a template, as it has loops of its own"):format(who))
  elseif op.takes_tensors and not current.form then
    wants_tensors = true
    fail(("%s takes whole tensors, so it cannot be called on elements"):format(who))
  end
  local tensors = current.form and trace.on_tensors(op, table.pack(...))
  if tensors then return table.unpack(tensors) end
  local fewest, spelt = 0, {}
  for i, argument in ipairs(op.arguments) do
    fewest, spelt[i] = argument.default and fewest or i, argument.name
  end
  if count < fewest or count > #op.arguments then
    fail(
      ("%s takes %s%d argument%s, but was given %d"):format(
        who,
        fewest < #spelt and fewest .. " to " or "",
        #spelt,
        #spelt == 1 and "" or "s",
        count
      ),
      ("call it as %s(%s)"):format(who, table.concat(spelt, ", "))
    )
  end
  if op.spec.operator == "cast" then args[1] = numbers.before_cast(args[1], args[2]) end
  for variable = 1, #op.variables do
    chosen[variable] = deduce(op, variable, args)
  end
  for i, argument in ipairs(op.arguments) do
    local dtype = chosen[argument.variable]
    if i > count then args[i] = argument.default end
    if argument.kind == "flag" and type(args[i]) == "boolean" then args[i] = args[i] and 1 or 0 end
    args[i] = argument.role == "dtype" and dtype or Value.coerce(who, args[i], dtype)
  end
  return table.unpack(enter(op, args, chosen[1]))
end
Op.meta.__call = call

for event, operator in pairs {
  add = "+",
  sub = "-",
  mul = "*",
  div = "/",
  idiv = "//",
  mod = "%",
  pow = "^",
  band = "&",
  bor = "|",
  bxor = "~",
  shl = "<<",
  shr = ">>",
  unm = "unary -",
  bnot = "unary ~",
} do
  local function apply(a, b)
    if operator:find("unary") then return call(trace.operators[operator], a) end
    return call(trace.operators[operator], a, b)
  end
  event = "__" .. event
  Value.meta[event], Value.symbol_meta[event], Value.operators[event] = apply, apply, apply
end

---@param op Op
---@param count integer
---@return string[]
local function output_names(op, count)
  local names, taken = op.outputs or {}, {}
  if op.outputs and #names ~= count then
    fail(("%s names %d outputs, but returns %d"):format(op.name, #names, count), nil, op.place)
  elseif #op.inputs + count > Op.MAX_OPERANDS then
    local hint = op.gradient
      and "a backward op has two for each float input, and one for each result"
    fail(("an op has at most %d inputs and outputs"):format(Op.MAX_OPERANDS), hint, op.place)
  end
  for _, argument in ipairs(op.arguments) do
    taken[argument.name] = true
  end
  for i = 1, count do
    names[i] = names[i] or count == 1 and "out" or "out" .. i
    if taken[names[i]] then
      fail(
        ("'%s' names both an output and something else"):format(names[i]),
        'give each output its own name, as in outputs = { "result" }',
        op.place
      )
    end
    taken[names[i]] = true
  end
  return names
end

--- The value that the runtime passes for one argument of the op being compiled.
---@param kernel Kernel
---@param argument Argument
---@param dtype Type
---@return Traced|Type
local function leaf(kernel, argument, dtype)
  if argument.role ~= "input" then return parameters.pass(kernel, argument, dtype) end
  local node = P.operand(current.graph, dtype, argument.position)
  kernel.inputs[argument.position], node.name = dtype, argument.name
  return Value.new(P.convert(node, dtype.compute), dtype)
end

---@param op Op
---@param choice Type[]
---@return Kernel
local function trace_choice(op, choice)
  local kernel =
    { op = op, inputs = {}, outputs = {}, params = {}, arguments = {}, roots = {}, steps = {} }
  trace.begin(Graph.new())
  steps = not (op.place.source.is_builtin or op.gradient) and kernel.steps or nil
  kernel.choice, current.kernel = choice, kernel
  for i, argument in ipairs(op.arguments) do
    kernel.arguments[i] = leaf(kernel, argument, choice[argument.variable])
  end
  kernel.results = inline(op, kernel.arguments, choice[1])
  for i, result in ipairs(kernel.results) do
    kernel.outputs[i], kernel.roots[i] = result.dtype, P.convert(result.node, result.dtype)
  end
  for _, param in ipairs(op.params) do
    if param.role == "dtype" and kernel.outputs[1] ~= choice[param.variable] then
      fail(
        ("'%s' chooses the first output's dtype, but that is %s"):format(
          param.name,
          kernel.outputs[1]
        ),
        ("end with cast(result, %s)"):format(param.name),
        op.place
      )
    end
  end
  if current.has_rows and op.gradient and op.kind == "map" then
    fail("the derivative of a map cannot work on rows", nil, op.place)
  end
  kernel.output_names = output_names(op, #kernel.roots)
  kernel.has_rows, current.graph = current.has_rows, nil
  return kernel
end

---@param op Op
---@param kernels Kernel[]
function trace.check_outputs(op, kernels)
  for _, kernel in ipairs(kernels) do
    if #kernel.outputs ~= #kernels[1].outputs then
      fail(op.name .. " returns more values for some dtypes than for others", nil, op.place)
    end
  end
end

--- An argument that no result depends on is nearly always a mistake.
---@param op Op
---@param kernels Kernel[]
---@param exempt string? an argument that is for the planner
function trace.check_all_used(op, kernels, exempt)
  local used = { [exempt or ""] = true }
  for _, kernel in ipairs(kernels) do
    for _, node in ipairs(Graph.order(kernel.roots)) do
      if node.op == "operand" then used[op.inputs[node.attr]] = true end
      local param = node.op == "param" and op.params[node.attr]
      if param then used[param.name] = true end
    end
  end
  trace.check_outputs(op, kernels)
  for _, argument in ipairs(op.arguments) do
    if argument.role ~= "dtype" and not used[argument.name] then
      fail(
        ("%s never uses its %s '%s'"):format(
          op.name,
          argument.role == "input" and "operand" or "parameter",
          argument.name
        ),
        "no result depends on it; use it, or remove it",
        {
          source = op.place.source,
          line = math.max(op.place.line, debug.getinfo(op.definition, "S").linedefined),
        }
      )
    end
  end
end

--- Traces an op for one choice of dtypes.
---@param op Op
---@param choice Type[]
---@return Kernel
function trace.choice(op, choice)
  return parameters.widening(function() return trace_choice(op, choice) end)
end

trace.output_names = output_names

--- For an op that is left out, one choice tells the header all that it needs.
---@param op Op
---@return Choice[]
local function choices_to_trace(op)
  local choices = Op.choices(op)
  for _, choice in ipairs(op.is_left_out and choices or {}) do
    if choice[1] == types.named.f32 then return { choice } end
  end
  return choices
end

--- How many of a suffix's last dtypes only keywords have, which most calls leave out.
---@param op Op
---@return integer
local function count_keyword_dtypes(op)
  local is_own, count = { true }, 0
  for _, argument in ipairs(op.arguments) do
    local is_new = not is_own[argument.variable] and #op.variables[argument.variable] > 1
    count = count + (is_new and op.keywords[argument.name] and 1 or 0)
    is_own[argument.variable] = true
  end
  return count
end

--- Makes a kernel for each choice of dtypes that `make` doesn't decline.
---@param op Op
---@param make fun(op: Op, choice: Type[]): Kernel?
---@return Kernel[]
function trace.each_choice(op, make)
  local kernels, seen = {}, {}
  for _, choice in ipairs(choices_to_trace(op)) do
    local varying = { choice[1] }
    for i = 2, #choice do
      varying[#varying + 1] = #op.variables[i] > 1 and choice[i] or nil
    end
    local context = ("%s for %s"):format(op.name, listed(varying, ", "))
    local kernel = diagnostic.guard(function() return make(op, choice) end, context, op.place)
    local key = kernel and listed(kernel.inputs, " ") .. " " .. listed(kernel.outputs, " ")
    if seen[key] then
      fail(
        ("%s has two kernels with the same operand dtypes, so a call could not choose"):format(
          op.name
        ),
        "let an input or an output have each dtype that varies",
        op.place
      )
    elseif kernel then
      kernel.suffix = listed(varying, "_") .. (choice.is_wide and "_wide" or "")
      kernel.keyword_dtypes = count_keyword_dtypes(op)
      kernel.title = ("%s, from %s:%d"):format(context, op.place.source.label, op.place.line)
      kernel.context, seen[key], kernels[#kernels + 1] = context, true, kernel
    end
  end
  return kernels
end

--- Of listed signatures with the same inputs, a call gets the first unless it asks for another.
---@param op Op
---@param kernels Kernel[]
---@return Kernel[]
function trace.mark_requested(op, kernels)
  local seen = {}
  for _, kernel in ipairs(kernels) do
    local key = listed(kernel.inputs, " ")
    kernel.is_on_request, seen[key] = op.choices and seen[key], true
  end
  return kernels
end

return trace
