-- Keeps Lua numbers exact until their dtype is known. What is computed from numbers alone is traced
-- in a provisional dtype, and keeps its origin, so that it can be traced again in the one it meets.
local Value = require "language.value"
local types = require "ir.types"

local current, named = Value.current, types.named
local f32, f64, i64 = named.f32, named.f64, named.i64

local numbers = {}

--- The numbers that a result is one of, if all that it does is choose between two values.
---@param node Node
---@param a Traced
---@param b Traced?
---@return number[]?
local function choices_of(node, a, b)
  local first, second = a.origin.choices, b and b.origin.choices
  if not (b and first and second and (node.op == "select" or node.op == "rare")) then return nil end
  local branches = { [node.args[2]] = true, [node.args[3]] = true }
  if not (branches[a.node] and branches[b.node]) then return nil end
  return table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
end

--- Whether a value has lost something of the numbers that it is made of, by being held in f32.
---@param x Traced
---@return boolean
local function is_rounded(x)
  local is_exact = x.origin.choices ~= nil
  for _, number in ipairs(x.origin.choices or {}) do
    is_exact = is_exact and (number ~= number or types.round(f32, number) == number)
  end
  return x.dtype.compute == f32 and not is_exact
end

--- Gives a result its origin, if it has the dtype of some arguments that all have one. Numbers that
--- are only compared never meet a dtype, and so are compared as they are.
---@param result Traced
---@param args Traced[]
---@param compute fun(args: Traced[]): Traced? works it out from those, if it takes their dtype
---@return Traced
function numbers.derive(result, args, compute)
  local origin, known, any_rounded = {}, {}, false
  for _, arg in ipairs(args) do
    if not arg.origin then return result end
    origin.has_extreme = origin.has_extreme or arg.origin.has_extreme
    origin.has_parameter = origin.has_parameter or arg.origin.has_parameter
    any_rounded = any_rounded or result.dtype == named.bool and is_rounded(arg)
  end
  local function compute_in(dtype)
    local again = {}
    for i, arg in ipairs(args) do
      again[i] = Value.adapt(arg, dtype)
      if not again[i] then return nil end
    end
    return compute(again)
  end
  if any_rounded and not (origin.has_extreme or origin.has_parameter) then
    return compute_in(f64) or result
  end
  if #args == 0 or result.dtype ~= args[1].dtype then return result end
  origin.choices = choices_of(result.node, args[1], args[2])
  function origin.retrace(dtype)
    known[dtype] = known[dtype] or compute_in(dtype)
    return known[dtype] and known[dtype].dtype == dtype and known[dtype] or nil
  end
  return Value.new(result.node, result.dtype, true, origin)
end

--- Whether a number is cast to the same value if it is first rounded to f32.
---@param number number
---@param dtype Type
---@return boolean
local function survives_f32(number, dtype)
  local function cast(x)
    if dtype.is_float then return types.round(dtype, x) end
    if dtype.is_integer then return x < 0 and -(-x // 1) or x // 1 end
    return x ~= 0
  end
  return number ~= number or cast(types.round(f32, number)) == cast(number)
end

--- The dtype in which some numbers had best be held for a cast.
---@param choices number[]
---@param own Type the provisional one
---@param dtype Type
---@return Type
local function holder(choices, own, dtype)
  local fit_dtype, fit_own, survive, has_stray_integer = true, true, true, false
  for _, number in ipairs(choices) do
    local fits = Value.fits(dtype, number)
    fit_dtype, fit_own = fit_dtype and fits, fit_own and Value.fits(own, number)
    survive = survive and survives_f32(number, dtype)
    has_stray_integer = has_stray_integer or not fits and math.type(number) == "integer"
  end
  if fit_own and not own.is_float then return own end
  if dtype.is_integer and (fit_dtype or has_stray_integer) then return dtype end -- which refuses it
  if own == f64 or not survive then return own == dtype and own or f64 end
  return own.is_float and own or f32
end

--- What is about to be cast, in a dtype that loses nothing of it on the way.
---@param x any
---@param dtype any
---@return any
function numbers.before_cast(x, dtype)
  if not (types.is_type(dtype) and current.graph) then return x end
  if type(x) == "number" then
    return Value.coerce("cast", x, holder({ x }, current.dtype, dtype))
  end
  local origin = Value.is(x) and x.origin
  if not origin or origin.has_extreme then return x end
  if origin.choices then return Value.coerce("cast", x, holder(origin.choices, x.dtype, dtype)) end
  local needs_f64 = dtype.bits == 64 or dtype.is_integer and not origin.has_parameter
  local wide = x.dtype.is_float and needs_f64 and f64 or x.dtype.is_integer and i64
  return wide and x.dtype ~= dtype and x.dtype.bits < 64 and origin.retrace(wide) or x
end

return numbers
