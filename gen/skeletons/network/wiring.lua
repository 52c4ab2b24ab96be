-- Writes the straight-line part of a sorting network: loads, exchanges and stores of whole vectors.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"

--- One function of a network, as it is written. Its vectors are named v0, v1 and so on.
---@class Wiring
---@field unit Unit
---@field out Writer
---@field block Block
---@field t Type
---@field bytes integer of a vector
---@field register string
---@field exchange string the function that orders two vectors
local Wiring = {}
Wiring.__index = Wiring

--- The lesser and the greater of a and b, in the fewest steps.
---@param target Target
---@param a Node
---@param b Node
---@return Node[]
local function ordered(target, a, b)
  local has_min = target.rules["min." .. a.type.name]
  -- With 64-byte vectors, Intel's cores have one port for integer min and max, and two for xor.
  if has_min and target.bytes == 64 then return { P.min(a, b), a ~ b ~ P.min(a, b) } end
  if has_min then return { P.min(a, b), P.max(a, b) } end
  if a.type.is_float or not target.bytes then return { P.lesser(a, b), P.greater(a, b) } end
  local difference = P.select(P.lt(b, a), a ~ b, 0)
  return { a ~ difference, b ~ difference }
end

---@param unit Unit
---@param t Type
---@return string
local function exchange(unit, t)
  local target, out, graph = unit.target, Writer.new(), Graph.new()
  local a, b = P.operand(graph, t, 1), P.operand(graph, t, 2)
  local roots = lower(target, ordered(target, a, b))
  local block, register =
    Block.new(unit, out, (Block.measure(target, roots))), target.register[t.name]
  out:line("WICK_INLINE void @(%s *low, %s *high) {", register, register)
  block:declare(a, function() return "*low" end)
  block:declare(b, function() return "*high" end)
  block:emit(roots)
  out:line("*low = %s;", block:value(roots[1]))
  out:line("*high = %s;", block:value(roots[2]))
  out:line("}")
  return unit:helper("exchange", out:text())
end

---@param unit Unit
---@param t Type
---@return Wiring
function Wiring.new(unit, t)
  local out, bytes = Writer.new(), unit.target.bytes or t.bytes
  return setmetatable({
    unit = unit,
    out = out,
    block = Block.new(unit, out, bytes // t.bytes),
    t = t,
    bytes = bytes,
    register = unit.target.register[t.name],
    exchange = exchange(unit, t),
  }, Wiring)
end

---@param name string
---@param address string
function Wiring:load(name, address)
  local loaded = self.block.lanes == 1 and ("*(const %s *)(%s)"):format(self.t.c, address)
    or self.block:apply("from_plain", self.t, ("wick_load(%s, %d)"):format(address, self.bytes))
  self.out:line("%s %s = %s;", self.register, name, loaded)
end

---@param vector integer
---@param address string
function Wiring:store(vector, address)
  if self.block.lanes == 1 then
    return self.out:line("*(%s *)(%s) = v%d;", self.t.c, address, vector)
  end
  local plain = self.block:apply("to_plain", self.t, "v" .. vector)
  self.out:line("wick_store(%s, %s, %d);", address, plain, self.bytes)
end

---@param low integer
---@param high integer
function Wiring:order(low, high) self.out:line("%s(&v%d, &v%d);", self.exchange, low, high) end

--- Batcher's odd-even merge sort.
---@param count integer a power of two
function Wiring:sort(count)
  local run = 1
  while run < count do
    local gap = run
    while gap > 0 do
      for low = gap % run, count - gap - 1 do
        local is_lower = (low - gap % run) // gap % 2 == 0
        if is_lower and low // (2 * run) == (low + gap) // (2 * run) then
          self:order(low, low + gap)
        end
      end
      gap = gap // 2
    end
    run = run * 2
  end
end

--- Sorts a bitonic sequence of vectors.
---@param first integer
---@param count integer a power of two
function Wiring:halve(first, count)
  local half = count // 2
  if half == 0 then return end
  for low = first, first + half - 1 do
    self:order(low, low + half)
  end
  self:halve(first, half)
  self:halve(first + half, half)
end

--- Loads vectors, rewires them, and puts them back.
---@param count integer
---@param address fun(vector: integer): string
---@param wire fun()
function Wiring:in_place(count, address, wire)
  for i = 0, count - 1 do
    self:load("v" .. i, address(i))
  end
  wire()
  for i = 0, count - 1 do
    self:store(i, address(i))
  end
end

--- Closes what is open, and adds the function to its unit.
---@param stem string
---@return string
function Wiring:finish(stem)
  while self.out.depth > 0 do
    self.out:line("}")
  end
  return self.unit:helper(stem, self.out:text())
end

--- An expression for lanes of a and then of b, by number. It needs a C type named `lanes`.
---@param a string
---@param b string
---@param numbers integer[]
---@return string
function Wiring:shuffled(a, b, numbers)
  local list = table.concat(numbers, ", ")
  return ("(%s)WICK_SHUFFLE(lanes, %s, %s, %s)"):format(self.register, a, b, list)
end

return Wiring
