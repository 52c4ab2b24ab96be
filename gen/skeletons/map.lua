-- The map skeleton for CPU targets: rows by columns, around one vector body.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local constants = require "constants"
local lower = require "lower.lower"
local paired = require "lower.pairs"
local streams = require "skeletons.streams"

local STEP_BYTES = constants.WICK_STEP_BYTES

local map = {}

--- Instructions for each vector, roughly.
---@param target Target
---@param roots Node[]
---@return integer
function map.weight(target, roots)
  local total = #roots
  for _, node in ipairs(Graph.hot(roots)) do
    if node.rate > Graph.rate.CALL and node.op ~= "bitcast" then
      total = total + (Block.is_lanewise(target, node) and 400 or node.op == "libm" and 40 or 1)
    end
  end
  return total
end

--- Enough copies of the body to hide its latency, but not so many that they spill or bloat.
---@param target Target
---@param roots Node[]
---@param operands integer
---@return integer
local function copies(target, roots, operands)
  local size = map.weight(target, roots)
  if size <= 100 and operands * 4 <= target.registers then return 4 end
  return size <= 200 and 2 or 1
end

---@class Walk what a kernel's loops are made from
---@field roots Node[]
---@field inputs Stream[]
---@field outputs Stream[]
---@field per_lane integer the elements in a lane: 1, or 2 if it holds a pair

---@param kernel Kernel
---@param roots Node[] lowered
---@param per_lane integer
---@return Walk
local function walk_of(kernel, roots, per_lane)
  local inputs, outputs = streams.find(kernel, roots)
  return { roots = roots, inputs = inputs, outputs = outputs, per_lane = per_lane }
end

--- How the main loop goes, and how many copies of its body it has. Either way a step is as long.
---@param target Target
---@param kernel Kernel
---@param walk Walk
---@return Walk, integer
local function choose_main_loop(target, kernel, walk)
  local count = copies(target, walk.roots, #walk.inputs + #walk.outputs)
  local _, widest = Block.measure(target, walk.roots)
  local words = count > 1 and widest == 4 and paired(kernel.roots)
  if not words then return walk, count end
  return walk_of(kernel, lower(target, words), 2), count // 2
end

--- Whole vectors, several at a time.
---@param block Block
---@param walk Walk
---@param may_stream boolean?
local function whole_vectors(block, walk, may_stream)
  local out, step = block.out, block.lanes * block.copies * walk.per_lane
  out:line("for (; left >= %d; left -= %d) {", step, step)
  streams.load(block, walk.inputs, nil, walk.per_lane)
  block:emit(walk.roots)
  if may_stream then
    out:line("if (WICK_SELDOM(stream)) {")
    streams.store(block, walk.outputs, "wick_stream")
    out:line("} else {")
  end
  streams.store(block, walk.outputs, "wick_store")
  if may_stream then out:line("}") end
  streams.advance(block, walk.outputs)
  out:line("}")
end

--- The rest of a row: the same body, with partial loads and stores.
---@param block Block
---@param walk Walk
local function tail(block, walk)
  streams.begin_tail(block, walk.inputs)
  block:emit(walk.roots)
  streams.end_tail(block, walk.outputs)
end

--- One lane at a time, in runs that the C compiler may vectorise.
---@param block Block
---@param walk Walk
---@param run integer
local function single_lanes(block, walk, run)
  local out = block.out
  out:line("for (size_t count; left > 0; left -= count) {")
  out:line("count = left < %d ? left : %d;", run, run)
  for _, input in ipairs(walk.inputs) do
    local name = input.name
    out:line(
      "const %s *%s_run = wick_next(&%s_at, %s_stride);",
      input.node.type.c,
      name,
      name,
      name
    )
  end
  out:line("WICK_INDEPENDENT for (size_t i = 0; i < count; i++) {")
  for _, input in ipairs(walk.inputs) do
    block:declare(input.node, function() return input.name .. "_run[i]" end)
  end
  block:emit(walk.roots)
  for _, output in ipairs(walk.outputs) do
    out:line("((%s *)%s_at)[i] = %s;", output.node.type.c, output.name, block:value(output.node))
  end
  out:line("}")
  for _, output in ipairs(walk.outputs) do
    out:line("%s_at += count * %d;", output.name, output.node.type.bytes)
  end
  out:line("}")
end

--- What the kernel leaves to scalar code, in words, such as "sin for rare arguments".
---@param target Target
---@param roots Node[]
---@return string[]
function map.lanewise_notes(target, roots)
  local hot, notes = {}, {}
  for _, node in ipairs(Graph.hot(roots)) do
    hot[node] = true
  end
  for _, node in ipairs(Graph.order(roots)) do
    if Block.is_lanewise(target, node) then
      notes[#notes + 1] = (node.op == "libm" and "libm " .. node.attr or node.op:gsub("_", " "))
        .. (hot[node] and "" or " for rare arguments")
    end
  end
  return notes
end

--- Adds one signature's kernel to a unit.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return Emitted
function map.emit(unit, kernel, symbol)
  local target, out = unit.target, Writer.new()
  local roots = lower(target, kernel.roots)
  local walk = walk_of(kernel, roots, 1)
  local inputs, outputs = walk.inputs, walk.outputs
  local lanes, widest = Block.measure(target, roots)
  local block = Block.new(unit, out, lanes)
  local is_brief = kernel.manner == "brief"
  local run = (target.bytes or is_brief) and lanes or STEP_BYTES // widest -- read at a time
  local may_stream = target.streams and not is_brief

  streams.begin(block, inputs, roots, run, may_stream)
  if target.bytes and not is_brief then
    local main, count = choose_main_loop(target, kernel, walk)
    streams.begin_row(block, inputs, outputs, run * main.per_lane)
    whole_vectors(block:nested(count), main, may_stream)
  else
    streams.begin_row(block, inputs, outputs, run)
  end
  if target.bytes then
    tail(block:nested(1), walk)
  elseif is_brief then
    whole_vectors(block:nested(1), walk)
  else
    single_lanes(block:nested(1), walk, run)
  end
  out:line("}")
  out:line("}")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    cost = map.weight(target, roots) * widest,
    lanewise = map.lanewise_notes(target, roots),
  }
end

return map
