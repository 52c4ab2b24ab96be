-- The kernels of the tile engine, as kernels/support/tile.h describes them. They belong to no op:
-- every sum of products, in any module, runs on the one set that the library has for each target.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Vectors = require "skeletons.tile.vectors"
local conversion = require "skeletons.tile.conversion"
local dots = require "skeletons.tile.dots"
local map = require "skeletons.map"
local strip = require "skeletons.tile.strip"
local types = require "ir.types"
local window = require "skeletons.window"

local named = types.named

--- Each type that sums are kept in; the narrower ones that it serves; and those of them that the
--- kernels of a vector target read as they lie, so that few rows run at the speed of memory.
local families = {
  { sums = "f32", serves = { "f16", "bf16" }, reads = { "f16", "bf16" } },
  { sums = "f64", serves = {}, reads = {} },
  { sums = "i32", serves = { "u8", "i8", "u16", "i16" }, reads = { "u8", "i8" } },
  { sums = "i64", serves = {}, reads = {} },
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
  return map.emit(v.unit, kernel, ("wick_tile_add_%s_%s"):format(t.name, v.unit.target.name)).symbol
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
  return v.unit:define(("%s_%s_%s"):format(kind, v.type.name, b.name), text)
end

---@param v Vectors
---@param family table
local function emit_family(v, family)
  local t, out, reads = v.type, v.unit.out, v.unit.target.bytes and family.reads or {}
  local fields = {
    { "strips", by_dtype(t, reads, function(b) return by_rows(v, strip, "strip", b) end) },
    { "dots", by_dtype(t, reads, function(b) return by_rows(v, dots, "dots", b) end) },
    { "widen", by_dtype(t, family.serves, function(u) return conversion(v, u, t, true) end) },
    { "narrow", by_dtype(t, family.serves, function(u) return conversion(v, t, u, false) end) },
    { "add", addition(v) },
    t.is_float and { "windows", "&" .. window(v) } or nil,
  }
  out:line("static const wick_tile_kernels kernels_%s = {", t.name)
  out:line("WICK_%s, %d, %d, %d,", t.name:upper(), t.bytes, v.lanes, v.lanes * v.panel)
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
    local v = Vectors.new(unit, named[family.sums])
    if v:has("mul") then emit_family(v, family) end
    entries[i] = v:has("mul") and "&kernels_" .. family.sums or "NULL"
  end
  unit.out:line(
    "WICK_KERNEL const wick_tile_kernels *const wick_tile_kernels_%s[] = {%s};",
    unit.target.name,
    table.concat(entries, ", ")
  )
end
