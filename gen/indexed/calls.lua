-- Ops that call ops. A call on whole tensors gives a tensor that has a form of its own, which
-- gen/composite later inlines or keeps in the workspace.
local Form = require "indexed.form"
local Op = require "language.op"
local P = require "ir.primitives"
local Tape = require "gradient.tape"
local Value = require "language.value"
local arithmetic = require "indexed.arithmetic"
local axes = require "indexed.axes"
local diagnostic = require "language.diagnostic"
local elements = require "indexed.elements"
local rows = require "ir.rows"
local shapes = require "indexed.shapes"
local trace = require "language.trace"
local types = require "ir.types"

local fail, current = diagnostic.fail, Value.current

---@class Shaped
---@field form Form? of a tensor that the op works out: its elements
---@field is_per_row boolean? it is a reduction, so it lines up with rows, not their elements
---@field is_absent boolean? an optional input that a call in a template leaves out
---@field rounded Shaped? the same, with halves rounded
---@field unrounded Shaped? the other way round
---@field place Place? where it is made

---@class Form
---@field rows Node? of a row op's result: its graph, whose operands are this form's `results`
---@field taped_rows Node? the same before its tape is stripped
---@field needs_elements boolean? an empty row is then an error

local calls = { words = {} }

--- A tensor of what a form gives. Until an op with loops reads a float, it is not rounded.
---@param name string
---@param form Form
---@param result Node
---@param dtype Type
---@param slots Slot[]?
---@return Shaped
function calls.tensor(name, form, result, dtype, slots)
  local made, names = form.whole.tensors, {}
  local x = { name = ("%s %d"):format(name, #made + 1), dtype = dtype, slots = slots or form.loops }
  for i, slot in ipairs(x.slots) do
    names[i] = slot.group and "..." or slot.extent.name or "axis"
  end
  x.form = setmetatable(
    { result = result, results = form.results or { result } },
    { __index = form }
  )
  x.pattern, x.place, made[#made + 1] = table.concat(names, ", "), diagnostic.here(), x
  return x
end

---@param x Shaped
---@return Shaped
function calls.rounded(x)
  if not x.form or x.form.result.type == x.dtype then return x end
  if not x.rounded then
    local form = getmetatable(x.form).__index
    x.rounded = calls.tensor(x.name:match("%S+"), form, P.convert(x.form.result, x.dtype), x.dtype)
    x.rounded.is_per_row, x.rounded.place, x.rounded.unrounded = x.is_per_row, x.place, x
  end
  return x.rounded
end

--- Traces a function in a new form, which has a loop for each slot.
---@param slots Slot[]
---@param fill fun(form: Form): any
---@return Form, any
local function within(slots, fill)
  local outer, open = current.form, current.open_windows
  local form = Form.beside(outer, slots)
  current.form, current.open_windows = form, 0
  local filled = fill(form)
  current.form, current.open_windows = outer, open
  return form, filled
end

--- The tensors whose elements a function gives.
---@param op Op
---@param slots Slot[]
---@param element fun(form: Form): ...
---@return Shaped[]
local function derive(op, slots, element)
  local form, given = within(slots, function(own) return table.pack(element(own)) end)
  local tensors = {}
  for i = 1, math.max(given.n, 1) do
    local value = Value.result("the element", given[i])
    if value.node.rate & Form.WINDOW ~= 0 then elements.refuse_escape() end
    local held = value.dtype.is_float and value.node or P.convert(value.node, value.dtype)
    tensors[i] = calls.tensor(op.name or "op", form, held, value.dtype)
    arithmetic.check(tensors[i].form, op)
  end
  return tensors
end

--- What an op's function returns, as tensors: itself some, or a shape and its element.
---@param op Op
---@param first any
---@param ... any
---@return Shaped[]
function calls.results(op, first, ...)
  local tensors = {}
  if shapes.inner("an update", first) then
    fail(
      ("%s is an update, so it cannot be called from a template"):format(op.name or "the op"),
      "use updated(...) as the whole op"
    )
  elseif shapes.inner("a recurrence", first) then
    fail(("%s is a recurrence, so it cannot be called from a template"):format(op.name or "the op"))
  elseif not shapes.inner("an operand", first) then
    local slots, counts, element = elements.shape(first, ...)
    return derive(
      op,
      slots,
      function(form) return element(elements.indices(form.loops, counts)) end
    )
  end
  for i, handle in ipairs { first, ... } do
    tensors[i] =
      shapes.unwrap("each result of " .. (op.name or "an op"), "an operand", handle).operand
    axes.slots(tensors[i])
  end
  return tensors
end

---@param shape any
---@param element any
---@return any ...
function calls.words.tensor(shape, element)
  local loops = shapes.form("tensor").loops
  if loops[1] and loops ~= current.callers_loops then
    fail("tensor is not for use inside an element's function", "make it before the op's return")
  end
  shapes.slots("the shape of a tensor", shape)
  if type(element) ~= "function" then
    fail("tensor takes a shape, and a function of its indices")
  end
  local handles = calls.results(current.op, shape, element)
  for i, x in ipairs(handles) do
    handles[i] = elements.handle(x)
  end
  return table.unpack(handles)
end

-- Indexed ops -------------------------------------------------------------------------------------

--- The arguments by position. A last table that has names gives some by those.
---@param op Op
---@param args table packed
---@return table
local function positioned(op, args)
  local last, by_name, who = args[args.n], {}, op.name or "the op"
  local named = type(last) == "table" and not getmetatable(last) and #last == 0 and last or {}
  local placed = table.pack(table.unpack(args, 1, args.n - (named == last and 1 or 0)))
  local hint = not op.takes_tensors and "in a template, an op on rows works along the last axis"
    or nil
  if placed.n > #op.arguments then
    fail(("%s takes at most %d arguments"):format(who, #op.arguments), hint)
  end
  for i, argument in ipairs(op.arguments) do
    by_name[argument.name] = i
  end
  for name, value in pairs(named) do
    local position = by_name[name]
      or fail(
        ("%s has no argument '%s'"):format(who, name),
        diagnostic.suggest(tostring(name), by_name) or hint
      )
    if placed[position] ~= nil then fail(("%s is given '%s' twice"):format(who, name)) end
    placed[position], placed.n = value, math.max(placed.n, position)
  end
  return placed
end

--- The first of an op's choices of dtypes that a call fits.
---@param op Op
---@param args any[]
---@return Choice
local function choose(op, args)
  local given, words = {}, {}
  for i, argument in ipairs(op.arguments) do
    if argument.role == "input" and (args[i] ~= nil or not op.optional[argument.name]) then
      local who = ("%s, as %s,"):format(op.name or "the op", argument.name)
      given[i] = shapes.unwrap(who, "an operand", args[i]).operand.dtype
    elseif argument.role == "dtype" then
      given[i] = types.named[args[i]] or args[i]
    end
    words[#words + 1] = given[i] and ("%s %s"):format(argument.name, given[i])
  end
  for _, choice in ipairs(Op.choices(op)) do
    local fits = true
    for i, dtype in pairs(given) do
      fits = fits and choice[op.arguments[i].variable] == dtype
    end
    if fits then return choice end
  end
  return fail(
    ("%s does not take %s"):format(op.name or "the op", table.concat(words, ", ")),
    "nothing is promoted implicitly; convert one, as in cast(x, f32)"
  )
end

--- Gives the op being traced a parameter of one that it calls, which only the planner reads.
---@param argument Argument
---@param default integer
local function inherit(argument, default)
  local params, found = current.op.params, nil
  for _, param in ipairs(params) do
    found = param.name == argument.name and param or found
  end
  found = found
    or {
      name = argument.name,
      role = "param",
      kind = "number",
      default = default,
      position = #params + 1,
    }
  params[found.position], current.kernel.params[found.position] = found, types.named.i64
end

--- What the function of an op that is called gets for an argument.
---@param op Op
---@param argument Argument
---@param x any
---@param dtype Type
---@return any
local function pass(op, argument, x, dtype)
  local who = ("%s of %s"):format(argument.name, op.name or "an op")
  if argument.role == "input" then
    local view = shapes.inner("an operand", x)
    if view and (view.padding or view.is_cropped or view.is_stretched) then
      fail(who .. " cannot be padded, cropped or stretched")
    end
    local absent = { name = argument.name, dtype = dtype, is_absent = true }
    return elements.handle(view and calls.rounded(view.operand) or absent)
  elseif argument.role == "dtype" then
    return dtype
  elseif x ~= nil and (argument.kind == "epilogue" or argument.kind == "precision") then
    fail(
      who .. " cannot be given in a template",
      "apply an epilogue to the result; declare precision in the op's own params"
    )
  elseif x == nil and argument.is_required then
    fail(who .. " is required")
  end
  local value = x == nil and argument.default or x
  if argument.name == "winograd" and type(value) == "number" and value ~= 0 then
    inherit(argument, value)
  end
  if argument.kind == "list" then return shapes.list(who, value, x ~= nil) end
  if argument.kind == "flag" and type(value) == "boolean" then value = value and 1 or 0 end
  value = Value.coerce(who, value or 0, dtype)
  value = Value.new(shapes.planned(who, value.node), dtype, value.weak)
  if not shapes.param_of(value) then shapes.is_given[value] = x ~= nil end
  return value
end

---@param op Op
---@param args any[]
---@return Shaped[]
local function call_indexed(op, args)
  local passed = {}
  local choice, dtype, callee = choose(op, args), current.dtype, current.callee
  for i, argument in ipairs(op.arguments) do
    passed[i] = pass(op, argument, args[i], choice[argument.variable])
  end
  local _ <close> = trace.enter(op)
  local loops = current.callers_loops
  current.dtype, current.callee = choice[1], op.name or callee
  current.callers_loops = current.form.loops
  local tensors = calls.results(op, op.definition(table.unpack(passed)))
  current.dtype, current.callee, current.callers_loops = dtype, callee, loops
  return tensors
end

-- Maps and row ops --------------------------------------------------------------------------------

--- Calls an op with a value in place of each tensor.
---@param op Op
---@param args table packed
---@param element fun(x: Shaped, number: integer): Traced
---@return Traced ...
local function call_on_elements(op, args, element)
  local passed, count = {}, 0
  for i = 1, args.n do
    local view = shapes.inner("an operand", args[i])
    if Value.is(args[i]) and args[i].node.rate & ~1 ~= 0 then
      fail(
        ("%s was given both a whole tensor and one element"):format(op.name or "an op"),
        "read an element of the tensor, as x(i, j)"
      )
    end
    count = count + (view and 1 or 0)
    passed[i] = view and element(view.operand, count) or args[i]
    if args[i] == nil then passed[i] = op.arguments[i].default end
  end
  local operators = trace.operators
  trace.operators = trace.usual_operators
  local results = table.pack(op(table.unpack(passed, 1, args.n)))
  trace.operators = operators
  return table.unpack(results, 1, results.n)
end

--- The results of an op on stand-ins for its tensors, if it works on rows.
---@param op Op
---@param args table packed
---@return Traced[]?
local function trace_rows(op, args)
  local form, operators, has_rows = current.form, trace.operators, current.has_rows
  local function stand_in(x, number)
    return Value.new(P.convert(P.operand(form.graph, x.dtype, number), x.dtype.compute), x.dtype)
  end
  current.form, current.has_rows = nil, nil
  local results = trace.unless_on_tensors(
    op,
    function() return { call_on_elements(op, args, stand_in) } end
  )
  results = current.has_rows and results or nil
  current.form, trace.operators, current.has_rows = form, operators, has_rows
  return results
end

--- Some slots as those before their last axis, and that. The tensor is for any message.
---@param x Shaped
---@param slots Slot[]
---@return (Slot|Slot[])[]
local function split_row(x, slots)
  return axes.share(setmetatable({ slots = slots }, { __index = x }), { "...", "row" })
end

--- What some tensors broadcast to, and a function that reads each at a form's loops over that.
---@param tensors Shaped[]
---@param has_rows boolean
---@return Slot[], boolean is_per_row, fun(x: Shaped): Access
local function line_up(tensors, has_rows)
  local slots, has_elements = {}, false
  for _, x in ipairs(tensors) do
    if has_rows and not x.is_per_row and not x.slots and x == tensors[1] then
      axes.share(x, { "...", "row" })
    end
    if not x.is_per_row then
      slots, has_elements = axes.broadcast(slots, axes.slots(x)), true
    end
  end
  for _, x in ipairs(tensors) do
    if x.is_per_row and has_elements then
      local parts = split_row(x, slots)
      slots = axes.broadcast(parts[1], x.slots)
      slots[#slots + 1] = parts[2]
    elseif x.is_per_row then
      slots = axes.broadcast(slots, x.slots)
    end
  end
  if has_rows then
    split_row(tensors[1], slots)
  end
  return slots,
    not has_elements,
    function(x)
      local form = current.form
      local loops = x.is_per_row and has_elements and { table.unpack(form.loops, 1, #slots - 1) }
      return form:read_at(x, axes.subscripts(x, x.slots, loops or form.loops))
    end
end

--- The tensor that one result of an op on rows is, whose operands a form reads.
---@param name string
---@param form Form with those as its results
---@param root Node
---@param dtype Type
---@return Shaped
function calls.of_rows(name, form, root, dtype)
  local is_per_row = not rows.is_per_element(root)
  local slots = { table.unpack(form.loops, 1, #form.loops - (is_per_row and 1 or 0)) }
  local x = calls.tensor(name, form, P.convert(Tape.strip({ root })[1], dtype), dtype, slots)
  x.form.rows, x.form.taped_rows, x.is_per_row = x.form.result, root, is_per_row
  return x
end

--- Calls any op on some whole tensors.
---@param op Op
---@param args table packed
---@return Shaped[]
local function call(op, args)
  args = positioned(op, args)
  local on_rows, tensors, made = not op.takes_tensors and trace_rows(op, args) or nil, {}, {}
  if op.takes_tensors then return call_indexed(op, args) end
  for i = 1, args.n do
    local x = (shapes.inner("an operand", args[i]) or {}).operand
    tensors[#tensors + 1] = x and on_rows and calls.rounded(x) or x
  end
  local slots, is_per_row, read = line_up(tensors, on_rows ~= nil)
  if not on_rows then
    local function element(x) return elements.value(read(x), x.dtype) end
    made = derive(op, slots, function() return call_on_elements(op, args, element) end)
    for _, x in ipairs(made) do
      x.is_per_row = is_per_row
    end
    return made
  end
  local form = within(slots, function(own)
    own.results, own.needs_elements = {}, op.spec.needs_elements
    for i, x in ipairs(tensors) do
      own.results[i] = read(x).node
    end
  end)
  for i, result in ipairs(on_rows) do
    made[i] = calls.of_rows(op.name or "op", form, result.node, result.dtype)
  end
  return made
end

--- The results of a call in a template, if it is on tensors.
---@param op Op
---@param args table packed
---@return any[]?
function trace.on_tensors(op, args)
  local is_whole, handles = op.takes_tensors, {}
  for i = 1, args.n do
    is_whole = is_whole or shapes.inner("an operand", args[i]) ~= nil
  end
  if not is_whole then return nil end
  for i, x in ipairs(call(op, args)) do
    handles[i] = elements.handle(x)
  end
  return handles
end

return calls
