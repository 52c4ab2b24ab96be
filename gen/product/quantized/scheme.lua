-- How one target multiplies one format: by which method and instruction, how many products are
-- summed before they must be widened or scaled, and what a block of rounded activations holds.
local digits = require "product.quantized.digits"
local field = require "formats.field"
local methods = require "product.quantized.methods"
local packed = require "formats.packed"
local types = require "ir.types"

local ROWS, UNIT = packed.ROWS, packed.UNIT
local LOUDEST = 127 -- of the activations

---@class Scheme
---@field format Format
---@field packed Packed
---@field target Target
---@field method QuantizedMethod
---@field instruction Instruction
---@field sums Type the instruction's
---@field is_folded boolean the codes are multiplied by their groups' factors when they are staged
---@field lowest integer the least of the levels, or of those products
---@field least integer what is taken from each of them, to make it unsigned; or 0
---@field run integer elements that are summed before they are widened or scaled
---@field has_starts boolean each run's sums start from a word of the rounded block
---@field digits Digit[]? of levels that are floats
---@field joins_digits boolean? they are put together again, as a code has 16 bits
---@field floats Coefficient[] those whose one float for the block is applied after its sums
---@field bias_group integer elements that share a bias
---@field bias_depth integer groups' biases that one word holds
--- A rounded block has its codes, and then at these offsets their scale, each run's start, and the
--- sum of each group that has a bias.
---@field rounded { scale: integer, starts: integer, sums: integer, bytes: integer }

local scheme = {}

--- The first instruction of a target, or else of its bases, that passes a test.
---@param target Target?
---@param test fun(instruction: Instruction): boolean
---@return Instruction?
local function find(target, test)
  for _, instruction in ipairs(target and target.instructions or {}) do
    if test(instruction) then return instruction end
  end
  return target and find(target.base, test)
end

--- The range of a format's levels, each times any of its scale's factors.
---@param format Format
---@return integer, integer
local function folded_range(format)
  local a, b, low, high = format.lowest, format.highest, field.range(format.scale.factors[0])
  return math.min(a * low, a * high, b * low, b * high),
    math.max(a * low, a * high, b * low, b * high)
end

--- Tries to multiply levels in some range, and returns whether every sum would be exact.
---@param s Scheme
---@param lowest integer
---@param highest integer
---@param longest integer the most elements that may be summed together
---@return boolean
local function try(s, lowest, highest, longest)
  local instruction, largest = s.instruction, math.max(-lowest, highest)
  local codes, moves_signs = types.named[instruction.a], s.method == methods.signs
  s.lowest, s.sums, s.run = lowest, types.named[instruction.sums], longest
  s.least = not codes.is_signed and not moves_signs and math.min(lowest, 0) or 0
  -- A lane has one sum or two. They may wrap on the way, so only the finished one must fit.
  while s.run * s.sums.bytes // 4 * largest * LOUDEST > s.sums.highest do
    s.run = s.run // 2
  end
  local greatest = moves_signs and largest or highest - s.least
  local most = instruction.depth * greatest * LOUDEST -- that one instruction adds
  local saturates = instruction.saturates and most > s.sums.highest
  local fits = greatest <= codes.highest and (moves_signs or lowest - s.least >= codes.lowest)
  local shortest = math.max(8, s.target.bytes // 4) -- that can have a start
  return fits and not saturates and (s.least == 0 or s.run >= shortest)
end

--- Levels that are floats go as digits: two bytes, or where those could saturate, three of 5 bits.
--- A stage takes all 16 bits at once instead, if it can.
---@param s Scheme
---@param is_staged boolean
---@return boolean
local function try_digits(s, is_staged)
  local half = s.instruction.sums == "i32" and 128 or 16
  s.digits, s.joins_digits = digits.of(s.format, 2 * half), s.method == methods.crossed
  if is_staged and half < 128 and find(s.target, methods.crossed.takes) then return false end
  return try(s, -half, math.min(half, 127), s.packed.group)
end

--- How often each code is multiplied, and the weight of each time's products.
---@param s Scheme
---@return { weight: integer }[]
function scheme.passes(s) return not s.joins_digits and s.digits or { { weight = 1 } } end

--- A stage with sums of 32 bits takes a whole block as one run, if it needs no factors.
---@param s Scheme
---@param is_staged boolean
---@return boolean
local function try_method(s, is_staged)
  local format = s.format
  if format.has_float_levels then return try_digits(s, is_staged) end
  local is_whole = is_staged and s.instruction.sums == "i32" and s.method.bytes == 1
    and not format.scale.has_own_floats
  if is_whole and format.scale.factors then
    local lowest, highest = folded_range(format)
    s.is_folded = try(s, lowest, highest, format.block)
    if s.is_folded then return true end
  end
  local run = is_whole and not format.scale.factors and format.block or s.packed.group
  return try(s, format.lowest, format.highest, run)
end

--- Whether each group's bias is more than the block's float.
---@param format Format
---@return boolean
function scheme.has_group_biases(format)
  return format.bias ~= nil and (format.bias.factors ~= nil or format.bias.has_own_floats)
end

---@param s Scheme
local function lay_out_rounded(s)
  local block, bias = s.format.block, s.format.bias
  s.has_starts = s.least ~= 0 or s.method == methods.crossed
  s.bias_group = scheme.has_group_biases(s.format) and block // s.packed.groups or block
  local is_whole = bias and not bias.has_own_floats and not bias.is_zero
  s.bias_depth = is_whole and s.target.rules["dot_halves.i32"] and block // s.bias_group % 2 == 0
    and 2 or 1
  local scale = block * s.method.bytes
  local sums = scale + 4 + (s.has_starts and 4 * block // s.run or 0)
  local bytes = sums + (bias and 4 * block // s.bias_group // s.bias_depth or 0)
  s.rounded = { scale = scale, starts = scale + 4, sums = sums, bytes = bytes }
end

---@param format Format
---@param target Target
---@param is_staged boolean
---@return Scheme
function scheme.of(format, target, is_staged)
  local s = { format = format, packed = packed.of(format), target = target, is_folded = false }
  s.floats = {}
  for _, of in ipairs { format.scale, format.bias } do
    s.floats[#s.floats + 1] = not (of.has_own_floats or of.is_zero) and of or nil
  end
  for _, method in ipairs(methods.in_order) do
    s.method, s.instruction = method, find(target, method.takes)
    if s.instruction and (is_staged or not method.needs_stage) and try_method(s, is_staged) then
      lay_out_rounded(s)
      return s
    end
  end
  error(("%s has no instruction for %s"):format(target.name, format.name))
end

--- Whether an extension would only repeat its base's kernels.
---@param s Scheme
---@return boolean
function scheme.is_inherited(s)
  return find(s.target.base, function(instruction) return instruction == s.instruction end) ~= nil
end

--- The microkernel's rows and columns, and the rows of the one for what is left. It has at least
--- two vectors across, so that it loads less than it multiplies, and its sums take at most half of
--- the registers. More than four rows repay their edges only in long blocks, with 32-bit sums.
---@param s Scheme
---@return integer mr, integer nr, integer edge_rows
function scheme.tile(s)
  local lanes = s.target.bytes // 4
  local nr, most = math.max(ROWS, 2 * lanes), s.sums.bits == 32 and s.format.block > UNIT and 6 or 4
  local mr = math.min(s.target.registers // 2 // (nr // lanes), most)
  return mr, nr, s.instruction.rows or mr > 4 and 2 or 1
end

return scheme
