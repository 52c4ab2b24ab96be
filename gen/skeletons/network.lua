-- Sorting networks on vectors of words. A field is { skeleton = "network", i32, i64 or f64 },
-- and gives a `wick_network`, which kernels/support/network.h describes.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"

local named = require("ir.types").named

local MERGED_VECTORS = 8 -- in each step of a merge: enough to hide the wait for the next addresses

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

---@param w Wiring
---@return string
local function pad(w)
  local greatest = Writer.literal(w.t, w.t.is_float and math.huge or w.t.highest)
  w.out:line("static void @(char *from, const char *end) {")
  w.out:line("const %s v0 = %s;", w.register, w.block:apply("splat", w.t, greatest))
  w.out:line("for (; end - from >= %d; from += %d) {", w.bytes, w.bytes)
  w:store(0, "from")
  w.out:line("}")
  if w.block.lanes > 1 then
    w.out:line("const size_t count = (size_t)(end - from) / %d;", w.t.bytes)
    local plain = w.block:apply("to_plain", w.t, "v0")
    w.out:line(
      "if (count > 0) wick_store_part(from, %s, count, %d, %d);",
      plain,
      w.t.bytes,
      w.bytes
    )
  end
  return w:finish("pad")
end

---@param w Wiring
---@param stem "sort"|"halve"
---@param rows integer
---@return string
local function pass(w, stem, rows)
  w.out:line("static void @(char *words, size_t groups, size_t pitch) {")
  w.out:line("for (; groups > 0; groups--, words += %d * pitch) {", rows)
  w.out:line("for (char *at = words; at < words + pitch; at += %d) {", w.bytes)
  w:in_place(rows, function(i) return ("at + %d * pitch"):format(i) end, function()
    if stem == "sort" then return w:sort(rows) end
    w:halve(0, rows)
  end)
  return w:finish(stem)
end

---@param w Wiring
---@return string
local function mirror(w)
  w.out:line("static void @(char *words, size_t groups, size_t pitch, size_t eighth) {")
  w.out:line("const size_t stride = eighth * pitch;")
  w.out:line("for (; groups > 0; groups--, words += 8 * stride) {")
  w.out:line("for (size_t column = 0; column < pitch; column += %d) {", w.bytes)
  w.out:line("char *low = words + column, *high = low + 5 * stride - pitch;")
  w.out:line("for (size_t row = 0; row < eighth; row++, low += pitch, high -= pitch) {")
  local function address(i) return ("%s + %d * stride"):format(i < 4 and "low" or "high", i % 4) end
  w:in_place(8, address, function()
    for i = 0, 3 do
      w:order(i, 7 - i)
    end
    w:halve(0, 4)
    w:halve(4, 4)
  end)
  return w:finish("mirror")
end

--- Two vectors hold elements 0 to 2 * lanes - 1. An arrangement says which bit of an element's
--- number each bit of its place stands for, from the lowest bit of the lane to that of the vector.
---@alias Arrangement integer[]

--- The arrangements that set each lane bit in turn, from the highest, between the two vectors, and
--- then restore the first. Each is one step from the last: it swaps or zips within 16-byte pieces.
---@param lanes integer
---@param piece integer lanes in one
---@return Arrangement[] ordering, Arrangement[] restoring
local function arrangements(lanes, piece)
  local lane_bits, piece_bits = math.log(lanes, 2) // 1 | 0, math.log(piece, 2) // 1 | 0
  local plain, steps = {}, {}
  for bit = 0, lane_bits do
    plain[bit + 1] = bit
  end
  local now, top = plain, lane_bits + 1
  for bit = lane_bits, 0, -1 do
    now = { table.unpack(now) }
    if bit > piece_bits then
      now[bit], now[top] = now[top], now[bit]
    else
      table.insert(now, 1, table.remove(now))
      table.insert(now, table.remove(now, piece_bits + 1))
    end
    steps[#steps + 1] = now
  end
  local zipped = table.remove(steps)
  return steps,
    (lanes == piece and { zipped }) or (lanes == 2 * piece and { zipped, plain }) or { plain }
end

---@param a string
---@param b string
---@param lanes integer[]
---@return string
function Wiring:shuffled(a, b, lanes)
  return ("(%s)WICK_SHUFFLE(lanes, %s, %s, %s)"):format(
    self.register,
    a,
    b,
    table.concat(lanes, ", ")
  )
end

--- Rearranges a vector and the next.
---@param first integer
---@param from Arrangement
---@param to Arrangement
function Wiring:rearrange(first, from, to)
  local lanes, weights, sources = self.block.lanes, {}, { {}, {} }
  for bit, meaning in ipairs(from) do
    weights[meaning] = 1 << bit - 1
  end
  for place = 0, 2 * lanes - 1 do
    local source = 0
    for bit, meaning in ipairs(to) do
      source = source + (place >> bit - 1 & 1) * weights[meaning]
    end
    table.insert(sources[place // lanes + 1], source)
  end
  local a, b = "v" .. first, "v" .. first + 1
  self.out:line("spare = %s;", self:shuffled(a, b, sources[1]))
  self.out:line("%s = %s;", b, self:shuffled(a, b, sources[2]))
  self.out:line("%s = spare;", a)
end

--- Sorts the lanes of each vector, which are bitonic. Two at a time, no lane is idle.
---@param count integer
function Wiring:halve_lanes(count)
  local ordering, restoring = arrangements(self.block.lanes, 16 // self.t.bytes)
  local from = {}
  for bit = 1, #ordering[1] do
    from[bit] = bit - 1
  end
  self.out:line("%s spare;", self.register)
  for step, to in
    ipairs(table.move(restoring, 1, #restoring, #ordering + 1, { table.unpack(ordering) }))
  do
    for first = 0, count - 1, 2 do
      self:rearrange(first, from, to)
      if step <= #ordering then self:order(first, first + 1) end
    end
    from = to
  end
end

--- Of a's next words and b's next in reverse, the lesser of each pair go out next, and are bitonic.
---@param w Wiring
---@param step integer bytes
---@return string
local function merge(w, step)
  local out, lanes, reversed = w.out, w.block.lanes, {}
  for lane = 1, lanes do
    reversed[lane] = lanes - lane
  end
  out:line("static void @(wick_merging *runs) {")
  if lanes > 1 then
    out:line("typedef int%d_t lanes __attribute__((vector_size(%d)));", w.t.bits, w.bytes)
  end
  out:line("const char *a = runs->a, *b = runs->b, *a_end = runs->a_end, *b_end = runs->b_end;")
  out:line("char *to = runs->out, *end = runs->out_end;")
  out:line(
    "for (; a_end - a >= %d && b_end - b >= %d && end - to >= %d; to += %d) {",
    step,
    step,
    step,
    step
  )
  out:line("size_t from_b = 0;")
  for i = 0, MERGED_VECTORS - 1 do
    local own, other = "v" .. i, "w" .. i
    w:load(own, "a + " .. i * w.bytes)
    w:load(other, "b + " .. step - (i + 1) * w.bytes)
    if lanes > 1 then out:line("%s = %s;", other, w:shuffled(other, other, reversed)) end
    local count = lanes > 1 and "WICK_BYTES_SET(%s, %d)" or "(size_t)(%s) * %d"
    out:line("from_b += %s;", count:format(w.block:apply("lt", w.t, other, own), w.t.bytes))
    out:line("%s(&%s, &%s);", w.exchange, own, other)
  end
  out:line("a += %d - from_b;", step)
  out:line("b += from_b;")
  w:halve(0, MERGED_VECTORS)
  if lanes > 1 then w:halve_lanes(MERGED_VECTORS) end
  for i = 0, MERGED_VECTORS - 1 do
    w:store(i, "to + " .. i * w.bytes)
  end
  out:line("}")
  out:line("runs->a = a, runs->b = b, runs->out = to;")
  return w:finish("merge")
end

local network = {}

---@param unit Unit
---@param field table
---@return string
function network.leaf(unit, field)
  local t, out, passes = field[1], Writer.new(), { sort = {}, halve = {} }
  local bytes = unit.target.bytes or t.bytes
  for bits = 1, 4 do
    passes.sort[bits] = pass(Wiring.new(unit, t), "sort", 1 << bits)
    if bits > 1 then passes.halve[bits - 1] = pass(Wiring.new(unit, t), "halve", 1 << bits) end
  end
  out:line("static const wick_network @ = {")
  out:line(".size = %d, .lanes = %d, .is_float = %s,", t.bytes, bytes // t.bytes, t == named.f64)
  out:line(".pad = %s,", pad(Wiring.new(unit, t)))
  out:line(".sort = {%s},", table.concat(passes.sort, ", "))
  out:line(".halve = {%s},", table.concat(passes.halve, ", "))
  out:line(".mirror = %s,", mirror(Wiring.new(unit, t)))
  local step = MERGED_VECTORS * bytes
  out:line(".merge = %s, .step = %d,", merge(Wiring.new(unit, t), step), step)
  out:line("};")
  return "&" .. unit:helper("network", out:text())
end

return network
