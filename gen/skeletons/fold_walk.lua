-- What the skeletons that fold along and across rows share: a leaf, lowered, with its operands
-- sorted by how they are walked.
local Block = require "emit.block"
local lower = require "lower.lower"
local streams = require "skeletons.streams"

---@class FoldWalk
---@field carried Carried[]
---@field roots Node[] all that it computes
---@field lanes integer
---@field widest integer
---@field inputs Stream[] per element
---@field outputs Stream[]
---@field values Stream[] per row
---@field totals Stream[] the states of `carried` in turn, as they are written
---@field column Stream?

local walking = {}

---@param target Target
---@param leaf Leaf
---@return FoldWalk
function walking.prepare(target, leaf)
  local roots, is_carried = lower(target, leaf.roots), {}
  local walk = { roots = roots, carried = {}, inputs = {}, outputs = {}, values = {}, totals = {} }
  local inputs, outputs = streams.find(leaf:kernel(), roots)
  for i, carried in ipairs(leaf.carried) do
    local updated, fold = lower(target, carried.updated), carried.fold
    walk.carried[i] = { fold = fold, states = carried.states, updated = updated }
    table.move(fold.combined, 1, #updated, #roots + 1, roots)
    for _, state in ipairs(carried.states) do
      is_carried[state] = true
    end
  end
  for _, input in ipairs(inputs) do
    local role = leaf.reads[input.position + 1].role
    if role == "column" then
      walk.column = input
    elseif not is_carried[input.node] then
      table.insert((role == "operand" or role == "kept") and walk.inputs or walk.values, input)
    end
  end
  for i, output in ipairs(outputs) do
    table.insert(leaf.writes[i].role == "state" and walk.totals or walk.outputs, output)
  end
  walk.lanes, walk.widest = Block.measure(target, roots)
  return walk
end

--- Gives a fold's states new values.
---@param block Block in which the states are variables
---@param carried Carried
---@param compute fun(): Node[] emits those values
function walking.update(block, carried, compute)
  local held = {}
  for i, state in ipairs(carried.states) do
    held[i] = block.bound[state]
    if #carried.states > 1 then -- one member's new value may be another's old one
      block:declare(state, function(copy) return held[i][copy] end)
    end
  end
  for i, node in ipairs(compute()) do
    for copy = 1, block.copies do
      block.out:line("%s = %s;", held[i][copy], block:value(node, copy))
    end
  end
end

--- The element of a tile's operand at `address`, in every lane.
---@param block Block
---@param t Type
---@param address string
---@return string
function walking.splat(block, t, address)
  return block:apply("splat", t, ("*(const %s *)%s"):format(t.c, address))
end

return walking
