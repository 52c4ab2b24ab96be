-- Finds the two factors in a sum's term, and the coordinates that a computed one is kept by.
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local arithmetic = require "indexed.arithmetic"
local formula = require "indexed.formula"

local CALL, COUNTERS = Graph.rate.CALL, Form.LOOPS | Form.WINDOW

--- The term is the sum of the pairs' products, to which each of `outer` is then applied.
---@class Split
---@field pairs Node[][]
---@field outer (fun(sum: Node): Node)[] innermost first

local factors = {}

---@param rate integer
---@return boolean
local function has_several(rate) return rate & COUNTERS & (rate & COUNTERS) - 1 ~= 0 end

--- Whether an index is a sum of multiples of counters, or of quotients of those outside `window`.
---@param node Node
---@param window integer
---@return boolean
local function is_linear(node, window)
  local op, a, b = node.op, table.unpack(node.args)
  if node.rate <= CALL or op == "index" then return true end
  if op == "floor_div" or op == "floor_mod" then
    return a.op == "index" and a.rate & window == 0 and b.rate <= CALL
  end
  local is_scaled = op == "mul" and math.min(a.rate, b.rate) <= CALL
  return (op == "add" or op == "sub" or op == "neg" or is_scaled)
    and is_linear(a, window)
    and is_linear(b or a, window)
end

---@param node Node
---@param window integer
---@return boolean
local function slides(node, window)
  return node.rate & window ~= 0 and node.rate & COUNTERS & ~window ~= 0
end

--- Whether tiles can read a factor where it lies. They pad only along windows that slide.
---@param form Form
---@param node Node
---@param window integer
---@return boolean
function factors.is_plain(form, node, window)
  local access, does_slide = formula.access_of(form, node), false
  for _, subscript in ipairs(access and access.subscripts or {}) do
    local index = subscript.index
    if index and index.op == "exact_div" and index.args[2].rate <= CALL then
      index = index.args[1]
    end
    if index and not is_linear(index, window) then return false end
    does_slide = does_slide or index ~= nil and slides(index, window)
  end
  return access ~= nil and (does_slide or not access.padding)
end

--- The counters that a factor reads, other than by way of one of its nodes.
---@param form Form
---@param root Node
---@param barrier Node
---@return integer
local function rate_around(form, root, barrier)
  local rate, seen = 0, { [barrier] = true }
  local function visit(node)
    if not node or seen[node] then return end
    seen[node] = true
    if node.op == "index" or form.fold_of[node] then rate = rate | node.rate end
    for _, subscript in ipairs(form.access_of[node] and form.access_of[node].subscripts or {}) do
      visit(subscript.index)
    end
    for _, arg in ipairs(node.args) do
      visit(arg)
    end
  end
  visit(root)
  return rate & COUNTERS
end

--- The sums of several counters that a factor reads those counters only through, as it reads i and
--- p in x(reflect(i + p)). Each of its values is then made once, and not once for each tap. That
--- makes values between strides too, which could be out of range if data chose their subscripts.
---@param form Form
---@param root Node
---@param window integer
---@return Node[]
local function find_sums(form, root, window)
  local nodes, sums, taken = form:reach { root }, {}, 0
  for _, node in ipairs(nodes) do
    for _, subscript in ipairs(form.access_of[node] and form.access_of[node].subscripts or {}) do
      if subscript.index and subscript.index.rate & Form.DATA ~= 0 then return {} end
    end
  end
  for i = #nodes, 1, -1 do
    local node = nodes[i]
    local own = node.rate & COUNTERS
    if own & taken == 0 and slides(node, window) and is_linear(node, window) then
      if rate_around(form, root, node) & own == 0 then
        sums[#sums + 1], taken = node, taken | own
      end
    end
  end
  return sums
end

--- The loops that a node varies with: the form's own, and then its windows'.
---@param form Form
---@param rate integer
---@return Coordinate[]
function factors.loops_of(form, rate)
  local found = {}
  for _, loops in ipairs { form.loops, form.window } do
    for _, loop in ipairs(loops) do
      found[#found + 1] = rate & loop.rate ~= 0 and loop or nil
    end
  end
  return found
end

--- The same for a factor, but each of its sums stands in for that sum's loops.
---@param form Form
---@param root Node
---@param window integer
---@return Coordinate[]
function factors.coordinates(form, root, window)
  local sums, found, done = find_sums(form, root, window), {}, 0
  local ranges = arithmetic.ranges(form, sums)
  for _, loop in ipairs(factors.loops_of(form, root.rate)) do
    local own = loop
    for _, sum in ipairs(sums) do
      if sum.rate & loop.rate ~= 0 then
        local least, greatest = table.unpack(ranges[sum])
        local extent = greatest - least + 1
        for _, each in ipairs(factors.loops_of(form, sum.rate)) do
          extent = P.select(P.le(each.extent, 0), 0, extent)
        end
        own = { index = sum, least = least, extent = extent, rate = sum.rate & COUNTERS }
      end
    end
    found[#found + 1], done = done & own.rate == 0 and own or nil, done | own.rate
  end
  return found
end

--- If a factor is a matrix that data picks for each row of the other, the index that does so.
---@param form Form
---@param root Node
---@param other Node
---@param window integer
---@return Coordinate?
function factors.choice(form, root, other, window)
  local depth = factors.loops_of(form, window)
  if depth[2] or not depth[1].index or (formula.access_of(form, other) or {}).padding then
    return nil
  end
  for _, node in ipairs(form:reach { root }) do
    local access = form.access_of[node]
    local index = access and not access.padding and (access.subscripts[1] or {}).index
    local rate = index
        and index.rate & (Form.DATA | window) == Form.DATA
        and rate_around(form, root, index)
      or 0
    local columns = factors.loops_of(form, rate & ~window)
    local column = rate & window ~= 0 and #columns == 1 and columns[1]
    if index and column and column.index and (other.rate | index.rate) & column.rate == 0 then
      local extent = access.operand.slots[1].extent
      return {
        index = index,
        extent = extent,
        rate = index.rate & COUNTERS,
        column = column,
        depth = depth[1],
      }
    end
  end
  return nil
end

--- Whether two factors, as they are written, repay the tiles. One that is computed must be read
--- several times, or else it would be stored for nothing.
---@param form Form
---@param pair Node[]
---@param window integer
---@return boolean
local function is_worth(form, pair, window)
  if
    factors.choice(form, pair[1], pair[2], window) or factors.choice(form, pair[2], pair[1], window)
  then
    return pair[1].rate & pair[2].rate & window ~= 0
  end
  local all, is_reused = (pair[1].rate | pair[2].rate) & COUNTERS & ~window, false
  for _, node in ipairs(pair) do
    local lacks = all & ~node.rate ~= 0
    if not (lacks or factors.is_plain(form, node, window) or find_sums(form, node, window)[1]) then
      return false
    end
    is_reused = is_reused or lacks
  end
  return is_reused and pair[1].rate & pair[2].rate & window ~= 0
end

--- Regroups a term as a sum of products of a factor without the loop n and one without m; or nil.
--- A product of two sums is never multiplied out, as its terms might cancel.
---@param node Node
---@param m integer
---@param n integer
---@return Node[][]?
local function regroup(node, m, n)
  local function is_mixed(x) return x.rate & m ~= 0 and x.rate & n ~= 0 end
  local op, a, b, c = node.op, table.unpack(node.args)
  if not is_mixed(node) then return nil end
  if op == "fma" or op == "mad" then return regroup(a * b + c, m, n) end
  if op == "neg" then return regroup(a * -1, m, n) end
  if op == "add" or op == "sub" then
    local is_zero = a.op == "constant" and a.attr == 0
    local first, second = is_zero and {} or regroup(a, m, n), regroup(op == "sub" and -b or b, m, n)
    return first and second and table.move(second, 1, #second, #first + 1, first)
  end
  if op == "mul" and not (is_mixed(a) or is_mixed(b)) then
    return { a.rate & m ~= 0 and { a, b } or { b, a } }
  elseif op == "mul" and is_mixed(a) and is_mixed(b) then
    local first, second = regroup(a, m, n) or {}, regroup(b, m, n) or {}
    local are_single = #first == 1 and #second == 1
    return are_single and { { first[1][1] * second[1][1], first[1][2] * second[1][2] } } or nil
  elseif op == "mul" and is_mixed(b) then
    a, b = b, a
  elseif op ~= "mul" and op ~= "div" then
    return nil
  end
  local pairs = not is_mixed(b) and regroup(a, m, n) or nil
  for _, pair in ipairs(pairs or {}) do
    local side = b.rate & n ~= 0 and 2 or 1
    pair[side] = P[op](pair[side], b)
  end
  return pairs
end

---@param form Form
---@param term Node
---@param window integer
---@return Node[][]?
local function find_pairs(form, term, window)
  if term.op == "mul" and is_worth(form, term.args, window) then return { term.args } end
  local loops = has_several(term.rate & ~window) and factors.loops_of(form, term.rate & ~window)
    or {}
  for n = #loops, 2, -1 do
    for m = 1, n - 1 do
      local pairs = regroup(term, loops[m].rate, loops[n].rate)
      if pairs then return pairs end
    end
  end
  return nil
end

--- A term without its outermost step, if that can as well be taken once, on the sum; and that step.
---@param term Node
---@param window integer
---@return Node?, (fun(sum: Node): Node)?
local function peel(term, window)
  local op, a, b, c = term.op, table.unpack(term.args)
  local function is_zero(node) return node.op == "constant" and node.attr == 0 end
  if op == "select" and a.rate & window == 0 and is_zero(c) then
    return b, function(sum) return P.select(a, sum, 0) end
  elseif op == "select" and a.rate & window == 0 and is_zero(b) then
    return c, function(sum) return P.select(a, 0, sum) end
  elseif op == "neg" then
    return a, P.neg
  elseif op == "mul" and a.rate & window == 0 then
    a, b = b, a
  end
  if op ~= "mul" and op ~= "div" or b.rate & window ~= 0 then return nil, nil end
  return a, function(sum) return P[op](sum, b) end
end

--- Takes a fold apart, if it is a sum of products.
---@param form Form
---@param fold table the `name`, `window` and `term` of a WindowFold
---@return Split?
function factors.split(form, fold)
  if fold.name ~= "sum" then return nil end
  local window, term, outer = Form.rate_of(fold.window), fold.term, {}
  for rest, step in function() return peel(term, window) end do
    term = rest
    table.insert(outer, 1, step)
  end
  local pairs = find_pairs(form, term, window)
  return pairs and { pairs = pairs, outer = outer }
end

--- The sum of several loops that a term is a multiple of, as a block's product is; and the term
--- with that sum's own term in its place.
---@param form Form
---@param term Node
---@param window integer
---@return WindowFold?, Node?
local function open_sum(form, term, window)
  local fold, a, b = form.fold_of[term], table.unpack(term.args)
  local is_wanted = fold and fold.name == "sum" and term.rate & window ~= 0
  if is_wanted and has_several(term.rate & ~window) then return fold, fold.term end
  if term.op ~= "mul" and term.op ~= "div" then return nil, nil end
  local inner, opened = open_sum(form, a, window)
  if inner or term.op == "div" then return inner, inner and P[term.op](opened, b) end
  inner, opened = open_sum(form, b, window)
  return inner, inner and a * opened
end

--- Finds a sum of scaled sums of products, as over blocks that each have scales, and gives the one
--- sum that replaces it. The scales then join the factors, and no block's total is stored. An
--- inner sum that lacks a loop, as an adapter's does, is cheaper where it is.
---@param form Form
---@return table<Node, Node>?
function factors.merge_sums(form)
  for _, node in ipairs(form:reach(form.results, true)) do
    local fold = form.fold_of[node]
    if fold and fold.name == "sum" then
      local inner, term = open_sum(form, fold.term, Form.rate_of(fold.window))
      local loops = inner and Form.joined(fold.window, inner.window)
      local whole = { name = "sum", window = loops, term = term }
      local has_all = inner and fold.term.rate & COUNTERS & ~inner.total.rate == 0
      if
        has_all
        and loops
        and term
        and #loops <= Form.limits.slots
        and factors.split(form, whole)
      then
        return { [node] = form:sum(loops, term) }
      end
    end
  end
  return nil
end

return factors
