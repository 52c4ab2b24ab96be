-- Ops that are parts of another's kernel, which runs them through a planner.
local Op = require "language.op"

local part = {}

--- Adds an op to a kernel's `ops`.
---@param whole Kernel
---@param kind string
---@param inputs string[]
---@param params Argument[]
---@return Op
function part.new_op(whole, kind, inputs, params)
  local parent = whole.op
  local name = ("%s_%s_part%d"):format(parent.name, whole.suffix, #whole.ops + 1)
  local op = { name = name, kind = kind, whole = parent, inputs = inputs, params = params }
  op.spec, op.optional, op.kernels, op.doc = {}, parent.optional, {}, ""
  op.place, op.root, op.family, op.keywords = parent.place, parent.root, parent.family, {}
  whole.ops[#whole.ops + 1] = setmetatable(op, Op.meta)
  return op
end

---@param whole Kernel
---@param op Op
---@param kernel table
---@return Kernel
function part.add_kernel(whole, op, kernel)
  kernel.op, kernel.suffix, kernel.roots =
    op, whole.suffix .. ("_again"):rep(#op.kernels), kernel.roots or {}
  kernel.title = ("part %d of %s"):format(#whole.ops, whole.title)
  op.kernels[#op.kernels + 1] = kernel
  return kernel
end

return part
