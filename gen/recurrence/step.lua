-- Writes the code of a step, for any machine. A CPU runs several vectors of lanes side by side, and
-- each is a copy of the step's graph. Whatever is the same for all lanes is then one node.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local lower = require "lower.lower"

--- How a target reaches its operands. `is_ahead` asks for what the following step reads.
---@class StepMachine
---@field copies integer
---@field read fun(leaf: StepLeaf, t: Type, copy: integer, is_ahead: boolean?): Node
---@field write fun(track: Track, values: Node[]) given each copy's
---@field carry fun(value: Node, copy: integer) stores an element of the row
---@field along_row fun(body: fun())
---@field join (fun(fold: WindowFold, total: Variable))? if several threads share a row

--- Each fold's running total, for each copy.
---@alias FoldTotals table<WindowFold, Variable[]>

---@class StepWriter
---@field r Routine
---@field machine StepMachine
---@field leaves table<Node, StepLeaf>
---@field calls table<Node, boolean>
---@field known table<Node, Node>[] for each copy, the totals of the folds that have ended
---@field lowered table<Node, Node>
local Step = {}
Step.__index = Step

---@param r Routine
---@param machine StepMachine
---@param programs StepPrograms
---@return StepWriter
function Step.new(r, machine, programs)
  local self = { r = r, machine = machine, leaves = programs.leaves, known = {}, lowered = {} }
  self.calls = programs.calls
  for copy = 1, machine.copies do
    self.known[copy] = {}
  end
  return setmetatable(self, Step)
end

--- A function that gives one copy of a program's node, as the routine's own.
---@param copy integer
---@param is_ahead boolean?
---@return fun(node: Node): Node
---@return table<Node, Node> what it has made; leaves may be given there
function Step:copier(copy, is_ahead)
  local made = setmetatable({}, { __index = self.known[copy] })
  local function own(node)
    if not made[node] and self.leaves[node] then
      made[node] = self.machine.read(self.leaves[node], node.type, copy, is_ahead)
    elseif not made[node] then
      local args = {}
      for i, arg in ipairs(node.args) do
        args[i] = own(arg)
      end
      made[node] = self.r.graph:node(node.op, node.type, args, node.attr)
    end
    made[node].name = made[node].name or node.name
    return made[node]
  end
  return function(node) return own(self:lower(node)) end, made
end

---@param node Node
---@return Node
function Step:lower(node) return lower(self.r.target, { node }, self.lowered)[1] end

--- Works out all that some nodes need and that is the same along the row.
---@param roots Node[]
---@param is_ahead boolean?
function Step:hoist(roots, is_ahead)
  local needed = Graph.hot(lower(self.r.target, roots, self.lowered))
  for copy = 1, self.machine.copies do
    local own = self:copier(copy, is_ahead)
    for _, node in ipairs(needed) do
      if node.rate & Form.WINDOW == 0 then self.r:value(own(node)) end
    end
  end
end

--- Works out the library's functions among some nodes, each operation for every copy in turn. Their
--- chains are too long for a CPU to overlap them by itself.
---@param roots Node[]
function Step:interleave(roots)
  local calls, copiers = {}, {}
  for _, node in ipairs(Graph.hot(roots)) do
    calls[#calls + 1] = self.calls[node] and self:lower(node) or nil
  end
  for copy = 1, self.machine.copies do
    copiers[copy] = self:copier(copy)
  end
  for _, node in ipairs(Graph.hot(calls)) do
    for _, own in ipairs(node.args[1] and copiers or {}) do
      self.r:value(own(node))
    end
  end
end

--- Declares the totals of some folds.
---@param folds WindowFold[]
---@return FoldTotals
function Step:begin(folds)
  local totals = {}
  for _, fold in ipairs(folds) do
    totals[fold] = {}
    for copy = 1, self.machine.copies do
      totals[fold][copy] = self.r:variable(fold.name, self:copier(copy)(fold.identity))
    end
  end
  return totals
end

--- Lets what follows use the totals of some folds.
---@param folds WindowFold[]
---@param totals FoldTotals
function Step:adopt(folds, totals)
  for _, fold in ipairs(folds) do
    for copy, total in ipairs(totals[fold]) do
      self.known[copy][fold.total] = self.r:get(total)
    end
  end
end

---@param folds WindowFold[]
---@param to FoldTotals
---@param from FoldTotals
function Step:assign(folds, to, from)
  for _, fold in ipairs(folds) do
    for copy, total in ipairs(to[fold]) do
      self.r:set(total, self.r:get(from[fold][copy]))
    end
  end
end

--- Takes one element into some folds.
---@param folds WindowFold[]
---@param totals FoldTotals
---@param copy integer
---@param previous Node? the element for the following step, whose folds these then are
function Step:take(folds, totals, copy, previous)
  local own, made = self:copier(copy, previous ~= nil)
  for node, leaf in pairs(previous and self.leaves or {}) do
    made[node] = leaf.is_previous and previous or nil
  end
  for _, fold in ipairs(folds) do
    made[fold.carry] = self.r:get(totals[fold][copy])
    self.r:set(totals[fold][copy], own(fold.step))
  end
end

---@param writes StepWrite[]
function Step:write(writes)
  for _, write in ipairs(writes) do
    local values = {}
    for copy = 1, self.machine.copies do
      values[copy] = self:copier(copy)(write.value)
    end
    self.machine.write(write.track, values)
  end
end

---@param pass table as much of a RowPass as it has
---@return Node[]
local function roots_of(pass)
  local roots = { pass.carried }
  for _, fold in ipairs(pass.folds) do
    roots[#roots + 1] = fold.step
  end
  for _, write in ipairs(pass.writes or {}) do
    roots[#roots + 1] = write.value
  end
  return roots
end

--- Runs a pass. One that writes the row may also take it into the next step's first folds.
---@param pass RowPass
---@param ahead WindowFold[]?
---@return FoldTotals own, FoldTotals of those
function Step:pass(pass, ahead)
  local machine, early = self.machine, ahead or {}
  self:hoist(roots_of(pass))
  self:hoist(roots_of { folds = early }, true)
  local totals, following = self:begin(pass.folds), self:begin(early)
  machine.along_row(function()
    self:interleave(roots_of(pass))
    self:write(pass.writes)
    for copy = 1, machine.copies do
      local carried = pass.carried and self:copier(copy)(pass.carried)
      self:take(pass.folds, totals, copy)
      if carried then machine.carry(carried, copy) end
      self:take(early, following, copy, carried)
    end
  end)
  for _, fold in ipairs(machine.join and pass.folds or {}) do
    machine.join(fold, totals[fold][1])
  end
  self:adopt(pass.folds, totals)
  return totals, following
end

--- Runs a whole step.
---@param program StepProgram
---@param first FoldTotals? those of its first pass, if that has been made
---@param goes_on boolean? it makes that pass for the following step, and leaves the totals there
function Step:run(program, first, goes_on)
  local passes, early, following = program.passes, program.passes[1].folds, {}
  if first then self:adopt(early, first) end
  for i = first and 2 or 1, #passes do
    following = select(2, self:pass(passes[i], goes_on and i == #passes and early or nil))
  end
  self:write(program.writes)
  if goes_on then self:assign(early, assert(first), following) end
end

return Step
