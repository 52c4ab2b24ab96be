-- An indexed op's vector body: arithmetic on rows that pointers lead to, folded over the window.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local constants = require "constants"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local types = require "ir.types"

local vector = {}

---@class Body
---@field formula Formula lowered
---@field load_of table<Node, Load>
---@field numbers table<Load, integer> from 0
---@field in_window integer how many loads are

--- Emits a load: adjacent elements from where its pointer leads, or one element for every lane. The
--- copies are consecutive vectors of a row; or in a tail, one vector of consecutive rows.
---@param block Block
---@param body Body
---@param load Load
---@param is_tail boolean
local function emit_load(block, body, load, is_tail)
  local out, t, number = block.out, load.leaf.type, body.numbers[load]
  local bits, whole = types.integer(t.bits), block.lanes * t.bytes
  local function pointer(copy)
    local row = is_tail and copy > 1 and "row" .. copy - 1 or "pointers"
    return ("%s[%s%d]"):format(row, load.is_in_window and "tap + " or "", 1 + number)
  end
  local function splat(copy)
    local one = load.access and ("wick_element(%s, %d)"):format(pointer(copy), t.bytes)
      or pointer(copy)
    local repeated = block:apply("splat", bits, one .. "." .. bits.name)
    return block:apply("from_plain", t, block:apply("to_plain", bits, repeated))
  end
  local function adjacent(copy)
    local skipped = is_tail and 0 or (copy - 1) * whole
    local at = ("wick_follow(%s, column * %d + %d)"):format(pointer(copy), t.bytes, skipped)
    local plain = is_tail and ("wick_load_part(%s, readable, %d, %d)"):format(at, t.bytes, whole)
      or ("wick_load(%s, %d)"):format(at, whole)
    return block:apply("from_plain", t, plain)
  end
  if not load.can_splat then return block:declare(load.leaf, adjacent) end
  if not (load.access or load.is_tabulated) then return block:declare(load.leaf, splat) end
  local names = block:name(load.leaf)
  local function assign(expression)
    for copy, name in ipairs(names) do
      out:line("%s = %s;", name, expression(copy))
    end
  end
  block.bound[load.leaf] = names
  out:line("%s %s;", block.target.register[t.name], table.concat(names, ", "))
  local test = load.access and "WICK_RARELY(splats & 0x%x)" or "splats & 0x%x"
  out:line("if (" .. test .. ") {", 1 << number)
  assign(splat)
  out:line("} else {")
  assign(adjacent)
  out:line("}")
end

--- Emits some nodes. Each load is emitted only when it is needed, so that few are in registers.
---@param block Block
---@param body Body
---@param roots Node[]
---@param is_tail boolean
local function emit(block, body, roots, is_tail)
  for _, node in ipairs(Graph.hot(roots)) do
    for _, leaf in ipairs(node.op == "rare" and Graph.order { node } or node.args) do
      local load = not block.bound[leaf] and body.load_of[leaf]
      if load then emit_load(block, body, load, is_tail) end
    end
    if not body.load_of[node] then block:emit { node } end
  end
  for _, root in ipairs(roots) do
    if not block.bound[root] and body.load_of[root] then
      emit_load(block, body, body.load_of[root], is_tail)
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
  out:line("for (size_t left = taps, tap = 0; left > 0; left--, tap += %d) {", body.in_window)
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
  out:line("char *const to = wick_follow(pointers[0], 0);")
  out:line("for (size_t column = first; column < rest; column += %d) {", step)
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

--- What is left of a row, a vector at a time. Several copies take as many rows, or the last again.
---@param block Block
---@param body Body
local function tail(block, body)
  local out, lanes, size = block.out, block.lanes, body.formula.result.type.bytes
  for copy = 1, block.copies - 1 do
    out:line(
      "const wick_word *row%d = pointers + (rows > %d ? %d : rows - 1) * pitch;",
      copy,
      copy,
      copy
    )
  end
  out:line("for (size_t column = rest; column < end; column += %d) {", lanes)
  out:line("const size_t count = end - column < %d ? end - column : %d;", lanes, lanes)
  out:line(
    "const size_t readable = %s;",
    block.target.bytes > constants.WICK_SHUFFLE_BYTES and "count"
      or ("has_slack ? %d : count"):format(lanes)
  )
  out:line("(void)readable;")
  for copy, plain in ipairs(evaluate(block, body, true)) do
    local to = ("wick_follow(%s[0], column * %d)"):format(
      copy > 1 and "row" .. copy - 1 or "pointers",
      size
    )
    out:line("wick_store_part(%s, %s, count, %d, %d);", to, plain, size, lanes * size)
  end
  out:line("}")
end

--- Defines a `wick_indexed_body`.
---@param unit Unit
---@param nest Nest
---@return string symbol, integer cost operations for each element of each tap, roughly
function vector.body(unit, nest)
  local target, out = unit.target, Writer.new()
  local formula = nests.transform(nest.vector, function(node) return lower(target, { node })[1] end)
  local body = { formula = formula, load_of = {}, numbers = {}, in_window = 0 }
  for i, load in ipairs(nest.loads) do
    body.load_of[load.leaf], body.numbers[load] = load, i - 1
    body.in_window = body.in_window + (load.is_in_window and 1 or 0)
  end
  local lanes, widest = Block.measure(target, nests.roots(formula))
  local block, size = Block.new(unit, out, lanes), #Graph.hot(nests.roots(formula))
  local copies = size <= 100 and #nest.loads * 2 <= target.registers and 4 or 2
  out:line("static void @(const wick_indirect_tile *restrict tile) {")
  out:line("const size_t first = tile->first, end = tile->end;")
  out:line("const size_t rest = end - (end - first) %% %d;", lanes * copies)
  out:line("const size_t taps = tile->taps, pitch = tile->pointers_per_row;")
  out:line("const uint32_t splats = tile->splats;")
  out:line("const bool has_slack = tile->has_slack, stream = tile->stream;")
  out:line("const wick_word *pointers = tile->pointers;")
  out:line("(void)taps, (void)splats, (void)has_slack, (void)stream;")
  out:line("for (size_t rows = tile->rows; rows > 0; rows--, pointers += pitch) {")
  whole_vectors(block:nested(copies), body)
  -- A fold is one long chain, which takes others beside it to keep the CPU busy. But the rows of an
  -- update must be done in order.
  local together = #formula.folds > 0 and not nest.form.updated and copies or 1
  if together > 1 then
    out:line("if ((tile->rows - rows) %% %d != 0)", together)
    out:line("    continue;")
  end
  tail(block:nested(together), body)
  out:line("}")
  out:line("}")
  return unit:helper("body", out:text()), size * widest
end

return vector
