-- `checkpoint { ... }`: checks the declaration of a weight whose parts are separate tensors.
local Value = require "language.value"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local holder = require "formats.holder"
local set = require "set"
local types = require "ir.types"

local fail, named = diagnostic.fail, types.named

--- One of a checkpoint's tensors. The rest is as in `wick_part_layout`.
---@class CheckpointPart
---@field role string
---@field names string[]
---@field dtypes Type[]
---@field optional boolean?
---@field transposed boolean?
---@field packs "inputs"|"outputs"?
---@field blocked boolean?
---@field flat boolean?
---@field tiled boolean?
---@field plus integer?
---@field order integer[]?

---@class Checkpoint
---@field name string
---@field kind "checkpoint"
---@field doc string
---@field place Place
---@field root Source
---@field weight string?
---@field parts CheckpointPart[] the codes first
---@field bits integer[]
---@field formats Format[]
---@field settings { role: string, name: string }[]
---@field rules { key: string, values: string[] }[]

local checkpoint = {}

local Checkpoint = { __name = "checkpoint" }

local others = "u8 i8 u16 i16 f16 bf16 f32"

-- Each role, its dtypes unless it names some, the others that it may name, and its flags.
local roles = {
  { "codes", "i32 u32", others .. " f8e4m3 f8e5m2", "transposed packs order blocked flat" },
  { "scales", "f16 bf16 f32", "u8", "transposed tiled" },
  { "zeros", "i32 u32", others, "transposed packs order plus optional" },
  { "groups", "i32 i64", "", "optional" },
  { "shape", "i32 i64", "", "optional" },
  { "scale_table", "f32", "", "optional" },
  { "scale_scales", "f32", "", "optional" },
  { "state", "u8", "", "optional" },
  { "unused", others .. " u32 i32 u64 i64", "", "optional" },
}

---@param key string
---@return string
local function type_of_flag(key)
  return ({ packs = "string", order = "table", plus = "integer" })[key] or "boolean"
end

local fields = { doc = "string", weight = "string", bits = "table", formats = "table" }
fields.settings, fields.config = "table", "table"
for _, role in ipairs(roles) do
  fields[role[1]] = "table"
end

local setting_roles = set("bits group outputs inputs shape scale_group scale_offset")

---@param x any
---@return boolean
function checkpoint.is(x) return getmetatable(x) == Checkpoint end

--- The keys of a table that are not positions in it, in order.
---@param given table
---@return any[]
local function keys_of(given)
  local keys = {}
  for key in pairs(given) do
    local is_position = math.type(key) == "integer" and key >= 1 and key <= #given
    if not is_position then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param what string
---@param given table
---@param allowed table<string, any>
---@param type_of fun(key: string): string
local function check_keys(what, given, allowed, type_of)
  for _, key in ipairs(keys_of(given)) do
    local value = given[key]
    if not allowed[key] then
      fail(("%s has no field '%s'"):format(what, key), diagnostic.suggest(key, allowed))
    elseif not type_of(key):find(math.type(value) or type(value)) then
      fail(("%s must be of the type %s, not %s"):format(key, type_of(key), Value.describe(value)))
    end
  end
end

--- A string, or a list of some.
---@param what string
---@param given any
---@return string[]
local function strings_of(what, given)
  local list = type(given) == "table" and given or { given }
  for i = 1, math.max(#list, 1) do
    if type(list[i]) ~= "string" or list[i]:find("[%c\128-\255]") then
      fail(("%s needs a string of plain ASCII, not %s"):format(what, Value.describe(list[i])))
    end
  end
  return list
end

--- A part's words must hold whole runs of its order, so that no item lies past its line.
---@param part CheckpointPart
---@param widths integer[]
local function check_order(part, widths)
  local order, seen = part.order or { 0 }, {}
  for _, item in ipairs(order) do
    seen[item] = true
  end
  for item = 0, math.max(#order - 1, 0) do
    if not seen[item] or #order > constants.WICK_MOST_PLACES or #order & #order - 1 ~= 0 then
      fail(("the order of %s must list 2, 4, 8 or 16 items, from 0"):format(part.role))
    end
  end
  for _, dtype in ipairs(part.order and part.dtypes or {}) do
    for _, bits in ipairs(widths) do
      if dtype.bits % (#order * bits) ~= 0 then
        fail(("an %s does not hold whole runs of %d items of %d bits"):format(dtype, #order, bits))
      end
    end
  end
end

---@param part CheckpointPart
---@param widths integer[]
local function check_layout(part, widths)
  if part.packs and part.packs ~= "inputs" and part.packs ~= "outputs" then
    fail(('packs must be "inputs" or "outputs", not "%s"'):format(part.packs))
  elseif (part.flat or part.blocked) and (part.transposed or part.packs == "outputs") then
    fail("codes that are flat or blocked cannot be transposed, or pack outputs")
  elseif part.flat and part.blocked then
    fail("codes cannot be both flat and blocked")
  end
  for _, dtype in ipairs(part.role == "codes" and not part.flat and part.dtypes or {}) do
    if dtype.is_float and (#widths > 1 or widths[1] ~= dtype.bits) then
      fail(("codes of %s must be flat, or have just its bits"):format(dtype))
    end
  end
  check_order(part, widths)
end

---@param role string[]
---@param given table
---@return CheckpointPart
local function read_part(role, given)
  local part = { role = role[1], names = {}, dtypes = {} }
  local allowed = set(role[2] .. " " .. role[3])
  check_keys(role[1], given, set(role[4]), type_of_flag)
  for _, key in ipairs(keys_of(given)) do
    part[key] = given[key]
  end
  for _, item in ipairs(given) do
    if types.is_type(item) and not allowed[item.name] then
      fail(("%s cannot be of %s"):format(role[1], item))
    end
    table.insert(types.is_type(item) and part.dtypes or part.names, item)
  end
  strings_of(role[1], part.names)
  for name in (#part.dtypes == 0 and role[2] or ""):gmatch("%S+") do
    table.insert(part.dtypes, named[name])
  end
  return part
end

---@param given any[]
---@return integer[]
local function read_bits(given)
  local seen = {}
  for i = 1, math.max(#given, 1) do
    local bits = given[i]
    if math.type(bits) ~= "integer" or bits < 1 or bits > 8 or seen[bits] then
      fail("bits must list different integers from 1 to 8", "write bits = { 4 }")
    end
    seen[bits] = true
  end
  return given
end

--- Refuses parts that need another, or that cannot go with it.
---@param spec table
local function check_company(spec)
  local settings = spec.settings or {}
  local is_plain = not spec.scale_table
  if spec.codes.flat and (spec.zeros or spec.groups or not (spec.shape or settings.shape)) then
    fail("flat codes need a shape, as a tensor or a setting, and have no zeros or groups")
  elseif is_plain ~= not spec.scale_scales or is_plain ~= not settings.scale_group then
    fail("scale_table, scale_scales and the setting scale_group go together")
  end
end

---@param c Checkpoint
---@param spec table
local function read_formats(c, spec)
  for i = 1, math.max(#c.formats, 1) do
    local format = c.formats[i]
    if type(format) ~= "table" or rawget(format, "kind") ~= "format" or not format.name then
      fail(("formats must list named formats, not %s"):format(Value.describe(format)))
    end
    holder.check(format)
    if spec.zeros and not holder.has_levels(format) then
      fail(("%s has no zeros, as its codes are floats or number a table"):format(format.name))
    end
  end
end

---@param c Checkpoint
---@param spec table
local function read_words(c, spec)
  local settings, config = spec.settings or {}, spec.config or {}
  check_keys("settings", settings, setting_roles, function() return "string or table" end)
  for _, role in ipairs(keys_of(settings)) do
    for _, name in ipairs(strings_of(role, settings[role])) do
      table.insert(c.settings, { role = role, name = name })
    end
  end
  for i, key in ipairs(keys_of(config)) do
    c.rules[i] = { key = strings_of("config", { key })[1], values = strings_of(key, config[key]) }
  end
end

---@param spec table
---@return Checkpoint
function checkpoint.declare(spec)
  if type(spec) ~= "table" then fail("checkpoint takes a table") end
  check_keys("a checkpoint", spec, fields, function(key) return fields[key] end)
  for _, key in ipairs { "codes", "scales", "bits", "formats" } do
    if not spec[key] then fail(("the checkpoint has no %s"):format(key)) end
  end
  local c = setmetatable({
    kind = "checkpoint",
    doc = spec.doc or "",
    place = diagnostic.here(),
    weight = spec.weight and strings_of("weight", spec.weight)[1],
    bits = read_bits(spec.bits),
    formats = spec.formats,
    parts = {},
    settings = {},
    rules = {},
  }, Checkpoint)
  if c.doc:find("%c") or not utf8.len(c.doc) then
    fail("the doc string holds a control character, or bytes that are not UTF-8")
  end
  for _, role in ipairs(roles) do
    if spec[role[1]] then
      table.insert(c.parts, read_part(role, spec[role[1]]))
      check_layout(c.parts[#c.parts], c.bits)
    end
  end
  check_company(spec)
  read_formats(c, spec)
  read_words(c, spec)
  return c
end

return checkpoint
