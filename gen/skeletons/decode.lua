-- The reference target's skeleton for a format: one element of a block, read a bit at a time.
local Writer = require "emit.writer"

--- A C expression for one of several fields that are alike but for where their bits are.
---@param fields Field[] from 0
---@param which string
---@return string
local function read(fields, which)
  local positions, first = {}, fields[0]
  for i = 0, #fields do
    table.move(fields[i].bits, 1, #first.bits, #positions + 1, positions)
  end
  return ("(wick_read_bits(block, (const short[]){%s} + %s * %d, %d, %s) + %d)"):format(
    table.concat(positions, ", "),
    which,
    #first.bits,
    #first.bits,
    first.is_signed or false,
    first.offset
  )
end

--- A scale or a bias, as a C expression.
---@param coefficient Coefficient
---@param group integer
---@return string
local function value_of(coefficient, group)
  local real, factors = coefficient.real, coefficient.factors
  local bits, t = read({ [0] = real.field }, "0"), real.dtype
  local size = t
      and ("wick_float_decode((uint64_t)%s, (wick_float_format){%d, %d, false})"):format(
        bits,
        t.exponent_bits,
        t.mantissa_bits
      )
    or ("ldexpl(1, (int)%s)"):format(bits)
  return (real.is_negated and "-" or "")
    .. size
    .. (factors and " * " .. read(factors, "i / " .. group) or "")
end

--- Adds a `wick_decoder`, and returns its name.
---@param unit Unit
---@param format Format
---@return string
return function(unit, format)
  local out, code = Writer.new(), read(format.codes, "i")
  out:line("static wick_terms @(const uint8_t *block, int i) {")
  if format.table then
    out:line("const int64_t level = (const int[]){%s}[%s];", table.concat(format.table, ", "), code)
  else
    out:line("const int64_t level = %s - %d;", code, format.zero)
  end
  out:line("const long double scale = %s;", value_of(format.scale, format.group))
  out:line(
    "return (wick_terms){scale * level, %s};",
    format.bias and value_of(format.bias, format.group) or 0
  )
  out:line("}")
  return unit:define("decode_" .. format.name, out:text(), format.name)
end
