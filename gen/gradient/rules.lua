-- The derivatives of the primitives. A rule takes a result's gradient, the result and the
-- arguments, and returns each argument's share; nil stands for zero.
local P = require "ir.primitives"

---@type table<string, fun(grad: Node, y: Node, a: Node, b: Node, c: Node?): Node?, Node?, Node?>
local rules = {}

function rules.add(grad) return grad, grad end
function rules.sub(grad) return grad, -grad end
function rules.neg(grad) return -grad end
function rules.div(grad, y, _, b) return grad / b, -(grad / b) * y end
function rules.sqrt(grad, y) return grad / P.abs(y + y) end -- the root of -0 is -0
function rules.fma(grad, _, a, b) return grad * b, grad * a, grad end
rules.mad = rules.fma

function rules.mul(grad, _, a, b)
  if a == b then return grad * a * 2 end
  return grad * b, grad * a
end

function rules.abs(grad, y, a)
  return P.select(P.lt(0, a), grad, P.select(P.lt(a, 0), -grad, grad * y))
end

function rules.convert(grad, _, a) return P.convert(grad, a.type.compute) end

function rules.floor() end
rules.ceil, rules.round, rules.trunc = rules.floor, rules.floor, rules.floor

--- In a tie each has half, and beside a NaN each has all.
---@param grad Node
---@param a_loses Node
---@param b_loses Node
---@param ties Node
---@return Node, Node
local function contest(grad, a_loses, b_loses, ties)
  local share = P.select(ties, grad * 0.5, grad)
  return P.select(a_loses, 0, share), P.select(b_loses, 0, share)
end

function rules.min(grad, _, a, b) return contest(grad, P.lt(b, a), P.lt(a, b), P.eq(a, b)) end
function rules.max(grad, _, a, b) return contest(grad, P.lt(a, b), P.lt(b, a), P.eq(a, b)) end

---@param cond Node
---@param grad Node
---@return Node, Node where it holds, and where it doesn't
local function split(cond, grad) return P.select(cond, grad, 0), P.select(cond, 0, grad) end

function rules.lesser(grad, _, a, b) return split(P.lt(a, b), grad) end
function rules.greater(grad, _, a, b) return split(P.lt(b, a), grad) end
function rules.select(grad, _, cond) return nil, split(cond, grad) end

function rules.rare(grad, _, cond) return nil, split(~cond, grad) end

-- These have two ways to the same value, of which the second is the plainer.
function rules.call(grad) return nil, grad end
rules.native = rules.call

return rules
