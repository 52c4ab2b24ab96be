-- The reference target's skeleton for indexed ops: the form as it was traced, with no nest made.
local Definition = require "skeletons.definition"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local make_plain = require "indexed.plain"
local softmax = require "attention.softmax"

local ROW, COLUMN = Definition.ROW, Definition.COLUMN

--- What each leaf is that the call's shapes and parameters give a value.
---@param whole Form
---@return table<Node, Entry>
local function given_leaves(whole)
  local leaves = {
    [whole:read(0)] = { kind = "INPUTS_GIVEN" },
    [whole:read(1)] = { kind = "PARAMS_GIVEN" },
  }
  for i = 1, #whole.operands - 1 do
    local operand = whole.operands[i]
    if operand.rank then leaves[operand.rank] = { kind = "RANK", index = i - 1 } end
    for part, slot in ipairs(not operand.is_gradient and operand.slots or {}) do
      if slot.extent then
        leaves[slot.extent] = { kind = "SIZE", index = i - 1, part = part - 1 }
      end
    end
  end
  for _, list in ipairs(whole.expansions) do
    local count = ("{.u = %d}"):format(#list.nodes)
    for i, node in ipairs(list.nodes) do
      leaves[node] =
        { kind = "ENTRY", index = list.param.position - 1, part = i - 1, constant = count }
    end
  end
  return leaves
end

--- The leaf that stands for the loop with a rate: one of the output's, or of a window.
---@param form Form
---@param rate integer
---@return Entry
local function loop_entry(form, rate)
  for number, window in ipairs(form.windows) do
    for i, loop in ipairs(window) do
      if loop.rate == rate then
        local varies = COLUMN << number - 1
        return {
          kind = "TAP",
          dtype = "WICK_I64",
          index = number - 1,
          part = i - 1,
          varies = varies,
        }
      end
    end
  end
  return {
    kind = "INDEX",
    dtype = "WICK_I64",
    index = math.floor(math.log(rate, 2) + 0.5) - 1,
    varies = ROW,
  }
end

--- An access's arguments are a node for each slot, and then its padding if it has one.
---@param definition Definition
---@param form Form
---@param access Access
---@return Entry
local function access_entry(definition, form, access)
  local args = {}
  for i, subscript in ipairs(access.subscripts) do
    args[i] = subscript.index and definition:place({ subscript.index })[1]
      or definition:append(loop_entry(form, subscript.loop.rate))
  end
  args[#args + 1] = access.padding and definition:place({ access.padding })[1]
  return { kind = "ACCESS", index = access.operand.position - 1, args = args, varies = ROW }
end

---@param definition Definition
---@param form Form
---@param total Node
---@param window Loop[]
---@param fold table as `Definition:fold` takes
---@return Entry
local function total_entry(definition, form, total, window, fold)
  local varies = ROW
  for number, each in ipairs(form.windows) do
    fold.window = each == window and number - 1 or fold.window
    varies = varies | (total.rate & Form.rate_of(each) ~= 0 and COLUMN << number - 1 or 0)
  end
  return { kind = "TOTAL", index = definition:fold(fold), varies = varies }
end

--- A total of a window or of a row, or what the function of one is given.
---@param definition Definition
---@param plain Plain
---@param node Node
---@return Entry
local function fold_entry(definition, plain, node)
  local fold, member = plain.form.fold_of[node], plain.members[node]
  if member then
    local entry = total_entry(definition, plain.form, node, member.window, member.fold)
    entry.part = member.part - 1
    return entry
  elseif not fold then
    return Definition.carry(node)
  end
  return total_entry(definition, plain.form, node, fold.window, {
    terms = { fold.term },
    identities = { fold.identity },
    left = { fold.carry },
    right = { fold.term },
    combined = { fold.name == "sum" and fold.carry + fold.term or fold.step },
  })
end

--- A bit for each input whose integers are used as subscripts, or as lengths.
---@param form Form
---@return integer
local function index_inputs(form)
  local bits, indices = 0, {}
  for _, access in ipairs(form.accesses) do
    for _, subscript in ipairs(access.subscripts) do
      indices[#indices + 1] = subscript.index
    end
  end
  for _, fold in ipairs(form.folds) do
    indices[#indices + 1] = (softmax.of(fold) or {}).length
  end
  for _, node in ipairs(Graph.order(indices)) do
    local source = form.access_of[node]
    bits = bits | (source and 1 << source.operand.position - 1 or 0)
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

--- An array of those, and one with no slots after them.
---@param definition Definition
---@param lists Slot[][]
---@return string
local function slot_lists(definition, lists)
  local entries = {}
  for i, slots in ipairs(lists) do
    entries[i] = slot_list(definition, slots) .. ", "
  end
  return ("(const wick_slot_list[]){%s{0}}"):format(table.concat(entries))
end

--- A `wick_indexing`.
---@param definition Definition
---@param whole Form
---@param plain Plain
---@return string
local function indexing(definition, whole, plain)
  local operands, unions = {}, {}
  for i = 1, #whole.operands - 1 do
    local x = whole.operands[i]
    operands[i] = ("{%s, %d}"):format(
      slot_list(definition, x.slots),
      x.axis and x.axis.position - 1 or -1
    )
  end
  for _, group in ipairs(whole.groups) do
    for _, part in ipairs(group.parts and { group, table.unpack(group.parts) } or {}) do
      unions[#unions + 1] = part.id
    end
  end
  return ("{(const wick_axis_names[]){%s}, %d, %s, %d, %s, %s, 0x%x, %d, %d, %s}"):format(
    table.concat(operands, ", "),
    #unions // 3,
    Definition.list(unions),
    #(whole.differentiated or {}),
    slot_lists(definition, plain.loops),
    slot_lists(definition, plain.form.windows),
    index_inputs(plain.form),
    whole.updated and whole.updated.position - 1 or -1,
    whole.updated and definition:place({ plain.form.destination.node })[1] or -1,
    plain.form.has_softmax or false
  )
end

local definition_indexed = {}

--- Starts the definition of a plain form, and gives its `indexing` field.
---@param unit Unit
---@param whole Form
---@param plain Plain
---@param further table<Node, Entry> leaves that only the op's kind has
---@return Definition, string
function definition_indexed.begin(unit, whole, plain, further)
  local form, leaves = plain.form, given_leaves(whole)
  local definition ---@type Definition
  definition = Definition.new(unit, function(node)
    local place = plain.places[node]
    if place then
      return {
        kind = "PLACE",
        index = place.group.id,
        args = { definition:append(loop_entry(form, node.rate)) },
      }
    end
    if node.op == "index" then return loop_entry(form, node.rate) end
    if node.op == "carry" then return fold_entry(definition, plain, node) end
    if form.access_of[node] then return access_entry(definition, form, form.access_of[node]) end
    return leaves[node] or further[node] or { kind = "PARAM", index = node.attr - 1 }
  end)
  local field = ".indexing = &(const wick_indexing)%s,"
  return definition, field:format(indexing(definition, whole, plain))
end

---@type Emit
function definition_indexed.emit(unit, kernel, symbol)
  local plain = make_plain(kernel.form)
  local definition, fields = definition_indexed.begin(unit, kernel.form, plain, {})
  return definition:define(plain.roots, fields, symbol, kernel.title)
end

return definition_indexed
