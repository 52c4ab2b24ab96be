-- Makes ops of a composite op's parts, and of the epilogues by which products do others' work.
local Cut = require "composite.cut"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local attention = require "kinds.attention"
local constants = require "constants"
local find_cliff = require "indexed.cliffs"
local formula = require "indexed.formula"
local indexed = require "kinds.indexed"
local invariants = require "indexed.invariants"
local pairwise = require "kinds.pairwise"
local part_ops = require "kinds.part"
local rows = require "ir.rows"
local stages = require "lower.stages"
local types = require "ir.types"

local f32, i32, i64 = types.named.f32, types.named.i32, types.named.i64
local new_op, add_kernel = part_ops.new_op, part_ops.add_kernel

---@class OpPart
---@field op Op?
---@field inputs Shaped[]?
---@field fused Access? the sums of the part before it, which can do its work in an epilogue
---@field epilogue Op? nil if that work is no more than storing them
---@field sources integer[]? as in a `wick_part`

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
  for _, access in ipairs(product:needed_accesses()) do
    has_bytes = has_bytes and access.node.type.bits == 8
  end
  return result == sums
    or (result == f32 or is_half(result)) and (sums == f32 or sums == i32 and has_bytes)
end

--- Moves each product that only one part reads to just before it.
---@param cut Cut
function parts.fuse(cut)
  local reads = {}
  for _, part in ipairs(cut.parts) do
    for _, access in ipairs(part.form:needed_accesses()) do
      reads[access.operand] = (reads[access.operand] or 0) + 1
    end
  end
  for i, part in ipairs(cut.parts) do
    for _, access in ipairs((part.is_update or part.viewed) and {} or Cut.whole_sums(part.form)) do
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

--- The element that an update adds to.
---@param part OpPart
---@return Access
local function updated_by(part) return part.form.access_of[part.form.result.args[1]] end

--- The operands that a part reads, in the op's own order. Its first is never left out.
---@param whole Kernel
---@param part OpPart
---@return Shaped[]
local function inputs_of(whole, part)
  local inputs, ranks, form = {}, {}, part.form
  if part.is_update then ranks[updated_by(part).operand] = 0 end
  local function rank_of(operand)
    local own = operand.position or operand.like and operand.like.position or 0
    own = operand.held and Op.MAX_OPERANDS or own -- a tile's scores are the rows of its products
    return own + (operand.number or 0) / 1000 + (whole.op.optional[operand.name] and 100 or 0)
  end
  for _, access in ipairs(form:needed_accesses()) do
    inputs[#inputs + 1] = not ranks[access.operand] and access.operand or nil
    ranks[access.operand] = rank_of(access.operand)
  end
  table.sort(inputs, function(a, b) return ranks[a] < ranks[b] end)
  local first = part.is_update and part.target
    or inputs[1] and whole.op.optional[inputs[1].name] and whole.form.operands[1]
  if first then table.insert(inputs, 1, first) end
  return inputs
end

--- A part's form, with its operands numbered as those of an op of its own.
---@param part OpPart
---@param result Node
---@return Form
local function numbered(part, result)
  local source, own = part.form, {}
  local form = { operands = {}, accesses = {}, access_of = {}, checks = {}, is_part = true }
  setmetatable(form, { __index = source })
  if not part.roles then
    Form.limit("operands", #part.inputs + 1, "inputs and outputs in each of its parts")
  end
  for i, x in ipairs(part.inputs) do
    own[x] =
      { name = x.name, position = i, slots = x.slots, dtype = x.dtype, stretches = x.stretches }
    form.operands[i] = own[x]
  end
  local slots = part.is_update and part.target.slots or form.loops
  local out = { name = part.target.name, position = #part.inputs + 1, slots = slots }
  out.dtype = result.type
  for i, access in ipairs(source:needed_accesses()) do
    form.accesses[i] = setmetatable({ operand = own[access.operand] or out }, { __index = access })
    form.access_of[access.node] = form.accesses[i]
  end
  form.operands[out.position], form.result, form.results = out, result, { result }
  if part.is_update then
    form.updated, form.destination = form.operands[1], form.access_of[updated_by(part).node]
    form.wide = form:widened()
  else
    form.destination =
      form:add_access({ operand = out, subscripts = Form.at(form.loops) }, result.type)
  end
  return form
end

--- Gives a kernel a parameter for each of the op's, and each value, that its graph reads.
---@param whole Kernel
---@param part OpPart
---@param kernel table
---@param params Argument[]
---@param node Node
---@return Node?
local function bind(whole, part, kernel, params, node)
  local leaf = node.is_word and node.args[1] or node
  if leaf.op ~= "param" or leaf.attr == rows.length_positions[leaf.type.name] then return nil end
  local place, position = Form.place_read(leaf), #params + 1
  local kind = not place and whole.op.params[leaf.attr].kind or "number"
  params[position] =
    { name = "p" .. position, role = "param", kind = kind, default = 0, position = position }
  kernel.params[position], part.sources[position] = node.type, place or ~(leaf.attr - 1)
  return P.param(node.graph, node.type, position)
end

---@param params Argument[]
---@param dtypes Type[]
---@param name string
---@param kind string
local function add_param(params, dtypes, name, kind)
  params[#params + 1] = { name = name, role = "param", kind = kind, position = #params + 1 }
  dtypes[#params] = kind == "list" and i64 or types.named.bool
end

--- The map that does a fused part's work. Its inputs are the sums, and then the part's other
--- accesses. It has f32 for every half, if the product converts those.
---@param whole Kernel
---@param part OpPart
local function add_epilogue(whole, part)
  local nest, root, sums = part.op.kernels[1].nest, part.form.result, part.fused.node
  local widens, graph = root.type == f32 or is_half(root.type), root.graph
  root = widens
      and (root.op == "convert" and root.args[1].type == f32 and root.args[1] or P.convert(
        root,
        f32
      ))
    or root
  if root == sums then return end
  local kernel, given, names, params =
    { inputs = {}, params = {}, output_names = { "out" } }, {}, {}, {}
  local function add_input(node)
    local t = widens and is_half(node.type) and f32 or node.type
    kernel.inputs[#names + 1], names[#names + 1] = t, "x" .. #names
    given[node] = P.operand(graph, t, #names)
  end
  add_input(sums)
  for i, access in ipairs(nest.accesses) do
    if i > 1 and access.node ~= sums then add_input(access.node) end
  end
  local rewrite
  rewrite = Graph.rewriter(function(node)
    local from = node.op == "convert" and given[node.args[1]]
    if from or given[node] then return P.convert(from or given[node], node.type) end
    local narrowed = invariants.narrowed(part.form, node)
    if not narrowed then return bind(whole, part, kernel, params, node) end
    return Graph.rewriter(function(own) return bind(whole, part, kernel, params, own) end)(narrowed)
  end)
  kernel.roots, kernel.outputs = { rewrite(root) }, { root.type }
  if #names >= Op.MAX_OPERANDS - 1 or #params > constants.WICK_MAX_PARAMS then
    part.fused, part.sources = nil, {}
    return
  end
  part.epilogue = new_op(whole, "map", names, params)
  add_kernel(whole, part.epilogue, kernel)
end

--- The dtypes that a part must be able to give: its own, and that of any part that is fused to it.
---@param part OpPart
---@param next_part OpPart?
---@return Type[]
local function results_of(part, next_part)
  local own, fused = part.form.result.type, next_part and next_part.fused and next_part.target.dtype
  return { own, fused ~= own and fused or nil }
end

---@param part OpPart
---@return string[] names, Type[] dtypes
local function describe_inputs(part)
  local names, dtypes = {}, {}
  for i, operand in ipairs(part.inputs) do
    names[i], dtypes[i] = operand.name, operand.dtype
  end
  return names, dtypes
end

---@param whole Kernel
---@param part OpPart
local function add_rows(whole, part)
  local viewed, params, names, dtypes = assert(part.viewed), {}, describe_inputs(part)
  local kernel =
    { inputs = dtypes, outputs = { part.target.dtype }, params = {}, output_names = { "out" } }
  local root = Graph.rewriter(function(node) return bind(whole, part, kernel, params, node) end)(
    viewed.root
  )
  kernel.roots = { P.convert(root, part.target.dtype) }
  add_param(params, kernel.params, "axis", "list")
  add_param(params, kernel.params, "keepdims", "flag")
  Form.limit("params", #params, "parameters and sizes in a fold")
  params[#params].default = 1
  local labels = { table.unpack(names) }
  for i in ipairs(names) do -- so that equal folds have equal code
    names[i] = "x" .. i
  end
  if stages.are_needed(kernel.roots) then stages.declare(whole, kernel, params) end
  part.op = new_op(whole, "fold", names, params)
  part.op.planner = kernel.stages and "stages"
  part.op.labels, labels[#labels + 1] = labels, part.target.name
  part.op.spec.needs_elements = viewed.needs_elements
  add_kernel(whole, part.op, kernel)
end

--- It has no code, as the library's microkernels serve every product.
---@param whole Kernel
---@param part OpPart
---@param next_part OpPart?
local function add_linear(whole, part, next_part)
  local params, param_dtypes, names, dtypes = {}, {}, describe_inputs(part)
  for i, param in ipairs(whole.op.params) do
    if param.kind == "precision" then
      add_param(params, param_dtypes, param.name, param.kind)
      part.sources[#params] = ~(i - 1)
    end
  end
  add_param(params, param_dtypes, "epilogue", "epilogue")
  names[3], dtypes[3] = names[3] or "bias", dtypes[3] or part.form.result.type
  part.op = new_op(whole, "planned", names, params)
  part.op.planner, part.op.weights = part.viewed.planner, 1 << 1
  part.op.optional, part.op.spec.quantized = { [names[3]] = true }, { operand = names[2] }
  for _, t in ipairs(results_of(part, next_part)) do
    local kernel = { inputs = dtypes, outputs = { t }, params = param_dtypes }
    add_kernel(whole, part.op, kernel).output_names = { part.target.name }
  end
end

---@param whole Kernel
---@param part OpPart
---@param next_part OpPart?
local function add_nest(whole, part, next_part)
  local params, param_dtypes = params_of(whole)
  local names, dtypes = describe_inputs(part)
  if part.is_product then add_param(params, param_dtypes, "epilogue", "epilogue") end
  part.op = new_op(whole, part.is_product and "tile" or "indexed", names, params)
  part.op.planner = part.is_update and "update" or nil
  part.op.weights = part.is_product and not whole.op.gradient and 1 << 1 or nil
  part.op.spec.quantized = part.decodes and { operand = names[1], planner = "dequantize" }
  for _, t in ipairs(results_of(part, next_part)) do
    local kernel = { inputs = dtypes, outputs = { t }, params = param_dtypes }
    kernel.form, kernel.output_names =
      numbered(part, P.convert(part.form.result, t)), { part.target.name }
    kernel.formula = part.is_product and formula.find(numbered(part, part.form.result)) or nil
    part.op.kind = part.is_pairwise and pairwise.adopt(kernel) or part.op.kind
    add_kernel(whole, part.op, kernel)
    for _, loop in ipairs(kernel.form.window) do
      kernel.is_only_tiled = kernel.is_only_tiled or loop.group ~= nil
    end
    indexed.divide(kernel)
  end
  if part.fused then add_epilogue(whole, part) end
end

---@param whole Kernel
---@param part OpPart
local function add_attention(whole, part)
  local params, param_dtypes = params_of(whole)
  local names, dtypes = describe_inputs(part)
  local t, form = part.form.result.type, numbered(part, part.form.result)
  local kernel = { inputs = dtypes, outputs = { t, part.lse and t }, params = param_dtypes }
  kernel.form, kernel.output_names = form, { part.target.name, part.lse and part.lse.name }
  part.op = new_op(whole, "attention", names, params)
  attention.adopt(add_kernel(whole, part.op, kernel), form, assert(part.roles))
end

--- Fills in a kernel's `ops`.
---@param whole Kernel
---@param cut Cut
function parts.declare(whole, cut)
  Form.limit("parts", #cut.parts, "parts")
  Form.limit("temporaries", #cut.temporaries, "tensors between its parts")
  Form.limit("params", #whole.op.params + 1, "parameters, if it has a sum of products in parts")
  for i, part in ipairs(cut.parts) do
    local viewed = part.viewed
    part.inputs, part.sources = viewed and {} or inputs_of(whole, part), {}
    for number, view in ipairs(viewed and viewed.views or {}) do
      part.inputs[number] = view.operand
    end
    local add = part.roles and add_attention
      or not viewed and add_nest
      or viewed.planner == "fold" and add_rows
      or add_linear
    add(whole, part, cut.parts[i + 1])
    local own = part.op.kernels[1]
    local has_tiles = part.is_product or part.roles or own.formula
    own.cliff = not (has_tiles or cut.most_rows) and find_cliff(own, part.form) or nil
    whole.cliff = whole.cliff or own.cliff
  end
end

return parts
