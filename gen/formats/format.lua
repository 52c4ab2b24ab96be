-- `format { ... }`: checks the declaration of a quantized format, and finds where its bits are.
--
-- Element i of a block, in group g = i // group, has the value
--   scale.real * scale.factors[g] * level - bias.real * bias.factors[g]
-- where level is table[code], or code - zero if there is no table.
local Value = require "language.value"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local field = require "formats.field"
local types = require "ir.types"

local fail = diagnostic.fail

--- A float for the whole block, times a small integer for each group.
---@class Coefficient
---@field real Real
---@field factors Field[]? from 0; all alike but for where their bits are

---@class Format
---@field name string
---@field kind "format"
---@field doc string
---@field place Place
---@field root Source the listed file whose kernels it is compiled with
---@field gguf integer? its number in GGUF files
---@field block integer elements
---@field group integer elements
---@field bytes integer of a block
---@field alignment integer of a block, in bytes
---@field entries { name: string, dtype: Type, count: integer?, byte: integer }[] its layout
---@field codes Field[] from 0; all alike but for where their bits are
---@field code_bits integer
---@field zero integer
---@field table integer[]? from 1
---@field lowest integer the least level
---@field highest integer
---@field scale Coefficient
---@field bias Coefficient?

local format = {}

local Format = { __name = "format" }

local MAX_BLOCK = constants.WICK_MAX_BLOCK

local fields = {
  doc = "string",
  gguf = "integer",
  block = "integer",
  group = "integer",
  zero = "integer",
  layout = "table",
  table = "table",
  code = "function",
  scale = "function",
  bias = "function",
}

---@param x any
---@return boolean
function format.is(x) return getmetatable(x) == Format end

---@param spec table
local function check_fields(spec)
  if type(spec) ~= "table" then fail("format takes a table", "write format { block = 32, ... }") end
  local keys = {}
  for key in pairs(spec) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  for _, key in ipairs(keys) do
    local value, due = spec[key], fields[key]
    if not due then
      fail(("a format has no field '%s'"):format(key), diagnostic.suggest(key, fields))
    elseif type(value) ~= due and math.type(value) ~= due then
      local article = due == "integer" and "an" or "a"
      fail(("%s must be %s %s, not %s"):format(key, article, due, Value.describe(value)))
    end
  end
  for _, key in ipairs { "block", "layout", "code", "scale" } do
    if not spec[key] then fail(("the format has no %s"):format(key)) end
  end
  if spec.doc and (spec.doc:find("%c") or not utf8.len(spec.doc)) then
    fail("the doc string holds a control character, or bytes that are not UTF-8")
  end
end

---@param f Format
local function check_sizes(f)
  if f.block < 32 or f.block > MAX_BLOCK or f.block % 32 ~= 0 then
    fail(("block is %d, but must be a multiple of 32, up to %d"):format(f.block, MAX_BLOCK))
  elseif f.group ~= 16 and (f.group < 32 or f.group % 32 ~= 0 or f.block % f.group ~= 0) then
    fail(("group is %d, but must be 16, or a multiple of 32 that divides block"):format(f.group))
  end
end

--- Places a layout's entries one after another.
---@param f Format
---@param layout table[]
local function read_layout(f, layout)
  local taken = {}
  f.entries, f.bytes, f.alignment = {}, 0, 1
  for i, item in ipairs(layout) do
    local name, dtype, count = table.unpack(type(item) == "table" and item or {})
    if type(name) ~= "string" or not types.is_type(dtype) then
      fail(("entry %d of the layout needs a name and a dtype"):format(i), 'write { "qs", u8, 16 }')
    elseif dtype.bits > 32 or not (dtype.is_integer or dtype.is_float and dtype.bits > 8) then
      fail(("%s is %s, but must be f16, bf16, f32 or an integer to 32 bits"):format(name, dtype))
    elseif count and (math.type(count) ~= "integer" or count < 1 or count > MAX_BLOCK) then
      fail(("the count of %s must be from 1 to %d"):format(name, MAX_BLOCK))
    elseif taken[name] then
      fail(("the layout has two entries named '%s'"):format(name))
    elseif dtype.is_float and f.bytes % dtype.bytes ~= 0 then
      fail(("%s starts at byte %d, where an %s is not aligned"):format(name, f.bytes, dtype))
    end
    f.entries[i], taken[name] = { name = name, dtype = dtype, count = count, byte = f.bytes }, true
    f.bytes = f.bytes + dtype.bytes * (count or 1)
    f.alignment = math.max(f.alignment, dtype.is_float and dtype.bytes or 1)
  end
  f.alignment = math.min(f.alignment, f.bytes & -f.bytes)
end

--- The block that a format's functions are given. Its arrays count from 0, as in C.
---@param f Format
---@return table
local function symbolic_block(f)
  local block = {}
  for _, entry in ipairs(f.entries) do
    local function element(_, index)
      local at = type(index) == "number" and math.tointeger(index)
      if not at or at < 0 or at >= entry.count then
        fail(("%s has elements 0 to %d, but not %s"):format(entry.name, entry.count - 1, index))
      end
      return field.element(entry.dtype, entry.byte + at * entry.dtype.bytes)
    end
    block[entry.name] = entry.count and setmetatable({}, { __index = element })
      or field.element(entry.dtype, entry.byte)
  end
  return setmetatable(block, {
    __index = function(_, name)
      fail(("the layout has no entry '%s'"):format(name), diagnostic.suggest(name, block))
    end,
  })
end

--- Checks that x is an integer of up to a byte, of the same form as the first of its kind.
---@param x any
---@param first Field?
---@param what string
---@return Field
local function small_integer(x, first, what)
  if not field.is(x) then
    fail(("%s must be an integer field, not %s"):format(what, Value.describe(x)))
  elseif #x.bits > 8 then
    fail(("%s has %d bits, but may have at most 8"):format(what, #x.bits))
  elseif math.abs(x.offset) > 256 then
    fail(("%s has %d added, but may have at most 256 either way"):format(what, x.offset))
  end
  for i, position in ipairs(x.bits) do
    if not position then fail(("%s has no bit %d"):format(what, i - 1)) end
  end
  if first and (#x.bits ~= #first.bits or field.range(x) ~= field.range(first)) then
    fail(("%s has another width or range than the first"):format(what))
  end
  return x
end

---@param f Format
---@param spec table
---@param block table
local function read_codes(f, spec, block)
  f.codes, f.zero, f.table = {}, spec.zero or 0, spec.table
  for i = 0, f.block - 1 do
    f.codes[i] = small_integer(spec.code(block, i), f.codes[0], "code " .. i)
  end
  local low, high = field.range(f.codes[0])
  f.code_bits, f.lowest, f.highest = #f.codes[0].bits, low - f.zero, high - f.zero
  if f.table then
    if low ~= 0 or high > 15 or #f.table ~= high + 1 or spec.zero then
      fail("a table needs unsigned codes of up to 4 bits, an entry for each, and no zero")
    end
    for _, entry in ipairs(f.table) do
      if math.type(entry) ~= "integer" then fail("a table's entries must be integers") end
    end
    f.lowest, f.highest = math.min(table.unpack(f.table)), math.max(table.unpack(f.table))
  end
  if f.lowest < -128 or f.highest > 127 then
    fail(
      ("the levels run from %d to %d, but must fit an i8"):format(f.lowest, f.highest),
      "a level is code - zero, or a table's entry"
    )
  end
end

---@param real Real
---@return string
local function identity(real)
  local bits, dtype = table.concat(real.field.bits, " "), real.dtype
  return ("%s %s %s %s"):format(bits, real.field.offset, dtype, real.is_negated or false)
end

---@param f Format
---@param name "scale"|"bias"
---@param find function
---@param block table
---@return Coefficient
local function read_coefficient(f, name, find, block)
  local found = {}
  for g = 0, f.block // f.group - 1 do
    local real, factor = find(block, g)
    if not field.is_real(real) then
      fail(("%s must return a float field first, not %s"):format(name, Value.describe(real)))
    elseif not real.dtype then
      local low, high = field.range(small_integer(real.field, nil, "an exponent"))
      if low < -149 or high > 127 then
        fail(("the exponent runs from %d to %d, but an f32's from -149 to 127"):format(low, high))
      end
    end
    if g == 0 then
      found.real, found.factors = real, factor and {}
    end
    if identity(real) ~= identity(found.real) or (factor == nil) ~= (found.factors == nil) then
      fail(
        ("%s of group %d is not of the same float and form as that of group 0"):format(name, g),
        "a block has one float; for one to each group, declare a smaller block"
      )
    elseif factor then
      found.factors[g] = small_integer(factor, found.factors[0], ("%s factor %d"):format(name, g))
    end
  end
  return found
end

--- Refuses a bit that two fields share, as no encoder could write it.
---@param f Format
local function check_disjoint(f)
  local owners = {}
  local function claim(x, what)
    for _, position in ipairs(x.bits) do
      if owners[position] then
        local place = ("bit %d of byte %d"):format(position % 8, position // 8)
        fail(("%s and %s both use %s"):format(owners[position], what, place))
      end
      owners[position] = what
    end
  end
  for i = 0, f.block - 1 do
    claim(f.codes[i], "code " .. i)
  end
  for _, name in ipairs { "scale", f.bias and "bias" } do
    claim(f[name].real.field, name)
    for g = 0, f[name].factors and #f[name].factors or -1 do
      claim(f[name].factors[g], ("%s factor %d"):format(name, g))
    end
  end
end

---@param spec table
---@return Format
function format.declare(spec)
  check_fields(spec)
  local f = setmetatable({
    kind = "format",
    doc = spec.doc or "",
    place = diagnostic.here(),
    gguf = spec.gguf,
    block = spec.block,
    group = spec.group or spec.block,
  }, Format)
  check_sizes(f)
  read_layout(f, spec.layout)
  local block = symbolic_block(f)
  diagnostic.guard(function()
    read_codes(f, spec, block)
    f.scale = read_coefficient(f, "scale", spec.scale, block)
    f.bias = spec.bias and read_coefficient(f, "bias", spec.bias, block)
    return f
  end, "a format")
  check_disjoint(f)
  return f
end

return format
