-- Transposes for each element size, which stage strided tiles for the map skeleton.
local Block = require "emit.block"
local Writer = require "emit.writer"
local types = require "ir.types"

--- Shuffles a list of vectors in rounds, until what lay across them lies along them.
---@param out Writer
---@param vectors string[]
---@param register string
---@param rule fun(list: string[], pair: integer, is_second: boolean): string, integer and its place
---@return string[]
local function shuffle(out, vectors, register, rule)
  local first = vectors[1]
  for round = 1, math.log(#vectors, 2) // 1 | 0 do
    local shuffled = {}
    for i = 0, #vectors - 1 do
      local expression, place = rule(vectors, i // 2, i % 2 == 1)
      shuffled[place + 1] = ("%s_%d_%d"):format(first, round, place)
      out:line("const %s %s = %s;", register, shuffled[place + 1], expression)
    end
    vectors = shuffled
  end
  return vectors
end

--- How many lines a transpose takes at once: a whole square if the registers hold one, and else as
--- many as fill a 16-byte piece.
---@param target Target
---@param t Type
---@return integer
local function lines_at_once(target, t)
  local square = target.bytes // t.bytes
  return square <= 16 and square or 16 // t.bytes
end

--- Transposes within 16-byte pieces, and then the pieces. Each source line is read once, a whole
--- vector at a time, since at a power-of-two pitch lines evict each other before a second visit.
---@param unit Unit
---@param t Type
---@return string
local function transpose(unit, t)
  local target, out = unit.target, Writer.new()
  local block, register = Block.new(unit, out, 1), target.register[t.name]
  local side, length, lines = 16 // t.bytes, target.bytes // t.bytes, lines_at_once(target, t)
  local function zip(list, pair, is_second)
    local op = is_second and "zip_high" or "zip_low"
    return block:apply(op, t, list[pair + 1], list[pair + 1 + #list // 2]),
      2 * pair + (is_second and 1 or 0)
  end
  local function unzip_pieces(list, pair, is_second)
    local op = is_second and "odd_pieces" or "even_pieces"
    return block:apply(op, types.named.u8, list[2 * pair + 1], list[2 * pair + 2]),
      pair + (is_second and #list // 2 or 0)
  end
  local function plain(vector) return block:apply("to_plain", t, vector) end

  out:line("static void @(char *to, ptrdiff_t to_pitch, const char *from, ptrdiff_t from_pitch,")
  out:line("    ptrdiff_t lines, ptrdiff_t length, ptrdiff_t ahead) {")
  out:line("for (ptrdiff_t line = 0; line < lines; line += %d) {", lines)
  out:line("for (ptrdiff_t i = 0; i < length; i += %d) {", length)
  out:line("const char *source = from + line * from_pitch + i * %d;", t.bytes)
  out:line("char *corner = to + i * to_pitch + line * %d;", t.bytes)
  local groups = {}
  for first = 0, lines - 1, side do
    local loaded = {}
    for i = 1, side do
      local load = ("wick_load(wick_visit(&source, from_pitch, ahead), %d)"):format(target.bytes)
      loaded[i] = "line" .. first + i - 1
      out:line("const %s %s = %s;", register, loaded[i], block:apply("from_plain", t, load))
    end
    groups[#groups + 1] = shuffle(out, loaded, register, zip)
  end
  local rows = {}
  for i = 1, lines == length and side or 0 do
    local across = {}
    for group, vectors in ipairs(groups) do
      across[group] = vectors[i]
    end
    for piece, vector in ipairs(shuffle(out, across, register, unzip_pieces)) do
      rows[(piece - 1) * side + i] = vector
    end
  end
  for i = 0, length - 1 do
    if rows[i + 1] then
      out:line("wick_store(corner, %s, %d);", plain(rows[i + 1]), target.bytes)
    else
      out:line("wick_store_piece(corner, %s, %d);", plain(groups[1][i % side + 1]), i // side)
    end
    out:line("corner = wick_advance(corner, to_pitch);")
  end
  out:line("}")
  out:line("}")
  out:line("}")
  return unit:define("transpose_" .. t.bits, out:text())
end

--- Fills a unit with a CPU target's `wick_movers`.
---@param unit Unit
return function(unit)
  local target, out, names, lines = unit.target, unit.out, {}, {}
  unit:include("movers.h")
  for i, bits in ipairs(target.bytes and types.widths or {}) do
    names[i] = transpose(unit, types.integer(bits))
    lines[i] = lines_at_once(target, types.integer(bits))
  end
  out:line("WICK_KERNEL const wick_movers wick_movers_%s = {", target.name)
  out:line(".move = {wick_move_8, wick_move_16, wick_move_32, wick_move_64},")
  if target.bytes then
    out:line(".transpose = {%s},", table.concat(names, ", "))
    out:line(".lines = {%s},", table.concat(lines, ", "))
    out:line(".vector_bytes = %d,", target.bytes)
  end
  if target.streams then out:line(".fence = wick_fence,") end
  out:line("};")
end
