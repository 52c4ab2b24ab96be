-- Ops on rows. A reduction has one result for each row, and a row op one for each element.
-- They are declared as maps are, and become this kind by using a word of language/rows.lua.
local Value = require "language.value"
local columns_fit = require "lower.columns"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local planned = require "kinds.planned"
local rows = require "ir.rows"
local skeleton = require "skeletons.fold"
local skeleton_cuda = require "skeletons.fold_cuda"
local stages = require "lower.stages"
local trace = require "language.trace"
local types = require "ir.types"

local fail, named = diagnostic.fail, types.named

local MAX_PARAMS = constants.WICK_MAX_PARAMS

---@class RowKernel : Kernel
---@field narrow_roots Node[]? its graph with column() as an i32, if that will do

local fold = { reference = require "skeletons.definition_rows" }

---@type Emit
function fold.cpu(unit, kernel, symbol)
  return (kernel.stages and planned.cpu or skeleton.emit)(unit, kernel, symbol)
end

---@type Emit
function fold.cuda(unit, kernel, symbol)
  return not kernel.stages and skeleton_cuda.emit(unit, kernel, symbol) or nil
end

--- A bit for each of a kernel's outputs that has an element for each of its input's.
---@param kernel Kernel
---@return integer
local function element_outputs(kernel)
  local bits = 0
  for i, root in ipairs(kernel.roots) do
    bits = bits | (rows.is_per_element(root) and 1 << i - 1 or 0)
  end
  return bits
end

---@param kernel Kernel of an op on rows
---@return boolean
function fold.is_reduction(kernel) return element_outputs(kernel) == 0 end

--- Gives an op the parameters that say what a row is. A reduction has them before its own.
---@param op Op
---@param is_reduction boolean
local function add_params(op, is_reduction)
  local axis = { name = "axis", role = "param", kind = "list" }
  local own, params = op.params, {}
  if is_reduction and not op.spec.channel_groups then
    params = { axis, { name = "keepdims", role = "param", kind = "flag", default = 0 } }
  end
  op.arguments = table.move(op.arguments, 1, #op.arguments, 1, {}) -- an alias shares these tables
  for i, argument in ipairs(op.arguments) do
    if argument.name == "axis" or argument.name == "keepdims" then
      fail(("an op on rows gets '%s' from Wick"):format(argument.name), "remove it", op.place)
    elseif own[argument.position] == argument then
      op.arguments[i] = setmetatable({ position = #params + 1 }, { __index = argument })
      params[#params + 1] = op.arguments[i]
    end
  end
  if not is_reduction and not op.spec.channel_groups then
    axis.default, params[#params + 1] = -1, axis
  end
  if #params > MAX_PARAMS then
    fail(("an op has at most %d parameters, with axis"):format(MAX_PARAMS), nil, op.place)
  end
  op.params = params
end

--- The position from 0 of a parameter, or -1.
---@param op Op
---@param name string?
---@return integer
local function param_index(op, name)
  for i, param in ipairs(op.params) do
    if param.name == name then return i - 1 end
  end
  return -1
end

--- A kernel's graph with its column as an i32, if that can be traced and gives the same results.
---@param kernel Kernel
---@return Node[]?
local function narrowed(kernel)
  Value.current.column_type = named.i32
  local is_same, narrow = pcall(trace.choice, kernel.op, kernel.choice)
  Value.current.column_type, Value.current.graph = nil, nil
  for i, dtype in ipairs(kernel.outputs) do
    is_same = is_same and narrow.outputs[i] == dtype
  end
  return is_same and columns_fit(narrow.roots) and narrow.roots or nil
end

---@param op Op
---@param choice Type[]
---@return RowKernel
local function trace_choice(op, choice)
  local kernel = trace.choice(op, choice) --[[@as RowKernel]]
  for i, param in ipairs(op.params) do
    kernel.params[i] = kernel.params[i] or param.kind == "list" and named.i64 or named.bool
  end
  for _, root in ipairs(kernel.roots) do
    if root.rate & rows.CARRY ~= 0 then
      fail("a value from inside a fold's function is used outside it", nil, op.place)
    end
  end
  local groups = param_index(op, op.spec.channel_groups) + 1
  if op.spec.channel_groups and kernel.params[groups] ~= named.i64 then
    fail("channel_groups must name a parameter whose dtype is i64", nil, op.place)
  end
  kernel.narrow_roots = rows.holds(kernel.roots, "column") and narrowed(kernel) or nil
  return kernel
end

--- Traces an op again, now that it is known to work on rows.
---@param op Op
---@param first Kernel one of its kernels as a map's trace found it, or one of its forward op's
---@return Kernel[]
function fold.adopt(op, first)
  if #op.inputs == 0 then fail("an op on rows needs an input", nil, op.place) end
  op.kind, op.family = "fold", op.family or fold.is_reduction(first) and "reduction" or "rows"
  add_params(op, fold.is_reduction(first))
  return fold.trace(op)
end

---@param op Op
---@return Kernel[]
function fold.trace(op)
  local kernels = trace.each_choice(op, trace_choice)
  if not op.gradient then trace.check_all_used(op, kernels, op.spec.channel_groups) end
  for _, kernel in ipairs(kernels) do
    if element_outputs(kernel) ~= element_outputs(kernels[1]) then
      fail(op.name .. " folds a result for some dtypes and not for others", nil, op.place)
    end
    op.planner = stages.are_needed(kernel.roots) and "stages" or op.planner
  end
  if op.planner and op.spec.channel_groups then
    fail("a scan in groups of channels has no gradient, and cannot be folded", nil, op.place)
  end
  for _, kernel in ipairs(op.planner and kernels or {}) do
    stages.declare(kernel, kernel, op.params)
  end
  return kernels
end

---@param op Op
---@param kernels Kernel[]
---@param build Build
---@return string, integer
function fold.details(op, kernels, build)
  local is_ordered, staged = false, {}
  for i, kernel in ipairs(kernels) do
    staged[i] = kernel.stages and stages.entry(build, kernel.stages)
    is_ordered = is_ordered or rows.holds(kernel.roots, "column", "row_scan")
  end
  local details = ("{%d, %d, %d, %s, %s, %s}"):format(
    param_index(op, "axis"),
    param_index(op, "keepdims"),
    param_index(op, op.spec.channel_groups),
    is_ordered,
    op.spec.needs_elements or false,
    staged[1] and ("(const wick_stages[]){%s}"):format(table.concat(staged, ", ")) or "NULL"
  )
  return details, ~element_outputs(kernels[1]) & (1 << #kernels[1].outputs) - 1
end

return fold
