-- Arithmetic primitives in terms of simpler ones, for targets that lack them.
-- An expansion that returns nil leaves the primitive to run one lane at a time.
local P = require "ir.primitives"
local types = require "ir.types"

local named = types.named

---@type table<string, fun(a: Node, b: Node, c: Node, attr: any): Node?>
local expand = {}

---@param x Node
---@return Node
local function bits(x) return P.bitcast(x, types.integer(x.type.bits)) end

---@param x Node
---@return integer
local function sign_bit(x) return 1 << x.type.bits - 1 end

---@param t Type
---@return integer
local function bias(t) return (1 << t.exponent_bits - 1) - 1 end

function expand.neg(x)
  if x.type.is_float then return P.bitcast(bits(x) ~ sign_bit(x), x.type) end
  return P.sub(0, x)
end

function expand.abs(x)
  if x.type.is_float then return P.bitcast(bits(x) & ~sign_bit(x), x.type) end
  return P.select(P.lt(x, 0), -x, x)
end

function expand.mad(a, b, c) return a * b + c end
function expand.mul_halves(a, b) return (a & 0xffffffff) * (b & 0xffffffff) end
function expand.add_halves(x) return (x << 16 >> 16) + (x >> 16) end
function expand.lesser(a, b) return P.select(P.lt(a, b), a, b) end
function expand.greater(a, b) return P.select(P.lt(b, a), a, b) end

--- If either is a constant that cannot be NaN or tie with the other zero: it, then the other.
---@param a Node
---@param b Node
---@return Node?, Node
local function bound_first(a, b)
  if b.op == "constant" then
    a, b = b, a
  end
  return a.op == "constant" and math.abs(a.attr) > 2.0 ^ -149 and a or nil, b
end

-- The two orders of `lesser` differ only for a NaN or unlike zeros, and `or` picks the right one.
function expand.min(a, b)
  if a.type.is_integer then return P.lesser(a, b) end
  local bound, x = bound_first(a, b)
  if bound then return P.lesser(bound, x) end
  return P.bitcast(bits(P.lesser(a, b)) | bits(P.lesser(b, a)), a.type)
end

function expand.max(a, b)
  if a.type.is_integer then return P.greater(a, b) end
  local bound, x = bound_first(a, b)
  if bound then return P.greater(bound, x) end
  if b == P.constant(a.graph, a.type, 0) then return P.greater(b, a) + b end -- -0 + 0 is +0
  -- As in `min`, except that the sign must be set only if it is set in both.
  local one, other = bits(P.greater(a, b)), bits(P.greater(b, a))
  return P.bitcast((one | other) ~ ((one ~ other) & sign_bit(a)), a.type)
end

-- Two steps, each by a normal power of two. The first is exact unless the result is out of range.
function expand.scale(x, power)
  local t = x.type
  local biased_twice = bits(power + (1.5 * 2.0 ^ t.mantissa_bits + 2 * bias(t)))
  local half = biased_twice >> 1
  local function two_to(biased) return P.bitcast(biased << t.mantissa_bits, t) end
  return x * two_to(half) * two_to(biased_twice - half)
end

--- The bits of x made normal, moved so that the exponent steps at 3/4; and whether x was subnormal.
---@param x Node
---@return Node, Node
local function split(x)
  local t = x.type
  local is_subnormal = P.lt(x, 2.0 ^ (1 - bias(t)))
  local normal = P.select(is_subnormal, x * 2.0 ^ t.mantissa_bits, x)
  return bits(normal) + (1 << t.mantissa_bits - 1), is_subnormal
end

function expand.significand(x)
  local t = x.type
  local significand = (split(x) & (1 << t.mantissa_bits) - 1) + bits(P.constant(x.graph, t, 0.75))
  return P.select(P.le(0, x), P.bitcast(significand, t), 0 / 0)
end

-- Or-ing the biased exponent into a power of two's significand adds it exactly.
function expand.exponent(x)
  local t = x.type
  local moved, is_subnormal = split(x)
  local shifter = P.constant(x.graph, t, 2.0 ^ t.mantissa_bits)
  local excess = P.constant(x.graph, t, shifter.attr + bias(t))
  local exponent = P.bitcast(moved >> t.mantissa_bits | bits(shifter), t)
    - P.select(is_subnormal, excess.attr + t.mantissa_bits, excess)
  local special = P.select(P.eq(x, 0), -math.huge, P.select(P.lt(x, 0), 0 / 0, x))
  return P.select(P.lt(0, x) & P.lt(x, math.huge), exponent, special)
end

-- A rounded quotient never reaches the next integer while the dividend fits the significand.
function expand.quotient(a, b)
  local t = a.type
  local float = t.bits <= 16 and named.f32 or named.f64
  local whole = t.bits <= 16 and named.i32 or t
  local q = P.convert(P.chop(P.convert(a, float) / P.convert(b, float), whole), t)
  if t == named.i32 then q = P.select(P.eq(b, -1), -a, q) end
  q = P.select(P.eq(b, 0), 0, q)
  if t.bits < 64 then return q end
  local large = P.ne((bits(P.abs(a)) | bits(P.abs(b))) >> 53, 0)
  return P.rare(large, a.graph:node("long_quotient", t, { a, b }), q)
end

expand["not"] = function(x) return x ~ -1 end

function expand.ne(a, b) return ~P.eq(a, b) end
function expand.le(a, b) return ~P.lt(b, a) end

function expand.lt(a, b)
  local signed = types.integer(a.type.bits, true)
  return P.lt(P.bitcast(a ~ sign_bit(a), signed), P.bitcast(b ~ sign_bit(b), signed))
end

--- Shifts in twice the width. A count that is out of range still shifts everything out.
---@param shift fun(a: Node, count: Node): Node
---@param a Node
---@param count Node
---@return Node
local function shift_wider(shift, a, count)
  local wider = types.integer(a.type.bits * 2, a.type.is_signed)
  return P.convert(shift(P.convert(a, wider), P.convert(count, wider)), a.type)
end

function expand.shl_all(a, _, _, count) return a.graph:node("shl_by", a.type, { a }, count) end
function expand.shr_all(a, _, _, count) return a.graph:node("shr_by", a.type, { a }, count) end
function expand.shl(a, count) return shift_wider(P.shl, a, count) end

function expand.shr(a, count)
  if a.type.bits < 64 then return shift_wider(P.shr, a, count) end
  local sign = bits(P.select(P.lt(a, 0), P.constant(a.graph, a.type, -1), 0))
  return P.bitcast(((bits(a) ~ sign) >> bits(count)) ~ sign, a.type)
end

function expand.popcount(x)
  local n = bits(x)
  n = n - (n >> 1 & 0x5555555555555555)
  n = (n & 0x3333333333333333) + (n >> 2 & 0x3333333333333333)
  n = n + (n >> 4) & 0x0f0f0f0f0f0f0f0f
  return P.bitcast(n * 0x0101010101010101 >> x.type.bits - 8, x.type)
end

function expand.clz(x)
  local smeared, distance = bits(x), 1
  while distance < x.type.bits do
    smeared, distance = smeared | smeared >> distance, distance * 2
  end
  return P.bitcast(P.popcount(~smeared), x.type)
end

return expand
