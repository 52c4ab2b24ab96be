-- Maps: each output element is a formula of the input elements in the same place.
local Op = require "language.op"
local Target = require "targets.target"
local diagnostic = require "language.diagnostic"
local fold = require "kinds.fold"
local indexed = require "kinds.indexed"
local skeleton = require "skeletons.map"
local trace = require "language.trace"

local fields = {
  operator = "string",
  f32 = "function",
  f64 = "function",
  derivative = "function",
  needs_elements = "boolean",
  channel_groups = "string",
}

--- An op that turns out to work on rows is handed to that kind, and so is one on tensors.
---@param op Op
---@return Kernel[]
local function trace_kernels(op)
  local kernels = not op.takes_tensors
    and trace.unless_on_tensors(op, function() return trace.each_choice(op, trace.choice) end)
  if not kernels then return indexed.trace(op) end
  for _, kernel in ipairs(kernels) do
    if kernel.has_rows then return fold.adopt(op, kernel) end
  end
  if op.spec.needs_elements or op.spec.channel_groups then
    diagnostic.fail(op.name .. " says what its rows are, but never folds them", nil, op.place)
  end
  trace.check_all_used(op, kernels)
  return kernels
end

--- An extension of a target gets a kernel only if that is one instruction which it adds. Longer
--- ones would gain too little to be worth compiling again.
---@type Emit
local function emit_cpu(unit, kernel, symbol)
  local target, root = unit.target, kernel.roots[1]
  if target.base then
    local is_bare = #kernel.roots == 1 and root.op == "convert" and root.args[1].op == "operand"
    local is_added = is_bare and Target.rule(target, root) ~= Target.rule(target.base, root)
    if not is_added then return nil end
  end
  return skeleton.emit(unit, kernel, symbol)
end

---@type Kind
return {
  declare = function(spec) return Op.declare("map", fields, spec) end,
  trace = trace_kernels,
  cpu = emit_cpu,
  uses_extensions = true,
  cuda = require("skeletons.map_cuda").emit,
  reference = require("skeletons.evaluate").emit,
}
