-- Reads the conditions that hide a softmax's scores. Those that say "from this key to that one", as
-- causality and windows do, become each query's bounds, outside which no key is even read.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local types = require "ir.types"

local i64 = types.named.i64

--- The keys from `first` to below `last`. Either may be nil, for no limit.
---@alias Interval { first: Node?, last: Node? }

local bounds = {}

--- How far an i64 moves with each step of a counter, if that is a constant.
---@param node Node
---@param counter Node?
---@return integer?
function bounds.slope(node, counter)
  if not counter or node.rate & counter.rate == 0 then return 0 end
  if node == counter then return 1 end
  local op, a, b = node.op, table.unpack(node.args)
  if node.type ~= i64 or not (op == "add" or op == "sub" or op == "neg" or op == "mul") then
    return nil
  end
  local left, right = bounds.slope(a, counter), bounds.slope(b or a, counter)
  if not (left and right) then return nil end
  if op == "mul" then
    return a.op == "constant" and a.attr * right or b.op == "constant" and b.attr * left or nil
  end
  return op == "neg" and -left or op == "add" and left + right or left - right
end

--- A mask, whatever width it has been given.
---@param mask Node
---@return Node
function bounds.bare(mask)
  return mask.op == "convert" and mask.args[1].type.is_mask and bounds.bare(mask.args[1]) or mask
end

---@param node Node
---@return boolean
local function hides(node)
  if node.op == "convert" then return hides(node.args[1]) end
  return node.op == "constant" and node.attr == -math.huge
end

---@param mask Node
---@param list Node[] gets the conditions that must all hold for it to
local function add_conjuncts(mask, list)
  mask = bounds.bare(mask)
  local inner = mask.op == "not" and bounds.bare(mask.args[1])
  local both = mask.op == "and" and mask or inner and inner.op == "or" and inner
  for _, arg in ipairs(both and both.args or {}) do
    add_conjuncts(inner and ~bounds.bare(arg) or arg, list)
  end
  list[#list + 1] = not both and mask or nil
end

--- Moves outside a score's sums each `where` that chooses -inf, so that a mask which is added hides
--- its keys, as one that is chosen does.
---@param score Node
---@return Node
function bounds.lift(score)
  local lift
  local function join(op, term, other)
    if hides(term) then return term end
    local adds_nothing = op == "add" and term.op == "constant" and term.attr == 0
    return lift(adds_nothing and other or P[op](term, other))
  end
  lift = Graph.rewriter(function(node)
    local op, args = node.op, node.args
    if op == "select" then return P.select(args[1], lift(args[2]), lift(args[3])) end
    for side = 1, op == "add" and 2 or op == "sub" and 1 or 0 do
      local term, other = lift(args[side]), args[3 - side]
      local mask, yes, no = table.unpack(term.args)
      if term.op == "select" and (hides(yes) or hides(no)) then
        return P.select(mask, join(op, yes, other), join(op, no, other))
      end
    end
    return node
  end)
  return lift(score)
end

--- Takes the `where`s that choose -inf off a score: the conditions for it to be seen, and the rest.
---@param score Node
---@return Node[], Node
function bounds.peel(score)
  local conditions = {}
  while score.op == "select" and (hides(score.args[2]) or hides(score.args[3])) do
    local mask, yes, no = table.unpack(score.args)
    add_conjuncts(hides(no) and mask or ~bounds.bare(mask), conditions)
    score = hides(no) and yes or no
  end
  return conditions, score
end

---@param conditions Node[]
---@return Node?
function bounds.all(conditions)
  local all = conditions[1]
  for i = 2, #conditions do
    all = all & conditions[i]
  end
  return all
end

---@param a Interval?
---@param b Interval?
---@return Interval?
local function intersection(a, b)
  return a and b and {
    first = a.first and b.first and P.max(a.first, b.first) or a.first or b.first,
    last = a.last and b.last and P.min(a.last, b.last) or a.last or b.last,
  }
end

--- a - b, but no further out than just beyond the keys. The plain difference may overflow where the
--- condition that it comes from does not, as when a window is the largest i64. A `select` would
--- hide its range from the gradient's tiles.
---@param key Loop
---@param a Node
---@param b Node
---@return Node
local function place_of(key, a, b)
  local keys = assert(key.extent)
  local before, beyond = P.max(b, i64.lowest + 1) - 1, P.min(b, i64.highest - keys) + keys
  return P.min(P.max(a, before), beyond) - b
end

--- The keys for which a < b, or if it is not strict, a <= b.
---@param key Loop
---@param a Node
---@param b Node
---@param is_strict boolean
---@return Interval?
local function between(key, a, b, is_strict)
  if a.op == "abs" then
    local inner = a.args[1]
    return intersection(between(key, inner, b, is_strict), between(key, -inner, b, is_strict))
  end
  local left, right = bounds.slope(a, key.index), bounds.slope(b, key.index)
  if a.type ~= i64 or not (left and right) or math.abs(left - right) ~= 1 then return nil end
  local zero = P.constant(a.graph, i64, 0)
  local at_zero = Graph.rewriter(function(node) return node == key.index and zero or nil end)
  if left > right then
    local edge = place_of(key, at_zero(b), at_zero(a))
    return { last = is_strict and edge or edge + 1 }
  end
  local edge = place_of(key, at_zero(a), at_zero(b))
  return { first = is_strict and edge + 1 or edge }
end

--- The keys for which a condition holds, or else fails, if they are sure to be an interval.
---@param key Loop
---@param mask Node
---@param holds boolean
---@return Interval?
local function interval(key, mask, holds)
  mask = bounds.bare(mask)
  local op, a, b = mask.op, table.unpack(mask.args)
  if mask.rate & key.rate == 0 then
    return { last = P.select(holds and mask or ~mask, key.extent, 0) }
  end
  if op == "not" then return interval(key, a, not holds) end
  if op == "lt" or op == "le" then
    return between(key, holds and a or b, holds and b or a, (op == "lt") == holds)
  end
  if op ~= "and" and op ~= "or" then return nil end
  if b.rate & key.rate == 0 then
    a, b = b, a
  end
  local one, other = interval(key, a, holds), interval(key, b, holds)
  if (op == "and") == holds then return intersection(one, other) end
  if not (one and other) then return nil end
  if a.rate & key.rate == 0 then
    local is_open = holds and a or ~a
    return {
      first = other.first and P.select(is_open, 0, other.first),
      last = other.last and P.select(is_open, key.extent, other.last),
    }
  end
  return not (one.first or other.first) and { last = P.max(one.last, other.last) }
    or not (one.last or other.last) and { first = P.min(one.first, other.first) }
    or nil
end

--- The first key that a query may see and the end of those, which may lie outside the keys; and its
--- score, for the keys between. They take no account of the softmax's length.
---@param own Softmax
---@return Node first, Node last, Node score
function bounds.of(own)
  local conditions, score = bounds.peel(own.score)
  local seen, others = {}, {}
  for _, mask in ipairs(conditions) do
    local keys = interval(own.key, mask, true)
    seen, others[#others + 1] = intersection(seen, keys) or seen, not keys and mask or nil
  end
  local rest = bounds.all(others)
  return seen.first or P.constant(score.graph, i64, 0),
    seen.last or assert(own.key.extent),
    rest and P.select(rest, score, -math.huge) or score
end

return bounds
