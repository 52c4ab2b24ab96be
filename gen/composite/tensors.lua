-- What becomes of the tensors that calls of other ops give. Once its products are cut out, one that
-- is read element for element is inlined. Any other is kept in a temporary.
local Form = require "indexed.form"
local P = require "ir.primitives"
local copy = require "indexed.copy"
local pieces = require "composite.pieces"
local tiles = require "composite.tiles"
local views = require "composite.views"

---@class Shaped
---@field updates Form[]? of a tensor that starts as its form says: each then adds to it
---@field is_kept boolean? it is never inlined

---@class Cut
---@field rests table<Shaped, Form> each tensor's form, without the folds that have been cut out
---@field kept table<Shaped, Temporary>

local tensors = {}

---@param access table
---@return boolean
local function is_direct(access)
  local fits = not (access.padding or access.is_cropped)
  for i, subscript in ipairs(access.subscripts) do
    local index = Form.unstretched(subscript.index, access.operand.slots[i].extent)
    fits = fits and (not index or index.op == "index")
  end
  return fits
end

--- A form that reads temporaries in place of tensors, or has those inlined.
---@param cut Cut
---@param form Form
---@param result Node
---@return Form
function tensors.expand(cut, form, result)
  local function read(scope, access)
    local x = access.operand
    if not x.form then return nil end
    local is_kept = x.is_kept or x.form.rows or x.updates or x.form.is_fitted or form.is_fitted
    local rest = not is_kept and is_direct(access) and tensors.rest(cut, x)
    if rest and not rest.folds[1] then
      return copy.inline(scope, rest, access.subscripts)(rest.result)
    end
    access.operand = tensors.keep(cut, x)
    return nil
  end
  return copy.extract(form, form.loops, result, { read = read })
end

---@param cut Cut
---@param x Shaped
---@return Form
function tensors.rest(cut, x)
  cut.rests[x] = cut.rests[x] or cut:take_folds(tensors.expand(cut, x.form, x.form.result))
  return cut.rests[x]
end

---@param cut Cut
---@param x Shaped
---@return Temporary
local function keep_rows(cut, x)
  local form = Form.beside(x.form, x.form.loops)
  local scope = { form = form, open = 0 }
  function scope.read(_, access)
    access.operand = access.operand.form and tensors.keep(cut, access.operand) or access.operand
  end
  local inner = copy.inline(scope, x.form, Form.at(form.loops))
  form.results, form.rows = {}, x.form.rows
  form.needs_elements, form.is_summed = x.form.needs_elements, x.form.is_summed
  for i, node in ipairs(x.form.results) do
    form.results[i] = inner(node)
  end
  local kept = cut:new_temporary(x.name, x.slots, x.dtype, form)
  local is_copy = form.is_summed and form.results[1].type == x.dtype
  cut:add { form = form, target = kept, viewed = views.rows(form, kept), is_copy = is_copy }
  return kept
end

--- Whether updates of a tensor can run in vectors along its first group, but not its last axis.
---@param x Shaped
---@return boolean
local function has_lanes_first(x)
  local last = x.slots[#x.slots]
  if not (last and x.slots[1].group and last.extent) then return false end
  for _, update in ipairs(x.updates) do
    local subscripts = update.access_of[update.result.args[1]].subscripts
    for i = 2, #subscripts do
      if (subscripts[i].index or subscripts[i].loop).rate & subscripts[1].loop.rate ~= 0 then
        return false
      end
    end
    if subscripts[#subscripts].index.op == "index" then return false end
  end
  return true
end

--- The temporary that holds a tensor.
---@param cut Cut
---@param x Shaped
---@return Temporary
function tensors.keep(cut, x)
  if cut.kept[x] then return cut.kept[x] end
  if x.form.rows then
    cut.kept[x] = keep_rows(cut, x)
    return cut.kept[x]
  end
  local rest, is_new = tensors.rest(cut, x), true
  if x.updates then
    cut.kept[x] = cut:new_temporary(x.name, rest.loops, rest.result.type, rest, x.like)
  else
    cut.kept[x], is_new = cut:temporary({ rest }, x.name:match("%S+"))
  end
  if x.updates and not x.tiling then cut.kept[x].has_lanes = has_lanes_first(x) end
  if is_new then cut:finish(rest, cut.kept[x]) end
  tensors.update(cut, x.updates or {}, cut.kept[x])
  if x.tiling then tiles.cut(cut, x.tiling, tensors) end
  return cut.kept[x]
end

---@param cut Cut
---@param updates Form[]
---@param target Temporary
function tensors.update(cut, updates, target)
  for _, update in ipairs(updates) do
    local form = pieces.shed(cut, cut:take_folds(tensors.expand(cut, update, update.result)))
    cut:add { form = form, target = target, is_update = true }
  end
end

--- The form that fills one of the op's outputs with a tensor.
---@param cut Cut
---@param x Shaped
---@return Form
function tensors.output(cut, x)
  local form = Form.beside(cut.whole, x.slots)
  local result = P.convert(form:read_at(x, Form.at(form.loops)).node, x.dtype)
  for i, loop in ipairs(x.form and not cut.rests[x] and x.form.loops or {}) do
    loop.origin = x == cut.whole.outputs[1] and i or nil
  end
  return tensors.expand(cut, form, result)
end

return tensors
