-- Traced values: what a template's function computes with in place of numbers.
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail = diagnostic.fail

---@class Traced
---@field node Node in the dtype's compute type: an f16 value is carried as an unrounded f32
---@field dtype Type
---@field weak boolean made of parameters and constants alone, so it adapts to the floats it meets

local Value = {}

Value.MAX_NODES = 10000

--- The traced values' metatable. `language.trace` adds the operators.
Value.meta = {}

--- What is being traced now, if anything: its `graph`, and the `dtype` that a number takes when no
--- traced value is beside it.
---@type table<string, any>
Value.current = {}

---@param node Node
---@param dtype Type
---@param weak boolean?
---@return Traced
function Value.new(node, dtype, weak)
  if node.graph.size > Value.MAX_NODES then
    fail(
      ("the op has more than %d operations, the limit"):format(Value.MAX_NODES),
      "Lua loops are unrolled and calls are inlined; split the op in two"
    )
  end
  return setmetatable({ node = node, dtype = dtype, weak = weak or false }, Value.meta)
end

---@param x any
---@return boolean
function Value.is(x) return getmetatable(x) == Value.meta end

local Symbol = {}

--- A constant whose value depends on the dtype it meets, such as `lowest`.
---@param value_in fun(dtype: Type): number
---@return table
function Value.symbol(value_in) return setmetatable({ value_in = value_in }, Symbol) end
Value.symbol_meta = Symbol

---@param x any
---@return string
function Value.describe(x)
  if Value.is(x) then return "a traced " .. x.dtype.name end
  if types.is_type(x) then return "the dtype " .. x.name end
  return x == nil and "nil" or "a Lua " .. type(x)
end

--- Whether a dtype holds a number as it is. Any float counts as fitting a float.
---@param dtype Type
---@param number number
---@return boolean
function Value.fits(dtype, number)
  local whole = math.tointeger(number)
  return dtype.is_float
    or whole ~= nil and (dtype.bits == 64 or whole >= dtype.lowest and whole <= dtype.highest)
end

--- Anything that can stand for a value, as a value of one dtype.
---@param who string the function that was given it
---@param x any
---@param dtype Type
---@return Traced
function Value.coerce(who, x, dtype)
  if getmetatable(x) == Symbol then x = x.value_in(dtype) end
  if type(x) == "number" then
    if not Value.fits(dtype, x) then
      fail(
        ("%s: %s does not fit %s"):format(who, x, dtype),
        "cast(x, f32) makes a float of an integer"
      )
    end
    return Value.new(P.constant(Value.current.graph, dtype.compute, x), dtype, true)
  elseif type(x) == "boolean" then
    fail(
      who .. " was given a Lua boolean, not a traced value",
      "'==', '~=' and 'not' cannot be traced; write eq(a, b), ne(a, b) or logical_not(x)"
    )
  elseif not Value.is(x) then
    fail(
      ("%s needs a number or a traced value, but was given %s"):format(who, Value.describe(x)),
      x == nil and "does a function that you call lack a 'return'?" or nil
    )
  elseif x.node.graph ~= Value.current.graph then
    fail(
      who .. " was given a value left over from tracing another op or dtype",
      "a template's function runs once for each dtype, so keep its values in its own locals"
    )
  elseif x.dtype == dtype then
    return x
  elseif not (x.weak and x.dtype.is_float and dtype.is_float) then
    fail(
      ("%s: the dtypes %s and %s do not match"):format(who, dtype, x.dtype),
      ("nothing is promoted implicitly; convert one, as in cast(x, %s)"):format(dtype)
    )
  end
  return Value.new(P.convert(x.node, dtype.compute), dtype, true)
end

--- The dtype that values and numbers will share.
---@param who string
---@param args any[]
---@param count integer
---@return Type
function Value.common_dtype(who, args, count)
  if not Value.current.graph then
    fail(who .. " is called outside an op's function", "for plain numbers, use Lua's math library")
  end
  local weak
  for i = 1, count do
    if Value.is(args[i]) and not args[i].weak then return args[i].dtype end
    weak = weak or Value.is(args[i]) and args[i].dtype
  end
  return weak or Value.current.dtype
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

function Value.meta.__call()
  fail("a traced value cannot be called", "is a '*' missing, or does a local hide an op's name?")
end

Value.meta.__name = "traced"

return Value
