-- The word `lookup`: the primitive of that name, with its index brought into the list's range.
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local primitive = require "language.primitive"
local types = require "ir.types"

---@param index any
---@param dtype Type
---@param entries number[]
---@return Traced
return function(index, dtype, entries)
  local t = Value.has_dtype(index) and index.dtype or types.named.i64
  if t.is_float then
    diagnostic.fail(
      "lookup needs an integer index, but was given " .. Value.describe(index),
      "cast(x, i32) rounds toward zero"
    )
  end
  Value.common_dtype("lookup", {}, 0)
  index = Value.settled(Value.coerce("lookup", index, t))
  if not t.is_integer then index = primitive.convert(index, types.named.u8) end
  if t.is_signed then index = primitive.max(index, 0) end
  local count = type(entries) == "table" and rawlen(entries) or 0 -- the primitive checks the list
  if count > 0 and math.ult(count - 1, t.highest) then index = primitive.min(index, count - 1) end
  return primitive.lookup(index, dtype, entries)
end
