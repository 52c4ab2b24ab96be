-- One block of a product: some vectors of weights by some rows of rounded activations. Integer sums
-- are exact, and the steps in floats are the same in every scheme, so all give the same bits.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local digits = require "product.quantized.digits"
local lanes = require "product.lanes"
local methods = require "product.quantized.methods"
local packed = require "formats.packed"
local scheme = require "product.quantized.scheme"
local types = require "ir.types"

local sum, UNIT = Routine.sum, packed.UNIT
local f32, i32, u32 = types.named.f32, types.named.i32, types.named.u32

--- A variable for each row and vector.
---@alias Sums table<integer, table<integer, Variable>>

--- In its C, `rounded_R` is row R's block of activations.
---@class QuantizedTile
---@field r Routine
---@field s Scheme
---@field rows integer
---@field vectors integer
---@field weights Weights
local Tile = {}
Tile.__index = Tile

---@param r Routine
---@param s Scheme
---@param rows integer
---@param vectors integer
---@return QuantizedTile
function Tile.new(r, s, rows, vectors)
  return setmetatable({ r = r, s = s, rows = rows, vectors = vectors }, Tile)
end

--- The shorter side is the inner loop, so that its operands stay in registers.
---@param visit fun(row: integer, v: integer)
function Tile:each(visit)
  for i = 0, self.rows * self.vectors - 1 do
    if self.rows < self.vectors then
      visit(i % self.rows, i // self.rows)
    else
      visit(i // self.vectors, i % self.vectors)
    end
  end
end

---@param name string
---@param first Type|fun(row: integer, v: integer): Node a type stands for its 0
---@return Sums
function Tile:variables(name, first)
  local sums = {}
  self:each(function(row, v)
    sums[row] = sums[row] or {}
    local value = type(first) == "function" and first(row, v) or first --[[@as Type]]
    sums[row][v] = self.r:variable(name, value)
  end)
  return sums
end

--- A word of a row's rounded block, in every lane.
---@param t Type
---@param row integer
---@param ... Index the terms of its offset
---@return Node
function Tile:rounded(t, row, ...)
  return lanes.broadcast(self.r, t, sum("rounded_" .. row, 1, ...))
end

--- The sums of the run that starts at an element of a unit.
---@param unit Index
---@param first integer
---@return Sums
function Tile:start(unit, first)
  local s = self.s
  local run = sum(unit, UNIT // s.run, first // s.run)
  return self:variables("sums", not s.has_starts and s.sums or function(row, v)
    local start = P.bitcast(self:rounded(u32, row, run, 4, s.rounded.starts), s.sums)
    if s.method ~= methods.crossed then return start end
    return start - self.weights.crossings(unit, first // s.run, v)
  end)
end

--- Adds the products of some elements of a unit.
---@param sums Sums
---@param unit Index
---@param first integer
---@param count integer
---@param pass integer which of `scheme.passes`, from 0
function Tile:add(sums, unit, first, count, pass)
  local r, s, method = self.r, self.s, self.s.method
  local start, codes, x = sum(unit, UNIT * method.bytes), {}, {}
  local words = {} ---@cast words Words
  function words.piece(i, row)
    return r:load(u32, sum("rounded_" .. row, 1, start, 1, i // 4 * 16))
  end
  function words.codes(i)
    local key = i * self.vectors + words.v
    codes[key] = codes[key] or self.weights.codes(unit, pass * 8 * method.bytes + i, words.v)
    return codes[key]
  end
  function words.x(i)
    local key = i * self.rows + words.row
    x[key] = x[key] or self:rounded(u32, words.row, start, 1, 4 * i)
    return x[key]
  end
  for i = first * method.bytes // 4, (first + count) * method.bytes // 4 - 1, method.words do
    self:each(function(row, v)
      words.row, words.v = row, v
      r:accumulate(s.instruction, sums[row][v], method.operands(words, i, s.instruction))
    end)
  end
end

--- A run's finished sums, with a column in each lane.
---@param sums Sums
---@param row integer
---@param v integer
---@return Node
function Tile:finished(sums, row, v)
  local r = self.r
  if self.s.method ~= methods.matrices then return r:get(sums[row][v]) end
  return lanes.halves(r:get(sums[row & ~1][v]), r:get(sums[row | 1][v]), row % 2)
end

--- Adds those to the block's totals, times their group's factor or their pass's weight.
---@param totals Sums
---@param sums Sums
---@param unit Index
---@param group integer
---@param weight integer
function Tile:scale(totals, sums, unit, group, weight)
  local r, s = self.r, self.s
  self:each(function(row, v)
    local total, own = totals[row][v], P.bitcast(self:finished(sums, row, v), i32)
    local factor = s.format.scale.factors and self.weights.factors(unit, group, v)
    local term = own * (factor or weight)
    if s.sums ~= i32 then
      local at_once = P.dot_halves(own, factor or weight * 0x00010001)
      term = P.native("dot_halves", at_once, P.add_halves(own) * (factor or weight))
    end
    r:set(total, r:get(total) + term)
    if r.target.rules["pin.i32"] then r.out:line("%s;", r.block:apply("pin", i32, total.name)) end
  end)
end

--- Adds the run that starts at an element of a unit to some integer totals. One row has the
--- registers to take all of its passes together, and so finds each code once.
---@param totals Sums
---@param unit Index
---@param group integer
---@param first integer
function Tile:add_run(totals, unit, group, first)
  local passes, run, sums = scheme.passes(self.s), self.s.run, {}
  local stride = self.rows == 1 and #passes > 1 and 8 or run
  for at = 0, run - 1, stride do
    for n, pass in ipairs(passes) do
      sums[n] = sums[n] or self:start(unit, first)
      self:add(sums[n], unit, first + at, stride, n - 1)
      if at + stride == run then self:scale(totals, sums[n], unit, group, pass.weight) end
    end
  end
end

--- Adds a group of a unit to the totals. If it has a float of its own, they are floats too.
---@param totals Sums
---@param unit Index
---@param group integer
function Tile:add_group(totals, unit, group)
  local r, s, length = self.r, self.s, self.s.packed.group
  local exact = s.format.scale.has_own_floats and self:variables("exact", i32) or totals
  for first = group * length, (group + 1) * length - 1, s.run do
    self:add_run(exact, unit, group, first)
  end
  if exact == totals then return end
  self:each(function(row, v)
    local own, total = P.convert(r:get(exact[row][v]), f32), totals[row][v]
    r:set(total, P.mad(self.weights.scales(unit, group, v), own, r:get(total)))
  end)
end

--- The block's sums of levels times factors times activations.
---@param prefetch fun(unit: Index) emits what goes before each unit
---@return fun(row: integer, v: integer): Node
function Tile:totals(prefetch)
  local r, s = self.r, self.s
  local is_one_run = s.run == s.format.block and s.sums == i32 and not s.digits
    and (s.is_folded or not s.format.scale.factors)
  local totals = is_one_run and self:start(0, 0)
    or self:variables("total", s.format.scale.has_own_floats and f32 or i32)
  r:each("unit", s.format.block // UNIT, self.weights.is_regular, function(unit)
    prefetch(unit)
    if is_one_run then return self:add(totals, unit, 0, UNIT, 0) end
    for group = 0, UNIT // s.packed.group - 1 do
      self:add_group(totals, unit, group)
    end
  end)
  return function(row, v)
    local total = is_one_run and self:finished(totals, row, v) or r:get(totals[row][v])
    return P.convert(total, f32) * (s.digits and 1 / digits.multiplier(s.format) or 1)
  end
end

--- A bias is the same throughout its group, so it meets only the sum of the group's activations.
--- These sums of factors times activations stay below 2^24, so they are exact in f32 too.
---@param first (fun(row: integer, v: integer): Node)? what they start from, if not 0
---@return fun(row: integer, v: integer): Node
function Tile:bias_totals(first)
  local r, s = self.r, self.s
  local t = s.bias_depth == 2 and i32 or f32
  local totals = self:variables("bias", first or t)
  r:each("n", s.format.block // s.bias_group // s.bias_depth, self.weights.is_regular, function(n)
    self:each(function(row, v)
      local total, factors = r:get(totals[row][v]), self.weights.biases(n, 0, v)
      local x = self:rounded(t, row, n, 4, s.rounded.sums)
      total = t == f32 and P.mad(factors, x, total) or P.dot_halves(factors, x) + total
      r:set(totals[row][v], total)
    end)
  end)
  return function(row, v) return P.convert(r:get(totals[row][v]), f32) end
end

--- Adds one block to the results. Zeros share the scale's floats, and so join its totals.
---@param results Sums
---@param weights Weights
---@param prefetch fun(unit: Index)
function Tile:multiply(results, weights, prefetch)
  local r, s, bias = self.r, self.s, self.s.format.bias
  self.weights = weights
  local function add(of, is_scaled, terms)
    self:each(function(row, v)
      local real = of.has_own_floats and 1 or weights.reals(0, of == s.floats[1] and 0 or 1, v)
      local factor = P.mul(real, is_scaled and self:rounded(f32, row, s.rounded.scale) or 1)
      r:set(results[row][v], P.mad(factor, terms(row, v), r:get(results[row][v])))
    end)
  end
  local totals = self:totals(prefetch)
  if bias and bias.is_zero then return add(s.format.scale, true, self:bias_totals(totals)) end
  add(s.format.scale, true, totals)
  if scheme.has_group_biases(s.format) then
    add(bias, true, self:bias_totals())
  elseif bias then
    add(bias, false, function(row) return self:rounded(f32, row, s.rounded.sums) end)
  end
end

return Tile
