-- What a format's functions compute with: not values, but where a block keeps them.
local Value = require "language.value"
local diagnostic = require "language.diagnostic"

local fail = diagnostic.fail

--- An integer: the number that its bits spell, plus `offset`.
---@class Field
---@field bits (integer|false)[] from the lowest: each one's position in the block, or false for 0
---@field is_signed boolean? its top bit counts negative
---@field offset integer

--- A float: `field` holds its bits, or if it has no dtype, the power of two that it is.
---@class Real
---@field field Field
---@field dtype Type?
---@field is_negated boolean?

local field = {}

local USES = "use bits(x, first, count), <<, |, + or - a number, 2 ^ x, or - before a float"

local Field = { __name = "field", run_time = "an integer field", run_time_hint = USES }
local Real = { __name = "float field", run_time = "a float field", run_time_hint = USES }

---@param x any
---@return boolean
function field.is(x) return getmetatable(x) == Field end

---@param x any
---@return boolean
function field.is_real(x) return getmetatable(x) == Real end

---@param bits (integer|false)[]
---@param is_signed boolean?
---@param offset integer?
---@return Field
local function new(bits, is_signed, offset)
  return setmetatable({ bits = bits, is_signed = is_signed, offset = offset or 0 }, Field)
end

--- One element of a layout's entry.
---@param dtype Type
---@param byte integer where it starts
---@return Field|Real
function field.element(dtype, byte)
  local bits = {}
  for i = 1, dtype.bits do
    bits[i] = 8 * byte + i - 1
  end
  if dtype.is_float then return setmetatable({ field = new(bits), dtype = dtype }, Real) end
  return new(bits, dtype.is_signed)
end

---@param x any
---@param what string
---@return (integer|false)[]
local function bits_of(x, what)
  if not field.is(x) then
    fail(("%s takes an integer field of the block, not %s"):format(what, Value.describe(x)))
  elseif x.offset ~= 0 then
    fail(("%s cannot follow + or -"):format(what), "put the bits together first, and then add")
  end
  return x.bits
end

---@param x any
---@param what string
---@return integer
local function whole(x, what)
  return type(x) == "number" and math.tointeger(x)
    or fail(("%s must be a whole Lua number, not %s"):format(what, Value.describe(x)))
end

--- `count` bits of x from bit `first`, as an unsigned integer.
---@param x Field
---@param first integer
---@param count integer
---@return Field
function field.bits(x, first, count)
  local all = bits_of(x, "bits")
  first, count = whole(first, "the first bit"), whole(count, "the count of bits")
  if first < 0 or count < 1 or count > #all - first then
    fail(("cannot take %d bits from bit %d of a field of %d"):format(count, first, #all))
  end
  return new(table.move(all, first + 1, first + count, 1, {}))
end

function Field.__shl(x, count)
  local from, bits = bits_of(x, "<<"), {}
  count = whole(count, "a shift")
  if count < 0 or count > 32 then fail(("cannot shift a field by %d"):format(count)) end
  for i = 1, count + #from do
    bits[i] = from[i - count] or false
  end
  return new(bits, x.is_signed)
end

function Field.__bor(a, b)
  local low, high, bits = bits_of(a, "|"), bits_of(b, "|"), {}
  if a.is_signed or b.is_signed then
    fail("| cannot join a signed field", "take its bits with bits(x, first, count)")
  end
  for i = 1, math.max(#low, #high) do
    if low[i] and high[i] then fail(("both sides of | have a bit %d"):format(i - 1)) end
    bits[i] = low[i] or high[i] or false
  end
  return new(bits)
end

function Field.__add(x, n)
  if not field.is(x) then
    x, n = n, x
  end
  return new(x.bits, x.is_signed, x.offset + whole(n, "what is added to a field"))
end

function Field.__sub(x, n) return x + -whole(n, "what is subtracted") end

function Field.__pow(base, x)
  if base ~= 2 then fail("only 2 can be raised to a field's power") end
  return setmetatable({ field = x }, Real)
end

function Real.__unm(x)
  return setmetatable({ field = x.field, dtype = x.dtype, is_negated = not x.is_negated }, Real)
end

local function refuse()
  fail("a format's functions say where its bits are, and cannot compute with them", USES)
end

for name in ("add sub mul div idiv mod pow unm band bor bxor bnot shl shr lt le"):gmatch("%a+") do
  Field["__" .. name], Real["__" .. name] =
    Field["__" .. name] or refuse, Real["__" .. name] or refuse
end

--- The least and the greatest value of a field.
---@param x Field
---@return integer, integer
function field.range(x)
  local low = x.offset - (x.is_signed and 1 << #x.bits - 1 or 0)
  return low, low + (1 << #x.bits) - 1
end

return field
