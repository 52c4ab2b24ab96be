-- An indexed op's folding body, whose vectors run along the last loop of its window, as for the sum
-- of a row. Each lane folds its own taps, and the lanes are joined at the end.
local Block = require "emit.block"
local Form = require "indexed.form"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local scalar = require "indexed.scalar"
local types = require "ir.types"
local vector = require "indexed.vector"

local f32, f64, i64 = types.named.f32, types.named.f64, types.named.i64

local COPIES = 4
local BLOCK_STEPS = 48 -- after which an f32 sum goes into an f64, to keep within 64 roundings

local folding = {}

---@class Folding
---@field tap Node the counter of the window's last loop
---@field slots table<NestAccess, integer> of the accesses that slide with it: the slot that does
---@field formula Formula over the loads
---@field loads Load[] those that don't slide are values

--- Whether a subscript goes up by one with each tap.
---@param node Node
---@param tap Node
---@return boolean
local function slides(node, tap)
  local a, b = table.unpack(node.args)
  if node.op == "add" and a.rate & tap.rate == 0 then return slides(b, tap) end
  if node.op == "add" or node.op == "sub" then return b.rate & tap.rate == 0 and slides(a, tap) end
  return node == tap
end

--- The slot in which each access slides with a tap; or nil, if one changes with it in another way.
---@param nest Nest
---@param tap Node
---@return table<NestAccess, integer>?
local function sliding_slots(nest, tap)
  local slots = {}
  for _, access in ipairs(nest.accesses) do
    for slot, index in pairs(access.indices) do
      if index.rate & tap.rate ~= 0 then
        if slots[access] or access.padding or not slides(index, tap) then return nil end
        slots[access] = slot
      end
    end
  end
  return next(slots) and slots
end

--- How an op is folded along its window, if it can be. Only a user's own fold must keep its order.
---@param nest Nest
---@return Folding?
local function find(nest)
  local can_fold = #nest.scalar.folds > 0 and not nest.overwritten
  for _, fold in ipairs(nest.scalar.folds) do
    can_fold = can_fold and fold.name ~= "fold"
  end
  for _, span in ipairs(nest.window) do
    can_fold = can_fold and not span.first
  end
  local tap = can_fold and nest.window[#nest.window].index
  local slots = tap and sliding_slots(nest, tap)
  if not (tap and slots) then return nil end
  local formula, loads = nests.cut(nest, function(node) return node.rate & tap.rate ~= 0 end)
  for _, load in ipairs(loads) do
    load.access = slots[load.access] and load.access or nil
  end
  return { tap = tap, slots = slots, formula = formula, loads = loads }
end

--- Defines an op's `wick_folding`, if it has one.
---@param unit Unit
---@param nest Nest
---@return string a pointer to it
function folding.describe(unit, nest)
  local self, slots, in_window = find(nest), {}, 0
  if not self then return "NULL" end
  for i, access in ipairs(nest.accesses) do
    slots[i] = (self.slots[access] or 0) - 1
  end
  for _, load in ipairs(self.loads) do
    in_window = in_window + (load.is_in_window and 1 or 0)
  end
  local text = ("static const wick_folding @ = {%d, %d, %d, {%s}, %s};\n"):format(
    nest.form:value(nest.window[#nest.window].count),
    #self.loads - in_window,
    in_window,
    table.concat(slots, ", "),
    scalar.locate_folded(unit, nest, self.loads)
  )
  return "&" .. unit:helper("folding", text)
end

--- Two totals of a fold as one.
---@param fold WindowFold
---@param a Node
---@param b Node
---@return Node
local function joined(fold, a, b)
  if fold.name == "sum" then return a + b end
  if fold.name == "min" then return P.min(a, b) end
  return a.type.is_float and P.native("max", P.max(a, b), P.min(a, b)) or P.max(a, b)
end
folding.joined = joined

--- Emits a node whose leaves have been, and gives one copy's C.
---@param block Block
---@param node Node
---@param copy integer?
---@return string
local function compute(block, node, copy)
  local root = lower(block.target, { node })[1]
  block:emit { root }
  return block:value(root, copy)
end

--- A leaf for a vector that has been emitted.
---@param block Block
---@param like Node of its type
---@param value string
---@return Node
local function leaf_for(block, like, value)
  local leaf = like.graph:node("operand", like.type, {}, "vector " .. like.graph.size, Form.DATA)
  block.bound[leaf] = { value }
  return leaf
end

--- Joins the upper half of some lanes to the lower.
---@param block Block
---@param fold WindowFold
---@param x Node
---@param lanes integer
---@return Node
local function halved(block, fold, x, lanes)
  local t = x.type
  local plain = block:apply("to_plain", t, compute(block, x))
  local upper = ("wick_upper_half(%s, %d)"):format(plain, lanes * t.bytes)
  return joined(fold, x, leaf_for(block, x, block:apply("from_plain", t, upper)))
end

--- Declares the loads that are values, from the next pointers; and moves past the others' too.
---@param block Block
---@param self Folding
---@param is_in_window boolean
local function take_pointers(block, self, is_in_window)
  for i, load in ipairs(self.loads) do
    if load.is_in_window == is_in_window and load.access then
      block.out:line("const char *const row%d = wick_follow(*pointer++, 0);", i)
    elseif load.is_in_window == is_in_window then
      local t = load.leaf.type
      local plain = vector.repeated(block, t, "pointer[0]")
      block:declare(load.leaf, function() return block:apply("from_plain", t, plain) end)
      block.out:line("pointer++;")
    end
  end
end

--- One step of each fold. In the tail, only the first `count` lanes take it.
---@param block Block
---@param self Folding
---@param is_tail boolean
local function take_step(block, self, is_tail)
  for i, load in ipairs(self.loads) do
    local t = load.leaf.type
    local whole = block.lanes * t.bytes
    if load.access then
      block:declare(load.leaf, function(copy)
        local at = ("row%d + tap * %d + %d"):format(i, t.bytes, (copy - 1) * whole)
        local plain = is_tail and ("wick_load_part(%s, count, %d, %d)"):format(at, t.bytes, whole)
          or ("wick_load(%s, %d)"):format(at, whole)
        return block:apply("from_plain", t, plain)
      end)
    end
  end
  block.bound[self.tap] = {}
  for copy = 1, block.copies do
    local taps = ("wick_tap_numbers(tap + %d)"):format((copy - 1) * block.lanes)
    block.bound[self.tap][copy] = block:apply("from_plain", i64, taps)
  end
  for _, fold in ipairs(self.formula.folds) do
    local step, bits = fold.step, types.integer(fold.carry.type.bits)
    if is_tail then
      local plain = ("wick_first_ones(count * %d)"):format(bits.bytes)
      local ones = block:apply("from_plain", bits, plain)
      local is_taken = P.ne(leaf_for(block, P.bitcast(fold.carry, bits), ones), 0)
      step = P.select(is_taken, step, fold.carry)
    end
    for copy = 1, block.copies do
      block.out:line("%s = %s;", block:value(fold.carry, copy), compute(block, step, copy))
    end
  end
end

--- Whether a fold's total is kept in f64 from block to block.
---@param fold WindowFold
---@return boolean
local function is_widened(fold) return fold.name == "sum" and fold.carry.type == f32 end

--- The lanes of a fold's running total.
---@param block Block
---@param fold WindowFold
---@return integer
local function lanes_kept(block, fold)
  return is_widened(fold) and math.min(block.lanes, block.target.bytes // 8) or block.lanes
end

--- Folds one block of the last loop's taps, and joins that to the running totals.
---@param block Block
---@param self Folding
---@param totals Node[]
local function fold_block(block, self, totals)
  local out, lanes, several = block.out, block.lanes, block:nested(COPIES)
  out:line("for (size_t tap = 0; tap < length;) {")
  local most = BLOCK_STEPS * COPIES * lanes
  out:line("const size_t end = length - tap < %d ? length : tap + %d;", most, most)
  for _, fold in ipairs(self.formula.folds) do
    several:declare(fold.carry, function() return compute(block, fold.identity) end, true)
  end
  out:line("for (; end - tap >= %d; tap += %d) {", COPIES * lanes, COPIES * lanes)
  take_step(several:nested(), self, false)
  out:line("}")
  out:line("for (size_t count; tap < end; tap += count) {")
  out:line("count = end - tap < %d ? end - tap : %d;", lanes, lanes)
  take_step(several:nested(1), self, true)
  out:line("}")
  local after = several:nested(1)
  for i, fold in ipairs(self.formula.folds) do
    local function copy(n) return leaf_for(after, fold.carry, several:value(fold.carry, n)) end
    local all = joined(fold, joined(fold, copy(1), copy(2)), joined(fold, copy(3), copy(4)))
    if lanes_kept(block, fold) < lanes then all = halved(after, fold, all, lanes) end
    local total = joined(fold, totals[i], P.convert(all, totals[i].type))
    out:line("%s = %s;", block:value(totals[i]), compute(after, total))
  end
  out:line("}")
end

--- Computes one point, in the first lane, and stores it.
---@param block Block
---@param self Folding
local function fold_point(block, self)
  local out, result, totals = block.out, self.formula.result, {}
  out:line("void *const to = wick_follow(*pointer++, 0);")
  take_pointers(block, self, false)
  for i, fold in ipairs(self.formula.folds) do
    local first = P.convert(fold.identity, is_widened(fold) and f64 or fold.carry.type)
    local value = compute(block, first)
    totals[i] = leaf_for(block, first, value)
    block:declare(totals[i], function() return value end, true)
  end
  out:line("for (size_t left = taps; left > 0; left--) {")
  local inner = block:nested()
  take_pointers(inner, self, true)
  fold_block(inner, self, totals)
  out:line("}")
  for i, fold in ipairs(self.formula.folds) do
    local total, lanes = totals[i], lanes_kept(block, fold)
    while lanes > 1 do
      total, lanes = halved(block, fold, total, lanes), lanes // 2
    end
    block.bound[fold.total] = { compute(block, P.convert(total, fold.total.type)) }
  end
  local plain = block:apply("to_plain", result.type, compute(block, result))
  out:line("wick_store_result(to, %s, %d);", plain, result.type.bytes)
end

--- Defines an op's folding body, if it has one.
---@param unit Unit
---@param nest Nest
---@return string?
function folding.body(unit, nest)
  local self, out = find(nest), Writer.new()
  if not self then return nil end
  local lanes = Block.measure(unit.target, lower(unit.target, nests.roots(self.formula)))
  unit:include("folding.h")
  out:line("static void @(const wick_word *pointer, size_t points, size_t taps, size_t length) {")
  out:line("for (; points > 0; points--) {")
  fold_point(Block.new(unit, out, lanes), self)
  out:line("}")
  out:line("}")
  return unit:helper("folding_body", out:text())
end

return folding
