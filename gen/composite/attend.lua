-- Takes a softmax out of a form.
local softmax = require "attention.softmax"

--- What stands for the first softmax of a form, if it has one.
---@param _ Cut
---@param form Form
---@return table<Node, Node>?
return function(_, form)
  local fold = softmax.first(form, form.results)
  return fold and { [fold.total] = softmax.spell_out(form, fold) }
end
