-- Divides a hook's work on a CPU. Scalar code makes tables of what varies with only the row, only
-- the key, or only the distance between them. A map does the rest, with those as its inputs.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local bounds = require "attention.bounds"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local outline = require "attention.outline"
local set = require "set"
local types = require "ir.types"

local i64, MOST_INPUTS = types.named.i64, constants.WICK_HOOK_INPUTS

---@class HookInput
---@field kind "QUERY"|"KEY"|"DISTANCE"|"PAIR"|"ELEMENT" as in a `wick_hook_input`
---@field node Node what scalar code works out
---@field access AttentionAccess? of an element
---@field follows integer? of a pair: the input that is all that it knows of its query

--- A map's first operand is the products, or for a test what it has found so far.
---@class HookMap
---@field root Node in a graph that all hooks share, so that equal ones are one node
---@field reads integer a bit for each input

---@class Hooks
---@field inputs HookInput[]
---@field scores (HookMap|false)[] for each variant; false if its scores are its products
---@field tests (HookMap|false)[]

local comparisons, shared = set "eq ne lt le", Graph.new()

--- How far an index moves if the query and the key both move on by one.
---@param own Attention
---@param node Node
---@return integer?
local function drift(own, node)
  local down = bounds.slope(node, own.query and own.query.index)
  local across = bounds.slope(node, own.key.index)
  return down and across and down + across
end

--- A node's arguments, or its subscripts if it is an access.
---@param own Attention
---@param node Node
---@return Node[]
local function parts_of(own, node)
  local access, parts = own.form.access_of[node], { table.unpack(node.args) }
  for _, subscript in ipairs(access and access.subscripts or {}) do
    parts[#parts + 1] = subscript.index
  end
  return parts
end

--- A function that tells whether a node is the same wherever the key is as far from the query.
---@param own Attention
---@return fun(node: Node): boolean
local function distance_test(own)
  local both, known = own.key.rate | (own.query and own.query.rate or 0), {}
  local function holds(node)
    if node.rate & both == 0 or node.type == i64 and drift(own, node) == 0 then return true end
    if known[node] ~= nil then return known[node] end
    local args = parts_of(own, node)
    if comparisons[node.op] and drift(own, args[1]) then
      if drift(own, args[1]) == drift(own, args[2]) then return true end
    end
    known[node] = #args > 0
    for _, arg in ipairs(args) do
      known[node] = known[node] and holds(arg)
    end
    return known[node]
  end
  return holds
end

--- All that a pair knows of its query, if that is one value that queries may share, as `i // 64`.
---@param own Attention
---@param pair Node
---@return Node?
local function shared_by_queries(own, pair)
  local found, seen = {}, {}
  local function visit(node)
    if seen[node] or not own.query or node.rate & own.query.rate == 0 then return end
    seen[node] = true
    if node.rate & own.key.rate == 0 then return table.insert(found, node) end
    for _, part in ipairs(parts_of(own, node)) do
      visit(part)
    end
  end
  visit(pair)
  return #found == 1 and not bounds.slope(found[1], own.query.index) and found[1] or nil
end

--- A function that gives the kind of input that a node is, unless the map must work it out.
---@param own Attention
---@return fun(node: Node): string?
local function classifier(own)
  local rows = (own.query and own.query.rate or 0) | (own.head and own.head.rate or 0)
  local by_distance, is_late = distance_test(own), { [own.sum] = true }
  for _, variant in ipairs(own.variants) do
    for _, node in ipairs(Graph.order { variant.score, variant.test }) do
      for _, arg in ipairs(node.args) do
        is_late[node] = is_late[node] or is_late[arg]
      end
    end
  end
  return function(node)
    local access = own.access_of[node]
    if is_late[node] or node.rate == 0 then return nil end
    if node.rate & own.key.rate == 0 then return "QUERY" end
    if access and outline.has_strides(own, access) then return "ELEMENT" end
    local is_read = node.op == "convert" and own.access_of[node.args[1]]
    if is_read and outline.has_strides(own, is_read) then return nil end
    return node.rate & rows == 0 and "KEY" or by_distance(node) and "DISTANCE" or access and "PAIR"
  end
end

---@param own Attention
---@return Hooks
return function(own)
  local hooks, numbers = { inputs = {}, scores = {}, tests = {} }, {}
  local kind_of, t = classifier(own), own.sum.type
  local function map_of(root)
    local map, copies = { reads = 0 }, { [own.sum] = P.operand(shared, t, 1) }
    local function read(node, kind)
      local kept = node.type.is_mask and P.convert(node, types.integer(t.bits)) or node
      local lead = kind == "PAIR" and shared_by_queries(own, node) or nil
      if lead then read(lead, "QUERY") end
      if not numbers[node] then
        local input = { kind = kind, node = kept, access = own.access_of[node] }
        hooks.inputs[#hooks.inputs + 1], input.follows = input, numbers[lead]
        numbers[node] = #hooks.inputs
      end
      local leaf = P.operand(shared, kept.type, 1 + numbers[node])
      map.reads = map.reads | 1 << numbers[node] - 1
      return node.type.is_mask and P.convert(P.ne(leaf, 0), node.type) or leaf
    end
    local function copy(node)
      if copies[node] then return copies[node] end
      local kind, args = kind_of(node), {}
      for i, arg in ipairs(not kind and node.args or {}) do
        args[i] = copy(node.op == "call" and node.args[1] or arg)
      end
      copies[node] = kind and read(node, kind) or shared:node(node.op, node.type, args, node.attr)
      return copies[node]
    end
    map.root = copy(root)
    return map
  end
  for i, variant in ipairs(own.variants) do
    hooks.scores[i] = variant.score ~= own.sum and map_of(variant.score)
    local test = variant.test and map_of(variant.test)
    if test then test.root = P.select(test.root, 1, P.operand(shared, t, 1)) end
    hooks.tests[i] = test or false
  end
  if #hooks.inputs > MOST_INPUTS then
    local message = "a score has at most %d parts that vary with only its query or only its key"
    diagnostic.fail(message:format(MOST_INPUTS), nil, own.form.folds[#own.form.folds].place)
  end
  return hooks
end
