-- A format's wick_format_readers, for one CPU target: its packer and its decoder.
local Scope = require "product.quantized.scope"
local Writer = require "emit.writer"
local dots = require "targets.dots"
local gather = require "formats.gather"
local packed = require "formats.packed"
local scheme = require "formats.scheme"
local sources = require "product.quantized.sources"

local readers = {}

---@param format Format
---@param layout Packed
---@param lanes integer
---@return string
local function pack(format, layout, lanes)
  local scope = Scope.new(
    "const wick_packed_panel *panel",
    "const char *const *restrict from",
    "ptrdiff_t first",
    "ptrdiff_t blocks"
  )
  local out, read = scope.out, sources.transposer(scope, format)
  out:line("ptrdiff_t at = first * %d;", format.bytes)
  sources.each_packed_block(scope, format, layout, function()
    scope:each("v", packed.ROWS // lanes, true, function(v)
      out:line("const char *const *rows = %s;", Scope.address("from", v, lanes, 0))
      for _, slot in ipairs(layout.slots) do
        local base = slot.stream and ("codes + %d * stream_pitch"):format(slot.stream) or "scales"
        local form = slot.size == 4 and "wick_put_lanes(%s, %s);" or "wick_put_narrow(%s, %s, %d);"
        out:line(
          form,
          Scope.address(base, v, lanes * slot.size, slot.at),
          read(slot.bits),
          slot.size
        )
      end
    end)
    out:line("at += %d;", format.bytes)
  end)
  return scope:finish()
end

--- Gathers one word from the block, with scalar code.
---@param format Format
---@param bits Bits
---@return string
local function scalar(format, bits)
  local function window(position)
    local size = math.min(format.bytes, 4)
    local start = math.min(position // 32 * 4, format.bytes - size)
    return ("wick_read(block + %d, %d)"):format(start, size), 8 * start
  end
  return gather.word(bits, window, "WICK_SPREAD")
end

--- The bits of 16 codes. Those that lie at one place in 16 adjacent bytes are loaded together.
---@param format Format
---@param first integer
---@return string
local function sixteen_codes(format, first)
  local runs, apart, terms = {}, { {}, {}, {}, {} }, {}
  for bit = 0, format.code_bits - 1 do
    local from, is_run, last = format.codes[first].bits[bit + 1], true, runs[#runs]
    for i = 1, 15 do
      is_run = is_run and format.codes[first + i].bits[bit + 1] == from + 8 * i
    end
    if not is_run then
      for i = 0, 15 do
        apart[i // 4 + 1][i % 4 * 8 + bit] = format.codes[first + i].bits[bit + 1]
      end
    elseif last and last.byte == from // 8 and last.distance == from % 8 - bit then
      last.mask = last.mask | 0x01010101 << bit
    else
      runs[#runs + 1] = { byte = from // 8, distance = from % 8 - bit, mask = 0x01010101 << bit }
    end
  end
  for i, run in ipairs(runs) do
    terms[i] =
      gather.moved(("wick_get_sixteen(block + %d)"):format(run.byte), run.distance, run.mask)
  end
  if next(apart[1]) then
    local words = {}
    for i, bits in ipairs(apart) do
      words[i] = scalar(format, bits)
    end
    terms[#terms + 1] = ("(wick_lanes){%s}"):format(table.concat(words, ", "))
  end
  return gather.joined(terms)
end

--- A coefficient for one group, in every lane.
---@param scope Scope
---@param format Format
---@param of Coefficient?
---@param g integer
---@return string
local function coefficient(scope, format, of, g)
  if not of then return "(wick_reals){0}" end
  local function each(x) return ("wick_each(%s)"):format(scalar(format, gather.field(x))) end
  local sign = of.real.is_negated and "-" or ""
  local real = scope:let("wick_reals", "real", sign .. sources.real(of.real, each(of.real.field)))
  if not of.factors then return real end
  local factor = sources.integer(of.factors[g], each(of.factors[g]))
  return scope:let("wick_reals", "scaled", "%s * wick_to_reals(%s)", real, factor)
end

---@param format Format
---@return string
local function decode(format)
  local scope = Scope.new("float *restrict values", "const char *block", "ptrdiff_t blocks")
  scope:within("for (; blocks > 0; blocks--)", function()
    for first = 0, format.block - 1, 16 do
      local g = first // format.group
      scope.out:line(
        "wick_put_values(values + %d, %s, %s, %s);",
        first,
        sources.levels(format, 0, sixteen_codes(format, first)),
        coefficient(scope, format, format.scale, g),
        coefficient(scope, format, format.bias, g)
      )
    end
    scope.out:line("values += %d, block += %d;", format.block, format.bytes)
  end)
  return scope:finish()
end

--- Both are bound by memory, so wider vectors and extensions have none of their own.
---@param unit Unit
---@param format Format
---@param symbol string
---@return Emitted?
function readers.emit(unit, format, symbol)
  if unit.target.base or (unit.target.bytes or 0) > 32 then return nil end
  local layout, out = packed.of(format), Writer.new()
  scheme.include(unit)
  local packer = pack(format, layout, dots[unit.target.name].lanes)
  out:line("WICK_KERNEL const struct wick_format_readers @ = {")
  out:line(".streams = %d, .scale_bytes = %d,", format.code_bits, layout.scale_bytes)
  out:line(".pack = %s,", unit:define(symbol .. "_pack", packer, format.name .. ": pack"))
  out:line(
    ".decode = %s,",
    unit:define(symbol .. "_decode", decode(format), format.name .. ": decode")
  )
  out:line("};")
  return { symbol = unit:define(symbol, out:text()), table = "wick_format_readers" }
end

return readers
