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
  if size <= target.registers * 3 // 2 and streams * 4 <= target.registers then return 4 end
  return size <= 200 and 2 or 1
end

---@param out Writer
---@param inputs Stream[]
---@param outputs Stream[]
---@param amount fun(stream: Stream): string|integer how far an output moves
local function advance(out, inputs, outputs, amount)
  for _, input in ipairs(inputs) do
    out:line("%s_at += %s * %s_step;", input.name, amount(input), input.name)
  end
  for _, output in ipairs(outputs) do
    out:line("%s_at += %s;", output.name, amount(output))
  end
end

---@param stream Stream
---@param offset integer
---@return string
local function address(stream, offset)
  return stream.name .. "_at" .. (offset > 0 and " + " .. offset or "")
end

--- Whole vectors, several at a time.
---@param block Block
---@param roots Node[]
---@param inputs Stream[]
---@param outputs Stream[]
local function whole_vectors(block, roots, inputs, outputs)
  local out, step = block.out, block.lanes * block.copies
  local function bytes(stream) return block.lanes * stream.node.type.bytes end
  out:line("for (; left >= %d; left -= %d) {", step, step)
  for _, input in ipairs(inputs) do
    block:declare(
      input.node,
      function(copy)
        return block:apply(
          "from_plain",
          input.node.type,
          ("wick_load(%s, %d)"):format(address(input, (copy - 1) * bytes(input)), bytes(input))
        )
      end
    )
  end
  block:emit(roots)
  local function stores(store)
    for _, output in ipairs(outputs) do
      for copy = 1, block.copies do
        out:line(
          "%s(%s, %s, %d);",
          store,
          address(output, (copy - 1) * bytes(output)),
          block:apply("to_plain", output.node.type, block:value(output.node, copy)),
          bytes(output)
        )
      end
    end
  end
  if block.target.streams then
    out:line("if (stream) {")
    stores("wick_stream")
    out:line("} else {")
    stores("wick_store")
    out:line("}")
  else
    stores("wick_store")
  end
  advance(out, inputs, outputs, function(stream) return block.copies * bytes(stream) end)
  out:line("}")
end

--- The rest of a row: the same body, with partial loads and stores.
---@param block Block
---@param roots Node[]
---@param inputs Stream[]
---@param outputs Stream[]
local function tail(block, roots, inputs, outputs)
  local out, lanes = block.out, block.lanes
  local function part(stream) return ("count * %d"):format(stream.node.type.bytes) end
  out:line("while (left > 0) {")
  out:line("const size_t count = left < %d ? left : %d;", lanes, lanes)
  for _, input in ipairs(inputs) do
    block:declare(
      input.node,
      function()
        return block:apply(
          "from_plain",
          input.node.type,
          ("wick_load_part(%s_at, %s, %d)"):format(
            input.name,
            part(input),
            lanes * input.node.type.bytes
          )
        )
      end
    )
  end
  block:emit(roots)
  for _, output in ipairs(outputs) do
    out:line(
      "wick_store_part(%s_at, %s, %s, %d);",
      output.name,
      block:apply("to_plain", output.node.type, block:value(output.node)),
      part(output),
      lanes * output.node.type.bytes
    )
  end
  advance(out, inputs, outputs, part)
  out:line("left -= count;")
  out:line("}")
end

--- One lane at a time, in runs that the C compiler may vectorise.
---@param block Block
---@param roots Node[]
---@param inputs Stream[]
---@param outputs Stream[]
---@param run integer
local function single_lanes(block, roots, inputs, outputs, run)
  local out = block.out
  out:line("while (left > 0) {")
  out:line("const size_t count = left < %d ? left : %d;", run, run)
  out:line("WICK_INDEPENDENT for (size_t i = 0; i < count; i++) {")
  for _, input in ipairs(inputs) do
    block:declare(input.node, function() return input.name .. "_at[i]" end)
  end
  block:emit(roots)
  for _, output in ipairs(outputs) do
    out:line("%s_at[i] = %s;", output.name, block:value(output.node))
  end
  out:line("}")
  advance(out, inputs, outputs, function() return "count" end)
  out:line("left -= count;")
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

---@class Emitted
---@field symbol string
---@field cost integer
---@field lanewise string[]

--- Adds one signature's kernel to a unit.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return Emitted
function map.emit(unit, kernel, symbol)
  local target, out = unit.target, Writer.new()
  local roots = lower(target, kernel.roots)
  local inputs, outputs = map.streams(kernel, roots)
  local lanes, widest = Block.lanes(target, roots)
  local block = Block.new(unit, out, lanes)
  local count = target.bytes and copies(target, roots, #inputs + #outputs) or 1
  local step = target.bytes and lanes * count or STEP_BYTES // widest
  local function pointer(stream) return target.bytes and "char" or stream.node.type.c end

  out:line("WICK_KERNEL void @(const wick_tile *restrict tile) {")
  if target.streams then out:line("const bool stream = tile->stream;") end
  for _, input in ipairs(inputs) do
    out:line("const size_t %s_step = tile->operands[%d].step;", input.name, input.position)
  end
  block:emit_per_call(roots, function(node) return "tile->" .. map.word(node) end)
  out:line("for (size_t row = 0; row < tile->rows; row++) {")
  for _, input in ipairs(inputs) do
    -- A broadcast input is splatted into a block whose pointer stays put, so one body serves all.
    local name, t = input.name, input.node.type
    out:line("_Alignas(%d) %s %s_block[%d];", target.bytes or 16, t.c, name, step)
    local arguments = ("%d, row, %s_block, %d, %d"):format(input.position, name, t.bytes, step)
    out:line("const %s *%s_at = wick_input(tile, %s);", pointer(input), name, arguments)
  end
  for _, output in ipairs(outputs) do
    out:line("%s *%s_at = wick_row(tile, %d, row);", pointer(output), output.name, output.position)
  end
  out:line("size_t left = tile->columns;")
  if target.bytes then
    whole_vectors(block:nested(count), roots, inputs, outputs)
    tail(block:nested(1), roots, inputs, outputs)
  else
    single_lanes(block:nested(1), roots, inputs, outputs, step)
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
