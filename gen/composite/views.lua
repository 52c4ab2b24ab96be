-- Parts that another engine runs, on strided views of the tensors: ops on rows, and the products of
-- a weight that is a plain matrix, or that an index picks from a list of those.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local formula = require "indexed.formula"
local rows = require "ir.rows"

--- An operand of such a part.
---@class PartView
---@field operand Shaped
---@field space Slot[] the view's axes
---@field places integer[] the one of those that each of the operand's slots lies along
---@field stretches boolean?

---@class Viewed
---@field planner "fold"|"linear"|"experts"
---@field views PartView[] of the inputs
---@field out { space: Slot[], places: integer[] }
---@field root Node? the graph of an op on rows
---@field folded integer? a bit for each slot that it folds, beside those that its output lacks
---@field needs_elements boolean?

local views = {}

--- The one of some loops whose counter a subscript is.
---@param access Access
---@param slot integer
---@param space Loop[]
---@return integer?
local function place_of(access, slot, space)
  local subscript = access.subscripts[slot]
  local index = Form.unstretched(subscript.index, access.operand.slots[slot].extent)
  for place, loop in ipairs(space) do
    if loop == subscript.loop or index and loop.index == index then return place end
  end
  return nil
end

--- An access as a view whose axes are some loops, if it is one.
---@param access Access?
---@param space Loop[]
---@return PartView?
function views.of(access, space)
  if not access or access.padding or access.is_cropped then return nil end
  local view = { operand = access.operand, space = space, places = {} }
  for slot, subscript in ipairs(access.subscripts) do
    view.places[slot] = place_of(access, slot, space)
    if not view.places[slot] then return nil end
    view.stretches = view.stretches or subscript.index ~= space[view.places[slot]].index
  end
  return view
end

---@param count integer
---@return integer[]
local function in_order(count)
  local places = {}
  for i = 1, count do
    places[i] = i
  end
  return places
end

--- A call of a row op. Its form's results are its operands.
---@param form Form
---@param target Shaped
---@return Viewed
function views.rows(form, target)
  local found =
    { planner = "fold", views = {}, root = form.rows, needs_elements = form.needs_elements }
  for i, node in ipairs(form.results) do
    found.views[i] = assert(views.of(form.access_of[node], form.loops))
  end
  found.out = { space = form.loops, places = in_order(#target.slots) }
  found.folded = form.is_summed and 0 or 1 << #form.loops - 1
  return found
end

--- A fold of a map of views as a reduction, if it is one. Its terms may then come in any order.
---@param form Form
---@param fold WindowFold
---@return Viewed?
function views.reduction(form, fold)
  local space, found, given =
    Form.joined(form.loops, fold.window), { planner = "fold", views = {} }, {}
  if fold.name == "fold" or #space > Form.limits.slots then return nil end
  local function is_inside(node) return not form.access_of[node] end
  for _, node in ipairs(Graph.order({ fold.term }, is_inside)) do
    local view = views.of(form.access_of[node], space)
    if node.op == "index" or node.op == "carry" or form.access_of[node] and not view then
      return nil
    end
    found.views[#found.views + 1] = view
    given[node] = view and P.operand(form.graph, node.type, #found.views)
  end
  if not found.views[1] or #found.views >= Form.limits.operands then return nil end
  found.root =
    rows.total(fold.name, Graph.rewriter(function(node) return given[node] end)(fold.term))
  found.out = { space = space, places = in_order(#form.loops) }
  found.folded = (1 << #fold.window) - 1 << #form.loops
  return found
end

--- The index by which a weight's first slot picks a matrix, if data chooses that for each row.
---@param access Access?
---@param column Loop
---@return Node?
function views.choice(access, column)
  local index = access and #access.subscripts == 3 and access.subscripts[1].index
  local fits = index and index.rate & (Form.DATA | Form.WINDOW | column.rate) == Form.DATA
  return fits and index or nil
end

--- The same as a view, if it is just an element of a tensor.
---@param form Form
---@param index Node
---@param space Loop[]
---@return PartView?
local function view_of_choice(form, index, space)
  local widens = index.op == "convert"
    and index.args[1].type.is_integer
    and index.args[1].type.bits == 32
  return views.of(form.access_of[widens and index.args[1] or index], space)
end

--- A sum of products as `linear` or as experts, if its last loop is the columns of such a weight.
---@param form Form
---@return Viewed?
function views.linear(form)
  local column, depth, term = form.loops[#form.loops], form.window[1], form.folds[1].term
  if not (column and column.index and depth.index) or form.window[2] then return nil end
  local x, w = formula.access_of(form, term.args[1]), formula.access_of(form, term.args[2])
  if not (x and w) then return nil end
  if x.node.rate & column.rate ~= 0 then
    x, w = w, x
  end
  local batch, choice = { table.unpack(form.loops, 1, #form.loops - 1) }, views.choice(w, column)
  local space = { column, depth }
  if choice then table.insert(space, 1, { extent = w.operand.slots[1].extent, index = choice }) end
  local found = { planner = choice and "experts" or "linear" }
  found.views = { views.of(x, Form.joined(batch, { depth })), views.of(w, space) }
  found.views[3] = choice and view_of_choice(form, choice, batch)
  found.out = { space = form.loops, places = in_order(#form.loops) }
  local is_matrix = #w.subscripts == #space
    and w.node.rate & depth.rate ~= 0
    and w.node.rate & column.rate ~= 0
  return is_matrix
      and found.views[1]
      and found.views[2]
      and (found.views[3] or not choice)
      and found
    or nil
end

return views
