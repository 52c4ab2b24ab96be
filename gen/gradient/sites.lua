-- The places in a form that a gradient flows through: some of its loops, and a seed at each point.
local Form = require "indexed.form"
local transpose = require "gradient.transpose"

---@class Site
---@field form Form
---@field loops Loop[]
---@field seed Node? the gradient of what is being differentiated there
---@field tiling Tiling? if it has a softmax's queries and keys, or follows from one that has
---@field tiled integer? the rates of its loops that are that tiling's

local sites = {}

--- A site's loops that a node varies with.
---@param site Site
---@param node Node
---@return Loop[]
function sites.loops_of(site, node)
  local loops = {}
  for _, loop in ipairs(site.loops) do
    loops[#loops + 1] = node.rate & loop.rate ~= 0 and loop or nil
  end
  return loops
end

--- A site with some of another's loops, and then those of any window.
---@param site Site
---@param loops Loop[]
---@param seed Node?
---@param window Loop[]?
---@return Site
function sites.within(site, loops, seed, window)
  local own = { form = site.form, loops = Form.joined(loops, window), seed = seed }
  own.tiling, own.tiled = site.tiling, site.tiled and site.tiled & Form.rate_of(loops)
  return own
end

--- The tensor that has a node for each point of some loops, summed over the site's others.
---@param site Site
---@param loops Loop[]
---@param node Node
---@return Shaped
function sites.stored(site, loops, node)
  local c, slots = sites.within(site, site.loops), {} ---@cast c Contribution
  for i, loop in ipairs(loops) do
    slots[i] = { extent = Form.length(loop), group = loop.group }
  end
  c.access = { operand = { slots = slots }, subscripts = Form.at(loops) } --[[@as table]]
  c.value = node
  local x = assert(transpose.gather(c, node.type))
  x.partial = site.tiling and c
  return x
end

--- The same as an element, so that the loops of a fold only read its gradient.
---@param site Site
---@param loops Loop[]
---@param share Node
---@return Node
function sites.summed(site, loops, share)
  local form = site.form
  if #loops == #site.loops and form.access_of[share.op == "convert" and share.args[1] or share] then
    return share
  end
  return form:read_at(sites.stored(site, loops, share), Form.at(loops)).node
end

return sites
