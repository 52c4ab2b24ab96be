-- The kernel that rounds a row of activations to the blocks that a scheme takes.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local lanes = require "product.lanes"
local methods = require "product.quantized.methods"
local types = require "ir.types"

local sum, named = Routine.sum, types.named
local f32, i16, i32, u32 = named.f32, named.i16, named.i32, named.u32

--- Writes a number for each run of a block's codes, from up to four runs' totals at a time.
---@param r Routine
---@param s Scheme
---@param list { at: integer, run: integer, size: integer } where they go, and their size in bytes
---@param term fun(codes: Node): Node what is summed
---@param finish fun(totals: Node): Node
local function sum_runs(r, s, list, term, finish)
  local runs, t = s.format.block // list.run, types.integer(8 * s.method.bytes, true)
  local together = math.min(runs & -runs, 4)
  r:each("n", runs // together, true, function(n)
    local sums, first = {}, sum("rounded", 1, n, together * list.run * t.bytes)
    for i = 0, together * list.run - 1, r.lanes do
      local own, run = term(P.convert(r:load(t, sum(first, 1, i * t.bytes)), i32)), i // list.run
      sums[run + 1] = sums[run + 1] and sums[run + 1] + own or own
    end
    local bytes = together * list.size
    r:store(sum("rounded", 1, n, bytes, list.at), finish(lanes.fold(r.target, sums, P.add)), bytes)
  end)
end

--- Unsigned codes lack the least level, so their sums start from it times the activations. Crossed
--- ones start from less the activations' products with each other.
---@param r Routine
---@param s Scheme
local function write_starts(r, s)
  local function term(x)
    if s.method == methods.crossed then return x * lanes.halves(x, x & 0, 1) end
    -- Of two 16-bit sums, the second has the last two of every four elements.
    return s.sums == i32 and x or lanes.halves(x, lanes.halves(x, x, 1) << 16, 0)
  end
  sum_runs(r, s, { at = s.rounded.starts, run = s.run, size = 4 }, term, function(totals)
    if s.sums == i32 then return totals * (s.method == methods.crossed and -1 or s.least) end
    return P.bitcast(totals + (totals << 1 & 0x10000), i16) * s.least -- a negative first borrowed 1
  end)
end

---@param unit Unit
---@param s Scheme
---@return string
return function(unit, s)
  local r = lanes.kernel(unit, "char *restrict rounded, const wick_split_row *row")
  local t, block, bias = types.integer(8 * s.method.bytes), s.format.block, s.format.bias
  local scale = r:given(f32, "splat", "scales[i]")
  r.out:line("const float *x = row->x, *scales = row->peaks, *multipliers = row->multipliers;")
  r:within("for (ptrdiff_t i = 0, blocks = row->blocks; i < blocks; i++)", function()
    local multiplier = r:given(f32, "splat", "multipliers[i]")
    r:each("n", block // (2 * r.lanes), true, function(n)
      for first = 0, r.lanes, r.lanes do
        local at = sum(n, 2 * r.lanes, first)
        -- Adding 1.5 * 2^23 leaves the nearest whole number in the low bits.
        local codes = P.bitcast(P.mad(r:load(f32, sum("x", 1, at)), multiplier, 0x1.8p23), u32)
        if t.bytes == 2 then codes = P.zip_low(codes, lanes.halves(codes, codes, 1)) end
        r:store(sum("rounded", 1, at, t.bytes), P.convert(codes, t))
      end
    end)
    r:store(sum("rounded", 1, s.rounded.scale), scale, 4)
    if s.has_starts then write_starts(r, s) end
    if bias then
      local list = { at = s.rounded.sums, run = s.bias_group, size = 4 // s.bias_depth }
      sum_runs(r, s, list, function(x) return x end, function(totals)
        return P.convert(totals, s.bias_depth == 2 and i16 or f32) * (bias.factors and 1 or scale)
      end)
    end
    r.out:line("rounded += %d, x += %d;", s.rounded.bytes, block)
  end)
  return r:finish()
end
