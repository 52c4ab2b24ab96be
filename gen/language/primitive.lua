-- The IR's primitives as templates call them: on traced values, with their dtypes checked.
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local numbers = require "language.numbers"
local types = require "ir.types"

local fail, bool = diagnostic.fail, types.named.bool

local MOST_ENTRIES = 65536 -- of a table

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
---@return Traced[]
local function operands(name, class, count, ...)
  if select("#", ...) ~= count then
    fail(("%s takes %d arguments, but was given %d"):format(name, count, select("#", ...)))
  end
  local args = { ... }
  local dtype = Value.common_dtype(name, args, count, accepts[class])
  if not accepts[class](dtype) then fail(("%s takes %s, not %s"):format(name, class, dtype)) end
  for i = 1, count do
    args[i] = Value.coerce(name, args[i], dtype)
  end
  return args
end

--- One argument, of a class.
---@param name string
---@param class string
---@param x any
---@return Traced
local function operand(name, class, x)
  Value.name_locals(3)
  return operands(name, class, 1, x)[1]
end

--- A primitive of some arguments of one dtype, which its result has too unless it is a condition.
---@param name string
---@param class string
---@param count integer
---@param make fun(...: Node): Node
---@param result Type?
---@param ... any
---@return Traced
local function apply(name, class, count, make, result, ...)
  Value.name_locals(3)
  local function compute(args)
    if not accepts[class](args[1].dtype) then return nil end
    local nodes, weak = {}, not result
    for i, arg in ipairs(args) do
      nodes[i], weak = arg.node, weak and arg.weak
    end
    local value = Value.new(make(table.unpack(nodes)), result or args[1].dtype, weak)
    return numbers.derive(value, args, compute)
  end
  return compute(operands(name, class, count, ...)) --[[@as Traced]]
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
      return (apply(name, group[1], group[2], P[name], group.result, ...))
    end
  end
end

for _, name in ipairs { "select", "rare" } do
  primitive[name] = function(condition, ...)
    local function choose(a, b) return P[name](Value.coerce(name, condition, bool).node, a, b) end
    return (apply(name, "anything", 2, choose, nil, ...))
  end
end

---@param name string
---@param ... any
---@return Traced
function primitive.native(name, ...)
  if not P[name] then
    fail(("there is no primitive '%s'"):format(name), diagnostic.suggest(name, primitive))
  end
  return (apply("native", "anything", 2, function(a, b) return P.native(name, a, b) end, nil, ...))
end

--- The Lua number that x is, if it is a constant, so that a template can pick a cheaper formula.
---@param x any
---@return number?
function primitive.known(x)
  local node = operand("known", "anything", x).node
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
  return (apply(name, "floats", libm[name], function(...) return P.libm(name, ...) end, nil, ...))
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
  x = operand("convert", "anything", numbers.before_cast(x, dtype))
  return Value.new(
    x.dtype == dtype and x.node or P.convert(P.convert(x.node, dtype), dtype.compute),
    dtype
  )
end

---@param x any
---@param dtype Type
---@return Traced
function primitive.chop(x, dtype)
  need_dtype("chop", dtype)
  if not dtype.is_integer then fail("chop gives integers, not " .. dtype.name) end
  return Value.new(P.chop(operand("chop", "floats", x).node, dtype), dtype)
end

--- Reads the bits of the type that x is computed in, which for f16 and bf16 is f32.
---@param x any
---@param dtype Type
---@return Traced
function primitive.bitcast(x, dtype)
  need_dtype("bitcast", dtype)
  if math.type(x) == "integer" and dtype.is_float then -- it spells the bits
    x = primitive.constant(x, types.integer(dtype.compute.bits, x < 0))
  end
  local node = operand("bitcast", "numbers", x).node
  if dtype == bool or dtype.compute.bits ~= node.type.bits then
    fail(
      ("bitcast: a value computed in %s cannot be read as %s"):format(node.type, dtype),
      "the widths must match; cast(x, dtype) converts the value instead"
    )
  end
  return Value.new(P.bitcast(node, dtype.compute), dtype)
end

--- Checks that a Lua list can be a table of some dtype.
---@param entries any
---@param dtype Type
local function check_entries(entries, dtype)
  if type(entries) ~= "table" or getmetatable(entries) then
    fail(
      "lookup needs a Lua list of numbers, but was given " .. Value.describe(entries),
      "write lookup(index, f32, { 0.5, 1, 2 })"
    )
  elseif #entries == 0 or #entries > MOST_ENTRIES then
    fail(("lookup takes 1 to %d entries, but was given %d"):format(MOST_ENTRIES, #entries))
  elseif entries[0] ~= nil then
    fail("lookup's list has an entry 0", "a Lua list starts at 1, and the index 0 reads that entry")
  end
  for i = 1, #entries do
    local entry = entries[i]
    if type(entry) ~= "number" then
      fail(("lookup: entry %d is %s, not a Lua number"):format(i, Value.describe(entry)))
    elseif not Value.fits(dtype, entry, "constant") then
      fail(("lookup: entry %d is %s, which does not fit %s"):format(i, entry, dtype))
    end
  end
end

--- The entry of a list that the low bits of an index number, as if copies of the last entry made
--- the list's length a power of two. `native("lookup", ...)` asks if 16 f32s take one instruction.
---@param index any
---@param dtype Type
---@param entries number[]
---@return Traced
function primitive.lookup(index, dtype, entries)
  need_dtype("lookup", dtype)
  check_entries(entries, dtype)
  local held = dtype == bool and types.named.u8 or dtype.compute
  local entry = P.lookup(operand("lookup", "integers", index).node, held, entries)
  return Value.new(P.convert(entry, dtype.compute), dtype)
end

return primitive
