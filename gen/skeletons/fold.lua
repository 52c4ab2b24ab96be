-- An op on rows for a CPU target: each leaf's kernel, and the table of kernels/support/fold.h that
-- tells the planner how they join up. A leaf that neither folds nor scans is a map.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local across = require "skeletons.fold_across"
local along = require "skeletons.fold_along"
local count_operations = require "ir.operations"
local lower = require "lower.lower"
local make_pipeline = require "skeletons.fold_pipeline"
local map = require "skeletons.map"
local rows = require "ir.rows"

--- A leaf's `wick_fold_slots`.
---@param leaf Leaf
---@return string
local function slot_list(leaf)
  local indices = {}
  for _, slots in ipairs { leaf.reads, leaf.writes } do
    for _, slot in ipairs(slots) do
      indices[#indices + 1] = slot.index
    end
  end
  local listed = #indices > 0 and table.concat(indices, ", ") or "0"
  return ("{%d, %d, {%s}}"):format(#leaf.reads, #indices, listed)
end

--- While the longest of the later passes works on a tile that is in the cache, it asks for what the
--- first will read of the next tile.
---@param passes Leaves[]
local function choose_prefetches(passes)
  local is_early, chosen = {}, nil
  for _, slot in ipairs(passes[1].each.reads) do
    is_early[slot] = slot.role == "operand"
  end
  for i = 2, #passes do
    for _, slot in ipairs(passes[i].each.reads) do
      if is_early[slot] and passes[i].weight >= (chosen and chosen.weight or 0) then
        chosen = passes[i]
      end
    end
  end
  if chosen then chosen.each.prefetched = is_early end
end

--- Emits a pass's leaves, and adds its `wick_fold_pass` to `out`.
---@param unit Unit
---@param out Writer
---@param leaves Leaves
---@param is_rare boolean
---@param symbol string
local function emit_pass(unit, out, leaves, is_rare, symbol)
  local each, merge, finish, is_last = leaves.each, leaves.merge, leaves.finish, leaves.is_last
  local function as_map(leaf, name)
    local kernel = leaf:kernel(leaf == each)
    kernel.manner = (is_rare or leaf ~= each) and "brief" or nil
    return map.emit(unit, kernel, symbol .. name).symbol
  end
  local is_map = #each.carried == 0
  for _, slot in ipairs(each.reads) do
    is_map = is_map and slot.role ~= "column"
  end
  out:line("{")
  out:line(".slots = %s, .is_last = %s,", slot_list(each), is_last or false)
  if is_map and #each.writes > 0 then
    out:line(".map = %s,", as_map(each, "map"))
  elseif not is_map then
    out:line(".along = %s, .piece = %d,", along.emit(unit, each, is_last, symbol .. "along"))
    out:line(".across = %s,", across.emit(unit, each, symbol .. "across"))
  end
  if #merge.writes > 0 then
    out:line(".merge = %s,", as_map(merge, "merge"))
    out:line(".first_state = %d, .states = %d,", merge.writes[1].index, #merge.writes)
  end
  if #finish.writes > 0 then
    out:line(".finish = %s,", as_map(finish, "finish"))
    out:line(".finish_slots = %s,", slot_list(finish))
  end
  out:line("},")
end

---@param slot FoldSlot
---@return string
local function slot_entry(slot)
  return ("{WICK_ROLE_%s, %d, %d, {%s}},"):format(
    slot.role:upper(),
    slot.type.bytes,
    slot.twin and slot.twin.index or 0,
    slot.identity and (".%s = %s"):format(slot.type.name, Writer.literal(slot.type, slot.identity))
      or "0"
  )
end

--- The slot of each result that is one value for a row.
---@param pipeline Pipeline
---@param course Course
---@return string
local function result_slots(pipeline, course)
  local slots = {}
  for i, root in ipairs(course.roots) do
    slots[i] = rows.is_per_element(root) and 0 or pipeline.homes[root].index
  end
  return table.concat(slots, ", ")
end

local fold = {}

--- Whether a vector target would only repeat a narrower one's work. Folds of integers are bound by
--- memory with the narrowest vectors, and none multiplies 64-bit integers faster than scalar code.
---@param target Target
---@param kernel Kernel
---@return boolean
local function gains_nothing(target, kernel)
  local has_floats = false
  for _, node in ipairs(Graph.order(kernel.roots)) do
    has_floats = has_floats or node.type.is_float == true
    local is_carried = node.rate & rows.CARRY ~= 0
    if node.op == "mul" and is_carried and node.type.is_integer and node.type.bits == 64 then
      return target.bytes ~= nil
    end
  end
  return (target.bytes or 0) > 32 and not has_floats
end

---@type Emit
function fold.emit(unit, kernel, symbol)
  if gains_nothing(unit.target, kernel) then return nil end
  local target, out, cost, lanewise = unit.target, Writer.new(), 0, {}
  local pipeline, passes, detour = make_pipeline(kernel --[[@as RowKernel]], target)
  local operations = 0
  for i, leaves in ipairs(passes) do
    local roots = lower(target, leaves.each.roots)
    passes[i].weight = map.weight(target, roots)
    cost = cost + passes[i].weight * select(2, Block.measure(target, roots))
    operations = operations + count_operations(roots)
    for _, note in ipairs(map.lanewise_notes(target, roots)) do
      lanewise[#lanewise + 1] = note
    end
  end
  choose_prefetches(passes)

  unit:include("fold.h")
  if target.bytes then unit:include("lanes.h") end
  out:line("WICK_KERNEL const struct wick_fold_leaves @ = {")
  out:line(".passes = (const wick_fold_pass[]){")
  for i = 1, #passes + #detour do
    local leaves = passes[i] or detour[i - #passes]
    emit_pass(unit, out, leaves, i > #passes, ("%s_%d_"):format(symbol, i))
  end
  out:line("},")
  out:line(".slots = (const wick_fold_slot[]){")
  for _, slot in ipairs(pipeline.slots) do
    out:line(slot_entry(slot))
  end
  out:line("},")
  out:line(".pass_count = %d, .slot_count = %d,", #passes, #pipeline.slots)
  out:line(".results = {%s},", result_slots(pipeline, pipeline.usual))
  if pipeline.detour then
    local alarm = pipeline.homes[pipeline.detour.alarm]
    out:line(".detour_count = %d, .alarm = %d,", #detour, alarm.index)
    out:line(".detour_results = {%s},", result_slots(pipeline, pipeline.detour))
  end
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    table = "wick_fold_leaves",
    cost = cost,
    operations = operations,
    lanewise = lanewise,
  }
end

return fold
