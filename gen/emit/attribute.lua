-- What `$n` stands for in a node's rule: its attribute, or the array that holds its table.
local Writer = require "emit.writer"
local set = require "set"

local ENTRIES_IN_LINE = 8

local reads_table = set "permute gather"

---@param unit Unit
---@param node Node
---@return any
return function(unit, node)
  if not reads_table[node.op] then return node.attr end
  local target, t, entries, out = unit.target, node.type, node.attr.entries, Writer.new()
  if target.permuted then unit:include("lookup.h") end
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
  return unit:helper("table", out:text())
end
