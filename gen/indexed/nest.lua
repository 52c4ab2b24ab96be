-- Divides an indexed op's work three ways. The planner steps through subscripts that are bare loop
-- counters. Scalar code works out the others. Vector code gets what is left: arithmetic on loads.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local clip_window = require "indexed.window"
local types = require "ir.types"

local CALL, i64 = Graph.rate.CALL, types.named.i64

---@class NestAccess: Access one that the result needs, and how it is reached
---@field number integer from 0, as in C; the destination is first
---@field type Type what it is loaded as
---@field padding Node?
---@field loops table<integer, Loop> by slot, where the planner does the stepping
---@field indices table<integer, Node> by slot, for the others
---@field is_index boolean? another's subscript needs it

---@class Load what vector code reads: an access, or a value that depends on no element
---@field access NestAccess?
---@field node Node what scalar code computes for it, if it is not an access
---@field leaf Node what stands for it in the body
---@field is_in_window boolean
---@field is_tabulated boolean scalar code makes it vary with the loop `along`
---@field slot integer? the one whose subscript does so, if only one does
---@field is_counted boolean? that subscript is the loop's own counter, of an access that is padded
---@field can_splat boolean the body tests whether it is one element for the whole row

---@class Formula the result, and the folds that it needs
---@field result Node
---@field folds WindowFold[]

---@class Nest
---@field form Form
---@field accesses NestAccess[]
---@field access_of table<Node, NestAccess>
---@field scalar Formula
---@field vector Formula over the loads
---@field window Span[]
---@field loads Load[] those outside the window first
---@field counted integer the rates of the loops whose counters scalar code reads
---@field along Loop? the last loop that scalar code depends on, if that part can be tabulated
---@field overwritten Shaped? the input that the output may be
---@field is_copy boolean the result is one access, bit for bit
---@field sliding Load? a tabulated one that stays in its row along the window's last loop
---@field is_separable boolean the window may be folded down its columns first, and then across
---@field placing_accesses integer the destination, and those that its subscripts need
---@field placing_loops integer the rates of the loops whose counters they read

local nest = {}

--- The result and the folds that it needs, each put through a function.
---@param formula Formula
---@param change fun(node: Node): Node
---@return Formula
function nest.transform(formula, change)
  local changed, is_needed = { folds = {}, result = change(formula.result) }, {}
  for _, node in ipairs(Graph.order { changed.result }) do
    is_needed[node] = true
  end
  for _, fold in ipairs(formula.folds) do
    if is_needed[fold.total] then
      local own = { identity = change(fold.identity), step = change(fold.step) }
      table.insert(changed.folds, setmetatable(own, { __index = fold }))
    end
  end
  return changed
end

---@param formula Formula
---@return Node[]
function nest.roots(formula)
  local roots = { formula.result }
  for _, fold in ipairs(formula.folds) do
    table.move({ fold.identity, fold.step }, 1, 2, #roots + 1, roots)
  end
  return roots
end

--- The loop that a subscript is the bare counter of, if a plan can tell that it stays in range.
---@param form Form
---@param access Access
---@param slot integer
---@return Loop?
function nest.stepping_loop(form, access, slot)
  local subscript, extent = access.subscripts[slot], access.operand.slots[slot].extent
  local index = Form.unstretched(subscript.index, extent)
  for _, loop in ipairs(index and form.loops or {}) do
    if loop.index == index and (not access.padding or loop.extent == extent) then
      return loop
    end
  end
  return subscript.loop
end

--- Adds the accesses that some nodes need, and those that their subscripts need.
---@param self Nest
---@param roots Node[]
---@param simplify fun(node: Node): Node
---@param is_index boolean?
local function add_accesses(self, roots, simplify, is_index)
  for _, node in ipairs(Graph.order(roots)) do
    local access = self.form.access_of[node]
    if node.op == "index" then self.counted = self.counted | node.rate end
    if access and not self.access_of[node] then
      local needed = { number = #self.accesses, type = node.type, loops = {}, indices = {} }
      setmetatable(needed, { __index = access })
      self.accesses[#self.accesses + 1], self.access_of[node] = needed, needed
      needed.padding = access.padding and simplify(access.padding)
      for slot, subscript in ipairs(access.subscripts) do
        needed.loops[slot] = nest.stepping_loop(self.form, access, slot)
        needed.indices[slot] = not needed.loops[slot] and simplify(subscript.index) or nil
        add_accesses(self, { needed.indices[slot] }, simplify, true)
      end
    end
    if access and is_index then self.access_of[node].is_index = true end
  end
end

--- Moves bits as unsigned integers, so that dtypes of one size share their code.
---@param self Nest
local function move_as_bits(self)
  local access = self.access_of[self.scalar.result]
  self.is_copy = access ~= nil and not access.is_index and access.number > 0
  if not self.is_copy then return end
  local node, bits = access.node, types.integer(access.type.bits)
  self.scalar.result = node.graph:node("operand", bits, {}, node.attr, node.rate)
  self.scalar.result.name, self.access_of[self.scalar.result] = node.name, access
  access.type, self.accesses[1].type = bits, bits
  access.padding = access.padding and P.bitcast(access.padding, bits)
end

---@param self Nest
---@return Loop?
local function find_along(self)
  local rates, driving, along = {}, self.counted, nil
  for _, access in ipairs(self.accesses) do
    for _, index in pairs(access.indices) do
      rates[#rates + 1], driving = index.rate & Form.LOOPS, driving | index.rate
    end
  end
  for _, loop in ipairs(self.form.loops) do
    along = loop.index and driving & loop.rate ~= 0 and loop or along
  end
  for _, rate in ipairs(along and rates or {}) do
    if rate & along.rate ~= 0 and rate ~= along.rate then return nil end
  end
  return along
end

--- Cuts the formula at its accesses, and at the largest parts that need none.
---@param self Nest
---@param must_split fun(node: Node): boolean whether such a part is cut further
---@return Formula, Load[] those outside the window first
function nest.cut(self, must_split)
  local lists = { [false] = {}, [true] = {} }
  local function cut(node)
    local access = self.access_of[node]
    if not access and (node.rate == 0 or node.rate & Form.DATA ~= 0 or must_split(node)) then
      return nil
    end
    local loaded = node.type.is_mask and P.convert(node, types.integer(node.type.bits)) or node
    local leaf =
      node.graph:node("operand", loaded.type, {}, "load " .. node.id, node.rate | Form.DATA)
    local is_in_window = node.rate & Form.WINDOW ~= 0
    table.insert(
      lists[is_in_window],
      { access = access, node = loaded, leaf = leaf, is_in_window = is_in_window }
    )
    return node.type.is_mask and P.ne(leaf, 0) or leaf
  end
  local formula = nest.transform(self.scalar, Graph.rewriter(cut))
  return formula, table.move(lists[true], 1, #lists[true], #lists[false] + 1, lists[false])
end

--- A part that varies both along `along` and with another loop is cut further, so that each load
--- can be tabulated.
---@param self Nest
local function cut_loads(self)
  local along = self.along and self.along.rate or 0
  self.vector, self.loads = nest.cut(self, function(node)
    local loops = node.rate & Form.LOOPS
    return loops & along ~= 0 and loops ~= along
  end)
end

--- An op that reads one operand seldom has it constant along a row, so is spared the test for that.
---@param self Nest
local function classify_loads(self)
  local along, operands, count = self.along and self.along.rate or 0, {}, 0
  for _, load in ipairs(self.loads) do
    local slots, access = {}, load.access
    for slot, index in pairs(access and access.indices or {}) do
      slots[#slots + 1] = index.rate & along ~= 0 and slot or nil
    end
    load.slot = #slots == 1 and slots[1] or nil
    load.is_counted = access and load.slot and access.indices[load.slot] == self.along.index
    load.is_tabulated = #slots > 0 or not access and load.node.rate & along ~= 0
    if access and not operands[access.operand] then
      operands[access.operand], count = true, count + 1
    end
  end
  for _, load in ipairs(self.loads) do
    load.can_splat = not load.access or count > 1
  end
end

---@param self Nest
---@return Load?
local function find_sliding(self)
  for _, load in ipairs(self.loads) do
    local stays, last = load.is_in_window and load.slot ~= nil, self.window[#self.window]
    for slot, index in pairs(stays and load.access.indices or {}) do
      stays = stays and (slot == load.slot or index.rate & last.index.rate == 0)
    end
    if stays then return load end
  end
end

--- Whether the result is just the greatest or least element in a window, whose last loop moves
--- along a row and whose others choose the row. Such a fold can be applied to its own results.
---@param self Nest
---@return boolean
local function is_separable(self)
  local fold, load, last = self.scalar.folds[1], self.sliding, self.window[#self.window]
  if not (fold and load and #self.loads == 1 and #self.window > 1) then return false end
  local access = load.access --[[@as NestAccess]]
  local element = access.node
  return (fold.name == "max" or fold.name == "min")
    and access.indices[load.slot].rate & Form.WINDOW & ~last.index.rate == 0
    and fold.term == P.convert(element, element.type.compute)
    and self.form.result == P.convert(Form.result_of(fold), element.type)
end

---@param form Form
---@return Nest
function nest.of(form)
  local self = { form = form, accesses = {}, access_of = {}, counted = 0 }
  local simplify = Graph.rewriter(function(node) -- the shape rule works these out once
    return node.type == i64 and node.rate == CALL and form:read(form:value(node)) or nil
  end)
  self.scalar = nest.transform(form --[[@as Formula]], simplify)
  add_accesses(self, { form.destination.node }, simplify)
  self.placing_accesses, self.placing_loops = #self.accesses, self.counted
  add_accesses(self, nest.roots(self.scalar), simplify)
  self.window = clip_window(self, simplify)
  move_as_bits(self)
  self.along = find_along(self)
  cut_loads(self)
  classify_loads(self)
  self.sliding = find_sliding(self)
  self.is_separable = is_separable(self)
  Form.limit("accesses", #self.accesses, "accesses, counting its output")
  Form.limit("loads", #self.loads, "accesses and values made from indices")
  return self
end

return nest
