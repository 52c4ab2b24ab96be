-- Cuts an indexed op at its sums, into parts that each run as one loop nest: products of plain
-- factors, and the elements that come before and after them. Temporaries lie between the parts.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local attend = require "composite.attend"
local copy = require "indexed.copy"
local diagnostic = require "language.diagnostic"
local factors = require "composite.factors"
local multiply = require "composite.multiply"
local nests = require "indexed.nest"
local pairwise = require "kinds.pairwise"
local pieces = require "composite.pieces"
local softmax = require "attention.softmax"
local tensors = require "composite.tensors"
local types = require "ir.types"
local views = require "composite.views"

local extract = copy.extract
local i64 = types.named.i64

---@alias Temporary Shaped

--- What a temporary has beyond other tensors.
---@class Shaped
---@field number integer?
---@field decoded Temporary? of an input that may be quantized
---@field is_factor boolean?
---@field has_lanes boolean? as in a `wick_temporary`
---@field slab integer? the slot along which its parts lie, if several write it
---@field like Shaped? an operand whose order of axes it follows
---@field like_slots table<integer, integer>? that operand's, by its own
---@field writers OpPart[]?

---@class OpPart
---@field form Form
---@field target Shaped
---@field slab integer? which one it writes, from 0
---@field is_product boolean?
---@field is_pairwise boolean? it folds another function of two factors
---@field is_update boolean? its result is what it adds to, plus a term
---@field is_copy boolean? it has nothing to do if its one input has its output's shape
---@field decodes boolean? likewise, unless its input is quantized
---@field viewed Viewed?

---@class Cut
---@field whole Form
---@field parts OpPart[] each after those that it reads
---@field temporaries Temporary[]
---@field outputs Shaped[]
---@field most_rows integer? if it is for so few that no computed weight is stored; 0 if none
---@field chunk Node? the value that is the length of a chunk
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

--- Whether a form cannot run as one nest; and whether it has a fold that suits tiles.
---@param form Form
---@return boolean, boolean
function Cut.judge(form)
  if softmax.first(form, form.results) then return true, true end
  local has_product = false
  for _, fold in ipairs(folds_in(form, form.results)) do
    has_product = has_product
      or factors.split(form, fold) ~= nil
      or pairwise.factors(form, fold) ~= nil
  end
  local has_several = #form.windows > 1 or #form.results > 1 or form.tensors[1] or form.outputs
  return (has_several or next(early_totals(form))) ~= nil, has_product
end

-- Temporaries -------------------------------------------------------------------------------------

--- The operand that most of a part's loops run through, and by which slots.
---@param form Form
---@return Shaped?, table<integer, integer>
local function leader_of(form)
  local leader, most, best = nil, 0, {}
  for _, access in ipairs(form:needed_accesses()) do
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

---@param name string
---@param slots Slot[]
---@param dtype Type
---@param form Form that fills it
---@param like Shaped? a tensor with the same slots, whose order of axes it should have
---@return Temporary
function Cut:new_temporary(name, slots, dtype, form, like)
  local made =
    { name = name, number = #self.temporaries + 1, slots = {}, dtype = dtype, writers = {} }
  made.like, made.like_slots = leader_of(form)
  for i, slot in ipairs(slots) do
    made.slots[i] = { extent = slot.extent, group = slot.group }
    made.like_slots[i] = like and i or made.like_slots[i]
  end
  self.temporaries[made.number], made.like = made, like or made.like
  return made
end

--- The temporary that some forms fill, a slab each; and whether it is new.
---@param forms Form[] with the same loops
---@param name string
---@param slab integer? the slot of its slabs, if there are several forms
---@return Temporary, boolean
function Cut:temporary(forms, name, slab)
  local key, first = { name, slab or 0 }, forms[1]
  for _, loop in ipairs(first.loops) do
    key[#key + 1] = loop.extent and loop.extent.id or "group " .. loop.group.id
  end
  for _, form in ipairs(forms) do
    key[#key + 1] = "of " .. form.result.id
  end
  local known = self.known[table.concat(key, ":")]
  if known then return known, false end
  name = ("%s %d"):format(name, #self.whole.tensors + #self.temporaries + 1)
  local made = self:new_temporary(name, first.loops, first.result.type, first)
  if slab then
    table.insert(made.slots, slab, { extent = P.constant(first.graph, i64, #forms) })
    for slot = #made.slots, slab + 1, -1 do -- it goes just outside the axis after it
      made.like_slots[slot] = made.like_slots[slot - 1]
    end
  end
  self.known[table.concat(key, ":")], made.slab = made, slab
  return made, true
end

---@param form Form
---@param temporary Temporary
---@param coordinates Coordinate[]
---@return Node
function Cut.read(form, temporary, coordinates)
  local subscripts = {}
  for i, at in ipairs(coordinates) do
    subscripts[i] = at.group and { loop = at }
      or { index = at.least and at.index - at.least or at.index }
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
  return P.convert(Cut.read(form, temporary, loops), node.type)
end

---@param part OpPart
function Cut:add(part)
  self.parts[#self.parts + 1] = part
  table.insert(part.target.writers or {}, part)
end

-- Elements ----------------------------------------------------------------------------------------

--- The sums that a form reads at each of its own points, if it folds nothing, and so could be their
--- epilogue. Experts take none.
---@param form Form
---@return Access[]
function Cut.whole_sums(form)
  local found = {}
  for _, access in ipairs(form.folds[1] and {} or form:needed_accesses()) do
    local writer = (access.operand.writers or {})[1]
    local fits = writer and writer.is_product and #access.subscripts == #form.loops
    fits = fits and not (writer.viewed and writer.viewed.planner == "experts")
    for i, loop in ipairs(form.loops) do
      fits = fits and nests.stepping_loop(form, access, i) == loop
    end
    found[#found + 1] = fits and access or nil
  end
  return found
end

--- The fold that a form's result is, but for any conversion.
---@param form Form
---@return WindowFold?
local function sole_fold(form)
  local root, fold = form.result, form.folds[#form.folds]
  local value = fold and Form.result_of(fold)
  return value and (root == value or root.op == "convert" and root.args[1] == value) and fold or nil
end

--- Only a reduction or a product can run through a group's axes.
---@param fold WindowFold
---@return boolean
local function has_group(fold)
  for _, loop in ipairs(fold.window) do
    if loop.group then return true end
  end
  return false
end

--- Whether a fold is worth making a reduction of views. A general kernel finds no vectors if the
--- window runs along the last axis of every tensor that it reads.
---@param form Form
---@param fold WindowFold
---@return boolean
local function is_reduction(form, fold)
  local window, along = Form.rate_of(fold.window), nil
  for _, node in ipairs(Graph.order { fold.term }) do
    local subscripts = node.rate & window ~= 0 and (form.access_of[node] or {}).subscripts
    local last = subscripts and subscripts[#subscripts].index
    if subscripts then
      along = along ~= false and last ~= nil and last.rate & (Form.LOOPS | window) == window
    end
  end
  return has_group(fold) or along == true and fold.name ~= "fold"
end

--- Takes out one fold that the form's own nest should not have, if there is any.
---@param form Form
---@param keeps_reduction boolean? one that is its whole result
---@return Form?
function Cut:take_fold(form, keeps_reduction)
  local merged = attend(self, form) or factors.merge_sums(form)
  if merged then return extract(form, form.loops, form.result, { replacements = merged }) end
  local early, all, window = early_totals(form), Form.rate_of(form.loops), nil
  for _, node in ipairs(form:reach(form.results, true)) do -- the innermost first
    local fold = form.fold_of[node]
    local split = fold and factors.split(form, fold)
    local pair = fold and not (split or has_group(fold)) and { pairwise.factors(form, fold) } or {}
    local may_stay = fold and not (split or pair[1] or early[node]) and all & ~node.rate == 0
    if may_stay and (is_reduction(form, fold) or views.reduction(form, fold)) then
      may_stay = keeps_reduction == true and fold == sole_fold(form)
    end
    window = window or may_stay and fold.window
    if fold and not (may_stay and fold.window == window) then
      local value = Form.result_of(fold)
      local stored = split and self.most_rows and multiply.in_registers(self, form, fold, split)
        or split and multiply.products(self, form, fold, split)
        or pair[1] and multiply.pairs(self, form, fold, table.unpack(pair))
        or self:store(form, value)
      return extract(form, form.loops, form.result, { replacements = { [value] = stored } })
    end
  end
  return nil
end

---@param form Form
---@param keeps_reduction boolean?
---@return Form
function Cut:take_folds(form, keeps_reduction)
  for rest in function() return self:take_fold(form, keeps_reduction) end do
    form = rest
  end
  return form
end

--- Whether a form's result is a temporary's element at the same place.
---@param form Form
---@return boolean
local function is_copy(form)
  local access = form.access_of[form.result]
  if not (access and access.operand.number and #access.subscripts == #form.loops) then
    return false
  end
  for i, loop in ipairs(form.loops) do
    local subscript = access.subscripts[i]
    if subscript.loop ~= loop and not (loop.index and subscript.index == loop.index) then
      return false
    end
  end
  return true
end

--- Adds the parts that fill a target with a form's result.
---@param form Form
---@param target Shaped
---@param slab integer?
function Cut:finish(form, target, slab)
  form = pieces.shed(self, self:take_folds(form, not slab))
  local part, fold = { target = target, slab = slab }, sole_fold(form)
  if fold and is_reduction(form, fold) then
    form = pieces.leave_views(self, form, fold)
    fold = sole_fold(form)
  end
  part.viewed, part.is_copy = fold and views.reduction(form, fold), not slab and is_copy(form)
  if fold and has_group(fold) and not part.viewed then
    diagnostic.fail("a gradient sums over too many axes or operands at once", "split the op in two")
  end
  part.form = not part.is_copy and Cut.whole_sums(form)[1] and pieces.leave_views(self, form)
    or form
  self:add(part)
end

---@param kernel Kernel
---@param most_rows integer? to cut it for a few rows
---@return Cut
function Cut.of(kernel, most_rows)
  local whole = kernel.form
  local self =
    setmetatable({ whole = whole, parts = {}, temporaries = {}, known = {}, outputs = {} }, Cut)
  self.rests, self.kept, self.most_rows = {}, {}, most_rows
  self.tilings, self.optional = {}, kernel.op.optional
  local out = whole.operands[#whole.operands]
  for i, loop in ipairs(whole.loops) do
    loop.origin = i
  end
  for i, dtype in ipairs(kernel.outputs) do
    local slots = whole.outputs and whole.outputs[i].slots or out.slots
    self.outputs[i] = {
      name = kernel.output_names[i],
      position = out.position + i - 1,
      slots = slots,
      dtype = dtype,
    }
  end
  for i, target in ipairs(self.outputs) do
    local x = whole.outputs and whole.outputs[i]
    self:finish(
      x and tensors.output(self, x) or tensors.expand(self, whole, whole.results[i]),
      target
    )
  end
  return self
end

return Cut
