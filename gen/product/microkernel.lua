-- The register tile: a few rows of a times vectors of b, repeated across a strip of the product.
local Writer = require "emit.writer"

local STRIP_ROWS = 6 -- WICK_MR
local LINE_BYTES = 64 -- WICK_LINE_BYTES
local UNROLLED = 4 -- steps of the depth to each prefetch, as in `wick_micropanel`

local strip = { ROWS = STRIP_ROWS }

---@class Tile
---@field v Vectors
---@field out Writer
---@field b Type how b is stored
---@field rows integer
---@field vectors integer

---@param row integer
---@param vector integer
---@return string
local function sum(row, vector) return ("sum_%d_%d"):format(row, vector) end

---@param tile Tile
---@param visit fun(row: integer, vector: integer)
local function each_sum(tile, visit)
  for row = 0, tile.rows - 1 do
    for vector = 0, tile.vectors - 1 do
      visit(row, vector)
    end
  end
end

--- Prefetches each line of a row as wide as the tile.
---@param tile Tile
---@param size integer of an element
---@param prefetch fun(panel: integer, place: integer)
local function each_line(tile, size, prefetch)
  for vector = 0, tile.vectors - 1 do
    local place = vector % tile.v.panel * tile.v.lanes * size
    if place % LINE_BYTES == 0 then prefetch(vector // tile.v.panel, place) end
  end
end

--- With one row, memory is the limit. Where vectors are whole lines, the processor doesn't follow a
--- tile along the few rows at a time that a large b is read in, so it asks for the next few.
---@param tile Tile
---@return boolean
local function fetches_b(tile)
  return tile.rows == 1 and tile.v.bytes == LINE_BYTES and tile.vectors >= tile.v.panel
end

--- One step of the depth. Whichever of a and b takes fewer registers is loaded first, and held.
---@param tile Tile
local function step(tile)
  local v, out, load = tile.v, tile.out, tile.v:loader(tile.b)
  local function load_a(row)
    out:line("const %s a_%d = %s;", v.register, row, v:splat(("row_%d + k"):format(row)))
  end
  local function load_b(vector)
    local place = vector % v.panel * v.lanes * tile.b.bytes
    local address = ("b + %d * b_panel + %d"):format(vector // v.panel, place)
    out:line("const %s b_%d = %s(%s, %d);", v.register, vector, load, address, v.lanes)
  end
  if fetches_b(tile) then
    out:line("if (b_ahead) {")
    each_line(tile, tile.b.bytes, function(panel, place)
      out:line("wick_fetch(b + %d * b_panel + %d + b_ahead);", panel, place)
    end)
    out:line("}")
  end
  local holds_b = tile.vectors <= tile.rows
  local held, passing = tile.rows, tile.vectors
  if holds_b then
    held, passing = passing, held
  end
  for i = 0, held - 1 do
    (holds_b and load_b or load_a)(i)
  end
  for j = 0, passing - 1 do
    (holds_b and load_a or load_b)(j)
    for i = 0, held - 1 do
      local row, vector = holds_b and j or i, holds_b and i or j
      v:accumulate(out, sum(row, vector), "a_" .. row, "b_" .. vector)
    end
  end
  out:line("k = wick_step(k, a_step), b = wick_step(b, b_pitch);")
end

---@param tile Tile
local function depth_loops(tile)
  local out = tile.out
  local function fetch(panel, place)
    out:line("wick_fetch(ahead + %d * strip->ahead_panel + %d);", panel, place)
  end
  out:line("uintptr_t b = panel, ahead = ahead_panel;")
  if fetches_b(tile) then
    out:line("const bool is_streamed = b_pitch >= 4096 && strip->depth <= 8 && !strip->b_skip;")
    out:line("const ptrdiff_t b_ahead = is_streamed ? strip->depth * b_pitch : 0;")
  end
  out:line("const char *const *rows = strip->a;")
  out:line("for (ptrdiff_t taps = strip->taps; taps > 0; taps--, rows += WICK_MR) {")
  for row = 0, tile.rows - 1 do
    out:line("const char *row_%d = rows[%d];", row, row)
  end
  out:line("ptrdiff_t k = 0, steps = strip->depth;")
  if tile.v.type.is_float and (tile.vectors >= tile.v.panel or tile.rows == STRIP_ROWS) then
    out:line("for (; steps >= %d; steps -= %d) {", UNROLLED, UNROLLED)
    if tile.rows > 1 then each_line(tile, tile.b.bytes, fetch) end
    out:line("ahead = wick_step(ahead, strip->ahead_step);")
    out:line('_Pragma("GCC unroll %d") for (int i = 0; i < %d; i++) {', UNROLLED, UNROLLED)
    step(tile)
    out:line("}")
    out:line("}")
  end
  out:line("for (; steps > 0; steps--) {")
  step(tile)
  out:line("}")
  out:line("b += strip->b_skip;")
  out:line("}")
end

--- The function that finishes a tile whose last vector is partial, from a copy of its sums.
---@param v Vectors
---@return string
local function edge(v)
  local out, size, lanes = Writer.new(), v.type.bytes, v.lanes
  out:line("WICK_OUTLINE void @(const wick_micropanel *strip, ptrdiff_t column, ptrdiff_t rows,")
  out:line("    const char *sums) {")
  out:line("const wick_rows addend = strip->addend;")
  out:line("for (ptrdiff_t row = 0; row < rows; row++) {")
  out:line("for (ptrdiff_t j = column; j < strip->columns; j += %d) {", v.lanes)
  out:line("const size_t left = strip->columns - j, count = left < %d ? left : %d;", lanes, lanes)
  out:line("%s sum = %s;", v.register, v:load(("wick_next(&sums, %d)"):format(v.bytes)))
  out:line("if (addend.data) {")
  out:line("const char *from = (char *)addend.data + row * addend.pitch;")
  local along = v:load(("from + j * %d"):format(size), "count")
  out:line("const %s term = addend.step ? %s : %s;", v.register, along, v:splat("from"))
  out:line("sum = %s;", v:apply("add", "sum", "term"))
  out:line("}")
  local to = ("strip->out + row * strip->out_pitch + j * %d"):format(size)
  out:line("wick_store_first(%s, %s, count * %d);", to, v:apply("to_plain", "sum"), size)
  out:line("}")
  out:line("}")
  out:line("}")
  return v.unit:helper("edge_" .. v.type.name, out:text())
end

---@param tile Tile
local function finish(tile)
  local v, out = tile.v.sums, tile.out
  local function total(row, vector) return ("total_%d_%d"):format(row, vector) end
  local function add(addend)
    each_sum(tile, function(row, vector)
      local from = ("addend + %d * addend_pitch"):format(row)
      out:line(
        "%s = %s;",
        total(row, vector),
        v:apply("add", total(row, vector), addend(from, vector))
      )
    end)
  end
  each_sum(
    tile,
    function(row, vector)
      out:line("%s %s = %s;", v.register, total(row, vector), tile.v:total(sum(row, vector)))
    end
  )
  out:line("const bool is_whole = strip->columns - column >= %d;", tile.vectors * v.lanes)
  out:line("if (is_whole && strip->addend.data) {")
  out:line("const char *addend = strip->addend.data;")
  out:line("const ptrdiff_t addend_pitch = strip->addend.pitch;")
  out:line("if (strip->addend.step) {")
  out:line("addend += column * %d;", v.type.bytes)
  add(function(from, vector) return v:load(("%s + %d"):format(from, vector * v.bytes)) end)
  out:line("} else {")
  add(function(from) return v:splat(from) end)
  out:line("}")
  out:line("}")
  out:line("wick_plain spare[%d];", tile.rows * tile.vectors)
  out:line("char *const corner = strip->out + column * %d;", v.type.bytes)
  out:line("uintptr_t to = is_whole ? (uintptr_t)corner : (uintptr_t)spare;")
  out:line("const ptrdiff_t to_pitch = is_whole ? strip->out_pitch : %d;", tile.vectors * v.bytes)
  each_sum(tile, function(row, vector)
    if row > 0 and vector == 0 then out:line("to = wick_step(to, to_pitch);") end
    out:line(v:store(("(char *)to + %d"):format(vector * v.bytes), total(row, vector)))
  end)
  out:line("if (WICK_RARELY(!is_whole))")
  out:line("    %s(strip, column, %d, (char *)spare);", edge(v), tile.rows)
end

--- The lines that the sums are due in may be far away, and there is the whole depth to fetch them.
---@param tile Tile
local function fetch_output(tile)
  local out, size = tile.out, tile.v.type.bytes
  local last = tile.vectors * tile.v.lanes - 1 -- the first line may be the tile before's
  out:line("uintptr_t due = (uintptr_t)strip->out + (column + %d) * %d;", last, size)
  out:line('_Pragma("GCC unroll %d") for (int i = 0; i < %d; i++) {', tile.rows, tile.rows)
  each_line(
    tile,
    size,
    function(_, place) out:line("__builtin_prefetch((const void *)(due - %d), 1);", place) end
  )
  out:line("due = wick_step(due, strip->out_pitch);")
  out:line("}")
end

--- Tiles of one width, for as long as each of their vectors has a column.
---@param tile Tile
local function across(tile)
  local v, out, columns = tile.v, tile.out, tile.vectors * tile.v.lanes
  out:line("for (; strip->columns - column > %d; column += %d) {", columns - v.lanes, columns)
  each_sum(
    tile,
    function(row, vector)
      out:line("%s %s = %s;", v.register, sum(row, vector), v:apply("splat", "0"))
    end
  )
  if tile.vectors == v.panel then fetch_output(tile) end
  depth_loops(tile)
  finish(tile)
  if tile.vectors >= v.panel then
    out:line("panel += %d * b_panel;", tile.vectors // v.panel)
    out:line("ahead_panel += %d * strip->ahead_panel;", tile.vectors // v.panel)
  else
    out:line("panel += %d;", columns * tile.b.bytes)
  end
  out:line("}")
end

--- The widths of tile, in vectors. With few rows, several panels at once hide the sums' latency.
---@param v Vectors
---@param rows integer
---@return integer[]
local function widths(v, rows)
  local widest, list = 8, {}
  while rows * widest + math.min(rows, widest) + 1 > v.registers do
    widest = widest // 2
  end
  list[1] = widest > v.panel and v.type.is_float and widest or nil
  for shift = 0, math.log(v.panel, 2) // 1 | 0 do
    list[#list + 1] = v.panel >> shift
  end
  return list
end

--- Emits a `wick_micropanel_kernel`.
---@param v Vectors
---@param b Type
---@param rows integer
---@return string
function strip.emit(v, b, rows)
  local out = Writer.new()
  out:line("static void @(const wick_micropanel *restrict strip) {")
  out:line("const ptrdiff_t a_step = strip->a_step;")
  out:line("const ptrdiff_t b_pitch = strip->b_pitch, b_panel = strip->b_panel;")
  out:line("uintptr_t panel = (uintptr_t)strip->b, ahead_panel = strip->ahead;")
  out:line("ptrdiff_t column = 0;")
  for _, vectors in ipairs(widths(v, rows)) do
    across { v = v, out = out, b = b, rows = rows, vectors = vectors }
  end
  out:line("}")
  return v.unit:define(("strip_%s_%s_%d"):format(v:label(), b.name, rows), out:text())
end

return strip
