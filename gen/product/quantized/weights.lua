-- A block of a panel in the form that a scheme multiplies: words that depend on no activation. For
-- one row they are worked out as they are used. For more, they are written to a stage first.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local field = require "formats.field"
local gather = require "formats.gather"
local methods = require "product.quantized.methods"
local packed = require "formats.packed"
local scheme = require "product.quantized.scheme"
local types = require "ir.types"
local values = require "formats.values"

local sum, named = Routine.sum, types.named
local f32, i32, u32 = named.f32, named.i32, named.u32
local LINE, ROWS, UNIT = packed.LINE, packed.ROWS, packed.UNIT

--- Word i of a part's item n, for vector v.
---@alias Part fun(n: Index, i: integer, v: Index): Node

---@class Weights
---@field is_regular boolean? an item's number may be a C variable
---@field codes Part of each unit; for one of `scheme.passes` after another
---@field factors Part of each unit's groups; in both halves of the word, for `dot_halves`
---@field crossings Part for each of those groups, the products of crossed codes with each other
---@field scales Part the floats of each unit's groups, if they have their own
---@field biases Part the bias's factors, `Scheme.bias_depth` to an item; or, with the sign that it
--- is added with, all of the bias that `Scheme.floats` leaves
---@field reals Part each of `Scheme.floats`, with the sign that it is added with

local weights = {}

--- The parts in the order of a stage. Each word takes a line, which holds it for a whole panel.
---@param s Scheme
---@return { name: string, items: integer, words: integer, type: Type, at: integer }[]
---@return integer bytes
function weights.parts(s)
  local format, parts, bytes = s.format, {}, 0
  local units, groups = format.block // UNIT, UNIT // s.packed.group
  local function add(name, items, words, t)
    parts[#parts + 1] = { name = name, items = items, words = words, type = t, at = bytes }
    bytes = bytes + items * words * LINE
  end
  add("codes", units, 8 * s.method.bytes * #scheme.passes(s), u32)
  if format.scale.factors and not s.is_folded then add("factors", units, groups, i32) end
  if s.method == methods.crossed then add("crossings", units, groups, i32) end
  if format.scale.has_own_floats then add("scales", units, groups, f32) end
  if scheme.has_group_biases(format) then
    add("biases", format.block // s.bias_group // s.bias_depth, 1, s.bias_depth == 2 and i32 or f32)
  end
  add("reals", 1, #s.floats, f32)
  return parts, bytes
end

---@param r Routine
---@param s Scheme
---@param source PanelSource
---@return Weights
function weights.of(r, s, source)
  local format, groups, w = s.format, UNIT // s.packed.group, { is_regular = source.is_regular }
  local function factor(unit, group, v)
    return source.factor(format.scale, sum(unit, groups, group), v)
  end
  --- The word is a sum of its bytes times powers of 256, so one product scales all four.
  local function folded(bits, by)
    local levels = values.levels(format, format.lowest, bits) + format.lowest * gather.EACH_BYTE
    local above_lowest = levels * P.bitcast(by, u32) + -s.lowest * gather.EACH_BYTE
    return values.add_to_bytes(above_lowest, s.lowest - s.least)
  end
  local function prepared(unit, i, v, digit)
    local function levels(step)
      local bits = source.bits(unit, step, v)
      if digit then return values.entries(digit.entries, s.least, bits) end
      if not s.is_folded then return values.levels(format, s.least, bits) end
      return folded(bits, factor(unit, 4 * step // s.packed.group, v))
    end
    return s.method.prepare and s.method.prepare(levels, i) or levels(i)
  end
  function w.codes(unit, i, v)
    local words, digits = 8 * s.method.bytes, s.digits or {}
    local codes = prepared(unit, i % words, v, digits[i // words + 1])
    if not s.joins_digits then return codes end
    local high = P.bitcast(prepared(unit, i, v, digits[2]), named.i16) << 8
    return P.bitcast(P.bitcast(codes, named.i16) + high, i32)
  end
  function w.factors(unit, group, v)
    local own = factor(unit, group, v)
    local twice = P.bitcast(P.pick_bytes(P.bitcast(own, u32), 0x01000100), i32)
    return s.sums == i32 and own or P.native("dot_halves", twice, own)
  end
  function w.crossings(unit, group, v)
    local sums, words = r:variable("crossings", i32), s.packed.group // 2
    for i = group * words, (group + 1) * words - 1, 2 do
      r:accumulate(s.instruction, sums, w.codes(unit, i, v), w.codes(unit, i + 1, v))
    end
    return r:get(sums)
  end
  function w.scales(unit, group, v)
    return source.real(format.scale, sum(unit, groups, group), v)
  end
  function w.biases(n, _, v)
    if format.bias.has_own_floats then return -values.coefficient(format.bias, source, n, v) end
    if format.bias.is_zero then return -P.convert(source.factor(format.bias, n, v), f32) end
    local first = source.factor(format.bias, sum(n, s.bias_depth), v)
    if s.bias_depth == 1 then return P.convert(first, f32) end
    local low = field.range(format.bias.factors[0]) < 0 and first & 0xffff or first
    return low | source.factor(format.bias, sum(n, 2, 1), v) << 16
  end
  function w.reals(_, i, v)
    local real = source.real(s.floats[i + 1], 0, v)
    return s.floats[i + 1] == format.scale and real or -real
  end
  return w
end

--- Where a word is in the staged blocks at `stage`, which has one of each panel in turn.
---@param r Routine
---@param part { words: integer, at: integer }
---@param n Index
---@param i integer
---@param v Index
---@return Index
local function place(r, part, n, i, v)
  return sum("stage", 1, n, part.words * LINE, i, LINE, v, 4 * r.lanes, part.at)
end

--- Writes one block to the stage.
---@param r Routine
---@param s Scheme
---@param from Weights
---@param prefetch fun(unit: Index)
function weights.stage(r, s, from, prefetch)
  local parts, is_written = weights.parts(s), {}
  local function write(n, items) -- parts with as many items share a loop
    if items == parts[1].items then prefetch(n) end
    r:each("v", ROWS // r.lanes, r.lanes < 8, function(v)
      for _, part in ipairs(parts) do
        for i = 0, part.items == items and part.words - 1 or -1 do
          r:store(place(r, part, n, i, v), from[part.name](n, i, v))
        end
      end
    end)
  end
  for _, part in ipairs(parts) do
    local items = part.items
    if not is_written[items] then r:each("n", items, true, function(n) write(n, items) end) end
    is_written[items] = true
  end
end

--- Reads a staged block of each of some panels.
---@param r Routine
---@param s Scheme
---@return Weights
function weights.staged(r, s)
  local w = { is_regular = true } ---@type table<string, any>
  local vectors, parts, bytes = ROWS // r.lanes, weights.parts(s)
  for _, part in ipairs(parts) do
    w[part.name] = function(n, i, v)
      return r:load(part.type, sum(place(r, part, n, i, v % vectors), 1, v // vectors, bytes))
    end
  end
  return w
end

return weights
