-- An indexed op's vector bodies: arithmetic on rows that pointers lead to, folded over the window.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local constants = require "constants"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local types = require "ir.types"

local MOST_HELD_LOADS = 4

local vector = {}

---@class Body
---@field formula Formula lowered
---@field load_of table<Node, Load>
---@field numbers table<Load, integer> from 0
---@field count integer of the loads
---@field in_window integer how many of them are
---@field is_shuffling boolean? it reads tabulated loads through the tile's table
---@field sliding Load? if so, the one whose pointers it keeps for a whole line of the window
---@field is_interior boolean? and no tap of this vector needs a shuffle
---@field part RowPart? in a repeating body, the vectors that are being computed

---@class RowPart
---@field name string
---@field shuffle string the C for which of a load's shuffles they take
---@field repeats string the C for how many times that has moved on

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
  local function declare(pattern, ...)
    local plain = pattern:format(...)
    block:declare(load.leaf, function() return block:apply("from_plain", t, plain) end)
  end
  if not load.access then
    local values = body.part and "values" .. body.numbers[load] or first
    return declare("wick_load((const char *)%s + column * %d, %d)", values, t.bytes, whole)
  elseif body.part then
    local call = "wick_repeat_shuffle(&%s%d, pointers[%s], %s, %d, %d)"
    local name, repeats = body.part.name, body.part.repeats
    return declare(call, name, body.numbers[load], place, repeats, t.bytes, whole)
  end
  local name, padding = block:name({ name = "shuffled" })[1], load.access.padding
  local is_adjacent = body.is_interior and load.is_in_window
  out:line("const wick_shuffled %s = wick_%s_rows(", name, is_adjacent and "adjacent" or "shuffle")
  out:line(
    "    &(wick_shuffled_rows){%s, %d, %d, %d, %s},",
    load == body.sliding and "line, 1, 0"
      or ("&pointers[%s], pitch, %s"):format(place, shift_of(body, load)),
    block.copies,
    t.bytes,
    whole,
    padding ~= nil
  )
  out:line(
    "    wick_shuffle_at(%s, next, %d), %s);",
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
  if body.part or not load.can_splat then return block:declare(load.leaf, adjacent) end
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

--- Opens the loop over the taps; with a sliding load, as one over lines and one across each.
---@param block Block
---@param body Body
local function open_taps(block, body)
  local out, load, words = block.out, body.sliding, {}
  if not load then
    out:line("for (size_t left = taps, tap = 0; left > 0; left--, tap += %d) {", body.in_window)
    return
  end
  for copy = 1, block.copies do
    local word = "{.u64 = %s[%s].u64 + %s}"
    words[copy] = word:format(row_of(copy), place_of(body, load), shift_of(body, load))
  end
  out:line("for (size_t tap = 0; tap < taps * %d;) {", body.in_window)
  out:line("const wick_word line[] = {%s};", table.concat(words, ", "))
  out:line("const size_t beyond = tap + tile->line_taps * %d;", body.in_window)
  out:line("do {")
end

---@param block Block
---@param body Body
---@param is_tail boolean
local function fold_taps(block, body, is_tail)
  local out, inner, steps = block.out, block:nested(), {}
  for i, fold in ipairs(body.formula.folds) do
    steps[i] = fold.step
  end
  open_taps(block, body)
  emit(inner, body, steps, is_tail)
  for _, fold in ipairs(body.formula.folds) do
    for copy = 1, block.copies do
      out:line("%s = %s;", block:value(fold.carry, copy), inner:value(fold.step, copy))
    end
  end
  if body.sliding then out:line("} while ((tap += %d) < beyond);", body.in_window) end
  out:line("}")
end

---@param block Block
---@param body Body
---@param is_tail boolean
local function fold_window(block, body, is_tail)
  for _, fold in ipairs(body.formula.folds) do
    emit(block, body, { fold.identity }, is_tail)
    block:declare(fold.carry, function(copy) return block:value(fold.identity, copy) end, true)
    block.bound[fold.total] = block.bound[fold.carry]
  end
  if not body.sliding then return fold_taps(block, body, is_tail) end
  local test = "if (taps > 0 && wick_shuffle_at(tile->table[%d], next, %d)->is_interior) {"
  block.out:line(test, 1 + body.numbers[body.sliding], block.lanes)
  fold_taps(block, setmetatable({ is_interior = true }, { __index = body }), is_tail)
  block.out:line("} else {")
  fold_taps(block, body, is_tail)
  block.out:line("}")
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

--- Stores consecutive vectors of the row `to`.
---@param block Block
---@param vectors string[]
---@param size integer of an element
local function store_whole(block, vectors, size)
  local out, whole = block.out, block.lanes * size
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
end

--- Stores `count` elements to each of some rows.
---@param block Block
---@param rows string[]
---@param vectors string[]
---@param size integer of an element
---@param may_stream boolean?
local function store_tail(block, rows, vectors, size, may_stream)
  local out, lanes = block.out, block.lanes
  local function store_all(store, sizes)
    for i, plain in ipairs(vectors) do
      out:line("%s(%s + column * %d, %s, %s%d);", store, rows[i], size, plain, sizes, lanes * size)
    end
  end
  may_stream = may_stream and block.target.streams
  if may_stream then
    out:line("if (WICK_SELDOM(stream) && count == %d && column %% %d == 0) {", lanes, lanes)
    store_all("wick_stream", "")
    out:line("} else {")
  end
  store_all("wick_store_part", ("count, %d, "):format(size))
  if may_stream then out:line("}") end
end

---@param block Block
---@param body Body
local function whole_vectors(block, body)
  local out, step = block.out, block.lanes * block.copies
  out:line("char *const to = wick_follow(pointers[0], %s);", shift_of(body))
  out:line("for (size_t column = first; column < rest; column += %d) {", step)
  store_whole(block, evaluate(block, body, false), body.formula.result.type.bytes)
  out:line("}")
end

--- A row from `rest` on, a vector at a time. Several copies take as many rows: in the plain
--- body, those up to this one, so that memory is still first read in order.
---@param block Block
---@param body Body
local function tail(block, body)
  local out, lanes, size = block.out, block.lanes, body.formula.result.type.bytes
  for copy = 1, block.copies - 1 do
    local step = body.is_shuffling and "+ pitch" or ("- (earlier >= %d ? pitch : 0)"):format(copy)
    out:line("const wick_word *row%d = %s %s;", copy, row_of(copy), step)
  end
  local rows = {}
  for copy = 1, block.copies do
    rows[copy] = "to" .. copy
    out:line("char *const %s = wick_follow(%s[0], %s);", rows[copy], row_of(copy), shift_of(body))
  end
  out:line("for (size_t next = rest; next < end; next += %d) {", lanes)
  if body.is_shuffling and block.target.bytes < constants.WICK_WIDEST_VECTOR then
    out:line("const size_t count = end < %d ? end : %d;", lanes, lanes) -- the last one overlaps
    out:line("const size_t column = next < end - count ? next : end - count;")
  else
    out:line("const size_t column = next, count = end - next < %d ? end - next : %d;", lanes, lanes)
  end
  out:line(
    "const size_t readable = %s;",
    block.target.bytes > constants.WICK_SLACK_BYTES and "count"
      or ("has_slack ? %d : count"):format(lanes)
  )
  out:line("(void)readable;")
  store_tail(block, rows, evaluate(block, body, true), size, body.is_shuffling)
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
  out:line("const wick_word *pointers = tile->pointers;")
  out:line("const size_t first = tile->first;")
  out:line("const size_t rest = end - (end - first) %% %d;", block.lanes * copies)
  out:line("for (size_t rows = tile->rows; rows > 0; rows--, pointers += pitch) {")
  whole_vectors(block:nested(copies), body)
  -- A fold is one long chain, which takes others beside it to keep the CPU busy. But the rows of an
  -- update must be done in order.
  local together = #body.formula.folds > 0 and not nest.form.updated and copies or 1
  if together > 1 then
    out:line("const size_t earlier = (tile->rows - rows) %% %d;", together)
    out:line("if (earlier < %d && rows > 1)", together - 1)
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
  out:line("const wick_word *pointers = tile->pointers;")
  out:line("const wick_word *const last = pointers + tile->rows * pitch;")
  out:line("for (; pointers < last; pointers += %d * pitch) {", copies)
  local sliding = not nest.is_separable and nest.sliding or nil -- or it seldom has a second line
  local own = setmetatable({ is_shuffling = true, sliding = sliding }, { __index = body })
  tail(block:nested(copies), own)
  out:line("}")
  out:line("}")
  return block.unit:helper("shuffling_body", out:text())
end

---@type RowPart[]
local row_parts = {
  { name = "first", shuffle = "WICK_FIRST_VECTOR", repeats = "0" },
  { name = "middle", shuffle = "WICK_MIDDLE_VECTORS", repeats = "repeats" },
  { name = "last", shuffle = "WICK_LAST_VECTOR", repeats = "0" },
}

--- Takes what a repeating body needs of its table into locals.
---@param block Block
---@param nest Nest
---@param body Body
local function hold_table(block, nest, body)
  for i, load in ipairs(nest.loads) do
    local entry = ("tile->table[%s]"):format(place_of(body, load))
    if load.is_tabulated and not load.access then
      block.out:line("const void *const values%d = %s;", i - 1, entry)
    end
    for _, part in ipairs(load.is_tabulated and load.access and row_parts or {}) do
      local line = "const wick_held_shuffle %s%d = wick_hold_shuffle(%s, %s, %d, %s);"
      block.out:line(line, part.name, i - 1, entry, part.shuffle, block.lanes, shift_of(body, load))
    end
  end
end

--- Defines the repeating body. It takes a row at a time, and keeps its shuffles in registers.
---@param block Block
---@param nest Nest
---@param body Body
---@return string
local function define_repeating(block, nest, body)
  local out, lanes, size, words = block.out, block.lanes, body.formula.result.type.bytes, {}
  local function emit_vector(head, part, is_tail)
    out:line(head)
    local own = setmetatable({ is_shuffling = true, part = part }, { __index = body })
    local plain = evaluate(block:nested(), own, is_tail)[1]
    if is_tail then
      store_tail(block, { "to" }, { plain }, size, true)
    else
      store_whole(block, { plain }, size)
    end
    out:line("}")
  end
  for i = 0, body.count do
    words[i + 1] = ("{.u64 = row[%d].u64}"):format(i)
  end
  open_body(block, body, "restrict")
  hold_table(block, nest, body)
  out:line("const size_t middles = (end - 1) / %d - 1, count = (end - 1) %% %d + 1;", lanes, lanes)
  out:line("const size_t readable = count;")
  out:line("(void)readable;")
  out:line("const wick_word *const beyond = tile->pointers + tile->rows * pitch;")
  out:line("for (const wick_word *row = tile->pointers; row < beyond; row += pitch) {")
  out:line("const wick_word pointers[] = {%s};", table.concat(words, ", "))
  out:line("char *const to = wick_follow(pointers[0], %s);", shift_of(body))
  out:line("size_t column = 0;")
  emit_vector("{", row_parts[1])
  out:line("column += %d;", lanes)
  local loop = "for (size_t repeats = 0; repeats < middles; repeats++, column += %d) {"
  emit_vector(loop:format(lanes), row_parts[2])
  emit_vector("{", row_parts[3], true)
  out:line("}")
  out:line("}")
  return block.unit:helper("repeating_body", out:text())
end

--- Whether an op's shuffles are likely to repeat, and few enough to keep in registers.
---@param nest Nest
---@return boolean
local function may_repeat(nest)
  local count = 0
  for _, load in ipairs(nest.loads) do
    local access = load.is_tabulated and load.access
    if access and (access.padding or not load.slot) then return false end
    if access and access.indices[load.slot].rate & Form.DATA ~= 0 then return false end
    count = count + (access and 1 or 0)
  end
  return #nest.window == 0 and count > 0 and count <= MOST_HELD_LOADS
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
    if may_repeat(nest) then set("repeating_body", define_repeating(new_block(), nest, body)) end
    set("read_bytes", "{WICK_READ_BYTES(1), WICK_READ_BYTES(4)}")
  end
  return size * widest
end

return vector
