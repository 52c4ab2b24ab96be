-- How a CPU kernel walks the operands of a `wick_tile`: what the map and fold skeletons share.
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local constants = require "constants"

local AHEAD, LINE_BYTES = constants.WICK_ROWS_AHEAD, constants.WICK_LINE_BYTES

local streams = {}

---@class Stream one operand, as the kernel walks it
---@field name string
---@field position integer from 0, as in C
---@field node Node what is loaded or stored
---@field is_whole boolean? an input that is never broadcast along a row
---@field is_prefetched boolean? the next tile's elements are asked for as this one's are read

--- The inputs that the graph reads, and the outputs.
---@param kernel Kernel
---@param roots Node[]
---@return Stream[], Stream[]
function streams.find(kernel, roots)
  local op, inputs, outputs = kernel.op, {}, {}
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "operand" then
      local input = { name = op.inputs[node.attr], position = node.attr - 1, node = node }
      for key, value in pairs((kernel.traits or {})[node.attr] or {}) do
        input[key] = value
      end
      inputs[#inputs + 1] = input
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
function streams.word(node)
  return ("params[%d].%s"):format(node.attr - 1, node.type.is_storage and "u8" or node.type.name)
end

--- Opens a kernel.
---@param block Block
---@param inputs Stream[]
---@param roots Node[]
---@param run integer elements read at a time
---@param may_stream boolean?
function streams.begin(block, inputs, roots, run, may_stream)
  local out = block.out
  out:line("WICK_KERNEL void @(const wick_tile *restrict tile) {")
  if may_stream then out:line("const bool stream = tile->stream;") end
  for _, input in ipairs(inputs) do
    local size = run * input.node.type.bytes
    local step = input.is_whole and "" or ("tile->operands[%d].step * "):format(input.position)
    out:line("const size_t %s_stride = %s%d;", input.name, step, size)
    if input.is_prefetched and block.target.bytes then
      local ahead = "const size_t %s_ahead = tile->params[%d].u64 * tile->operands[%d].pitch;"
      out:line(ahead, input.name, AHEAD, input.position)
    end
  end
  block:emit_per_call(roots, function(node) return "tile->" .. streams.word(node) end)
end

--- The call that finds a row of an input. One that is broadcast is splatted into a block whose
--- pointer stays put, so one body serves all.
---@param block Block
---@param input Stream
---@param run integer
---@return string
local function find_row(block, input, run)
  local t = input.node.type
  local operands = ("tile, %d, row, %s_splat"):format(input.position, input.name)
  if block.target.bytes then
    -- With no type named, vector kernels that differ only in sign are one text.
    block.out:line("wick_plain %s_splat[1];", input.name)
    return ("wick_input(%s, %d, %d)"):format(operands, t.bytes, run)
  end
  -- Filling a long block takes a loop, which is slow to compile, so kernels share it.
  local out = Writer.new()
  out:line("WICK_OUTLINE const void *@(const wick_tile *tile, int operand, size_t row, void *to) {")
  out:line("return wick_input(tile, operand, row, to, %d, %d);", t.bytes, run)
  out:line("}")
  block.out:line("%s %s_splat[%d];", t.c, input.name, run)
  return ("%s(%s)"):format(block.unit:helper("input", out:text()), operands)
end

--- Opens the loop over rows, and points at the start of one in each operand.
---@param block Block
---@param inputs Stream[]
---@param outputs Stream[]
---@param run integer
function streams.begin_row(block, inputs, outputs, run)
  local out = block.out
  out:line("for (size_t row = 0; row < tile->rows; row++) {")
  for _, input in ipairs(inputs) do
    local needs_splat = run > 1 and not input.is_whole
    out:line(
      "const char *%s_at = %s;",
      input.name,
      needs_splat and find_row(block, input, run)
        or ("wick_row(tile, %d, row)"):format(input.position)
    )
  end
  for _, output in ipairs(outputs) do
    out:line("char *%s_at = wick_row(tile, %d, row);", output.name, output.position)
  end
  out:line("size_t left = tile->columns;")
end

--- The bytes of an operand that one vector holds.
---@param block Block
---@param stream Stream
---@return integer
local function bytes(block, stream) return block.lanes * stream.node.type.bytes end

---@param block Block
---@param output Stream
---@param copy integer?
---@return string
local function plain(block, output, copy)
  return block:apply("to_plain", output.node.type, block:value(output.node, copy))
end

--- Whether `load` prefetches where it is given moves: only if a vector is a whole cache line.
---@param block Block
---@return boolean
function streams.can_fetch(block) return block.target.bytes == LINE_BYTES end

--- Loads a whole vector, or on a one-lane target an element, for each copy of each input.
---@param block Block
---@param inputs Stream[]
---@param moves string[]? how many vectors on each copy's successor lies, if not 1
---@param per_lane integer? the elements that each lane of an input's node holds, if not 1
function streams.load(block, inputs, moves, per_lane)
  local pace = (per_lane or 1) > 1 and " * " .. per_lane or ""
  for _, input in ipairs(inputs) do
    local name, t, size = input.name, input.node.type, bytes(block, input)
    local prefetched = input.is_prefetched and block.target.bytes and size * block.copies or 0
    for line = 0, prefetched - 1, LINE_BYTES do
      local prefetch = "__builtin_prefetch((const void *)((uintptr_t)%s_at + %s_ahead + %d), 0, 2);"
      block.out:line(prefetch, name, name, line)
    end
    block:declare(input.node, function(copy)
      local move = moves and " * " .. moves[copy] or pace
      local at = ("wick_next(&%s_at, %s_stride%s)"):format(name, name, move)
      if moves and streams.can_fetch(block) then
        at = ("wick_next_fetching(&%s_at, %s_stride%s, ahead * %d)"):format(name, name, move, size)
      end
      if not block.target.bytes then return ("*(const %s *)%s"):format(t.c, at) end
      return block:apply("from_plain", t, ("wick_load(%s, %d)"):format(at, size))
    end)
  end
end

---@param block Block
---@param outputs Stream[]
---@param store "wick_store"|"wick_stream"
function streams.store(block, outputs, store)
  for _, output in ipairs(outputs) do
    local size, node = bytes(block, output), output.node
    for copy = 1, block.copies do
      local address = ("%s_at + %d"):format(output.name, (copy - 1) * size)
      if block.target.bytes then
        block.out:line("%s(%s, %s, %d);", store, address, plain(block, output, copy), size)
      else
        block.out:line("*(%s *)(%s) = %s;", node.type.c, address, block:value(node, copy))
      end
    end
  end
end

--- Moves each output past what `store` wrote.
---@param block Block
---@param outputs Stream[]
function streams.advance(block, outputs)
  for _, output in ipairs(outputs) do
    block.out:line("%s_at += %d;", output.name, block.copies * bytes(block, output))
  end
end

--- Opens the loop over the rest of a row, a vector of `count` elements at a time, and loads those.
---@param block Block
---@param inputs Stream[]
function streams.begin_tail(block, inputs)
  block.out:line("for (size_t count; left > 0; left -= count) {")
  block.out:line("count = left < %d ? left : %d;", block.lanes, block.lanes)
  for _, input in ipairs(inputs) do
    -- A splat is read whole, as a partial load would have to wait for it to reach the cache.
    local load = "wick_load_part(wick_next(&@_at, @_stride), @_stride ? count : %d, %d, %d)"
    load =
      load:format(block.lanes, input.node.type.bytes, bytes(block, input)):gsub("@", input.name)
    block:declare(
      input.node,
      function() return block:apply("from_plain", input.node.type, load) end
    )
  end
end

--- Stores the first `count` lanes of each output.
---@param block Block
---@param outputs Stream[]
function streams.store_part(block, outputs)
  for _, output in ipairs(outputs) do
    local store, size = "wick_store_part(%s_at, %s, count, %d, %d);", output.node.type.bytes
    block.out:line(store, output.name, plain(block, output), size, bytes(block, output))
  end
end

---@param block Block
---@param outputs Stream[]
function streams.end_tail(block, outputs)
  for _, output in ipairs(outputs) do
    streams.store_part(block, { output })
    block.out:line("%s_at += count * %d;", output.name, output.node.type.bytes)
  end
  block.out:line("}")
end

return streams
