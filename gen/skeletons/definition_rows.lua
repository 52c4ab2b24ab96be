-- The reference target's skeleton for ops on rows. A map is one too, with rows of one element.
local Definition = require "skeletons.definition"
local rows = require "ir.rows"

local ROW, COLUMN = Definition.ROW, Definition.COLUMN

---@param node Node a parameter
---@return boolean
local function is_length(node) return node.attr == rows.length_positions[node.type.name] end

---@type Emit
return function(unit, kernel, symbol)
  local definition, folds, groups = nil, {}, -1
  definition = Definition.new(unit, function(node)
    if node.op == "operand" then
      return { kind = "ELEMENT", index = node.attr - 1, varies = ROW | COLUMN }
    elseif node.op == "param" then
      return is_length(node) and { kind = "LENGTH" } or { kind = "PARAM", index = node.attr - 1 }
    elseif node.op == "column" then
      return { kind = "COLUMN", varies = COLUMN }
    elseif node.op == "carry" then
      return Definition.carry(node)
    end
    local whole = node.args[1]
    local is_scan = whole.op == "row_scan"
    folds[whole] = folds[whole] or definition:fold(rows.unpack(whole), is_scan and whole or nil)
    local varies = is_scan and ROW | COLUMN or ROW
    return { kind = "TOTAL", index = folds[whole], part = node.attr - 1, varies = varies }
  end)
  for i, param in ipairs(kernel.op.params) do
    groups = param.name == kernel.op.spec.channel_groups and i - 1 or groups
  end
  definition.is_smooth = kernel.is_smooth
  local fields = (".groups = %d,"):format(groups)
  return definition:define(kernel.roots, fields, symbol, kernel.title, kernel.op.kind == "map")
end
