-- An op as the struct that kernels/support/cuda/map.h is instantiated with. Other skeletons run it
-- too, each with its own kind of place.
local Block = require "emit.block"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local streams = require "skeletons.streams"

local map_cuda = {}

--- Declares the size of each operand's elements, as a hexadecimal digit, from the lowest.
---@param out Writer
---@param kernel Kernel
---@return integer widest
function map_cuda.declare_sizes(out, kernel)
  local digits, widest = "", 1
  for _, dtypes in ipairs { kernel.inputs, kernel.outputs } do
    for _, t in ipairs(dtypes) do
      digits, widest = t.bytes .. digits, math.max(widest, t.bytes)
    end
  end
  out:line("static constexpr uint64_t sizes = 0x%s;", digits)
  return widest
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
  local block = Block.new(unit, out, 1)

  unit:include("cuda/map.h")
  out:line("struct @ {")
  local widest = map_cuda.declare_sizes(out, kernel)
  out:line(
    "enum { inputs = %d, operands = %d, words = %d, widest = %d };",
    #kernel.inputs,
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
    skeleton = "cuda/map.h",
    variants = { "contiguous32", "contiguous64", "strided32", "strided64", "squares", "singles" },
  }
end

return map_cuda
