-- `format { ... }`: checks the declaration of a quantized format, and finds where its bits are.
--
-- Element i of a block, in group g = i // group, has the value
--   scale * level - bias
-- where the level is table[code], or code - zero if there is no table. The scale and the bias are
-- each a float, times perhaps an integer factor of the group's.
local constants = require "constants"
local derived = require "formats.derived"
local diagnostic = require "language.diagnostic"
local field = require "formats.field"
local terms = require "formats.terms"
local types = require "ir.types"

local fail = diagnostic.fail

---@alias LayoutEntry { name: string, dtype: Type, count: integer?, byte: integer }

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
---@field words integer of 32 bits, that those reach into
---@field alignment integer of a block, in bytes
---@field entries LayoutEntry[]
---@field codes Field[] from 0; all alike but for where their bits are
---@field code_bits integer
---@field zero integer
---@field table number[]? from 1
---@field level_dtype Type? the 8-bit float that a code is
---@field has_float_levels boolean its levels are not all bytes, so its products take floats
---@field lowest number the least level
---@field highest number
---@field derived DerivedWord[]
---@field scale Coefficient
---@field bias Coefficient?
---@field valid_levels integer[]? the least and the greatest that an encoder may write
---@field sums LayoutEntry? where an encoder writes the sums of equal parts of the block

local format = {}

local Format = { __name = "format" }

local MAX_BLOCK = constants.WICK_MAX_BLOCK

local fields = {
  doc = "string",
  gguf = "integer",
  block = "integer",
  group = "integer",
  zero = "integer or a function",
  layout = "table",
  table = "table",
  levels = "table",
  sums = "string",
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
    elseif not due:find(math.type(value) or type(value)) then
      local article = due:find("^i") and "an" or "a"
      fail(("%s must be %s %s, not %s"):format(key, article, due, field.describe(value)))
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
    elseif dtype.bits > 32 or not (dtype.is_integer or dtype.is_float) then
      fail(("%s is %s, but must be a float or an integer, of up to 32 bits"):format(name, dtype))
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
  if f.bytes < 4 then fail(("the layout has %d bytes, but needs at least 4"):format(f.bytes)) end
  f.alignment, f.words = math.min(f.alignment, f.bytes & -f.bytes), (f.bytes + 3) // 4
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

--- Refuses a bit that two fields share, as no encoder could write it. Codes that are derived have
--- none, and may share. So may any derived bit.
---@param f Format
local function check_disjoint(f)
  local owners = {}
  local function claim(x, what)
    for _, position in ipairs(x.bits) do
      if owners[position] and position < 8 * f.bytes then
        local place = ("bit %d of byte %d"):format(position % 8, position // 8)
        fail(("%s and %s both use %s"):format(owners[position], what, place))
      end
      owners[position] = what
    end
  end
  local are_held = math.max(table.unpack(f.codes[0].bits)) < 8 * f.bytes
  for i = 0, are_held and f.block - 1 or -1 do
    claim(f.codes[i], "code " .. i)
  end
  if f.sums then
    claim(field.at(8 * f.sums.byte, f.sums.dtype.bits * (f.sums.count or 1)), "the sums")
  end
  for _, name in ipairs { "scale", f.bias and "bias" } do
    for g = 0, f[name].is_zero and -1 or #f[name].reals do
      claim(f[name].reals[g].field, f[name].has_own_floats and name .. " " .. g or name)
    end
    for g = 0, f[name].factors and #f[name].factors or -1 do
      claim(f[name].factors[g], ("%s %d"):format(terms.factor_name(f[name], name), g))
    end
  end
end

--- The declarations whose functions have not run. A built-in one waits until it is needed, as every
--- module loads them all, and few use any.
---@type table<Format, table>
local unread = {}

---@param f Format
local function read_terms(f)
  local spec, block = unread[f], symbolic_block(f)
  unread[f] = nil
  diagnostic.guard(function()
    derived.begin(f)
    terms.read(f, spec, block)
    return f
  end, "a format")
  check_disjoint(f)
end

function Format.__index(f, key)
  if not unread[f] or key == "name" then return nil end
  read_terms(f)
  return f[key]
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
  unread[f] = spec
  if not (f.place and f.place.source.is_builtin) then read_terms(f) end
  return f
end

return format
