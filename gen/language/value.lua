-- Traced values: what a template's function computes with in place of numbers.
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local set = require "set"
local types = require "ir.types"

local fail, u64 = diagnostic.fail, types.named.u64

---@class Traced
---@field node Node in the dtype's compute type: an f16 value is carried as an unrounded f32
---@field dtype Type
---@field weak boolean made of parameters and constants alone, so it adapts to the floats it meets
---@field origin Origin|false if it is made of Lua numbers alone, and so its dtype is provisional

---@class Origin
---@field retrace fun(dtype: Type): Traced? the value as it is in another dtype, if it can be
---@field choices number[]? if it is just one of these
---@field has_extreme boolean? it is made from `lowest` or `highest` too
---@field has_parameter boolean? or from a float parameter, which is a number of the caller's

local Value = {}

Value.MAX_NODES = 10000

--- The traced values' metatable. `language.trace` adds the operators.
Value.meta = {}

--- Those of its entries that tensors have too.
---@type table<string, function>
Value.operators = {}

--- What is being traced now, if anything: its `graph`, and the `dtype` that a number takes when no
--- traced value is beside it.
---@type table<string, any>
Value.current = {}

---@param node Node
---@param dtype Type
---@param weak boolean?
---@param origin (Origin|false)?
---@return Traced
function Value.new(node, dtype, weak, origin)
  if node.graph.size > Value.MAX_NODES then
    fail(
      ("the op has more than %d operations, the limit"):format(Value.MAX_NODES),
      "Lua loops are unrolled and calls are inlined; split the op in two"
    )
  end
  local value = { node = node, dtype = dtype, weak = weak or false, origin = origin or false }
  return setmetatable(value, Value.meta)
end

---@param x any
---@return boolean
function Value.is(x) return getmetatable(x) == Value.meta end

---@type table<string, any>
local Symbol = { __name = "extreme", run_time = "the extreme of a dtype" }

--- A constant whose value depends on the dtype it meets, such as `lowest`.
---@param value_in fun(dtype: Type): number
---@return table
function Value.symbol(value_in) return setmetatable({ value_in = value_in }, Symbol) end
Value.symbol_meta = Symbol

---@param x any
---@return boolean
function Value.is_symbol(x) return getmetatable(x) == Symbol end

--- What x is called, if it stands for something that Lua cannot know. Its metatable says so, and
--- may have a `run_time_hint` of what to write instead of testing it.
---@param x any
---@return string?
function Value.run_time(x)
  local meta = getmetatable(x)
  return meta and meta.run_time
end

---@param x any
---@return string
function Value.describe(x)
  if Value.is(x) then return "a traced " .. x.dtype.name end
  if types.is_type(x) then return "the dtype " .. x.name end
  return Value.run_time(x) or x == nil and "nil" or "a Lua " .. type(x)
end

--- Whether a negative integer stands for a u64, having last been spelt in hexadecimal.
---@type table<number, boolean>
Value.is_unsigned = {}

--- What gives the same u64 whether its argument is -n or 2^64 - n.
local modular = set "add sub mul fma band bor bxor bitwise_and bitwise_or bitwise_xor constant"

--- Whether a dtype holds a number as it is. Any float counts as fitting a float.
---@param dtype Type
---@param number number
---@param who string? the function that is given it
---@return boolean
function Value.fits(dtype, number, who)
  local whole = math.tointeger(number)
  if dtype.is_float or not whole then return dtype.is_float or false end
  if dtype ~= u64 then return whole >= dtype.lowest and whole <= dtype.highest end
  local is_bits = modular[who] or whole == math.mininteger or Value.is_unsigned[whole] or false
  return whole >= 0 or math.type(number) == "integer" and is_bits
end

--- A number, or `lowest` or `highest`, as a value.
---@param who string
---@param x number|table
---@param dtype Type
---@return Traced
local function literal(who, x, dtype)
  local is_symbol = Value.is_symbol(x)
  local number = is_symbol and x.value_in(dtype) or x --[[@as number]]
  if not (is_symbol or Value.fits(dtype, number, who)) then
    fail(
      ("%s: %s does not fit %s"):format(who, number, dtype),
      dtype == u64 and number < 0 and "for a u64 from 2^63 up, write constant(0x..., u64)"
        or "convert the value beside it first, as in cast(x, f32) or cast(x, i64)"
    )
  end
  return Value.new(P.constant(Value.current.graph, dtype.compute, number), dtype, true, {
    retrace = function(other) return literal(who, x, other) end,
    choices = not is_symbol and { number } or nil,
    has_extreme = is_symbol,
  })
end

--- A value in another dtype, if it adapts to that. Numbers are not rounded on their way to it.
---@param x Traced
---@param dtype Type
---@return Traced?
function Value.adapt(x, dtype)
  if x.dtype == dtype then return x end
  local origin, are_floats = x.origin, x.dtype.is_float and dtype.is_float
  if not are_floats then
    local is_plain = origin and not (origin.has_parameter or origin.has_extreme)
    return is_plain and x.origin.retrace(dtype) or nil
  end
  local would_lose = origin and (origin.has_extreme or dtype.compute.bits > x.dtype.compute.bits)
  return would_lose and x.origin.retrace(dtype)
    or x.weak and Value.new(P.convert(x.node, dtype.compute), dtype, true, origin)
    or nil
end

--- Anything that can stand for a value, as a value of one dtype.
---@param who string the function that was given it
---@param x any
---@param dtype Type
---@return Traced
function Value.coerce(who, x, dtype)
  if type(x) == "number" or Value.is_symbol(x) then
    return literal(who, x, dtype)
  elseif type(x) == "boolean" then
    fail(
      who .. " was given a Lua boolean, not a traced value",
      "choose with Lua's 'if', or write constant(1, bool) for true"
    )
  elseif not Value.is(x) then
    fail(
      ("%s needs a number or a traced value, but was given %s"):format(who, Value.describe(x)),
      x == nil and "does a function that you call lack a 'return'?"
        or Value.run_time(x) and getmetatable(x).run_time_hint
    )
  elseif x.node.graph ~= Value.current.graph then
    fail(
      who .. " was given a value left over from tracing another op or dtype",
      "a template's function runs once for each dtype, so keep its values in its own locals"
    )
  end
  return Value.adapt(x, dtype)
    or fail(
      ("%s: the dtypes %s and %s do not match"):format(who, dtype, x.dtype),
      ("nothing is promoted implicitly; convert one, as in cast(x, %s)"):format(dtype)
    )
end

--- Whether x is a traced value whose dtype is its own, and not provisional.
---@param x any
---@return boolean
function Value.has_dtype(x)
  return Value.is(x) and (not x.origin or x.origin.has_parameter == true)
end

--- What a template's function returned, as a value. Numbers have the op's dtype.
---@param who string
---@param x any
---@return Traced
function Value.result(who, x)
  return Value.coerce(who, x, Value.has_dtype(x) and x.dtype or Value.current.dtype)
end

--- A value whose dtype is no longer provisional.
---@param x Traced
---@return Traced
function Value.settled(x) return x.origin and Value.new(x.node, x.dtype, x.weak) or x end

--- The first of the op's dtype and two roomy ones that will do for some numbers.
---@param args any[]
---@param count integer
---@param own Type
---@param is_allowed (fun(dtype: Type): any)?
---@return Type
local function provisional(args, count, own, is_allowed)
  for _, dtype in ipairs { own, types.named.f32, types.named.i64 } do
    local will_do = not is_allowed or is_allowed(dtype)
    for i = 1, count do
      local x = args[i]
      if Value.is_symbol(x) or Value.is(x) and x.origin.has_extreme then return own end
      will_do = will_do and (type(x) ~= "number" or Value.fits(dtype, x))
    end
    if will_do then return dtype end
  end
  return own
end

--- The dtype that values and numbers will share. Of floats that would adapt, it is the widest.
---@param who string
---@param args any[]
---@param count integer
---@param is_allowed (fun(dtype: Type): any)? whether `who` takes a dtype
---@return Type
function Value.common_dtype(who, args, count, is_allowed)
  if not Value.current.graph then
    fail(who .. " is called outside an op's function", "for plain numbers, use Lua's math library")
  end
  local weak, open
  for i = 1, count do
    local x = args[i]
    if Value.has_dtype(x) then
      if not x.weak then return x.dtype end
      weak = (not weak or weak.is_float and x.dtype == types.named.f64) and x.dtype or weak
    elseif Value.is(x) then
      open = (not open or x.dtype.is_float and not open.is_float) and x.dtype or open
    end
  end
  return weak or provisional(args, count, open or Value.current.dtype, is_allowed)
end

--- Checks that something can be called to combine two values.
---@param who string
---@param combine any
function Value.check_combine(who, combine)
  if type(combine) ~= "function" and (getmetatable(combine) or {}).__name ~= "op" then
    fail(
      ("%s needs a function to combine with, not %s"):format(who, Value.describe(combine)),
      "give an op such as add, or function(a, b) return ... end"
    )
  end
end

--- Names nodes after the locals that hold them in a template's frame, for readable output.
---@param level integer as the caller counts
function Value.name_locals(level)
  if not diagnostic.place_at(level + 1) then return end
  for i = 1, 200 do
    local name, x = debug.getlocal(level + 1, i)
    if not name then return end
    if Value.is(x) and not x.node.name and name:find("^%a") then x.node.name = name end
  end
end

local function compared()
  fail(
    "Lua's '<', '<=', '>' and '>=' need a boolean now, but a traced value has none until run time",
    "write lt(a, b), le, gt or ge, and choose with where(cond, a, b)"
  )
end

Value.meta.__lt, Value.meta.__le, Symbol.__lt, Symbol.__le = compared, compared, compared, compared

function Value.meta.__eq(a, b)
  if not (Value.is(a) and Value.is(b)) then return false end
  fail("Lua's '==' and '~=' cannot compare traced values", "write eq(a, b) or ne(a, b)")
end

function Value.meta.__index(_, key)
  fail(
    ("a traced value has no field '%s'"):format(key),
    type(key) == "number" and "a map sees one element at a time, so there is nothing to index"
      or "it has only x.dtype; ops are plain functions, as in exp(x)"
  )
end

Value.meta.__newindex = Value.meta.__index

function Value.meta.__len()
  fail("a traced value has no length", "it is one element; an op on rows has row_length()")
end

function Value.meta.__call()
  fail("a traced value cannot be called", "is a '*' missing, or does a local hide an op's name?")
end

Value.meta.__name, Value.meta.run_time = "traced", "a traced value"

return Value
