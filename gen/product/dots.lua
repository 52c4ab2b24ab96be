-- Dot products of a few rows of a with columns of b, where vectors run along the depth.
local Writer = require "emit.writer"
local constants = require "constants"

local COLUMNS = constants.WICK_DOT_COLUMNS

--- One vector of the depth, or with a count, the first part of one. A biased b has a further
--- column, of zeros, whose sums are the bias's.
---@param v Vectors
---@param out Writer
---@param method RecordMethod
---@param rows integer
---@param count string?
local function step(v, out, method, rows, count)
  local pass = method.passes[1]
  for row = 0, rows - 1 do
    local address = "(uintptr_t)dots->a + %d * dots->a_pitch + k * %d"
    local a = v:fetch(pass.a, address:format(row, pass.a.stored.bytes), count)
    out:line("const __auto_type a_%d = %s;", row, a)
  end
  for column = 0, method.is_biased and COLUMNS or COLUMNS - 1 do
    local address = ("column_%d + k * %d"):format(column, method.b.bytes)
    -- One row of full-width elements keeps memory as busy as it can be. One of narrower ones
    -- leaves room for them in the first-level cache.
    if column < COLUMNS and rows > 1 then
      out:line("wick_fetch(ahead + k * pace + %d * gap);", column)
    elseif column < COLUMNS and method.b ~= v.type then
      out:line("__builtin_prefetch((const void *)(ahead + k * pace + %d * gap));", column)
    end
    local b = column < COLUMNS and v:fetch(pass.b, address, count)
    out:line("const __auto_type b_%d = %s;", column, b or v:interpret(pass.b, "(wick_plain){0}"))
    for row = 0, rows - 1 do
      v:accumulate(out, ("sum_%d_%d"):format(row, column), "a_" .. row, "b_" .. column, pass.rule)
    end
  end
end

--- Emits a `wick_dots_kernel`.
---@param v Vectors
---@param record Record
---@param method RecordMethod
---@param rows integer
---@return string
return function(v, record, method, rows)
  local out, span, fold = Writer.new(), v.lanes * record.depth, record.fold
  local function each_sum(visit)
    for row = 0, rows - 1 do
      for column = 0, method.is_biased and COLUMNS or COLUMNS - 1 do
        visit(("sum_%d_%d"):format(row, column))
      end
    end
  end
  out:line("static void @(const wick_dots *restrict dots) {")
  if fold then out:line("const wick_word *const words = dots->words;") end
  out:line("const ptrdiff_t depth = dots->depth;")
  -- Columns that follow each other are prefetched as one stream, which memory gives a fifth faster.
  local size = method.b.bytes
  out:line("const bool is_long = dots->columns > %d;", COLUMNS)
  out:line("const bool is_solid = is_long && dots->b_pitch == depth * %d;", size)
  out:line("const ptrdiff_t pace = is_solid ? %d : %d;", COLUMNS * size, size)
  out:line("const ptrdiff_t gap = is_solid ? %d : dots->b_pitch;", span * size)
  out:line("uintptr_t next = (uintptr_t)dots->b;")
  out:line("for (ptrdiff_t column = 0; column < dots->columns; column += %d) {", COLUMNS)
  out:line("const ptrdiff_t left = dots->columns - column;")
  out:line("const ptrdiff_t count = left < %d ? left : %d;", COLUMNS, COLUMNS)
  out:line("const uintptr_t column_0 = next, ahead = next + dots->ahead;")
  out:line("next += %d * dots->b_pitch;", COLUMNS)
  for column = 1, COLUMNS - 1 do -- past the edge, the last column is read again
    local pitch = ("(left > %d ? dots->b_pitch : 0)"):format(column)
    out:line("const uintptr_t column_%d = column_%d + %s;", column, column - 1, pitch)
  end
  local identity = fold and fold.turn(fold.identity) or v:apply("splat", "0")
  each_sum(function(sum) out:line("%s %s = %s;", v.register, sum, identity) end)
  -- The partial vector comes first, as it may take a call, which would evict the sums.
  out:line("const ptrdiff_t whole = depth & -%d;", span)
  out:line("if (whole < depth) {")
  out:line("const ptrdiff_t k = whole;")
  step(v, out, method, rows, "depth - whole")
  if fold and fold.masked then
    each_sum(function(sum) out:line("%s = %s;", sum, fold.masked(sum, "depth - whole")) end)
  end
  out:line("}")
  out:line("for (ptrdiff_t k = 0; k < whole; k += %d) {", span)
  step(v, out, method, rows)
  out:line("}")
  for row = 0, rows - 1 do
    local to = ("dots->out + %d * dots->out_pitch + column * %d"):format(row, v.type.bytes)
    local sums, bias = {}, ("sum_%d_%d"):format(row, COLUMNS)
    for column = 1, COLUMNS do
      local sum = ("sum_%d_%d"):format(row, column - 1)
      sum = fold and fold.turn(sum) or sum
      sums[column] = method.is_biased and v:apply("sub", sum, bias) or v:total(sum)
    end
    local totals = fold and fold.totals or v.sums:totals()
    out:line("%s(%s, count, dots->adds, %s);", totals, to, table.concat(sums, ", "))
  end
  out:line("}")
  out:line("}")
  return v.unit:define(("dots_%s_%s_%d"):format(record.name, method.b.name, rows), out:text())
end
