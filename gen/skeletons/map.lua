-- The map skeleton for CPU targets: rows by columns, around one vector body.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local lower = require "lower.lower"

local STEP_BYTES = 256 -- WICK_STEP_BYTES

local map = {}

---@class Stream one operand, as the kernel walks it
---@field name string
---@field position integer from 0, as in C
---@field node Node what is loaded or stored

--- The inputs that the graph reads, and the outputs.
---@param kernel Kernel
---@param roots Node[]
---@return Stream[], Stream[]
function map.streams(kernel, roots)
  local op, inputs, outputs = kernel.op, {}, {}
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "operand" then
      inputs[#inputs + 1] = { name = op.inputs[node.attr], position = node.attr - 1, node = node }
    end
  end
  table.sort(inputs, function(a, b) return a.position < b.position end)
  for i, root in ipairs(roots) do
    outputs[i] = { name = kernel.output_names[i], position = #op.inputs + i - 1, node = root }
  end
  return inputs, outputs
end

--- The member of a `wick_word` that holds a parameter.
---@param node Node
---@return string
function map.word(node)
  return ("params[%d].%s"):format(node.attr - 1, node.type.is_storage and "u8" or node.type.name)
end

--- Instructions for each vector, roughly.
---@param target Target
---@param roots Node[]
---@return integer
local function weight(target, roots)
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
---@param streams integer
---@return integer
local function copies(target, roots, streams)
  local size = weight(target, roots)
  if size <= 100 and streams * 4 <= target.registers then return 4 end
  return size <= 200 and 2 or 1
end

---@class Walk what a kernel's loops are made from
---@field roots Node[]
---@field inputs Stream[]
---@field outputs Stream[]

--- The bytes of an operand that one vector holds.
---@param block Block
---@param stream Stream
---@return integer
local function bytes(block, stream) return block.lanes * stream.node.type.bytes end

---@param block Block
---@param input Stream
---@param load string a C expression for a plain vector
local function declare_input(block, input, load)
  block:declare(input.node, function() return block:apply("from_plain", input.node.type, load) end)
end

---@param block Block
---@param output Stream
---@param copy integer?
---@return string
local function plain(block, output, copy)
  return block:apply("to_plain", output.node.type, block:value(output.node, copy))
end

--- Whole vectors, several at a time.
---@param block Block
---@param walk Walk
local function whole_vectors(block, walk)
  local out, step = block.out, block.lanes * block.copies
  local function store_all(store)
    for _, output in ipairs(walk.outputs) do
      local size = bytes(block, output)
      for copy = 1, block.copies do
        local address = ("%s_at + %d"):format(output.name, (copy - 1) * size)
        out:line("%s(%s, %s, %d);", store, address, plain(block, output, copy), size)
      end
    end
  end
  out:line("for (; left >= %d; left -= %d) {", step, step)
  for _, input in ipairs(walk.inputs) do
    local load = "wick_load(wick_next(&@_at, @_stride), " .. bytes(block, input) .. ")"
    declare_input(block, input, (load:gsub("@", input.name)))
  end
  block:emit(walk.roots)
  if block.target.streams then
    out:line("if (WICK_SELDOM(stream)) {")
    store_all("wick_stream")
    out:line("} else {")
  end
  store_all("wick_store")
  if block.target.streams then out:line("}") end
  for _, output in ipairs(walk.outputs) do
    out:line("%s_at += %d;", output.name, block.copies * bytes(block, output))
  end
  out:line("}")
end

--- The rest of a row: the same body, with partial loads and stores.
---@param block Block
---@param walk Walk
local function tail(block, walk)
  local out = block.out
  out:line("for (size_t count; left > 0; left -= count) {")
  out:line("count = left < %d ? left : %d;", block.lanes, block.lanes)
  for _, input in ipairs(walk.inputs) do
    -- A splat is read whole, as a partial load would have to wait for it to reach the cache.
    local load = "wick_load_part(wick_next(&@_at, @_stride), @_stride ? count : %d, %d, %d)"
    load = load:format(block.lanes, input.node.type.bytes, bytes(block, input))
    declare_input(block, input, (load:gsub("@", input.name)))
  end
  block:emit(walk.roots)
  for _, output in ipairs(walk.outputs) do
    local name, size, whole = output.name, output.node.type.bytes, bytes(block, output)
    out:line("wick_store_part(%s_at, %s, count, %d, %d);", name, plain(block, output), size, whole)
    out:line("%s_at += count * %d;", name, size)
  end
  out:line("}")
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
local function lanewise_notes(target, roots)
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
  local inputs, outputs = map.streams(kernel, roots)
  local lanes, widest = Block.measure(target, roots)
  local block = Block.new(unit, out, lanes)
  local walk = { roots = roots, inputs = inputs, outputs = outputs }
  local run = target.bytes and lanes or STEP_BYTES // widest -- elements read at a time

  out:line("WICK_KERNEL void @(const wick_tile *restrict tile) {")
  if target.streams then out:line("const bool stream = tile->stream;") end
  for _, input in ipairs(inputs) do
    local size = run * input.node.type.bytes
    out:line(
      "const size_t %s_stride = tile->operands[%d].step * %d;",
      input.name,
      input.position,
      size
    )
  end
  block:emit_per_call(roots, function(node) return "tile->" .. map.word(node) end)
  out:line("for (size_t row = 0; row < tile->rows; row++) {")
  for _, input in ipairs(inputs) do
    -- A broadcast input is splatted into a block whose pointer stays put, so one body serves all.
    local name, t = input.name, input.node.type
    local arguments = ("%d, row, %s_splat, %d, %d"):format(input.position, name, t.bytes, run)
    if target.bytes then -- with no type named, kernels that differ only in sign are one text
      out:line("wick_plain %s_splat[1];", name)
    else
      out:line("%s %s_splat[%d];", t.c, name, run)
    end
    out:line("const char *%s_at = wick_input(tile, %s);", name, arguments)
  end
  for _, output in ipairs(outputs) do
    out:line("char *%s_at = wick_row(tile, %d, row);", output.name, output.position)
  end
  out:line("size_t left = tile->columns;")
  if target.bytes then
    whole_vectors(block:nested(copies(target, roots, #inputs + #outputs)), walk)
    tail(block:nested(1), walk)
  else
    single_lanes(block:nested(1), walk, run)
  end
  out:line("}")
  out:line("}")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    cost = weight(target, roots) * widest,
    lanewise = lanewise_notes(target, roots),
  }
end

return map
