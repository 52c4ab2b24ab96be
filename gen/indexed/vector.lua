-- An indexed op's vector body: arithmetic on rows that cells point to, folded over the window.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local types = require "ir.types"

local vector = {}

---@class Body
---@field formula Formula lowered
---@field feed_of table<Node, Feed>
---@field numbers table<Feed, integer> from 0
---@field counts table<boolean, integer> of the feeds, by whether they are in the window

--- Loads a feed: adjacent elements from where its cell points, or one element for every lane.
---@param block Block
---@param body Body
---@param feed Feed
---@param is_tail boolean
local function load(block, body, feed, is_tail)
  local out, t, number = block.out, feed.leaf.type, body.numbers[feed]
  local cell = feed.is_in_window and ("tap[%d]"):format(number - body.counts[false])
    or ("cells[%d]"):format(1 + number)
  local bits, whole = types.integer(t.bits), block.lanes * t.bytes
  local one = feed.site and ("wick_element(%s, %d)"):format(cell, t.bytes) or cell
  local splat = block:apply("to_plain", bits, block:apply("splat", bits, one .. "." .. bits.name))
  splat = block:apply("from_plain", t, splat)
  local function adjacent(copy)
    local at = ("wick_cell(%s, column * %d + %d)"):format(cell, t.bytes, (copy - 1) * whole)
    local plain = is_tail and ("wick_load_part(%s, count, %d, %d)"):format(at, t.bytes, whole)
      or ("wick_load(%s, %d)"):format(at, whole)
    return block:apply("from_plain", t, plain)
  end
  if not feed.can_splat then return block:declare(feed.leaf, adjacent) end
  if not (feed.site or feed.is_tabulated) then
    return block:declare(feed.leaf, function() return splat end)
  end
  local names = block:name(feed.leaf)
  block.bound[feed.leaf] = names
  out:line("%s %s;", block.target.register[t.name], table.concat(names, ", "))
  out:line("if (%s(splats & 0x%x)) {", feed.site and "WICK_RARELY" or "", 1 << number)
  out:line("%s = %s;", table.concat(names, " = "), splat)
  out:line("} else {")
  for copy, name in ipairs(names) do
    out:line("%s = %s;", name, adjacent(copy))
  end
  out:line("}")
end

--- Emits some nodes. Each feed is loaded only when it is needed, so that few are in registers.
---@param block Block
---@param body Body
---@param roots Node[]
---@param is_tail boolean
local function emit(block, body, roots, is_tail)
  for _, node in ipairs(Graph.hot(roots)) do
    for _, leaf in ipairs(node.op == "rare" and Graph.order { node } or node.args) do
      local feed = not block.bound[leaf] and body.feed_of[leaf]
      if feed then load(block, body, feed, is_tail) end
    end
    if not body.feed_of[node] then block:emit { node } end
  end
  for _, root in ipairs(roots) do
    if not block.bound[root] and body.feed_of[root] then
      load(block, body, body.feed_of[root], is_tail)
    end
  end
end

---@param block Block
---@param body Body
---@param is_tail boolean
local function fold_window(block, body, is_tail)
  local out, steps = block.out, {}
  for i, fold in ipairs(body.formula.folds) do
    emit(block, body, { fold.identity }, is_tail)
    block:declare(fold.carry, function(copy) return block:value(fold.identity, copy) end, true)
    block.bound[fold.total], steps[i] = block.bound[fold.carry], fold.step
  end
  out:line("const wick_word *tap = cells + %d;", 1 + body.counts[false])
  out:line("for (size_t left = taps; left > 0; left--, tap += %d) {", body.counts[true])
  local inner = block:nested()
  emit(inner, body, steps, is_tail)
  for _, fold in ipairs(body.formula.folds) do
    for copy = 1, block.copies do
      out:line("%s = %s;", block:value(fold.carry, copy), inner:value(fold.step, copy))
    end
  end
  out:line("}")
end

--- One step along a row. Gives the plain vectors to store.
---@param block Block
---@param body Body
---@param is_tail boolean
---@return string[]
local function evaluate(block, body, is_tail)
  local result, plain = body.formula.result, {}
  if #body.formula.folds > 0 then fold_window(block, body, is_tail) end
  emit(block, body, { result }, is_tail)
  for copy = 1, block.copies do
    plain[copy] = block:apply("to_plain", result.type, block:value(result, copy))
  end
  return plain
end

---@param block Block
---@param body Body
local function whole_vectors(block, body)
  local out, size, step = block.out, body.formula.result.type.bytes, block.lanes * block.copies
  out:line("for (; column + %d <= columns; column += %d) {", step, step)
  local vectors, whole = evaluate(block, body, false), block.lanes * size
  local function store_all(store)
    for copy, plain in ipairs(vectors) do
      out:line("%s(to + column * %d + %d, %s, %d);", store, size, (copy - 1) * whole, plain, whole)
    end
  end
  if block.target.streams then
    out:line("if (WICK_SELDOM(stream)) {")
    store_all("wick_stream")
    out:line("} else {")
  end
  store_all("wick_store")
  if block.target.streams then out:line("}") end
  out:line("}")
end

---@param block Block
---@param body Body
local function tail(block, body)
  local out, lanes, size = block.out, block.lanes, body.formula.result.type.bytes
  out:line("for (; column < columns; column += %d) {", lanes)
  out:line("const size_t count = columns - column < %d ? columns - column : %d;", lanes, lanes)
  local plain = evaluate(block, body, true)[1]
  out:line("wick_store_part(to + column * %d, %s, count, %d, %d);", size, plain, size, lanes * size)
  out:line("}")
end

--- Defines a `wick_indexed_body`.
---@param unit Unit
---@param nest Nest
---@return string symbol, integer cost operations for each element of each tap, roughly
function vector.body(unit, nest)
  local target, out = unit.target, Writer.new()
  local formula = nests.transform(nest.vector, function(node) return lower(target, { node })[1] end)
  local body =
    { formula = formula, feed_of = {}, numbers = {}, counts = { [false] = 0, [true] = 0 } }
  for i, feed in ipairs(nest.feeds) do
    body.feed_of[feed.leaf], body.numbers[feed] = feed, i - 1
    body.counts[feed.is_in_window] = body.counts[feed.is_in_window] + 1
  end
  local lanes, widest = Block.measure(target, nests.roots(formula))
  local block, size = Block.new(unit, out, lanes), #Graph.hot(nests.roots(formula))
  local is_roomy = size <= 100 and #nest.feeds * 2 <= target.registers
  out:line("static void @(const wick_cell_tile *restrict tile) {")
  out:line("const size_t columns = tile->end, taps = tile->taps;")
  out:line("const uint32_t splats = tile->splats;")
  if target.streams then out:line("const bool stream = tile->stream;") end
  out:line("const wick_word *restrict cells = tile->cells;")
  out:line("(void)taps, (void)splats;")
  out:line("for (size_t row = tile->rows; row > 0; row--, cells += tile->cells_per_row) {")
  out:line("char *const to = wick_cell(cells[0], 0);")
  out:line("size_t column = tile->first;")
  whole_vectors(block:nested(is_roomy and 4 or 2), body)
  tail(block:nested(1), body)
  out:line("}")
  out:line("}")
  return unit:helper("body", out:text()), size * widest
end

return vector
