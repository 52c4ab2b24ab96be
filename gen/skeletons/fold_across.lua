-- The skeleton that folds or scans across rows: each lane is a row, and a tile's rows are the op's
-- columns. It sweeps a few of those at a time. Totals then stay in registers for several steps, and
-- memory is read in several streams, which the processor fetches much faster than one.
local Block = require "emit.block"
local Writer = require "emit.writer"
local streams = require "skeletons.streams"
local types = require "ir.types"
local walking = require "skeletons.fold_walk"

local STREAMS = 8 -- for all of the operands together

local across = {}

--- A load of one copy of an operand's lanes, which are `count` in a tail.
---@param block Block
---@param t Type
---@param address string of the first copy
---@param copy integer
---@param is_tail boolean
---@return string
local function load(block, t, address, copy, is_tail)
  local bytes = block.lanes * t.bytes
  address = ("%s + %d"):format(address, (copy - 1) * bytes)
  if not block.target.bytes then return ("*(const %s *)(%s)"):format(t.c, address) end
  local whole, part = "wick_load(%s, %d)", "wick_load_part(%s, count, %d, %d)"
  local plain = is_tail and part:format(address, t.bytes, bytes) or whole:format(address, bytes)
  return block:apply("from_plain", t, plain)
end

---@param block Block
---@param t Type
---@param address string
---@return string
local function splat(block, t, address)
  if not block.target.bytes then return load(block, t, address, 1, false) end
  if not t.is_storage then return walking.splat(block, t, address) end
  local bits = types.integer(t.bits)
  local plain = block:apply("to_plain", bits, walking.splat(block, bits, address))
  return block:apply("from_plain", t, plain)
end

--- Points at a stream's lanes in the sweep's first step.
---@param block Block
---@param stream Stream
---@param lane string
local function point(block, stream, lane)
  local at = "char *%s_at = (char *)wick_row(tile, %d, first) + %s * %d;"
  block.out:line(at, stream.name, stream.position, lane, stream.node.type.bytes)
end

--- Declares the pointers, the values and the states of some lanes.
---@param block Block
---@param walk FoldWalk
---@param is_tail boolean
local function begin_lanes(block, walk, is_tail)
  for _, input in ipairs(walk.inputs) do
    point(block, input, ("lane * tile->operands[%d].step"):format(input.position))
  end
  for _, list in ipairs { walk.outputs, walk.values, walk.totals } do
    for _, stream in ipairs(list) do
      point(block, stream, "lane")
    end
  end
  for _, value in ipairs(walk.values) do
    local t, at = value.node.type, value.name .. "_at"
    block:declare(value.node, function(copy) return load(block, t, at, copy, is_tail) end)
  end
  local number = 0
  for _, carried in ipairs(walk.carried) do
    for i, state in ipairs(carried.states) do
      number = number + 1
      block:declare(state, function(copy)
        local so_far = load(block, state.type, walk.totals[number].name .. "_at", copy, is_tail)
        return ("first > 0 ? %s : %s"):format(so_far, block:value(carried.fold.identities[i]))
      end, true)
    end
  end
end

---@param block Block
---@param outputs Stream[]
---@param is_tail boolean
local function store(block, outputs, is_tail)
  if is_tail then return streams.store_part(block, outputs) end
  streams.store(block, outputs, "wick_store")
end

--- Takes the lanes that start at `lane` through the sweep's steps.
---@param block Block
---@param walk FoldWalk
---@param is_tail boolean
local function sweep(block, walk, is_tail)
  begin_lanes(block, walk, is_tail)
  local out, inner, totals = block.out, block:nested(), {}
  out:line("for (size_t row = first; row < end; row++) {")
  for _, input in ipairs(walk.inputs) do
    local t, at = input.node.type, input.name .. "_at"
    inner:declare(input.node, function(copy)
      local adjacent = load(inner, t, at, copy, is_tail)
      if input.is_whole then return adjacent end
      local is_adjacent = ("!WICK_RARELY(%s_stride == 0)"):format(input.name)
      return ("%s ? %s : %s"):format(is_adjacent, adjacent, splat(inner, t, at))
    end)
  end
  if walk.column then
    local node, address = walk.column.node, ("wick_row(tile, %d, row)"):format(walk.column.position)
    inner:declare(node, function() return splat(inner, node.type, address) end)
  end
  for _, carried in ipairs(walk.carried) do
    walking.update(inner, carried, function()
      inner:emit(carried.updated)
      return carried.updated
    end)
    for _, state in ipairs(carried.states) do
      totals[#totals + 1] = { name = walk.totals[#totals + 1].name, node = state }
    end
  end
  for _, output in ipairs(walk.outputs) do
    inner:emit { output.node }
  end
  store(inner, walk.outputs, is_tail)
  for _, list in ipairs { walk.inputs, walk.outputs } do
    for _, stream in ipairs(list) do
      local advance = "%s_at = (char *)((uintptr_t)%s_at + tile->operands[%d].pitch);"
      out:line(advance, stream.name, stream.name, stream.position)
    end
  end
  out:line("}")
  store(block, totals, is_tail)
end

--- Adds a leaf's kernel to a unit.
---@param unit Unit
---@param leaf Leaf
---@param symbol string
---@return string
function across.emit(unit, leaf, symbol)
  local target, out = unit.target, Writer.new()
  local walk = walking.prepare(target, leaf)
  local block = Block.new(unit, out, walk.lanes)
  local copies = target.bytes == 16 and #walk.totals <= 2 and 4 or 2 -- a cache line, or more
  local steps = math.max(STREAMS // math.max(#walk.inputs + #walk.outputs, 1), 2)
  streams.begin(block, walk.inputs, walk.roots, walk.lanes)
  out:line("const size_t steps = tile->columns * %d <= 256 ? 32 : %d;", walk.widest, steps)
  out:line("for (size_t first = 0; first < tile->rows; first += steps) {")
  out:line("const size_t end = first + steps < tile->rows ? first + steps : tile->rows;")
  out:line("size_t lane = 0;")
  out:line(
    "for (; lane + %d <= tile->columns; lane += %d) {",
    walk.lanes * copies,
    walk.lanes * copies
  )
  sweep(block:nested(copies), walk, false)
  out:line("}")
  out:line("for (; lane < tile->columns; lane += %d) {", walk.lanes)
  if target.bytes then
    out:line(
      "const size_t left = tile->columns - lane, count = left < %d ? left : %d;",
      walk.lanes,
      walk.lanes
    )
  end
  sweep(block:nested(1), walk, target.bytes ~= nil)
  out:line("}")
  out:line("}")
  out:line("}")
  return unit:define(symbol, out:text())
end

return across
