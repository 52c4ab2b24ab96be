-- A leaf that applies a map to the u64s that count up from one, and stores its two u64 results side
-- by side. A field is { skeleton = "counted", an_op, u64 }, and gives a `wick_counted_kernel`.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local driver = require "kinds.driver"
local lower = require "lower.lower"
local streams = require "skeletons.streams"
local types = require "ir.types"

local u64 = types.named.u64

local counted = {}

--- Each lane's count. Zips stay within 16-byte pieces, so this order is the one that they undo.
---@param lanes integer
---@return string
local function lane_counts(lanes)
  local counts = {}
  for lane = 0, lanes - 1 do
    counts[lane + 1] = lane // 2 + lane % 2 * (lanes // 2)
  end
  return table.concat(counts, ", ")
end

---@param block Block
---@param roots Node[]
---@param copy integer
local function store(block, roots, copy)
  local first, second = block:value(roots[1], copy), block:value(roots[2], copy)
  for half, zip in ipairs { "zip_low", "zip_high" } do
    local place = ("out + %d"):format((2 * copy + half - 3) * block.lanes)
    if block.lanes == 1 then
      block.out:line("memcpy(%s, &%s, 8);", place, half == 1 and first or second)
    else
      local pairs = block:apply("to_plain", u64, block:apply(zip, u64, first, second))
      block.out:line("wick_store(%s, %s, %d);", place, pairs, block.target.bytes)
    end
  end
end

---@param unit Unit
---@param field table
---@param symbol string
---@return string
function counted.leaf(unit, field, symbol)
  local target, out = unit.target, Writer.new()
  local roots = lower(target, driver.leaf_kernel(field).roots)
  local outer = Block.new(unit, out, (Block.measure(target, roots)))
  local lanes, copies = outer.lanes, outer.lanes == 1 and 1 or 4

  out:line("static void @(uint64_t *out, uint64_t first, size_t count, const wick_word *params) {")
  outer:emit_per_call(roots, streams.word)
  out:line("static const uint64_t lane_counts[] = {%s};", lane_counts(lanes))
  local counts = lanes == 1 and "*lane_counts"
    or outer:apply("from_plain", u64, ("wick_load(lane_counts, %d)"):format(target.bytes))
  out:line(
    "for (size_t i = 0; i < count; i += %d, out += %d) {",
    lanes * copies,
    2 * lanes * copies
  )
  local block = outer:nested(copies)
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "operand" then
      block:declare(node, function(copy)
        local start = ("(first + i + %d)"):format((copy - 1) * lanes)
        return block:apply("add", u64, counts, block:apply("splat", u64, start))
      end)
    end
  end
  block:emit(roots)
  for copy = 1, copies do
    store(block, roots, copy)
  end
  out:line("}")
  out:line("}")
  return unit:define(symbol, out:text())
end

return counted
