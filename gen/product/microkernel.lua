-- The microkernel: a tile of a few rows of a times vectors of b, repeated across the columns.
local Tile = require "product.tile"
local Vectors = require "product.vectors"
local Writer = require "emit.writer"
local constants = require "constants"
local finish = require "product.finish"
local types = require "ir.types"

local LINE_BYTES, UNROLLED = constants.WICK_LINE_BYTES, constants.WICK_AHEAD_STEPS

--- With one row, memory is the limit. Where vectors are whole lines, the processor doesn't follow a
--- tile along the few rows at a time that a large b is read in, so it asks for the next few.
---@param tile Tile
---@return boolean
local function fetches_b(tile)
  local is_wide = tile.v.bytes == LINE_BYTES and tile.vectors >= tile.v.panel
  return tile.rows == 1 and tile.record.depth == 1 and is_wide
end

--- A narrow tile does so little with a that memory is the limit. And where a is screened before it
--- is multiplied, nothing else would overlap the wait for it.
---@param tile Tile
---@return boolean
local function fetches_a(tile)
  local would_wait = tile.vectors < tile.v.panel or tile.record.careful ~= nil
  return would_wait and tile.rows == constants.WICK_MR
end

--- How many of an instruction cover some rows.
---@param record Record
---@param rows integer
---@return integer
local function groups_of(record, rows) return (rows + record.rows - 1) // record.rows end

--- A group's words of a, repeated across a vector. Past the last row, that is read again.
---@param tile Tile
---@param pass StepPass
---@param group integer
---@return string
local function repeated(tile, pass, group)
  local v, record, stored = tile.v, tile.record, pass.a.stored
  local word = stored.bytes >= 4 and stored or types.integer(record.depth * stored.bits)
  local words = Vectors.new(v.unit, word)
  local function splat(row)
    local address = ("row_%d + k + %d"):format(math.min(row, tile.rows - 1), pass.a.offset or 0)
    if word.bytes > record.a.bytes then
      return words:apply("splat", ("wick_word_at(%s, %d)"):format(address, word.bytes))
    end
    return words:splat(address)
  end
  local row = group * record.rows
  local value = record.rows == 1 and splat(row)
    or words:zip("zip_low", word.bits, splat(row), splat(row + 1))
  return v:interpret(pass.a, v:to_plain(word, value))
end

--- One instruction for each accumulator. Whichever of a and b takes fewer registers is loaded
--- first, and held.
---@param tile Tile
---@param pass StepPass
local function multiply(tile, pass)
  local v, out, together = tile.v, tile.out, tile.record.rows
  local function load_a(group)
    out:line("const __auto_type a_%d = %s;", group, repeated(tile, pass, group))
  end
  local function load_b(part)
    local parts = v.panel * together
    local place = part % parts * v.lanes * tile.word // together
    local address = ("b + %d * b_panel + %d"):format(part // parts, place)
    out:line("const __auto_type b_%d = %s;", part, v:fetch(pass.b, address))
  end
  local held, passing = groups_of(tile.record, tile.rows), tile.vectors * together
  local holds_b = passing <= held
  if holds_b then
    held, passing = passing, held
  end
  for i = 0, held - 1 do
    (holds_b and load_b or load_a)(i)
  end
  for j = 0, passing - 1 do
    (holds_b and load_a or load_b)(j)
    for i = 0, held - 1 do
      local group, part = holds_b and j or i, holds_b and i or j
      local name = Tile.sum(group * together + part % together, part // together)
      v:accumulate(out, name, "a_" .. group, "b_" .. part, pass.rule)
    end
  end
end

--- One step of the depth.
---@param tile Tile
local function step(tile)
  local out = tile.out
  if fetches_b(tile) then
    out:line("if (b_ahead) {")
    tile:each_line(tile.word, function(panel, place)
      out:line("wick_fetch(b + %d * b_panel + %d + b_ahead);", panel, place)
    end)
    out:line("}")
  end
  for _, pass in ipairs(tile.method.passes) do
    out:line("{")
    multiply(tile, pass)
    out:line("}")
  end
  out:line("k = wick_step(k, a_step), b = wick_step(b, b_pitch);")
end

---@param tile Tile
local function depth_loops(tile)
  local out = tile.out
  local function fetch(from)
    tile:each_line(tile.word, function(panel, place)
      out:line("wick_fetch(%s + %d * call->ahead_panel + %d);", from, panel, place)
    end)
  end
  out:line("uintptr_t b = panel, ahead = ahead_panel;")
  if fetches_b(tile) then
    out:line("const bool is_streamed = b_pitch >= 4096 && call->depth <= 8;")
    out:line("const ptrdiff_t b_ahead = is_streamed ? call->depth * b_pitch : 0;")
  end
  out:line("const char *const *rows = call->a;")
  out:line("for (ptrdiff_t taps = call->taps; taps > 0; taps--, rows += WICK_MR) {")
  for row = 0, tile.rows - 1 do
    out:line("const char *row_%d = rows[%d];", row, row)
  end
  out:line("ptrdiff_t k = 0, steps = call->depth;")
  local is_full = tile.vectors >= tile.v.panel or tile.rows == constants.WICK_MR
  if is_full and not tile.record.is_seldom then
    out:line("for (; steps >= %d; steps -= %d) {", UNROLLED, UNROLLED)
    if tile.rows > 1 then fetch("ahead") end
    if tile.rows > 1 and tile.vectors >= tile.v.panel then
      out:line("if (WICK_RARELY(call->more_ahead)) {")
      out:line("uintptr_t more = ahead;")
      out:line('_Pragma("GCC unroll 1") for (ptrdiff_t i = call->more_ahead; i > 0; i--) {')
      out:line("more = wick_step(more, b_panel);")
      fetch("more")
      out:line("}")
      out:line("}")
    end
    if fetches_a(tile) then
      out:line("if (a_ahead) {")
      for row = 0, tile.rows - 1 do
        out:line("wick_fetch((uintptr_t)row_%d + (k + a_ahead));", row)
      end
      out:line("}")
    end
    out:line("ahead = wick_step(ahead, call->ahead_step);")
    out:line('_Pragma("GCC unroll %d") for (int i = 0; i < %d; i++) {', UNROLLED, UNROLLED)
    step(tile)
    out:line("}")
    out:line("}")
  end
  out:line("for (; steps > 0; steps--) {")
  if tile.record.fold and tile.rows > 1 then -- its steps are too long to gain by unrolling
    out:line("if (steps %% %d == 0) {", UNROLLED)
    fetch("ahead")
    out:line("ahead = wick_step(ahead, call->ahead_step);")
    out:line("}")
  end
  step(tile)
  out:line("}")
  out:line("}")
end

--- Sets a tile's sums to the totals so far: its addend, or if it has none, the fold's identity.
---@param tile Tile
---@param fold RecordFold
local function resume(tile, fold)
  local v, out = tile.v, tile.out
  out:line("if (call->addend.data) {")
  out:line("const char *from = (char *)call->addend.data + column * %d;", v.type.bytes)
  out:line("const size_t rest = call->columns - column - %d;", (tile.vectors - 1) * v.lanes)
  out:line("const size_t last = rest < %d ? rest : %d;", v.lanes, v.lanes)
  tile:each_sum(function(row, vector)
    local address = ("from + %d * call->addend.pitch + %d"):format(row, vector * v.bytes)
    local count = vector == tile.vectors - 1 and "last" or nil
    out:line("%s = %s;", Tile.sum(row, vector), fold.turn(v:load(address, count)))
  end)
  out:line("}")
end

--- Tiles of one width, for as long as each of their vectors has a column.
---@param tile Tile
local function across(tile)
  local v, out, columns, fold = tile.v, tile.out, tile.vectors * tile.v.lanes, tile.record.fold
  local identity = fold and fold.turn(fold.identity) or v:apply("splat", "0")
  out:line("for (; call->columns - column > %d; column += %d) {", columns - v.lanes, columns)
  for row = 0, groups_of(tile.record, tile.rows) * tile.record.rows - 1 do
    for vector = 0, tile.vectors - 1 do
      out:line("%s %s = %s;", v.register, Tile.sum(row, vector), identity)
    end
  end
  if fold and fold.resumes then resume(tile, fold) end
  if tile.vectors == v.panel then finish.fetch(tile) end
  depth_loops(tile)
  finish.store(tile)
  if tile.vectors >= v.panel then
    out:line("panel += %d * b_panel;", tile.vectors // v.panel)
    out:line("ahead_panel += %d * call->ahead_panel;", tile.vectors // v.panel)
  else
    out:line("panel += %d;", columns * tile.word)
  end
  out:line("}")
end

--- The widths of tile, in vectors. With few rows, several panels at once hide the sums' latency.
---@param v Vectors
---@param record Record
---@param rows integer
---@return integer[]
local function widths(v, record, rows)
  local widest, list = 8, {}
  rows = groups_of(record, rows) * record.rows
  while rows * widest + math.min(rows, widest) + 1 > v.registers do
    widest = widest // 2
  end
  list[1] = widest > v.panel and not record.is_seldom and widest or nil
  for shift = 0, math.log(v.panel, 2) // 1 | 0 do
    list[#list + 1] = v.panel >> shift
  end
  return list
end

--- A function that finds each row's product with a column of a biased b's zeros. Its vectors run
--- along the depth, so it costs a small part of one tile.
---@param v Vectors
---@param record Record
---@param pass StepPass
---@return string
local function biases(v, record, pass)
  local out, most, columns = Writer.new(), constants.WICK_MR, constants.WICK_DOT_COLUMNS
  local zeros, bytes = v:interpret(pass.b, "(wick_plain){0}"), Vectors.new(v.unit, pass.b.type)
  local function add(count)
    for row = 0, most - 1 do
      local address = ("(uintptr_t)a[rows > %d ? %d : 0] + k"):format(row, row)
      v:accumulate(out, "sum_" .. row, v:fetch(pass.a, address, count), "zeros", pass.rule)
    end
  end
  if record.rows == 2 then zeros = bytes:zip("zip_low", 64, zeros, bytes:apply("splat", "0")) end
  out:line("static void @(const wick_micropanel *call, int rows, int32_t *biases) {")
  out:line("const __auto_type zeros = %s;", zeros)
  out:line("const ptrdiff_t bytes = call->depth * %d, whole = bytes & -%d;", record.depth, v.bytes)
  local sums = {}
  for row = 0, (most + columns - 1) // columns * columns - 1 do
    sums[row + 1] = "sum_" .. row
    out:line("%s sum_%d = %s;", v.register, row, v:apply("splat", "0"))
  end
  out:line("const char *const *a = call->a;")
  out:line("for (ptrdiff_t taps = call->taps, k; taps > 0; taps--, a += WICK_MR) {")
  out:line("for (k = 0; k < whole; k += %d) {", v.bytes)
  add()
  out:line("}")
  out:line("if (whole < bytes) {")
  add("(bytes - whole)")
  out:line("}")
  out:line("}")
  for row = 0, most - 1, columns do
    local list = table.concat(sums, ", ", row + 1, row + columns)
    local count = math.min(most - row, columns)
    out:line("%s(biases + %d, %d, false, %s);", v:totals(), row, count, list)
  end
  out:line("}")
  return v.unit:helper("biases", out:text())
end

--- Emits a `wick_micropanel_kernel`.
---@param v Vectors
---@param record Record
---@param method RecordMethod
---@param rows integer
---@return string
return function(v, record, method, rows)
  local out = Writer.new()
  out:line("static void @(const wick_micropanel *restrict call) {")
  if record.fold then out:line("const wick_word *const words = call->words;") end
  if method.is_biased then
    out:line("int32_t biases[WICK_MR];")
    out:line("%s(call, %d, biases);", biases(v, record, method.passes[1]), rows)
  end
  out:line("const ptrdiff_t a_step = call->a_step, a_ahead = call->a_ahead;")
  out:line("const ptrdiff_t b_pitch = call->b_pitch, b_panel = call->b_panel;")
  out:line("uintptr_t panel = (uintptr_t)call->b, ahead_panel = call->ahead;")
  out:line("ptrdiff_t column = 0;")
  for _, vectors in ipairs(widths(v, record, rows)) do
    across(Tile.new(v, out, record, method, rows, vectors))
  end
  out:line("}")
  return v.unit:define(("multiply_%s_%s_%d"):format(record.name, method.b.name, rows), out:text())
end
