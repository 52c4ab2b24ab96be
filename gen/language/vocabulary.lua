-- The names that every template starts with: the language's own, and part of Lua's library.
local Op = require "language.op"
local Value = require "language.value"
local conditions = require "language.conditions"
local diagnostic = require "language.diagnostic"
local primitive = require "language.primitive"
local rows = require "language.rows"
local types = require "ir.types"

--- A read-only view of a table, in which a misspelt name is an error.
---@param title string
---@param entries table<string, any>
---@return table
local function library(title, entries)
  return setmetatable({}, {
    __index = function(_, name)
      return entries[name]
        or diagnostic.fail(
          ("unknown name '%s.%s'"):format(title, name),
          diagnostic.suggest(name, entries)
        )
    end,
    __newindex = function() diagnostic.fail(title .. " cannot be changed") end,
  })
end

--- A function of Lua's library that would make nonsense of a traced value, and says so instead.
---@param name string
---@param plain function
---@param hint string?
---@return function
local function only_plain(name, plain, hint)
  return function(...)
    for _, x in ipairs { ... } do
      local what = Value.run_time(x)
      if what then
        diagnostic.fail(("%s works on plain Lua values, not %s"):format(name, what), hint)
      end
    end
    return plain(...)
  end
end

--- Lua's math library without its random numbers.
---@return table
local function plain_math()
  local entries = {}
  for name, entry in pairs(math) do
    local op = ({ min = "minimum", max = "maximum" })[name] or name
    entries[name] = type(entry) ~= "function" and entry
      or only_plain("math." .. name, entry, ("call the op instead, as in %s(...)"):format(op))
  end
  entries.random, entries.randomseed = nil, nil
  return library("math", entries)
end

--- `pairs` in order of key, since Lua's own order changes from run to run and output must not.
---@param t table
---@return function
local function ordered_pairs(t)
  local keys, i = {}, 0
  for key in pairs(t) do
    if type(key) ~= "string" and type(key) ~= "number" then
      diagnostic.fail("pairs needs keys that are strings or numbers, so that their order is fixed")
    end
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return type(a) == type(b) and a < b or type(a) < type(b) end)
  return function()
    i = i + 1
    return keys[i], t[keys[i]]
  end
end

local plain_table = { sort = conditions.sort }
for name, entry in pairs(table) do
  plain_table[name] = plain_table[name] or entry
end

local dtypes = types.matching

local words = {
  op = require("kinds.map").declare,
  backward = require("kinds.backward").declare,
  driver = require("kinds.driver").declare,
  indexed = require("kinds.indexed").declare,
  format = require("formats.format").declare,
  checkpoint = require("formats.checkpoint").declare,
  bits = require("formats.field").bits,
  as_float = require("formats.field").as_float,
  codebook = require("formats.derived").codebook,
  float_table = require("formats.derived").float_table,
  with_parity = require("formats.derived").with_parity,
  trit = require("formats.derived").trit,
  required = Op.required,
  optional = Op.optional,
  list = Op.list,
  epilogue = Op.epilogue,
  precision = Op.precision,
  floats = dtypes(function(t) return t.is_float and t.bits > 8 end),
  fp8 = dtypes(function(t) return t.is_float and t.bits == 8 end),
  integers = dtypes(function(t) return t.is_integer end),
  signed = dtypes(function(t) return t.is_integer and t.is_signed end),
  unsigned = dtypes(function(t) return t.is_integer and not t.is_signed end),
  numbers = dtypes(function(t) return t.is_integer or t.is_float and t.bits > 8 end),
  dtypes = dtypes(function() return true end),
  lowest = Value.symbol(function(t) return t.lowest end),
  highest = Value.symbol(function(t) return t.highest end),
  pi = math.pi,
  inf = math.huge,
  nan = 0 / 0,
  primitive = library("primitive", primitive),
  constant = primitive.constant,
  bitcast = primitive.bitcast,
  rare = primitive.rare,
  libm = primitive.libm,
  lookup = require "language.lookup",
  fold = rows.fold,
  scan = rows.scan,
  column = rows.column,
  row_length = rows.row_length,
  recur = require("recurrence.trace").recur,

  math = plain_math(),
  string = library("string", string),
  table = library("table", plain_table),
  pairs = only_plain("pairs", ordered_pairs),
  ipairs = ipairs,
  select = select,
  type = type,
  tostring = tostring,
  tonumber = only_plain("tonumber", tonumber),
  assert = conditions.assert,
  error = error,
}
for _, t in ipairs(types.dtypes) do
  words[t.name] = t
end
for _, part in ipairs {
  "indexed.axes",
  "indexed.shapes",
  "indexed.elements",
  "indexed.calls",
  "attention.softmax",
} do
  for name, word in pairs(require(part).words) do
    words[name] = word
  end
end

return { words = words, library = library }
