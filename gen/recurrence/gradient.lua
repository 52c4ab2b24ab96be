-- Reverse differentiation of one step of a recurrence: from the gradients of its outputs and of the
-- next state, to those of the previous state and of what it reads.
--
-- A step alternates between values for a lane and values for each element of its row, with a fold
-- from each level of the second to the next of the first. The levels are reversed one at a time, so
-- what the elements add to a lane's value is summed once, before it goes further.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Tape = require "gradient.tape"
local diagnostic = require "language.diagnostic"
local reverse = require "gradient.reverse"

---@class StepFlow
---@field form Form
---@field tape Tape
---@field who string
---@field folds table<Node, WindowFold> by their results
---@field own table<Node, Node> the gradient of each node, so far
---@field spread table<Node, Node> of a lane's value: what each element adds to that

---@param node Node
---@return boolean
local function is_per_element(node) return node.rate & Form.WINDOW ~= 0 end

--- The floats that some roots are made from, and the level of each.
---@param f StepFlow
---@param roots Node[]
---@return Node[], table<Node, integer>
local function find_levels(f, roots)
  local nodes, levels = {}, {}
  local function visit(node)
    if levels[node] then return levels[node] end
    local fold = f.folds[node]
    local level = fold and (visit(fold.term) | 1) + 1 or 0
    for _, arg in ipairs(fold and {} or node.args) do
      level = math.max(level, visit(arg))
    end
    levels[node] = level | (is_per_element(node) and 1 or 0)
    nodes[#nodes + 1] = node.type.is_float and node.rate > Graph.rate.CALL and node or nil
    return levels[node]
  end
  for _, root in ipairs(roots) do
    visit(root)
  end
  return nodes, levels
end

---@param f StepFlow
---@param node Node
---@param share Node
---@param by_element boolean each element of the row adds its own
local function credit(f, node, share, by_element)
  if share.op == "constant" and share.attr == 0 then return end
  local totals = by_element and not is_per_element(node) and f.spread or f.own
  totals[node] = totals[node] and totals[node] + share or share
end

--- A node's whole gradient, once all that use it have had their turn.
---@param f StepFlow
---@param node Node
---@return Node?
local function gradient_of(f, node)
  if f.spread[node] then credit(f, node, f.form:sum(f.form.windows[1], f.spread[node]), false) end
  f.spread[node] = nil
  return f.own[node]
end

--- Equal terms share the gradient of their greatest or least.
---@param f StepFlow
---@param fold WindowFold
---@param share Node
local function flow_into_fold(f, fold, share)
  if fold.name == "fold" then
    local hint = "use sum_over, max_over or min_over"
    diagnostic.fail(f.who .. ": fold_over has no derivative", hint, fold.place)
  elseif fold.name ~= "sum" then
    local wins = P.eq(fold.term, Form.result_of(fold)) | P.ne(fold.term, fold.term)
    share = P.select(wins, share / f.form:sum(fold.window, P.convert(wins, share.type)), 0)
  end
  credit(f, fold.term, share, true)
end

---@param f StepFlow
---@param nodes Node[]
---@param levels table<Node, integer>
---@param level integer
local function reverse_level(f, nodes, levels, level)
  local roots, seeds, ends = {}, {}, {}
  for _, node in ipairs(nodes) do
    local is_leaf = #node.args == 0 or f.folds[node]
    if levels[node] < level or levels[node] == level and is_leaf then
      ends[#ends + 1] = node
    elseif levels[node] == level and gradient_of(f, node) then
      roots[#roots + 1], seeds[#roots + 1] = node, f.own[node]
    end
  end
  for i, share in ipairs(reverse(f.tape, f.who, roots, seeds, ends, true)) do
    credit(f, ends[i], share, level % 2 == 1)
  end
  for _, node in ipairs(ends) do
    local share = f.folds[node] and levels[node] == level and gradient_of(f, node)
    if share then flow_into_fold(f, f.folds[node], share) end
  end
end

--- A function that takes the tape out of a graph, and fuses the products in the sums of gradients.
---@param last_forward integer the id of the last node of the step itself, which keeps its roundings
---@return fun(node: Node): Node
local function finisher(last_forward)
  local fuse
  fuse = Graph.rewriter(function(node)
    if node.id <= last_forward then return node end
    if node.op ~= "add" then return nil end
    local a, b = fuse(node.args[1]), fuse(node.args[2])
    return a.op == "mul" and Form.sum_step(a, b) or Form.sum_step(b, a)
  end)
  return function(node) return Tape.strip({ fuse(node) })[1] end
end

--- Makes the first inputs the gradients of the results, and gives each result's node and seed.
---@param form Form
---@param r Recurrence
---@return Node[] roots, Node[] seeds
local function read_gradients(form, r)
  local roots, seeds = {}, {}
  local function add(root, loops)
    local x = form.operands[#roots + 1]
    x.slots, x.is_gradient = loops, true
    roots[x.position] = root
    seeds[x.position] = P.convert(form:read_at(x, Form.at(loops)).node, x.dtype.compute)
  end
  for _, output in ipairs(r.outputs) do
    if output.dtype.is_float then add(output.node, form.loops) end
  end
  add(r.next, r.state_loops)
  r.adjoint = form.graph:node("operand", r.next.type, {}, "next gradient", r.previous.rate)
  seeds[#seeds] = r.adjoint
  return roots, seeds
end

--- The tracks of the gradients of some inputs. That of the first state is the one that is carried.
---@param tape Tape
---@param who string
---@param form Form
---@param inputs Shaped[]
---@return Track[]
return function(tape, who, form, inputs)
  local r, tracks = assert(form.recurrence), {}
  local f = { form = form, tape = tape, who = who, folds = {}, own = {}, spread = {} }
  for _, fold in ipairs(form.folds) do
    f.folds[Form.result_of(fold)] = fold
  end
  local finish, roots, seeds = finisher(form.graph.size), read_gradients(form, r)
  local nodes, levels = find_levels(f, roots)
  local top = 0
  for i, root in ipairs(roots) do
    credit(f, root, seeds[i], i == #roots)
    top = math.max(top, levels[root] | 1)
  end
  for level = top, 0, -1 do
    reverse_level(f, nodes, levels, level)
  end
  for i, x in ipairs(inputs) do
    local leaf = r.previous
    for _, access in ipairs(x ~= r.state and form.accesses or {}) do
      leaf = access.operand == x and access.node or leaf
    end
    local value = gradient_of(f, leaf) or P.constant(form.graph, x.dtype.compute, 0)
    local gradient = { dtype = x.dtype, slots = x.slots }
    tracks[i] = { operand = gradient, value = finish(value), source = x }
  end
  r.next = finish(r.next)
  for _, fold in ipairs(form.folds) do
    fold.term, fold.step = finish(fold.term), finish(fold.step)
  end
  return tracks
end
