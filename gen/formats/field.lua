-- What a format's functions compute with: not values, but where a block keeps them.
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail = diagnostic.fail

--- An integer: the number that its bits spell, times `step`, plus `offset`.
---@class Field
---@field bits (integer|false)[] from the lowest: each one's position in the block, or false for 0
---@field is_signed boolean? its top bit counts negative
---@field step integer
---@field offset integer

--- A float: `field` holds its bits, or if it has no dtype, the power of two that it is.
---@class Real
---@field field Field
---@field dtype Type?
---@field multiple number a power of two, of either sign, that the float is multiplied by

local field = {}

local USES = "use bits(x, first, count), <<, |, 2 ^ x, or +, - or * with a number; "
  .. "or call a codebook or a float_table"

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
---@param step integer?
---@param offset integer?
---@return Field
local function new(bits, is_signed, step, offset)
  local x = { bits = bits, is_signed = is_signed, step = step or 1, offset = offset or 0 }
  return setmetatable(x, Field)
end

---@param x Field
---@param dtype Type?
---@param multiple number?
---@return Real
local function new_real(x, dtype, multiple)
  return setmetatable({ field = x, dtype = dtype, multiple = multiple or 1 }, Real)
end

--- Adjacent bits of a block.
---@param first integer
---@param count integer
---@param is_signed boolean?
---@return Field
function field.at(first, count, is_signed)
  local bits = {}
  for i = 1, count do
    bits[i] = first + i - 1
  end
  return new(bits, is_signed)
end

--- One element of a layout's entry.
---@param dtype Type
---@param byte integer where it starts
---@return Field|Real
function field.element(dtype, byte)
  local x = field.at(8 * byte, dtype.bits, dtype.is_integer and dtype.is_signed)
  return dtype.is_float and new_real(x, dtype) or x
end

---@param x any
---@param what string
---@return (integer|false)[]
function field.positions(x, what)
  if not field.is(x) then
    fail(("%s takes an integer field of the block, not %s"):format(what, Value.describe(x)))
  elseif x.offset ~= 0 or x.step ~= 1 then
    fail(("%s cannot follow +, - or *"):format(what), "put the bits together first")
  end
  return x.bits
end

--- For messages: a number as itself, and anything else by its kind.
---@param x any
---@return string
function field.describe(x) return type(x) == "number" and tostring(x) or Value.describe(x) end

---@param x any
---@param what string
---@return integer
local function whole(x, what)
  return type(x) == "number" and math.tointeger(x)
    or fail(("%s must be a whole Lua number, not %s"):format(what, field.describe(x)))
end

--- `count` bits of x from bit `first`, as an unsigned integer.
---@param x Field
---@param first integer
---@param count integer
---@return Field
function field.bits(x, first, count)
  local all = field.positions(x, "bits")
  first, count = whole(first, "the first bit"), whole(count, "the count of bits")
  if first < 0 or count < 1 or count > #all - first then
    fail(("cannot take %d bits from bit %d of a field of %d"):format(count, first, #all))
  end
  return new(table.move(all, first + 1, first + count, 1, {}))
end

function Field.__shl(x, count)
  local from, bits = field.positions(x, "<<"), {}
  count = whole(count, "a shift")
  if count < 0 or count > 32 then fail(("cannot shift a field by %d"):format(count)) end
  for i = 1, count + #from do
    bits[i] = from[i - count] or false
  end
  return new(bits, x.is_signed)
end

function Field.__bor(a, b)
  local low, high, bits = field.positions(a, "|"), field.positions(b, "|"), {}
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
  return new(x.bits, x.is_signed, x.step, x.offset + whole(n, "what is added to a field"))
end

function Field.__sub(x, n) return x + -whole(n, "what is subtracted") end

function Field.__mul(x, n)
  if field.is_real(n) then return n * x end
  if not field.is(x) then
    x, n = n, x
  end
  n = whole(n, "what a field is multiplied by")
  if n < 1 or n > 256 then fail(("a field's multiplier is %d, not from 1 to 256"):format(n)) end
  return new(x.bits, x.is_signed, x.step * n, x.offset * n)
end

function Field.__pow(base, x)
  if base ~= 2 then fail("only 2 can be raised to a field's power") end
  return new_real(x)
end

--- `as_float(x, dtype)`: the float that has x's bits, and zeros above them.
---@param x Field
---@param dtype Type
---@return Real
function field.as_float(x, dtype)
  local bits = field.positions(x, "as_float")
  if not types.is_type(dtype) or not dtype.is_float or dtype.bits > 32 then
    fail(("as_float takes a float dtype of up to 32 bits, not %s"):format(Value.describe(dtype)))
  elseif #bits > dtype.bits then
    fail(("as_float has a field of %d bits, but %s has only %d"):format(#bits, dtype, dtype.bits))
  end
  return new_real(new(bits), dtype)
end

function Real.__mul(x, n)
  if not field.is_real(x) then
    x, n = n, x
  end
  local power = type(n) == "number" and math.log(math.abs(n * x.multiple), 2)
  if not power or power % 1 ~= 0 or math.abs(power) > 32 then
    fail(
      "a float field can be scaled only by a power of two, from 2 ^ -32 to 2 ^ 32",
      field.is(n) and "give an integer factor as a second result: return b.d, factor" or nil
    )
  end
  return new_real(x.field, x.dtype, x.multiple * n)
end

local function refuse()
  fail("a format's functions say where its bits are, and cannot compute with them", USES)
end

function Real.__div(x, n) return type(n) == "number" and x * (1 / n) or refuse() end

function Real.__unm(x) return x * -1 end

for name in ("add sub mul div idiv mod pow unm band bor bxor bnot shl shr lt le"):gmatch("%a+") do
  Field["__" .. name], Real["__" .. name] =
    Field["__" .. name] or refuse, Real["__" .. name] or refuse
end

--- The least and the greatest value of a field.
---@param x Field
---@return integer, integer
function field.range(x)
  local low = x.offset - (x.is_signed and x.step << #x.bits - 1 or 0)
  return low, low + x.step * ((1 << #x.bits) - 1)
end

--- The byte at which a field starts, if it is just so many whole ones.
---@param x Field
---@param bytes integer
---@return integer?
function field.whole_bytes(x, bytes)
  local fits = #x.bits == 8 * bytes and x.bits[1] % 8 == 0
  for i, position in ipairs(x.bits) do
    fits = fits and position == x.bits[1] + i - 1
  end
  return fits and x.bits[1] // 8 or nil
end

return field
