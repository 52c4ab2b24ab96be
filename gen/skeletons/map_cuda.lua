-- An op as the struct that the CUDA map skeleton, in kernels/support/cuda.h, is instantiated with.
local Block = require "emit.block"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local streams = require "skeletons.streams"

local map_cuda = {}

---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return Emitted
function map_cuda.emit(unit, kernel, symbol)
  local out, roots = Writer.new(), lower(unit.target, kernel.roots)
  local inputs, outputs = streams.find(kernel, roots)
  local block, widest = Block.new(unit, out, 1), 1
  for _, dtypes in ipairs { kernel.inputs, kernel.outputs } do
    for _, t in ipairs(dtypes) do
      widest = math.max(widest, t.bytes)
    end
  end

  out:line("struct @ {")
  out:line(
    "enum { operands = %d, words = %d, widest = %d };",
    #kernel.inputs + #kernel.outputs,
    math.max(#kernel.params, 1),
    widest
  )
  out:line(
    "template <class Place> WICK_INLINE void run(const Place &place, const wick_word *params) {"
  )
  block:emit_per_call(roots, streams.word)
  for _, input in ipairs(inputs) do
    out:line(
      "const auto %s_pack = place.template load<%s>(%d);",
      input.name,
      input.node.type.c,
      input.position
    )
  end
  for _, output in ipairs(outputs) do
    out:line("wick_pack<%s, Place::lanes> %s_pack;", output.node.type.c, output.name)
  end
  out:line("#pragma unroll")
  out:line("for (int i = 0; i < Place::lanes; i++) {")
  for _, input in ipairs(inputs) do
    block:declare(input.node, function() return input.name .. "_pack.lane[i]" end)
  end
  block:emit(roots)
  for _, output in ipairs(outputs) do
    out:line("%s_pack.lane[i] = %s;", output.name, block:value(output.node))
  end
  out:line("}")
  for _, output in ipairs(outputs) do
    out:line("place.store(%d, %s_pack);", output.position, output.name)
  end
  out:line("}")
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    variants = { "contiguous32", "contiguous64", "strided32", "strided64" },
  }
end

return map_cuda
