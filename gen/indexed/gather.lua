-- An indexed op's gathering code, for subscripts that data chooses or that mix loops. Each lane
-- works out its own subscripts. Rows that share them, such as an image's channels, do that once.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local streams = require "skeletons.streams"
local types = require "ir.types"

local i64, u64 = types.named.i64, types.named.u64

local gather = {}

---@class Gatherer
---@field nest Nest
---@field lowered table<Node, Node>
---@field spellings table<Node, string> the C for the leaves that `given` has made
---@field partners table<NestAccess, NestAccess> of accesses that may be neighbours in memory
---@field lane Node each lane's number; those past the walk's end repeat the last

--- Whether an op has subscripts that no table of the columns can hold, or none that pays. One that
--- only moves elements is left to scalar code, which is as fast.
---@param nest Nest
---@return boolean
function gather.suits(nest)
  local suits = false
  for _, access in ipairs(nest.accesses) do
    for _, index in pairs(access.indices) do
      local defies_table = index.rate & Form.DATA ~= 0 or not nest.along
      suits = suits or defies_table and index.rate & Form.LOOPS ~= 0
    end
  end
  return suits and not (nest.form.updated or nest.is_copy)
end

--- A leaf for a vector that the code declares for itself.
---@param nest Nest
---@param t Type
---@param key string
---@return Node
local function leaf_of(nest, t, key)
  return nest.form.graph:node("operand", t, {}, key, Form.DATA)
end

--- A leaf for some C.
---@param g Gatherer
---@param t Type
---@param spelling string a scalar, which goes to every lane
---@return Node
local function given(g, t, spelling)
  local node = g.nest.form.graph:node("param", t, {}, spelling, Graph.rate.CALL)
  g.spellings[node] = spelling
  return node
end

--- The C for the size of one of an access's axes.
---@param g Gatherer
---@param access NestAccess
---@param slot integer
---@return string
local function size_of(g, access, slot)
  return ("values[%d]"):format(g.nest.form:value(access.operand.slots[slot].extent))
end

---@param access NestAccess
---@param slot integer
---@return string
local function stride_of(access, slot)
  return ("walk->strides[%d][%d]"):format(access.operand.position - 1, slot - 1)
end

--- Whether all of an access's computed subscripts are the same for the whole call, and none pads.
---@param access NestAccess
---@return boolean
local function is_evenly_spaced(access)
  for _, index in pairs(access.indices) do
    if index.rate > Graph.rate.CALL or access.padding then return false end
  end
  return true
end

--- Whether a subscript is in range.
---@param g Gatherer
---@param access NestAccess
---@param slot integer
---@return Node
local function is_within(g, access, slot)
  local size = given(g, i64, size_of(g, access, slot))
  return P.lt(P.bitcast(access.indices[slot], u64), P.bitcast(size, u64))
end

--- Whether all of an access's subscripts are in range.
---@param g Gatherer
---@param access NestAccess
---@param except integer? a slot that is left out
---@return Node
local function is_inside(g, access, except)
  local inside
  for slot in ipairs(access.subscripts) do
    local test = slot ~= except and access.indices[slot] and is_within(g, access, slot)
    inside = test and inside and inside & test or test or inside
  end
  return inside or P.constant(g.lane.graph, types.mask(64), 1)
end

--- Each lane's distance from an access's origin, or 0 if it is padding; of evenly spaced elements,
--- the first's. The planner sees to it that sizes and strides fit in 32 bits.
---@param g Gatherer
---@param access NestAccess
---@param last Node? what stands for the last subscript, and is in range
---@return Node
local function offsets_of(g, access, last)
  local count = #access.subscripts
  local lane = is_evenly_spaced(access) and P.constant(g.lane.graph, i64, 0) or g.lane
  local total = P.mul_halves(P.bitcast(lane, u64), given(g, u64, "step" .. access.number))
  for slot = 1, count do
    local index = slot == count and last or access.indices[slot]
    if index then
      total = total + P.mul_halves(P.bitcast(index, u64), given(g, u64, stride_of(access, slot)))
    end
  end
  return access.padding and P.select(is_inside(g, access, last and count), total, 0) or total
end

--- Whether two accesses differ only in their last subscript, as an interpolation's do.
---@param a NestAccess
---@param b NestAccess
---@return boolean
local function may_be_neighbours(a, b)
  local count = #a.subscripts
  local may = a.operand == b.operand and a.type.bits < 64 and a.node.rate == b.node.rate
  may = may and not (a.is_index or b.is_index) and (a.padding == nil) == (b.padding == nil)
  for slot = 1, count - 1 do
    may = may and a.indices[slot] == b.indices[slot] and a.loops[slot] == b.loops[slot]
  end
  may = may and not (is_evenly_spaced(a) or is_evenly_spaced(b))
  return may and a.indices[count] ~= nil and b.indices[count] ~= nil
end

---@param nest Nest
---@return table<NestAccess, NestAccess>
local function find_partners(nest)
  local partners = {}
  for i, a in ipairs(nest.accesses) do
    for j = 2, i - 1 do
      local b = nest.accesses[j]
      if not (partners[a] or partners[b]) and may_be_neighbours(a, b) then
        partners[a], partners[b] = b, a
      end
    end
  end
  return partners
end

--- The first of two adjacent elements that are in range. If the last subscripts of two partners are
--- at most 1 apart, those hold each of their elements that isn't padding.
---@param g Gatherer
---@param a NestAccess
---@return Node
local function pair_start(g, a)
  local b, last = g.partners[a], #a.subscripts
  if b.number < a.number then return pair_start(g, b) end
  local size = given(g, i64, size_of(g, a, last))
  return P.max(P.min(P.min(a.indices[last], b.indices[last]), size - 2), 0)
end

---@type fun(block: Block, g: Gatherer, node: Node): string
local compute

--- The C for a node as a plain vector.
---@param block Block
---@param g Gatherer
---@param node Node
---@return string
local function plain(block, g, node)
  return block:apply("to_plain", node.type, compute(block, g, node))
end

--- Refuses the subscripts of an access that are out of range, unless it is padded.
---@param block Block
---@param g Gatherer
---@param access NestAccess
local function check_range(block, g, access)
  for slot in ipairs(access.padding and {} or access.subscripts) do
    if access.indices[slot] then
      local strays = ~is_within(g, access, slot)
      local test = block:apply("any", strays.type, compute(block, g, strays))
      local indices, size = plain(block, g, access.indices[slot]), size_of(g, access, slot)
      block.out:line("if (WICK_RARELY(%s))", test)
      block.out:line(
        "    return wick_stray_lane(walk, %d, %d, %s, (uint64_t)%s);",
        access.number,
        slot - 1,
        indices,
        size
      )
    end
  end
end

---@param block Block
---@param g Gatherer
---@param access NestAccess
---@param last Node?
local function set_offsets(block, g, access, last)
  local offsets = plain(block, g, offsets_of(g, access, last))
  block.out:line("wick_set_offsets(&offsets%d, %s);", access.number, offsets)
end

--- Emits where an access's elements lie. Partners that are neighbours in every lane are `paired`,
--- and then the offsets of the first lead to both.
---@param block Block
---@param g Gatherer
---@param a NestAccess with a computed subscript
local function locate(block, g, a)
  local out, b, last = block.out, g.partners[a], #a.subscripts
  if b and b.number < a.number then return locate(block, g, b) end
  if block.bound[a] then return end
  block.bound[a] = {}
  for _, access in ipairs { a, b } do
    check_range(block, g, access)
    out:line("wick_offsets offsets%d;", access.number)
  end
  if not b then return set_offsets(block, g, a) end
  local are_apart = P.lt(2, P.bitcast(a.indices[last] - b.indices[last] + 1, u64))
  local any_apart = block:apply("any", are_apart.type, compute(block, g, are_apart))
  local stride = stride_of(a, last) -- which is 0 if there is only one element
  out:line("const bool paired%d = %s == %d && !%s;", a.number, stride, a.type.bytes, any_apart)
  out:line("if (paired%d) {", a.number)
  set_offsets(block:nested(), g, a, pair_start(g, a))
  out:line("} else {")
  local apart = block:nested()
  set_offsets(apart, g, a)
  set_offsets(apart, g, b)
  out:line("}")
end

--- The C for an access's origin in the row that is being computed.
---@param access NestAccess
---@return string
local function origin_of(access)
  local n = access.number
  return access.is_index and "origin" .. n or ("origin%d + row * row_step%d"):format(n, n)
end

--- A leaf for what was loaded.
---@param g Gatherer
---@param access NestAccess
---@param bits integer
---@return Node
local function loaded(g, access, bits)
  return leaf_of(g.nest, types.integer(bits), "loaded " .. access.number)
end

--- The C for a gather of some bits for each lane.
---@param block Block
---@param access NestAccess
---@param bits integer
---@return string
local function gathered(block, access, bits)
  local call = "wick_gather_lanes(%s, &offsets%d, %d)"
  call = call:format(origin_of(access), access.number, bits // 8)
  return block:apply("from_plain", types.integer(bits), call)
end

--- Loads an access and its partner: if they are paired, by one gather of twice the width.
---@param block Block
---@param g Gatherer
---@param a NestAccess
local function load_partners(block, g, a)
  local out, b, bits = block.out, g.partners[a], a.type.bits
  if b.number < a.number then return load_partners(block, g, b) end
  for _, access in ipairs { a, b } do
    local leaf = loaded(g, access, bits)
    block.bound[leaf] = block:name(leaf)
    out:line("%s %s;", block.target.register[leaf.type.name], block:value(leaf))
  end
  out:line("if (paired%d) {", a.number)
  local paired, pair = block:nested(), loaded(g, a, 2 * bits)
  paired:declare(pair, function() return gathered(block, a, 2 * bits) end)
  for _, access in ipairs { a, b } do
    local leaf, place = loaded(g, access, bits), access.indices[#a.subscripts] - pair_start(g, a)
    local own = pair >> P.convert(place << math.tointeger(math.log(bits, 2)), pair.type)
    out:line("%s = %s;", block:value(leaf), compute(paired, g, P.convert(own, leaf.type)))
  end
  out:line("} else {")
  for _, access in ipairs { a, b } do
    out:line("%s = %s;", block:value(loaded(g, access, bits)), gathered(block, access, bits))
  end
  out:line("}")
end

--- Emits an access's elements, and returns their C.
---@param block Block
---@param g Gatherer
---@param access NestAccess
---@return string
local function read(block, g, access)
  local t = access.type
  local leaf = loaded(g, access, t.bits)
  if is_evenly_spaced(access) then
    local first = next(access.indices) and (" + (uint64_t)offsets%d.of[0]"):format(access.number)
    local call = "wick_load_steps(%s%s, (int64_t)step%d, end - done, %d)"
    call = call:format(origin_of(access), first or "", access.number, t.bytes)
    return block:apply("from_plain", t, call)
  end
  locate(block, g, access)
  if not g.partners[access] then
    block:declare(leaf, function() return gathered(block, access, t.bits) end)
  elseif not block.bound[leaf] then
    load_partners(block, g, access)
  end
  local padding = access.padding and P.bitcast(access.padding, leaf.type)
  local bits = padding and P.select(is_inside(g, access), leaf, padding) or leaf
  return compute(block, g, P.bitcast(bits, t))
end

--- The C for a leaf that is the same in every lane.
---@param g Gatherer
---@param node Node
---@return string
local function spell(g, node)
  local place = Form.place_read(node)
  return g.spellings[node] or place and ("values[%d]"):format(place) or streams.word(node)
end

--- Emits a node with the accesses that it needs, and returns its C expression.
function compute(block, g, node)
  local root = lower(block.target, { node }, g.lowered)[1]
  for _, leaf in ipairs(Graph.order({ root }, function(user) return not block.bound[user] end)) do
    local access = g.nest.access_of[leaf]
    if not block.bound[leaf] and (access or leaf.op == "param") then
      local value = access and read(block, g, access)
        or block:apply("splat", leaf.type, spell(g, leaf))
      block:declare(leaf, function() return value end)
    end
  end
  block:emit { root }
  return block:value(root)
end

--- Emits what is the same in every row: the subscripts, and whatever needs only what they need.
---@param block Block
---@param g Gatherer
local function share_among_rows(block, g)
  local nest, is_shared = g.nest, {}
  for _, access in ipairs(nest.accesses) do
    if next(access.indices) and access.node.rate & Form.WINDOW == 0 then
      locate(block, g, access)
      if access.padding then compute(block, g, is_inside(g, access)) end
    end
  end
  local roots = lower(block.target, nests.roots(nest.scalar), g.lowered)
  for _, node in ipairs(Graph.order(roots)) do
    local access = nest.access_of[node]
    local shares = node.op ~= "carry" and node.rate & Form.WINDOW == 0
    for _, arg in ipairs(node.args) do
      shares = shares and is_shared[arg]
    end
    is_shared[node] = shares and (not access or access.is_index)
  end
  for _, node in ipairs(Graph.hot(roots)) do
    if is_shared[node] then compute(block, g, node) end
  end
end

--- Where a span's taps start. Only a window that is longer than its axis starts past its first.
---@param block Block
---@param g Gatherer
---@param span Span
---@return Node
local function first_tap(block, g, span)
  local zero = P.constant(g.lane.graph, i64, 0)
  if not span.first then return zero end
  local first = leaf_of(g.nest, i64, "first of " .. span.index.id)
  block:declare(first, function() return block:value(zero) end, true)
  block.out:line("if (WICK_RARELY(values[%d] > 0)) {", g.nest.form:value(span.spare))
  block.out:line("%s = %s;", block:value(first), compute(block:nested(), g, span.first))
  block.out:line("}")
  return first
end

---@param block Block
---@param g Gatherer
local function fold_window(block, g)
  local out, nest, firsts = block.out, g.nest, {}
  for _, fold in ipairs(nest.scalar.folds) do
    local identity = compute(block, g, fold.identity)
    block:declare(fold.carry, function() return identity end, true)
    block.bound[fold.total] = block.bound[fold.carry]
  end
  for i, span in ipairs(nest.window) do
    firsts[i] = first_tap(block, g, span)
    block.bound[span.index] = block:name { name = "tap" }
    out:line("%s %s;", block.target.register.i64, block:value(span.index))
  end
  local inner = block:nested()
  for i, span in ipairs(nest.window) do
    local count = nest.form:value(span.count)
    local tap, one = block:value(span.index), block:value(P.constant(g.lane.graph, i64, 1))
    local step = ("left%d--, %s = %s"):format(i, tap, block:apply("add", i64, tap, one))
    out:line("%s = %s;", tap, block:value(firsts[i]))
    out:line("for (int64_t left%d = values[%d]; left%d > 0; %s) {", i, count, i, step)
  end
  for _, fold in ipairs(nest.scalar.folds) do
    out:line("%s = %s;", block:value(fold.carry), compute(inner, g, fold.step))
  end
  for _ in ipairs(nest.window) do
    out:line("}")
  end
end

--- The formula, and where its accesses lie.
---@param g Gatherer
---@return Node[]
local function roots_of(g)
  local roots = nests.roots(g.nest.scalar)
  for _, access in ipairs(g.nest.accesses) do
    local is_computed = next(access.indices) ~= nil
    roots[#roots + 1] = is_computed and offsets_of(g, access) or nil
    roots[#roots + 1] = g.partners[access] and pair_start(g, access)
    roots[#roots + 1] = is_computed and access.padding or nil
  end
  return roots
end

--- Starts the function, up to the inside of its loop over the walk's vectors.
---@param block Block
---@param g Gatherer
local function open_walk(block, g)
  local out, nest, steps = block.out, g.nest, { "done += WICK_WIDE_LANES" }
  out:line("static bool @(wick_walk *restrict walk, int64_t rows, const ptrdiff_t *row_steps) {")
  out:line("const wick_word *const restrict params = walk->params;")
  out:line("const int64_t *const restrict values = walk->values;")
  out:line("(void)params, (void)values;")
  for i, access in ipairs(nest.accesses) do
    local n = i - 1
    out:line("uint64_t origin%d = walk->origins[%d], step%d = walk->steps[%d];", n, n, n, n)
    if not access.is_index then out:line("const uint64_t row_step%d = row_steps[%d];", n, n) end
    steps[#steps + 1] = ("origin%d += WICK_WIDE_LANES * step%d"):format(n, n)
  end
  -- What depends only on the call's sizes and parameters comes before the loop.
  for _, node in ipairs(Graph.hot(lower(block.target, roots_of(g), g.lowered))) do
    if node.rate <= Graph.rate.CALL then compute(block, g, node) end
  end
  for _, access in ipairs(nest.accesses) do
    if next(access.indices) and is_evenly_spaced(access) then locate(block, g, access) end
  end
  out:line("for (int64_t done = 0, end = walk->count; done < end; %s) {", table.concat(steps, ", "))
  out:line("const int64_t count = end - done < WICK_WIDE_LANES ? end - done : WICK_WIDE_LANES;")
  local numbers = block:apply("from_plain", i64, "wick_lane_numbers(count)")
  block:declare(g.lane, function() return numbers end)
  for i, loop in ipairs(nest.form.loops) do
    if loop.index and nest.counted & loop.rate ~= 0 then
      local moves = given(g, i64, ("-(int64_t)(walk->loop == %d)"):format(i - 1))
      local moved = g.lane + given(g, i64, "done") & moves
      local counter = compute(block, g, given(g, i64, ("walk->at[%d]"):format(i - 1)) + moved)
      block.bound[loop.index] = { counter }
    end
  end
end

--- Defines the `gather` of an op's leaves.
---@param unit Unit
---@param nest Nest
---@return string
function gather.define(unit, nest)
  local g = { nest = nest, lowered = {}, spellings = {}, partners = find_partners(nest) }
  g.lane = leaf_of(nest, i64, "lane")
  local out, result = Writer.new(), nest.scalar.result
  local block, size = Block.new(unit, out, unit.target.bytes // 8), result.type.bytes
  unit:include("gathers.h")
  open_walk(block, g)
  share_among_rows(block, g)
  out:line("for (uint64_t row = 0; row < (uint64_t)rows; row++) {")
  local row = block:nested()
  if #nest.scalar.folds > 0 then fold_window(row, g) end
  out:line(
    "wick_store_part((void *)(%s), %s, (size_t)count, %d, %d);",
    origin_of(nest.accesses[1]),
    plain(row, g, result),
    size,
    block.lanes * size
  )
  out:line("}")
  out:line("}")
  out:line("return true;")
  out:line("}")
  return unit:helper("gather", out:text())
end

return gather
