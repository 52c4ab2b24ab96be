-- Makes ops of a composite op's parts, and of the epilogues that let a product do the next one's work.
local Cut = require "composite.cut"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local constants = require "constants"
local formula = require "indexed.formula"
local indexed = require "kinds.indexed"
local types = require "ir.types"

local f32, i32, i64 = types.named.f32, types.named.i32, types.named.i64

---@class Part
---@field op Op
---@field inputs Shaped[]
---@field fused Access? the sums of the part before it, which can do its work in an epilogue
---@field epilogue Op? nil if that work is no more than storing them
---@field sources integer[]? of the epilogue's parameters: a value's place, or ~ a parameter's

local parts = {}

---@param t Type
---@return boolean?
local function is_half(t) return t.is_float and t.bits == 16 end

--- Whether a product can give a dtype, from sums that its epilogue gets as they are.
---@param product Form
---@param result Type
---@return boolean?
local function can_give(product, result)
  local sums, has_bytes = product.result.type, true
  for _, access in ipairs(Cut.accesses(product)) do
    has_bytes = has_bytes and access.node.type.bits == 8
  end
  return result == sums or (result == f32 or is_half(result)) and (sums == f32 or sums == i32 and has_bytes)
end

--- Moves each product that only one part reads to just before it.
---@param cut Cut
function parts.fuse(cut)
  local reads = {}
  for _, part in ipairs(cut.parts) do
    for _, access in ipairs(Cut.accesses(part.form)) do
      reads[access.operand] = (reads[access.operand] or 0) + 1
    end
  end
  for i, part in ipairs(cut.parts) do
    for _, access in ipairs(Cut.whole_sums(part.form)) do
      local writer = access.operand.writers[1]
      if reads[access.operand] == 1 and can_give(writer.form, part.target.dtype) then
        part.fused = access
      end
    end
    for before = 1, part.fused and i - 2 or 0 do
      if cut.parts[before].target == part.fused.operand then
        table.insert(cut.parts, i - 1, table.remove(cut.parts, before))
      end
    end
  end
end

---@param whole Kernel
---@param kind string
---@param inputs string[]
---@param params Argument[]
---@return Op
local function new_op(whole, kind, inputs, params)
  local parent = whole.op
  local name = ("%s_%s_part%d"):format(parent.name, whole.suffix, #whole.ops + 1)
  local op = { name = name, kind = kind, whole = parent, inputs = inputs, params = params }
  op.spec, op.optional, op.kernels, op.doc = {}, parent.optional, {}, ""
  op.place, op.root, op.family = parent.place, parent.root, parent.family
  whole.ops[#whole.ops + 1] = setmetatable(op, Op.meta)
  return op
end

---@param whole Kernel
---@param op Op
---@param kernel table
---@return Kernel
local function add_kernel(whole, op, kernel)
  kernel.op, kernel.suffix, kernel.roots = op, whole.suffix .. ("_again"):rep(#op.kernels), kernel.roots or {}
  kernel.title = ("part %d of %s"):format(#whole.ops, whole.title)
  op.kernels[#op.kernels + 1] = kernel
  return kernel
end

--- A part is given the op's numbers, and knows of its lists only by the values made from them.
---@param whole Kernel
---@return Argument[], Type[]
local function params_of(whole)
  local params, dtypes = {}, {}
  for i, param in ipairs(whole.op.params) do
    local is_kept = param.kind == "number" or param.kind == "flag" or param.kind == "precision"
    params[i] = is_kept and param or { name = param.name, kind = "list", position = i }
    dtypes[i] = is_kept and whole.params[i] or i64
  end
  return params, dtypes
end

--- The operands that a part reads, in the op's own order. Its first is never left out.
---@param whole Kernel
---@param form Form
---@return Shaped[]
local function inputs_of(whole, form)
  local inputs, ranks = {}, {}
  local function rank_of(operand)
    local own = operand.position or operand.like and operand.like.position or 0
    return own + (operand.number or 0) / 1000 + (whole.op.optional[operand.name] and 100 or 0)
  end
  for _, access in ipairs(Cut.accesses(form)) do
    inputs[#inputs + 1] = not ranks[access.operand] and access.operand or nil
    ranks[access.operand] = rank_of(access.operand)
  end
  table.sort(inputs, function(a, b) return ranks[a] < ranks[b] end)
  if inputs[1] and whole.op.optional[inputs[1].name] then table.insert(inputs, 1, whole.form.operands[1]) end
  return inputs
end

--- A part's form, with its operands numbered as those of an op of its own.
---@param part Part
---@param result Node
---@param name string of its output
---@return Form
local function numbered(part, result, name)
  local source, own = part.form, {}
  local form = setmetatable({ operands = {}, accesses = {}, access_of = {} }, { __index = source })
  Form.limit("operands", #part.inputs + 1, "inputs and outputs in each of its parts")
  for i, operand in ipairs(part.inputs) do
    own[operand] = { name = operand.name, position = i, slots = operand.slots, dtype = operand.dtype }
    form.operands[i] = own[operand]
  end
  for i, access in ipairs(Cut.accesses(source)) do
    form.accesses[i] = setmetatable({ operand = own[access.operand] }, { __index = access })
    form.access_of[access.node] = form.accesses[i]
  end
  local out, subscripts = { name = name, position = #part.inputs + 1, slots = form.loops }, {}
  for i, loop in ipairs(form.loops) do
    subscripts[i] = loop.index and { index = loop.index } or { loop = loop }
  end
  form.operands[out.position], form.result, form.results = out, result, { result }
  form.destination = form:add_access({ operand = out, subscripts = subscripts }, result.type)
  return form
end

--- The map that does a fused part's work. Its inputs are the sums, and then the part's other
--- accesses. It has f32 for every half, if the product converts those.
---@param whole Kernel
---@param part Part
local function add_epilogue(whole, part)
  local nest, root, sums = part.op.kernels[1].nest, part.form.result, part.fused.node
  local widens, graph = root.type == f32 or is_half(root.type), root.graph
  root = widens and (root.op == "convert" and root.args[1].type == f32 and root.args[1] or P.convert(root, f32)) or root
  if root == sums then return end
  local kernel, given, names, params = { inputs = {}, params = {}, output_names = { "out" } }, {}, {}, {}
  local function add_input(node)
    local t = widens and is_half(node.type) and f32 or node.type
    kernel.inputs[#names + 1], names[#names + 1] = t, "x" .. #names
    given[node] = P.operand(graph, t, #names)
  end
  add_input(sums)
  for i, access in ipairs(nest.accesses) do
    if i > 1 and access.node ~= sums then add_input(access.node) end
  end
  part.sources = {}
  local rewrite
  rewrite = Graph.rewriter(function(node)
    local from = node.op == "convert" and given[node.args[1]]
    if from or given[node] then return P.convert(from or given[node], node.type) end
    if node.op ~= "param" then return nil end
    local place, position = Form.place_read(node), #params + 1
    local kind = not place and whole.op.params[node.attr].kind or "number"
    params[position] = { name = "p" .. position, kind = kind, default = 0, position = position }
    kernel.params[position], part.sources[position] = node.type, place or ~(node.attr - 1)
    return P.param(graph, node.type, position)
  end)
  kernel.roots, kernel.outputs = { rewrite(root) }, { root.type }
  if #names >= Op.MAX_OPERANDS - 1 or #params > constants.WICK_MAX_PARAMS then
    part.fused, part.sources = nil, nil
    return
  end
  part.epilogue = new_op(whole, "map", names, params)
  add_kernel(whole, part.epilogue, kernel)
end

---@param whole Kernel
---@param part Part
---@param next_part Part?
local function add_op(whole, part, next_part)
  part.inputs = inputs_of(whole, part.form)
  local names, dtypes, params, param_dtypes = {}, {}, params_of(whole)
  for i, operand in ipairs(part.inputs) do
    names[i], dtypes[i] = operand.name, operand.dtype
  end
  if part.is_product then
    table.insert(params, { name = "epilogue", kind = "epilogue", position = #params + 1 })
    table.insert(param_dtypes, types.named.bool)
  end
  part.op = new_op(whole, part.is_product and "tile" or "indexed", names, params)
  local result = part.form.result
  local fused = next_part and next_part.fused and next_part.target.dtype
  for _, t in ipairs { result.type, fused ~= result.type and fused or nil } do
    local kernel = { inputs = dtypes, outputs = { t }, params = param_dtypes }
    kernel.form, kernel.output_names = numbered(part, P.convert(result, t), part.target.name), { part.target.name }
    kernel.formula = part.is_product and formula.find(numbered(part, result, part.target.name)) or nil
    indexed.prepare(add_kernel(whole, part.op, kernel))
  end
  if part.fused then add_epilogue(whole, part) end
end

--- Fills in a kernel's `ops`.
---@param whole Kernel
---@param cut Cut
function parts.declare(whole, cut)
  whole.ops = {}
  Form.limit("parts", math.max(#cut.parts, 2 * #cut.temporaries), "parts")
  Form.limit("params", #whole.op.params + 1, "parameters, if it has a sum of products in parts")
  for i, part in ipairs(cut.parts) do
    add_op(whole, part, cut.parts[i + 1])
  end
end

return parts
