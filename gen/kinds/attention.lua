-- Attention: indexed ops that are a `softmax_over` of a product, and run on tiles of scores.
local Form = require "indexed.form"
local copy = require "indexed.copy"
local diagnostic = require "language.diagnostic"
local emit_cpu = require "attention.cpu"
local find_hooks = require "attention.inputs"
local indexed = require "kinds.indexed"
local outline = require "attention.outline"
local roles = require "attention.roles"
local rule = require "indexed.rule"
local softmax = require "attention.softmax"

---@class Kernel
---@field attention Attention?
---@field hooks Hooks?

local attention = { trace = indexed.trace, reference = indexed.reference, shares_cuda = true }

attention.cuda = require "attention.cuda"

--- The softmax that a form's result is, or that it rounds to a half.
---@param form Form
---@return WindowFold?
local function sole_softmax(form)
  local result = form.result
  local rounds = result.op == "convert" and result.type.is_float and result.type.bits == 16
  local fold = form.fold_of[rounds and result.args[1] or result]
  local is_whole = softmax.of(fold) and fold.total.type == result.type.compute
  return is_whole and (softmax.of(fold).value or not rounds) and fold or nil
end

--- Whether a tensor is the log-sum-exp of a form's softmax, and has its axes but the width.
---@param form Form
---@param found Roles
---@param x Shaped
---@return boolean
local function is_lse_of(form, found, x)
  local loops = {}
  for _, loop in ipairs(form.loops) do
    loops[#loops + 1] = loop ~= found.width and loop or nil
  end
  local fits = x.form and not x.form.rows and #x.slots == #loops
  for i, loop in ipairs(fits and loops or {}) do
    fits = fits and loop.extent == x.slots[i].extent and loop.group == x.slots[i].group
  end
  if not fits then return false end
  local total = copy.inline({ form = form, open = 0 }, x.form, Form.at(loops))(x.form.result)
  local own = softmax.of(form.fold_of[total]) or {}
  return own.score == found.score and own.sink == found.sink and own.length == found.length
    and not own.value
end

--- The form that gives all of an op's outputs, and its roles, if tiles need nothing else.
---@param whole Form
---@return Form?, Roles?
local function whole_softmax(whole)
  local first, second, third = table.unpack(whole.outputs or {})
  local source = first and first.form or whole
  if third or whole.results[2] or whole.updated or source.rows then return nil end
  if not source.result or not softmax.first(source, { source.result }) then return nil end
  local form = copy.extract(source, source.loops, source.result)
  local found = roles.find(form, sole_softmax(form))
  if not (found and roles.is_plain(form, found)) then return nil end
  for _, access in ipairs(form:needed_accesses()) do
    if access.operand.form then return nil end
  end
  if second and not (found.value and is_lse_of(form, found, second)) then return nil end
  form.operands = whole.operands
  form.destination = form:read_at(whole.operands[#whole.operands], Form.at(form.loops))
  return form, found
end

--- Gives a kernel what it needs to be of this kind.
---@param kernel Kernel
---@param form Form
---@param found Roles
function attention.adopt(kernel, form, found)
  kernel.attention = outline.of(form, found, #kernel.outputs == 2 or not found.value)
  kernel.hooks, kernel.op.weights = find_hooks(kernel.attention), 0
  for _, x in ipairs(form.operands) do
    rule.slots(form, x.slots)
  end
  for x, is_cache in pairs(roles.caches(form, found)) do
    kernel.op.weights = kernel.op.weights | (is_cache and 1 << x.position - 1 or 0)
  end
end

---@param op Op
---@param kernels Kernel[]
---@return boolean
function attention.recognise(op, kernels)
  local forms, all = {}, {}
  for i, kernel in ipairs(kernels) do
    forms[i], all[i] = whole_softmax(kernel.form)
    if not forms[i] or op.gradient or op.spec.in_place then return false end
    local caches = roles.caches(forms[i], assert(all[i]))
    for _, x in ipairs(kernel.form.operands) do
      if op.quantized[x.name] and not caches[x] then return false end
    end
  end
  for i, kernel in ipairs(kernels) do
    diagnostic.guard(function()
      roles.check_sizes(forms[i], all[i])
      return attention.adopt(kernel, forms[i], all[i])
    end, kernel.context, op.place)
  end
  op.kind = "attention"
  return true
end

---@type Emit
function attention.cpu(unit, kernel, symbol)
  local own = assert(kernel.attention)
  local leaves, notes = emit_cpu(unit, own, assert(kernel.hooks), symbol)
  local form = setmetatable({ checks = kernel.form.checks }, { __index = own.form })
  form.covers, form.extremes = kernel.form.covers, kernel.form.extremes
  local text = "WICK_KERNEL const struct wick_indexed_leaves @ = {.special = &%s};\n"
  local emitted = { table = "wick_indexed_leaves" }
  if unit.target.bytes then
    emitted.symbol = unit:define(symbol, text:format(leaves), kernel.title)
  else
    local outlined = setmetatable({ form = form }, { __index = kernel })
    emitted = indexed.outline(unit, outlined, symbol, "&" .. leaves)
  end
  emitted.lanewise = notes
  return emitted
end

return attention
