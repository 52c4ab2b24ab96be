-- One source file for one target: its functions in order, with identical ones emitted once.
local Writer = require "emit.writer"

local ENTRIES_IN_LINE = 8

---@class Unit
---@field target Target
---@field out Writer
---@field names table<string|table, string> the name that each function's text, or table, was given
---@field helpers integer
---@field prefix string starts the names of its helpers
local Unit = {}
Unit.__index = Unit

---@param target Target
---@param prefix string?
---@return Unit
function Unit.new(target, prefix)
  return setmetatable(
    { target = target, out = Writer.new(), names = {}, helpers = 0, prefix = prefix or "wick" },
    Unit
  )
end

--- Adds a definition unless an identical one is there, and returns the name to use.
---@param name string
---@param text string with "@" wherever its own name goes
---@param comment string?
---@return string
function Unit:define(name, text, comment)
  if not self.names[text] then
    self.names[text] = name
    if comment then self.out:line(Writer.comment(comment)) end
    self.out:paragraph((text:gsub("@", name)))
  end
  return self.names[text]
end

--- Includes a header of kernels/support, unless the file has it already.
---@param header string
function Unit:include(header)
  if not self.names[header] then self.out:paragraph(('#include "%s"\n'):format(header)) end
  self.names[header] = header
end

--- Like `define`, for a function that needs no particular name.
---@param stem string
---@param text string
---@return string
function Unit:helper(stem, text)
  if not self.names[text] then self.helpers = self.helpers + 1 end
  return self:define(("%s_%s_%d"):format(self.prefix, stem, self.helpers), text)
end

--- The name of a constant array.
---@param t Type
---@param entries number[] which are not changed afterwards, nor used with another type
---@return string
function Unit:table(t, entries)
  if self.names[entries] then return self.names[entries] end
  local target, out = self.target, Writer.new()
  local element = target.is_reference and target.register[t.name] or t.c
  out:line("%s %s @[] = {", target.table_storage or "static const", element)
  for first = 1, #entries, ENTRIES_IN_LINE do
    local literals = {}
    for i = first, math.min(first + ENTRIES_IN_LINE - 1, #entries) do
      literals[#literals + 1] = (target.literal or Writer.literal)(t, entries[i])
    end
    out:line(table.concat(literals, ", ") .. ",")
  end
  out:line("};")
  self.names[entries] = self:helper("table", out:text())
  return self.names[entries]
end

return Unit
