-- Ops that have no code at all, as the library's planner for them uses only its own kernels.
---@type Kind
return {
  trace = require("kinds.indexed").trace,
  cpu = function(unit, _, symbol)
    if unit.target.bytes then return nil end
    unit:include("details.h")
    local text = "WICK_KERNEL const struct wick_planned @ = {0};\n"
    return { symbol = unit:define(symbol, text), table = "wick_planned" }
  end,
  cuda = function() return nil end,
}
