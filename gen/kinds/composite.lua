-- Composite ops: indexed ops that are cut into parts, so that each product reaches the tiles.
-- Their only code is their parts', which are ops too.
local Cut = require "composite.cut"
local Form = require "indexed.form"
local Op = require "language.op"
local backward = require "kinds.backward"
local diagnostic = require "language.diagnostic"
local find_chunks = require "composite.chunks"
local formula = require "indexed.formula"
local indexed = require "kinds.indexed"
local multiply = require "composite.multiply"
local pairwise = require "kinds.pairwise"
local parts = require "composite.parts"
local rule = require "indexed.rule"
local tiles = require "composite.tiles"
local types = require "ir.types"

---@class Kernel
---@field cut Cut? of a composite op
---@field few_rows Cut? another, for calls with few rows
---@field ops Op[]? its parts, and their epilogues

local composite = { reference = indexed.reference }

--- A bit for each input that only products read, and as their weight. It may then be packed.
---@param cut Cut
---@return integer
local function find_weights(cut)
  local multiplied, read = 0, 0
  for _, part in ipairs(cut.parts) do
    for _, access in ipairs(part.form:needed_accesses()) do
      local x = access.operand
      local bit = x.position and 1 << x.position - 1 or 0
      local is_weight = (part.caches or { [part.inputs[2] or 0] = part.op.weights })[x]
      multiplied, read = multiplied | bit, read | ((is_weight or x.decoded) and 0 or bit)
    end
  end
  return multiplied & ~read
end

--- Decodes each input that is declared quantized, for any part but a product that takes it whole.
---@param kernel Kernel
---@param cut Cut
local function add_decoders(kernel, cut)
  local op = kernel.op
  for _, x in ipairs(kernel.form.operands) do
    local is_read = false
    for _, part in ipairs(op.quantized[x.name] and cut.parts or {}) do
      local weight = part.is_product and part.viewed and part.viewed.views[2].operand
      for _, access in ipairs(part.form:needed_accesses()) do
        is_read = is_read or access.operand == x and x ~= weight and not (part.caches or {})[x]
      end
    end
    if is_read and x.dtype == types.named.f32 then
      local form = Form.beside(kernel.form, x.slots)
      form.result = form:read_at(x, Form.at(form.loops)).node
      form.results = { form.result }
      x.decoded = cut:new_temporary("decoded " .. x.name, x.slots, x.dtype, form, x)
      table.insert(cut.parts, 1, { form = form, target = x.decoded, decodes = true })
      x.decoded.writers[1] = cut.parts[1]
    end
  end
end

--- Makes ops of a cut's parts, and gives every size that they need a place among the values.
---@param kernel Kernel
---@param cut Cut
local function declare(kernel, cut)
  local form = kernel.form
  parts.declare(kernel, cut)
  rule.slots(form, form.loops)
  for _, x in ipairs(Form.joined(cut.temporaries, cut.outputs, form.operands)) do
    Form.limit("slots", #x.slots, "axes in what it keeps between its parts")
    rule.slots(form, x.slots)
  end
  for _, part in ipairs(cut.parts) do
    for _, view in ipairs(part.viewed and part.viewed.views or {}) do
      rule.slots(form, view.space)
    end
  end
end

--- An op with a computed weight is cut a second time, for a few rows.
---@param kernel Kernel
local function cut_up(kernel)
  local cut = Cut.of(kernel)
  parts.fuse(cut)
  kernel.cut, kernel.ops, cut.chunk = cut, {}, find_chunks(cut)
  kernel.cliff = cut.cliff
  add_decoders(kernel, cut)
  declare(kernel, cut)
  local takes_blocks = not kernel.op.gradient or next(kernel.op.quantized)
  kernel.op.weights = kernel.op.weights | (takes_blocks and find_weights(cut) or 0)
  local few = cut.chunk and not next(kernel.op.quantized) and Cut.of(kernel, multiply.FEW_ROWS + 1)
  if few and few.most_rows > 0 and few.most_rows <= multiply.FEW_ROWS then
    parts.fuse(few)
    declare(kernel, few)
    kernel.few_rows = few
  end
  for _, op in ipairs(kernel.ops) do
    for _, own in ipairs(op.kernels) do
      indexed.settle(own)
    end
  end
end

---@param op Op
---@param kernels Kernel[]
---@return boolean
function composite.recognise(op, kernels)
  local must, gains = next(op.quantized) ~= nil or #op.inputs >= Form.limits.operands, false
  for _, kernel in ipairs(kernels) do
    local has_several, has_product = Cut.judge(kernel.form)
    must, gains =
      must or has_several,
      gains or has_product and not (formula.find(kernel.form) or pairwise.adopt(
        setmetatable({}, { __index = kernel })
      ))
  end
  local is_whole = kernels[1].form.updated and "an update" or op.spec.in_place and "an op in place"
  if is_whole and must then
    diagnostic.fail(
      is_whole .. " must be one loop nest",
      "it cannot have several outputs or windows, nested folds, a fold in a subscript, calls on "
        .. "tensors or over 7 inputs; work those out in an op of their own",
      op.place
    )
  end
  if is_whole or not (must or gains) then return false end
  op.weights = 0
  for _, kernel in ipairs(kernels) do
    diagnostic.guard(function() return cut_up(kernel) end, kernel.context, op.place)
  end
  op.kind = "composite"
  return true
end

---@type Emit
function composite.cpu(unit, kernel, symbol)
  return not unit.target.bytes and indexed.outline(unit, kernel, symbol) or nil
end

--- A tensor's number: the op's own operands come first.
---@param operand Shaped|Temporary
---@return integer
local function number_of(operand)
  return (operand.number and Op.MAX_OPERANDS + operand.number or operand.position) - 1
end

--- A `wick_temporary`.
---@param form Form
---@param temporary Temporary
---@return string
local function temporary_entry(form, temporary)
  local like = { 0 }
  for slot in ipairs(temporary.slots) do
    like[slot] = (temporary.like_slots[slot] or 0) - 1
  end
  return ("{WICK_%s, %s, %d, %d, %s, %d, {%s}, %s, %s}"):format(
    temporary.dtype.name:upper(),
    rule.slots(form, temporary.slots),
    (temporary.slab or 0) - 1,
    (temporary.chunked or 0) - 1,
    temporary.has_lanes or false,
    temporary.like and number_of(temporary.like) or 0,
    table.concat(like, ", "),
    temporary.is_tiled or false,
    tiles.slice_entry(temporary, number_of)
  )
end

--- Some integers from 1, as an array of those from 0.
---@param list integer[]
---@return string
local function from_zero(list)
  local entries = { 0 }
  for i, number in ipairs(list) do
    entries[i] = number - 1
  end
  return "{" .. table.concat(entries, ", ") .. "}"
end

--- The `wick_part_view` of each operand, and the slots that are folded.
---@param part OpPart
---@return string
local function view_entries(part)
  if not part.viewed then return "NULL, 0" end
  local entries = {}
  for i = 1, #part.op.inputs + 1 do
    local view = i > #part.op.inputs and part.viewed.out
      or part.viewed.views[i]
      or { space = {}, places = {} }
    entries[i] = ("{%s, %s, %s}"):format(
      rule.slots(part.form, view.space),
      from_zero(view.places),
      view.stretches or false
    )
  end
  return ("(const wick_part_view[]){%s}, %d"):format(
    table.concat(entries, ", "),
    part.viewed.folded or 0
  )
end

--- A `wick_part`.
---@param build Build
---@param part OpPart
---@return string
local function part_entry(build, part)
  local tensors, slots, inputs = {}, {}, #part.op.inputs
  for i = 1, inputs + (part.lse and 2 or 1) do
    local x = ({ part.target, part.lse })[i - inputs] or part.inputs[i]
    local is_whole = part.decodes or part.is_product and part.viewed and i == 2
    tensors[i] = x and number_of(not is_whole and x.decoded or x) or -1
    slots[i] = ((part.chunked_slots or {})[x or 0] or 0) - 1
  end
  return ("{&%s_%s_op, {%s}, {%s}, %d, %s, %s, %s, %s, %s, %s, %d, {%s}}"):format(
    build.name,
    part.op.name,
    table.concat(tensors, ", "),
    table.concat(slots, ", "),
    part.slab or -1,
    part.chunked ~= nil,
    part.is_copy or false,
    part.decodes or false,
    view_entries(part),
    part.fused ~= nil,
    part.epilogue and ("&%s_%s_op"):format(build.name, part.epilogue.name) or "NULL",
    #part.sources,
    table.concat({ part.sources[1] or 0, table.unpack(part.sources, 2) }, ", ")
  )
end

--- A `wick_composition`.
---@param build Build
---@param cut Cut
---@param few Cut?
---@return string
local function composition(build, cut, few)
  local form, temporaries, own, outputs, tilings = cut.whole, {}, {}, {}, {}
  for number, tiling in ipairs(cut.tilings) do
    tilings[number] = tiles.entry(form, tiling)
  end
  for number, temporary in ipairs(cut.temporaries) do
    temporaries[number] = temporary_entry(form, temporary)
  end
  for number, part in ipairs(cut.parts) do
    own[number] = part_entry(build, part)
  end
  for number, x in ipairs(cut.outputs) do
    outputs[number] = rule.slots(form, x.slots)
  end
  return ("{(const wick_slots[]){%s}, %s, %s, %s, %d, %d, %s}"):format(
    table.concat(outputs, ", "),
    rule.array("wick_temporary", temporaries),
    rule.array("wick_part", own),
    rule.array("wick_tiling", tilings),
    cut.chunk and form:value(cut.chunk) or -1,
    few and few.most_rows or 0,
    few and "&(const wick_composition)" .. composition(build, few) or "NULL"
  )
end

---@param op Op
---@param kernels Kernel[]
---@param build Build
---@return string, integer
function composite.details(op, kernels, build)
  local entries = {}
  for i, kernel in ipairs(kernels) do
    entries[i] = composition(build, kernel.cut, kernel.few_rows)
  end
  local gradient = op.gradient and backward.details(op) or "{.results = 0}"
  return ("{%s, (const wick_composition[]){%s}}"):format(gradient, table.concat(entries, ", ")), 0
end

composite.trace = indexed.trace

return composite
