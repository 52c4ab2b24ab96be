-- A format's packer and its decoder, for one CPU target.
local P = require "ir.primitives"
local Routine = require "emit.routine"
local derived = require "formats.derived"
local field = require "formats.field"
local gather = require "formats.gather"
local lanes = require "product.lanes"
local lines = require "product.lines"
local packed = require "formats.packed"
local portable = require "targets.portable"
local sources = require "product.quantized.sources"
local types = require "ir.types"
local values = require "formats.values"

local sum, named = Routine.sum, types.named
local i8, u32, u64 = named.i8, named.u32, named.u64

---@param unit Unit
---@param format Format
---@return string
local function pack(unit, format)
  local r = lanes.kernel(unit, "const wick_packed_panel *panel, const char *const *restrict from, "
    .. "ptrdiff_t first, ptrdiff_t blocks")
  r.out:line("ptrdiff_t at = first * %d;", format.bytes)
  sources.each_packed_block(r, format, function()
    sources.each_vector_of_rows(r, "from", function(v)
      local read = sources.gatherer(r, format)
      for _, slot in ipairs(packed.of(format).slots) do
        -- This makes no code, but GCC's time here grows as the square of a basic block's length.
        if slot.stream == 0 and slot.at % (2 * packed.LINE) == 0 and slot.at > 0 then
          r.out:line('__asm__ goto("" :::: at_%d); at_%d:;', slot.at, slot.at)
        end
        local base = slot.stream and ("codes + %d * stream_pitch"):format(slot.stream) or "scales"
        local narrow = P.convert(read(slot.bits), types.integer(8 * slot.size))
        r:store(sum(base, 1, v, r.lanes * slot.size, slot.at), narrow)
      end
    end)
    r.out:line("at += %d;", format.bytes)
  end)
  return r:finish()
end

--- The bits of 16 codes. Those that lie at one place in 16 adjacent bytes are loaded together.
---@param r Routine
---@param format Format
---@param block Index its address
---@param first integer
---@param scalar fun(bits: Bits): string
---@return Node
local function sixteen_codes(r, format, block, first, scalar)
  local together, apart, starts = {}, { {}, {}, {}, {} }, {}
  for bit = 1, format.code_bits do
    local from = assert(format.codes[first].bits[bit])
    local is_run = from + 8 * 15 < 8 * format.bytes
    for i = 1, 15 do
      is_run = is_run and format.codes[first + i].bits[bit] == from + 8 * i
    end
    for i = 0, is_run and 3 or 15 do
      local position = format.codes[first + i].bits[bit] --[[@as integer]]
      local bits = is_run and together or apart[i // 4 + 1]
      bits[i % 4 * 8 + bit - 1], starts[position] = position, from // 8
    end
  end
  local function window(at) return r:load(u32, sum(block, 1, starts[at]), 16), 8 * starts[at] end
  local terms = { next(together) and gather.word(together, window) }
  if next(apart[1]) then
    local words = { scalar(apart[1]), scalar(apart[2]), scalar(apart[3]), scalar(apart[4]) }
    local vector = ("(wick_plain)(wick_lanes){%s}"):format(table.concat(words, ", "))
    terms[#terms + 1] = r:given(u32, "from_plain", vector)
  end
  return gather.joined(terms)
end

--- The byte from which a vector's levels lie in a block as they are, if they do.
---@param format Format
---@param first integer
---@param count integer
---@return integer?
local function plain_levels(format, first, count)
  local is_signed = format.lowest == -128 and not format.table and format.codes[0].is_signed
  local is_plain = is_signed or format.has_float_levels
  local start = is_plain and field.whole_bytes(format.codes[first], 1)
  for i = 0, start and count - 1 or -1 do
    if field.whole_bytes(format.codes[first + i], 1) ~= start + i then return nil end
  end
  return start and start + count <= format.bytes and start or nil
end

--- The function that gives a vector of a block's elements. A lane is an element here, as it decodes
--- one row. Scalar code gathers what lies scattered.
---@param r Routine
---@param format Format
---@param block Index its address
---@return LineBlock
local function open_block(r, format, block)
  local s = r:with(portable)
  local function window(position)
    local start = math.min(position // 32 * 4, format.bytes - 4)
    return lanes.broadcast(s, u32, sum(block, 1, start)), 8 * start
  end
  local whole = derived.window(format, window)
  local function scalar(bits) return s:value(gather.word(bits, whole)) end
  local function read(bits) return r:given(u32, "splat", scalar(bits)) end
  local gathered, group = sources.blocks(format, read), packed.of(format).group
  local source = setmetatable({}, { __index = gathered })
  function source.real(of, ...)
    local real = of.reals[0]
    local is_half = real.dtype == named.f16 and not of.has_own_floats
    local start = is_half and field.whole_bytes(real.field, 2)
    if not start or start >= format.bytes then return gathered.real(of, ...) end
    local bits = ("*(const wick_any_u16 *)(%s)"):format(sum(block, 1, start))
    return values.real(real, r:given(named.u16, "splat", bits))
  end
  local function level(first)
    local start, i = plain_levels(format, first, r.lanes), first % 16
    if start then return r:load(i8, sum(block, 1, start)) end
    local levels = values.levels(format, 0, sixteen_codes(r, format, block, first - i, scalar))
    local half = P.bitcast(i < 8 and levels or lanes.halves(levels, levels, 1), u64)
    return P.bitcast(half >> i % 8 * 8, i8)
  end
  return function(first)
    local own = values.level(format, level(first))
    local element = values.element(format, own, source, first // group)
    if element.op ~= "mul" then return element end
    return element, element.args[1], element.args[2]
  end
end

---@param unit Unit
---@param format Format
---@return string
local function decode(unit, format)
  local r = lanes.kernel(unit, "float *restrict values, const char *block, ptrdiff_t blocks")
  r:within("for (; blocks > 0; blocks--)", function()
    local element = open_block(r, format, "block")
    for first = 0, format.block - 1, r.lanes do
      r:store(sum("values", 1, first), (element(first)))
    end
    r.out:line("values += %d, block += %d;", format.block, format.bytes)
  end)
  return r:finish()
end

--- Caches are kept in small blocks. A large one, or any in portable code, would be slow to compile.
---@param unit Unit
---@param format Format
---@return string
local function define_lines(unit, format)
  if format.block > packed.UNIT or not unit.target.bytes then return "NULL" end
  local source = { block = format.block, bytes = format.bytes }
  function source.open(r, address) return open_block(r, format, address) end
  lanes.include(unit, "panels.h")
  return "&" .. lines.define(unit, source)
end

--- A wick_format_readers. All are bound by memory, so wider vectors and extensions have none.
---@param unit Unit
---@param format Format
---@return Members?
return function(unit, format)
  if unit.target.base or lanes.target(unit).bytes > 32 then return nil end
  return {
    { "streams", packed.of(format).streams },
    { "scale_bytes", packed.of(format).scale_bytes },
    { "pack", pack(unit, format) },
    { "decode", decode(unit, format) },
    { "lines", define_lines(unit, format) },
  }
end
