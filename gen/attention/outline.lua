-- What every device needs to know of a softmax that runs on tiles: its accesses, its bounds, and
-- its hook, which is the function that makes a score of a product.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local bounds = require "attention.bounds"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local invariants = require "indexed.invariants"
local roles = require "attention.roles"
local set = require "set"

local CALL, MOST_ACCESSES = Graph.rate.CALL, constants.WICK_ATTENTION_ACCESSES
local FIRST_OF_HOOK, MOST_CHOICES = constants.WICK_ATTENTION_HOOKS_OWN, constants.WICK_HOOK_CHOICES

--- An access as in a nest. The planner steps through its `loops`, and through its `column_slot`,
--- and scalar code works out its `indices`.
---@class AttentionAccess: NestAccess
---@field key_slot integer? along which the keys of a page lie, though its subscript is an index too
---@field page Node? how many keys a page has
---@field column_slot integer?

--- The hook for the calls that make some choices, such as to have a mask or not.
---@class Variant
---@field score Node
---@field test Node? what must hold for a score to be seen, as far as that needs no product

---@class Attention: Roles
---@field form Form
---@field has_lse boolean the op's last output is the log-sum-exp
---@field sum Node the leaf that stands for the product, times `scale`
---@field scale Node known at plan time
---@field first Node of the keys that a row may see
---@field last Node their end
---@field choices Node[] masks that are known at plan time, and are the bits of a variant's number
---@field variants Variant[]
---@field accesses table<integer, AttentionAccess> by number, as in attention_problem.h
---@field access_count integer
---@field access_of table<Node, AttentionAccess>
---@field invariants Invariants

local outline = {}

local divisions, logical = set "floor_div floor_mod exact_div", set "and or not"

--- Puts the leaf for the product in a score, and moves to the queries any scale that comes first.
---@param self Attention
---@param score Node
---@return Node
local function take_scale(self, score)
  local total, scaled = self.product.total, self.sum
  for _, node in ipairs(self.scales) do
    if node.rate <= CALL then
      self.scale = self.scale * node
    else
      scaled = scaled * node
    end
  end
  while scaled == self.sum do
    local users = {}
    for _, node in ipairs(Graph.order { score }) do
      for _, arg in ipairs(node.args) do
        users[#users + 1] = arg == total and node or nil
      end
    end
    local user = users[1]
    local by = #users == 1 and (user.op == "mul" or user.op == "div") and user.args[2]
    by = by == total and user.op == "mul" and user.args[1] or by
    if not by or by.rate > CALL then break end
    total, self.scale = user, P[user.op](self.scale, by)
  end
  return Graph.rewriter(function(node) return node == total and scaled or nil end)(score)
end

--- Whether a node needs the product.
---@param self Attention
---@param node Node
---@return boolean
function outline.needs_sum(self, node)
  for _, each in ipairs(Graph.order { node }) do
    if each == self.sum then return true end
  end
  return false
end

--- Whether a mask holds, if some choices settle that.
---@param mask Node
---@param chosen table<Node, boolean>
---@return boolean?
local function truth(mask, chosen)
  mask = bounds.bare(mask)
  if chosen[mask] ~= nil or not logical[mask.op] then return chosen[mask] end
  local a, b = truth(mask.args[1], chosen), truth(mask.args[#mask.args], chosen)
  if mask.op == "not" then return ({ [true] = false, [false] = true })[a] end
  local decisive = mask.op == "or"
  if a == decisive or b == decisive then return decisive end
  if a == b then return a end
  return nil
end

---@param self Attention
---@param number integer from 0
---@return Variant
local function variant_of(self, number)
  local chosen = {}
  local settle ---@type fun(node: Node): Node
  for bit, mask in ipairs(self.choices) do
    chosen[mask] = number >> bit - 1 & 1 == 1
  end
  settle = Graph.rewriter(function(node)
    local is_joined = node.type.is_mask and (node.op == "and" or node.op == "or")
    for i = 1, is_joined and 2 or node.op == "select" and 1 or 0 do
      local holds = truth(node.args[i], chosen)
      if is_joined and holds == (node.op == "and") then return settle(node.args[3 - i]) end
      if holds ~= nil then return settle(node.args[is_joined and i or holds and 2 or 3]) end
    end
    return nil
  end)
  local score, tests = settle(self.score), {}
  for _, mask in ipairs((bounds.peel(score))) do
    tests[#tests + 1] = not outline.needs_sum(self, mask) and mask or nil
  end
  return { score = score, test = bounds.all(tests) }
end

--- A call pays nothing for a side of a `where` that its parameters rule out.
---@param self Attention
local function find_variants(self)
  local is_known = {}
  local function consider(mask)
    while bounds.bare(mask).op == "not" do
      mask = bounds.bare(mask).args[1]
    end
    local is_new = mask.rate == CALL and #self.choices < MOST_CHOICES
    for _, node in ipairs(is_new and Graph.order { mask } or {}) do
      is_new = is_new and not is_known[node]
    end
    if is_new then
      self.choices[#self.choices + 1], is_known[bounds.bare(mask)] = bounds.bare(mask), true
    end
  end
  for _, node in ipairs(Graph.hot { self.score }) do
    local chooses = node.op == "select" or node.type.is_mask and logical[node.op]
    for _, arg in ipairs(chooses and node.rate & self.key.rate ~= 0 and node.args or {}) do
      if arg.type.is_mask then consider(arg) end
    end
  end
  for number = 1, 1 << #self.choices do
    self.variants[number] = variant_of(self, number - 1)
  end
end

--- A function that has divisors read from the values, so that dividing by them can be quick.
---@param form Form
---@return fun(node: Node): Node
local function divisor_placer(form)
  local place
  place = Graph.rewriter(function(node)
    local a, b = table.unpack(node.args)
    local is_quick = divisions[node.op] and node.rate > CALL and b.rate == CALL
    return is_quick and node.graph:node(node.op, node.type, { place(a), form:read(form:value(b)) })
      or nil
  end)
  return place
end

---@param self Attention
---@param access Access
---@param number integer
---@param place fun(node: Node): Node
local function add_access(self, access, number, place)
  local own = { number = number, type = access.node.type, loops = {}, indices = {} }
  own.key_slot, own.page = roles.page(self.form, access, self.key)
  own.column_slot = roles.slot_of(access, self.depth)
  for slot, subscript in ipairs(access.subscripts) do
    local size = access.operand.slots[slot].extent
    local index = Form.unstretched(subscript.index, size)
    local is_inside = not access.padding or index ~= subscript.index
    own.loops[slot] = subscript.loop
    for _, loop in ipairs(index and self.form.loops or {}) do
      if loop.index == index and (is_inside or loop.extent == size) then own.loops[slot] = loop end
    end
    if not own.loops[slot] and slot ~= own.column_slot then
      own.indices[slot] = place(subscript.index)
      self.form:value(assert(size))
    end
  end
  self.accesses[number] = setmetatable(own, { __index = access }) --[[@as AttentionAccess]]
  self.access_of[access.node] = self.accesses[number]
end

---@param self Attention
---@param place fun(node: Node): Node
local function find_accesses(self, place)
  local form = self.form
  for number, name in ipairs { "q", "k", self.value and "value" } do
    add_access(self, assert(roles.access(form, self, name)), number - 1, place)
  end
  self.access_count = FIRST_OF_HOOK
  for _, access in ipairs(form:needed_accesses()) do
    if not self.access_of[access.node] then
      add_access(self, access, self.access_count, place)
      self.access_count = self.access_count + 1
    end
  end
  if self.access_count > MOST_ACCESSES then
    local message = "a softmax reads at most %d elements beside its query, key and value"
    local place_of_fold = form.folds[#form.folds].place
    diagnostic.fail(message:format(MOST_ACCESSES - FIRST_OF_HOOK), nil, place_of_fold)
  end
end

--- Whether tiles of an access lie in its tensor at even steps.
---@param self Attention
---@param access AttentionAccess
---@return boolean
function outline.has_strides(self, access)
  local slot = access.page == self.key.extent and access.key_slot
  local is_inside = slot and (not access.padding or access.subscripts[slot].index ~= self.key.index)
  return is_inside and next(access.indices) == slot and not next(access.indices, slot) or false
end

--- What a GPU is told of the arithmetic on indices that it does for every key.
---@param self Attention
---@return Invariants
local function find_invariants(self)
  local roots = { self.accesses[1].node, self.accesses[2] and self.accesses[2].node }
  for _, variant in ipairs(self.variants) do
    roots[#roots + 1] = variant.score
  end
  local nest = outline.nest(self, roots)
  nest.window = { { index = self.key.index, count = self.key.extent } }
  invariants.find(nest)
  return nest.invariants
end

--- The roles must be plain.
---@param form Form
---@param found Roles
---@param has_lse boolean
---@return Attention
function outline.of(form, found, has_lse)
  local t, place = found.score.type, divisor_placer(form)
  local self = { form = form, has_lse = has_lse, accesses = {}, access_of = {} }
  setmetatable(self, { __index = found })
  local total = found.product.total
  self.sum = form.graph:node("operand", t, {}, "sum " .. total.id, total.rate)
  self.scale, self.choices, self.variants = P.constant(form.graph, t, 1), {}, {}
  local first, last, score = bounds.of(found)
  self.first, self.last, self.score = place(first), place(last), place(take_scale(self, score))
  self.sink, self.length = place(found.sink), place(found.length)
  find_variants(self)
  find_accesses(self, place)
  for _, size in ipairs { found.key.extent, found.depth.extent, found.group } do
    form:value(size)
  end
  for _, access in ipairs { self.accesses[1], self.accesses[2] } do
    if access.page then form:value(access.page) end
  end
  self.invariants = find_invariants(self)
  return self
end

--- As much of a nest as the functions of gen/indexed/scalar.lua need, to compute some nodes, and to
--- find an access.
---@param self Attention
---@param roots Node[]
---@param located AttentionAccess?
---@return Nest
function outline.nest(self, roots, located)
  local nest = { form = self.form, access_of = self.access_of, accesses = {}, window = {} }
  nest.invariants, nest.counted = self.invariants, Form.LOOPS
  local seen = {}
  local function add(access)
    if not access or seen[access] then return end
    nest.accesses[#nest.accesses + 1], seen[access] = access, true
    for slot in ipairs(access.subscripts) do
      for _, node in ipairs(Graph.order { access.indices[slot] }) do
        add(self.access_of[node])
      end
    end
  end
  add(located)
  for _, node in ipairs(Graph.order(roots)) do
    add(self.access_of[node])
  end
  local all = #roots > 0 and self.form.graph:node("all", roots[1].type, roots)
  nest.scalar = { result = all or P.constant(self.form.graph, self.sum.type, 0), folds = {} }
  return nest --[[@as Nest]]
end

return outline
