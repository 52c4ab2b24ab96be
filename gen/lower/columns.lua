-- Whether an op on rows gives the same results with column() as an i32, in twice the lanes.
local Graph = require "ir.graph"
local types = require "ir.types"

local i32 = types.named.i32
local LIMIT = i32.highest + 0.0
local LAST_COLUMN = LIMIT - 1 -- longer rows take the kernel with an i64

local function either(_, a, b) return math.max(a, b) end
local function branches(_, _, a, b) return math.max(a, b) end
local function any() return LIMIT end

--- Bounds on the size of a result, from those of its arguments. Any other primitive may wrap.
---@type table<string, fun(node: Node, ...: number): number>
local bounds = {
  column = function() return LAST_COLUMN end,
  add = function(_, a, b) return a + b end,
  mul = function(_, a, b) return a * b end,
  neg = function(_, a) return a end,
  shl_by = function(node, a) return a * 2.0 ^ node.attr end,
  shr_by = function(node, a) return a // 2.0 ^ node.attr + 1 end,
  min = either,
  max = either,
  select = branches,
  rare = branches,
}
bounds.abs = bounds.neg
for op in ("or xor not shr lesser greater carry member row_fold row_scan"):gmatch("%S+") do
  bounds[op] = any
end

bounds["and"] = function(node)
  local mask = node.args[2]
  return mask.op == "constant" and mask.attr >= 0 and mask.attr or LIMIT
end

function bounds.quotient(node, a)
  local divisor = node.args[2]
  return divisor.op == "constant" and a // math.max(math.abs(divisor.attr), 1) or a
end

function bounds.sub(node, a, b)
  local product = node.args[2]
  local quotient = product.op == "mul" and product.args[1]
  local is_remainder = quotient
    and quotient.op == "quotient"
    and quotient.args[1] == node.args[1]
    and quotient.args[2] == product.args[2]
    and product.args[2].op == "constant"
  return is_remainder and product.args[2].attr ~= 0 and math.abs(product.args[2].attr) or a + b
end

--- `highest` and `lowest` are other numbers beside an i64.
---@param node Node
---@return boolean
local function is_extreme(node) return node.op == "constant" and math.abs(node.attr) >= LIMIT end

---@param roots Node[] traced with the column as an i32
---@return boolean
return function(roots)
  local sizes, has_column = {}, {}
  for _, node in ipairs(Graph.order(roots)) do
    local args, meets_extreme = {}, false
    has_column[node] = node.op == "column" or node.op == "carry"
    for i, arg in ipairs(node.args) do
      args[i], meets_extreme = sizes[arg], meets_extreme or is_extreme(arg)
      has_column[node] = has_column[node] or has_column[arg]
    end
    has_column[node] = has_column[node] and node.type == i32 and node.op ~= "convert"
    local bound = node.type == i32 and bounds[node.op]
    local size = bound and bound(node, table.unpack(args))
      or node.op == "constant" and node.type == i32 and math.abs(node.attr)
      or math.huge
    local is_fold = node.op == "row_fold" or node.op == "row_scan"
    if has_column[node] and (size > LIMIT or meets_extreme and not is_fold) then return false end
    sizes[node] = math.min(size, LIMIT + 1)
  end
  return true
end
