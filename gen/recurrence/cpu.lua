-- The CPU kernels of a recurrence. Vectors run across lanes, so no fold crosses a vector, and each
-- block of lanes goes through all of a tile's steps while its state is in the first-level cache.
local Block = require "emit.block"
local Form = require "indexed.form"
local P = require "ir.primitives"
local Routine = require "emit.routine"
local Step = require "recurrence.step"
local constants = require "constants"
local lower = require "lower.lower"
local program = require "recurrence.program"
local types = require "ir.types"

local BLOCK_BYTES = 128 -- of each row of a block, so that 128 rows fill half of the cache
local LINE_BYTES = constants.WICK_LINE_BYTES
local MOST_COPIES = 4
local PREFETCHED_STEPS = 4

local cpu = {}

---@class LaneBlock how a kernel takes its lanes
---@field lanes integer in a vector
---@field copies integer vectors in a block

---@param target Target
---@param programs StepPrograms
---@return LaneBlock
function cpu.shape(target, programs)
  local roots = Form.joined(programs.forward.roots, (programs.backward or {}).roots)
  for _, track in ipairs(programs.recurrence.tracks) do
    roots[#roots + 1] = P.constant(roots[1].graph, program.held(track.operand.dtype), 0)
  end
  local lanes = Block.measure(target, lower(target, roots))
  return { lanes = lanes, copies = math.min(MOST_COPIES, BLOCK_BYTES // (target.bytes or 1)) }
end

---@param t Type
---@param address string
---@return string
local function element_at(t, address) return ("*(%s *)(%s)"):format(t.c, address) end

---@param r Routine
---@param t Type
---@param address string
---@param lanes integer
---@return Node
local function load(r, t, address, lanes)
  if r.target.bytes then return r:load(t, address, lanes * t.bytes) end
  return r:given(t, nil, element_at(t, address))
end

---@param r Routine
---@param address string
---@param x Node
---@param lanes integer
local function store(r, address, x, lanes)
  if r.target.bytes then return r:store(address, x, lanes * x.type.bytes) end
  r.out:line("%s = %s;", element_at(x.type, address), r:value(x))
end

--- The C for where a copy's first lane is in a row.
---@param r Routine
---@param row string
---@param t Type
---@param copy integer
---@return string
local function in_lanes(r, row, t, copy)
  return ("%s + lane * %d + %d"):format(row, t.bytes, (copy - 1) * r.lanes * t.bytes)
end

--- The same in an operand. One with no lanes has its row's elements adjacent.
---@param r Routine
---@param loops Recurrence
---@param track Track
---@param copy integer
---@param step string
---@return string
local function address_in(r, loops, track, copy, step)
  local name, t = "strip" .. track.operand.position, program.held(track.operand.dtype)
  local address, has_lanes = name .. ".data", program.runs_along(track, loops.lanes)
  if program.runs_along(track, loops.steps) then
    address = ("%s + %s * %s.step"):format(address, step, name)
  end
  if program.runs_along(track, loops.row) then
    address = ("%s + n * %s"):format(address, has_lanes and name .. ".pitch" or t.bytes)
  end
  return has_lanes and in_lanes(r, address, t, copy) or address
end

--- All ones in each of a copy's lanes that is real, at the width of a type.
---@param r Routine
---@param t Type
---@param copy integer
---@return Node
local function real_lanes(r, t, copy)
  local i8 = types.named.i8
  local flags = load(r, i8, in_lanes(r, "is_real", i8, copy), r.lanes)
  return P.convert(flags, types.integer(t.bits, true))
end

--- The sum of a block's real lanes, in the first lane of a vector.
---@param r Routine
---@param values Node[]
---@return Node
local function sum_of_lanes(r, values)
  local t, total = values[1].type, nil
  for copy, value in ipairs(values) do
    local ones = real_lanes(r, t, copy)
    local real = P.bitcast(P.bitcast(value, ones.type) & ones, t)
    total = total and total + real or real
  end
  local bytes = r.lanes * t.bytes
  while bytes > t.bytes do
    local plain = r.block:apply("to_plain", t, r:value(total))
    total = total + r:given(t, "from_plain", ("wick_upper_half(%s, %d)"):format(plain, bytes))
    bytes = bytes // 2
  end
  return total
end

--- Stores a result. A gradient that lacks the steps or the lanes is summed over them.
---@param r Routine
---@param loops Recurrence
---@param track Track
---@param values Node[]
local function write(r, loops, track, values)
  local has_lanes = program.runs_along(track, loops.lanes)
  local adds = not (has_lanes and program.runs_along(track, loops.steps))
  local lanes = has_lanes and r.lanes or 1
  for copy, value in ipairs(has_lanes and values or { sum_of_lanes(r, values) }) do
    local address = address_in(r, loops, track, copy, "t")
    store(r, address, adds and load(r, value.type, address, lanes) + value or value, lanes)
  end
end

--- The kernel has the row that it reads as `before`, and the one that it writes as `after`.
---@param r Routine
---@param loops Recurrence
---@param copies integer
---@return StepMachine
local function machine_for(r, loops, copies)
  local machine = { copies = copies }
  function machine.read(leaf, t, copy, is_ahead)
    if leaf.word then return r:given(t, "splat", ("words[%d].%s"):format(leaf.word, t.name)) end
    local row, step = leaf.is_adjoint and "after" or "before", is_ahead and "(t + 1)" or "t"
    local address = leaf.track and address_in(r, loops, leaf.track, copy, step)
      or in_lanes(r, ("%s.data + n * %s.pitch"):format(row, row), t, copy)
    if leaf.track and not program.runs_along(leaf.track, loops.lanes) then
      return r:given(t, "splat", element_at(t, address))
    end
    return load(r, t, address, r.lanes)
  end
  function machine.write(track, values) write(r, loops, track, values) end
  function machine.carry(value, copy)
    store(r, in_lanes(r, "after.data + n * after.pitch", value.type, copy), value, r.lanes)
  end
  function machine.along_row(body) r:within("for (ptrdiff_t n = 0; n < size; n++)", body) end
  return machine
end

--- A block has only a little of each step's lanes, so the CPU cannot tell what it will want next.
---@param r Routine
---@param loops Recurrence
---@param shape LaneBlock
---@param step string
local function prefetch(r, loops, shape, step)
  for _, track in ipairs(r.target.bytes and loops.tracks or {}) do
    local rate = Form.rate_of(track.loops) & (loops.steps.rate | loops.row.rate | loops.lanes.rate)
    local bytes = shape.lanes * shape.copies * program.held(track.operand.dtype).bytes
    for offset = 0, rate == loops.steps.rate | loops.lanes.rate and bytes - 1 or -1, LINE_BYTES do
      r.out:line("__builtin_prefetch(%s + %d);", address_in(r, loops, track, 1, step), offset)
    end
  end
end

--- Defines a `wick_steps_kernel`.
---@param unit Unit
---@param programs StepPrograms
---@param stem string
---@param run_block fun(r: Routine, step: StepWriter, shape: LaneBlock)
---@return string
local function define(unit, programs, stem, run_block)
  local r = Routine.new(unit, unit.target, "static void @(const wick_steps_tile *tile)")
  local loops, shape = programs.recurrence, cpu.shape(unit.target, programs)
  r.lanes, r.block.lanes = shape.lanes, shape.lanes
  r.out:line("const ptrdiff_t steps = tile->steps, size = tile->size;")
  r.out:line("WICK_SPARE const wick_word *const words = tile->words;")
  r.out:line("WICK_SPARE const int8_t *const is_real = tile->is_real;")
  for i in ipairs(loops.tracks) do
    r.out:line("WICK_SPARE const wick_strip strip%d = tile->operands[%d];", i, i - 1)
  end
  local head = "for (ptrdiff_t lane = 0; lane < tile->lanes; lane += %d)"
  r:within(head:format(shape.lanes * shape.copies), function()
    run_block(r, Step.new(r, machine_for(r, loops, shape.copies), programs), shape)
  end)
  return unit:helper(stem, r:finish())
end

--- Runs the first pass of a tile's first step. It leaves a copy of the state in `held`, whose rows
--- are close together, as an operand's own may evict each other before the next pass.
---@param r Routine
---@param step StepWriter
---@param programs StepPrograms
---@return FoldTotals
local function first_pass(r, step, programs)
  local folds = programs.forward.passes[1].folds
  local totals = step:begin(folds)
  r:within("", function()
    local pass = { folds = folds, writes = {}, carried = programs.recurrence.previous }
    r.out:line("WICK_SPARE const ptrdiff_t t = 0;")
    r.out:line("const wick_strip after = tile->held;")
    step:assign(folds, totals, (step:pass(pass)))
    r.out:line("before = after;")
  end)
  return totals
end

--- If a step takes several passes, its last also makes the first of the following step. So the last
--- step, which has none after it, has code of its own.
---@param unit Unit
---@param programs StepPrograms
---@return string
function cpu.forward(unit, programs)
  return define(unit, programs, "forward", function(r, step, shape)
    r.out:line("WICK_SPARE wick_strip before = tile->from;")
    local first = programs.forward.passes[2] and first_pass(r, step, programs)
    r:within(("for (ptrdiff_t t = 0; t < steps%s; t++)"):format(first and " - 1" or ""), function()
      r.out:line("const wick_strip held = wick_strip_at(tile->held, t);")
      r.out:line("const wick_strip after = t + 1 < steps ? held : tile->to;")
      prefetch(r, programs.recurrence, shape, ("(t + %d)"):format(PREFETCHED_STEPS))
      step:run(programs.forward, first, first ~= nil)
      r.out:line("before = after;")
    end)
    if first then
      r.out:line("WICK_SPARE const ptrdiff_t t = steps - 1;")
      r.out:line("const wick_strip after = tile->to;")
      step:run(programs.forward, first)
    end
  end)
end

---@param unit Unit
---@param programs StepPrograms
---@return string
function cpu.backward(unit, programs)
  local loops = programs.recurrence
  if unit.target.bytes then unit:include("folding.h") end
  return define(unit, programs, "backward", function(r, step, shape)
    r.out:line("const wick_strip after = tile->to;")
    for _, track in ipairs(assert(loops.gradients)) do
      for copy = 1, program.runs_along(track, loops.lanes) and 0 or shape.copies do
        r:value(real_lanes(r, program.held(track.operand.dtype), copy))
      end
    end
    r:within("for (ptrdiff_t t = steps; t-- > 0;)", function()
      r.out:line("WICK_SPARE const wick_strip before = wick_strip_at(tile->held, t);")
      prefetch(r, loops, shape, ("(t - %d)"):format(PREFETCHED_STEPS))
      step:run(assert(programs.backward))
    end)
  end)
end

return cpu
