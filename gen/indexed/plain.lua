-- An indexed op's plain definition, for `wick check`: one form, in which every tensor that the op
-- works out is inlined wherever it is read, however slow that would be to run.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local copy = require "indexed.copy"
local rows = require "ir.rows"
local types = require "ir.types"

local i64 = types.named.i64

---@class Plain
---@field form Form
---@field roots Node[] each output; and then what a backward op differentiates
---@field loops Loop[][] of each root
---@field members table<Node, { fold: Fold, window: Loop[], part: integer }> of rows' folds
---@field places table<Node, { loop: Loop, group: Group }> where a group's loop is, in another group

---@param subscripts Subscript[]
---@param count integer
---@param last Node
---@return Subscript[]
local function ending_with(subscripts, count, last)
  local own = { table.unpack(subscripts, 1, count - 1) }
  own[count] = { index = last }
  return own
end

--- A node of a row op's graph at one column, with each fold of the row as one of a window.
---@param plain Plain
---@param scope Copying
---@param source Form
---@param subscripts Subscript[]
---@return fun(node: Node): Node
local function row_copier(plain, scope, source, subscripts)
  local count, graph = #source.loops, source.graph
  local length, column = source.loops[count], (subscripts[count] or {}).index
  local element = column and copy.inline(scope, source, subscripts)
  local own
  own = Graph.rewriter(function(node)
    if node.op == "operand" then return assert(element)(source.results[node.attr]) end
    if node.op == "column" then return column end
    if node.op == "param" and node.attr == rows.length_positions[node.type.name] then
      return P.convert(length.extent, node.type)
    end
    if node.op ~= "member" then return nil end
    local fold, rate, key = rows.unpack(node.args[1]), Form.DATA, { node.args[1].id }
    local inside, window = copy.open(scope, { length }, {})
    local way = rows.way_of(node.args[1])
    local function turned(index) return way.is_reversed and length.extent - 1 - index or index end
    local at = ending_with(subscripts, count, turned(window[1].index))
    local term = row_copier(plain, inside, source, at)
    for i, each in ipairs(fold.terms) do
      fold.terms[i], fold.combined[i] = term(each), own(fold.combined[i])
      if node.args[1].op == "row_scan" then
        local counts = (way.is_exclusive and P.lt or P.le)(window[1].index, turned(column))
        fold.terms[i] = P.select(counts, fold.terms[i], fold.identities[i])
      end
      rate, key[i + 1] = rate | fold.terms[i].rate & ~window[1].rate, fold.terms[i].id
    end
    local member = graph:node(
      "carry",
      node.type,
      {},
      ("member %d of %s"):format(node.attr, table.concat(key, " ")),
      rate
    )
    plain.members[member] = { fold = fold, window = window, part = node.attr }
    return member
  end)
  return own
end

---@param plain Plain
---@param loop Loop
---@param group Group
---@return Node
local function place(plain, loop, group)
  local node =
    plain.form.graph:node("index", i64, {}, ("%d in %d"):format(loop.rate, group.id), loop.rate)
  plain.places[node] = { loop = loop, group = group }
  return node
end

--- The sum of a contribution over those of its points that add to one element.
---@param plain Plain
---@param scope Copying
---@param c Contribution
---@param at Subscript[]
---@return Node
local function gathered(plain, scope, c, at)
  local own =
    { form = scope.form, source = c.form, read = scope.read, open = scope.open, groups = {} }
  local given, free, bounds, settled, slots = {}, {}, {}, {}, assert(c.access.operand.slots)
  for _, loop in ipairs(c.loops) do
    local found
    for i, subscript in ipairs(c.access.subscripts) do
      local is_whole = subscript.loop == loop
        and loop.group == slots[i].group
        and loop.group == at[i].loop.group
      found = found or (is_whole or loop.index and subscript.index == loop.index) and i
    end
    if found and loop.index then
      given[loop.index], bounds[#bounds + 1] = at[found].index, P.lt(at[found].index, loop.extent)
    end
    own.groups[loop], free[#free + 1], settled[found or 0] =
      found and at[found].loop, not found and loop or nil, true
  end
  local window
  if free[1] then
    own, window = copy.open(own, free, given)
  end
  local inner = copy.nodes(own, given)
  local term = inner(c.value)
  for i, subscript in ipairs(c.access.subscripts) do
    local group = slots[i].group
    if not settled[i] then
      local here = group and place(plain, own.groups[subscript.loop], group)
        or inner(subscript.index)
      term = P.select(
        P.eq(here, group and place(plain, at[i].loop, group) or assert(at[i].index)),
        term,
        0
      )
    end
  end
  term = window and scope.form:sum(window, term) or term
  for _, is_inside in ipairs(bounds) do
    term = P.select(is_inside, term, 0)
  end
  return term
end

--- A tensor's element, in the type that it is computed in.
---@param plain Plain
---@param scope Copying
---@param x Shaped
---@param at Subscript[]
---@return Node
local function element_of(plain, scope, x, at)
  if x.form.rows then return row_copier(plain, scope, x.form, at)(x.form.rows) end
  if not x.contributions then return copy.inline(scope, x.form, at)(x.form.result) end
  local total = P.constant(x.form.graph, x.dtype.compute, 0)
  for i, c in ipairs(x.contributions) do
    local term = gathered(plain, scope, c, at)
    total = i > 1 and total + term or term
  end
  return P.convert(total, x.dtype)
end

--- A padded access to a tensor, given what it is within range.
---@param access table
---@param value Node
---@return Node
local function padded(access, value)
  local t = value.type
  local chosen = P.convert(value, t.compute)
  for i, subscript in ipairs(access.subscripts) do
    local padding = P.convert(access.padding, t.compute)
    chosen = subscript.index and P.select(Form.is_inside(access, i), chosen, padding) or chosen
  end
  return t == t.compute and chosen or value.graph:node("convert", t, { chosen })
end

---@param whole Form
---@return Plain
return function(whole)
  local plain = { form = Form.beside(whole), roots = {}, loops = {}, members = {}, places = {} }
  local form = plain.form
  form.is_plain = true
  local function read(scope, access)
    if not access.operand.form then return nil end
    local value = element_of(plain, scope, access.operand, access.subscripts)
    return access.padding and padded(access, value) or value
  end
  local function add_root(source, root)
    form.loops = Form.beside(whole, source.loops).loops
    local inner = copy.inline({ form = form, open = 0, read = read }, source, Form.at(form.loops))
    plain.loops[#plain.roots + 1], plain.roots[#plain.roots + 1] = form.loops, inner(root)
    return inner
  end
  for _, result in ipairs(whole.results) do
    local inner = add_root(whole, result)
    if whole.updated then form.destination = form.access_of[inner(whole.destination.node)] end
  end
  for _, tensors in ipairs { whole.outputs or {}, whole.differentiated } do
    for _, x in ipairs(tensors) do
      local source = Form.beside(whole, x.slots)
      add_root(source, source:read_at(x, Form.at(source.loops)).node)
    end
  end
  return plain
end
