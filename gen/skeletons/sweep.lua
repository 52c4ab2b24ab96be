-- A driver's leaf that goes once over a small matrix: it may replace each element by a map of it,
-- and it folds the elements into a running total for each column, or for each row.
--
--   { skeleton = "sweep", dtype, fold = an_op, identity = 0, map = an_op, along = true }
--
-- kernels/support/sweep.h has the C side.
local Block = require "emit.block"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local streams = require "skeletons.streams"
local trace = require "language.trace"

local COPIES = 4

---@class Sweep
---@field unit Unit
---@field out Writer
---@field type Type
---@field lanes integer
---@field block Block the function's outermost scope
---@field field table
local Sweep = {}
Sweep.__index = Sweep

---@param address string
---@return string
function Sweep:load(address)
  local bytes = self.unit.target.bytes
  if not bytes then return ("*(%s)"):format(address) end
  return self.block:apply("from_plain", self.type, ("wick_load(%s, %d)"):format(address, bytes))
end

---@param address string
---@param value string
function Sweep:store(address, value)
  local bytes = self.unit.target.bytes
  if not bytes then return self.out:line("*(%s) = %s;", address, value) end
  local plain = self.block:apply("to_plain", self.type, value)
  self.out:line("wick_store(%s, %s, %d);", address, plain, bytes)
end

--- Emits interleaved copies of an op of two operands, and gives their results.
---@param op Op
---@param firsts string[]
---@param seconds string[] or just one, for all the copies
---@return string[]
function Sweep:call(op, firsts, seconds)
  op.name = op.name or "leaf"
  local kernel = trace.choice(op, { self.type })
  local roots, block, results = lower(self.unit.target, kernel.roots), self.block, {}
  for i, input in ipairs((streams.find(kernel, roots))) do
    block.bound[input.node] = i == 1 and firsts or seconds
  end
  block.copies = #firsts
  block:emit(roots)
  for copy = 1, #firsts do
    results[copy] = block:value(roots[1], copy)
  end
  return results
end

--- The loop that takes `copies` vectors at a time, each `step` on from the last.
---@param copies integer
function Sweep:walk(copies)
  local out, field, addresses, values = self.out, self.field, {}, {}
  out:line("for (; left >= %d; left -= %d, at += %d * step) {", copies, copies, copies)
  for copy = 1, copies do
    addresses[copy] = ("at + %d * step"):format(copy - 1)
    values[copy] = self:load(addresses[copy])
  end
  if field.map then
    values = self:call(field.map, values, { "given" })
    for copy, value in ipairs(values) do
      self:store(addresses[copy], value)
    end
  end
  while #values > 1 do
    local half = #values // 2
    values = self:call(
      field.fold,
      { table.unpack(values, 1, half) },
      { table.unpack(values, half + 1) }
    )
  end
  out:line("total = %s;", self:call(field.fold, values, { "total" })[1])
  out:line("}")
end

---@param element string
---@return string
function Sweep:splat(element) return self.block:apply("splat", self.type, element) end

--- The loops, given how many vectors each total takes and where the first is.
---@param given string
---@param total string
function Sweep:accumulate(given, total)
  local register = self.unit.target.register[self.type.name]
  if self.field.map then self.out:line("const %s given = %s;", register, given) end
  self.out:line("%s total = %s;", register, total)
  self:walk(COPIES)
  self:walk(1)
end

function Sweep:across()
  local out = self.out
  out:line("for (size_t i = 0; i < columns; i += %d) {", self.lanes)
  out:line("%s *at = elements + i;", self.type.c)
  out:line("size_t left = rows, step = columns;")
  self:accumulate(self:load("givens + i"), self:load("totals + i"))
  self:store("totals + i", "total")
  out:line("}")
end

function Sweep:along()
  local out, t = self.out, self.type
  out:line("for (size_t i = 0; i < rows; i++) {")
  out:line("%s *at = elements + i * columns, lanes[%d];", t.c, self.lanes)
  out:line("size_t left = columns / %d, step = %d;", self.lanes, self.lanes)
  self:accumulate(self:splat("givens[i]"), self:splat(Writer.literal(t, self.field.identity)))
  self:store("lanes", "total")
  out:line("total = %s;", self:splat("totals[i]"))
  out:line("for (int lane = 0; lane < %d; lane++) {", self.lanes)
  out:line("total = %s;", self:call(self.field.fold, { self:splat("lanes[lane]") }, { "total" })[1])
  out:line("}")
  self:store("lanes", "total")
  out:line("totals[i] = lanes[0];")
  out:line("}")
end

---@param unit Unit
---@param field table
---@param symbol string
---@return string
local function leaf(unit, field, symbol)
  local out, t = Writer.new(), field[1]
  local lanes = unit.target.bytes and unit.target.bytes // t.bytes or 1
  local block = Block.new(unit, out, lanes)
  local sweep = { unit = unit, out = out, type = t, lanes = lanes, block = block, field = field }
  out:line("static void @(const wick_sweep *sweep) {")
  out:line("const size_t rows = sweep->rows, columns = sweep->columns;")
  out:line("%s *const elements = sweep->elements, *const totals = sweep->totals;", t.c)
  if field.map then out:line("const %s *const givens = sweep->givens;", t.c) end
  Sweep[field.along and "along" or "across"](setmetatable(sweep, Sweep))
  out:line("}")
  return unit:define(symbol, out:text())
end

return { leaf = leaf }
