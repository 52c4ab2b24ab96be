-- A kernel on rows can only end in scans, and runs them forwards. So an op that needs more is cut
-- into stages, which are ops on rows too, with temporaries between them. The planner reverses a
-- stage's views to have it scan backwards, and shifts a view to leave out a column's own term.
local Graph = require "ir.graph"
local Op = require "language.op"
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local part = require "kinds.part"
local rows = require "ir.rows"
local types = require "ir.types"

local i32, i64 = types.named.i32, types.named.i64

--- An operand of a stage.
---@class StageOperand
---@field tensor integer from 0: the op's operands, and from WICK_MAX_OPERANDS its temporaries
---@field type Type
---@field shift integer how many columns on it is read

---@class Stage
---@field is_reversed boolean
---@field roots Node[] at first of the op's graph, and then of its own operands
---@field inputs StageOperand[]
---@field outputs StageOperand[]
---@field edges table<Node, Node> each test for a row's end, and the same with an i32 column
---@field op Op?

---@class Staging
---@field list Stage[] each after those that it reads
---@field of_scan table<Node, Stage>
---@field of_term table<Node, Stage> the terms of stored scans that hold folds
---@field tensors table<Node, integer> the nodes that are stored
---@field temporaries Type[]

---@class Kernel
---@field stages Staging?

local stages = {}

--- The scan that has the same totals, each with its own column's term.
---@param scan Node
---@return Node
local function inclusive(scan)
  local way = rows.way_of(scan).is_reversed and "from" or "to"
  return rows.fold("row_scan", rows.unpack(scan), way)[1].args[1]
end

--- The scans that the last stage cannot run, in order; and whether it runs backwards.
---@param roots Node[]
---@return Node[], boolean
local function find_stored(roots)
  local scans, must_store, is_reversed = {}, {}, false
  for _, node in ipairs(Graph.order(roots)) do
    for _, inner in ipairs(rows.is_fold(node) and Graph.order(node.args) or {}) do
      if inner.op == "row_scan" then must_store[inclusive(inner)] = true end
    end
    local scan = node.op == "row_scan" and inclusive(node)
    if scan then
      scans[#scans + 1] = must_store[scan] == nil and scan or nil
      must_store[scan] = must_store[scan] or scan ~= node
    end
  end
  for _, scan in ipairs(scans) do
    is_reversed = is_reversed or not must_store[scan] and rows.way_of(scan).is_reversed
  end
  local stored = {}
  for _, scan in ipairs(scans) do
    local is_stored = must_store[scan] or rows.way_of(scan).is_reversed ~= is_reversed
    stored[#stored + 1] = is_stored and scan or nil
  end
  return stored, is_reversed
end

--- Whether an op with these results needs stages.
---@param roots Node[]
---@return boolean
function stages.are_needed(roots)
  local stored, is_reversed = find_stored(roots)
  return is_reversed or #stored > 0
end

---@param stage Stage
---@param graph Graph
---@param operand StageOperand
---@return Node
local function read(stage, graph, operand)
  for i, other in ipairs(stage.inputs) do
    if other.tensor == operand.tensor and other.shift == operand.shift then
      return P.operand(graph, operand.type, i)
    end
  end
  table.insert(stage.inputs, operand)
  return P.operand(graph, operand.type, #stage.inputs)
end

--- Has an earlier stage store a node, and gives it as an operand.
---@param staging Staging
---@param writer Stage
---@param node Node
---@param shift integer
---@return StageOperand
local function stored(staging, writer, node, shift)
  if not staging.tensors[node] then
    staging.tensors[node] = Op.MAX_OPERANDS + #staging.temporaries
    table.insert(staging.temporaries, node.type)
    table.insert(writer.roots, node)
    table.insert(writer.outputs, { tensor = staging.tensors[node], type = node.type, shift = 0 })
  end
  return { tensor = staging.tensors[node], type = node.type, shift = shift }
end

--- Whether an element is the first that a stage comes to, or else the last.
---@param stage Stage
---@param graph Graph
---@param is_first boolean
---@param mask Type
---@return Node
local function is_at_edge(stage, graph, is_first, mask)
  local column = is_first and P.constant(graph, i64, 0) or rows.length(graph, i64) - 1
  local function test(t)
    return P.convert(P.eq(rows.column(graph, t), P.convert(column, t)), mask)
  end
  stage.edges[test(i64)] = test(i32)
  return test(i64)
end

--- A member of a scan that an earlier stage has stored.
---@param staging Staging
---@param stage Stage
---@param member Node
---@return Node
local function read_member(staging, stage, member)
  local graph, scan, way = member.graph, inclusive(member.args[1]), rows.way_of(member.args[1])
  local shift = not way.is_exclusive and 0 or way.is_reversed and 1 or -1
  local own = graph:node("member", member.type, { scan }, member.attr)
  local value = read(stage, graph, stored(staging, staging.of_scan[scan], own, shift))
  if shift == 0 then return value end
  local is_first = way.is_reversed == stage.is_reversed
  local is_empty = is_at_edge(stage, graph, is_first, types.mask(member.type.bits))
  return P.select(is_empty, rows.unpack(scan).identities[member.attr], value)
end

--- Gives a stage's roots in terms of its own operands and direction. A scan's term is not folded
--- again, since another order of adding could break a tie that the scan saw.
---@param staging Staging
---@param stage Stage
local function detach(staging, stage)
  for term, writer in pairs(staging.of_term) do
    staging.of_term[term] = writer ~= stage and writer or nil
  end
  local rewrite
  rewrite = Graph.rewriter(function(node)
    local graph, whole = node.graph, node.op == "member" and node.args[1]
    local writer = whole and whole.op == "row_scan" and staging.of_scan[inclusive(whole)]
    if writer and writer ~= stage then
      return read_member(staging, stage, node)
    elseif staging.of_term[node] then
      return read(stage, graph, stored(staging, staging.of_term[node], node, 0))
    elseif node.op == "operand" then
      return read(stage, graph, { tensor = node.attr - 1, type = node.type, shift = 0 })
    elseif stage.is_reversed and node.op == "column" then
      return rows.length(graph, i64) - 1 - node
    elseif stage.is_reversed and rows.is_fold(node) then
      local fold = rows.unpack(node)
      fold.stepped = fold.combined
      for i, term in ipairs(fold.terms) do
        fold.terms[i] = rewrite(term)
      end
      return rows.fold(node.op, fold)[1].args[1]
    end
    return nil
  end)
  for i, root in ipairs(stage.roots) do
    stage.roots[i] = rewrite(root)
  end
end

---@param kernel table
---@return Staging
local function cut(kernel)
  local staging = { list = {}, of_scan = {}, of_term = {}, tensors = {}, temporaries = {} }
  local scans, is_reversed = find_stored(kernel.roots)
  local function add(reverses)
    local stage = { is_reversed = reverses, roots = {}, inputs = {}, outputs = {}, edges = {} }
    table.insert(staging.list, stage)
    return stage
  end
  for _, scan in ipairs(scans) do
    local stage = add(rows.way_of(scan).is_reversed)
    staging.of_scan[scan] = stage
    for _, term in ipairs(rows.unpack(scan).terms) do
      local is_folded = term.op ~= "member" and rows.holds({ term }, "row_fold")
      staging.of_term[term] = staging.of_term[term]
        or is_folded and rows.is_per_element(term) and stage
        or nil
    end
  end
  local last = add(is_reversed)
  for i, root in ipairs(kernel.roots) do
    last.roots[i] = root
    last.outputs[i] = { tensor = #kernel.inputs + i - 1, type = root.type, shift = 0 }
  end
  for i = #staging.list, 1, -1 do -- only then is it known what each must store
    detach(staging, staging.list[i])
  end
  return staging
end

--- A stage's roots with an i32 column, if it needs that only to find a row's ends.
---@param stage Stage
---@return Node[]?
local function narrowed(stage)
  local roots, is_narrow = {}, next(stage.edges) ~= nil
  local rewrite = Graph.rewriter(function(node)
    is_narrow = is_narrow and node.op ~= "column"
    return stage.edges[node]
  end)
  for i, root in ipairs(stage.roots) do
    roots[i] = rewrite(root)
  end
  return is_narrow and roots or nil
end

---@param operands StageOperand[]
---@param stem string
---@return string[], Type[]
local function describe(operands, stem)
  local names, dtypes = {}, {}
  for i, operand in ipairs(operands) do
    names[i], dtypes[i] = stem .. i, operand.type
  end
  return names, dtypes
end

--- Cuts a kernel on rows into stages, and adds their ops to those of `whole`.
---@param whole Kernel
---@param kernel table which may be that
---@param params Argument[] its op's
function stages.declare(whole, kernel, params)
  local own_params = {}
  for i, param in ipairs(params) do
    own_params[i] = param.role == "dtype" and { name = param.name, kind = "list" } or param
  end
  kernel.stages, whole.ops = cut(kernel), whole.ops or {}
  for _, stage in ipairs(kernel.stages.list) do
    stage.inputs[1] = stage.inputs[1] or { tensor = 0, type = kernel.inputs[1], shift = 0 }
    if #stage.inputs + #stage.outputs > Op.MAX_OPERANDS then
      local message = "%s has too many operands and scans together"
      diagnostic.fail(message:format(whole.op.name), "split the op in two", whole.op.place)
    end
    local own, names, dtypes = { roots = stage.roots }, describe(stage.inputs, "x")
    own.inputs, own.params, own.narrow_roots = dtypes, kernel.params, narrowed(stage)
    own.output_names, own.outputs = describe(stage.outputs, "y")
    stage.op = part.new_op(whole, "fold", names, own_params)
    part.add_kernel(whole, stage.op, own)
  end
end

--- A kernel's `wick_stages`.
---@param build Build
---@param staging Staging
---@return string
function stages.entry(build, staging)
  local entries, dtypes = {}, {}
  for i, stage in ipairs(staging.list) do
    local operands = {}
    for _, list in ipairs { stage.inputs, stage.outputs } do
      for _, operand in ipairs(list) do
        operands[#operands + 1] = ("{%d, %d}"):format(operand.tensor, operand.shift)
      end
    end
    local name, listed = build.name .. "_" .. stage.op.name, table.concat(operands, ", ")
    entries[i] = ("{&%s_op, %s, {%s}}"):format(name, stage.is_reversed, listed)
  end
  for i, t in ipairs(staging.temporaries) do
    dtypes[i] = ("WICK_%s, "):format(t.name:upper())
  end
  return ("{%d, (const wick_stage[]){%s}, (const wick_dtype[]){%sWICK_NO_DTYPE}}"):format(
    #entries,
    table.concat(entries, ", "),
    table.concat(dtypes)
  )
end

return stages
