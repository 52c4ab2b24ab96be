-- Composite ops: indexed ops that are cut into parts, so that each sum of products reaches the tiles.
-- Their only code is their parts', which are ops too.
local Cut = require "composite.cut"
local Form = require "indexed.form"
local Op = require "language.op"
local diagnostic = require "language.diagnostic"
local find_chunks = require "composite.chunks"
local formula = require "indexed.formula"
local indexed = require "kinds.indexed"
local nests = require "indexed.nest"
local parts = require "composite.parts"
local rule = require "indexed.rule"

---@class Kernel
---@field cut Cut? of a composite op
---@field chunk Node? the value that is the length of a chunk
---@field ops Op[]? its parts, and their epilogues

local composite = { reference = indexed.reference }

---@param kernel Kernel
local function cut_up(kernel)
  local form, cut = kernel.form, Cut.of(kernel)
  parts.fuse(cut)
  kernel.cut, kernel.chunk = cut, find_chunks(cut)
  parts.declare(kernel, cut)
  rule.slots(form, form.loops)
  for _, temporary in ipairs(cut.temporaries) do
    Form.limit("slots", #temporary.slots, "axes in what it keeps between its parts")
    rule.slots(form, temporary.slots)
  end
end

---@param op Op
---@param kernels Kernel[]
---@return boolean
function composite.recognise(op, kernels)
  local must, gains = false, false
  for _, kernel in ipairs(kernels) do
    local has_several, has_product = Cut.judge(kernel.form)
    must, gains = must or has_several, gains or has_product and not formula.find(kernel.form)
  end
  local is_whole = kernels[1].form.updated and "an update" or op.spec.in_place and "an op in place"
  if is_whole and must then
    diagnostic.fail(
      is_whole .. " has one output and one window, and its folds and subscripts cannot use a fold",
      "work that out in an op of its own",
      op.place
    )
  end
  if is_whole or not (must or gains) then return false end
  for _, kernel in ipairs(kernels) do
    diagnostic.guard(function() cut_up(kernel) end, kernel.context, op.place)
  end
  op.kind = "composite"
  return true
end

--- A `wick_index_nest` with only what tells whether a call's operands cover the op's loops.
---@param form Form
---@return string
local function outline(form)
  local entries, seen = {}, {}
  for _, access in ipairs { form.destination, table.unpack(Cut.accesses(form)) } do
    local own = setmetatable({ type = access.node.type, loops = {}, indices = {} }, { __index = access })
    for slot in ipairs(access.subscripts) do
      own.loops[slot] = nests.stepping_loop(form, access, slot)
    end
    local entry = indexed.access_entry(own)
    entries[#entries + 1], seen[entry] = not seen[entry] and entry or nil, true
  end
  return ("static const wick_index_nest @ = {%s, %s, .updated = -1};\n"):format(
    rule.slots(form, form.loops),
    rule.array("wick_element_access", entries)
  )
end

---@type Emit
function composite.cpu(unit, kernel, symbol)
  if unit.target.bytes then return nil end
  unit:include("indexed.h")
  local text = ("WICK_KERNEL const struct wick_indexed_leaves @ = {.nest = &%s, .rule = &%s};\n"):format(
    unit:helper("outline", outline(kernel.form)),
    rule.emit(unit, kernel.form)
  )
  return { symbol = unit:define(symbol, text, kernel.title), table = "wick_indexed_leaves" }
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
  return ("{WICK_%s, %s, %d, %d, %d, {%s}}"):format(
    temporary.dtype.name:upper(),
    rule.slots(form, temporary.slots),
    (temporary.slab or 0) - 1,
    (temporary.chunked or 0) - 1,
    temporary.like and number_of(temporary.like) or 0,
    table.concat(like, ", ")
  )
end

--- A `wick_part`.
---@param build Build
---@param part Part
---@return string
local function part_entry(build, part)
  local tensors, slots, sources = {}, {}, { 0 }
  for i, operand in ipairs(table.move({ part.target }, 1, 1, #part.inputs + 1, { table.unpack(part.inputs) })) do
    tensors[i], slots[i] = number_of(operand), ((part.chunked_slots or {})[operand] or 0) - 1
  end
  table.move(part.sources or {}, 1, #(part.sources or {}), 1, sources)
  return ("{&%s_%s_op, {%s}, {%s}, %d, %s, %s, %s, {%s}}"):format(
    build.name,
    part.op.name,
    table.concat(tensors, ", "),
    table.concat(slots, ", "),
    part.slab or -1,
    part.chunked ~= nil,
    part.fused ~= nil,
    part.epilogue and ("&%s_%s_op"):format(build.name, part.epilogue.name) or "NULL",
    table.concat(sources, ", ")
  )
end

--- A `wick_composition` for each signature.
---@param _ Op
---@param kernels Kernel[]
---@param build Build
---@return string, integer
function composite.details(_, kernels, build)
  local entries = {}
  for i, kernel in ipairs(kernels) do
    local form, temporaries, own = kernel.form, {}, {}
    for number, temporary in ipairs(kernel.cut.temporaries) do
      temporaries[number] = temporary_entry(form, temporary)
    end
    for number, part in ipairs(kernel.cut.parts) do
      own[number] = part_entry(build, part)
    end
    entries[i] = ("{%s, %s, %d}"):format(
      rule.array("wick_temporary", temporaries),
      rule.array("wick_part", own),
      kernel.chunk and form:value(kernel.chunk) or -1
    )
  end
  return ("{(const wick_composition[]){%s}}"):format(table.concat(entries, ", ")), 0
end

composite.trace = indexed.trace

return composite
