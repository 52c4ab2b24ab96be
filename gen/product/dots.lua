-- Dot products of a few rows of a with columns of b, where vectors run along the depth.
local Target = require "targets.target"
local Writer = require "emit.writer"
local types = require "ir.types"

local COLUMNS = 4 -- WICK_DOT_COLUMNS

local dots = { ROWS = 3 } -- WICK_DOT_ROWS

--- Adds vectors together until each 16-byte piece of one holds a partial total for each of them.
---@param v Vectors
---@param list string[]
---@return string
local function interleave(v, list)
  if #list == 1 then return list[1] end
  local bits, halved = types.integer(v.type.bits), {}
  local function cast(from, to, x)
    return Target.fill(v.target.rules[("bitcast.%s.%s"):format(from.name, to.name)], { x })
  end
  for i = 1, #list // 2 do
    local pair = { cast(v.type, bits, list[i]), cast(v.type, bits, list[i + #list // 2]) }
    local function zip(op)
      return cast(bits, v.type, Target.fill(v.target.rules[op .. "." .. bits.name], pair))
    end
    halved[i] = v:apply("add", zip("zip_low"), zip("zip_high"))
  end
  return interleave(v, halved)
end

--- The function that totals the lanes of a row's vectors, and stores the first `count` totals.
---@param v Vectors
---@return string
local function totals(v)
  local out, names = Writer.new(), {}
  local c = v.type.is_float and v.type.c or types.integer(v.type.bits).c
  local side = v.unit.target.bytes and 16 // v.type.bytes or 1
  for i = 1, COLUMNS do
    names[i] = "sum_" .. i - 1
  end
  local parameters = v.register .. " " .. table.concat(names, (", %s "):format(v.register))
  out:line("WICK_INLINE void @(void *to, ptrdiff_t count, bool adds, %s) {", parameters)
  out:line("%s lanes[%d][%d], *out = to;", c, COLUMNS // side, v.lanes)
  for group = 0, COLUMNS // side - 1 do
    local vectors = table.move(names, group * side + 1, (group + 1) * side, 1, {})
    out:line(v:store(("lanes[%d]"):format(group), interleave(v, vectors)))
  end
  out:line("for (ptrdiff_t j = 0; j < count; j++) {")
  local terms = {}
  for i = 1, v.lanes // side do
    terms[i] = ("lanes[j / %d][j %% %d + %d]"):format(side, side, (i - 1) * side)
  end
  out:line("const %s total = %s;", c, table.concat(terms, " + "))
  out:line("out[j] = adds ? total + out[j] : total;")
  out:line("}")
  out:line("}")
  return v.unit:helper("totals_" .. v.type.name, out:text())
end

--- One vector of the depth, or with a count, the first part of one.
---@param v Vectors
---@param out Writer
---@param b Type
---@param rows integer
---@param count string|integer
local function step(v, out, b, rows, count)
  for row = 0, rows - 1 do
    local address = ("(uintptr_t)dots->a + %d * dots->a_pitch + k * %d"):format(row, v.type.bytes)
    out:line("const %s a_%d = %s(%s, %s);", v.register, row, v:loader(v.type), address, count)
  end
  for column = 0, COLUMNS - 1 do
    local address = ("column_%d + k * %d"):format(column, b.bytes)
    -- One row of full-width elements keeps memory as busy as it can be.
    if rows > 1 or b ~= v.type then out:line("wick_fetch(%s + ahead);", address) end
    out:line("const %s b_%d = %s(%s, %s);", v.register, column, v:loader(b), address, count)
    for row = 0, rows - 1 do
      v:accumulate(out, ("sum_%d_%d"):format(row, column), "a_" .. row, "b_" .. column)
    end
  end
end

--- Emits a `wick_dots_kernel`.
---@param v Vectors
---@param b Type
---@param rows integer
---@return string
function dots.emit(v, b, rows)
  local out = Writer.new()
  out:line("static void @(const wick_dots *restrict dots) {")
  out:line("const ptrdiff_t depth = dots->depth, ahead = dots->ahead;")
  out:line("uintptr_t next = (uintptr_t)dots->b;")
  out:line("for (ptrdiff_t column = 0; column < dots->columns; column += %d) {", COLUMNS)
  out:line("const ptrdiff_t left = dots->columns - column;")
  out:line("const ptrdiff_t count = left < %d ? left : %d;", COLUMNS, COLUMNS)
  out:line("const uintptr_t column_0 = next;")
  out:line("next += %d * dots->b_pitch + dots->b_skip;", COLUMNS)
  for column = 1, COLUMNS - 1 do -- past the edge, the last column is read again
    local pitch = ("(left > %d ? dots->b_pitch : 0)"):format(column)
    out:line("const uintptr_t column_%d = column_%d + %s;", column, column - 1, pitch)
  end
  local sums = {}
  for row = 0, rows - 1 do
    sums[row] = {}
    for column = 1, COLUMNS do
      sums[row][column] = ("sum_%d_%d"):format(row, column - 1)
      out:line("%s %s = %s;", v.register, sums[row][column], v:apply("splat", "0"))
    end
  end
  -- The partial vector comes first, as it may take a call, which would evict the sums.
  out:line("const ptrdiff_t whole = depth & -%d;", v.lanes)
  out:line("if (whole < depth) {")
  out:line("const ptrdiff_t k = whole;")
  step(v, out, b, rows, "depth - whole")
  out:line("}")
  out:line("for (ptrdiff_t k = 0; k < whole; k += %d) {", v.lanes)
  step(v, out, b, rows, v.lanes)
  out:line("}")
  for row = 0, rows - 1 do
    local to = ("dots->out + %d * dots->out_pitch + column * %d"):format(row, v.type.bytes)
    for column, sum in ipairs(sums[row]) do
      sums[row][column] = v:total(sum)
    end
    out:line("%s(%s, count, dots->adds, %s);", totals(v.sums), to, table.concat(sums[row], ", "))
  end
  out:line("}")
  out:line("}")
  return v.unit:define(("dots_%s_%s_%d"):format(v:label(), b.name, rows), out:text())
end

return dots
