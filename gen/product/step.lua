-- The step of a pairwise fold: the next total, from an element of each factor and the total so far.
-- A tile holds all three in lanes of one width, so this rebuilds the traced step for such lanes.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local set = require "set"
local types = require "ir.types"

local CALL, i32 = Graph.rate.CALL, types.named.i32

---@class Step
---@field fold WindowFold
---@field factors Node[] two accesses' leaves
---@field values Node[] what it needs that is known at plan time, of which the identity is the first
---@field root Node its term; or for a `fold_over`, its next total
local Step = {}
Step.__index = Step

--- The type that holds every value of another, in lanes of at least some bits.
---@param t Type
---@param bits integer 32 or 64
---@return Type
function Step.lane(t, bits)
  bits = math.max(bits, t.is_mask and 0 or t.bits)
  if t.is_float then return types.named["f" .. bits] end
  return types.integer(bits, t.is_signed or t.is_mask or t.bits < bits)
end

---@param fold WindowFold
---@return Node
function Step.root_of(fold) return fold.name == "fold" and fold.step or fold.term end

--- The nodes that a step is made of, down to those that are known at plan time.
---@param fold WindowFold
---@return Node[]
function Step.nodes_of(fold)
  return Graph.order({ Step.root_of(fold) }, function(node) return node.rate > CALL end)
end

---@param fold WindowFold
---@param factors Node[]
---@return Step
function Step.new(fold, factors)
  local values = { fold.name == "max" and Form.turned(fold.identity) or fold.identity }
  for _, node in ipairs(Step.nodes_of(fold)) do
    values[#values + 1] = node.rate <= CALL and node.op ~= "constant" and node or nil
  end
  local step = { fold = fold, factors = factors, values = values, root = Step.root_of(fold) }
  return setmetatable(step, Step)
end

--- The same step, for tiles whose rows and columns have changed places.
---@return Step
function Step:swapped() return Step.new(self.fold, { self.factors[2], self.factors[1] }) end

local commutes = set "add mul and or xor min max eq ne"

--- Whether it gives the same when its two elements change places, as a distance does.
---@return boolean
function Step:is_symmetric()
  local numbers, count = {}, 0 -- one for each expression, however its operands are ordered
  local function number_of(root, known)
    local function visit(node, is_unordered)
      if known[node] and not is_unordered then return known[node] end
      local op, a, b = node.op, table.unpack(node.args)
      local ignores_sign, parts = op == "abs" or op == "mul" and a == b, {}
      for i, arg in ipairs(node.args) do
        parts[i] = visit(arg, ignores_sign and arg.op == "sub")
      end
      if commutes[op] or is_unordered then table.sort(parts) end
      local key = ("%s %s %s %s"):format(op, node.type, node.attr, table.concat(parts, " "))
      key = a and key or node
      count = count + 1
      numbers[key] = numbers[key] or count
      known[node] = not is_unordered and numbers[key] or known[node]
      return numbers[key]
    end
    return visit(root)
  end
  local a, b = table.unpack(self.factors)
  return a.type == b.type
    and number_of(self.root, { [a] = -1, [b] = -2 }) == number_of(self.root, { [a] = -2, [b] = -1 })
end

--- A node without the calls around it, and the conversions that would keep a small integer.
---@param node Node
---@return Node
local function unwrapped(node)
  local op, t, inner = node.op, node.type, node.args[1]
  local is_kept = op == "convert" and not t.is_mask or op == "bitcast" and t.is_integer
  return (op == "call" or is_kept and inner.type.is_integer) and unwrapped(inner) or node
end

local is_bitwise = set "and or xor"

--- If it counts the bits of narrow integers, as a Hamming distance does: the same step for words of
--- several, in which zeros past the depth add nothing.
---@param bits integer of a word
---@return Step?
function Step:on_words(bits)
  local count, a, b = unwrapped(self.root), table.unpack(self.factors)
  local is_counted = self.fold.name == "sum" and count.op == "popcount"
  if not (is_counted and a.type == b.type and a.type.bits < 32) then return nil end
  local graph, word = Graph.new(), types.integer(bits)
  local words = { [a] = P.operand(graph, word, 1), [b] = P.operand(graph, word, 2) }
  local function of_words(node)
    local op, first, second = node.op, table.unpack(node.args)
    local widens = op == "convert" and first.type.is_integer and node.type.bits > first.type.bits
    if op == "call" or widens and not first.type.is_signed then return of_words(first) end
    if not is_bitwise[op] then return words[node] end
    first, second = of_words(first), of_words(second)
    return first and second and graph:node(op, word, { first, second })
  end
  local counted = of_words(count.args[1])
  if not counted then return nil end
  local term = P.convert(P.popcount(counted), Step.lane(self.root.type, bits))
  return Step.new(setmetatable({ term = term }, { __index = self.fold }), { words[a], words[b] })
end

-- Narrow integers stay in 32 bits, where some primitives leave their range and must wrap.
local stays = set "and or xor min max lesser greater shr_by"
local wraps, compares = set "add sub mul neg abs not shl_by", set "eq ne lt le"

---@param t Type
---@return boolean?
local function is_narrow(t) return t.is_integer and t.bits < 32 end

---@param x Node an i32
---@param t Type
---@return Node
local function wrap(x, t)
  return t.is_signed and x << 32 - t.bits >> 32 - t.bits or x & t.highest
end

--- A function that rebuilds nodes in another graph, and converts them to a type.
---@param graph Graph
---@param given table<Node, Node> the lanes that hold the leaves
---@return fun(node: Node, t: Type?): Node
local function rebuilder(graph, given)
  local held = setmetatable({}, { __index = given })
  local rebuild ---@type fun(node: Node, t: Type?): Node
  local function apply(node, t, arguments_type)
    local args = {}
    for i, arg in ipairs(node.args) do
      args[i] = rebuild(arg, arguments_type)
    end
    return graph:node(node.op, t, args, node.attr)
  end
  local function hold(node)
    local op, t, a, b, c = node.op, node.type, table.unpack(node.args)
    if op == "call" then return rebuild(a, is_narrow(t) and i32 or t) end
    if op == "constant" then return apply(node, is_narrow(t) and i32 or t) end
    if compares[op] and is_narrow(a.type) then return apply(node, types.mask(32), i32) end
    if (op == "convert" or op == "bitcast") and is_narrow(t) and a.type.is_integer then
      local fits = a.type.bits < t.bits and (t.is_signed or not a.type.is_signed)
      return fits and rebuild(a, i32) or wrap(rebuild(a, i32), t)
    end
    if op == "convert" then return rebuild(a, t) end
    if not is_narrow(t) then return apply(node, t) end
    if op == "select" then
      return P.select(rebuild(a, types.mask(32)), rebuild(b, i32), rebuild(c, i32))
    end
    if stays[op] or op == "popcount" and not t.is_signed then return apply(node, i32, i32) end
    if op == "popcount" then return P.popcount(rebuild(a, i32) & (1 << t.bits) - 1) end
    return wraps[op] and wrap(apply(node, i32, i32), t) or apply(node, t)
  end
  function rebuild(node, t)
    held[node] = held[node] or hold(node)
    return P.convert(held[node], t or node.type)
  end
  return rebuild
end

--- The types of the lanes that `next_total` takes.
---@param bits integer
---@return Type total, Type a, Type b
function Step:lanes(bits)
  local a, b = table.unpack(self.factors)
  return Step.lane(self.fold.total.type, bits), Step.lane(a.type, bits), Step.lane(b.type, bits)
end

--- Whether the total is the greatest of some floats' magnitudes. Their bits are then in the order
--- of signed integers, with NaN the highest.
---@return boolean?
function Step:compares_bits()
  local term = unwrapped(self.root)
  return self.fold.name == "max" and term.type.is_float and term.op == "abs"
end

--- Whether a CPU's tile holds the total's negation, for the reason that `Form.turned` gives.
---@param target Target
---@return boolean?
function Step:is_turned(target)
  local t = self.root.type
  local is_slow = target.is_cpu and t.is_float and not target.rules["max." .. t.name]
  return self.fold.name == "max" and is_slow and not self:compares_bits()
end

--- How the totals of two parts of the window make one; or nil, if its order must be kept.
---@return (fun(a: Node, b: Node): Node)?
function Step:merge() return ({ sum = P.add, min = P.min, max = P.max })[self.fold.name] end

--- An addition as a multiply-add, which gives the same bits. Some CPUs with vectors of 64 bytes
--- have adders apart from their multipliers, which a step that only adds and compares would idle.
---@param target Target
---@param node Node
---@return Node
local function on_multipliers(target, node)
  local sign = ({ add = 1, sub = -1 })[node.op]
  if not (sign and node.type.is_float and target.bytes == 64) then return node end
  return P.fma(node.args[2], sign, node.args[1])
end

---@param target Target
---@param total Node
---@param a Node
---@param b Node
---@param ... Node the lanes of each value but the identity
---@return Node
function Step:next_total(target, total, a, b, ...)
  local given = { [self.fold.carry] = total, [self.factors[1]] = a, [self.factors[2]] = b }
  for i, value in ipairs { ... } do
    given[self.values[i + 1]] = value
  end
  local name, t = self.fold.name, total.type
  local root = rebuilder(total.graph, given)(self.root, t)
  if name == "fold" then return root end
  if name == "sum" then return on_multipliers(target, Form.sum_step(root, total)) end
  root = on_multipliers(target, root)
  if self:is_turned(target) then return P.min(-root, total) end
  if target.is_cpu and self:compares_bits() and t == self.root.type then
    local signed = types.integer(t.bits, true)
    return P.bitcast(P.max(P.bitcast(root, signed), P.bitcast(total, signed)), t)
  end
  return self:merge()(root, total)
end

--- The step as a graph of its own, for lanes of some bits.
---@param target Target
---@param bits integer
---@return Node root, Node[] operands as `next_total` takes them
function Step:graph(target, bits)
  local graph, lanes, operands = Graph.new(), { self:lanes(bits) }, {}
  for i = 2, #self.values do
    lanes[i + 2] = Step.lane(self.values[i].type, 32)
  end
  for i, t in ipairs(lanes) do
    operands[i] = P.operand(graph, t, i)
  end
  return self:next_total(target, table.unpack(operands)), operands
end

--- The C expression for one of its values, in an array of `wick_word` that is named `words`.
---@param number integer
---@return string, Type
function Step:word(number)
  local t = Step.lane(self.values[number].type, 32)
  return ("words[%d].%s"):format(number - 1, t.name), t
end

return Step
