-- Stores pieces of a form beforehand, so that what is left suits one part.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local extract = require("indexed.copy").extract
local set = require "set"
local views = require "composite.views"

local pieces = {}

--- A tile has few heads, so storing these would save nothing.
local cheap = set "add sub mul"

--- Stores what is no view, so that the rest is a map of views: of the form's result, as a product's
--- epilogue must be; or of a fold's term.
---@param cut Cut
---@param form Form
---@param fold WindowFold?
---@return Form
function pieces.leave_views(cut, form, fold)
  local space = Form.joined(form.loops, fold and fold.window)
  local all, replacements, seen = Form.rate_of(space), {}, {}
  local function is_odd(node)
    local access = form.access_of[node]
    if not access then return node.op == "index" end
    return not views.of(access, space)
  end
  local function visit(node)
    if seen[node] then return end
    seen[node] = true
    local has_odd = false
    for _, leaf in ipairs(Graph.order { node }) do
      has_odd = has_odd or is_odd(leaf)
    end
    local stays = cut.is_in_tile and node.type.is_float and cheap[node.op]
    if is_odd(node) or has_odd and all & ~node.rate ~= 0 and not stays then
      replacements[node] = cut:store(form, node)
    else
      for _, arg in ipairs(has_odd and node.args or {}) do
        visit(arg)
      end
    end
  end
  visit(fold and fold.term or form.result)
  return extract(form, form.loops, form.result, { replacements = replacements })
end

---@param form Form
---@param root Node
---@return integer operands, integer accesses
local function count_reads(form, root)
  local seen, operands, accesses = {}, 0, 0
  for _, node in ipairs(form:reach({ root }, true)) do
    local x = form.access_of[node] and form.access_of[node].operand
    operands, accesses = operands + (x and not seen[x] and 1 or 0), accesses + (x and 1 or 0)
    seen[x or node] = true
  end
  return operands, accesses
end

--- Stores the largest pieces that one part can compute, until the rest fits in one too.
---@param cut Cut
---@param form Form
---@return Form
function pieces.shed(cut, form)
  local function fits(operands, accesses)
    return operands < Form.limits.operands - 1 and accesses < Form.limits.accesses
  end
  if fits(count_reads(form, form.result)) then return form end
  local piece, most, roots = nil, 1, { form.result }
  for _, fold in ipairs(form.folds) do
    roots[#roots + 1] = fold.term
  end
  for _, node in ipairs(Graph.order(roots)) do
    local operands, accesses = count_reads(form, node)
    local is_larger = accesses > most or accesses == most and node.op == "call"
    if #node.args > 0 and fits(operands, accesses) and is_larger then
      piece, most = node, accesses
    end
  end
  if not piece or most < 2 then return form end
  local replacements = { [piece] = cut:store(form, piece) }
  return pieces.shed(cut, extract(form, form.loops, form.result, { replacements = replacements }))
end

return pieces
