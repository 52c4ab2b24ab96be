-- A recurrence as the struct that kernels/support/cuda/recurrence.h is instantiated with. Its
-- functions take one step for a thread, which has a part of one lane's row.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local Step = require "recurrence.step"
local Writer = require "emit.writer"
local folding = require "indexed.folding"
local map_cuda = require "skeletons.map_cuda"
local program = require "recurrence.program"
local types = require "ir.types"

--- The type that an operand's elements lie in memory as.
---@param track Track
---@return Type
local function stored(track)
  local dtype = track.operand.dtype
  return dtype == types.named.bool and types.named.u8 or dtype
end

--- Joins the totals of the threads that share a row. A fold that must keep its order has only one.
---@param r Routine
---@param fold WindowFold
---@param total Variable
local function join(r, fold, total)
  if fold.name == "fold" then return end
  r:within("if (lane.parts > 1)", function()
    r.out:line("const %s *const shared = lane.share(%s);", total.type.c, total.name)
    r:set(total, r:given(total.type, nil, "shared[0]"))
    r:within("for (int part = 1; part < lane.parts; part++)", function()
      local other = r:given(total.type, nil, "shared[part * WICK_GPU_LANES]")
      r:set(total, folding.joined(fold, r:get(total), other))
    end)
  end)
end

---@param r Routine
---@param loops Recurrence
---@param carried string the member of a lane that the step writes
---@return StepMachine
local function machine_for(r, loops, carried)
  local machine = { copies = 1 }
  local function element(track) return program.runs_along(track, loops.row) and "i" or "0" end
  function machine.read(leaf, t)
    local track, word = leaf.track, leaf.word
    if word then return r:given(t, nil, ("lane.problem.words[%d].%s"):format(word, t.name)) end
    if not track then return r:given(t, nil, leaf.is_adjoint and "adjoint[i]" or "state[i]") end
    local read = ("lane.template read<%d, %s>(t, %s)"):format(
      track.operand.position - 1,
      stored(track).c,
      element(track)
    )
    return P.convert(r:given(stored(track), nil, read), t)
  end
  function machine.write(track, values)
    local value = track.source and values[1] or P.convert(values[1], stored(track))
    local how, position = track.source and "credit" or "write", track.operand.position - 1
    r.out:line("lane.template %s<%d>(t, %s, %s);", how, position, element(track), r:value(value))
  end
  function machine.carry(value) r.out:line("%s[i] = %s;", carried, r:value(value)) end
  function machine.along_row(body) r:within("WICK_ALONG_ROW(i, lane)", body) end
  function machine.join(fold, total) join(r, fold, total) end
  return machine
end

---@param unit Unit
---@param programs StepPrograms
---@param made StepProgram
---@param head string
---@param carried string
---@return string
local function step_function(unit, programs, made, head, carried)
  local r = Routine.new(unit, unit.target, head)
  Step.new(r, machine_for(r, programs.recurrence, carried), programs):run(made)
  return r:finish()
end

--- A bit for each operand that has a loop's axis.
---@param r Recurrence
---@param loop Loop
---@return integer
local function operands_along(r, loop)
  local bits = 0
  for i, track in ipairs(r.tracks) do
    bits = bits | (program.runs_along(track, loop) and 1 << i - 1 or 0)
  end
  return bits
end

---@param op Op
---@return integer
local function optional_inputs(op)
  local bits = 0
  for i, name in ipairs(op.inputs) do
    bits = bits | (op.optional[name] and 1 << i - 1 or 0)
  end
  return bits
end

--- The function that sums every gradient, and rounds it to its dtype.
---@param unit Unit
---@param r Recurrence
---@return string
local function gathering(unit, r)
  local head = "template <class Sums> WICK_INLINE void gather(Sums sums)"
  local own = Routine.new(unit, unit.target, head)
  for _, track in ipairs(assert(r.gradients)) do
    local t, position = program.held(track.operand.dtype), track.operand.position - 1
    own:within(("for (sums.begin(%d); sums.has_more(); sums.go_on())"):format(position), function()
      local total = own:given(t, nil, ("sums.template total<%d, %s>()"):format(position, t.c))
      local rounded = own:value(P.convert(total, stored(track)))
      own.out:line("sums.template store<%d>(%s);", position, rounded)
    end)
  end
  return own:finish()
end

local FORWARD = [[
template <class Lane, class Row>
WICK_INLINE void forward(Lane &lane, int64_t t, Row &state)]]

local BACKWARD = [[
template <class Lane, class Past, class Row>
WICK_INLINE void backward(Lane &lane, int64_t t, const Past &state, Row &adjoint)]]

---@type Emit
return function(unit, kernel, symbol)
  local programs, r, out = kernel.programs, kernel.programs.recurrence, Writer.new()
  unit:include("cuda/recurrence.h")
  out:line("struct @ : wick_operands<%s> {", map_cuda.operands(kernel))
  out:line("using element = %s;", r.next.type.c)
  out:line("static constexpr uint32_t optional = 0x%x;", optional_inputs(kernel.op))
  out:line("static constexpr int first = %d;", r.state.position - 1)
  out:line("static constexpr int carried = %d;", program.carried(r).operand.position - 1)
  out:line("static constexpr int gradients = %d;", r.adjoint and #kernel.op.gradient.results or 0)
  for _, name in ipairs { "steps", "row", "lanes" } do
    out:line("static constexpr uint32_t with_%s = 0x%x;", name, operands_along(r, r[name]))
  end
  out:paragraph(step_function(unit, programs, programs.forward, FORWARD, "state"))
  if programs.backward then
    out:paragraph(step_function(unit, programs, programs.backward, BACKWARD, "adjoint"))
    out:paragraph(gathering(unit, r))
  end
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = "cuda/recurrence.h",
    variants = programs.backward and { "back_held", "back_stored", "gather" }
      or { "steps_held", "steps_stored" },
  }
end
