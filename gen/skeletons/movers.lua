-- Transposes for each element size, which stage strided tiles for the map skeleton.
local Block = require "emit.block"
local Writer = require "emit.writer"
local types = require "ir.types"

--- Transposes `side` vectors within each of their 16-byte pieces, by rounds of perfect shuffles.
--- Each source line is read once, a whole vector at a time, since at a power-of-two pitch the lines
--- would evict each other before a second visit.
---@param unit Unit
---@param t Type
---@return string
local function transpose(unit, t)
  local target, out = unit.target, Writer.new()
  local block, side, register = Block.new(unit, out, 1), 16 // t.bytes, target.register[t.name]
  local length = target.bytes // t.bytes
  out:line("static void @(char *to, ptrdiff_t to_pitch, const char *from, ptrdiff_t from_pitch,")
  out:line("    ptrdiff_t lines, ptrdiff_t length, ptrdiff_t ahead) {")
  out:line("for (ptrdiff_t line = 0; line < lines; line += %d) {", side)
  out:line("for (ptrdiff_t i = 0; i < length; i += %d) {", length)
  out:line("const char *source = from + line * from_pitch + i * %d;", t.bytes)
  out:line("char *corner = to + i * to_pitch + line * %d;", t.bytes)
  local rows = {}
  for i = 0, side - 1 do
    rows[i] = "line_" .. i
    out:line(
      "const %s %s = %s;",
      register,
      rows[i],
      block:apply(
        "from_plain",
        t,
        ("wick_load(source + %d * from_pitch, %d)"):format(i, target.bytes)
      )
    )
    out:line("wick_prefetch(source + %d * from_pitch, ahead);", i)
  end
  for round = 1, math.log(side, 2) // 1 | 0 do
    local zipped = {}
    for i = 0, side - 1 do
      zipped[i] = ("round%d_%d"):format(round, i)
      out:line(
        "const %s %s = %s;",
        register,
        zipped[i],
        block:apply(
          i % 2 == 0 and "zip_low" or "zip_high",
          t,
          rows[i // 2],
          rows[i // 2 + side // 2]
        )
      )
    end
    rows = zipped
  end
  for i = 0, length - 1 do
    out:line(
      "wick_store_piece(corner + %d * to_pitch, %s, %d);",
      i,
      block:apply("to_plain", t, rows[i % side]),
      i // side
    )
  end
  out:line("}")
  out:line("}")
  out:line("}")
  return unit:define("transpose_" .. t.bits, out:text())
end

--- Fills a unit with a CPU target's `wick_movers`.
---@param unit Unit
return function(unit)
  local target, out, names = unit.target, unit.out, {}
  for i, bits in ipairs(target.bytes and types.widths or {}) do
    names[i] = transpose(unit, types.integer(bits))
  end
  out:line("WICK_KERNEL const wick_movers wick_movers_%s = {", target.name)
  out:line(".move = {wick_move_8, wick_move_16, wick_move_32, wick_move_64},")
  if target.bytes then
    out:line(".transpose = {%s},", table.concat(names, ", "))
    out:line(".vector_bytes = %d,", target.bytes)
  end
  if target.streams then out:line(".fence = wick_fence,") end
  out:line("};")
end
