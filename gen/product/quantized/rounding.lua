-- The kernel that rounds a row of activations to the blocks that a scheme takes.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local lanes = require "product.lanes"
local methods = require "product.quantized.methods"
local packed = require "formats.packed"
local scheme = require "product.quantized.scheme"
local types = require "ir.types"

local sum, named = Routine.sum, types.named
local f32, i16, i32 = named.f32, named.i16, named.i32

--- A vector of the block's codes, from an element on. Wide ones have the even of every four first.
---@param r Routine
---@param s Scheme
---@param first Index
---@return Node i32
local function codes(r, s, first)
  local x, multiplier = r:load(f32, sum("x", 1, first)), r:given(f32, "splat", "multiplier")
  local shifter = P.constant(r.graph, f32, 0x1.8p23) -- to add it leaves a whole number's bits
  local rounded = P.bitcast(P.mad(x, multiplier, shifter), i32) - P.bitcast(shifter, i32)
  return s.method.bytes == 1 and rounded or P.zip_low(rounded, lanes.halves(rounded, rounded, 1))
end

--- Writes a number for each run of a block's codes, for up to four runs at a time.
---@param r Routine
---@param s Scheme
---@param list { at: integer, run: integer, size: integer } where they go, and their size in bytes
---@param finish fun(sums: Node[]): Node given the sum of each run's vectors
---@param term (fun(codes: Node): Node)? what is summed, if not the codes
local function sum_runs(r, s, list, finish, term)
  local runs = s.format.block // list.run
  local together = math.min(runs & -runs, 4)
  r:each("n", runs // together, true, function(n)
    local sums, bytes = {}, together * list.size
    for i = 0, together * list.run - 1, r.lanes do
      local own, run = codes(r, s, sum(n, together * list.run, i)), i // list.run + 1
      own = term and term(own) or own
      sums[run] = sums[run] and sums[run] + own or own
    end
    r:store(sum("rounded", 1, n, bytes, list.at), finish(sums), bytes)
  end)
end

--- Unsigned codes lack the least level, so their sums start from it times the activations. Crossed
--- ones start from less the activations' products with each other.
---@param r Routine
---@param s Scheme
local function write_starts(r, s)
  local is_crossed = s.method == methods.crossed
  local function crossings(x) return x * lanes.halves(x, x & 0, 1) end
  sum_runs(r, s, { at = s.rounded.starts, run = s.run, size = 4 }, function(sums)
    -- Of two 16-bit sums, the second has the last two of every four elements.
    for i, x in ipairs(s.sums == i16 and sums or {}) do
      sums[i] = lanes.halves(x, lanes.halves(x, x, 1) << 16, 0)
    end
    local totals = lanes.fold(r.target, sums, P.add)
    if s.sums == i32 then return totals * (is_crossed and -1 or s.least) end
    return P.bitcast(totals + (totals << 1 & 0x10000), i16) * s.least -- a negative first borrowed 1
  end, is_crossed and crossings or nil)
end

---@param unit Unit
---@param s Scheme
---@return string
return function(unit, s)
  local r = lanes.kernel(unit, "char *restrict rounded, const wick_split_row *row")
  local t, block, bias = types.integer(8 * s.method.bytes), s.format.block, s.format.bias
  local scale = r:given(f32, "splat", "scale")
  r.out:line("const float *restrict x = row->x;")
  r:within("for (ptrdiff_t i = 0; i < row->blocks; i++)", function()
    r.out:line("const float scale = row->peaks[i], multiplier = row->multipliers[i];")
    r:each("n", block // packed.UNIT, true, function(n)
      for i = 0, packed.UNIT - 1, r.lanes do
        local first = sum(n, packed.UNIT, i)
        r:store(sum("rounded", 1, first, t.bytes), P.convert(codes(r, s, first), t))
      end
    end)
    r:store(sum("rounded", 1, s.rounded.scale), scale, 4)
    if s.has_starts then write_starts(r, s) end
    if bias then
      local list = { at = s.rounded.sums, run = s.bias_group, size = 4 // s.bias_depth }
      sum_runs(r, s, list, function(sums)
        local totals = lanes.fold(r.target, sums, P.add)
        local by = scheme.has_group_biases(s.format) and 1 or scale
        return P.convert(totals, s.bias_depth == 2 and i16 or f32) * by
      end)
    end
    r.out:line("rounded += %d, x += %d;", s.rounded.bytes, block)
  end)
  return r:finish()
end
