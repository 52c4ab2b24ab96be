-- The gradient of `softmax_over`. Each weight is made again from its score and the log-sum-exp:
--
--   weight = exp(score - lse)            shift = the sum over columns of grad * mean, less grad_lse
--   grad_score = weight * (the sum over columns of grad * value - shift)
--   grad_value = weight * grad           grad_sink = -exp(sink - lse) * shift
local Form = require "indexed.form"
local P = require "ir.primitives"
local Tiling = require "gradient.tiling"
local Value = require "language.value"
local bounds = require "attention.bounds"
local copy = require "indexed.copy"
local factors = require "composite.factors"
local sites = require "gradient.sites"
local softmax = require "attention.softmax"
local types = require "ir.types"

local i32 = types.named.i32
local summed, loops_of, within = sites.summed, sites.loops_of, sites.within

--- A softmax that gradients have reached. It waits for those of both its results, which may come
--- by way of different tensors, so that one pass over the tiles serves them.
---@class Waiting
---@field key string
---@field site Site whose seed is the gradient of the fold
---@field fold WindowFold the mean, if a gradient has reached that
---@field of_lse Shaped[] gradients of the log-sum-exp

---@alias Follow fun(site: Site, root: Node) takes a site's seed on from a node

local gradient = {}

--- Notes the gradient of one of a softmax's results.
---@param all Waiting[]
---@param site Site
---@param fold WindowFold
---@param share Node
function gradient.wait(all, site, fold, share)
  local own, loops = assert(softmax.of(fold)), loops_of(site, fold.total)
  local lse = softmax.lse(site.form, own)
  local rows = copy.extract(site.form, loops_of(site, lse), lse)
  local key, found = { site.tiling and site.tiling.name or "", rows.result.id }, nil
  for _, loop in ipairs(rows.loops) do
    key[#key + 1] = loop.extent and loop.extent.id or "group " .. loop.group.id
  end
  for _, other in ipairs(all) do
    local has_room = not (own.value and softmax.of(other.fold).value)
    found = found or has_room and other.key == table.concat(key, ":") and other
  end
  if not found then
    found = { key = table.concat(key, ":"), of_lse = {} }
    all[#all + 1] = found
  end
  if own.value or not found.fold then
    found.fold, found.site = fold, within(site, loops, own.value and summed(site, loops, share))
  end
  if not own.value then table.insert(found.of_lse, sites.stored(site, loops, share)) end
end

--- Removes one that reads a tensor, or without that, any one.
---@param all Waiting[]
---@param x Shaped?
---@return Waiting?
function gradient.take(all, x)
  for i, waiting in ipairs(all) do
    local reads = not x
    for _, access in ipairs(waiting.site.form.accesses) do
      reads = reads or (access.operand.unrounded or access.operand) == x
    end
    if reads then return table.remove(all, i) end
  end
  return nil
end

--- A node through which nothing flows where a weight is 0, even if its derivative is NaN there.
---@param form Form
---@param node Node
---@param weight Node
---@return Node
function gradient.guarded(form, node, weight)
  local is_element = form.access_of[node.op == "convert" and node.args[1] or node]
  return is_element and node or P.select(P.ne(weight, 0), node, 0)
end

--- Takes a term's gradient to one of its factors, summed over the loops that this lacks.
---@param follow Follow
---@param site Site
---@param factor Node
---@param share Node
local function flow_to_factor(follow, site, factor, share)
  local loops = loops_of(site, factor)
  local seed = summed(site, loops, share)
  follow(within(site, loops, seed), gradient.guarded(site.form, factor, seed))
end

--- Takes a gradient into a sum of products in a score, if a fold is one. A factor that is not
--- finite counts as 0 in the other's gradient: it is hidden, or else the seed is NaN already.
---@param follow Follow
---@param site Site whose seed is the fold's gradient
---@param fold WindowFold
---@return boolean
function gradient.flow_into_product(follow, site, fold)
  local split, total = factors.split(site.form, fold), nil
  if not split then return false end
  for _, pair in ipairs(split.pairs) do
    local sum = site.form:sum(fold.window, pair[1] * pair[2])
    total = total and total + sum or sum
  end
  for _, apply in ipairs(split.outer) do
    total = apply(total)
  end
  if split.pairs[2] or split.outer[1] then
    follow(site, gradient.guarded(site.form, total, site.seed))
    return true
  end
  local pair, inside = split.pairs[1], within(site, site.loops, nil, fold.window)
  for side, factor in ipairs(pair) do
    local other = pair[3 - side]
    local finite = P.select(P.lt(P.abs(other), math.huge), other, 0)
    flow_to_factor(follow, inside, factor, site.seed * finite)
  end
  return true
end

--- A score is rounded otherwise than it was for the log-sum-exp, so it is kept from passing that.
---@param score Node
---@param lse Node
---@return Node
local function weigh(score, lse)
  local t = score.type
  local tuned = softmax.formulas.weigh(Value.new(P.lesser(lse, score), t), Value.new(lse, t))
  local weight = P.call("exp", P.libm("exp", score - lse), tuned.node)
  weight.callee = softmax.formulas.weigh
  return P.select(P.eq(score, -math.huge), 0, weight)
end

--- A score, with its length and its conditions on indices as comparisons of three small tensors.
--- Those fill vectors, and let the weights be a product's epilogue.
---@param site Site
---@param own Softmax
---@return Node
local function bounded(site, own)
  local keys, first, last, score = assert(own.key.extent), bounds.of(own)
  local function place(node)
    local loops = loops_of(within(site, site.loops, nil, { own.key }), node)
    return summed(within(site, loops), loops, P.convert(P.max(P.min(node, keys), 0), i32))
  end
  last = own.length == keys and last or P.min(last, own.length)
  local has_first = first.op ~= "constant" or first.attr > 0
  if last == keys and not has_first then return score end
  local key = place(own.key.index)
  local is_seen = has_first and P.le(place(first), key) & P.lt(key, place(last))
    or P.lt(key, place(last))
  site.form:check(P.le(keys, i32.highest), "{} keys are too many for a gradient", { keys })
  return P.select(is_seen, score, -math.huge)
end

--- Takes the gradients that a softmax has waited for to its sink, its scores and its values.
---@param follow Follow
---@param waiting Waiting
function gradient.flow(follow, waiting)
  local site, own = waiting.site, assert(softmax.of(waiting.fold))
  local form, grad, keys = site.form, site.seed, waiting.fold.window
  local lse = softmax.lse(form, own)
  local rows = loops_of(site, lse)
  local by_row = within(site, rows)
  local shift = grad and summed(site, rows, grad * waiting.fold.total)
  for _, x in ipairs(waiting.of_lse) do
    local part = form:read_at(x, Form.at(rows)).node
    shift = shift and shift - part or -part
  end
  shift, lse = summed(by_row, rows, assert(shift)), summed(by_row, rows, lse)
  follow(within(site, rows, -weigh(own.sink, lse) * shift), own.sink)

  local by_score, by_value = within(site, rows, nil, keys), within(site, rows, nil, keys)
  for _, loop in ipairs(site.loops) do
    by_value.loops[#by_value.loops + 1] = loop.rate & lse.rate == 0 and loop or nil
  end
  if not site.tiling then
    local tiling, tiled = Tiling.new(site, rows, own), Form.rate_of(by_score.loops)
    by_score.tiling, by_score.tiled, by_value.tiling, by_value.tiled = tiling, tiled, tiling, tiled
    tiling.earliest = form.access_of[shift].operand
  end
  local weight = summed(by_score, by_score.loops, weigh(bounded(site, own), lse))
  local pull = grad and summed(by_value, by_score.loops, grad * own.value) - shift or -shift
  local seen = select(2, bounds.peel(own.score))
  follow(within(by_score, by_score.loops, weight * pull), P.select(P.ne(weight, 0), seen, 0))
  if grad then flow_to_factor(follow, by_value, own.value, weight * grad) end
end

return gradient
