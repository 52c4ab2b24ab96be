-- Runs the functions of a format's declaration for every element and group, and checks what they
-- give: the codes and their levels, the scale, and the bias or the zero.
local Value = require "language.value"
local constants = require "constants"
local derived = require "formats.derived"
local diagnostic = require "language.diagnostic"
local field = require "formats.field"

local fail = diagnostic.fail

--- A scale or a bias: a float, times perhaps a small integer for each group. Its lists count from
--- 0, and their members are all alike but for where their bits are.
---@class Coefficient
---@field reals Real[] one for the block, or one for each group
---@field has_own_floats boolean the second
---@field factors Field[]?
---@field is_zero boolean? it is a bias with the scale's floats, so its factors are the zeros

local terms = {}

--- How each bit of a field is come by.
---@param f Format
---@param x Field
---@return string
local function derivations(f, x)
  local rules = {}
  for i, position in ipairs(#f.derived > 0 and x.bits or {}) do
    local word = derived.word_at(f, position --[[@as integer]])
    if word then rules[#rules + 1] = ("%d %p %d"):format(i, word.rule, #word.positions) end
  end
  return table.concat(rules)
end

--- Checks that a field has all of its bits, and the same form as the first of its kind.
---@param f Format
---@param x Field
---@param first Field?
---@param what string
local function check_alike(f, x, first, what)
  for i, position in ipairs(x.bits) do
    if not position then fail(("%s has no bit %d"):format(what, i - 1)) end
  end
  if not first then return end
  if #x.bits ~= #first.bits or x.step ~= first.step or field.range(x) ~= field.range(first) then
    fail(("%s has another width or range than the first"):format(what))
  elseif derivations(f, x) ~= derivations(f, first) then
    fail(("%s is derived in another way than the first"):format(what))
  end
end

--- Checks that x is an integer of up to a byte, and is like the first of its kind.
---@param f Format
---@param x any
---@param first Field?
---@param what string
---@param may_step boolean? whether it may have been multiplied
---@return Field
local function small_integer(f, x, first, what, may_step)
  if not field.is(x) then
    fail(("%s must be an integer field, not %s"):format(what, Value.describe(x)))
  elseif #x.bits > 8 then
    fail(("%s has %d bits, but may have at most 8"):format(what, #x.bits))
  elseif math.abs(x.offset) > 256 then
    fail(("%s has %d added, but may have at most 256 either way"):format(what, x.offset))
  elseif x.step > 1 and not may_step then
    fail(("%s is multiplied, but only a factor may be"):format(what))
  elseif x.step << #x.bits > 256 then
    fail(("%s has more than 8 bits once it is multiplied by %d"):format(what, x.step))
  end
  check_alike(f, x, first, what)
  return x
end

--- Whether two floats are read in the same way, wherever they are.
---@param a Real
---@param b Real
---@return boolean
local function is_like(a, b) return a.dtype == b.dtype and a.multiple == b.multiple end

---@param f Format
---@param code function
---@param block table
local function read_codes(f, code, block)
  local first = code(block, 0)
  f.codes, f.level_dtype = {}, field.is_real(first) and first.dtype or nil
  for i = 0, f.block - 1 do
    local x = code(block, i)
    if f.level_dtype then
      local is_plain = field.is_real(x) and is_like(x, first) and x.multiple == 1
      if not is_plain or x.dtype.bits > 8 then
        fail(
          ("code %d must be an 8-bit float as it is, or an integer field"):format(i),
          "for other levels, give an integer code, and the floats as the format's table"
        )
      end
      x = x.field
    end
    f.codes[i] = small_integer(f, x, f.codes[0], "code " .. i)
  end
  f.code_bits = #f.codes[0].bits
end

--- A table of up to 16 bytes suits the integer kernels, and any other is of floats.
---@param f Format
---@param given any[]
local function read_table(f, given)
  local low, high = field.range(f.codes[0])
  if low ~= 0 or f.level_dtype then
    fail("a table needs codes that are integers from 0")
  elseif #given ~= high + 1 then
    fail(("the table has %d entries, but needs one for each of %d codes"):format(#given, high + 1))
  end
  f.table, f.has_float_levels = {}, high > 15
  for i, entry in ipairs(given) do
    if type(entry) ~= "number" or entry ~= entry or math.abs(entry) >= 2.0 ^ 64 then
      fail("a table's entries must be numbers, of less than 2 ^ 64")
    end
    f.table[i] = math.tointeger(entry) or string.unpack("f", string.pack("f", entry))
    f.has_float_levels = f.has_float_levels or entry % 1 ~= 0 or entry < -128 or entry > 127
  end
  f.lowest, f.highest = math.min(table.unpack(f.table)), math.max(table.unpack(f.table))
end

--- Under zeros of their own, unsigned bytes count from 128, so that they fit an i8.
---@param f Format
---@param spec table
local function read_levels(f, spec)
  local low, high = field.range(f.codes[0])
  if spec.zero and (spec.table or f.level_dtype) then
    fail("a format has no zero if it has a table, or codes that are floats")
  end
  f.zero = type(spec.zero) == "function" and (high > 127 and 128 or 0) or spec.zero or 0
  f.has_float_levels, f.lowest, f.highest = false, low - f.zero, high - f.zero
  if spec.table then
    read_table(f, spec.table)
  elseif f.level_dtype then
    f.has_float_levels, f.lowest, f.highest = true, f.level_dtype.lowest, f.level_dtype.highest
  elseif f.lowest < -128 or f.highest > 127 then
    fail(
      ("the levels run from %d to %d, but must fit an i8"):format(f.lowest, f.highest),
      "a level is code - zero, or a table's entry"
    )
  end
end

---@param f Format
---@param real any
---@param first Real?
---@param name string
---@param g integer
---@return Real
local function checked_real(f, real, first, name, g)
  if not field.is_real(real) then
    fail(("%s must return a float field first, not %s"):format(name, Value.describe(real)))
  elseif first and not is_like(real, first) then
    fail(("%s of group %d is another kind of float than that of group 0"):format(name, g))
  elseif not real.dtype then
    local low, high = field.range(small_integer(f, real.field, nil, "an exponent"))
    if low < -149 or high > 128 then
      fail(("the exponent runs from %d to %d, but may from -149 to 128"):format(low, high))
    end
  end
  check_alike(f, real.field, first and first.field, ("%s %d"):format(name, g))
  return real
end

--- What a coefficient's factors are called in messages.
---@param of Coefficient
---@param name string
---@return string
function terms.factor_name(of, name) return of.is_zero and "zero" or name .. " factor" end

---@param f Format
---@param name "scale"|"bias"
---@param find function
---@param block table
---@return Coefficient
local function read_coefficient(f, name, find, block)
  local found, reals = { has_own_floats = false }, {}
  for g = 0, f.block // f.group - 1 do
    local real, factor = find(block, g)
    reals[g] = checked_real(f, real, reals[0], name, g)
    found.has_own_floats = found.has_own_floats
      or table.concat(real.field.bits, " ") ~= table.concat(reals[0].field.bits, " ")
    found.factors = found.factors or g == 0 and factor and {} or nil
    if (factor == nil) ~= (found.factors == nil) then
      fail(("%s must give a factor for every group, or for none"):format(name))
    elseif factor then
      local what = ("%s %d"):format(terms.factor_name(found, name), g)
      found.factors[g] = small_integer(f, factor, found.factors[0], what, true)
    end
  end
  found.reals = found.has_own_floats and reals or { [0] = reals[0] }
  return found
end

--- Zeros of the groups' own are the factors of a bias.
---@param f Format
---@param spec table
---@param block table
---@return Coefficient
local function read_zeros(f, spec, block)
  if spec.bias or f.scale.factors then
    fail("a format whose zero is a function has no bias, and no factors for its scale")
  end
  local zeros, factors = {}, {}
  for g = 0, f.block // f.group - 1 do
    zeros[g] = small_integer(f, spec.zero(block, g), zeros[0], "zero " .. g)
    factors[g] = zeros[g] - f.zero
  end
  local has_own = f.scale.has_own_floats
  return { reals = f.scale.reals, has_own_floats = has_own, factors = factors, is_zero = true }
end

--- `levels = { least, greatest }`: the codes beyond these decode, but are never written.
---@param f Format
---@param given any[]
local function read_valid_levels(f, given)
  local low, high = given[1], given[2]
  if f.table or f.level_dtype or f.bias and f.bias.is_zero then
    fail("a format has no levels if it has a table, codes that are floats, or a function for zero")
  elseif math.type(low) ~= "integer" or math.type(high) ~= "integer" or #given ~= 2 then
    fail("levels must be two integers, the least and the greatest", "write levels = { -1, 1 }")
  elseif low >= high or low < f.lowest or high > f.highest then
    fail(("levels must rise, within the codes' own %d to %d"):format(f.lowest, f.highest))
  end
  f.valid_levels = { low, high }
end

--- `sums = name`: each element of that entry holds the sum of the levels of an equal part of the
--- block, and if it is a float, times the scale.
---@param f Format
---@param name string
local function read_sums(f, name)
  for _, entry in ipairs(f.entries) do
    if entry.name == name then f.sums = entry end
  end
  if not f.sums then fail(("the layout has no entry '%s' for the sums"):format(name)) end
  local t, count = f.sums.dtype, f.sums.count or 1
  if f.table or f.level_dtype or f.bias or f.scale.factors or f.group ~= f.block then
    fail("a format with sums has even levels under one float, and no bias")
  elseif count > constants.WICK_MAX_BLOCK_GROUPS or f.block % (4 * count) ~= 0 then
    fail(("%s has %d sums, but may have up to 16, each of a multiple of 4"):format(name, count))
  elseif not t.is_signed or t.bits < 16 or t.name == "bf16" then
    fail(("%s is %s, but sums must be i16, i32, f16 or f32"):format(name, t))
  end
end

---@param f Format
---@param spec table
---@param block table what the functions are given
function terms.read(f, spec, block)
  read_codes(f, spec.code, block)
  read_levels(f, spec)
  f.scale = read_coefficient(f, "scale", spec.scale, block)
  f.bias = type(spec.zero) == "function" and read_zeros(f, spec, block)
    or spec.bias and read_coefficient(f, "bias", spec.bias, block)
  if spec.levels then read_valid_levels(f, spec.levels) end
  if spec.sums then read_sums(f, spec.sums) end
end

return terms
