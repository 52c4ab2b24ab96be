-- Pairwise ops: indexed ops that fold a function of two factors other than their product, as
-- distances do. They run on the product's tiles, with their own step in place of the multiply-add.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Step = require "product.step"
local Writer = require "emit.writer"
local count_operations = require "ir.operations"
local formula = require "indexed.formula"
local hooks = require "product.pairwise"
local indexed = require "kinds.indexed"
local lower = require "lower.lower"
local rule = require "indexed.rule"
local types = require "ir.types"

local CALL = Graph.rate.CALL

---@class Kernel
---@field step Step? of a pairwise op, unless these dtypes have no tiles

local pairwise = {}

-- Finding the factors -----------------------------------------------------------------------------

--- The largest node that some others are all made from, with nothing else but plan-time values.
---@param nodes table<Node, boolean> which it uses up
---@return Node?
local function source_of(nodes)
  while true do
    local latest = nil
    for node in pairs(nodes) do
      latest = (not latest or node.id > latest.id) and node or latest
    end
    if not latest then return nil end
    nodes[latest] = nil
    if not next(nodes) then return latest end
    if #latest.args == 0 then return nil end
    for _, arg in ipairs(latest.args) do
      nodes[arg] = arg.rate > CALL or nil
    end
  end
end

--- The factor that has the loop m but not n, and the one that has n but not m.
---@param fold WindowFold
---@param m integer
---@param n integer
---@return Node?, Node?
local function factors_along(fold, m, n)
  local sides, carried = { [m] = {}, [n] = {} }, { [fold.carry] = true }
  for _, node in ipairs(Step.nodes_of(fold)) do
    for _, arg in ipairs(node.args) do
      carried[node] = carried[node] or carried[arg]
    end
  end
  local function is_step(node) return carried[node] or node.rate & (m | n) == m | n end
  for _, node in ipairs(Graph.order({ Step.root_of(fold) }, is_step)) do
    if node.rate > CALL and not is_step(node) then
      if not sides[node.rate & (m | n)] then return nil end
      sides[node.rate & (m | n)][node] = true
    elseif node.rate > CALL and #node.args == 0 and node ~= fold.carry then
      return nil
    end
  end
  local first, second = source_of(sides[m]), source_of(sides[n])
  if first and second then return first, second end
  return nil
end

--- The two largest nodes that a fold's step reads, such that each lacks a loop outside the window
--- that the other has, and the step needs nothing else but its carry and plan-time values; or nil.
--- The first has the earlier of the two loops.
---@param form Form
---@param fold WindowFold
---@return Node?, Node?
function pairwise.factors(form, fold)
  local outside, loops = Step.root_of(fold).rate & ~Form.rate_of(fold.window), {}
  for _, nest in ipairs { form.loops, form.window } do
    for _, loop in ipairs(nest) do
      loops[#loops + 1] = outside & loop.rate ~= 0 and loop.rate or nil
    end
  end
  for n = #loops, 2, -1 do
    for m = n - 1, 1, -1 do
      local first, second = factors_along(fold, loops[m], loops[n])
      if first then return first, second end
    end
  end
  return nil
end

-- Recognising a form ------------------------------------------------------------------------------

--- The fold that is a form's whole result, or that which it rounds to a half.
---@param form Form
---@return WindowFold?
local function sole_fold(form)
  local fold, result = form.folds[1], form.result
  if #form.folds ~= 1 or form.updated or form.results[2] then return nil end
  local rounds = result.op == "convert" and result.type.is_float and result.type.bits == 16
  result = rounds and result.args[1].type == result.type.compute and result.args[1] or result
  return result == Form.result_of(fold) and fold or nil
end

--- Whether any subscript has both a loop of the window and one of the output.
---@param access Access
---@return boolean
local function slides(access)
  for _, subscript in ipairs(access.subscripts) do
    local rate = subscript.index and subscript.index.rate or 0
    if rate & Form.WINDOW ~= 0 and rate & Form.LOOPS ~= 0 then return true end
  end
  return false
end

--- The two accesses that are all that a step reads, in the order of their operands. The planner
--- may reverse a window that slides, and tells the factors apart by their operands.
---@param form Form
---@param fold WindowFold
---@return Access[]?
local function plain_factors(form, fold)
  local found = {}
  for _, node in ipairs(Step.nodes_of(fold)) do
    if node.rate > CALL and #node.args == 0 and node ~= fold.carry then
      local access = form.access_of[node]
      if not access or access.padding or access.is_cropped then return nil end
      found[#found + 1] = access
    end
  end
  if #found ~= 2 then return nil end
  local a, b = table.unpack(found)
  local rate_a, rate_b = a.node.rate & Form.LOOPS, b.node.rate & Form.LOOPS
  if rate_a & ~rate_b == 0 or rate_b & ~rate_a == 0 then return nil end
  local may_slide = fold.name ~= "fold" and a.operand ~= b.operand
  if not may_slide and (slides(a) or slides(b)) then return nil end
  return b.operand.position < a.operand.position and { b, a } or found
end

--- The formula of the sum of products that reads and writes the same elements.
---@param form Form
---@param accesses Access[]
---@return Formula?
local function formula_of(form, accesses)
  local graph, t, access_of, leaves = Graph.new(), types.named.f32, {}, {}
  for i, access in ipairs(accesses) do
    leaves[i] = P.operand(graph, t, i)
    access_of[leaves[i]] = setmetatable({ node = leaves[i] }, { __index = access })
  end
  local sum = { name = "sum", term = leaves[1] * leaves[2], total = P.operand(graph, t, 0) }
  local product = { folds = { sum }, result = sum.total, access_of = access_of }
  return formula.find(setmetatable(product, { __index = form }))
end

--- If a kernel's form is only a fold of two plain accesses, gives the kernel what it needs to be of
--- this kind, and returns the kind's name.
---@param kernel Kernel
---@return string?
function pairwise.adopt(kernel)
  local fold = sole_fold(kernel.form)
  local accesses = fold and plain_factors(kernel.form, fold)
  if not (fold and accesses) then return nil end
  local step = Step.new(fold, { accesses[1].node, accesses[2].node })
  local found = hooks.takes(step) and formula_of(kernel.form, accesses)
  if not found then return nil end
  kernel.step, kernel.formula = step, found
  return "pairwise"
end

---@param op Op
---@param kernels Kernel[]
---@return boolean
function pairwise.recognise(op, kernels)
  for _, kernel in ipairs(kernels) do
    op.kind = pairwise.adopt(kernel) or op.kind
  end
  return op.kind == "pairwise"
end

-- Emitting ----------------------------------------------------------------------------------------

--- Defines the function that works out a step's values for a call.
---@param unit Unit
---@param step Step
---@return string
local function preparation(unit, step)
  local out = Writer.new()
  local block = Block.new(unit, out, 1)
  out:line("static void @(const wick_word *params, const int64_t *values, wick_word *words) {")
  out:line("(void)params, (void)values;")
  for number, value in ipairs(step.values) do
    local word, t = step:word(number)
    local lowered = lower(unit.target, { P.convert(value, t) })
    rule.declare_leaves(block, lowered)
    block:emit(lowered)
    out:line("%s = %s;", word, block:value(lowered[1]))
  end
  out:line("}")
  return unit:helper("prepare", out:text())
end

--- Writes the members of a `wick_pairwise_leaves` that are the same for every target.
---@param unit Unit
---@param out Writer
---@param kernel Kernel
---@param steps Step[]
local function describe(unit, out, kernel, steps)
  local step, groups = steps[1], {}
  for i, loop in ipairs(kernel.formula.loops) do
    groups[i] = loop.group and loop.group.id or -1
  end
  local describer = formula.emit(unit, kernel.formula)
  out:line(".formula = {.describe = %s, .groups = {%s}},", describer, table.concat(groups, ", "))
  out:line(".prepare = %s,", preparation(unit, step))
  out:line(".first_operand = %d,", kernel.form.access_of[step.factors[1]].operand.position - 1)
  out:line(".total = WICK_%s,", Step.lane(step.fold.total.type, 32).name:upper())
  out:line(".is_sum = %s, .is_ordered = %s,", step.fold.name == "sum", not step:merge())
  local plain = step.fold.name == "fold" and 0 or 1
  out:line(".operations = %d,", plain + count_operations(lower(unit.target, { step.root })))
  for i, each in ipairs(steps) do
    local text = ("static const char @[] = %s;\n"):format(Writer.string(hooks.cuda(each)))
    out:line(".cuda[%d] = %s,", i - 1, unit:helper("cuda", text))
  end
end

--- The general kernel stays, for calls whose loops make no tiles.
---@type Emit
function pairwise.cpu(unit, kernel, symbol)
  local step, out = kernel.step, Writer.new()
  if not step then return indexed.cpu(unit, kernel, symbol) end
  local steps = { step, step:is_symmetric() and step or step:swapped() }
  unit:include("pairwise.h")
  out:line("static const wick_pairwise_leaves @ = {")
  for i, each in ipairs(steps) do
    out:line(".kernels[%d] = &%s,", i - 1, hooks.record(unit, each, kernel.outputs[1]))
  end
  if not unit.target.bytes then describe(unit, out, kernel, steps) end
  out:line("};")
  return indexed.cpu(unit, kernel, symbol, "&" .. unit:helper("pairwise", out:text()))
end

-- For its general kernel on CUDA, and for `wick check`, it is an indexed op like any other.
return setmetatable(pairwise, { __index = indexed })
