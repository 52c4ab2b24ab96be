-- The plainest skeleton there could be for folds and indexed loads: a nest of loops, one of whose
-- indices runs across a vector's lanes. It shows what the IR can express, and is not tuned.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local types = require "ir.types"

local i32 = types.named.i32

-- How much an offset grows when an index grows by 1, or nil if that is not a constant.
local function slope(offset, index)
  if offset.rate & index.rate == 0 then return 0 end
  if offset == index then return 1 end
  local a, b = table.unpack(offset.args)
  local left, right = slope(a, index), b and slope(b, index)
  if offset.op == "add" then return left and right and left + right end
  return offset.op == "mul" and b.op == "constant" and left and left * b.attr or nil
end

local function plain(block, node) return block:apply("to_plain", node.type, block:value(node)) end

local function load(block, node)
  local t, offset, across = node.type, node.args[1], block.across
  block:declare(node, function()
    if block.lanes == 1 then
      return ("*(const %s *)(data[%d] + %s)"):format(t.c, node.attr - 1, block:value(offset))
    end
    local is_adjacent = across and slope(offset, across.index) == t.bytes
    local call = ("%s(data[%d], %s, %d, %s)"):format(is_adjacent and "load_run" or "gather",
      node.attr - 1, plain(block, offset), t.bytes, across and across.count or block.lanes)
    return block:apply("from_plain", t, call)
  end)
end

local emit

-- Opens a loop, after emitting all that its body needs and that doesn't vary with it.
local function open_loop(block, index, extent, body, is_across)
  local invariant = {}
  for _, node in ipairs(Graph.hot(body)) do
    invariant[#invariant + 1] = node.rate & ~block.known == 0 and node or nil
  end
  emit(block, invariant)
  local inner, name = block:nested(), "i" .. index.attr
  inner.known, inner.vectors, inner.across = block.known | index.rate, block.vectors, block.across
  local step = is_across and block.lanes or 1
  block.out:line("for (int %s = 0; %s < %d; %s += %d) {", name, name, extent, name, step)
  local counter = inner:apply("splat", i32, name)
  if step > 1 then
    inner.across = { index = index, count = ("least(%d - %s, %d)"):format(extent, name, step) }
    counter = inner:apply("add", i32, counter, inner:apply("from_plain", i32, "lane_numbers()"))
  end
  inner:declare(index, function() return counter end)
  return inner
end

local function fold(block, node)
  local index, extent, identity, term, left, right, combined = table.unpack(node.args)
  local is_along = block.vectors[index] and block.lanes > 1
  local function accumulate(scope, addend)
    scope.bound[left] = block.bound[node]
    scope:declare(right, function() return addend end)
    scope:emit { combined }
    scope.out:line("%s = %s;", block:value(node), scope:value(combined))
    scope.out:line("}")
  end
  block:declare(node, function() return block:value(identity) end, true)
  local inner = open_loop(block, index, extent.attr, { term }, is_along)
  emit(inner, { term })
  local addend = inner:value(term)
  if is_along then -- lanes past the end add the identity
    local is_inside = inner:apply("lt", i32, inner:value(index), inner:value(extent))
    addend = inner:apply("select", node.type, is_inside, addend, inner:value(identity))
  end
  accumulate(inner, addend)
  if is_along then -- then the lanes are folded into one value, which every lane holds
    local lanes = block:value(node) .. "_lanes"
    block.out:line("%s %s[%d];", node.type.c, lanes, block.lanes)
    block.out:line("wick_store(%s, %s, sizeof %s);", lanes, plain(block, node), lanes)
    block.out:line("%s = %s;", block:value(node), block:value(identity))
    block.out:line("for (int lane = 0; lane < %d; lane++) {", block.lanes)
    accumulate(block:nested(), block:apply("splat", node.type, lanes .. "[lane]"))
  end
end

function emit(block, roots)
  local function follow(node) return node.op ~= "fold" and not block.bound[node] end
  for _, node in ipairs(Graph.order(roots, follow)) do
    if node.op == "load" and not block.bound[node] then
      block:emit(node.args)
      load(block, node)
    elseif node.op == "fold" and not block.bound[node] then
      fold(block, node)
    end
  end
  block:emit(roots)
end

-- `kernel` has loops (index and extent), the set of indices that run across lanes, a value, and the
-- offset that it is stored at in the last operand.
return function(unit, name, kernel)
  local out, roots = Writer.new(), lower(unit.target, { kernel.value, kernel.offset })
  local block = Block.new(unit, out, (Block.measure(unit.target, roots)))
  local value, offset = table.unpack(roots)
  block.known, block.vectors = Graph.rate.CALL, kernel.vectors
  out:line("PROOF_KERNEL void @(char *const *data) {")
  for _, loop in ipairs(kernel.loops) do
    block = open_loop(block, loop[1], loop[2], roots, kernel.vectors[loop[1]])
  end
  emit(block, roots)
  if block.lanes == 1 then
    out:line("*(float *)(data[%d] + %s) = %s;", kernel.operands - 1, block:value(offset),
      block:value(value))
  else
    out:line("store_run(data[%d], %s, %s, %s);", kernel.operands - 1, plain(block, offset),
      plain(block, value), block.across and block.across.count or 1)
  end
  for _ = 0, #kernel.loops do out:line("}") end
  unit:define(name, out:text())
end
