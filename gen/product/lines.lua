-- The kernels of kernels/support/lines.h, for lines of a dtype or in a format.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local constants = require "constants"
local lanes = require "product.lanes"
local types = require "ir.types"

local sum, f32, u32 = Routine.sum, types.named.f32, types.named.u32
local AT_ONCE, COLUMNS = constants.WICK_LINES_AT_ONCE, constants.WICK_LINE_COLUMNS
local SUMS = 8 -- vectors of them, which hide the latency of two multipliers

--- How a line is read: in blocks, each of which gives vectors of f32.
---@class LineSource
---@field block integer elements
---@field bytes integer
---@field open fun(r: Routine, address: Index): LineBlock

--- Gives the vector that starts at an element of a block. If that is some levels times one scale,
--- it gives those too, as one row needs fewer multiplications if it takes them apart.
---@alias LineBlock fun(first: integer): Node, Node?, Node?

local lines = {}

---@param t Type
---@return LineSource
function lines.of_dtype(t)
  local function open(r, address)
    return function(first) return P.convert(r:load(t, sum(address, 1, first, t.bytes)), f32) end
  end
  return { block = COLUMNS, bytes = COLUMNS * t.bytes, open = open }
end

---@param unit Unit
---@return Routine
local function begin(unit)
  local r = lanes.kernel(unit, "const wick_line_product *restrict product")
  r.out:line("const char *const *lines = product->lines, *const *ahead = product->ahead;")
  r.out:line("const ptrdiff_t count = product->count, columns = product->columns;")
  r.out:line("const ptrdiff_t row_pitch = product->row_pitch, out_pitch = product->out_pitch;")
  r.out:line("(void)row_pitch, (void)out_pitch;")
  return r
end

--- Some variables for each of some rows, which start as 0.
---@param r Routine
---@param rows integer
---@param count integer
---@return Variable[][]
local function new_sums(r, rows, count)
  local sums = {}
  for row = 1, rows do
    sums[row] = {}
    for i = 1, count do
      sums[row][i] = r:variable("sum", f32)
    end
  end
  return sums
end

---@param r Routine
---@param line string
---@param bytes integer
local function prefetch(r, line, bytes)
  for offset = 0, bytes - 1, constants.WICK_LINE_BYTES do
    r.out:line("__builtin_prefetch(%s + at + %d);", line, offset)
  end
end

---@param row integer from 1
---@return string
local function row_at(row) return ("product->rows + %d * row_pitch"):format(row - 1) end

---@param row integer from 1
---@return string
local function out_at(row) return ("product->out + %d * out_pitch"):format(row - 1) end

--- Adds to each row's sums its products with a block of each line.
---@param r Routine
---@param source LineSource
---@param sums Variable[][]
---@param blocks LineBlock[]
local function add_products(r, source, sums, blocks)
  local unscaled = {}
  for first = 0, source.block - 1, r.lanes do
    for row, own in ipairs(sums) do
      local x = r:load(f32, sum(row_at(row), 1, "k", 4, first, 4))
      for i, total in ipairs(own) do
        local factor, levels, scale = blocks[i](first)
        if scale and #sums == 1 then
          unscaled[i] = unscaled[i] and P.mad(x, levels, unscaled[i]) or x * levels
          r:value(unscaled[i])
          local _, _, next_scale = blocks[i]((first + r.lanes) % source.block)
          if next_scale ~= scale or first + r.lanes == source.block then
            r:set(total, P.mad(unscaled[i], scale, r:get(total)))
            unscaled[i] = nil
          end
        else
          r:set(total, P.mad(x, factor, r:get(total)))
        end
      end
    end
  end
end

--- Floats are moved between lanes as integers.
---@param a Node
---@param b Node
---@return Node
local function add_bits(a, b) return P.bitcast(P.bitcast(a, f32) + P.bitcast(b, f32), u32) end

---@param unit Unit
---@param source LineSource
---@param rows integer
---@return string
local function dot(unit, source, rows)
  local r, count = begin(unit), rows * AT_ONCE <= SUMS and AT_ONCE or AT_ONCE // 2
  r:within(("for (ptrdiff_t n = 0; n < count; n += %d)"):format(count), function()
    local sums = new_sums(r, rows, count)
    for i = 1, count do
      r.out:line("const char *line_%d = lines[n + %d];", i, i - 1)
      r.out:line("const char *ahead_%d = ahead[n + %d];", i, i - 1)
    end
    local loop = "for (ptrdiff_t k = 0, at = 0; k < columns; k += %d, at += %d)"
    r:within(loop:format(source.block, source.bytes), function()
      local elements = {}
      for i = 1, count do
        prefetch(r, "ahead_" .. i, source.bytes)
        elements[i] = source.open(r, ("line_%d + at"):format(i))
      end
      add_products(r, source, sums, elements)
    end)
    for row, own in ipairs(sums) do
      for i, total in ipairs(own) do
        own[i] = P.bitcast(r:get(total), u32)
      end
      local to = sum(out_at(row), 1, "n", 4)
      r:store(to, lanes.fold(r.target, own --[[@as Node[] ]], add_bits), 4 * count)
    end
  end)
  return r:finish()
end

--- Weighs some columns of every line, from column `first` of the block at `at`.
---@param r Routine
---@param source LineSource
---@param rows integer
---@param first integer
---@param width integer
local function weigh_columns(r, source, rows, first, width)
  local sums = new_sums(r, rows, width // r.lanes)
  r:within("for (ptrdiff_t n = 0; n < count; n++)", function()
    local blocks = {}
    r.out:line("const char *line = lines[n] + at;")
    prefetch(r, "ahead[n]", first == 0 and math.max(width // source.block, 1) * source.bytes or 0)
    for i in ipairs(sums[1]) do
      local block, column = (first + (i - 1) * r.lanes) // source.block, first + (i - 1) * r.lanes
      blocks[block] = blocks[block] or source.open(r, sum("line", 1, block, source.bytes))
      for row, own in ipairs(sums) do
        local weight = lanes.broadcast(r, f32, sum(row_at(row), 1, "n", 4))
        local factor, levels, scale = blocks[block](column % source.block)
        if scale and rows == 1 then
          weight, factor = weight * scale, levels
        end
        r:set(own[i], P.mad(weight, factor, r:get(own[i])))
      end
    end
  end)
  for row, own in ipairs(sums) do
    for i, total in ipairs(own) do
      local to = sum(out_at(row), 1, "k", 4, first + (i - 1) * r.lanes, 4)
      r:store(to, r:load(f32, to) + r:get(total))
    end
  end
end

---@param unit Unit
---@param source LineSource
---@param rows integer
---@return string
local function weigh(unit, source, rows)
  local r = begin(unit)
  local widest = SUMS // rows * r.lanes
  local span = math.max(widest, source.block)
  r.out:line("ptrdiff_t k = 0, at = 0;")
  while span >= source.block do
    local loop = "for (; k + %d <= columns; k += %d, at += %d)"
    r:within(loop:format(span, span, span // source.block * source.bytes), function()
      for first = 0, span - 1, widest do
        weigh_columns(r, source, rows, first, math.min(widest, span))
      end
    end)
    span = span // 2
  end
  return r:finish()
end

--- Defines a `wick_line_kernels`, and gives its name.
---@param unit Unit
---@param source LineSource
---@return string
function lines.define(unit, source)
  local dots, weighs = {}, {}
  lanes.include(unit, "lines.h")
  for rows = 1, constants.WICK_LINE_ROWS do
    dots[rows] = unit:helper("dot_lines", dot(unit, source, rows))
    weighs[rows] = unit:helper("weigh_lines", weigh(unit, source, rows))
  end
  local text = "static const wick_line_kernels @ = {{%s}, {%s}};\n"
  return unit:helper("lines", text:format(table.concat(dots, ", "), table.concat(weighs, ", ")))
end

return lines
