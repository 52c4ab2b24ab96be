-- Reverse differentiation of a traced graph: from its results' gradients to its operands'.
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Tape = require "gradient.tape"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local reverse_scan = require "gradient.scan"
local rows = require "ir.rows"
local rules = require "gradient.rules"

--- A gradient that is `value` where `guard` holds, and exactly zero elsewhere. Rules see only the
--- value, so an infinity on the side of a `where` that was not taken never makes a NaN.
---@class Share
---@field value Node
---@field guard Node?

---@class Reversal
---@field tape Tape
---@field who string
---@field has_rows boolean rates are those of rows and columns, and not of an indexed op's loops
---@field is_active table<Node, boolean> it changes smoothly with an operand
---@field own table<Node, Share[]> the gradient of each node, so far
---@field spread table<Node, Share[]> of a node that is per row: what each element adds to that

---@param node Node
---@return boolean
local function is_zero(node) return node.op == "constant" and node.attr == 0 end

---@param share Share
---@return Node
local function settle(share)
  return share.guard and P.select(share.guard, share.value, 0) or share.value
end

--- A value under a guard, which also takes in any choice of zero that the value starts with.
---@param value Node
---@param guard Node?
---@return Share
local function guarded(value, guard)
  while value.op == "select" and (is_zero(value.args[2]) or is_zero(value.args[3])) do
    local mask, yes, no = table.unpack(value.args)
    if is_zero(yes) then
      mask, yes = ~mask, no
    end
    value, guard = yes, guard and guard & mask or mask
  end
  return { value = value, guard = guard }
end

--- The sum of shares that have different guards.
---@param shares Share[]
---@return Node
local function total_of(shares)
  local total = settle(shares[1])
  for i = 2, #shares do
    total = total + settle(shares[i])
  end
  return total
end

--- Adds to a node's gradient.
---@param r Reversal
---@param node Node
---@param share Share
---@param is_per_element boolean each element of the row adds its own
local function credit(r, node, share, is_per_element)
  if not r.is_active[node] or is_zero(share.value) then return end
  local totals = r.has_rows and is_per_element and not rows.is_per_element(node) and r.spread
    or r.own
  totals[node] = totals[node] or {}
  for _, other in ipairs(totals[node]) do
    if other.guard == share.guard then
      other.value = other.value + share.value
      return
    end
  end
  table.insert(totals[node], { value = share.value, guard = share.guard })
end

--- Where any of some shares may be other than zero; nil if that is everywhere.
---@param shares Share[]
---@return Node?
local function joint_guard(shares)
  local guard = shares[1].guard
  for i = 2, #shares do
    guard = guard and shares[i].guard and guard | shares[i].guard
  end
  return guard
end

--- A node's whole gradient, once all that use it have had their turn.
---@param r Reversal
---@param node Node
---@return Share?
local function gradient_of(r, node)
  local spread = r.spread[node]
  if spread then
    local guard = joint_guard(spread)
    if guard and rows.is_per_element(guard) then
      guard = P.lt(0, rows.total("sum", P.convert(guard, node.type)))
    end
    credit(r, node, { value = rows.total("sum", total_of(spread)), guard = guard }, false)
  end
  local shares = r.own[node] or {}
  if #shares < 2 then return shares[1] end
  return { value = total_of(shares), guard = joint_guard(shares) }
end

--- The nodes through which a gradient goes on from this one.
---@param r Reversal
---@param node Node
---@return Node[]
local function sources(r, node)
  local entry, list = r.tape.entries[node], {}
  if entry then
    for _, arg in ipairs(entry.args) do
      list[#list + 1] = Value.is(arg) and arg.node or nil
    end
    return list
  end
  if node.op == "member" then return rows.unpack(node.args[1]).terms end
  return (node.op == "call" or node.op == "native") and { node.args[2] } or node.args
end

--- Lists nodes after their sources, and finds the active ones. Rounding to an integer and comparing
--- are steps, and so end a dependence; a bitcast hides one.
---@param r Reversal
---@param node Node
---@param order Node[]
local function visit(r, node, order)
  if r.is_active[node] ~= nil then return end
  local is_active = false
  for _, source in ipairs(sources(r, node)) do
    visit(r, source, order)
    local is_step = source.type.is_float and not node.type.is_float and node.op ~= "bitcast"
    is_active = is_active or r.is_active[source] and not is_step and not node.type.is_mask
  end
  r.is_active[node], order[#order + 1] = is_active, node
end

---@param r Reversal
---@param node Node
local function refuse(r, node)
  local what = node.op == "libm" and ("libm's " .. node.attr)
    or node.op == "member" and "a fold but a sum"
    or node.op == "convert" and "a float's bits"
    or node.op
  local maker = r.tape:maker(node)
  local name = maker and maker.name or "the op"
  diagnostic.fail(
    ("%s: %s has no derivative, as none is known for %s"):format(r.who, name, what),
    "declare one, as in derivative = function(grad, x, y) return grad * y end",
    maker and not maker.place.source.is_builtin and maker.place or nil
  )
end

--- Takes the gradients of a call's results through the derivative that its op declares.
---@param r Reversal
---@param entry TapedCall
local function reverse_call(r, entry)
  local op, given, shares, is_per_element = entry.op, {}, {}, entry.has_rows
  for i, result in ipairs(entry.taped) do
    shares[i] = gradient_of(r, result.node) or false
    is_per_element = is_per_element or rows.is_per_element(result.node)
  end
  local guard = #shares == 1 and shares[1].guard or nil
  if guard and entry.has_rows and rows.is_per_element(guard) then guard = nil end
  for i, result in ipairs(entry.results) do
    local share, node = shares[i], result.node
    local value = share and (guard and share.value or settle(share))
    if
      value
      and r.has_rows
      and is_per_element
      and not entry.has_rows
      and node.rate & ~Graph.rate.CALL == Graph.rate.ROW
    then
      value = value / rows.length(node.graph, node.type) -- as each element will add it
    end
    given[i] = value and Value.new(value, result.dtype) or Value.coerce(r.who, 0, result.dtype)
  end
  table.move(entry.args, 1, #entry.args, #given + 1, given)
  table.move(entry.results, 1, #entry.results, #given + 1, given)
  Value.current.dtype = entry.results[1].dtype
  local found = table.pack(op.spec.derivative(table.unpack(given)))
  local who = Tape.check_derivative(op, found.n)
  for i, argument in ipairs(op.arguments) do
    local arg = entry.args[i] --[[@as Traced]]
    if argument.role == "input" and r.is_active[arg.node] then
      local value = Value.coerce(who, found[argument.position], arg.dtype).node
      credit(r, arg.node, guarded(value, guard), is_per_element)
    elseif argument.role == "param" and r.is_active[arg.node] then
      diagnostic.fail(
        ("%s: %s has no derivative by its parameter '%s'"):format(r.who, op.name, argument.name),
        "give it a number or a parameter there, not an operand"
      )
    end
  end
end

---@param r Reversal
---@param node Node
---@param share Share
local function reverse_node(r, node, share)
  if node.op == "member" then
    local fold = rows.unpack(node.args[1])
    local left, right = fold.left[node.attr], fold.right[node.attr]
    local combined = Tape.strip({ fold.combined[node.attr] })[1]
    if combined ~= left + right and combined ~= right + left then refuse(r, node) end
    return credit(r, fold.terms[node.attr], share, true)
  end
  local is_known = rules[node.op] and (node.op ~= "convert" or node.args[1].type.is_float)
  if not is_known then refuse(r, node) end
  local found = table.pack(rules[node.op](share.value, node, table.unpack(node.args)))
  for i = 1, found.n do
    if found[i] then
      credit(r, node.args[i], guarded(found[i], share.guard), rows.is_per_element(node))
    end
  end
end

local reverse

--- Takes the gradients of a scan's members to its terms.
---@param r Reversal
---@param scan Node
local function reverse_members(r, scan)
  local given, terms = {}, rows.unpack(scan).terms
  for i, term in ipairs(terms) do
    local share = gradient_of(r, scan.graph:node("member", term.type, { scan }, i))
    given[i] = share and settle(share)
  end
  local function differentiate(results, gradients, operands)
    return reverse(r.tape, r.who, results, gradients, operands, true)
  end
  for i, value in ipairs(reverse_scan(r.who, scan, given, differentiate)) do
    credit(r, terms[i], guarded(value), true)
  end
end

--- The call or the scan that a node is one result of, if that takes all of their gradients at once.
---@param tape Tape
---@param node Node
---@return (TapedCall|Node)?
local function joint_of(tape, node)
  local is_step = node.op == "member" and node.args[1].op == "row_scan"
  return tape.entries[node] or is_step and node.args[1] or nil
end

--- The gradient of each of `operands`, given that of each of `results`.
---@param tape Tape
---@param who string
---@param results Node[]
---@param gradients Node[]
---@param operands Node[]
---@param has_loops boolean? they are nodes of an indexed op, or of a scan's function
---@return Node[]
function reverse(tape, who, results, gradients, operands, has_loops)
  local r, order, found = { tape = tape, who = who, is_active = {}, own = {}, spread = {} }, {}, {}
  r.has_rows = not has_loops
  for _, operand in ipairs(operands) do
    r.is_active[operand] = operand.type.is_float == true
  end
  for i, result in ipairs(results) do
    visit(r, result, order)
    credit(r, result, { value = gradients[i] }, false)
  end
  local is_reached = {}
  local waiting = {} -- how many of each one's results are still to come
  for _, node in ipairs(order) do
    local joint = joint_of(tape, node)
    if joint then waiting[joint] = (waiting[joint] or 0) + 1 end
  end
  for i = #order, 1, -1 do
    local node, joint = order[i], joint_of(tape, order[i])
    if joint then
      waiting[joint] = waiting[joint] - 1
      is_reached[joint] = is_reached[joint] or r.own[node] or r.spread[node]
      local take = tape.entries[node] and reverse_call or reverse_members
      if waiting[joint] == 0 and is_reached[joint] then take(r, joint --[[@as any]]) end
    elseif r.own[node] or r.spread[node] then
      reverse_node(r, node, assert(gradient_of(r, node)))
    end
  end
  for i, operand in ipairs(operands) do
    found[i] = r.own[operand] and total_of(r.own[operand])
      or P.constant(operand.graph, operand.type, 0)
  end
  return found
end

return reverse
