-- Cuts an indexed op at its sums, into parts that each run as one loop nest: products of plain
-- factors, and the elements that come before and after them. Temporaries lie between the parts.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local extract = require "composite.extract"
local factors = require "composite.factors"
local formula = require "indexed.formula"
local nests = require "indexed.nest"
local types = require "ir.types"

local i32, i64 = types.named.i32, types.named.i64

---@class Temporary: Shaped
---@field number integer
---@field is_factor boolean?
---@field slab integer? the slot along which its parts lie, if several write it
---@field like Shaped? an operand whose order of axes it follows
---@field like_slots table<integer, integer> that operand's, by its own
---@field writers Part[]

---@class Part
---@field form Form
---@field target Shaped
---@field slab integer? which one it writes, from 0
---@field is_product boolean?

---@class Cut
---@field whole Form
---@field parts Part[] each after those that it reads
---@field temporaries Temporary[]
---@field known table<string, Temporary>
local Cut = {}
Cut.__index = Cut

---@param form Form
---@param roots Node[]
---@return WindowFold[]
local function folds_in(form, roots)
  local found = {}
  for _, node in ipairs(form:reach(roots)) do
    found[#found + 1] = form.fold_of[node]
  end
  return found
end

--- The accesses that a form's results need.
---@param form Form
---@return Access[]
function Cut.accesses(form)
  local found = {}
  for _, node in ipairs(form:reach(form.results, true)) do
    found[#found + 1] = form.access_of[node]
  end
  return found
end

--- The totals that one pass over one window cannot give: those that subscripts or other folds need.
---@param form Form
---@return table<Node, boolean>
local function early_totals(form)
  local roots, early = {}, {}
  for _, node in ipairs(form:reach(form.results, true)) do
    roots[#roots + 1] = form.fold_of[node] and form.fold_of[node].step
    for _, subscript in ipairs(form.access_of[node] and form.access_of[node].subscripts or {}) do
      roots[#roots + 1] = subscript.index
    end
  end
  for _, fold in ipairs(folds_in(form, roots)) do
    early[fold.total] = true
  end
  return early
end

--- Whether a form cannot run as one nest; and whether it has a sum of products.
---@param form Form
---@return boolean, boolean
function Cut.judge(form)
  local has_product = false
  for _, fold in ipairs(folds_in(form, form.results)) do
    has_product = has_product or factors.split(form, fold) ~= nil
  end
  return #form.windows > 1 or #form.results > 1 or next(early_totals(form)) ~= nil, has_product
end

-- Temporaries -------------------------------------------------------------------------------------

--- Of the operands that a part reads, the one that most of its loops run through, and by which slots.
---@param form Form
---@return Shaped?, table<integer, integer>
local function leader_of(form)
  local leader, most, best = nil, 0, {}
  for _, access in ipairs(Cut.accesses(form)) do
    local slots, score = {}, 0
    for slot, subscript in ipairs(access.subscripts) do
      for i, loop in ipairs(form.loops) do
        if (subscript.index or subscript.loop).rate & Form.LOOPS == loop.rate and not slots[i] then
          slots[i], score = slot, score + (subscript.index == loop.index and 1.1 or 1)
        end
      end
    end
    if score > most then
      leader, most, best = access.operand, score, slots
    end
  end
  return leader, best
end

--- The temporary that some forms fill, a slab each; and whether it is new.
---@param forms Form[] with the same loops
---@param name string
---@param slab integer? the slot of its slabs, if there are several forms
---@return Temporary, boolean
function Cut:temporary(forms, name, slab)
  local key, slots = { slab or 0 }, {}
  for i, loop in ipairs(forms[1].loops) do
    key[#key + 1] = loop.extent and loop.extent.id or "group " .. loop.group.id
    slots[i] = { extent = loop.extent, group = loop.group }
  end
  for _, form in ipairs(forms) do
    key[#key + 1] = "of " .. form.result.id
  end
  local known, number = self.known[table.concat(key, ":")], #self.temporaries + 1
  if known then return known, false end
  local made = { name = ("%s %d"):format(name, number), number = number, slots = slots, slab = slab }
  made.dtype, made.writers, made.like, made.like_slots = forms[1].result.type, {}, leader_of(forms[1])
  if slab then
    table.insert(slots, slab, { extent = P.constant(forms[1].graph, i64, #forms) })
    for slot = #slots, slab + 1, -1 do -- it goes just outside the axis after it
      made.like_slots[slot] = made.like_slots[slot - 1]
    end
  end
  self.temporaries[number], self.known[table.concat(key, ":")] = made, made
  return made, true
end

---@param form Form
---@param temporary Temporary
---@param coordinates Coordinate[]
---@return Node
local function read(form, temporary, coordinates)
  local subscripts = {}
  for i, at in ipairs(coordinates) do
    subscripts[i] = at.group and { loop = at } or { index = at.least and at.index - at.least or at.index }
  end
  return form:add_access({ operand = temporary, subscripts = subscripts }, temporary.dtype).node
end

--- Has a node computed beforehand, once for each point of the loops that it varies with.
---@param form Form
---@param node Node
---@return Node what reads it back
function Cut:store(form, node)
  local loops = factors.loops_of(form, node.rate)
  local own = extract(form, loops, node.type.is_mask and P.convert(node, types.named.bool) or node)
  local temporary, is_new = self:temporary({ own }, own.folds[1] and "totals" or "values")
  if is_new then self:finish(own, temporary) end
  return P.convert(read(form, temporary, loops), node.type)
end

---@param part Part
function Cut:add(part)
  self.parts[#self.parts + 1] = part
  table.insert(part.target.writers or {}, part)
end

-- Products ----------------------------------------------------------------------------------------

--- A factor in the narrowest type that holds it, and that tiles take. Beside a half, one that would
--- fit any half is made that too.
---@param node Node
---@param other Node
---@return Node
local function narrowed(node, other)
  local inner = node.op == "convert" and node.args[1]
  if not inner then return node end
  if formula.multiplies_in(inner.type, node.type) then return inner end
  local beside = other.op == "convert" and other.args[1].type
  local fits = inner.type.bits == 8 and beside and beside.bits == 16 and beside.is_float
  return fits and node.type.bits == 32 and node.graph:node("convert", beside, { node }) or node
end

--- Stores one side of each pair, in a slab for each, and gives what reads that.
---@param form Form
---@param nodes Node[]
---@param window integer
---@param slab Loop?
---@return Node
function Cut:store_factor(form, nodes, window, slab)
  local rate, forms = 0, {}
  for _, node in ipairs(nodes) do
    rate = rate | node.rate
  end
  local at = slab and factors.loops_of(form, rate | window)
    or factors.coordinates(form, nodes[1], window)
  for i, node in ipairs(nodes) do
    forms[i] = extract(form, at, node)
  end
  local slot = slab and #factors.loops_of(form, rate & ~window) + 1
  local temporary, is_new = self:temporary(forms, "factor", slot)
  for i, own in ipairs(is_new and forms or {}) do
    self:finish(own, temporary, slab and i - 1)
  end
  temporary.is_factor = true
  if slot then table.insert(at, slot, slab) end
  return read(form, temporary, at)
end

--- A form that sums the products of the pairs, with the factors that need it stored first.
---@param form Form
---@param fold WindowFold
---@param pairs Node[][]
---@param stores_all boolean
---@return Form, Coordinate[]
function Cut:product(form, fold, pairs, stores_all)
  local t = pairs[1][1].type
  local wide, rate, sides = t.bits < 32 and i32 or t, Form.rate_of(fold.window), {}
  local slab = pairs[2] and form:new_loop("window", { extent = P.constant(form.graph, i64, #pairs) })
  for side = 1, 2 do
    local nodes = {}
    for i, pair in ipairs(pairs) do
      nodes[i] = P.convert(pair[side], wide)
    end
    sides[side] = nodes[1]
    if slab or stores_all or not factors.is_plain(form, nodes[1], rate) then
      nodes[1] = slab and nodes[1] or narrowed(nodes[1], pairs[1][3 - side])
      sides[side] = P.convert(self:store_factor(form, nodes, rate, slab), wide)
    end
  end
  local term = form.graph:node("mul", wide, sides)
  local window = slab and { slab, table.unpack(fold.window) } or fold.window
  local total = form:add_fold({ name = "sum", key = "sum", window = window, term = term }, function(carry)
    return P.constant(form.graph, wide, 0), Form.sum_step(term, carry)
  end).total
  local loops = factors.loops_of(form, total.rate)
  return extract(form, loops, total), loops
end

---@param form Form
---@param fold WindowFold
---@param split Split
---@return Node what stands for its total
function Cut:multiply(form, fold, split)
  local own, loops = self:product(form, fold, split.pairs, false)
  if not formula.has_affine_factors(own) then
    own, loops = self:product(form, fold, split.pairs, true)
  end
  local sums, is_new = self:temporary({ own }, "sums")
  if is_new then
    sums.like, sums.like_slots = self.whole.operands[#self.whole.operands], {}
    for i, loop in ipairs(own.loops) do
      sums.like_slots[i] = loop.origin
    end
    self:add { form = own, target = sums, is_product = true }
  end
  local total = P.convert(read(form, sums, loops), fold.total.type)
  for _, apply in ipairs(split.outer) do
    total = apply(total)
  end
  return total
end

-- Elements ----------------------------------------------------------------------------------------

--- Whether an access is a strided view of its operand.
---@param form Form
---@param access Access
---@return boolean
function Cut.is_view(form, access)
  for slot in ipairs(access.subscripts) do
    if not nests.stepping_loop(form, access, slot) then return false end
  end
  return not access.padding
end

--- Stores what is no view, so that the rest is a map of views, as a product's epilogue must be.
---@param form Form
---@return Form
function Cut:leave_views(form)
  local all, replacements, seen = Form.rate_of(form.loops), {}, {}
  local function is_odd(node)
    local access = form.access_of[node]
    return node.op == "index" or access ~= nil and not Cut.is_view(form, access)
  end
  local function visit(node)
    if seen[node] then return end
    seen[node] = true
    local has_odd = false
    for _, leaf in ipairs(Graph.order { node }) do
      has_odd = has_odd or is_odd(leaf)
    end
    if is_odd(node) or has_odd and all & ~node.rate ~= 0 then
      replacements[node] = self:store(form, node)
    else
      for _, arg in ipairs(has_odd and node.args or {}) do
        visit(arg)
      end
    end
  end
  visit(form.result)
  local result = Graph.rewriter(function(node) return replacements[node] end)(form.result)
  return extract(form, form.loops, result)
end

--- The sums that a form reads at each of its own points, if it folds nothing.
---@param form Form
---@return Access[]
function Cut.whole_sums(form)
  local found = {}
  for _, access in ipairs(form.folds[1] and {} or Cut.accesses(form)) do
    local writer = (access.operand.writers or {})[1]
    local fits = writer and writer.is_product and #access.subscripts == #form.loops
    for i, loop in ipairs(form.loops) do
      fits = fits and nests.stepping_loop(form, access, i) == loop
    end
    found[#found + 1] = fits and access or nil
  end
  return found
end

--- Takes out one fold that the form's own nest should not have, if there is any.
---@param form Form
---@return Form?
function Cut:take_fold(form)
  local early, all, window = early_totals(form), Form.rate_of(form.loops), nil
  for _, node in ipairs(form:reach(form.results, true)) do -- the innermost first
    local fold = form.fold_of[node]
    local split = fold and factors.split(form, fold)
    local may_stay = fold and not (split or early[node]) and all & ~node.rate == 0
    window = window or may_stay and fold.window
    if fold and not (may_stay and fold.window == window) then
      local value = Form.result_of(fold)
      local stored = split and self:multiply(form, fold, split) or self:store(form, value)
      return extract(form, form.loops, form.result, { [value] = stored })
    end
  end
  return nil
end

--- Adds the parts that fill a target with a form's result.
---@param form Form
---@param target Shaped
---@param slab integer?
function Cut:finish(form, target, slab)
  for rest in function() return self:take_fold(form) end do
    form = rest
  end
  if Cut.whole_sums(form)[1] then form = self:leave_views(form) end
  self:add { form = form, target = target, slab = slab }
end

---@param kernel Kernel
---@return Cut
function Cut.of(kernel)
  local whole = kernel.form
  local self = setmetatable({ whole = whole, parts = {}, temporaries = {}, known = {} }, Cut)
  local out = whole.operands[#whole.operands]
  for i, loop in ipairs(whole.loops) do
    loop.origin = i
  end
  for i, result in ipairs(whole.results) do
    local target = i == 1 and out
      or { name = kernel.output_names[i], position = out.position + i - 1, slots = out.slots }
    target.dtype = kernel.outputs[i]
    self:finish(extract(whole, whole.loops, result), target)
  end
  return self
end

return Cut
