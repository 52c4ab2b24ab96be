-- Makes a part of a sum of products, or of another fold of two factors; and before it, a part for
-- each factor that tiles cannot read.
local Form = require "indexed.form"
local P = require "ir.primitives"
local extract = require("indexed.copy").extract
local factors = require "composite.factors"
local formula = require "indexed.formula"
local types = require "ir.types"
local views = require "composite.views"

local i32, i64 = types.named.i32, types.named.i64

-- The most rows for which decoding a weight for each is quicker: along the columns, and the depth.
local FEW_ROWS, FEWEST_ROWS = 8, 1

local multiply = { FEW_ROWS = FEW_ROWS }

--- A factor in the narrowest type that holds it, and that tiles take. Beside a half, one that would
--- fit any half is made that too.
---@param node Node
---@param other Node
---@return Node
local function narrowed(node, other)
  local inner = node.op == "convert" and node.args[1]
  if not inner then return node end
  if formula.multiplies_in(inner.type, node.type) then return inner end
  local beside = (other.op == "convert" and other.args[1] or other).type
  local fits = inner.type.bits == 8 and beside.bits == 16 and beside.is_float
  return fits and node.type.bits == 32 and node.graph:node("convert", beside, { node }) or node
end

--- Stores one side of each pair, in a slab for each, and gives what reads that.
---@param cut Cut
---@param form Form
---@param nodes Node[]
---@param window integer
---@param slab Loop?
---@param is_dense boolean? it has an element for each term, even where those repeat
---@return Node
local function store_factor(cut, form, nodes, window, slab, is_dense)
  local rate, forms = 0, {}
  for _, node in ipairs(nodes) do
    rate = rate | node.rate
  end
  local at = (slab or is_dense) and factors.loops_of(form, rate | window)
    or factors.coordinates(form, nodes[1], window)
  for i, node in ipairs(nodes) do
    forms[i] = extract(form, at, node)
  end
  local slot = slab and #factors.loops_of(form, rate & ~window) + 1
  local temporary, is_new = cut:temporary(forms, "factor", slot)
  for i, own in ipairs(is_new and forms or {}) do
    cut:finish(own, temporary, slab and i - 1)
  end
  temporary.is_factor = true
  if slot then table.insert(at, slot, slab) end
  return cut.read(form, temporary, at)
end

--- A weight that an index picks, as an element of a tensor at an index that is itself an element.
---@param cut Cut
---@param form Form
---@param node Node
---@param choice Coordinate
---@return Node
local function experts(cut, form, node, choice)
  local index = assert(choice.index)
  local access = form.access_of[node] ---@type Access?
  local own = index.op == "convert" and index.args[1].type.bits == 32 and index.args[1] or index
  local at = { choice, choice.column, choice.depth }
  local is_listed = own.type.is_integer
    and views.of(form.access_of[own], Form.joined(form.loops, form.window))
  local temporary = access and access.operand
  if
    not (
      access
      and views.of(access, at)
      and access.subscripts[1].index == index
      and #access.subscripts == 3
    )
  then
    local whole = extract(form, at, node)
    local stored, is_new = cut:temporary({ whole }, "factor")
    temporary, stored.is_factor, access = stored, true, nil
    if is_new then cut:finish(whole, temporary) end
  end
  local subscripts = access and { table.unpack(access.subscripts) } or Form.at(at)
  subscripts[1] = { index = is_listed and index or cut:store(form, index) }
  return form:read_at(assert(temporary), subscripts).node
end

--- A form that sums the products of the pairs, with the factors that need it stored first.
---@param cut Cut
---@param form Form
---@param fold WindowFold
---@param pairs Node[][]
---@param stores_all boolean
---@return Form, Coordinate[]
local function product(cut, form, fold, pairs, stores_all)
  local t = pairs[1][1].type
  local wide, rate, sides = t.bits < 32 and i32 or t, Form.rate_of(fold.window), {}
  local column = nil
  local slab = pairs[2]
    and form:new_loop("window", { extent = P.constant(form.graph, i64, #pairs) })
  for side = 1, 2 do
    local nodes = {}
    for i, pair in ipairs(pairs) do
      nodes[i] = P.convert(pair[side], wide)
    end
    sides[side] = nodes[1]
    local choice = not slab and factors.choice(form, nodes[1], pairs[1][3 - side], rate)
    if choice then
      column = choice.column
      sides[side] =
        P.convert(experts(cut, form, narrowed(nodes[1], pairs[1][3 - side]), choice), wide)
    elseif slab or stores_all or not factors.is_plain(form, nodes[1], rate) then
      nodes[1] = slab and nodes[1] or narrowed(nodes[1], pairs[1][3 - side])
      sides[side] = P.convert(store_factor(cut, form, nodes, rate, slab, stores_all), wide)
    end
  end
  local term = form.graph:node("mul", wide, sides)
  local window = slab and { slab, table.unpack(fold.window) } or fold.window
  local total = form:sum(window, term)
  local loops = factors.loops_of(form, total.rate & ~(column and column.rate or 0))
  loops[#loops + 1] = column -- experts have it last
  return extract(form, loops, total), loops
end

---@param sums Node
---@param fold WindowFold
---@param split Split
---@return Node
local function finished(sums, fold, split)
  local total = P.convert(sums, fold.total.type)
  for _, apply in ipairs(split.outer) do
    total = apply(total)
  end
  return total
end

--- Gives a temporary the output's order of axes, if its loops are the output's.
---@param cut Cut
---@param temporary Temporary
---@param form Form
local function follow_output(cut, temporary, form)
  for i, loop in ipairs(form.loops[1] and form.loops[1].origin and form.loops or {}) do
    temporary.like, temporary.like_slots[i] = cut.outputs[1], loop.origin
  end
end

---@param cut Cut
---@param form Form
---@param fold WindowFold
---@param split Split
---@return Node what stands for its total
function multiply.products(cut, form, fold, split)
  local own, loops = product(cut, form, fold, split.pairs, false)
  if not (views.linear(own) or formula.has_affine_factors(own)) then
    own, loops = product(cut, form, fold, split.pairs, true)
  end
  local sums, is_new = cut:temporary({ own }, "sums")
  if is_new then
    follow_output(cut, sums, own)
    cut:add { form = own, target = sums, is_product = true, viewed = views.linear(own) }
  end
  return finished(cut.read(form, sums, loops), fold, split)
end

--- Whether each access of a weight that varies with the columns has those last.
---@param form Form
---@param weight Node
---@param column Loop
---@return boolean
local function lies_along(form, weight, column)
  local does = true
  for _, node in ipairs(form:reach { weight }) do
    local access = node.rate & column.rate ~= 0 and form.access_of[node]
    does = does and (not access or access.subscripts[#access.subscripts].index == column.index)
  end
  return does
end

--- With a few rows, storing a computed weight costs more than the product. So the sum stays a fold,
--- which decodes in registers: with vectors along the columns, or else as a reduction.
---@param cut Cut
---@param form Form
---@param fold WindowFold
---@param split Split
---@return Node? what stands for its total, unless its weight is plain
function multiply.in_registers(cut, form, fold, split)
  local column, window, term = form.loops[#form.loops], Form.rate_of(fold.window), nil
  local side = column and split.pairs[1][1].rate & column.rate ~= 0 and 1 or 2
  local first = split.pairs[1][side]
  if
    not column
    or first.rate & column.rate == 0
    or not split.pairs[2] and factors.is_plain(form, first, window)
  then
    return nil
  end
  local is_along, space = lies_along(form, first, column), Form.joined(form.loops, fold.window)
  for _, pair in ipairs(split.pairs) do
    local x, w = pair[3 - side], pair[side]
    local access = formula.access_of(form, x)
    x = (is_along and access or views.of(access, space)) and x or cut:store(form, x)
    term = term and Form.sum_step(x * w, term) or x * w
  end
  local loops = factors.loops_of(form, term.rate & ~window)
  local own = extract(form, loops, form:sum(fold.window, term))
  local viewed = not is_along and views.reduction(own, own.folds[#own.folds]) or nil
  local is_picked = factors.choice(form, first, split.pairs[1][3 - side], window)
  local most = (fold.window[2] or is_picked) and 0
    or is_along and FEW_ROWS
    or viewed and FEWEST_ROWS
    or 0
  local sums, is_new = cut:temporary({ own }, "sums")
  cut.most_rows = math.min(cut.most_rows, most)
  if is_new then cut:add { form = own, target = sums, viewed = viewed } end
  return finished(cut.read(form, sums, loops), fold, split)
end

--- The same for a fold of any function of two factors.
---@param cut Cut
---@param form Form
---@param fold WindowFold
---@param ... Node the factors
---@return Node what stands for its result
function multiply.pairs(cut, form, fold, ...)
  local window, stored = Form.rate_of(fold.window), {}
  for _, node in ipairs { ... } do
    local access = formula.access_of(form, node)
    if not (factors.is_plain(form, node, window) and access and not access.padding) then
      local kept = node.type.is_mask and P.convert(node, types.named.bool) or node
      stored[node] = P.convert(store_factor(cut, form, { kept }, window), node.type)
    end
  end
  local loops = factors.loops_of(form, fold.total.rate)
  local own = extract(form, loops, Form.result_of(fold), { replacements = stored })
  local totals, is_new = cut:temporary({ own }, "pairs")
  if is_new then
    follow_output(cut, totals, own)
    cut:add { form = own, target = totals, is_pairwise = true }
  end
  return cut.read(form, totals, loops)
end

return multiply
