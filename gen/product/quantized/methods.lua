-- The ways to multiply codes by activations with one of a target's instructions. Both come in
-- words, with a row of the weight in each lane, and the activations the same in all.
local P = require "ir.primitives"
local lanes = require "product.lanes"
local types = require "ir.types"

local i8, i16, i32, u16 = types.named.i8, types.named.i16, types.named.i32, types.named.u16

---@alias Levels fun(step: integer): Node

--- The words of one unit of 32 elements, for one vector of sums.
---@class Words
---@field row integer of the tile
---@field v integer the vector
---@field codes fun(i: integer): Node
---@field x fun(i: integer): Node
---@field piece fun(i: integer, row: integer): Node the 16 bytes of a row that hold its word i

---@class QuantizedMethod
---@field takes fun(instruction: Instruction): boolean
---@field needs_stage boolean? its codes take too long to prepare for one row
---@field bytes integer of a code or an activation
---@field words integer that one instruction takes
---@field prepare (fun(levels: Levels, i: integer): Node)? word i of the codes, from their levels
--- The instruction's operands from word i on, and the lane of the second if it takes only one.
---@field operands fun(w: Words, i: integer, instruction: Instruction): Node, Node, integer?

local methods = {}

--- The instruction does it all.
---@type QuantizedMethod
methods.bytes = {
  takes = function(instruction) return instruction.b == "i8" and not instruction.rows end,
  bytes = 1,
  words = 1,
  operands = function(w, i, instruction)
    if instruction.lane_rule then return w.codes(i), w.piece(i, w.row), i % 4 end
    return w.codes(i), w.x(i)
  end,
}

--- An instruction takes eight elements of two rows of each. So of two rows' sums, the first has
--- both rows for two lanes' columns, and the second for the other two.
---@type QuantizedMethod
methods.matrices = {
  takes = function(instruction)
    return instruction.rows == 2 and instruction.a == "i8" and instruction.b == "i8"
  end,
  needs_stage = true,
  bytes = 1,
  words = 2,
  prepare = function(levels, i)
    return (i % 2 == 0 and P.zip_low or P.zip_high)(levels(i & ~1), levels(i | 1))
  end,
  operands = function(w, i)
    local x = lanes.halves(w.piece(i, w.row & ~1), w.piece(i, w.row | 1), i // 2 % 2)
    return x, w.codes(i + w.row % 2)
  end,
}

--- For an instruction that wants unsigned codes, the codes' signs are moved to the activations.
---@type QuantizedMethod
methods.signs = {
  takes = function(instruction) return instruction.a == "u8" and instruction.b == "i8" end,
  bytes = 1,
  words = 1,
  operands = function(w, i)
    local codes = P.bitcast(w.codes(i), i8)
    return P.abs(codes), P.mul_sign(P.bitcast(w.x(i), i8), codes)
  end,
}

--- Four elements are widened to two words: the even ones, and then the odd.
---@type QuantizedMethod
methods.halves = {
  takes = function(instruction) return instruction.b == "i16" and instruction.sums == "i16" end,
  bytes = 2,
  words = 1,
  prepare = function(levels, i)
    local pairs = P.bitcast(levels(i // 2), u16)
    return P.bitcast(P.bitcast(i % 2 == 0 and pairs << 8 or pairs, i16) >> 8, i32)
  end,
  operands = methods.bytes.operands,
}

--- Winograd's inner product multiplies once for two products, as (c0 + x1)(c1 + x0) is
--- c0 x0 + c1 x1 + c0 c1 + x0 x1. The last two terms are each of one operand, so they are found
--- beforehand, and the sums start from less them.
---@type QuantizedMethod
methods.crossed = {
  takes = function(instruction) return instruction.b == "i16" and instruction.depth == 2 end,
  needs_stage = true,
  bytes = 2,
  words = 2,
  prepare = methods.halves.prepare,
  operands = function(w, i)
    local function sum(codes, x) return P.bitcast(codes, i16) + P.bitcast(x, i16) end
    return sum(w.codes(i), w.x(i + 1)), sum(w.codes(i + 1), w.x(i))
  end,
}

--- The first that suits a format and a target is used.
methods.in_order =
  { methods.matrices, methods.bytes, methods.crossed, methods.signs, methods.halves }

return methods
