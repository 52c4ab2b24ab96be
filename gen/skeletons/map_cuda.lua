-- An op as the struct that kernels/support/cuda/map.h is instantiated with. Other skeletons run it
-- too, each with its own kind of place.
local Block = require "emit.block"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local streams = require "skeletons.streams"

local map_cuda = {}

--- The arguments of `wick_operands`: the count of inputs, and every operand's type.
---@param kernel Kernel
---@return string
function map_cuda.operands(kernel)
  local list = { tostring(#kernel.inputs) }
  for _, dtypes in ipairs { kernel.inputs, kernel.outputs } do
    for _, t in ipairs(dtypes) do
      list[#list + 1] = t.c
    end
  end
  return table.concat(list, ", ")
end

---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return Emitted
function map_cuda.emit(unit, kernel, symbol)
  local first = kernel.roots[1]
  local is_cast = first.op == "convert" and first.args[1].op == "operand"
  local target = is_cast and unit.target.for_casts or unit.target
  local out, roots = Writer.new(), lower(target, kernel.roots)
  local inputs, outputs = streams.find(kernel, roots)
  local block, arguments = Block.new(unit, out, 1), {}
  for i, t in ipairs(kernel.inputs) do
    arguments[i] = t.c -- with no name, unless it is read
  end
  for _, input in ipairs(inputs) do
    arguments[input.position + 1] = ("%s %s_in"):format(input.node.type.c, input.name)
  end
  for _, output in ipairs(outputs) do
    arguments[output.position + 1] = ("%s &%s_out"):format(output.node.type.c, output.name)
  end

  unit:include("cuda/map.h")
  local words = math.max(#kernel.params, 1)
  out:line("struct @ : wick_elementwise<@, %d, %s> {", words, map_cuda.operands(kernel))
  out:line("WICK_INLINE void apply(const wick_word *params, %s) {", table.concat(arguments, ", "))
  block:emit_per_call(roots, streams.word)
  for _, input in ipairs(inputs) do
    block:declare(input.node, function() return input.name .. "_in" end)
  end
  block:emit(roots)
  for _, output in ipairs(outputs) do
    out:line("%s_out = %s;", output.name, block:value(output.node))
  end
  out:line("}")
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = "cuda/map.h",
    variants = { "contiguous32", "contiguous64", "strided32", "strided64", "squares", "singles" },
  }
end

return map_cuda
