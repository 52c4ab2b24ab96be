-- Reverse differentiation of an indexed op. Within a form it goes node by node, as for a map. What
-- reaches an access is then summed into that tensor's gradient, which is a tensor with a form too.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local calls = require "indexed.calls"
local copy = require "indexed.copy"
local diagnostic = require "language.diagnostic"
local of_softmax = require "gradient.softmax"
local reverse = require "gradient.reverse"
local sites = require "gradient.sites"
local transpose = require "gradient.transpose"
local types = require "ir.types"

local i32, i64 = types.named.i32, types.named.i64

--- What is added to an element of a tensor's gradient, at each point of some loops.
---@class Contribution: Site
---@field access Access whose subscripts say which element
---@field value Node

---@class Flow
---@field tape Tape
---@field who string
---@field credits table<Shaped, Contribution[]>
---@field declared table<Shaped, Shaped> what the op's own derivative gives for some inputs
---@field waiting Waiting[]
---@field follow Follow

---@param node Node
---@return boolean
local function is_zero(node) return node.op == "constant" and node.attr == 0 end

---@param f Flow
---@param site Site
---@param access Access
---@param value Node
local function credit(f, site, access, value)
  local x = access.operand.unrounded or access.operand
  f.credits[x] = f.credits[x] or {}
  table.insert(f.credits[x], setmetatable({ access = access, value = value }, { __index = site }))
end

--- The fold whose result a node is.
---@param form Form
---@param node Node
---@return WindowFold?
local function fold_at(form, node)
  local fold = form.fold_of[node.op == "native" and node.args[1] or node]
  return fold and Form.result_of(fold) == node and fold or nil
end

--- Whether a tap is the first that has its window's greatest or least term.
---@param form Form
---@param loops Loop[]
---@param fold WindowFold
---@return Node
local function is_first(form, loops, fold)
  local term, tap, count = fold.term, nil, P.constant(form.graph, i64, 1)
  for i = #fold.window, 1, -1 do
    local own = P.convert(fold.window[i].index * count, i32)
    tap, count = tap and own + tap or own, count * P.max(fold.window[i].extent, 0)
  end
  local message = "a window of {} taps is too long for its gradient"
  form:check(P.lt(count, i32.highest), message, { count })
  local wins = P.eq(term, Form.result_of(fold)) | P.ne(term, term)
  local access = form.access_of[term.op == "convert" and term.args[1] or term]
  local none, number = P.constant(form.graph, i32, i32.highest), tap
  for i, subscript in ipairs(access and access.padding and access.subscripts or {}) do
    if subscript.index then number = P.select(Form.is_inside(access, i), number, none) end
  end
  local own =
    { name = "min", key = "min", window = fold.window, term = P.select(wins, number, none) }
  local first = form:add_fold(own, function(carry) return none, P.min(own.term, carry) end).total
  local found = copy.extract(form, loops, first)
  return P.eq(
    form:read_at(calls.tensor("taps", found, found.result, i32), Form.at(loops)).node,
    tap
  )
end

local flow

---@param f Flow
---@param site Site
---@param fold WindowFold
---@param share Node
local function flow_into_fold(f, site, fold, share)
  if fold.name == "fold" then
    diagnostic.fail(
      f.who .. ": fold_over has no derivative",
      "use sum_over, max_over or min_over",
      fold.place
    )
  end
  if fold.name == "softmax" then return of_softmax.wait(f.waiting, site, fold, share) end
  local loops = sites.loops_of(site, fold.total)
  local seed, term = sites.summed(site, loops, share), fold.term
  local outside = sites.within(site, loops, seed)
  if site.tiling and of_softmax.flow_into_product(f.follow, outside, fold) then return end
  seed = fold.name == "sum" and seed or P.select(is_first(site.form, loops, fold), seed, 0)
  term = site.tiling and of_softmax.guarded(site.form, term, seed) or term
  flow(f, sites.within(site, loops, seed, fold.window), term)
end

--- Takes a site's seed, which is the gradient of a node, back to the accesses that the node reads.
---@param f Flow
---@param site Site
---@param root Node
function flow(f, site, root)
  local form, leaves = site.form, {}
  for _, node in ipairs(Graph.order({ root }, function(node) return not fold_at(form, node) end)) do
    leaves[#leaves + 1] = node.type.is_float
        and (form.access_of[node] or fold_at(form, node))
        and node
      or nil
  end
  for i, share in ipairs(reverse(f.tape, f.who, { root }, { site.seed }, leaves, true)) do
    local access = form.access_of[leaves[i]]
    if access and not is_zero(share) then
      credit(f, site, access, share)
    elseif not is_zero(share) then
      flow_into_fold(f, site, assert(fold_at(form, leaves[i])), share)
    end
  end
end

--- The gradient of each operand of a row op is a row op too, with one operand more.
---@param f Flow
---@param x Shaped
---@param gradient Shaped
local function flow_through_rows(f, x, gradient)
  local form, leaves = assert(x.form), {}
  local inputs = { table.unpack(form.results) }
  for i, node in ipairs(inputs) do
    leaves[i] = P.operand(form.graph, node.type, i)
  end
  local function read(tensor)
    return form:read_at(tensor, Form.at { table.unpack(form.loops, 1, #tensor.slots) }).node
  end
  inputs[#inputs + 1] = read(gradient)
  local seed = P.convert(P.operand(form.graph, inputs[#inputs].type, #inputs), x.dtype.compute)
  local own = setmetatable({ results = inputs }, { __index = form })
  local active = {}
  for _, leaf in ipairs(leaves) do
    active[#active + 1] = leaf.type.is_float and leaf or nil
  end
  for i, share in ipairs(reverse(f.tape, f.who, { form.taped_rows }, { seed }, active)) do
    if not is_zero(share) then
      local site = { form = form, loops = form.loops }
      local access = form.access_of[inputs[active[i].attr]]
      credit(f, site, access, read(calls.of_rows("gradient", own, share, share.type)))
    end
  end
end

--- Goes on through the softmaxes that read a tensor; or without one, through all.
---@param f Flow
---@param x Shaped?
local function stop_waiting(f, x)
  for waiting in function() return of_softmax.take(f.waiting, x) end do
    of_softmax.flow(f.follow, waiting)
  end
end

--- The gradient of each of some inputs.
---@param f Flow
---@param whole Form
---@param seeds Contribution[] the gradient of each result, as what it adds to that tensor's
---@param inputs Shaped[]
---@return Shaped[]
local function sweep(f, whole, seeds, inputs)
  local forward, found = #whole.tensors, {}
  for _, seed in ipairs(seeds) do
    credit(f, seed, seed.access, seed.value)
  end
  for i = forward, 1, -1 do
    local x = whole.tensors[i]
    stop_waiting(f, x)
    local gradient = f.credits[x] and transpose.total(whole, x, f.credits[x], x.dtype.compute)
    if gradient and x.form.rows then
      flow_through_rows(f, x, gradient)
    elseif gradient then
      local seed = P.convert(x.form:read_at(gradient, Form.at(x.form.loops)).node, x.dtype.compute)
      flow(f, { form = x.form, loops = x.form.loops, seed = seed }, x.form.result)
    end
  end
  stop_waiting(f)
  for i, x in ipairs(inputs) do
    found[i] = transpose.total(whole, x, f.credits[x] or {}, x.dtype)
    if f.declared[x] then found[i] = transpose.in_place_of(found[i], f.declared[x], x) end
  end
  for i = forward + 1, #whole.tensors do
    whole.tensors[i].is_derivative = true
  end
  return found
end

--- The gradient of each of `inputs`, given that of each of `results`.
---@param tape Tape
---@param who string
---@param whole Form
---@param results Shaped[]
---@param gradients Shaped[] inputs, with those results' slots
---@param inputs Shaped[]
---@param declared table<Shaped, Shaped>
---@return Shaped[]
return function(tape, who, whole, results, gradients, inputs, declared)
  local seeds = {}
  whole.differentiated = results
  for i, x in ipairs(results) do
    local form, gradient = Form.beside(whole, x.slots), gradients[i]
    local value = P.convert(form:read_at(gradient, Form.at(form.loops)).node, x.dtype.compute)
    local access = { operand = x, subscripts = Form.at(form.loops) }
    seeds[i] = { form = form, loops = form.loops, access = access, value = value }
  end
  local f = { tape = tape, who = who, credits = {}, declared = declared, waiting = {} }
  function f.follow(site, root) flow(f, site, root) end
  return sweep(f, whole, seeds, inputs)
end
