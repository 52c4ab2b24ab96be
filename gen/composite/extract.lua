-- Copies part of a form into a form of its own. Loops and windows are numbered afresh, so formulas
-- that differ only in their loops' names become one node.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"

--- What becomes a loop: a loop of the source; or a sum of its counters, which starts at `least`.
---@class Coordinate: Slot
---@field index Node?
---@field least Node?
---@field rate integer
---@field origin integer? the slot of the op's output that it runs along

---@class Scope the copying of what is inside some windows
---@field form Form
---@field source Form
---@field groups table<Loop, Loop>
---@field replacements table<Node, Node>
---@field open integer the rates of those windows, in the copy

local copier

---@param scope Scope
---@param access Access
---@param copy fun(node: Node): Node
---@return Node
local function copy_access(scope, access, copy)
  local subscripts = {}
  for i, subscript in ipairs(access.subscripts) do
    subscripts[i] =
      { index = subscript.index and copy(subscript.index), loop = scope.groups[subscript.loop] }
  end
  local own = { operand = access.operand, subscripts = subscripts, padding = access.padding }
  own.is_cropped = access.is_cropped
  return scope.form:add_access(own, access.node.type).node
end

---@param scope Scope
---@param fold WindowFold
---@param copy fun(node: Node): Node
---@return Node
local function copy_fold(scope, fold, copy)
  local window, given = scope.form:window_of(fold.window, scope.open), {}
  for i, loop in ipairs(fold.window) do
    given[loop.index] = window[i].index
  end
  local inside = setmetatable({ open = scope.open | Form.rate_of(window) }, { __index = scope })
  local inner = copier(inside, given, Form.rate_of(fold.window), copy)
  local own = { name = fold.name, key = fold.key, window = window, term = inner(fold.term) }
  return scope.form:add_fold(own, function(carry)
    given[fold.carry] = carry
    return fold.identity, inner(fold.step)
  end).total
end

---@param scope Scope
---@param given table<Node, Node>
---@param rate integer what varies with none of this is left to `outer`
---@param outer fun(node: Node): Node
---@return fun(node: Node): Node
function copier(scope, given, rate, outer)
  local source, copy = scope.source, nil
  copy = Graph.rewriter(function(node)
    if given[node] or node.rate & rate == 0 then return given[node] or outer(node) end
    if scope.replacements[node] then return copy(scope.replacements[node]) end
    if source.access_of[node] then return copy_access(scope, source.access_of[node], copy) end
    return source.fold_of[node] and copy_fold(scope, source.fold_of[node], copy)
  end)
  return copy
end

---@param source Form
---@param coordinates Coordinate[]
---@param root Node
---@param replacements table<Node, Node>?
---@return Form
return function(source, coordinates, root, replacements)
  local form, given = Form.beside(source), {}
  local scope = { form = form, source = source, groups = {}, open = 0 }
  scope.replacements = replacements or {}
  for _, from in ipairs(coordinates) do
    local loop, extent = form:new_loop("loops", from), from.extent
    if extent and from.rate & Form.WINDOW ~= 0 and not Form.place_read(extent) then
      loop.extent = P.max(extent, 0) -- a window of less than nothing is empty
    end
    loop.origin, scope.groups[from] = from.origin, loop
    if from.index then given[from.index] = from.least and loop.index + from.least or loop.index end
  end
  form.result = copier(scope, given, ~Graph.rate.CALL, function(node) return node end)(root)
  form.results, form.is_part = { form.result }, true
  return form
end
