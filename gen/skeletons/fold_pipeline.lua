-- An op on rows as a CPU runs it: the leaves of each pass, and the slots that join them up.
local Graph = require "ir.graph"
local Leaf = require "skeletons.fold_leaf"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local find_courses = require "lower.passes"
local rows = require "ir.rows"

local MAX_OPERANDS = constants.WICK_LEAF_OPERANDS
local MAX_STATES = constants.WICK_PARTIAL_BYTES // 8
local MAX_SLOTS = constants.WICK_FOLD_SLOTS
local WORTH_KEEPING = 10 -- operations that cost more than a store and a load

--- An op's passes, and where its values live between them.
---@class Pipeline
---@field kernel Kernel
---@field usual Course
---@field detour Detour?
---@field slots FoldSlot[]
---@field homes table<Node, FoldSlot> for nodes that a pass reads rather than computes
---@field stores table<Pass, { node: Node, slot: FoldSlot }[]> what each keeps for later passes

---@param pipeline Pipeline
---@param role string
---@param t Type
---@param name string?
---@return FoldSlot
local function add_slot(pipeline, role, t, name)
  local slots, number = pipeline.slots, 1
  for _, slot in ipairs(slots) do
    number = number + (slot.role == role and 1 or 0)
  end
  slots[#slots + 1] = { index = #slots, role = role, type = t, name = name or role .. number }
  return slots[#slots]
end

--- The nodes that a pass computes for every element, if it reads those in `kept`.
---@param needs Node[]
---@param kept table<Node, any>
---@return Node[]
local function computed(needs, kept)
  local list = {}
  local function is_open(node) return rows.is_per_element(node) and not kept[node] end
  local function follow(node, position)
    return is_open(node) and node.op ~= "member" and (node.op ~= "rare" or position < 3)
  end
  for _, node in ipairs(Graph.order(needs, follow)) do
    list[#list + 1] = is_open(node) and node or nil
  end
  return list
end

--- The costly nodes that a later pass would compute again, in order, and the pass that has each.
---@param passes Pass[]
---@return Node[], table<Node, integer>
local function worth_keeping(passes)
  local list, kept, first_in = {}, {}, {}
  for i, pass in ipairs(passes) do
    local function keep_any()
      local nodes = computed(pass.needs, kept)
      for back = #nodes, 1, -1 do
        local node = nodes[back]
        if
          first_in[node]
          and not node.type.is_mask
          and #computed({ node }, kept) > WORTH_KEEPING
        then
          list[#list + 1], kept[node] = node, first_in[node]
          return keep_any()
        end
      end
    end
    keep_any()
    for _, node in ipairs(computed(pass.needs, kept)) do
      first_in[node] = first_in[node] or i
    end
  end
  return list, kept
end

--- Finds a slot for each node that is kept. An output serves if its dtype is right, and if no later
--- pass reads an input, which might be the same memory.
---@param pipeline Pipeline
local function place_kept(pipeline)
  local passes, taken = pipeline.usual.passes, {}
  local list, kept = worth_keeping(passes)
  local last_read = 0
  for i, pass in ipairs(passes) do
    local earlier = {}
    for _, node in ipairs(list) do
      earlier[node] = kept[node] < i or nil
    end
    local function follow(node) return rows.is_per_element(node) and not earlier[node] end
    for _, node in ipairs(Graph.order(pass.needs, follow)) do
      if node.op == "operand" then last_read = i end
    end
  end
  for _, node in ipairs(list) do
    local is_safe, slot = kept[node] >= last_read and not pipeline.detour, nil
    for i, root in ipairs(is_safe and pipeline.usual.roots or {}) do
      if not slot and not taken[i] and root.type == node.type and rows.is_per_element(root) then
        slot, taken[i] = pipeline.slots[#pipeline.kernel.inputs + i], true
      end
    end
    slot = slot or add_slot(pipeline, "kept", node.type)
    table.insert(pipeline.stores[passes[kept[node]]], { node = node, slot = slot })
  end
end

---@param kernel RowKernel
---@param target Target
---@return Pipeline
local function begin(kernel, target)
  local usual, detour = find_courses(target, target.bytes and kernel.narrow_roots or kernel.roots)
  local pipeline =
    { kernel = kernel, usual = usual, detour = detour, slots = {}, homes = {}, stores = {} }
  for i, t in ipairs(kernel.inputs) do
    add_slot(pipeline, "operand", t, kernel.op.inputs[i])
  end
  for i, t in ipairs(kernel.outputs) do
    add_slot(pipeline, "operand", t, kernel.output_names[i])
  end
  for _, node in ipairs(Graph.order((detour or usual).roots)) do
    pipeline.homes[node] = node.op == "operand" and pipeline.slots[node.attr]
      or node.op == "column" and add_slot(pipeline, "column", node.type, "column")
      or nil
  end
  for _, pass in ipairs(usual.passes) do
    pipeline.stores[pass] = {}
  end
  place_kept(pipeline)
  return pipeline
end

---@param node Node a fold
---@param member integer
---@param t Type
---@return Node
local function member_of(node, member, t) return node.graph:node("member", t, { node }, member) end

--- Adds a slot for each member of each of a pass's folds, and lists them by fold.
---@param pipeline Pipeline
---@param pass Pass
---@param role "state"|"prefix"
---@return FoldSlot[][]
local function add_states(pipeline, pass, role)
  local lists, count = {}, 0
  for i, node in ipairs(pass.folds) do
    local twin = node.op == "row_fold" and pipeline.detour and pipeline.detour.twins[node]
    lists[i] = {}
    for member, identity in ipairs(rows.unpack(node).identities) do
      count = count + 1
      lists[i][member] = add_slot(pipeline, role, identity.type, role .. count)
      lists[i][member].identity = identity.attr
      lists[i][member].twin = twin and pipeline.homes[member_of(twin, member, identity.type)] or nil
    end
  end
  return lists
end

--- The leaf that a pass runs on each element.
---@param pipeline Pipeline
---@param pass Pass
---@param states FoldSlot[][]
---@param roots Node[]
---@return Leaf
local function element_leaf(pipeline, pass, states, roots)
  local leaf = Leaf.new(pipeline.homes)
  for _, store in ipairs(pipeline.stores[pass] or {}) do
    leaf:write(store.slot, leaf:copy(store.node))
  end
  local prefixes = pass.is_last and add_states(pipeline, pass, "prefix")
  for i, node in ipairs(pass.folds) do
    local fold, updated = rows.unpack(node), leaf:carry(node, states[i])
    if prefixes then
      for member, step in
        ipairs(leaf:apply(fold, fold.combined, leaf:read_all(prefixes[i]), updated))
      do
        leaf.copies[member_of(node, member, step.type)] = step
      end
    end
  end
  for i, root in ipairs(pass.is_last and roots or {}) do
    if rows.is_per_element(root) then
      leaf:write(pipeline.slots[#pipeline.kernel.inputs + i], leaf:copy(root))
    end
  end
  return leaf
end

--- The leaf that takes two sets of a pass's states to one.
---@param pass Pass
---@param states FoldSlot[][]
---@return Leaf
local function merge_leaf(pass, states)
  local leaf, earlier = Leaf.new({}), {}
  for i, slots in ipairs(states) do
    earlier[i] = leaf:read_all(slots)
  end
  for i, node in ipairs(pass.folds) do
    local fold, later = rows.unpack(node), {}
    for member, slot in ipairs(states[i]) do
      later[member] = leaf:read(setmetatable({ name = "later_" .. slot.name }, { __index = slot }))
    end
    for member, total in ipairs(leaf:apply(fold, fold.combined, earlier[i], later)) do
      leaf:write(states[i][member], total)
    end
  end
  return leaf
end

--- The leaf that works out the values for each row. Afterwards, all that the pass made has a home.
---@param pipeline Pipeline
---@param pass Pass
---@param states FoldSlot[][]
---@return Leaf
local function finish_leaf(pipeline, pass, states)
  local leaf, homes, made = Leaf.new(pipeline.homes), pipeline.homes, {}
  for i, node in ipairs(pass.folds) do
    for member, slot in ipairs(states[i]) do
      homes[member_of(node, member, slot.type)] = slot
    end
  end
  for _, node in ipairs(pass.values) do
    if not homes[node] then
      made[node] = add_slot(pipeline, "value", Leaf.stored_type(node))
      leaf:write(made[node], leaf:copy(node))
    end
  end
  for _, node in ipairs(pass.values) do
    homes[node] = homes[node] or made[node]
  end
  for _, store in ipairs(pipeline.stores[pass] or {}) do
    homes[store.node] = store.slot
  end
  return leaf
end

---@param pipeline Pipeline
---@param leaves Leaves
local function check_size(pipeline, leaves)
  local op, fits = pipeline.kernel.op, #leaves.merge.writes <= MAX_STATES
  for _, leaf in ipairs { leaves.each, leaves.finish } do
    fits = fits and #leaf.reads + #leaf.writes <= MAX_OPERANDS
  end
  if not fits or #pipeline.slots > MAX_SLOTS then
    diagnostic.fail(
      op.name .. " has too many folds, operands and values for each row in one pass",
      ("a pass carries at most %d values; split the op in two"):format(MAX_STATES),
      op.place
    )
  end
end

--- A pass's leaves.
---@class Leaves
---@field each Leaf
---@field merge Leaf
---@field finish Leaf
---@field is_last boolean?
---@field weight integer? of `each`

---@param pipeline Pipeline
---@param course Course
---@return Leaves[]
local function leaves_of(pipeline, course)
  local list = {}
  for i, pass in ipairs(course.passes) do
    local states = add_states(pipeline, pass, "state")
    local each, merge = element_leaf(pipeline, pass, states, course.roots), merge_leaf(pass, states)
    local finish = finish_leaf(pipeline, pass, states)
    list[i] = { each = each, merge = merge, finish = finish, is_last = pass.is_last }
    check_size(pipeline, list[i])
  end
  return list
end

---@param kernel RowKernel
---@param target Target
---@return Pipeline
---@return Leaves[] usual of each pass
---@return Leaves[] detour
return function(kernel, target)
  local pipeline = begin(kernel, target)
  local usual = leaves_of(pipeline, pipeline.usual)
  return pipeline, usual, pipeline.detour and leaves_of(pipeline, pipeline.detour) or {}
end
