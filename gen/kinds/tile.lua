-- Tile ops: indexed ops that are sums of products. They have no kernels of their own but the
-- general one. What they add is a description, from which the planner chooses among its tiles.
local Graph = require "ir.graph"
local formula = require "indexed.formula"
local indexed = require "kinds.indexed"
local rule = require "indexed.rule"

local WEIGHT = 2 -- the input that wick_pack takes

---@class Kernel
---@field formula Formula? of a tile op, unless these dtypes have no tiles

local tile = {}

---@param op Op
---@param kernels Kernel[]
---@return boolean
function tile.recognise(op, kernels)
  for _, kernel in ipairs(kernels) do
    kernel.formula = formula.find(kernel.form)
    op.kind = kernel.formula and "tile" or op.kind
  end
  return op.kind == "tile"
end

--- A form with only the checks that can be made of the weight and the parameters.
---@param form Form
---@return Form
local function for_weight(form)
  local unknown, checks = { [form.values[1]] = true }, {}
  for position = 1, #form.operands - 1 do
    for _, slot in ipairs(position ~= WEIGHT and form.operands[position].slots or {}) do
      unknown[slot.extent or slot] = true
    end
  end
  for _, check in ipairs(form.checks) do
    local is_known = true
    for _, node in ipairs(Graph.order { check.holds }) do
      is_known = is_known and not unknown[node]
    end
    checks[#checks + 1] = is_known and check or nil
  end
  return setmetatable({ checks = checks, extremes = {} }, { __index = form })
end

--- The description is the same for every target, and the general kernel is a last resort, so
--- vector targets add nothing.
---@type Emit
function tile.cpu(unit, kernel, symbol)
  if not kernel.formula then return indexed.cpu(unit, kernel, symbol) end
  if unit.target.bytes then return nil end
  local groups = {}
  for i, loop in ipairs(kernel.formula.loops) do
    groups[i] = loop.group and loop.group.id or -1
  end
  unit:include("indexed.h")
  local text = ("static const wick_formula_leaves @ = {%s, {%s}, &%s};\n"):format(
    formula.emit(unit, kernel.formula),
    table.concat(groups, ", "),
    rule.emit(unit, for_weight(kernel.form))
  )
  local define = kernel.is_only_tiled and indexed.outline or indexed.cpu
  return define(unit, kernel, symbol, "&" .. unit:helper("tiles", text))
end

-- On CUDA, and for `wick check`, it is an indexed op like any other.
return setmetatable(tile, { __index = indexed })
