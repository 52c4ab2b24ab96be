-- The encoder's leaf: a target's vector operations, under the names that support/encode uses.
local Block = require "emit.block"
local P = require "ir.primitives"
local Routine = require "emit.routine"
local types = require "ir.types"

local named = types.named
local f32, u32 = named.f32, named.u32
local spelling = { [f32] = "lanes", [u32] = "words" }

local encode = {}

--- Each operation's name, the type of its arguments, and its graph. NaN never reaches min or max.
---@type { [1]: string, [2]: Type, [3]: fun(...: Node): Node }[]
local operations = {
  { "lanes_abs", f32, function(a) return P.abs(a) end },
  { "lanes_mad", f32, function(a, b, c) return P.mad(a, b, c) end },
  { "lanes_min", f32, function(a, b) return P.native("min", P.min(a, b), P.lesser(a, b)) end },
  { "lanes_max", f32, function(a, b) return P.native("max", P.max(a, b), P.greater(a, b)) end },
  { "lanes_if_less", f32, function(a, b, yes, no) return P.select(P.lt(a, b), yes, no) end },
  { "lanes_from_words", u32, function(a) return P.bitcast(a, f32) end },
  { "words_from_lanes", f32, function(a) return P.bitcast(a, u32) end },
  { "words_add", u32, function(a, b) return a + b end },
  { "words_subtract", u32, function(a, b) return a - b end },
  { "words_and", u32, function(a, b) return a & b end },
  { "words_or", u32, function(a, b) return a | b end },
  { "words_left", u32, function(a, count) return a << count end },
  { "words_right", u32, function(a, count) return a >> count end },
  {
    "halves_from_lanes",
    f32,
    function(a) return P.convert(P.bitcast(P.convert(a, named.f16), named.u16), u32) end,
  },
  {
    "lanes_from_halves",
    u32,
    function(a) return P.convert(P.bitcast(P.convert(a, named.u16), named.f16), f32) end,
  },
  { "lanes_any", f32, function(a) return P.ne(a, 0) end },
  { "lanes_any_less", f32, function(a, b) return P.lt(a, b) end },
}

---@param unit Unit
---@return string
function encode.leaf(unit)
  local target = unit.target
  local lanes = (target.bytes or 4) // 4
  for _, t in ipairs { f32, u32 } do
    local name, splat = spelling[t], Block.new(unit, unit.out, lanes):apply("splat", t, "a")
    -- The type of a sum, since x86's own have an attribute that their operators' results lack.
    local zero = ("(%s){0}"):format(target.register[t.name])
    unit:define(name, ("typedef __typeof__(%s + %s) %s;\n"):format(zero, zero, name))
    unit:define(
      name .. "_splat",
      ("WICK_INLINE %s @(%s a) {\n    return %s;\n}\n"):format(name, t.c, splat)
    )
  end
  for _, operation in ipairs(operations) do
    Routine.define(unit, target, spelling, table.unpack(operation))
  end
  unit:include("encode/block.h")
  return "wick_encode"
end

return encode
