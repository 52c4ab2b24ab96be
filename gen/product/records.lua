-- The kernels of the tile engine, as kernels/support/microkernel.h describes them. They belong to no op:
-- every sum of products, in any module, runs on the one set that the library has for each target.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Vectors = require "product.vectors"
local conversion = require "product.packers"
local dots = require "product.dots"
local map = require "skeletons.map"
local strip = require "product.microkernel"
local types = require "ir.types"
local window = require "product.window"

local named = types.named

---@class Family the kernels that multiply in one type
---@field type string
---@field serves string[] the narrower types that are converted to it
---@field reads string[] those of them that vector targets read as they lie, for few rows' sake
---@field sums string? the earlier family that its sums are converted to

--- In the order that kernels/engines/product/microkernels.c expects. Bytes are multiplied as floats, which is
--- several times as fast as in 32-bit integers, and exact for 256 products at a time.
---@type Family[]
local families = {
  { type = "f32", serves = { "f16", "bf16" }, reads = { "f16", "bf16" } },
  { type = "f64", serves = {}, reads = {} },
  { type = "i32", serves = { "u8", "i8", "u16", "i16" }, reads = {} },
  { type = "i64", serves = {}, reads = {} },
  { type = "f32", serves = { "u8", "i8" }, reads = { "u8", "i8" }, sums = "i32" },
}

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

--- The initializer of an array by dtype. Sums wrap, so unsigned integers of their width are alike.
---@param sums Type
---@param others string[]
---@param entry fun(t: Type): string
---@return string
local function by_dtype(sums, others, entry)
  local entries = {}
  local function add(t, value)
    entries[#entries + 1] = ("[WICK_%s] = %s"):format(t.name:upper(), value)
  end
  add(sums, entry(sums))
  if sums.is_integer then add(types.integer(sums.bits), entry(sums)) end
  for _, name in ipairs(others) do
    add(named[name], entry(named[name]))
  end
  return "{" .. table.concat(entries, ", ") .. "}"
end

--- Emits a kernel for each count of rows, and returns the name of their list.
---@param v Vectors
---@param skeleton { ROWS: integer, emit: fun(v: Vectors, b: Type, rows: integer): string }
---@param kind string
---@param b Type
---@return string
local function by_rows(v, skeleton, kind, b)
  local names = {}
  for rows = 1, skeleton.ROWS do
    names[rows] = skeleton.emit(v, b, rows)
  end
  local list = table.concat(names, ", ")
  local text = ("static wick_%s_kernel *const @[] = {%s};\n"):format(kind, list)
  return v.unit:define(("%s_%s_%s"):format(kind, v:label(), b.name), text)
end

---@param v Vectors
---@param family Family
local function emit_family(v, family)
  local t, out, reads = v.type, v.unit.out, v.unit.target.bytes and family.reads or {}
  local fields = {
    { "multiply", by_dtype(t, reads, function(b) return by_rows(v, strip, "micropanel", b) end) },
    { "dots", by_dtype(t, reads, function(b) return by_rows(v, dots, "dots", b) end) },
    { "widen", by_dtype(t, family.serves, function(u) return conversion(v, u, t, true) end) },
    { "sums", "&kernels_" .. v.sums:label() },
  }
  if not family.sums then
    local function narrow(u) return conversion(v, t, u, false) end
    table.insert(fields, { "narrow", by_dtype(t, family.serves, narrow) })
    table.insert(fields, { "add", addition(v) })
    fields[#fields + 1] = t.is_float and { "windows", "&" .. window(v) } or nil
  end
  out:line("static const wick_microkernel kernels_%s = {", v:label())
  out:line("%s, WICK_%s, %d, %d, %d,", require("targets.target").needs(v.unit.target), t.name:upper(), t.bytes, v.lanes, v.lanes * v.panel)
  for _, field in ipairs(fields) do
    out:line(".%s = %s,", field[1], field[2])
  end
  out:line("};")
  out:line()
end

--- Fills a unit with a CPU target's kernels. A type that it cannot multiply is left to a lower one.
---@param unit Unit
return function(unit)
  local entries = {}
  for i, family in ipairs(families) do
    local v = Vectors.new(unit, named[family.type], named[family.sums])
    if v:has("mul") then emit_family(v, family) end
    entries[i] = v:has("mul") and "&kernels_" .. v:label() or "NULL"
  end
  unit.out:line(
    "WICK_KERNEL const wick_microkernel *const wick_microkernels_%s[] = {%s};",
    unit.target.name,
    table.concat(entries, ", ")
  )
end
