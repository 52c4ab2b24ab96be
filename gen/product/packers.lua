-- Packers, which convert factors and cut them into panels, and the conversions of finished sums.
local P = require "ir.primitives"
local Vectors = require "product.vectors"
local Writer = require "emit.writer"
local types = require "ir.types"

local packers = {}

---@class Conversion
---@field v Vectors whose lanes are the columns that it takes at once
---@field from Type
---@field to Type
---@field depth integer the rows that become one
---@field pads boolean whether to write whole vectors

--- The word of each column, from a vector of each row and a mask of the rows that exist.
---@param c Conversion
---@param out Writer
---@param count string?
---@return string plain
local function interleave(c, out, count)
  local word, inputs = c.v.type, {}
  inputs[1] = { type = word, value = c.v:apply("splat", "kept") }
  for i = 1, c.depth do
    local plain = c.v:read(("from + row_%d"):format(i - 1), c.from, count)
    inputs[i + 1] = { type = c.from, value = c.v:from_plain(c.from, plain) }
  end
  return c.v:to_plain(word, c.v:compute(out, inputs, function(kept, ...)
    local joined
    for i, x in ipairs { ... } do
      x = P.convert(P.bitcast(P.convert(x, c.to), types.integer(c.to.bits)), word)
      joined = joined and joined | x << (i - 1) * c.to.bits or x
    end
    return joined & kept
  end))
end

--- Converts one vector, or with a count, the first part of one.
---@param c Conversion
---@param out Writer
---@param count string?
local function vector(c, out, count)
  local v, from, to, written = c.v, c.from, c.to, not c.pads and count or nil
  if c.depth > 1 then
    out:line(v:write("to", interleave(c, out, count), v.type))
  elseif from == to then
    out:line(v:write("to", v:read("from", from, count), to, written))
  elseif v.unit.target.bytes then
    local given = v:from_plain(from, v:read("from", from, count))
    out:line(v:write("to", v:to_plain(to, v:convert(out, given, from, to)), to, written))
  else
    out:line("WICK_INDEPENDENT for (ptrdiff_t i = 0; i < %s; i++) {", written or v.lanes)
    local given = ("((const %s *)from)[i]"):format(from.c)
    given = c.pads and count and ("i < %s ? %s : 0"):format(count, given) or given
    out:line("((%s *)to)[i] = %s;", to.c, v:convert(out, given, from, to))
    out:line("}")
  end
end

--- Emits a `wick_conversion_kernel`.
---@param c Conversion
---@param width integer the columns of a panel
---@return string
local function emit(c, width)
  local out, lanes, vectors = Writer.new(), c.v.lanes, width // c.v.lanes
  local word = c.to.bytes * c.depth
  local advance = ("from += %d, to += %d"):format(lanes * c.from.bytes, lanes * word)
  out:line("static void @(const wick_conversion *conversion) {")
  out:line("wick_conversion c = *conversion;")
  out:line("for (; c.rows > 0; c.rows -= %d) {", c.depth)
  if c.depth > 1 then -- past the last row, the first is read again and masked
    out:line("const uint64_t kept = c.rows < %d ?", c.depth)
    out:line("    (UINT64_C(1) << c.rows * %d) - 1 : UINT64_MAX;", c.to.bits)
    for i = 0, c.depth - 1 do
      out:line("const ptrdiff_t row_%d = c.rows > %d ? %d * c.from_pitch : 0;", i, i, i)
    end
  end
  out:line("const char *from = c.from;")
  out:line("char *to = c.to;")
  out:line("c.from = (char *)((uintptr_t)from + %d * c.from_pitch), c.to += c.to_pitch;", c.depth)
  out:line("ptrdiff_t left = c.columns;")
  out:line("for (; left >= %d; left -= %d, to += c.to_skip) {", width, width)
  out:line('_Pragma("GCC unroll 4") for (int j = 0; j < %d; j++, %s) {', vectors, advance)
  vector(c, out)
  out:line("}")
  out:line("}")
  out:line("for (; left > 0; left -= %d, %s) {", lanes, advance)
  out:line("const ptrdiff_t count = left < %d ? left : %d;", lanes, lanes)
  vector(c, out, "count")
  out:line("}")
  out:line("}")
  out:line("}")
  return c.v.unit:helper(("%s_to_%s"):format(c.from.name, c.to.name), out:text())
end

--- Emits a conversion of rows.
---@param unit Unit
---@param from Type
---@param to Type
---@param pads boolean
---@return string
function packers.conversion(unit, from, to, pads)
  local v = Vectors.new(unit, from.bytes > to.bytes and from or to)
  return emit({ v = v, from = from, to = to, depth = 1, pads = pads }, v.lanes * v.panel)
end

--- Emits a packer of b, from rows that run along its columns.
---@param sums Vectors
---@param from Type
---@param to Type
---@param depth integer KR
---@return string
function packers.panels(sums, from, to, depth)
  local v = depth == 1 and sums or Vectors.new(sums.unit, types.integer(depth * to.bits))
  return emit({ v = v, from = from, to = to, depth = depth, pads = true }, sums.lanes * sums.panel)
end

--- Emits a record's `least_exponent`. Doubling drops the sign, and less one, zero is the greatest.
---@param unit Unit
---@param t Type
---@return string
function packers.least_exponent(unit, t)
  local v, out = Vectors.new(unit, types.integer(t.bits)), Writer.new()
  local ones = v:apply("splat", "-1")
  local function lower(least, place, count)
    local x = v:load(("from + (i + %d) * %d"):format(place * v.lanes, t.bytes), count)
    out:line("%s = %s;", least, v:apply("min", least, v:apply("add", v:apply("add", x, x), ones)))
  end
  out:line("static int @(const char *from, ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t columns) {")
  out:line("%s even = %s, odd = even;", v.register, ones)
  out:line("for (; rows > 0; rows--, from = (char *)((uintptr_t)from + pitch)) {")
  out:line("ptrdiff_t i = 0;")
  out:line("for (; i + %d <= columns; i += %d) {", 2 * v.lanes, 2 * v.lanes)
  lower("even", 0)
  lower("odd", 1)
  out:line("}")
  out:line("for (; i < columns; i += %d) {", v.lanes)
  lower("even", 0, ("(columns - i < %d ? columns - i : %d)"):format(v.lanes, v.lanes))
  out:line("}")
  out:line("}")
  out:line("%s lanes[%d], least = -1;", v.type.c, v.lanes)
  out:line(v:store("lanes", v:apply("min", "even", "odd")))
  out:line("for (int i = 0; i < %d; i++)", v.lanes)
  out:line("    least = lanes[i] < least ? lanes[i] : least;")
  out:line("return (least + 1) >> %d;", t.bits - t.exponent_bits)
  out:line("}")
  return unit:helper("least_exponent", out:text())
end

return packers
