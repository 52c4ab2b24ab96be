-- Recognises an indexed op that is a bias plus a sum of products with affine indices, and writes
-- the function that describes a call of it as a `wick_formula`.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local rule = require "indexed.rule"
local types = require "ir.types"

local MAX_SPLITS = 2 -- as many as WICK_MAX_LOOPS has room for

---@class Affine every node is known at plan time
---@field offset Node?
---@field divisor Node?
---@field steps table<integer, Node> by loop

---@class Formula
---@field loops Slot[] the output's, then the sum's
---@field output_loops integer
---@field accesses { member: string, access: Access, indices: Affine[] }[]

local formula = {}

--- Whether a product of one type may have factors of another.
---@param factor Type
---@param product Type
---@return boolean?
function formula.multiplies_in(factor, product)
  if factor.is_float then return factor.compute == product and factor.bits >= 16 end
  if factor == product then return factor.is_integer and factor.bits >= 32 end
  return factor.is_integer and factor.bits == 8 and product == types.named.i32
end

--- The access that a node reads, if it does no more than widen it.
---@param form Form
---@param node Node
---@return Access?
function formula.access_of(form, node)
  local widens = node.op == "convert" and formula.multiplies_in(node.args[1].type, node.type)
  local access = form.access_of[widens and node.args[1] or node]
  local padding = access and access.padding
  padding = padding and padding.op == "convert" and padding.args[1] or padding
  if padding and not (padding.op == "constant" and padding.attr == 0) then return nil end
  return access and not access.is_cropped and access or nil
end

--- The two factors, the output and any bias; or nil, if the op is not made of just those.
---@param form Form
---@return Access[]?
local function find_accesses(form)
  local fold, result, access_of = form.folds[1], form.result, formula.access_of
  if #form.folds ~= 1 or fold.name ~= "sum" or form.updated or form.results[2] then return nil end
  local term = fold.term
  if term.op ~= "mul" then return nil end
  if result.op == "convert" and result.type.compute == term.type and result.type.bits == 16 then
    result = result.args[1]
  end
  local first, second = access_of(form, term.args[1]), access_of(form, term.args[2])
  local a, b = table.unpack(result.op == "add" and result.args or {})
  local bias = a == fold.total and access_of(form, b) or b == fold.total and access_of(form, a)
  if not (first and second and (bias or result == fold.total)) then return nil end
  for _, factor in ipairs { first, second } do
    if not formula.multiplies_in(factor.node.type, term.type) then return nil end
  end
  return { first, second, form.destination, bias or nil }
end

---@param node Node
---@return boolean
local function divides(node)
  return (node.op == "floor_div" or node.op == "floor_mod")
    and node.args[1].op == "index"
    and node.args[2].rate <= Graph.rate.CALL
end

--- What each counter is divided by, as in `o // per_group`.
---@param accesses Access[]
---@return table<Node, Node>
local function find_divisors(accesses)
  local divisors, count = {}, 0
  for _, access in ipairs(accesses) do
    for _, subscript in ipairs(access.subscripts) do
      for _, node in ipairs(Graph.order { subscript.index }) do
        if divides(node) and not divisors[node.args[1]] and count < MAX_SPLITS then
          divisors[node.args[1]], count = node.args[2], count + 1
        end
      end
    end
  end
  return divisors
end

--- Adds a loop, or two if it is divided, and notes what the nodes that stand for it come to. A
--- remainder makes an extent of -1, which leaves the call to the general kernel.
---@param loops Slot[]
---@param loop Loop
---@param divisor Node?
---@param known table<Node|Loop, Affine>
---@param one Node
local function add_loop(loops, loop, divisor, known, one)
  local at, graph = #loops + 1, one.graph
  if not divisor then
    loops[at] = { extent = loop.extent and P.max(loop.extent, 0), group = loop.group }
    known[loop.index or loop] = { steps = { [at] = one } }
    return
  end
  local quotient = P.quotient(loop.extent, divisor)
  loops[at] = { extent = P.select(P.eq(quotient * divisor, loop.extent), quotient, -1) }
  loops[at + 1] = { extent = divisor }
  known[loop.index] = { steps = { [at] = divisor, [at + 1] = one } }
  known[graph:node("floor_div", one.type, { loop.index, divisor })] = { steps = { [at] = one } }
  known[graph:node("floor_mod", one.type, { loop.index, divisor })] = { steps = { [at + 1] = one } }
end

--- a + b * factor.
---@param a Affine?
---@param b Affine?
---@param factor Operand
---@return Affine?
local function combine(a, b, factor)
  if not (a and b) then return nil end
  local function add(x, y) return x and y and x + y * factor or x or y and y * factor end
  local sum = { offset = add(a.offset, b.offset), steps = {} }
  for _, steps in ipairs { a.steps, b.steps } do
    for loop in pairs(steps) do
      sum.steps[loop] = add(a.steps[loop], b.steps[loop])
    end
  end
  return sum
end

---@param node Node
---@param known table<Node|Loop, Affine>
---@return Affine?
local function affine(node, known)
  local a, b = table.unpack(node.args)
  if node.rate <= Graph.rate.CALL then return { offset = node, steps = {} } end
  if node.op == "neg" then return combine({ steps = {} }, affine(a, known), -1) end
  if node.op == "add" or node.op == "sub" then
    return combine(affine(a, known), affine(b, known), node.op == "add" and 1 or -1)
  end
  if node.op == "mul" and math.min(a.rate, b.rate) <= Graph.rate.CALL then
    local varying, fixed = table.unpack(a.rate > b.rate and { a, b } or { b, a })
    return combine({ steps = {} }, affine(varying, known), fixed)
  end
  return known[node]
end

---@param subscript Subscript
---@param known table<Node|Loop, Affine>
---@return Affine?
local function index_of(subscript, known)
  local node = subscript.index
  if not node then return known[subscript.loop] end
  local is_fraction = node.op == "exact_div" and node.args[2].rate <= Graph.rate.CALL
  local found = affine(is_fraction and node.args[1] or node, known)
  if not (found and is_fraction) then return found end
  return { offset = found.offset, steps = found.steps, divisor = node.args[2] }
end

local MEMBERS = { "factors[0]", "factors[1]", "out", "bias" }

---@param form Form
---@return Formula?
function formula.find(form)
  local accesses = find_accesses(form)
  if not accesses then return nil end
  local found, known, divisors = { loops = {}, accesses = {} }, {}, find_divisors(accesses)
  local one = P.constant(form.graph, form.values[1].type, 1)
  for _, loops in ipairs { form.loops, form.window } do
    found.output_loops = #found.loops
    for _, loop in ipairs(loops) do
      add_loop(found.loops, loop, divisors[loop.index], known, one)
    end
  end
  for i, access in ipairs(accesses) do
    found.accesses[i] = { member = MEMBERS[i], access = access, indices = {} }
    for slot, subscript in ipairs(access.subscripts) do
      found.accesses[i].indices[slot] = index_of(subscript, known)
      if not found.accesses[i].indices[slot] then return nil end
    end
  end
  return found
end

--- Whether a form that is only a sum of products has a formula. It needs no destination yet.
---@param form Form
---@return boolean
function formula.has_affine_factors(form)
  local destination = { subscripts = {} }
  return formula.find(setmetatable({ destination = destination }, { __index = form })) ~= nil
end

--- Defines a `wick_describer`, and returns its name.
---@param unit Unit
---@param found Formula
---@return string
function formula.emit(unit, found)
  local out = Writer.new()
  local block = Block.new(unit, out, 1)
  local function set(node, member, ...)
    if not node then return end
    local lowered = lower(unit.target, { node })
    rule.declare_leaves(block, lowered)
    block:emit(lowered)
    out:line("formula->%s = %s;", member:format(...), block:value(lowered[1]))
  end
  out:line("static void @(const wick_word *params, const int64_t *values, wick_formula *formula) {")
  out:line("(void)params;")
  out:line("formula->output_loops = %d, formula->loops = %d;", found.output_loops, #found.loops)
  for i, loop in ipairs(found.loops) do
    set(loop.extent, "extents[%d]", i - 1)
  end
  for _, each in ipairs(found.accesses) do
    local member, access = each.member, each.access
    out:line("formula->%s.operand = %d;", member, access.operand.position - 1)
    if access.padding then out:line("formula->%s.is_padded = true;", member) end
    for slot, index in ipairs(each.indices) do
      set(index.offset, "%s.indices[%d].offset", member, slot - 1)
      set(index.divisor, "%s.indices[%d].divisor", member, slot - 1)
      for loop = 1, #found.loops do
        set(index.steps[loop], "%s.indices[%d].steps[%d]", member, slot - 1, loop - 1)
      end
    end
  end
  out:line("}")
  return unit:helper("describe", out:text())
end

return formula
