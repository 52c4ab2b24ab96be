-- The IR's primitives as templates call them: on traced values, with their dtypes checked.
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail, bool = diagnostic.fail, types.named.bool

local primitive = {}

-- The finite extremes of the type that a float is computed in.
primitive.lowest = Value.symbol(function(t) return t.compute.lowest end)
primitive.highest = Value.symbol(function(t) return t.compute.highest end)

local accepts = {
  floats = function(t) return t.is_float end,
  integers = function(t) return t.is_integer end,
  numbers = function(t) return t ~= bool end,
  ["integers and bool"] = function(t) return not t.is_float end,
  u64 = function(t) return t == types.named.u64 end,
  anything = function() return true end,
}

--- Brings arguments to one dtype, which must be of a class.
---@param name string
---@param class string
---@param count integer
---@param ... any
---@return Node[], Type, boolean weak
local function operands(name, class, count, ...)
  Value.name_locals(3)
  if select("#", ...) ~= count then
    fail(("%s takes %d arguments, but was given %d"):format(name, count, select("#", ...)))
  end
  local args, nodes, weak = { ... }, {}, true
  local dtype = Value.common_dtype(name, args, count)
  if not accepts[class](dtype) then fail(("%s takes %s, not %s"):format(name, class, dtype)) end
  for i = 1, count do
    local value = Value.coerce(name, args[i], dtype)
    nodes[i], weak = value.node, weak and value.weak
  end
  return nodes, dtype, weak
end

for _, group in ipairs {
  { "numbers", 1, "neg abs" },
  { "numbers", 2, "add sub mul min max lesser greater" },
  { "floats", 1, "sqrt floor ceil round trunc significand exponent" },
  { "floats", 2, "div scale" },
  { "floats", 3, "fma mad" },
  { "integers", 1, "popcount clz" },
  { "integers", 2, "quotient shl shr" },
  { "u64", 2, "mul_halves" },
  { "integers and bool", 1, "bnot" },
  { "integers and bool", 2, "band bor bxor" },
  { "numbers", 2, "eq ne lt le", result = bool },
} do
  for name in group[3]:gmatch("%S+") do
    primitive[name] = function(...)
      local nodes, dtype, weak = operands(name, group[1], group[2], ...)
      return Value.new(
        P[name](table.unpack(nodes)),
        group.result or dtype,
        weak and not group.result
      )
    end
  end
end

for _, name in ipairs { "select", "rare" } do
  primitive[name] = function(condition, ...)
    local nodes, dtype, weak = operands(name, "anything", 2, ...)
    return Value.new(
      P[name](Value.coerce(name, condition, bool).node, nodes[1], nodes[2]),
      dtype,
      weak
    )
  end
end

---@param name string
---@param ... any
---@return Traced
function primitive.native(name, ...)
  if not P[name] then
    fail(("there is no primitive '%s'"):format(name), diagnostic.suggest(name, primitive))
  end
  local nodes, dtype, weak = operands("native", "anything", 2, ...)
  return Value.new(P.native(name, nodes[1], nodes[2]), dtype, weak)
end

--- One of 16 constants, by the low four bits of a 32-bit integer. Few targets do this in one step,
--- so ask `native` first.
---@param index any
---@param dtype Type a float that is computed in f32
---@param entries number[]
---@return Traced
function primitive.lookup(index, dtype, entries)
  local node, f32 = operands("lookup", "integers", 1, index)[1], types.named.f32
  local is_valid = type(entries) == "table" and not Value.is(entries) and #entries == 16
  for i = 1, is_valid and 16 or 0 do
    is_valid = is_valid and type(entries[i]) == "number" and math.abs(entries[i]) <= f32.highest
  end
  if not (is_valid and node.type.bits == 32 and types.is_type(dtype) and dtype.compute == f32) then
    fail("lookup takes a 32-bit index, a dtype computed in f32, and a list of 16 finite numbers")
  end
  return Value.new(P.lookup(node, f32, entries), dtype)
end

--- The Lua number that x is, if it is a constant, so that a template can pick a cheaper formula.
---@param x any
---@return number?
function primitive.known(x)
  local node = operands("known", "anything", 1, x)[1]
  return node.op == "constant" and node.attr or nil
end

-- The functions that every target's math library has, with how many arguments each takes.
local libm = { pow = 2, atan2 = 2, fmod = 2, hypot = 2 }
for name in
  ([[exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh
  asinh acosh atanh erf erfc lgamma tgamma]]):gmatch("%S+")
do
  libm[name] = 1
end

---@param name string
---@param ... any
---@return Traced
function primitive.libm(name, ...)
  if not libm[name] then
    fail(
      ("libm has no function '%s' that every target offers"):format(name),
      diagnostic.suggest(name, libm)
    )
  end
  local nodes, dtype, weak = operands(name, "floats", libm[name], ...)
  return Value.new(P.libm(name, table.unpack(nodes)), dtype, weak)
end

---@param who string
---@param dtype any
local function need_dtype(who, dtype)
  if not types.is_type(dtype) then
    fail(("%s needs a dtype, such as f32, but was given %s"):format(who, Value.describe(dtype)))
  end
end

---@param number number
---@param dtype Type
---@return Traced
function primitive.constant(number, dtype)
  need_dtype("constant", dtype)
  Value.common_dtype("constant", {}, 0)
  return Value.new(Value.coerce("constant", number, dtype).node, dtype)
end

---@param x any
---@param dtype Type
---@return Traced
function primitive.convert(x, dtype)
  need_dtype("convert", dtype)
  local nodes, from = operands("convert", "anything", 1, x)
  return Value.new(
    from == dtype and nodes[1] or P.convert(P.convert(nodes[1], dtype), dtype.compute),
    dtype
  )
end

---@param x any
---@param dtype Type
---@return Traced
function primitive.chop(x, dtype)
  need_dtype("chop", dtype)
  if not dtype.is_integer then fail("chop gives integers, not " .. dtype.name) end
  return Value.new(P.chop(operands("chop", "floats", 1, x)[1], dtype), dtype)
end

--- Reads the bits of the type that x is computed in, which for f16 and bf16 is f32.
---@param x any
---@param dtype Type
---@return Traced
function primitive.bitcast(x, dtype)
  need_dtype("bitcast", dtype)
  local node = operands("bitcast", "numbers", 1, x)[1]
  if dtype == bool or dtype.compute.bits ~= node.type.bits then
    fail(
      ("bitcast: a value computed in %s cannot be read as %s"):format(node.type, dtype),
      "the widths must match; cast(x, dtype) converts the value instead"
    )
  end
  return Value.new(P.bitcast(node, dtype.compute), dtype)
end

return primitive
