-- Winograd's transforms for 3 by 3 taps, derived from the points at which Toom and Cook's method
-- evaluates its polynomials: 0, infinity, and pairs of opposite sign, which share their work.
local Writer = require "emit.writer"

local TAPS = 3

--- The positive point of each pair, by the side of a tile. These are exact in binary, and their
--- bound on the error is a fifth of that of the usual 1 and 2.
local PAIRS = { [2] = { 1 }, [4] = { 0.625, 1.5 } }

--- The coefficients, lowest first, of the product of (x - point) over all the points but one.
---@param points number[]
---@param skipped integer?
---@return number[]
local function polynomial(points, skipped)
  local product = { 1 }
  for i, point in ipairs(points) do
    for k = i ~= skipped and #product + 1 or 0, 1, -1 do
      product[k] = (product[k - 1] or 0) - point * (product[k] or 0)
    end
  end
  return product
end

--- The rows that evaluate the weights and the input at each point, infinity being the last; and
--- each point's divisor. The output's transform applies those, which keeps the weights' cheap.
---@param side integer
---@return number[][] weights, number[][] input, number[] divisors
local function matrices(side)
  local points, weights, input, divisors = { 0 }, {}, {}, {}
  for _, point in ipairs(PAIRS[side]) do
    table.move({ point, -point }, 1, 2, #points + 1, points)
  end
  for i, point in ipairs(points) do
    weights[i], input[i], divisors[i] = { 1, point, point * point }, polynomial(points, i), 1
    for j, other in ipairs(points) do
      divisors[i] = divisors[i] * (j ~= i and point - other or 1)
    end
  end
  weights[#points + 1], input[#points + 1] = { 0, 0, 1 }, polynomial(points)
  return weights, input, divisors
end

--- Emits statements that each name one vector.
---@class Combiner
---@field v Vectors
---@field out Writer
---@field count integer
local Combiner = {}
Combiner.__index = Combiner

---@param expression string
---@return string
function Combiner:name(expression)
  self.count = self.count + 1
  self.out:line("const %s t%d = %s;", self.v.register, self.count, expression)
  return "t" .. self.count
end

--- total + factor * x, where there may be no total yet.
---@param total string?
---@param factor number
---@param x string
---@return string
function Combiner:add(total, factor, x)
  local v = self.v
  local splat = v:apply("splat", Writer.literal(v.type, factor + 0.0))
  if not total then return factor == 1 and x or self:name(v:apply("mul", splat, x)) end
  if math.abs(factor) == 1 then
    return self:name(v:apply(factor > 0 and "add" or "sub", total, x))
  end
  if v:has("mad") then return self:name(v:apply("mad", splat, x, total)) end
  return self:name(v:apply("add", total, v:apply("mul", splat, x)))
end

--- The sum of every second term of a row, from `first` on, over a divisor.
---@param row number[]
---@param xs string[]
---@param first integer
---@param divisor number
---@param total string?
---@return string
function Combiner:alternate(row, xs, first, divisor, total)
  for _, is_unit in ipairs { true, false } do -- a first term that needs no multiplication saves one
    for k = first, #row, 2 do
      if row[k] ~= 0 and (row[k] == divisor) == is_unit then
        total = self:add(total, row[k] / divisor, xs[k])
      end
    end
  end
  return total --[[@as string]]
end

--- Applies rows that are by point. A pair's two are its even terms plus and minus its odd ones.
---@param rows number[][]
---@param xs string[]
---@return string[]
function Combiner:evaluate(rows, xs)
  local ys = {}
  for _, i in ipairs { 1, #rows } do
    ys[i] = self:alternate(rows[i], xs, 1, 1, self:alternate(rows[i], xs, 2, 1))
  end
  for i = 2, #rows - 1, 2 do
    local factor = rows[i][#rows[i] - 1]
    local even, odd = self:alternate(rows[i], xs, 1, 1), self:alternate(rows[i], xs, 2, factor)
    ys[i], ys[i + 1] = self:add(even, factor, odd), self:add(even, -factor, odd)
  end
  return ys
end

--- Output k is the sum of each point's value times the point to the power k, over its divisor.
---@param side integer
---@param divisors number[]
---@param xs string[]
---@return string[]
function Combiner:interpolate(side, divisors, xs)
  local ys = { self:add(nil, 1 / divisors[1], xs[1]), [side] = xs[#xs] }
  for i, point in ipairs(PAIRS[side]) do
    local plus, minus = xs[2 * i], xs[2 * i + 1]
    local by_parity = { self:add(plus, 1, minus), self:add(plus, -1, minus) }
    for power = 0, side - 1 do
      local factor = point ^ power / divisors[2 * i]
      ys[power + 1] = self:add(ys[power + 1], factor, by_parity[power % 2 + 1])
    end
  end
  return ys
end

--- Applies a transform down each column of a grid, and then along each row of the result.
---@param c Combiner
---@param size integer
---@param apply fun(c: Combiner, xs: string[]): string[]
---@param bias string?
local function both_ways(c, size, apply, bias)
  local v, out, rows = c.v, c.out, {}
  for column = 1, size do
    local xs = {}
    out:line("at = from, from = wick_step(from, transform->from.step);")
    for row = 1, size do
      if row > 1 then out:line("at = wick_step(at, transform->from.pitch);") end
      xs[row] = c:name(v:load("(const char *)at"))
    end
    for row, y in ipairs(apply(c, xs)) do
      rows[row] = rows[row] or {}
      rows[row][column] = y
    end
  end
  for _, row in ipairs(rows) do
    out:line("at = to, to = wick_step(to, transform->to.pitch);")
    for column, y in ipairs(apply(c, row)) do
      if column > 1 then out:line("at = wick_step(at, transform->to.step);") end
      out:line(v:store("(char *)at", bias and c:add(y, 1, bias) or y))
    end
  end
end

--- Emits a `wick_transform_kernel`.
---@param v Vectors
---@param name string
---@param size integer the side of the grid that it reads
---@param apply fun(c: Combiner, xs: string[]): string[]
---@param adds_bias boolean?
---@return string
local function kernel(v, name, size, apply, adds_bias)
  local out = Writer.new()
  out:line("static void @(const wick_transform *restrict transform) {")
  out:line("for (ptrdiff_t tile = 0; tile < transform->tiles; tile++) {")
  out:line("for (ptrdiff_t i = 0; i < transform->vectors * %d; i += %d) {", v.bytes, v.bytes)
  out:line("uintptr_t from = (uintptr_t)(transform->from.data + tile * transform->from.next + i);")
  out:line("uintptr_t to = (uintptr_t)(transform->to.data + tile * transform->to.next + i), at;")
  local combiner = setmetatable({ v = v, out = out, count = 0 }, Combiner)
  both_ways(combiner, size, apply, adds_bias and v:load("transform->bias + i") or nil)
  out:line("}")
  out:line("}")
  out:line("}")
  return v.unit:define(name, out:text())
end

--- Emits the kernels for a side of tile, and returns their `wick_winograd_kernels`.
---@param v Vectors
---@param side integer
---@return string
return function(v, side)
  local weights, input, divisors = matrices(side)
  local function interpolate(c, xs) return c:interpolate(side, divisors, xs) end
  local size, stem = side + TAPS - 1, ("winograd_%d_"):format(side)
  local screen = "static void @(const wick_screening *s) {\n    wick_screen(s, %d);\n}\n"
  return ("{%s, %s, %s, %s}"):format(
    kernel(v, stem .. "weights", TAPS, function(c, xs) return c:evaluate(weights, xs) end),
    kernel(v, stem .. "input", size, function(c, xs) return c:evaluate(input, xs) end),
    kernel(v, stem .. "output", size, interpolate, true),
    v.unit:define(stem .. "screen", screen:format(side))
  )
end
