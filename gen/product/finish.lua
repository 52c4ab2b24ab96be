-- The end of a register tile: its sums get their addend, and are stored.
local Tile = require "product.tile"
local Writer = require "emit.writer"
local constants = require "constants"

local finish = {}

--- A vector of sums in the record's own dtype, as plain bytes.
---@param v Vectors
---@param record Record
---@param sum string
---@return string
local function narrowed(v, record, sum)
  local reading = { stored = v.type, type = record.a }
  return v:to_plain(record.a, v:interpret(reading, v:to_plain(v.type, sum)))
end

---@param record Record
---@return boolean
local function adds_addend(record) return not (record.fold and record.fold.resumes) end

--- The function that finishes a tile from a copy of its sums, as when its last vector is partial.
---@param v Vectors
---@param record Record
---@return string
local function edge(v, record)
  local out, size, lanes = Writer.new(), v.type.bytes, v.lanes
  local function store(plain, bytes)
    local to = ("call->out + row * call->out_pitch + j * %d"):format(bytes)
    out:line("wick_store_first(%s, %s, count * %d);", to, plain, bytes)
  end
  out:line("WICK_OUTLINE void @(const wick_micropanel *call, ptrdiff_t column, ptrdiff_t rows,")
  out:line("    ptrdiff_t columns, const char *sums) {")
  out:line("const wick_rows addend = call->addend;")
  out:line("for (ptrdiff_t row = 0; row < rows; row++) {")
  out:line("for (ptrdiff_t j = column; j < column + columns; j += %d) {", lanes)
  out:line("const size_t left = call->columns - j, count = left < %d ? left : %d;", lanes, lanes)
  out:line("%s sum = %s;", v.register, v:load(("wick_next(&sums, %d)"):format(v.bytes)))
  if adds_addend(record) then
    out:line("if (addend.data) {")
    out:line("const char *from = (char *)addend.data + row * addend.pitch;")
    local along = v:load(("from + j * %d"):format(size), "count")
    out:line("const %s term = addend.step ? %s : %s;", v.register, along, v:splat("from"))
    out:line("sum = %s;", v:apply("add", "sum", "term"))
    out:line("}")
  end
  if record.narrows then
    out:line("if (call->narrows) {")
    store(narrowed(v, record, "sum"), record.a.bytes)
    out:line("continue;")
    out:line("}")
  end
  store(v:apply("to_plain", "sum"), size)
  out:line("}")
  out:line("}")
  out:line("}")
  return v.unit:helper("edge_" .. v.type.name, out:text())
end

---@param row integer
---@param vector integer
---@return string
local function total(row, vector) return ("total_%d_%d"):format(row, vector) end

--- A vector of a row's sums. Where an instruction takes two rows, two accumulators each hold half.
---@param tile Tile
---@param row integer
---@param vector integer
---@return string
local function total_of(tile, row, vector)
  local v, sum = tile.v, Tile.sum(row, vector)
  if tile.record.rows == 2 then
    local half = row % 2 == 0 and "zip_low" or "zip_high"
    sum = v:zip(half, 64, Tile.sum(row & ~1, vector), Tile.sum(row | 1, vector))
  end
  if tile.record.fold then return tile.record.fold.turn(sum) end
  if not tile.method.is_biased then return v:total(sum) end
  return v:apply("sub", sum, v:apply("splat", ("biases[%d]"):format(row)))
end

--- Only AVX-512 has masks that cost nothing. With those, a partial vector is like any other.
---@param tile Tile
---@param vector integer
---@return boolean
local function is_masked(tile, vector) return tile.v.bytes > 32 and vector == tile.vectors - 1 end

---@param tile Tile
local function add_addend(tile)
  local v, out = tile.v.sums, tile.out
  local function add(term)
    tile:each_sum(function(row, vector)
      local name, from = total(row, vector), ("addend + %d * addend_pitch"):format(row)
      out:line("%s = %s;", name, v:apply("add", name, term(from, vector)))
    end)
  end
  out:line("if (is_whole && call->addend.data) {")
  out:line("const char *addend = call->addend.data;")
  out:line("const ptrdiff_t addend_pitch = call->addend.pitch;")
  out:line("if (call->addend.step) {")
  out:line("addend += column * %d;", v.type.bytes)
  add(function(from, vector)
    local address = ("%s + %d"):format(from, vector * v.bytes)
    if not is_masked(tile, vector) then return v:load(address) end
    return v:apply("from_plain", ("wick_load_masked(%s, last * %d)"):format(address, v.type.bytes))
  end)
  out:line("} else {")
  add(function(from) return v:splat(from) end)
  out:line("}")
  out:line("}")
end

--- Stores the totals in rows from `to`, which are `to_pitch` apart.
---@param tile Tile
---@param t Type
---@param plain fun(total: string): string
local function store_rows(tile, t, plain)
  local v, out = tile.v, tile.out
  tile:each_sum(function(row, vector)
    if row > 0 and vector == 0 then out:line("to = wick_step(to, to_pitch);") end
    local to = ("(char *)to + %d"):format(vector * v.lanes * t.bytes)
    if is_masked(tile, vector) then
      out:line("wick_store_masked(%s, %s, last * %d);", to, plain(total(row, vector)), t.bytes)
    else
      out:line(v:write(to, plain(total(row, vector)), t))
    end
  end)
end

--- Only tiles of MR rows have code of their own to narrow their sums.
---@param tile Tile
function finish.store(tile)
  local v, out, record, columns = tile.v.sums, tile.out, tile.record, tile.vectors * tile.v.lanes
  local is_common = tile.rows == constants.WICK_MR and not record.is_seldom
  tile:each_sum(function(row, vector)
    out:line("%s %s = %s;", v.register, total(row, vector), total_of(tile, row, vector))
  end)
  local further = record.narrows and not is_common and " && !call->narrows" or ""
  local has_mask = is_masked(tile, tile.vectors - 1)
  out:line("const ptrdiff_t left = call->columns - column - %d;", columns - v.lanes)
  out:line("const bool is_whole = %s%s;", has_mask and "true" or "left >= " .. v.lanes, further)
  out:line("const ptrdiff_t last = is_whole && left < %d ? left : %d;", v.lanes, v.lanes)
  if adds_addend(record) then add_addend(tile) end
  if record.narrows and is_common then
    out:line("if (is_whole && call->narrows) {")
    out:line("uintptr_t to = (uintptr_t)call->out + column * %d;", record.a.bytes)
    out:line("const ptrdiff_t to_pitch = call->out_pitch;")
    store_rows(tile, record.a, function(sum) return narrowed(v, record, sum) end)
    out:line("} else {")
  else
    out:line("{")
  end
  out:line("wick_plain spare[%d];", tile.rows * tile.vectors)
  out:line("char *const corner = call->out + (is_whole ? column * %d : 0);", v.type.bytes)
  out:line("uintptr_t to = is_whole ? (uintptr_t)corner : (uintptr_t)spare;")
  out:line("const ptrdiff_t to_pitch = is_whole ? call->out_pitch : %d;", tile.vectors * v.bytes)
  store_rows(tile, v.type, function(sum) return v:apply("to_plain", sum) end)
  out:line("if (WICK_RARELY(!is_whole))")
  out:line("    %s(call, column, %d, %d, (char *)spare);", edge(v, record), tile.rows, columns)
  out:line("}")
end

--- The lines that the sums are due in may be far away, and there is the whole depth to fetch them.
---@param tile Tile
function finish.fetch(tile)
  local out, record, size = tile.out, tile.record, tile.v.type.bytes
  local last = tile.vectors * tile.v.lanes - 1 -- the first line may be the tile before's
  local sizes = record.narrows and ("(call->narrows ? %d : %d)"):format(record.a.bytes, size)
  out:line("uintptr_t due = (uintptr_t)call->out + (column + %d) * %s;", last, sizes or size)
  out:line('_Pragma("GCC unroll %d") for (int i = 0; i < %d; i++) {', tile.rows, tile.rows)
  tile:each_line(size, function(_, place)
    out:line("__builtin_prefetch((const void *)(due - %d), 1);", place)
  end)
  out:line("due = wick_step(due, call->out_pitch);")
  out:line("}")
end

return finish
