-- One step of a recurrence as passes along a row of the state. Folds of equal depth share a pass,
-- and the last pass also writes the row, and whatever else has an element for each of the row's.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

--- What a leaf of a program stands for. It has one of these.
---@class StepLeaf
---@field track Track?
---@field word integer? a value that is the same for the whole call, from 0
---@field is_previous boolean? the state before the step
---@field is_adjoint boolean? the gradient of the state after it

---@class StepWrite
---@field track Track
---@field value Node

---@class RowPass
---@field folds WindowFold[]
---@field writes StepWrite[]
---@field carried Node? the new element of the row that is carried

---@class StepProgram
---@field passes RowPass[]
---@field writes StepWrite[] for each lane, after the passes
---@field roots Node[] all that it computes

--- All that one kernel of a recurrence runs.
---@class StepPrograms
---@field recurrence Recurrence
---@field leaves table<Node, StepLeaf>
---@field calls table<Node, boolean> the results of the library's functions of an element
---@field words Node[]
---@field forward StepProgram without its outputs, if the op is a backward one
---@field backward StepProgram?

local program = {}

--- The type that kernels take an operand's elements in.
---@param dtype Type
---@return Type
function program.held(dtype)
  return dtype == types.named.bool and types.named.u8 or dtype.compute
end

--- Whether a loop steps through one of an operand's axes.
---@param track Track
---@param loop Loop
---@return boolean
function program.runs_along(track, loop) return Form.rate_of(track.loops) & loop.rate ~= 0 end

--- The leaf for a value that the planner works out. A mask is passed as an integer.
---@param all StepPrograms
---@param node Node
---@return Node
local function word_for(all, node)
  local t, number = node.type.is_mask and types.named.u32 or node.type, #all.words
  if number == constants.WICK_MAX_WORDS then
    diagnostic.fail(("a step has at most %d values made of sizes and parameters"):format(number))
  end
  local leaf = node.graph:node("operand", t, {}, "word " .. number, Graph.rate.CALL)
  all.words[number + 1], all.leaves[leaf] = P.convert(node, t), { word = number }
  return P.convert(leaf, node.type)
end

--- An access as kernels have it. An input that is left out is read as zeros, and then replaced.
---@param all StepPrograms
---@param form Form
---@param access Access
---@param rewrite fun(node: Node): Node
---@return Node
local function element_of(all, form, access, rewrite)
  local x, node = access.operand, access.node
  local leaf = form.graph:node("operand", program.held(x.dtype), {}, "held " .. x.name, node.rate)
  leaf.name, all.leaves[leaf] = x.name, { track = all.recurrence.tracks[x.position] }
  local element = P.convert(leaf, x.dtype.compute)
  if not access.padding then return element end
  local is_given = P.ne(form:read(0) & 1 << x.position - 1, 0)
  local mask = rewrite(P.convert(is_given, types.mask(leaf.type.bits)))
  return P.select(mask, element, rewrite(P.convert(access.padding, x.dtype.compute)))
end

--- Whether a node is a part of a fold's own function.
---@param form Form
---@param root Node
---@return boolean
local function has_carry(form, root)
  for _, node in ipairs(Graph.order { root }) do
    if node.op == "carry" and not form.fold_of[node] then return true end
  end
  return false
end

--- A function that gives a traced node in terms of a program's leaves.
---@param all StepPrograms
---@param form Form
---@return fun(node: Node): Node
local function rewriter(all, form)
  local rewrite
  rewrite = Graph.rewriter(function(node)
    local widened = node.op == "convert" and form.access_of[node.args[1]]
    local access = form.access_of[node] or widened
    if access then return P.convert(element_of(all, form, access, rewrite), node.type) end
    if node.rate == Graph.rate.CALL and not node.type.is_storage then return word_for(all, node) end
    if node.op ~= "call" then return nil end
    all.calls[rewrite(node.args[1])] = node.rate & Form.WINDOW ~= 0 and not has_carry(form, node)
    return rewrite(node.args[1])
  end)
  return rewrite
end

--- Puts the folds that a node needs in their passes, and gives how many it must wait for.
---@param form Form
---@param made StepProgram
---@param rewrite fun(node: Node): Node
---@return fun(node: Node): integer
local function scheduler(form, made, rewrite)
  local depths = {}
  local function depth_of(node)
    if depths[node] then return depths[node] end
    local fold, depth = form.fold_of[node], 0
    for _, arg in ipairs(node.args) do
      depth = math.max(depth, depth_of(arg))
    end
    if fold then
      local own = { identity = rewrite(fold.identity), step = rewrite(fold.step) }
      depth = depth_of(own.step) + 1
      made.passes[depth] = made.passes[depth] or { folds = {}, writes = {} }
      table.insert(made.passes[depth].folds, setmetatable(own, { __index = fold }))
      made.roots = Form.joined(made.roots, { own.identity, own.step })
    end
    depths[node] = depth
    return depth
  end
  return depth_of
end

---@param all StepPrograms
---@param form Form
---@param rewrite fun(node: Node): Node
---@param carried Node
---@param tracks Track[] those that it writes
---@return StepProgram
local function schedule(all, form, rewrite, carried, tracks)
  local made, in_row = { passes = {}, writes = {}, roots = { rewrite(carried) } }, {}
  local depth_of = scheduler(form, made, rewrite)
  local last = depth_of(rewrite(carried)) + 1
  for _, track in ipairs(tracks) do
    local value = rewrite(P.convert(assert(track.value), program.held(track.operand.dtype)))
    local depth, is_in_row = depth_of(value), program.runs_along(track, all.recurrence.row)
    last = math.max(last, is_in_row and depth + 1 or depth)
    table.insert(is_in_row and in_row or made.writes, { track = track, value = value })
    table.insert(made.roots, value)
  end
  local folds = made.passes[last] and made.passes[last].folds or {}
  made.passes[last] = { folds = folds, writes = in_row, carried = rewrite(carried) }
  return made
end

--- The track of the output that is carried: the last state, or the gradient of the first.
---@param r Recurrence
---@return Track
function program.carried(r)
  for _, track in ipairs(r.tracks) do
    if track.source == r.state then return track end
  end
  return r.tracks[#r.tracks]
end

---@param form Form
---@return StepPrograms
function program.of(form)
  local r, written = assert(form.recurrence), {}
  local all = { recurrence = r, words = {}, calls = {} }
  all.leaves = { [r.previous] = { is_previous = true } }
  local rewrite, carried = rewriter(all, form), program.carried(r)
  for _, track in ipairs(r.tracks) do
    written[#written + 1] = track.value and track ~= carried and track or nil
  end
  all.forward = schedule(all, form, rewrite, r.next, r.adjoint and {} or written)
  if r.adjoint then
    all.leaves[r.adjoint] = { is_adjoint = true }
    all.backward = schedule(all, form, rewrite, assert(carried.value), written)
  end
  return all
end

return program
