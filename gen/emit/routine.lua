-- A C function with loops and variables, whose values are nodes. Each node is lowered and declared
-- when a statement first needs it, and is forgotten at the end of that C block.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local types = require "ir.types"

--- A number, or the C for one that is known only at run time.
---@alias Index integer|string

---@alias Variable { name: string, type: Type }

---@class Routine
---@field target Target
---@field lanes integer of 32 bits, in a vector
---@field out Writer
---@field graph Graph
---@field block Block
---@field lowered table<Node, Node>
local Routine = {}
Routine.__index = Routine

---@param unit Unit
---@param target Target the unit's, or one that spells its vectors
---@param head string with "@" for its name
---@return Routine
function Routine.new(unit, target, head)
  local out, lanes = Writer.new(), (target.bytes or 4) // 4
  local block = Block.new(unit, out, lanes)
  block.target = target
  out:line(head .. " {")
  local fields = { target = target, lanes = lanes, out = out, block = block, lowered = {} }
  fields.graph = Graph.new()
  return setmetatable(fields, Routine)
end

--- A way to write to the same C block with another target's rules, as for scalars beside vectors.
---@param target Target
---@return Routine
function Routine:with(target)
  local other = Routine.new(self.block.unit, target, "")
  other.out, other.block.out, other.block.taken = self.out, self.out, self.block.taken
  return other
end

--- The sum of some indices, each times the number that follows it, if one does.
---@param ... Index
---@return Index
function Routine.sum(...)
  local list, text, known = { ... }, nil, 0
  for i = 1, #list, 2 do
    local index, stride = list[i], list[i + 1] or 1
    if type(index) == "number" then
      known = known + index * stride
    else
      local term = stride == 1 and index or ("(%s) * %d"):format(index, stride)
      text = text and text .. " + " .. term or term
    end
  end
  return not text and known or known == 0 and text or text .. " + " .. known
end

--- The node for a C expression. With `op`, that rule is applied to the expression first.
---@param t Type
---@param op string?
---@param ... any the expression, or the rule's arguments
---@return Node
function Routine:given(t, op, ...)
  local expression = op and self.block:apply(op, t, ...) or ...
  return self.graph:node("operand", t, {}, expression, Graph.rate.COLUMN)
end

--- An element for each lane, or some other number of bytes.
---@param t Type
---@param address Index
---@param bytes integer?
---@return Node
function Routine:load(t, address, bytes)
  local plain = ("wick_load(%s, %d)"):format(address, bytes or self.lanes * t.bytes)
  return self:given(t, "from_plain", plain)
end

---@param block Block
---@param node Node
local function emit(block, node)
  if block.bound[node] then return end
  if node.op == "operand" then return block:declare(node, function() return node.attr end) end
  for position, arg in ipairs(node.args) do
    local is_slow = node.op == "rare" and position == 3 -- of which only the leaves are needed here
    for _, needed in ipairs(is_slow and Graph.order { arg } or { arg }) do
      if not is_slow or needed.op == "operand" then emit(block, needed) end
    end
  end
  block:emit_node(node)
end

--- The C for a node, after the statements that it needs.
---@param node Node
---@return string
function Routine:value(node)
  node = self.lowered[node] or lower(self.target, { node }, self.lowered)[1]
  emit(self.block, node)
  return self.block:value(node)
end

--- The reverse of `load`.
---@param address Index
---@param x Node
---@param bytes integer?
function Routine:store(address, x, bytes)
  local plain = self.block:apply("to_plain", x.type, self:value(x))
  self.out:line("wick_store(%s, %s, %d);", address, plain, bytes or self.lanes * x.type.bytes)
end

---@param stem string of its name
---@param first Node|Type a type stands for its 0
---@return Variable
function Routine:variable(stem, first)
  local x = types.is_type(first) and P.constant(self.graph, first --[[@as Type]], 0) or first
  local value, name = self:value(x --[[@as Node]]), self.block:name({ name = stem })[1]
  self.out:line("%s %s = %s;", self.target.register[x.type.name], name, value)
  return { name = name, type = x.type }
end

--- What a variable holds. The node is good until the variable changes.
---@param variable Variable
---@return Node
function Routine:get(variable)
  local node = self:given(variable.type, nil, self.graph.size)
  self.block.bound[node] = { variable.name }
  return node
end

---@param variable Variable
---@param x Node
function Routine:set(variable, x) self.out:line("%s = %s;", variable.name, self:value(x)) end

--- Adds the products of a and b to some sums.
---@param instruction Instruction
---@param sums Variable
---@param a Node
---@param b Node
---@param lane integer? the one of b that all of a's meet
function Routine:accumulate(instruction, sums, a, b, lane)
  a, b = P.bitcast(a, types.named[instruction.a]), P.bitcast(b, types.named[instruction.b])
  local rule = lane and instruction.lane_rule or instruction.rule
  self.out:line("%s;", Target.fill(rule, { sums.name, self:value(a), self:value(b) }, lane))
end

--- Emits a loop or another C block.
---@param head string
---@param body fun()
function Routine:within(head, body)
  local outer = self.block
  self.block = outer:nested()
  self.out:line(head == "" and "{" or head .. " {")
  body()
  self.out:line("}")
  self.block = outer
end

--- Calls `body` for each number below `count`: with a C variable in a loop, or with the numbers.
---@param name string
---@param count integer
---@param is_rolled boolean?
---@param body fun(index: Index)
function Routine:each(name, count, is_rolled, body)
  if is_rolled and count > 1 then
    local head = ("for (ptrdiff_t @ = 0; @ < %d; @++)"):format(count):gsub("@", name)
    self:within('_Pragma("GCC unroll 1") ' .. head, function() body(name) end)
    return
  end
  for index = 0, count - 1 do
    body(index)
  end
end

--- Ends the function, and returns its text.
---@return string
function Routine:finish()
  self.out:line("}")
  return self.out:text()
end

--- Defines a graph as an inline function, for C that is written by hand. Its parameters are the
--- Lua function's, and a mask is returned as whether any lane has it.
---@param unit Unit
---@param target Target
---@param spelling table<Type, string> the C types that it takes and returns
---@param name string
---@param t Type of the parameters
---@param body fun(...: Node): Node
function Routine.define(unit, target, spelling, name, t, body)
  local r, args, parameters = Routine.new(unit, target, ""), {}, {}
  for i = 1, debug.getinfo(body, "u").nparams do
    local parameter = debug.getlocal(body, i)
    args[i] = r:given(t, nil, ("(%s)%s"):format(target.register[t.name], parameter))
    parameters[i] = spelling[t] .. " " .. parameter
  end
  local root = body(table.unpack(args))
  local result, c = r:value(root), spelling[root.type] or "bool"
  r.out:line("return (%s)%s;", c, c == "bool" and r.block:apply("any", root.type, result) or result)
  local head = ("WICK_INLINE %s @(%s)"):format(c, table.concat(parameters, ", "))
  unit:define(name, head .. r:finish())
end

return Routine
