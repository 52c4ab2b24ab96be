-- The reference target's skeleton for indexed ops: the form as it was traced, with no nest made.
local Definition = require "skeletons.definition"
local Form = require "indexed.form"
local Graph = require "ir.graph"

local ROW, COLUMN = Definition.ROW, Definition.COLUMN

--- What each leaf is that the call's shapes and parameters, or a loop, give a value.
---@param form Form
---@return table<Node, Entry>
local function given_leaves(form)
  local leaves = {
    [form:read(0)] = { kind = "INPUTS_GIVEN" },
    [form:read(1)] = { kind = "PARAMS_GIVEN" },
  }
  for i = 1, #form.operands - 1 do
    local operand = form.operands[i]
    if operand.rank then leaves[operand.rank] = { kind = "RANK", index = i - 1 } end
    for part, slot in ipairs(operand.slots) do
      if slot.extent then
        leaves[slot.extent] = { kind = "SIZE", index = i - 1, part = part - 1 }
      end
    end
  end
  for _, list in ipairs(form.expansions) do
    local count = ("{.u = %d}"):format(#list.nodes)
    for i, node in ipairs(list.nodes) do
      leaves[node] =
        { kind = "ENTRY", index = list.param.position - 1, part = i - 1, constant = count }
    end
  end
  for i, loop in ipairs(form.loops) do
    if loop.index then leaves[loop.index] = { kind = "INDEX", index = i - 1, varies = ROW } end
  end
  for number, window in ipairs(form.windows) do
    for i, loop in ipairs(window) do
      leaves[loop.index] =
        { kind = "TAP", index = number - 1, part = i - 1, varies = COLUMN << number - 1 }
    end
  end
  for _, fold in ipairs(form.folds) do
    leaves[fold.carry] = { kind = "CARRY", varies = Definition.CARRY }
  end
  return leaves
end

--- An access's arguments are a node for each slot, and then its padding if it has one.
---@param definition Definition
---@param access Access
---@return Entry
local function access_entry(definition, access)
  local args = {}
  for i, subscript in ipairs(access.subscripts) do
    args[i] = subscript.index and definition:place({ subscript.index })[1]
      or definition:append {
        kind = "INDEX",
        dtype = "WICK_I64",
        index = subscript.loop.position - 1,
        varies = ROW,
      }
  end
  args[#args + 1] = access.padding and definition:place({ access.padding })[1]
  return { kind = "ACCESS", index = access.operand.position - 1, args = args, varies = ROW }
end

---@param definition Definition
---@param form Form
---@param fold WindowFold
---@return Entry
local function total_entry(definition, form, fold)
  local carry, term, varies, own = fold.carry, fold.term, ROW, nil
  for number, window in ipairs(form.windows) do
    own = window == fold.window and number - 1 or own
    varies = varies | (fold.total.rate & Form.rate_of(window) ~= 0 and COLUMN << number - 1 or 0)
  end
  local index = definition:fold({
    terms = { term },
    identities = { fold.identity },
    left = { carry },
    right = { term },
    combined = { fold.name == "sum" and carry + term or fold.step },
    window = own,
  }, false)
  return { kind = "TOTAL", index = index, varies = varies }
end

--- A bit for each input whose elements are used as subscripts.
---@param form Form
---@return integer
local function index_inputs(form)
  local bits = 0
  for _, access in ipairs(form.accesses) do
    for _, subscript in ipairs(access.subscripts) do
      for _, node in ipairs(Graph.order { subscript.index }) do
        local source = form.access_of[node]
        bits = bits | (source and 1 << source.operand.position - 1 or 0)
      end
    end
  end
  return bits
end

--- A `wick_slot_list`.
---@param definition Definition
---@param slots Slot[]
---@return string
local function slot_list(definition, slots)
  local codes = {}
  for i, slot in ipairs(slots) do
    codes[i] = slot.group and ~slot.group.id or definition:place({ slot.extent })[1]
  end
  return ("{%d, %s}"):format(#slots, Definition.list(codes))
end

--- A `wick_indexing`.
---@param definition Definition
---@param form Form
---@return string
local function indexing(definition, form)
  local operands, unions, windows = {}, {}, {}
  for i = 1, #form.operands - 1 do
    local x = form.operands[i]
    operands[i] = ("{%s, %d}"):format(
      slot_list(definition, x.slots),
      x.axis and x.axis.position - 1 or -1
    )
  end
  for _, group in ipairs(form.groups) do
    for _, part in ipairs(group.parts and { group, table.unpack(group.parts) } or {}) do
      unions[#unions + 1] = part.id
    end
  end
  for i, window in ipairs(form.windows) do
    windows[i] = slot_list(definition, window) .. ", "
  end
  return ("{(const wick_axis_names[]){%s}, %d, %s, %s, (const wick_slot_list[]){%s{0}}, 0x%x, %d, %d}"):format(
    table.concat(operands, ", "),
    #unions // 3,
    Definition.list(unions),
    slot_list(definition, form.loops),
    table.concat(windows),
    index_inputs(form),
    form.updated and form.updated.position - 1 or -1,
    form.updated and definition:place({ form.destination.node })[1] or -1
  )
end

---@type Emit
return function(unit, kernel, symbol)
  local form, definition = kernel.form, nil
  local leaves = given_leaves(form)
  definition = Definition.new(unit, function(node)
    if form.fold_of[node] then return total_entry(definition, form, form.fold_of[node]) end
    if form.access_of[node] then return access_entry(definition, form.access_of[node]) end
    return leaves[node] or { kind = "PARAM", index = node.attr - 1 }
  end)
  local fields = (".indexing = &(const wick_indexing)%s,"):format(indexing(definition, form))
  return definition:define(form.results, fields, symbol, kernel.title)
end
