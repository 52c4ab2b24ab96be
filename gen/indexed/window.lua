-- Clips a window that is longer than the axis it slides along, so that padding costs no time. Each
-- element then folds only the run of taps that covers the axis, and one more, which is padding.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local set = require "set"

local CALL = Graph.rate.CALL

---@class Span the taps of one of the window's loops that are folded
---@field index Node the loop's counter
---@field count Node known at plan time
---@field spare Node? likewise: how many are left out, if any can be
---@field first Node? which comes first, if some are

--- How far a subscript moves with each tap, if that is known at plan time.
---@param subscript Node
---@param tap Node
---@return Node?
local function slope(subscript, tap)
  local slopes = {}
  for _, node in ipairs(Graph.order { subscript }) do
    local a, b = table.unpack(node.args)
    if node == tap or node.rate & Form.WINDOW == 0 then
      slopes[node] = P.constant(tap.graph, tap.type, node == tap and 1 or 0)
    elseif node.op == "neg" then
      slopes[node] = slopes[a] and -slopes[a]
    elseif slopes[a] and slopes[b] and (node.op == "add" or node.op == "sub") then
      slopes[node] = P[node.op](slopes[a], slopes[b])
    elseif slopes[a] and slopes[b] and node.op == "mul" then
      slopes[node] = a.rate <= CALL and slopes[b] * a or b.rate <= CALL and slopes[a] * b or nil
    end
  end
  return slopes[subscript]
end

--- The one subscript that a tap is in, and the size of its axis, if every access with it is padded.
---@param nest Nest
---@param tap Node
---@return Node?, Node?
local function sole_subscript(nest, tap)
  local subscript, size
  for _, access in ipairs(nest.accesses) do
    for slot, index in pairs(access.indices) do
      local extent = access.operand.slots[slot].extent
      if index.rate & tap.rate ~= 0 then
        if not access.padding or subscript and (index ~= subscript or extent ~= size) then
          return
        end
        subscript, size = index, extent
      end
    end
  end
  return subscript, size
end

local keeps_zero = set "convert neg abs sqrt add sub mul min max"

--- Whether a node is a constant that is finite and not zero, in any float.
---@param node Node
---@return boolean
local function is_factor(node)
  return node.op == "constant" and math.abs(node.attr) >= 2 ^ -126 and math.abs(node.attr) < 2 ^ 127
end

--- Whether a term is zero wherever a tap is in the padding.
---@param nest Nest
---@param term Node
---@param tap Node
---@return boolean
local function vanishes(nest, term, tap)
  local is_zero = {}
  for _, node in ipairs(Graph.order { term }) do
    local access, a, b = nest.access_of[node], table.unpack(node.args)
    is_zero[node] = access and node.rate & tap.rate ~= 0 and vanishes(nest, access.padding, tap)
      or node.op == "constant" and node.attr == 0
      or keeps_zero[node.op] and is_zero[a] and is_zero[b or a]
      or (node.op == "mul" or node.op == "div") and is_zero[a] and is_factor(b)
      or node.op == "mul" and is_zero[b] and is_factor(a)
  end
  return is_zero[term]
end

--- Whether one tap of padding does as much to every fold as any number of them.
---@param nest Nest
---@param tap Node
---@return boolean
local function ignores_repeats(nest, tap)
  for _, fold in ipairs(nest.scalar.folds) do
    for _, node in ipairs(Graph.order { fold.term }) do
      if node == tap then return false end
    end
    if fold.name == "fold" or fold.name == "sum" and not vanishes(nest, fold.term, tap) then
      return false
    end
  end
  return true
end

---@param nest Nest
---@param loop Loop
---@return Span
local function span_of(nest, loop)
  local tap = loop.index --[[@as Node]]
  local subscript, size = sole_subscript(nest, tap)
  local step = subscript and ignores_repeats(nest, tap) and slope(subscript, tap)
  if not (subscript and step) then return { index = tap, count = loop.extent } end
  local function floor_div(a, b) return tap.graph:node("floor_div", tap.type, { a, b }) end
  local zero, gap = P.constant(tap.graph, tap.type, 0), P.max(P.abs(step), 1)
  local start = Graph.rewriter(function(node) return node == tap and zero or nil end)(subscript)
  local enough = P.min(loop.extent, floor_div(size - 1, gap) + 2)
  local count = P.select(P.eq(step, 0), loop.extent, enough)
  local distance = P.select(P.lt(step, 0), P.max(start, 0) - size, ~start) -- to the axis, less one
  local spare = loop.extent - count
  local first = P.min(P.max(floor_div(distance, gap), -1), spare - 1) + 1
  return { index = tap, count = count, spare = spare, first = first }
end

---@param nest Nest
---@param simplify fun(node: Node): Node
---@return Span[]
return function(nest, simplify)
  local spans = {}
  for i, loop in ipairs(nest.form.window) do
    local span = span_of(nest, loop)
    if span.first then
      span.spare, span.first = simplify(span.spare), simplify(span.first)
    end
    spans[i] = span
  end
  return spans
end
