-- Maps: each output element is a formula of the input elements in the same place.
local Op = require "language.op"
local diagnostic = require "language.diagnostic"
local fold = require "kinds.fold"
local trace = require "language.trace"

local fields = {
  operator = "string",
  f32 = "function",
  f64 = "function",
  derivative = "function",
  needs_elements = "boolean",
  channel_groups = "string",
}

--- An op that turns out to work on rows is handed to that kind.
---@param op Op
---@return Kernel[]
local function trace_kernels(op)
  local kernels = trace.each_choice(op, trace.choice)
  for _, kernel in ipairs(kernels) do
    if kernel.has_rows then return fold.adopt(op, kernel) end
  end
  if op.spec.needs_elements or op.spec.channel_groups then
    diagnostic.fail(op.name .. " says what its rows are, but never folds them", nil, op.place)
  end
  trace.check_all_used(op, kernels)
  return kernels
end

---@type Kind
return {
  declare = function(spec) return Op.declare("map", fields, spec) end,
  trace = trace_kernels,
  cpu = require("skeletons.map").emit,
  cuda = require("skeletons.map_cuda").emit,
  reference = require("skeletons.evaluate").emit,
}
