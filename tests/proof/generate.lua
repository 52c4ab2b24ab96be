-- softmax, conv1d and the Q4_K dot product in the IR, emitted for one target. With the maps add,
-- where and f16 silu, they hold every hard decision in the IR's design. Sizes match proof.c.
-- usage: generate.lua HOME TARGET OUTPUT
local home, target_name, output = table.unpack(arg)
package.path = ("%s/gen/?.lua;%s/tests/proof/?.lua"):format(home, home)

local Graph = require "ir.graph"
local P = require "ir.primitives"
local Unit = require "emit.unit"
local Value = require "language.value"
local nest = require "nest"
local t = require("ir.types").named

local builtins = require("module.build").load(home, {}).globals
local graph = Graph.new()
Value.current.graph, Value.current.dtype = graph, t.f32

local function index(depth) return P.index(graph, depth) end
local function sum(over, extent, term) return P.fold(over, extent, 0, P.add, term) end

-- Two folds along a row, then a result for each element, with the library's own exp.
local function softmax(rows, columns)
  local row, first, second, column = index(1), index(2), index(3), index(4)
  local function offset(at) return (row * columns + at) * 4 end
  local top = P.fold(first, columns, -math.huge, P.max, P.load(t.f32, 1, offset(first)))
  local function lifted(at)
    return builtins.exp(Value.new(P.load(t.f32, 1, offset(at)) - top, t.f32)).node
  end
  return { operands = 2, loops = { { row, rows }, { column, columns } },
    vectors = { [first] = true, [second] = true, [column] = true }, offset = offset(column),
    value = lifted(column) / sum(second, columns, lifted(second)) }
end

-- Folds across the lanes, over loads that are strided and padded.
local function conv1d(outputs, channels, length, taps, stride, padding)
  local o, i, c, k = index(1), index(2), index(3), index(4)
  local count, at = (length + 2 * padding - taps) // stride + 1, i * stride + k - padding
  local inside = P.min(P.max(at, 0), length - 1)
  local x = P.select(P.eq(at, inside), P.load(t.f32, 1, (c * length + inside) * 4), 0)
  local w = P.load(t.f32, 2, ((o * channels + c) * taps + k) * 4)
  return { operands = 3, loops = { { o, outputs }, { i, count } }, vectors = { [i] = true },
    offset = (o * count + i) * 4, value = sum(c, channels, sum(k, taps, x * w)) }
end

-- Bit fields, f16 scales and a four-byte dot. A block of 144 bytes holds d, dmin, twelve bytes of
-- 6-bit scales and minimums, and 256 codes; a weight is d * scale * code - dmin * minimum.
local function q4_k_dot(rows, blocks)
  local row, block, word = index(1), index(2), index(3)
  local start = (row * blocks + block) * 144
  local function byte(n) return P.convert(P.load(t.u8, 1, start + 4 + n), t.i32) end
  local function six_bits(group, first)
    if group < 4 then return byte(group + first) & 63 end
    return byte(group + 4) >> first & 15 | byte(group - 4 + first) >> 6 << 4
  end
  local zero = P.constant(graph, t.i32, 0)
  local scaled, offsets = zero, zero
  for group = 0, 7 do
    local codes = P.load(t.i32, 1, start + (16 + group // 2 * 32) + word * 4) >> group % 2 * 4
    local activations = P.load(t.i32, 2, block * 256 + group * 32 + word * 4)
    scaled = scaled + six_bits(group, 0) * P.dot4(zero, codes & 0x0f0f0f0f, activations)
    offsets = offsets + six_bits(group, 4) * P.dot4(zero, 0x01010101, activations)
  end
  local function term(at, total)
    return P.convert(P.load(t.f16, 1, start + at), t.f32) * P.convert(sum(word, 8, total), t.f32)
  end
  return { operands = 3, loops = { { row, rows } }, vectors = { [word] = true }, offset = row * 4,
    value = sum(block, blocks, term(0, scaled) - term(2, offsets)) }
end

local unit = Unit.new((require("targets." .. target_name)))
unit.out:line('#include "%s"\n#include "lanes.h"\n', unit.target.support)
nest(unit, "softmax_" .. target_name, softmax(3, 37))
nest(unit, "conv1d_" .. target_name, conv1d(2, 3, 45, 5, 2, 3))
nest(unit, "q4_k_dot_" .. target_name, q4_k_dot(5, 3))
assert(not require("files").update(output, unit.out:text()))
