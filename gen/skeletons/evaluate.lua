-- The reference target's skeleton: a function that evaluates one element.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local lower = require "lower.lower"

local evaluate = {}

--- Adds a `wick_reference` that computes `roots`, and returns its name.
---@param unit Unit
---@param roots Node[]
---@param symbol string
---@param title string
---@return string
function evaluate.define(unit, roots, symbol, title)
  local out, results = Writer.new(), lower(unit.target, roots)
  local block = Block.new(unit, out, 1)
  out:line("WICK_KERNEL void @(wick_evaluation *state) {")
  for i, root in ipairs(results) do
    -- The last rounding is left out, so that errors can be told in fractions of a ULP.
    if root.op == "convert" and root.type.is_float then results[i] = root.args[1] end
  end
  for _, node in ipairs(Graph.order(results)) do
    if node.op == "operand" or node.op == "param" then
      local element = ("state->%s[%d]"):format(
        node.op == "param" and "params" or "inputs",
        node.attr - 1
      )
      block:declare(
        node,
        function()
          return node.type.is_float and element .. ".f" or ("(%s)%s.u"):format(node.type.c, element)
        end
      )
    end
  end
  block:emit(results)
  for i, result in ipairs(results) do
    out:line(
      "state->outputs[%d].%s%s;",
      i - 1,
      roots[i].type.is_float and "f = " or "u = (uint64_t)",
      block:value(result)
    )
  end
  out:line("}")
  return unit:define(symbol, out:text(), title)
end

---@param unit Unit
---@param kernel Kernel
---@param symbol string
---@return Emitted
function evaluate.emit(unit, kernel, symbol)
  return { symbol = evaluate.define(unit, kernel.roots, symbol, kernel.title) }
end

return evaluate
