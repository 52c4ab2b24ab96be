-- Copies part of one form into another. Loops and windows are numbered afresh, so formulas that
-- differ only in their loops' names become one node.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local softmax = require "attention.softmax"

--- What becomes a loop: a loop of the source; or a sum of its counters, which starts at `least`.
---@class Coordinate: Slot
---@field index Node?
---@field least Node?
---@field rate integer?
---@field column Loop? of an index that picks a matrix: that matrix's loops
---@field depth Loop?
---@field origin integer? the slot of the op's output that it runs along

--- May give what stands for an access whose subscripts have been copied; or may change the access.
---@alias Reader fun(scope: Copying, access: table, node: Node): Node?

---@class Copying the copying of what is inside some windows
---@field form Form
---@field source Form?
---@field groups table<Coordinate, Loop>?
---@field replacements table<Node, Node>? in the source
---@field read Reader?
---@field open integer the rates of those windows, in the copy

--- What some of the source's nodes become. A function works that out from others' copies.
---@alias Given table<Node, Node|fun(copy: fun(node: Node): Node): Node>

local copy = {}
local copier

---@param scope Copying
---@param access Access
---@param inner fun(node: Node): Node
---@return Node
local function copy_access(scope, access, inner)
  local subscripts = {}
  for i, subscript in ipairs(access.subscripts) do
    subscripts[i] =
      { index = subscript.index and inner(subscript.index), loop = scope.groups[subscript.loop] }
  end
  local own = { operand = access.operand, subscripts = subscripts, padding = access.padding }
  own.is_cropped = access.is_cropped
  return scope.read and scope.read(scope, own, access.node)
    or scope.form:add_access(own, access.node.type).node
end

--- Opens a window in the copy, which stands for some of the source's loops.
---@param scope Copying
---@param loops Coordinate[]
---@param given Given gets their counters
---@return Copying inside, Loop[] window
function copy.open(scope, loops, given)
  local window = scope.form:window_of(loops, scope.open)
  local inside = setmetatable({ open = scope.open | Form.rate_of(window) }, { __index = scope })
  inside.groups = setmetatable({}, { __index = scope.groups })
  for i, loop in ipairs(loops) do
    inside.groups[loop] = window[i]
    if loop.index then given[loop.index] = window[i].index end
  end
  return inside, window
end

---@param scope Copying
---@param fold WindowFold
---@param outer fun(node: Node): Node
---@return Node
local function copy_fold(scope, fold, outer)
  local given = {}
  local inside, window = copy.open(scope, fold.window, given)
  local inner = copier(inside, given, Form.rate_of(fold.window), outer)
  local own = { name = fold.name, key = fold.key, window = window, term = inner(fold.term) }
  own.place = fold.place
  local made = scope.form:add_fold(own, function(carry)
    given[fold.carry] = carry
    return fold.identity, inner(fold.step)
  end)
  local is_spelt = scope.form.is_plain and softmax.of(made)
  return is_spelt and softmax.spell_out(scope.form, made, true) or made.total
end

--- A bias that is left out adds a zero, which cannot change a sum.
---@param source Form
---@param node Node
---@return Node?
local function without_zero(source, node)
  local total, zero = table.unpack(node.op == "add" and node.args or {})
  while zero and zero.op == "convert" do
    zero = zero.args[1]
  end
  local fold = zero and zero.op == "constant" and zero.attr == 0 and source.fold_of[total]
  return fold and fold.name == "sum" and total or nil
end

---@param scope Copying
---@param given Given
---@param rate integer what varies with none of this is left to `outer`
---@param outer fun(node: Node): Node
---@return fun(node: Node): Node
function copier(scope, given, rate, outer)
  local source = assert(scope.source)
  local inner ---@type fun(node: Node): Node
  inner = Graph.rewriter(function(node)
    local known = given[node]
    if type(known) == "function" then return known(inner) end
    if known or node.rate & rate == 0 then return known or outer(node) end
    local same = node.op == "taped" and node.args[1]
      or (scope.replacements or {})[node]
      or without_zero(source, node)
    if same then return inner(same) end
    if source.access_of[node] then return copy_access(scope, source.access_of[node], inner) end
    return source.fold_of[node] and copy_fold(scope, source.fold_of[node], inner)
  end)
  return inner
end

--- The function that copies nodes.
---@param scope Copying
---@param given Given
---@return fun(node: Node): Node
function copy.nodes(scope, given)
  return copier(scope, given, ~Graph.rate.CALL, function(node) return node end)
end

--- The same for another form, whose loops are at some subscripts.
---@param scope Copying
---@param source Form
---@param subscripts Subscript[]
---@return fun(node: Node): Node
function copy.inline(scope, source, subscripts)
  local given = {}
  local own =
    { form = scope.form, source = source, read = scope.read, open = scope.open, groups = {} }
  for i, loop in ipairs(source.loops) do
    own.groups[loop] = subscripts[i].loop
    if loop.index then given[loop.index] = subscripts[i].index end
  end
  return copy.nodes(own, given)
end

--- A form of its own, for one node.
---@param source Form
---@param coordinates Coordinate[]
---@param root Node
---@param options { replacements: table<Node, Node>?, read: Reader? }?
---@return Form
function copy.extract(source, coordinates, root, options)
  local form, given = Form.beside(source), {}
  local scope = { form = form, source = source, groups = {}, open = 0 }
  setmetatable(scope, { __index = options })
  for _, from in ipairs(coordinates) do
    local loop = form:new_loop("loops", { extent = Form.length(from), group = from.group })
    loop.origin, scope.groups[from] = from.origin, loop
    if from.index then given[from.index] = from.least and loop.index + from.least or loop.index end
  end
  form.result = copy.nodes(scope, given)(root)
  form.results = { form.result }
  return form
end

return copy
