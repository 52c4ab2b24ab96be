-- Makes a part of a softmax; and before it, parts for whatever its tiles cannot read where it lies.
local Form = require "indexed.form"
local diagnostic = require "language.diagnostic"
local extract = require("indexed.copy").extract
local factors = require "composite.factors"
local roles = require "attention.roles"
local softmax = require "attention.softmax"

---@class OpPart
---@field roles Roles? of a softmax
---@field caches table<Shaped, boolean>? of that: the operands that it may take quantized
---@field lse Temporary? its second output

---@class Cut
---@field cliff Cliff? a softmax that takes memory for all of its scores

--- A form whose result is the same softmax, but with its queries, keys and values in tensors.
---@param cut Cut
---@param form Form
---@param found Roles
---@return Form
local function with_plain_roles(cut, form, found)
  local function plain(name)
    return roles.access(form, found, name) and found[name] or cut:store(form, found[name])
  end
  local replacements, sum = {}, form:sum(found.product.window, plain("q") * plain("k"))
  for _, scale in ipairs(found.scales) do
    sum = sum * scale
  end
  replacements[found.product.total] = sum ~= found.product.total and sum or nil
  local own = setmetatable({ value = found.value and plain("value") }, { __index = found })
  local result = softmax.add(form, own, form.fold_of[form.result].place)
  return extract(form, form.loops, result, { replacements = replacements })
end

--- The same without any fold but its product.
---@param cut Cut
---@param form Form
---@param found Roles
---@return Form
local function without_folds(cut, form, found)
  local replacements, place = {}, form.fold_of[form.result].place
  for _, fold in ipairs(roles.other_folds(form, found)) do
    local value, both = Form.result_of(fold), found.key.rate | found.query.rate
    replacements[value] = cut:store(form, value)
    local reason = "a second fold in its score is stored for every query and key"
    cut.cliff = cut.cliff or value.rate & both == both and { place = place, reason = reason } or nil
  end
  return extract(form, form.loops, form.result, { replacements = replacements })
end

---@param form Form
---@return Roles?
local function roles_of(form) return roles.find(form, form.fold_of[form.result]) end

--- The temporary for the log-sum-exp beside a form's mean, unless another part writes that.
---@param cut Cut
---@param form Form
---@param found Roles
---@return Temporary?
local function temporary_for_lse(cut, form, found)
  local lse = softmax.lse(form, found)
  local loops = factors.loops_of(form, lse.rate)
  if #loops + (found.width and 1 or 0) ~= #form.loops then return nil end
  local temporary, is_new = cut:temporary({ extract(form, loops, lse) }, "softmax")
  return is_new and temporary or nil
end

---@param cut Cut
---@param form Form whose result is the softmax
---@param found Roles
---@param target Temporary
local function add_part(cut, form, found, target)
  local lse = found.value and temporary_for_lse(cut, form, found) or nil
  for _, simplify in ipairs { with_plain_roles, without_folds } do
    form = roles.is_plain(form, found) and form or simplify(cut, form, found)
    found = assert(roles_of(form))
  end
  roles.check_sizes(form, found)
  local part = { form = form, target = target, roles = found, lse = lse }
  part.caches = roles.caches(form, found)
  cut:add(part)
  if lse then lse.writers[1] = part end
end

--- The first softmax that a form needs. A mean comes before its log-sum-exp, which it gives too.
---@param form Form
---@return WindowFold?
local function next_softmax(form)
  local first = softmax.first(form, form.results)
  for _, node in ipairs(first and form:reach(form.results, true) or {}) do
    local own = softmax.of(form.fold_of[node])
    local is_its_mean = own and own.value and own.score == assert(first).term
    if is_its_mean and not softmax.first(form, { assert(own).value }) then
      return form.fold_of[node]
    end
  end
  return first
end

--- What stands for a softmax of a form, if it has one.
---@param cut Cut
---@param form Form
---@return table<Node, Node>?
return function(cut, form)
  local fold = next_softmax(form)
  if not fold then return nil end
  local loops = factors.loops_of(form, fold.total.rate)
  local own = extract(form, loops, fold.total)
  local found = roles_of(own)
  if found then
    local temporary, is_new = cut:temporary({ own }, "softmax")
    if is_new then add_part(cut, own, found, temporary) end
    return { [fold.total] = cut.read(form, temporary, loops) }
  end
  local reason = "its softmax is not on tiles, as its score has no sum of a query times a key in "
    .. "the same dtype, or no two queries share keys and values"
  if softmax.of(fold).length ~= fold.window[1].extent then
    diagnostic.fail("a softmax that is not on tiles cannot have a length", reason, fold.place)
  end
  cut.cliff = cut.cliff or { place = fold.place, reason = reason }
  return { [fold.total] = softmax.spell_out(form, fold) }
end
