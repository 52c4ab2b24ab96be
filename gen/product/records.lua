-- Microkernel records, as kernels/support/microkernel.h describes them. They belong to no op: every
-- sum of products, in any module, runs on those that the library has. A pairwise op has its own.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Vectors = require "product.vectors"
local Writer = require "emit.writer"
local constants = require "constants"
local dots = require "product.dots"
local map = require "skeletons.map"
local methods = require "product.methods"
local microkernel = require "product.microkernel"
local packers = require "product.packers"
local types = require "ir.types"
local window = require "product.window"

local records = {}

---@param target Target
---@param name string
---@return string
local function symbol(target, name) return ("wick_microkernel_%s_%s"):format(name, target.name) end

--- A record's `cost`. The portable target is taken to do half as much as a vector of 16 bytes.
---@param target Target
---@param record Record
---@return number
local function cost_of(target, record)
  local lanes = (target.bytes or 8) / record.accumulator.bytes
  return record.cycles / (2 * lanes * record.depth)
end

--- The target that has the records of an extension's sums.
---@param target Target
---@return Target
local function root_of(target) return target.base and root_of(target.base) or target end

---@param v Vectors
---@return string
local function addition(v)
  local graph, t = Graph.new(), v.type
  local kernel = {
    op = { inputs = { "a", "b" } },
    output_names = { "out" },
    roots = { P.operand(graph, t, 1) + P.operand(graph, t, 2) },
  }
  return map.emit(v.unit, kernel, ("wick_sums_add_%s_%s"):format(t.name, v.unit.target.name)).symbol
end

--- Emits a kernel for each count of rows, and returns the name of their list.
---@param unit Unit
---@param kind string
---@param most integer
---@param emit fun(rows: integer): string
---@return string
local function by_rows(unit, kind, most, emit)
  local names = {}
  for rows = 1, most do
    names[rows] = emit(rows)
  end
  local text = "static wick_%s_kernel *const @[] = {%s};\n"
  return unit:helper(kind, text:format(kind, table.concat(names, ", ")))
end

--- The kernels of one of a record's methods: the names of its `multiply`, and of any `dots`.
---@param v Vectors
---@param record Record
---@param method RecordMethod
---@return string, string?
local function multipliers(v, record, method)
  local function tiles(rows) return microkernel(v, record, method, rows) end
  local function dot(rows) return dots(v, record, method, rows) end
  return by_rows(v.unit, "micropanel", record.mr or constants.WICK_MR, tiles),
    record.has_dots and by_rows(v.unit, "dots", constants.WICK_DOT_ROWS, dot) or nil
end

---@param field string
---@param t Type
---@param name string
---@return string
local function entry(field, t, name)
  return (".%s[WICK_%s] = %s,"):format(field, t.name:upper(), name)
end

--- The initializers of a record's kernels.
---@param v Vectors
---@param record Record
---@return string[]
local function kernels_of(v, record)
  local unit, a, fields = v.unit, record.a, {}
  local is_plain = record.name == record.sums.name
  local function set(field, t, name)
    fields[#fields + 1] = entry(field, t, name)
    if t == record.sums and t.is_signed and t.is_integer then -- sums wrap, so signs are alike
      set(field, types.integer(t.bits), name)
    end
  end
  local stored = {}
  for _, method in ipairs(record.methods) do
    local tiles, dot = multipliers(v, record, method)
    set("multiply", method.b, tiles)
    if dot then set("dots", method.b, dot) end
    stored[method.b] = record.depth > 1 and method.b or nil
  end
  for _, t in ipairs { a, table.unpack(record.widens) } do
    set("widen", t, packers.conversion(unit, t, a, true))
    if is_plain then set("narrow", t, packers.conversion(unit, a, t, false)) end
  end
  if is_plain and a == types.named.i32 then -- the sums of bytes may become floats
    set("narrow", types.named.f32, packers.conversion(unit, a, types.named.f32, false))
  end
  if record.narrows then set("narrow", a, packers.conversion(unit, record.sums, a, false)) end
  for _, t in ipairs(record.packs) do
    set("pack", t, packers.panels(v, t, stored[t] or a, record.depth))
  end
  if record.careful then
    fields[#fields + 1] = (".careful = &%s,"):format(symbol(unit.target, record.careful.name))
    fields[#fields + 1] = (".least_exponent = %s,"):format(packers.least_exponent(unit, a))
  end
  if is_plain then
    fields[#fields + 1] = (".add = %s,"):format(addition(v))
    fields[#fields + 1] = (".windows = %s,"):format(window(v))
  end
  return fields
end

--- Writes the members of a `wick_microkernel`, and closes it.
---@param out Writer
---@param v Vectors
---@param record Record
---@param dtype Type
---@param sums string
---@param fields string[]
local function describe(out, v, record, dtype, sums, fields)
  local target = v.unit.target
  local cost = Writer.float(cost_of(target, record))
  out:line('%s, "%s", %s,', Target.needs(target), record.instruction, cost)
  out:line(".is_coarse = %s, .sums = &%s,", record.is_coarse or false, sums)
  out:line(".dtype = WICK_%s, .size = %d,", dtype.name:upper(), dtype.bytes)
  out:line(".mr = %s, .nr = %d,", record.mr or "WICK_MR", v.lanes * v.panel)
  out:line(".kr = %d, .lanes = %d,", record.depth, v.lanes)
  out:line(".deepest = %s,", record.deepest or "INT32_MAX")
  for _, field in ipairs(fields) do
    out:line("%s", field)
  end
  out:line("};")
end

--- Defines a pairwise op's record, and its `sums`, as its module cannot refer to the library's. Its
--- dtype is that of its panels, and a's lanes are as wide.
---@param v Vectors
---@param record Record whose first method takes b in panels
---@param a Type as it is stored
---@param b Type likewise
---@param output Type
---@return string
function records.define_pairwise(v, record, a, b, output)
  local unit, panels, fields = v.unit, record.methods[1].b, {}
  local function set(...) fields[#fields + 1] = entry(...) end
  local function define(dtype, sums)
    local out = Writer.new()
    out:line("static const wick_microkernel @ = {")
    describe(out, v, record, dtype, sums, fields)
    fields = {}
    return unit:helper("record", out:text())
  end
  set("narrow", output, packers.conversion(unit, v.type, output, false))
  local named = types.named
  for _, half in ipairs(v.type == named.f32 and { named.f16, named.bf16 } or {}) do
    set("widen", half, packers.conversion(unit, half, v.type, true)) -- for an epilogue's inputs
  end
  local sums = define(v.type, "@")
  for _, method in ipairs(record.methods) do
    local tiles, dot = multipliers(v, record, method)
    set("multiply", method.b, tiles)
    if dot then set("dots", method.b, dot) end
  end
  set("widen", a, packers.conversion(unit, a, record.a, true))
  set("pack", b, packers.panels(v, b, panels, record.depth))
  return define(panels, sums)
end

--- Fills a unit with its CPU target's records.
---@param unit Unit
function records.emit(unit)
  local target, out = unit.target, unit.out
  unit:include("microkernel_support.h")
  for _, record in ipairs(methods(target)) do
    local v = Vectors.new(unit, record.accumulator, record.sums)
    local fields, sums = kernels_of(v, record), symbol(root_of(target), record.sums.name)
    out:line("extern const wick_microkernel %s;", sums)
    out:line("WICK_KERNEL const wick_microkernel %s = {", symbol(target, record.name))
    describe(out, v, record, record.a, sums, fields)
    out:line()
  end
end

--- Defines the list of all targets' records: the cheapest first, and in a tie the later target's.
---@param out Writer
---@param targets Target[]
function records.list(out, targets)
  local all = {}
  for _, target in ipairs(targets) do
    for _, record in ipairs(target.is_cpu and methods(target) or {}) do
      local name = symbol(target, record.name)
      all[#all + 1] = { name = name, cost = cost_of(target, record), place = #all }
      out:line("extern const struct wick_microkernel %s;", name)
    end
  end
  table.sort(all, function(a, b)
    if a.cost ~= b.cost then return a.cost < b.cost end
    return a.place > b.place
  end)
  out:line("const struct wick_microkernel *const wick_microkernels[] = {")
  for _, each in ipairs(all) do
    out:line("&%s,", each.name)
  end
  out:line("NULL,")
  out:line("};")
end

return records
