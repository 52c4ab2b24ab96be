-- Says why a fold that tiles would speed up many times is not on them.
local Form = require "indexed.form"
local Graph = require "ir.graph"

---@class Cliff
---@field place Place
---@field reason string

--- The accesses that a fold's own steps read, one for each operand.
---@param form Form
---@param fold WindowFold
---@return Access[]
local function accesses_of(form, fold)
  local found, seen, window = {}, {}, Form.rate_of(fold.window)
  for _, node in ipairs(Graph.order { fold.step }) do
    local access = node.rate & window ~= 0 and form.access_of[node]
    local key = access and access.operand.name .. (node.rate & Form.LOOPS)
    if access and not seen[key] then
      found[#found + 1], seen[key] = access, true
    end
  end
  return found
end

---@param access Access
---@return boolean
local function is_picked(access)
  for _, subscript in ipairs(access.subscripts) do
    if subscript.index and subscript.index.rate & (Form.DATA | Form.WINDOW) == Form.DATA then
      return true
    end
  end
  return false
end

local reasons = {
  whole = "its fold of %s and %s is not on tiles, as an update or an op in place is never cut",
  picked = "the rows of %s are not grouped by the index of %s, which must pick the first of its "
    .. "three axes",
  chosen = "its fold is not on tiles, as a where holds both factors; put it around just one",
  mixed = "its fold of %s and %s is not on tiles, as its term does not split into two factors",
}

--- What keeps a fold from the tiles, if it reads the same elements for many of its results.
---@param kernel Kernel
---@param form Form
---@param fold WindowFold
---@return string?
local function reason_for(kernel, form, fold)
  local accesses = accesses_of(form, fold)
  local is_whole = form.updated and not kernel.op.whole or kernel.op.spec.in_place
  for _, a in ipairs(accesses) do
    for _, b in ipairs(accesses) do
      local own, other = a.node.rate & Form.LOOPS, b.node.rate & Form.LOOPS
      if other & ~own ~= 0 and (own & ~other ~= 0 or is_picked(b)) then
        local reason = is_whole and reasons.whole
          or is_picked(b) and reasons.picked
          or fold.term.op == "select" and reasons.chosen
          or reasons.mixed
        return reason:format(a.operand.name, b.operand.name)
      end
    end
  end
  return nil
end

--- The first such fold of a form that runs as it is written.
---@param kernel Kernel
---@param form Form
---@return Cliff?
return function(kernel, form)
  for _, node in ipairs(form:reach(form.results, true)) do
    local fold = form.fold_of[node]
    local reason = fold and reason_for(kernel, form, fold)
    if reason then
      return { place = fold.place or (kernel.op.whole or kernel.op).place, reason = reason }
    end
  end
  return nil
end
