-- `recur`: a loop over steps that carries a state. Its loops are those of its outputs, and its one
-- window is the axis that only the state has. Each lane of the outputs has a row of the state.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Value = require "language.value"
local axes = require "indexed.axes"
local diagnostic = require "language.diagnostic"
local elements = require "indexed.elements"
local rule = require "indexed.rule"
local shapes = require "indexed.shapes"
local trace = require "language.trace"

local fail, current = diagnostic.fail, Value.current

local EXAMPLE = "as in recur({ batch, steps, width }, state, { batch, width, size }, step)"
local WHOLE = "recur must be the whole of an op"
local WHOLE_HINT = "write return recur(...), with all else in its step"

--- An operand, and the loop that steps through each of its slots.
---@class Track
---@field operand Shaped
---@field loops Loop[]
---@field access Access? of an input
---@field value Node? of an output: what a step gives it
---@field source Shaped? of a gradient: the input that it is for

---@class Recurrence
---@field steps Loop
---@field row Loop the axis that only the state has
---@field lanes Loop the last axis that the state and the outputs share
---@field state Shaped the input that is the first state
---@field state_loops Loop[]
---@field previous Node an element of the state before a step
---@field next Node and after it
---@field outputs Traced[]
---@field tracks Track[] by position: the inputs, and then the outputs
---@field adjoint Node? of a backward op: the gradient of `next`
---@field gradients Track[]? and its outputs

---@class Form
---@field recurrence Recurrence?
---@field name_axes (fun(view: View, indices: any[]))? for an input whose axes are not named yet

local recurrence = {}

---@param form Form
---@param index Node?
---@return Loop?
local function loop_counted_by(form, index)
  for _, loop in ipairs(Form.joined(form.loops, form.window)) do
    if index and loop.index == index then return loop end
  end
  return nil
end

---@param loop Loop?
---@return string
local function name_of(loop) return loop and loop.extent.name or "axis" end

--- Names an input's axes after the loops that it is read at.
---@param view View
---@param indices any[]
local function name_axes(view, indices)
  local names = {}
  for i, index in ipairs(indices) do
    names[i] = shapes.inner("a group's index", index) and "..."
      or name_of(loop_counted_by(current.form, Value.is(index) and index.node or nil))
  end
  axes.words.axes(elements.handle(view.operand, view), table.concat(names, " "))
end

--- The loop of the outputs that has a slot's size, or its group.
---@param form Form
---@param slot Slot
---@return Loop?
local function loop_like(form, slot)
  for _, loop in ipairs(form.loops) do
    if loop.extent == slot.extent and loop.group == slot.group then return loop end
  end
  return nil
end

---@param slots Slot[]
---@param what string
local function check_distinct(slots, what)
  local seen = {}
  for _, slot in ipairs(slots) do
    if slot.group and seen.group then fail(what .. " has more than one group of axes") end
    if seen[slot.extent] then
      fail(
        what .. " has one size twice, so its axes cannot be told apart",
        "take each size from an axis of its own, even if they are equal"
      )
    end
    seen[slot.extent or "group"] = true
  end
end

--- Opens the loops, and tells them apart by which of the two shapes have them.
---@param form Form
---@param slots Slot[] of the outputs
---@param state_slots Slot[]
---@return Recurrence
local function open_loops(form, slots, state_slots)
  check_distinct(slots, "the outputs' shape")
  check_distinct(state_slots, "the state's shape")
  Form.limit("slots", #slots + 1, "axes in a recurrence")
  for _, slot in ipairs(slots) do
    form:new_loop("loops", slot)
  end
  local r, is_shared, rows, steps = { state_loops = {}, outputs = {} }, {}, {}, {}
  for i, slot in ipairs(state_slots) do
    local loop = loop_like(form, slot)
    rows[#rows + 1] = not loop and slot or nil
    r.state_loops[i] = loop or form:window_of({ slot }, 0)[1]
    is_shared[r.state_loops[i]] = true
  end
  for _, loop in ipairs(form.loops) do
    steps[#steps + 1] = not is_shared[loop] and loop or nil
    r.lanes = is_shared[loop] and loop.extent and loop or r.lanes
  end
  if #steps ~= 1 or steps[1].group then
    fail("the outputs must have just one axis that the state lacks, which is the steps", EXAMPLE)
  elseif #rows ~= 1 or rows[1].group then
    fail(
      "the state must have just one axis that the outputs lack, which a step may fold over",
      #rows == 0 and "for a state of single numbers, use scan, or give it an axis of 1" or EXAMPLE
    )
  elseif not r.lanes then
    fail("the state and the outputs must share an axis that is not in a group", EXAMPLE)
  end
  r.steps, r.row = steps[1], form.window[1]
  return r
end

--- Reads the first state, which is 0 if it is left out. Halves are carried in f32, from one call to
--- the next too, so that where a sequence is cut changes no bit.
---@param form Form
---@param r Recurrence
---@param view View
---@param counts (integer|false)[]
local function read_first(form, r, view, counts)
  local x = view.operand
  if not x.position or view.padding or view.is_cropped then
    fail("the state of recur must be one of the op's inputs, as it is")
  elseif not x.dtype.is_float then
    fail(("the state of recur must be a float, but %s is %s"):format(x.name, x.dtype))
  end
  x.dtype = x.dtype.compute
  current.kernel.inputs[x.position], r.state = x.dtype, x
  local subscripts = elements.subscripts(view, { elements.indices(r.state_loops, counts) })
  form:read_at(x, subscripts, P.constant(form.graph, x.dtype, 0))
end

--- Folds share the window of the state's own axis, unless they have another or are nested.
---@param form Form
---@param r Recurrence
local function check_windows(form, r)
  local other = form.windows[2]
  if other and (other[2] or other[1].extent ~= r.row.extent) then
    fail(("a step can fold only over the state's own axis, '%s'"):format(name_of(r.row)))
  elseif other then
    fail(
      "a step's fold cannot be inside another, or inside the function that gives the next state",
      "work it out before, as a local"
    )
  end
end

--- What the step's function is given for its lane's row of the state.
---@param form Form
---@param r Recurrence
---@param dtype Type
---@return fun(index: any, further: any): Traced
local function row_reader(form, r, dtype)
  return function(index, further)
    check_windows(form, r)
    if further ~= nil or not Value.is(index) or index.node ~= r.row.index then
      fail(
        ("a row of the state takes one index, which runs over all of '%s'"):format(name_of(r.row)),
        "read it in a fold over that size, or in the function that gives the next state"
      )
    end
    return Value.new(r.previous, dtype)
  end
end

---@param form Form
---@param r Recurrence
---@param dtype Type of the state, as the template sees it
---@param next_state any
---@param ... any the outputs
local function take_results(form, r, dtype, next_state, ...)
  if type(next_state) ~= "function" then
    fail(
      "a step returns a function that gives the next state, and then its outputs",
      "as in return function(n) return decay * h(n) end, y"
    )
  end
  for i = 1, select("#", ...) do
    r.outputs[i] = Value.result("an output of the step", (select(i, ...)))
    if r.outputs[i].node.rate & Form.WINDOW ~= 0 then elements.refuse_escape() end
  end
  current.open_windows = r.row.rate
  local element = next_state(elements.indices({ r.row }, { false }))
  r.next = Value.coerce("the next state", Value.result("the next state", element), dtype).node
  current.open_windows = 0
  check_windows(form, r)
end

---@param shape any of the outputs
---@param state any
---@param state_shape any
---@param step any
---@return any
function recurrence.recur(shape, state, state_shape, step)
  local form = shapes.form("recur")
  if form ~= form.whole or form.loops[1] or form.window[1] then
    fail(WHOLE, WHOLE_HINT)
  elseif type(step) ~= "function" then
    fail("recur takes the outputs' shape, the first state, its shape, and a function", EXAMPLE)
  end
  local view = shapes.unwrap("recur", "an operand", state)
  local slots, counts = shapes.slots("the outputs' shape", shape)
  local state_slots, state_counts = shapes.slots("the state's shape", state_shape)
  local r, dtype = open_loops(form, slots, state_slots), view.operand.dtype
  form.recurrence, form.name_axes = r, name_axes
  read_first(form, r, view, state_counts)
  local rate = Form.rate_of(form.loops) | r.row.rate | Form.DATA
  r.previous = form.graph:node("operand", dtype.compute, {}, "previous state", rate)
  local given = { elements.indices(form.loops, counts) }
  given[#given + 1] = row_reader(form, r, dtype)
  take_results(form, r, dtype, step(table.unpack(given)))
  return shapes.wrap("a recurrence", r)
end

--- An input's track. The shape rule holds each of its axes to the size of the loop along it.
---@param form Form
---@param access Access
---@return Track
local function track_of(form, access)
  local x, loops, seen = access.operand, {}, {}
  local is_left_out = P.eq(form:read(0) & 1 << x.position - 1, 0)
  for i, subscript in ipairs(access.subscripts) do
    local loop = subscript.loop or loop_counted_by(form, subscript.index)
    if not loop or seen[loop] or access.is_cropped then
      fail(
        ("a step must read %s at its own indices, each at most once"):format(x.name),
        "shift, gather or crop the tensor before the call",
        current.op.place
      )
    elseif loop.group then
      form.covers[#form.covers + 1] = { access = access, slot = i }
    elseif loop.extent ~= x.slots[i].extent then
      local message = ("%s has shape {}, but must be [%s] with %s = {}"):format(
        x.name,
        x.pattern,
        x.slots[i].extent.name
      )
      form:check(is_left_out | P.eq(x.slots[i].extent, loop.extent), message, { x, loop.extent })
    end
    loops[i], seen[assert(loop)] = loop, true
  end
  return { operand = x, loops = loops, access = access }
end

--- Why a step cannot make an access, if it cannot.
---@param r Recurrence
---@param access Access
---@return string?, string?
local function fault_of(r, access)
  local x = access.operand
  if not x.position then
    return "a step cannot read the result of a call on tensors", "apply that op to elements"
  elseif r.tracks[x.position] and x == r.state then
    return ("a step cannot read %s itself"):format(x.name), "its last argument is the state"
  elseif r.tracks[x.position] then
    return ("a step reads %s in two ways"):format(x.name), "pass it as two inputs"
  elseif current.op.optional[x.name] and not access.padding then
    return ("%s may be left out, but is read without padding"):format(x.name),
      ("write padded(%s, 0)"):format(x.name)
  end
  return nil
end

---@param op Op
---@param form Form
---@param r Recurrence
local function check_use(op, form, r)
  local roots = { r.next }
  for i, output in ipairs(r.outputs) do
    roots[i + 1] = output.node
  end
  for _, fold in ipairs(form.folds) do
    if fold.name == "softmax" then
      fail("a step cannot use softmax_over", "spell it out, by max_over and sum_over", fold.place)
    end
    roots[#roots + 1] = fold.step
  end
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "index" then
      local hint = "pass the positions as an input"
      fail("a step can use its indices only as subscripts", hint, op.place)
    end
  end
  for _, x in ipairs(form.operands) do
    if not r.tracks[x.position] then
      fail(("%s never reads '%s'"):format(op.name, x.name), nil, op.place)
    end
  end
  for _, field in ipairs { "in_place", "derivative", "quantized" } do
    if (op.gradient and op.gradient.forward or op).spec[field] then
      fail(("an op with recur cannot declare %s"):format(field), nil, op.place)
    end
  end
end

--- The tracks of the outputs, and of the last state.
---@param form Form
---@param r Recurrence
---@return Track[]
local function result_tracks(form, r)
  local tracks = {}
  for i, output in ipairs(r.outputs) do
    local x = { dtype = output.dtype, slots = form.loops }
    tracks[i] = { operand = x, loops = form.loops, value = output.node }
  end
  local last = { dtype = r.state.dtype, slots = r.state_loops }
  tracks[#tracks + 1] = { operand = last, loops = r.state_loops, value = r.next }
  return tracks
end

--- Completes the kernel of an op whose function has returned a recurrence.
---@param kernel Kernel
---@param ... any what it returned
---@return Kernel
function recurrence.finish(kernel, ...)
  local op, form = kernel.op, kernel.form
  local r = select("#", ...) == 1 and shapes.inner("a recurrence", ...)
    or fail(WHOLE, WHOLE_HINT, op.place)
  local results = r.gradients or result_tracks(form, r)
  r.tracks, kernel.outputs = {}, {}
  for _, access in ipairs(form.accesses) do
    local problem, hint = fault_of(r, access)
    if problem then fail(problem, hint, op.place) end
    r.tracks[access.operand.position] = track_of(form, access)
  end
  check_use(op, form, r)
  kernel.output_names = trace.output_names(op, #results)
  for i, track in ipairs(results) do
    local x = track.operand
    x.name, x.position, kernel.outputs[i] = kernel.output_names[i], #r.tracks + 1, x.dtype
    r.tracks[x.position] = track
    track.loops = track.source and r.tracks[track.source.position].loops or track.loops
  end
  form.operands[#form.operands + 1] = results[1].operand
  rule.slots(form, Form.joined(form.loops, form.window))
  return kernel
end

return recurrence
