-- Vectors of 32-bit lanes on a CPU: the functions that use them, and graphs that work across lanes.
-- A piece is 16 bytes of a vector.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local generic = require "targets.generic"
local types = require "ir.types"

local f32, u8, u32, u64 = types.named.f32, types.named.u8, types.named.u32, types.named.u64

local lanes = {}

--- The target that spells a unit's vectors.
---@param unit Unit
---@return Target
function lanes.target(unit) return unit.target.bytes and unit.target or generic end

--- Starts a kernel.
---@param unit Unit
---@param parameters string
---@return Routine
function lanes.kernel(unit, parameters)
  return Routine.new(unit, lanes.target(unit), ("static void @(%s)"):format(parameters))
end

--- A word of memory in every lane.
---@param r Routine
---@param t Type
---@param address Index
---@return Node
function lanes.broadcast(r, t, address)
  local read = t.is_float and t or u32
  return P.bitcast(r:given(read, "splat", ("*(const wick_any_%s *)(%s)"):format(read, address)), t)
end

--- From each piece, the first half of a and then of b; or else their second halves.
---@param a Node
---@param b Node
---@param half integer 0 or 1
---@return Node
function lanes.halves(a, b, half)
  local zip = half == 0 and P.zip_low or P.zip_high
  return P.bitcast(zip(P.bitcast(a, u64), P.bitcast(b, u64)), a.type)
end

--- Transposes the four words that four vectors have in each piece.
---@param v Node[]
---@return Node[]
function lanes.transpose(v)
  local low_12, low_34 = P.zip_low(v[1], v[2]), P.zip_low(v[3], v[4])
  local high_12, high_34 = P.zip_high(v[1], v[2]), P.zip_high(v[3], v[4])
  return {
    lanes.halves(low_12, low_34, 0),
    lanes.halves(low_12, low_34, 1),
    lanes.halves(high_12, high_34, 0),
    lanes.halves(high_12, high_34, 1),
  }
end

--- Up to 16 bytes from byte `at` of each of the C array `rows`, as four words with a row to a lane.
---@param r Routine
---@param at Index
---@param bytes integer
---@return Node[]
function lanes.words_of_rows(r, at, bytes)
  local vectors = {}
  local read = bytes < 16 and "wick_short_piece(rows[%d] + %s, %d)"
    or "*(const wick_any_piece *)(rows[%d] + %s)"
  for i = 1, 4 do
    local pieces = {}
    for row = i - 1, r.lanes - 1, 4 do
      pieces[#pieces + 1] = read:format(row, at, bytes)
    end
    vectors[i] = r:given(u32, "from_pieces", table.unpack(pieces))
  end
  return lanes.transpose(vectors)
end

--- Combines the lanes of each of one, two or four vectors. The results are the first lanes.
---@param target Target
---@param v Node[]
---@param combine fun(a: Node, b: Node): Node
---@return Node
function lanes.fold(target, v, combine)
  local function halved(a, b) return combine(P.zip_low(a, b), P.zip_high(a, b)) end
  local first = halved(v[1], v[2] or v[1])
  local second = v[3] and halved(v[3], v[4]) or first
  local x = combine(lanes.halves(first, second, 0), lanes.halves(first, second, 1))
  for _ = 1, target.bytes // 32 do
    local bytes = P.bitcast(x, u8)
    local even, odd = P.even_pieces(bytes, bytes), P.odd_pieces(bytes, bytes)
    x = combine(P.bitcast(even, x.type), P.bitcast(odd, x.type))
  end
  return x
end

--- Includes a header of C that is written once for every target, after words.h and what that lacks.
---@param unit Unit
---@param header string
function lanes.include(unit, header)
  if unit.names[header] then return end
  local target, spelling = lanes.target(unit), { [f32] = "wick_reals", [u32] = "wick_lanes" }
  local function define(name, ...) Routine.define(unit, target, spelling, "wick_" .. name, ...) end
  local function fold(combine, ...) return lanes.fold(target, { ... }, combine) end
  if target == generic then unit:include(generic.support) end
  unit:include("words.h")
  define("greater_lanes", u32, function(a, b) return P.max(a, b) end)
  define("lesser_lanes", u32, function(a, b) return P.min(a, b) end)
  define("add_product", f32, function(sum, a, b) return P.mad(a, b, sum) end)
  define("greatest_lanes", u32, function(a, b, c, d) return fold(P.max, a, b, c, d) end)
  define("sum_lanes", u32, function(a) return fold(P.add, a) end)
  unit:include(header)
end

return lanes
