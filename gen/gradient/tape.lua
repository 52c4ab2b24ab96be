-- The tape: what tracing notes about the ops that it inlines, so that their results can be
-- differentiated by the derivatives that those ops declare.
local Graph = require "ir.graph"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"

--- One call to an op that declares its derivative.
---@class TapedCall
---@field op Op
---@field args (Traced|Type)[]
---@field results Traced[]
---@field taped Traced[] what the caller got in their place
---@field has_rows boolean? a result depends on other elements of the row

---@class Tape
---@field entries table<Node, TapedCall> by each of their "taped" nodes
---@field spans { first: integer, last: integer, op: Op }[] the nodes that each call made
---@field numbers table<Op, integer>
local Tape = {}
Tape.__index = Tape

---@return Tape
function Tape.new() return setmetatable({ entries = {}, spans = {}, numbers = {} }, Tape) end

--- What equal calls have in common.
---@param op Op
---@param args (Traced|Type)[]
---@return string
function Tape:key(op, args)
  self.numbers[op] = self.numbers[op] or #self.spans
  local parts = { tostring(self.numbers[op]) }
  for i, arg in ipairs(args) do
    parts[i + 1] = Value.is(arg) and tostring(arg.node.id) or arg.name
  end
  return table.concat(parts, " ")
end

--- Notes a call, and returns the results to use in its place. Each is a node of its own, as an
--- equal one that was reached another way may have another derivative at a kink.
---@param op Op
---@param args (Traced|Type)[]
---@param results Traced[]
---@param first integer the first node that the call made
---@param has_rows boolean?
---@return Traced[]
function Tape:note(op, args, results, first, has_rows)
  local graph = results[1].node.graph
  table.insert(self.spans, { first = first, last = graph.size, op = op })
  if not op.spec.derivative then return results end
  local taped = {}
  local entry = { op = op, args = args, results = results, taped = taped, has_rows = has_rows }
  for i, result in ipairs(results) do
    taped[i] = result
    if result.dtype.is_float and result.node.rate > Graph.rate.CALL then
      local node = result.node
      node = graph:node("taped", node.type, { node }, ("%s %d"):format(self:key(op, args), i))
      self.entries[node], taped[i] = entry, Value.new(node, result.dtype, result.weak)
    end
  end
  return taped
end

--- The innermost named op whose call made a node.
---@param node Node
---@return Op?
function Tape:maker(node)
  for _, span in ipairs(self.spans) do
    if span.op.name and span.first <= node.id and node.id <= span.last then return span.op end
  end
end

--- A graph without its "taped" nodes.
---@param roots Node[]
---@return Node[]
function Tape.strip(roots)
  local plain, list = {}, {}
  for _, node in ipairs(Graph.order(roots)) do
    local args = {}
    for i, arg in ipairs(node.args) do
      args[i] = plain[arg]
    end
    local copy = node.op == "taped" and args[1]
      or node.graph:node(node.op, node.type, args, node.attr, node.rate)
    copy.name, copy.callee, plain[node] = copy.name or node.name, copy.callee or node.callee, copy
  end
  for i, root in ipairs(roots) do
    list[i] = plain[root]
  end
  return list
end

--- Checks how many values an op's derivative has returned, and gives its name for messages.
---@param op Op
---@param count integer
---@return string
function Tape.check_derivative(op, count)
  local who = ("the derivative of %s"):format(op.name or "an op")
  if count ~= #op.inputs then
    local message = ("%s returns %d values for %d operands"):format(who, count, #op.inputs)
    diagnostic.fail(message, "return one for each, and 0 for one with no gradient", op.place)
  end
  return who
end

return Tape
