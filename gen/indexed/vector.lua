-- An indexed op's vector bodies: arithmetic on rows that pointers lead to, folded over the window.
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
---@field count integer of the loads
---@field in_window integer how many of them are
---@field is_shuffling boolean? it reads tabulated loads through the tile's table

--- The C for a load's place among a row's pointers.
---@param body Body
---@param load Load
---@return string
local function place_of(body, load)
  return (load.is_in_window and "tap + " or "") .. 1 + body.numbers[load]
end

--- The C for how far a load's pointers, or else the output's, have moved.
---@param body Body
---@param load Load?
---@return string
local function shift_of(body, load)
  return ("tile->shifts[%d]"):format(load and 1 + body.numbers[load] or 0)
end

--- The pointers of the row that a copy works on, if each has its own.
---@param copy integer
---@return string
local function row_of(copy) return copy > 1 and "row" .. copy - 1 or "pointers" end

--- The C for a vector with one element in every lane.
---@param block Block
---@param t Type
---@param word string a `wick_word` that holds it
---@return string a plain vector
function vector.repeated(block, t, word)
  local bits = types.integer(t.bits)
  return block:apply("to_plain", bits, block:apply("splat", bits, word .. "." .. bits.name))
end

--- Emits a tabulated load, for one vector of consecutive rows.
---@param block Block
---@param body Body
---@param load Load
local function emit_tabulated(block, body, load)
  local out, t, place = block.out, load.leaf.type, place_of(body, load)
  local whole, first = block.lanes * t.bytes, ("tile->table[%s]"):format(place)
  if not load.access then
    local plain = ("wick_load((const char *)%s + column * %d, %d)"):format(first, t.bytes, whole)
    return block:declare(load.leaf, function() return block:apply("from_plain", t, plain) end)
  end
  local name, padding = block:name({ name = "shuffled" })[1], load.access.padding
  out:line("const wick_shuffled %s = wick_shuffle_rows(", name)
  out:line(
    "    &(wick_shuffled_rows){&pointers[%s], pitch, %s, %d, %d, %d, %s},",
    place,
    shift_of(body, load),
    block.copies,
    t.bytes,
    whole,
    padding ~= nil
  )
  out:line(
    "    wick_shuffle_at(%s, column, %d), %s);",
    first,
    block.lanes,
    padding and "padding" .. load.access.number or "(wick_plain){0}"
  )
  block:declare(load.leaf, function(copy)
    return block:apply("from_plain", t, ("%s.of[%d]"):format(name, copy - 1))
  end)
end

--- Emits a load: adjacent elements from where its pointer leads, or one element for every lane. The
--- copies are consecutive vectors of a row; or in a tail, one vector of consecutive rows.
---@param block Block
---@param body Body
---@param load Load
---@param is_tail boolean
local function emit_load(block, body, load, is_tail)
  if body.is_shuffling and load.is_tabulated then return emit_tabulated(block, body, load) end
  local out, t, number = block.out, load.leaf.type, body.numbers[load]
  local whole = block.lanes * t.bytes
  local function pointer(copy)
    return ("%s[%s]"):format(row_of(is_tail and copy or 1), place_of(body, load))
  end
  local function splat(copy)
    local at = ("wick_follow(%s, %s)"):format(pointer(copy), shift_of(body, load))
    local element = ("wick_element_at(%s, %d)"):format(at, t.bytes)
    local plain = vector.repeated(block, t, load.access and element or pointer(copy))
    return block:apply("from_plain", t, plain)
  end
  local function adjacent(copy)
    local skipped = is_tail and 0 or (copy - 1) * whole
    local offset = ("%s + column * %d + %d"):format(shift_of(body, load), t.bytes, skipped)
    local at = ("wick_follow(%s, %s)"):format(pointer(copy), offset)
    local plain = is_tail and ("wick_load_part(%s, readable, %d, %d)"):format(at, t.bytes, whole)
      or ("wick_load(%s, %d)"):format(at, whole)
    return block:apply("from_plain", t, plain)
  end
  if not load.access then return block:declare(load.leaf, splat) end
  if not load.can_splat then return block:declare(load.leaf, adjacent) end
  local names = block:name(load.leaf)
  local function assign(expression)
    for copy, name in ipairs(names) do
      out:line("%s = %s;", name, expression(copy))
    end
  end
  block.bound[load.leaf] = names
  out:line("%s %s;", block.target.register[t.name], table.concat(names, ", "))
  out:line("if (WICK_RARELY(splats & 0x%x)) {", 1 << number)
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
  out:line("char *const to = wick_follow(pointers[0], %s);", shift_of(body))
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

--- A row from `rest` on, a vector at a time. Several copies take as many rows, or the last again.
---@param block Block
---@param body Body
local function tail(block, body)
  local out, lanes, size = block.out, block.lanes, body.formula.result.type.bytes
  for copy = 1, block.copies - 1 do
    local step = body.is_shuffling and "pitch" or ("(rows > %d ? pitch : 0)"):format(copy)
    out:line("const wick_word *row%d = %s + %s;", copy, row_of(copy), step)
  end
  for copy = 1, block.copies do
    out:line("char *const to%d = wick_follow(%s[0], %s);", copy, row_of(copy), shift_of(body))
  end
  out:line("for (size_t column = rest; column < end; column += %d) {", lanes)
  out:line("const size_t count = end - column < %d ? end - column : %d;", lanes, lanes)
  out:line(
    "const size_t readable = %s;",
    block.target.bytes > constants.WICK_SLACK_BYTES and "count"
      or ("has_slack ? %d : count"):format(lanes)
  )
  out:line("(void)readable;")
  local vectors = evaluate(block, body, true)
  local function store_all(store, sizes)
    for copy, plain in ipairs(vectors) do
      out:line("%s(to%d + column * %d, %s, %s%d);", store, copy, size, plain, sizes, lanes * size)
    end
  end
  local may_stream = body.is_shuffling and block.target.streams
  if may_stream then
    out:line("if (WICK_SELDOM(stream) && count == %d) {", lanes)
    store_all("wick_stream", "")
    out:line("} else {")
  end
  store_all("wick_store_part", ("count, %d, "):format(size))
  if may_stream then out:line("}") end
  out:line("}")
end

--- Starts a body.
---@param block Block
---@param body Body
---@param qualifier string of the pointer to it
local function open_body(block, body, qualifier)
  local out = block.out
  out:line("static void @(const wick_indirect_tile *%s tile) {", qualifier)
  out:line("const size_t taps = tile->taps, end = tile->end;")
  local pitch = body.in_window > 0 and "tile->pointers_per_row" or 1 + body.count
  out:line("const size_t pitch = %s;", pitch)
  out:line("const uint32_t splats = tile->splats;")
  out:line("const bool has_slack = tile->has_slack, stream = tile->stream;")
  out:line("const wick_word *pointers = tile->pointers;")
  out:line("(void)taps, (void)splats, (void)has_slack, (void)stream;")
end

--- Defines the body for rows of adjacent elements.
---@param block Block
---@param nest Nest
---@param body Body
---@param copies integer
---@return string
local function define_plain(block, nest, body, copies)
  local out = block.out
  open_body(block, body, "restrict")
  out:line("const size_t first = tile->first;")
  out:line("const size_t rest = end - (end - first) %% %d;", block.lanes * copies)
  out:line("for (size_t rows = tile->rows; rows > 0; rows--, pointers += pitch) {")
  whole_vectors(block:nested(copies), body)
  -- A fold is one long chain, which takes others beside it to keep the CPU busy. But the rows of an
  -- update must be done in order.
  local together = #body.formula.folds > 0 and not nest.form.updated and copies or 1
  if together > 1 then
    out:line("if ((tile->rows - rows) %% %d != 0)", together)
    out:line("    continue;")
  end
  tail(block:nested(together), body)
  out:line("}")
  out:line("}")
  return block.unit:helper("body", out:text())
end

--- Defines the shuffling body. It is all tail, so that several rows share each shuffle.
---@param block Block
---@param nest Nest
---@param body Body
---@param copies integer
---@return string
local function define_shuffling(block, nest, body, copies)
  local out = block.out
  block.unit:include("shuffles.h")
  open_body(block, body, "const") -- so that what it seldom reads takes no register
  for _, load in ipairs(nest.loads) do
    local access = load.is_tabulated and load.access
    if access and access.padding then
      local word = ("tile->paddings[%d]"):format(access.number)
      local padding = vector.repeated(block, access.type, word)
      out:line("const wick_plain padding%d = %s;", access.number, padding)
    end
  end
  out:line("const size_t rest = 0;")
  out:line("const wick_word *const last = pointers + tile->rows * pitch;")
  out:line("for (; pointers < last; pointers += %d * pitch) {", copies)
  tail(block:nested(copies), setmetatable({ is_shuffling = true }, { __index = body }))
  out:line("}")
  out:line("}")
  return block.unit:helper("shuffling_body", out:text())
end

--- Whether an op's tabulated loads are ever read through a table.
---@param nest Nest
---@return boolean
local function can_tabulate(nest)
  local has_any = false
  for _, load in ipairs(nest.loads) do
    has_any = has_any or load.is_tabulated
  end
  return has_any and not nest.form.updated
end

--- Defines an op's vector bodies.
---@param unit Unit
---@param nest Nest
---@param set fun(name: string, value: any) gives a member of its `wick_indexed_leaves`
---@return integer cost operations for each element of each tap, roughly
function vector.bodies(unit, nest, set)
  local target = unit.target
  local formula = nests.transform(nest.vector, function(node) return lower(target, { node })[1] end)
  local body = { formula = formula, load_of = {}, numbers = {}, count = #nest.loads, in_window = 0 }
  for i, load in ipairs(nest.loads) do
    body.load_of[load.leaf], body.numbers[load] = load, i - 1
    body.in_window = body.in_window + (load.is_in_window and 1 or 0)
  end
  local lanes, widest = Block.measure(target, nests.roots(formula))
  local size = #Graph.hot(nests.roots(formula))
  local copies = size <= 100 and #nest.loads * 2 <= target.registers and 4 or 2
  local function new_block() return Block.new(unit, Writer.new(), lanes) end
  set("body", define_plain(new_block(), nest, body, copies))
  set("lanes", lanes)
  if can_tabulate(nest) then
    set("shuffling_body", define_shuffling(new_block(), nest, body, copies))
    set("read_bytes", "{WICK_READ_BYTES(1), WICK_READ_BYTES(4)}")
  end
  return size * widest
end

return vector
