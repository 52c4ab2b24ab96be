-- Finds the queries, keys and values of a softmax, and what each of its loops is to the tiles.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local softmax = require "attention.softmax"

local CALL = Graph.rate.CALL

--- The rows that share their keys are a `query` loop by some heads: all of a `head` loop, or each
--- `group` of it. The other loops but the `width` count units, which share nothing.
---@class Roles: Softmax
---@field product WindowFold the sum of products in the score
---@field depth Loop its window
---@field q Node
---@field k Node
---@field scales Node[] the product's other multiplicands, which are the same for all its terms
---@field width Loop? that of the values' columns
---@field query Loop?
---@field head Loop?
---@field group Node?

local roles = {}

---@param node Node
---@param list Node[] gets its multiplicands
local function add_multiplicands(node, list)
  if node.op ~= "mul" then return table.insert(list, node) end
  add_multiplicands(node.args[1], list)
  add_multiplicands(node.args[2], list)
end

--- Fills in a product's factors, if one has the key and the other doesn't.
---@param found Roles
---@param sum WindowFold?
---@return boolean
local function take_product(found, sum)
  if not sum or sum.name ~= "sum" or sum.window[2] or sum.total.type ~= found.score.type then
    return false
  end
  local depth, multiplicands, sides, scales = sum.window[1], {}, {}, {}
  add_multiplicands(sum.term, multiplicands)
  for _, node in ipairs(multiplicands) do
    local side = node.rate & found.key.rate ~= 0 and "k" or "q"
    if node.rate & depth.rate == 0 then
      scales[#scales + 1] = node
    else
      sides[side] = sides[side] and sides[side] * node or node
    end
  end
  found.product, found.depth, found.q, found.k, found.scales = sum, depth, sides.q, sides.k, scales
  return depth.index ~= nil and found.q ~= nil and found.k ~= nil
end

--- The size of a group, if some nodes use a counter only to divide it by that.
---@param nodes Node[] with all that they need
---@param form Form
---@param counter Node
---@return Node?
local function divisor_of(nodes, form, counter)
  local divisor
  for _, node in ipairs(nodes) do
    local args = { table.unpack(node.args) }
    for _, subscript in ipairs(form.access_of[node] and form.access_of[node].subscripts or {}) do
      args[#args + 1] = subscript.index
    end
    for _, arg in ipairs(args) do
      local by = node.op == "floor_div" and args[2].rate <= CALL and args[2] or nil
      if arg == counter and (not by or by ~= (divisor or by)) then return nil end
      divisor = arg == counter and by or divisor
    end
  end
  return divisor
end

---@param form Form
---@param found Roles
local function sort_loops(form, found)
  local cache, rows = form:reach({ found.k, found.value }, true), found.score.rate
  local cached = found.k.rate | (found.value and found.value.rate or 0)
  rows = rows | found.sink.rate | found.length.rate
  for i = #form.loops, 1, -1 do
    local loop = form.loops[i]
    local is_cached = loop.index and loop.rate & cached ~= 0
    local group = is_cached and divisor_of(cache, form, loop.index)
    if is_cached and loop.rate & rows == 0 then
      found.width = found.width or loop
    elseif group and not found.group then
      found.head, found.group = loop, group
    elseif loop.index and not is_cached then
      found.head, found.query = found.head or found.query and loop, found.query or loop
    end
  end
end

--- The slot of an access whose subscript is just a loop's counter, if no other has that loop.
---@param access Access
---@param loop Loop
---@return integer?
function roles.slot_of(access, loop)
  local found
  for slot, subscript in ipairs(access.subscripts) do
    local index = Form.unstretched(subscript.index, access.operand.slots[slot].extent)
    if index and index.rate & loop.rate ~= 0 then
      if found or index ~= loop.index then return nil end
      found = slot
    end
  end
  return found
end

--- The access that one of the three is, if tiles can read it where it lies. Along its columns it
--- has a stride, and so has a query along every loop.
---@param form Form
---@param found Roles
---@param name "q"|"k"|"value"
---@return Access?
function roles.access(form, found, name)
  local node, columns = found[name], name ~= "value" and found.depth or found.width
  local leaf = node.op == "convert" and node.args[1] or node
  local access = form.access_of[leaf]
  if not access or access.padding or leaf.type.compute ~= node.type or leaf.type.bits == 8 then
    return nil
  end
  for slot, subscript in ipairs(name == "q" and access.subscripts or {}) do
    local index = Form.unstretched(subscript.index, access.operand.slots[slot].extent)
    if index and index.op ~= "index" then return nil end
  end
  return (not columns or roles.slot_of(access, columns)) and access or nil
end

--- The folds that a softmax needs, other than its product.
---@param form Form
---@param found Roles
---@return WindowFold[]
function roles.other_folds(form, found)
  local roots, folds = { found.score, found.sink, found.length, found.q, found.k, found.value }, {}
  for _, node in ipairs(form:reach(Form.joined(roots, found.scales))) do
    folds[#folds + 1] = node ~= found.product.total and form.fold_of[node] or nil
  end
  return folds
end

--- Whether tiles can run it with nothing worked out beforehand.
---@param form Form
---@param found Roles
---@return boolean
function roles.is_plain(form, found)
  return roles.access(form, found, "q") ~= nil
    and roles.access(form, found, "k") ~= nil
    and (not found.value or roles.access(form, found, "value") ~= nil)
    and not roles.other_folds(form, found)[1]
end

--- Nil if the softmax has no product, or if no two of its rows share keys that must be worked out.
---@param form Form whose loops are all that the fold varies with
---@param fold WindowFold?
---@return Roles?
function roles.find(form, fold)
  for _, node in ipairs(softmax.of(fold) and Graph.order { assert(fold).term } or {}) do
    local found = softmax.of(fold) --[[@as Roles]]
    if take_product(found, form.fold_of[node]) then
      sort_loops(form, found)
      if found.query or roles.is_plain(form, found) then return found end
    end
  end
  return nil
end

--- The inputs that only give keys or values, along their last axis. They may be quantized.
---@param form Form
---@param found Roles
---@return table<Shaped, boolean>
function roles.caches(form, found)
  local k, caches = roles.access(form, found, "k"), {}
  local v = found.value and roles.access(form, found, "value")
  for _, access in ipairs(form:needed_accesses()) do
    local columns = access == k and found.depth or access == v and found.width
    local fits = columns and roles.slot_of(access, columns) == #access.subscripts
    caches[access.operand] = caches[access.operand] ~= false and fits or false
  end
  return caches
end

--- The slot along which the keys or the values of a page lie, and how many a page has. Unless the
--- key's counter is its subscript, that is `j % n`, and any other has only `j // n`.
---@param form Form
---@param access Access
---@param key Loop
---@return integer?, Node?
function roles.page(form, access, key)
  local whole = roles.slot_of(access, key)
  if whole then return whole, key.extent end
  for slot, subscript in ipairs(access.subscripts) do
    local index, others = subscript.index, {}
    if index and index.op == "floor_mod" and index.args[1] == key.index then
      for i, other in ipairs(access.subscripts) do
        others[#others + 1] = i ~= slot and other.index ~= key.index and other.index or nil
        if other.index == key.index then return nil end
      end
      local size = divisor_of(form:reach(others), form, key.index)
      if size == index.args[2] then return slot, size end
    end
  end
  return nil
end

--- Has the shape rule check the subscripts that tiles step through along the two windows.
---@param form Form
---@param found Roles
function roles.check_sizes(form, found)
  local function check(access, slot, count)
    local x, size = access.operand, slot and access.operand.slots[slot].extent
    local is_stretched = slot and access.subscripts[slot].index.op == "mul"
    if size and size ~= count and not (is_stretched or access.padding) then
      local message = Form.title(x) .. " has shape {}, but an axis of size {} is read up to {}"
      form:check(P.le(count, size), message, { x, size, count })
    end
  end
  for _, access in ipairs(form:needed_accesses()) do
    check(access, roles.slot_of(access, found.depth), found.depth.extent)
    check(access, roles.page(form, access, found.key))
  end
end

return roles
