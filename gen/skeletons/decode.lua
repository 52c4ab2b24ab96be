-- The reference target's skeleton for a format: one element of a block, read a bit at a time.
local Writer = require "emit.writer"
local types = require "ir.types"

local f32, u32 = types.named.f32, types.named.u32

--- Defines the `wick_bit_reader` of a format's own bits and derived ones, and returns its name.
---@param unit Unit
---@param format Format
---@return string
local function bit_reader(unit, format)
  if #format.derived == 0 then return "wick_held_bit" end
  local out = Writer.new()
  out:line("static int @(const uint8_t *block, int position) {")
  for _, word in ipairs(format.derived) do
    local rule, source = word.rule, table.concat(word.positions, ", ")
    out:line("if (position / 32 == %d) {", word.start // 32)
    out:line("static const int source[] = {%s};", source)
    out:line("const uint32_t x = wick_read_bits(wick_held_bit, block, source, %d, false);",
      #word.positions)
    local words = { n = word.n, entries = rule.entries and unit:table(u32, rule.entries) }
    out:line("return (%s) >> position %% 32 & 1;", (rule.in_c:gsub("%$(%a+)", words)))
    out:line("}")
  end
  out:line("return wick_held_bit(block, position);")
  out:line("}")
  return unit:helper("bit", out:text())
end

--- A C expression for one of several fields that are alike but for where their bits are.
---@param fields Field[] from 0
---@param which string
---@return string
local function read(fields, which)
  local positions, first = {}, fields[0]
  for i = 0, #fields do
    table.move(fields[i].bits, 1, #first.bits, #positions + 1, positions)
  end
  return ("(wick_read_bits(bit, block, (const int[]){%s} + %s * %d, %d, %s) * %d + %d)"):format(
    table.concat(positions, ", "),
    which,
    #first.bits,
    #first.bits,
    first.is_signed or false,
    first.step,
    first.offset
  )
end

---@param t Type
---@param bits string
---@return string
local function as_float(t, bits)
  local shape = ("{%d, %d, %s}"):format(t.exponent_bits, t.mantissa_bits, t.finite_only or false)
  return ("wick_float_decode((uint64_t)%s, (wick_float_format)%s)"):format(bits, shape)
end

--- Declares a scale or a bias.
---@param out Writer
---@param name string
---@param of Coefficient
---@param group string
local function declare(out, name, of, group)
  local real, fields = of.reals[0], {}
  for g = 0, #of.reals do
    fields[g] = of.reals[g].field
  end
  local bits = read(fields, of.has_own_floats and group or "0")
  local size = real.dtype and as_float(real.dtype, bits) or ("ldexpf(1, (int)%s)"):format(bits)
  out:line("long double %s = %s;", name, size)
  out:line("%s *= %a * %s;", name, real.multiple, of.factors and read(of.factors, group) or 1)
end

--- Adds a `wick_decoder`, and returns its name.
---@param unit Unit
---@param format Format
---@return string
return function(unit, format)
  local out, code, group = Writer.new(), read(format.codes, "i"), "i / " .. format.group
  local level = format.table and ("%s[%s]"):format(unit:table(f32, format.table), code)
    or format.level_dtype and as_float(format.level_dtype, code)
    or ("%s - %d"):format(code, format.zero)
  out:line("static wick_terms @(const uint8_t *block, int i) {")
  out:line("wick_bit_reader *const bit = %s;", bit_reader(unit, format))
  out:line("const long double level = %s;", level)
  declare(out, "scale", format.scale, group)
  if format.bias then declare(out, "bias", format.bias, group) end
  local range = format.valid_levels
  local valid = range and ("fminl(fmaxl(level, %d), %d)"):format(range[1], range[2]) or "level"
  local bias = format.bias and "bias" or 0
  out:line("return (wick_terms){scale * level, %s, scale * %s};", bias, valid)
  out:line("}")
  return unit:define("decode_" .. format.name, out:text(), format.name)
end
