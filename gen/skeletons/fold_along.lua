-- The skeleton that folds or scans along rows of adjacent elements. A fold keeps a total in each
-- lane of several vectors, and joins those when the row ends. A scan works within each vector by
-- doubling steps, and carries a total from one to the next. The totals of a fold take adjacent
-- vectors of a short row, but a share each of a long one, as the processor fetches several streams
-- much faster than one.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local streams = require "skeletons.streams"
local types = require "ir.types"
local walking = require "skeletons.fold_walk"

local STEPS = 256 -- the most that one total takes in before the planner starts another
local STREAM_BYTES = 2048 -- the least that is worth reading as a stream of its own

local along = {}

---@class Along : FoldWalk
---@field is_scan boolean?
---@field lane Node each lane's number
---@field count Node how many lanes of a tail are real

---@param block Block
---@param t Type
---@param format string a call on plain vectors
---@param ... string|integer its arguments, of which strings are vectors of type t
---@return string
local function on_plain(block, t, format, ...)
  local args = { ... }
  for i, arg in ipairs(args) do
    args[i] = type(arg) == "string" and block:apply("to_plain", t, arg) or arg
  end
  return block:apply("from_plain", t, format:format(table.unpack(args)))
end

---@param block Block
---@param t Type
---@return string
local function lane_numbers(block, t)
  if not block.target.bytes then return "0" end
  return on_plain(block, t, "wick_load(wick_lanes%d, %d)", t.bits, block.lanes * t.bytes)
end

--- Sets `targets` to the combination of two tuples.
---@param block Block
---@param fold Fold
---@param targets string[]
---@param left fun(member: integer, t: Type): string
---@param right fun(member: integer, t: Type): string
local function combine(block, fold, targets, left, right)
  local inner = block:nested(1)
  block.out:line("{")
  for side, expression in ipairs { left, right } do
    for i, node in ipairs(side == 1 and fold.left or fold.right) do
      node.name = side == 1 and "earlier" or "later"
      inner:declare(node, function() return expression(i, node.type) end)
    end
  end
  inner:emit(fold.combined)
  for i, node in ipairs(fold.combined) do
    block.out:line("%s = %s;", targets[i], inner:value(node))
  end
  block.out:line("}")
end

---@param list string[]
---@return fun(member: integer): string
local function members(list)
  return function(i) return list[i] end
end

--- `chosen` in the real lanes of a tail and `other` in the rest, emitted.
---@param block Block
---@param walk Along
---@param chosen Node[]
---@param other Node[]
---@return Node[]
local function where_real(block, walk, chosen, other)
  local list = {}
  for i, node in ipairs(chosen) do
    list[i] = block.bound[walk.count] and P.select(P.lt(walk.lane, walk.count), node, other[i])
      or node
  end
  list = lower(block.target, list)
  block:emit(list)
  return list
end

---@param block Block
---@param walk Along
---@param carried Carried
local function fold_step(block, walk, carried)
  walking.update(
    block,
    carried,
    function() return where_real(block, walk, carried.updated, carried.states) end
  )
end

--- The total takes in the vector's own, rather than its last step, which shortens the chain of
--- instructions that one vector must wait for.
---@param block Block
---@param walk Along
---@param carried Carried
local function scan_step(block, walk, carried)
  local fold, totals, steps, results = carried.fold, block:values(carried.states, 1), {}, {}
  for i, term in ipairs(where_real(block, walk, fold.terms, fold.identities)) do
    steps[i], results[i] = block:name({ name = "steps" })[1], block:name({ name = "scanned" })[1]
    local register = block.target.register[term.type.name]
    block.out:line("%s %s = %s, %s;", register, steps[i], block:value(term), results[i])
  end
  for round = 0, math.log(block.lanes, 2) // 1 - 1 | 0 do
    combine(block, fold, steps, function(i, t)
      local identity = block:value(fold.identities[i])
      return on_plain(block, t, "WICK_SLIDE_UP(%s, %s, %d)", steps[i], identity, t.bytes << round)
    end, members(steps))
  end
  combine(block, fold, results, members(totals), members(steps))
  combine(block, fold, totals, members(totals), function(i, t)
    if block.lanes == 1 then return steps[i] end
    return on_plain(block, t, "wick_fan_out(%s, %d, %d)", steps[i], block.lanes - 1, t.bytes)
  end)
  for i, node in ipairs(carried.updated) do
    block.bound[node] = { results[i] }
  end
end

--- The body of a loop, after its loads.
---@param block Block
---@param walk Along
---@param gap string how many vectors apart its copies are
---@param hop string and how many on it is to the next step
local function step(block, walk, gap, hop)
  local column = walk.column and walk.column.node
  if column then
    local t, first = column.type, block:value(column)
    local function ahead(vectors, times)
      local columns = ("(%s * %d)"):format(vectors, times * block.lanes)
      return block:apply("add", t, first, block:apply("splat", t, columns))
    end
    block:declare(column, function(copy) return copy == 1 and first or ahead(gap, copy - 1) end)
    block.out:line("%s = %s;", first, ahead(hop, 1))
  end
  for _, carried in ipairs(walk.carried) do
    (walk.is_scan and scan_step or fold_step)(block, walk, carried)
  end
  for _, output in ipairs(walk.outputs) do
    block:emit { output.node }
  end
end

---@param block Block
---@param walk Along
local function whole_steps(block, walk)
  local length = block.lanes * block.copies
  block.out:line("for (; left >= %d; left -= %d) {", length, length)
  streams.load(block, walk.inputs)
  step(block, walk, "1", tostring(block.copies))
  streams.store(block, walk.outputs, "wick_store")
  streams.advance(block, walk.outputs)
  block.out:line("}")
end

--- Like `whole_steps`, for a leaf that only reads.
---@param row Block
---@param walk Along
local function spread_steps(row, walk)
  local out, copies, length, moves = row.out, row.copies, row.lanes * row.copies, {}
  for copy = 1, copies do
    moves[copy] = copy < copies and "gap" or ("(hop - %d * gap)"):format(copies - 1)
  end
  out:line("for (; left >= %d; left -= %d) {", length, length)
  if #walk.totals == 1 then
    local block = row:nested()
    streams.load(block, walk.inputs, moves)
    step(block, walk, "gap", "hop")
  end
  for copy = 1, #walk.totals > 1 and copies or 0 do -- interleaved, these would spill
    local block = row:nested(1)
    for _, carried in ipairs(walk.carried) do
      for _, state in ipairs(carried.states) do
        block.bound[state] = { row:value(state, copy) }
      end
    end
    out:line("{")
    streams.load(block, walk.inputs, { moves[copy] })
    step(block, walk, "gap", moves[copy])
    out:line("}")
  end
  out:line("}")
  for _, input in ipairs(walk.inputs) do
    out:line("wick_next(&%s_at, %s_stride * skipped);", input.name, input.name)
  end
  if walk.column then
    local t, column = walk.column.node.type, row:value(walk.column.node)
    local skipped = row:apply("splat", t, ("(skipped * %d)"):format(row.lanes))
    out:line("%s = %s;", column, row:apply("add", t, column, skipped))
  end
end

--- Declares how `spread_steps` moves through a row, in vectors.
---@param block Block
---@param walk Along
---@param copies integer
local function choose_gap(block, walk, copies)
  local out, least = block.out, STREAM_BYTES // (block.lanes * walk.inputs[1].node.type.bytes)
  out:line("const size_t share = tile->columns / %d;", block.lanes * copies)
  out:line("const bool spreads = share >= %d;", least)
  out:line("const size_t gap = spreads ? share : 1, hop = spreads ? 1 : %d;", copies)
  out:line("const size_t skipped = spreads ? %d * share : 0;", copies - 1)
  if not streams.can_fetch(block) then return end
  -- Streams this short end before the processor has learnt them, so the next row is asked for. In
  -- the cache that would cost a fifth.
  out:line("const size_t ahead = spreads && tile->stream ? %d * share : 0;", copies)
end

---@param block Block
---@param walk Along
local function tail(block, walk)
  streams.begin_tail(block, walk.inputs)
  local t = walk.lane.type
  block:declare(walk.lane, function() return lane_numbers(block, t) end)
  block:declare(walk.count, function() return block:apply("splat", t, "count") end)
  step(block, walk, "1", "1")
  streams.end_tail(block, walk.outputs)
end

--- Joins the copies of each fold's totals, by pairs.
---@param block Block
---@param walk Along
local function join_copies(block, walk)
  for _, carried in ipairs(walk.carried) do
    for _, pair in ipairs(block.copies == 4 and { { 1, 2 }, { 3, 4 }, { 1, 3 } } or { { 1, 2 } }) do
      local first = block:values(carried.states, pair[1])
      combine(
        block,
        carried.fold,
        first,
        members(first),
        members(block:values(carried.states, pair[2]))
      )
    end
  end
end

--- Joins each fold's lanes into the first, and stores that.
---@param block Block
---@param walk Along
local function store_totals(block, walk)
  local written = 0
  for _, carried in ipairs(walk.carried) do
    local totals = block:values(carried.states, 1)
    for round = walk.is_scan and -1 or math.log(block.lanes, 2) // 1 - 1 | 0, 0, -1 do
      combine(
        block,
        carried.fold,
        totals,
        members(totals),
        function(i, t)
          return on_plain(block, t, "WICK_SLIDE_DOWN(%s, %d)", totals[i], t.bytes << round)
        end
      )
    end
    for i, state in ipairs(carried.states) do
      local place = ("wick_row(tile, %d, row)"):format(walk.totals[written + i].position)
      if block.target.bytes then
        local plain = block:apply("to_plain", state.type, totals[i])
        block.out:line("wick_store_lane(%s, %s, %d);", place, plain, state.type.bytes)
      else
        block.out:line("*(%s *)%s = %s;", state.type.c, place, totals[i])
      end
    end
    written = written + #totals
  end
end

--- Declares what is the same all along a row, and the totals.
---@param block Block
---@param walk Along
---@param copies integer
---@return Block
local function begin_row(block, walk, copies)
  local function splat(stream)
    local address = ("wick_row(tile, %d, row)"):format(stream.position)
    return walking.splat(block, stream.node.type, address)
  end
  streams.begin_row(block, walk.inputs, walk.outputs, block.lanes)
  for _, value in ipairs(walk.values) do
    block:declare(value.node, function() return splat(value) end)
  end
  if walk.column then
    local t = walk.column.node.type
    local first = block:apply("add", t, splat(walk.column), lane_numbers(block, t))
    block:declare(walk.column.node, function() return first end, true)
  end
  local row = block:nested(copies)
  for _, carried in ipairs(walk.carried) do
    for i, state in ipairs(carried.states) do
      row:declare(state, function() return row:value(carried.fold.identities[i]) end, true)
    end
  end
  return row
end

--- Enough totals to hide the latency of combining, but not so many that they spill.
---@param target Target
---@param walk Along
---@return integer
local function copies_for(target, walk)
  if walk.is_scan then return 1 end
  return #walk.totals * 4 <= (target.registers or 16) // 2 and #Graph.hot(walk.roots) <= 100 and 4
    or 2
end

--- Adds a leaf's kernel to a unit.
---@param unit Unit
---@param leaf Leaf
---@param is_scan boolean?
---@param symbol string
---@return string symbol
---@return integer piece the most columns that it should be given at once
function along.emit(unit, leaf, is_scan, symbol)
  local target, out = unit.target, Writer.new()
  local walk = walking.prepare(target, leaf) --[[@as Along]]
  local counter = types.integer(walk.widest * 8, true)
  walk.lane = leaf.graph:node("index", counter, {}, "lane", Graph.rate.COLUMN)
  walk.count = leaf.graph:node("index", counter, {}, "count", Graph.rate.COLUMN)
  walk.is_scan, walk.lane.name, walk.count.name = is_scan, "lane", "real"
  local block, copies = Block.new(unit, out, walk.lanes), copies_for(target, walk)
  local only_reads = #walk.inputs > 0 and #walk.totals > 0 and #walk.outputs == 0
  local spreads = only_reads and not (is_scan or leaf.prefetched)
  streams.begin(block, walk.inputs, walk.roots, block.lanes)
  if spreads then choose_gap(block, walk, copies) end
  local row = begin_row(block, walk, copies)
  if spreads then
    spread_steps(row, walk)
  else
    whole_steps(row:nested(), walk)
  end
  if copies > 1 then join_copies(row, walk) end
  if block.lanes > 1 then
    tail(row:nested(1), walk)
  elseif copies > 1 then
    whole_steps(row:nested(1), walk)
  end
  store_totals(row, walk)
  out:line("}")
  out:line("}")
  return unit:define(symbol, out:text()), STEPS * block.lanes * copies
end

return along
