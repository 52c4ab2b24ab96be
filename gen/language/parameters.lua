-- Parameters as traced values. A float of the user's that has no dtype of its own is a number like
-- any other, and must not be rounded on its way to an f64. If it meets one, it is passed as one.
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail, current, f64 = diagnostic.fail, Value.current, types.named.f64

local parameters = {}

--- The positions of those that have met an f64, and whether one has just done so.
---@type table<integer, boolean>, boolean
local widened, is_stale = {}, false

--- Traces a kernel until no further parameter turns out to be wanted in f64.
---@generic T
---@param attempt fun(): T
---@return T
function parameters.widening(attempt)
  local kernel
  widened = {}
  repeat
    is_stale = false
    kernel = attempt()
  until not is_stale
  return kernel
end

--- What an op's function is given for a parameter that is a number or a dtype.
---@param kernel Kernel
---@param argument Argument
---@param dtype Type
---@return Traced|Type
function parameters.pass(kernel, argument, dtype)
  local position, is_widened = argument.position, widened[argument.position]
  kernel.params[position] = is_widened and f64
    or argument.role == "param" and dtype.is_float and dtype.compute
    or dtype
  if argument.role == "dtype" then return dtype end
  if argument.default and not Value.fits(dtype, argument.default) then
    fail(
      ("the default of '%s', %s, does not fit %s"):format(argument.name, argument.default, dtype),
      ("give it a dtype of its own: types = { %s = f32 }"):format(argument.name),
      kernel.op.place
    )
  end
  local node = P.param(current.graph, kernel.params[position], position)
  node.name = argument.name
  local origin = { has_parameter = true }
  function origin.retrace(wanted)
    if wanted ~= f64 then return nil end
    widened[position], is_stale = true, is_stale or not is_widened
    return Value.new(P.convert(node, f64), f64, true)
  end
  local is_untyped = argument.variable == 1 and not kernel.op.place.source.is_builtin
  local is_open = is_untyped and dtype.is_float
  return Value.new(P.convert(node, dtype.compute), dtype, true, is_open and origin)
end

return parameters
