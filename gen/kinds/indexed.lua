-- Indexed ops: a rule for the output's shape, and each element as a function of its indices.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local count_operations = require "ir.operations"
local diagnostic = require "language.diagnostic"
local lower = require "lower.lower"
local map = require "skeletons.map"
local nests = require "indexed.nest"
local rule = require "indexed.rule"
local scalar = require "indexed.scalar"
local trace = require "language.trace"
local trace_choice = require "indexed.trace"
local types = require "ir.types"
local vector = require "indexed.vector"

---@class Kernel
---@field form Form of an indexed op
---@field nest Nest
---@field wide (Kernel|false)? for the form of that name

local indexed = { reference = require "skeletons.definition_indexed" }

--- Modules whose `recognise(op, kernels)` may give a traced op a kind with faster kernels.
local recognisers = { "kinds.tile" }

local fields = { family = "string", optional = "table", in_place = "string" }

---@param spec table
---@return Op
function indexed.declare(spec)
  local op = Op.declare("indexed", fields, spec)
  op.family = spec.family or "indexed"
  return op
end

--- The input that the output may be: the one that it updates, or one that the op names, and reads
--- only within the row that it is writing.
---@param kernel Kernel
---@return Shaped?
local function overwritten(kernel)
  local form, name, found = kernel.form, kernel.op.spec.in_place, nil
  for _, access in ipairs(kernel.nest.accesses) do
    local operand = access.operand
    if operand == form.updated then return nil end
    local stays = #operand.slots == #form.loops and not access.is_index and not form.updated
    stays = stays and #form.loops > 0
    for slot = 1, #form.loops - 1 do
      stays = stays and access.loops[slot] == form.loops[slot]
    end
    if operand.name == name then
      found = found ~= false and stays and form.loops[#form.loops].index and operand or false
    end
  end
  if name and not found then
    diagnostic.fail(
      ("in_place names '%s', but a row of the output must read only that input's same row"):format(
        name
      ),
      nil,
      kernel.op.place
    )
  end
  return form.updated or found or nil
end

---@param op Op
---@return Kernel[]
function indexed.trace(op)
  local kernels = trace.each_choice(op, function(_, choice)
    local kernel = trace_choice(op, choice)
    if not kernel then return nil end
    kernel.nest = nests.of(kernel.form)
    kernel.nest.overwritten = overwritten(kernel)
    for _, slots in ipairs { kernel.form.loops, kernel.form.operands[#op.inputs + 1].slots } do
      rule.slots(kernel.form, slots)
    end
    rule.taps(kernel.nest)
    if kernel.form.wide then
      local own = { form = kernel.form.wide, nest = nests.of(kernel.form.wide), wide = false }
      own.nest.overwritten = kernel.nest.overwritten
      kernel.wide = setmetatable(own, { __index = kernel })
    end
    return kernel
  end)
  if #kernels == 0 then
    diagnostic.fail(op.name .. " returns nothing", "return its shape and its element", op.place)
  end
  for _, name in ipairs(recognisers) do
    require(name).recognise(op, kernels)
  end
  return kernels
end

--- A `wick_element_access`.
---@param access NestAccess
---@return string
local function access_entry(access)
  local loops, chosen, computed = { 0 }, -1, 0
  for slot in ipairs(access.subscripts) do
    loops[slot] = access.loops[slot] and access.loops[slot].position - 1 or -1
    if access.indices[slot] then
      computed = computed + 1
      chosen = computed == 1 and access.indices[slot].rate & Form.DATA ~= 0 and slot - 1 or -1
    end
  end
  return ("{%d, %d, %s, %s, %s, %d, {%s}}"):format(
    access.operand.position - 1,
    access.type.bytes,
    access.padding ~= nil,
    access.is_cropped or false,
    access.is_index or false,
    chosen,
    table.concat(loops, ", ")
  )
end

--- A `wick_row_load`.
---@param load Load
---@return string
local function load_entry(load)
  return ("{%d, %d, %d, %s, %s, %s}"):format(
    load.access and load.access.number or -1,
    load.leaf.type.bytes,
    load.slot and load.slot - 1 or -1,
    load.is_tabulated,
    load.is_in_window,
    load.can_splat
  )
end

--- Defines a `wick_index_nest`.
---@param unit Unit
---@param nest Nest
---@return string
local function describe(unit, nest)
  local form, accesses, loads, out = nest.form, {}, {}, Writer.new()
  for i, access in ipairs(nest.accesses) do
    accesses[i] = access_entry(access)
  end
  for i, load in ipairs(nest.loads) do
    loads[i] = load_entry(load)
  end
  out:line("static const wick_index_nest @ = {")
  out:line("%s,", rule.slots(form, form.loops))
  out:line("%s,", rule.array("wick_element_access", accesses))
  out:line("%s,", rule.array("wick_row_load", loads))
  out:line(".counted = 0x%x,", (nest.counted & Form.LOOPS) >> 1)
  out:line(".along = %d,", nest.along and nest.along.position - 1 or -1)
  out:line(".taps = %d,", rule.taps(nest))
  out:line(".updated = %d,", form.updated and form.updated.position - 1 or -1)
  out:line(".overwritten = %d,", nest.overwritten and nest.overwritten.position - 1 or -1)
  out:line(".is_copy = %s,", nest.is_copy)
  out:line(".points = %s,", scalar.points(unit, nest))
  out:line(".locate = %s,", scalar.locate(unit, nest))
  out:line(".paddings = %s,", scalar.paddings(unit, nest))
  out:line("};")
  return unit:helper("nest", out:text())
end

--- The map that converts one type to another; or, for one type, that copies its bits.
---@param from Type
---@param to Type
---@return table as much of a Kernel as a map's skeleton reads
local function conversion(from, to)
  if from == to then
    from = types.integer(from.bits)
    to = from
  end
  local x = P.operand(Graph.new(), from, 1)
  return { op = { inputs = { "x" } }, output_names = { "out" }, roots = { P.convert(x, to) } }
end

--- Like any `Emit`. A kind that recognises indexed ops may add a pointer to a table of its own.
---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@param special string?
---@return Emitted
function indexed.cpu(unit, kernel, symbol, special)
  local nest, members, cost = kernel.nest, {}, 16
  local operations
  local function set(name, value) members[#members + 1] = (".%s = %s"):format(name, value) end
  unit:include(unit.target.bytes and "shuffles.h" or "indexed.h")
  if unit.target.bytes then
    local body
    body, cost, operations = vector.body(unit, nest)
    set("body", body)
    set("shuffle", "wick_shuffle_rows")
  else
    operations = count_operations(nests.roots(nest.vector))
    set("nest", "&" .. describe(unit, nest))
    set("rule", "&" .. rule.emit(unit, kernel.form))
  end
  if kernel.form.updated then
    local stored, held = kernel.outputs[1], kernel.form.destination.node.type
    set("enter", map.emit(unit, conversion(stored, held), symbol .. "_enter").symbol)
    if held ~= stored then
      set("leave", map.emit(unit, conversion(held, stored), symbol .. "_leave").symbol)
    end
  end
  if special then set("special", special) end
  if kernel.wide then
    set("wide", "&" .. indexed.cpu(unit, kernel.wide, symbol .. "_wide").symbol)
  end
  local text = ("WICK_KERNEL const struct wick_indexed_leaves @ = {%s};\n"):format(
    table.concat(members, ", ")
  )
  return {
    symbol = unit:define(symbol, text, kernel.title),
    table = "wick_indexed_leaves",
    cost = cost,
    operations = operations,
  }
end

--- Writes a member function that converts the element at one address into another.
---@param unit Unit
---@param out Writer
---@param name string
---@param from Type
---@param to Type
local function cuda_conversion(unit, out, name, from, to)
  local block = Block.new(unit, out, 1)
  local root = lower(unit.target, conversion(from, to).roots)[1]
  out:line("WICK_INLINE void %s(uint64_t to, uint64_t from) {", name)
  for _, node in ipairs(Graph.order { root }) do
    if node.op == "operand" then
      block:declare(node, function() return ("*(const %s *)from"):format(node.type.c) end)
    end
  end
  block:emit { root }
  out:line("*(%s *)to = %s;", root.type.c, block:value(root))
  out:line("}")
end

--- Writes the struct that the CUDA skeleton is instantiated with, and gives its variants.
---@param unit Unit
---@param out Writer
---@param kernel Kernel
---@param name string
---@return string[]
local function cuda_struct(unit, out, kernel, name)
  local nest, variants = kernel.nest, { "elements" }
  local stored, held = kernel.outputs[1], kernel.form.destination.node.type
  out:line("struct %s {", name)
  out:line("enum { accesses = %d, loops = %d };", #nest.accesses, math.max(#kernel.form.loops, 1))
  out:line("using element = uint%d_t;", stored.bits)
  scalar.cuda_point(unit, out, nest)
  if kernel.form.updated then
    variants = { "updates", "entering", held ~= stored and "leaving" or nil }
    cuda_conversion(unit, out, "enter", stored, held)
    if held ~= stored then cuda_conversion(unit, out, "leave", held, stored) end
  elseif nest.overwritten then
    variants[2] = "whole_rows"
  end
  for _, variant in ipairs(kernel.wide and cuda_struct(unit, out, kernel.wide, "wide") or {}) do
    variants[#variants + 1] = "wide_" .. variant
  end
  out:line("};")
  return variants
end

---@type Emit
function indexed.cuda(unit, kernel, symbol)
  local out = Writer.new()
  unit:include("cuda/indexed.h")
  local variants = cuda_struct(unit, out, kernel, "@")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = "cuda/indexed.h",
    variants = variants,
  }
end

return indexed
