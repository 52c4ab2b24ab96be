-- Drivers: built-in ops that are algorithms rather than formulas. Each has a planner in
-- kernels/drivers, around leaves that are generated for every target.
--
--   name = driver { dtypes, planner = "name", family = "index", header = "name.h",
--     function(x, ...) return x end, -- each argument's dtype to each output's; nothing to decline
--     leaves = function(x, ...) return { field = { an_op, dtype... } } end,
--     cuda = function(x, ...) return { "cuda/name.h", variants = {...}, field = { ... } } end }
--
-- On a CPU the leaves fill a `struct wick_NAME_leaves`, which `header` declares. On CUDA they are
-- members of a struct that the skeleton is instantiated with. A field may also be a dtype, an
-- integer, or a string of C; or { skeleton = "module", ... }, for a module of gen/ whose
-- `leaf(unit, field, symbol)` returns such a string. If `cuda` is itself a string, it names a
-- wick_cuda_code that the library has anyway.
-- Several planners may take one struct, whose NAME `shares` then gives. `cuda` may also return a
-- map leaf, { an_op, dtype... }, which is then the whole kernel.
local Op = require "language.op"
local Writer = require "emit.writer"
local diagnostic = require "language.diagnostic"
local kinds = require "kinds.kinds"
local trace = require "language.trace"
local types = require "ir.types"

local driver = { shares_cuda = true }

local fields = {
  planner = "string",
  family = "string",
  header = "string",
  shares = "string",
  optional = "table",
  takes_more = "boolean",
  leaves = "function",
  cuda = "function or string",
}

---@param spec table
---@return Op
function driver.declare(spec)
  local op = Op.declare("driver", fields, spec)
  if not op.place.source.is_builtin then
    diagnostic.fail("only a built-in op can be a driver, as its planner is part of the library")
  end
  op.planner, op.family, op.takes_more = spec.planner, spec.family, spec.takes_more
  return op
end

---@param op Op
---@param choice Type[]
---@return Kernel?
local function signature(op, choice)
  local kernel = { op = op, inputs = {}, params = {}, arguments = {}, roots = {} }
  for i, argument in ipairs(op.arguments) do
    local dtype = choice[argument.variable]
    kernel.arguments[i] = dtype
    if argument.role == "input" then
      kernel.inputs[argument.position] = dtype
    else
      kernel.params[argument.position] = argument.role == "param"
          and dtype.is_float
          and dtype.compute
        or dtype
    end
  end
  kernel.outputs = { op.definition(table.unpack(kernel.arguments)) }
  if not kernel.outputs[1] then return nil end
  kernel.output_names = trace.output_names(op, #kernel.outputs)
  return kernel
end

---@param op Op
---@return Kernel[]
function driver.trace(op) return trace.mark_requested(op, trace.each_choice(op, signature)) end

---@type table<Op, table<string, Kernel>> each leaf's kernels, by their dtypes
local traced = {}

--- The kernel of a leaf op for a dtype, and for one more for each further list that it varies over.
---@param leaf table the op, then the dtypes
---@return Kernel
function driver.leaf_kernel(leaf)
  local op, names = leaf[1], {}
  for i = 2, #leaf do
    names[i - 1] = leaf[i].name
  end
  if not traced[op] then
    op.name, traced[op] = op.name or "leaf", {}
    op.is_left_out = false -- the driver needs it, whatever a selective build keeps
    for _, kernel in ipairs(kinds.of(op).trace(op)) do
      traced[op][kernel.suffix] = kernel
    end
  end
  local suffix = table.concat(names, "_")
  return traced[op][suffix]
    or diagnostic.fail("the leaf has no kernel for " .. suffix, nil, op.place)
end

---@param unit Unit
---@param leaf table
---@param symbol string
---@return Emitted
local function emit_leaf(unit, leaf, symbol)
  local own = { title = false }
  return (
    assert(kinds.emit(unit, setmetatable(own, { __index = driver.leaf_kernel(leaf) }), symbol))
  )
end

--- Emits what a table of leaves needs, and gives each field's name and value, in order of name.
---@param unit Unit
---@param leaves table<string, any>
---@param symbol string
---@return { name: string, value: any, is_type: boolean? }[]
local function members(unit, leaves, symbol)
  local list = {}
  for name, value in pairs(leaves) do
    list[#list + 1] = type(name) == "string"
        and name ~= "variants"
        and { name = name, value = value }
      or nil
  end
  table.sort(list, function(a, b) return a.name < b.name end)
  for _, member in ipairs(list) do
    local value, own = member.value, symbol .. "_" .. member.name
    member.is_type = type(value) == "table"
    if types.is_type(value) then
      member.value = unit.target.is_cpu and "WICK_" .. value.name:upper() or value.c
    elseif type(value) == "table" and value.skeleton then
      member.value = require(value.skeleton).leaf(unit, value, own)
    elseif type(value) == "table" then
      local emitted = emit_leaf(unit, value, own)
      member.value = (emitted.table and "&" or "") .. emitted.symbol
    end
  end
  return list
end

---@type Emit
function driver.cpu(unit, kernel, symbol)
  local spec, out = kernel.op.spec, Writer.new()
  local tag = ("wick_%s_leaves"):format(spec.shares or spec.planner)
  unit:include(spec.header)
  out:line("WICK_KERNEL const struct %s @ = {", tag)
  for _, member in ipairs(members(unit, spec.leaves(table.unpack(kernel.arguments)), symbol)) do
    out:line(".%s = %s,", member.name, member.value)
  end
  out:line("};")
  return { symbol = unit:define(symbol, out:text(), kernel.title), table = tag }
end

---@type Emit
function driver.cuda(unit, kernel, symbol)
  local cuda = kernel.op.spec.cuda
  if type(cuda) ~= "function" then return cuda and { symbol = cuda } end
  local leaves, out = cuda(table.unpack(kernel.arguments)), Writer.new()
  if Op.is(leaves[1]) then return emit_leaf(unit, leaves, symbol) end
  unit:include(leaves[1])
  out:line("struct @ {")
  for _, member in ipairs(members(unit, leaves, symbol)) do
    out:line(
      member.is_type and "using %s = %s;" or "static constexpr auto %s = %s;",
      member.name,
      member.value
    )
  end
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = leaves[1],
    variants = leaves.variants,
  }
end

return driver
