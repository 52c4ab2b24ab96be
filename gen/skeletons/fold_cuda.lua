-- An op on rows as the struct that kernels/support/cuda/fold.h is instantiated with. Its passes
-- follow one another in one function, so that a row's values are plain variables.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local P = require "ir.primitives"
local constants = require "constants"
local find_courses = require "lower.passes"
local lower = require "lower.lower"
local map_cuda = require "skeletons.map_cuda"
local rows = require "ir.rows"
local streams = require "skeletons.streams"

local fold_cuda = {}

--- One of the values that a pass carries.
---@class Member
---@field field string in the pass's struct
---@field node Node the fold's or the scan's result
---@field fold Fold
---@field index integer in that fold's lists

---@param pass Pass
---@return Member[]
local function members_of(pass)
  local list = {}
  for _, node in ipairs(pass.folds) do
    local fold = rows.unpack(node)
    for i, term in ipairs(fold.terms) do
      local member = node.graph:node("member", term.type, { node }, i)
      list[#list + 1] = { field = "total" .. #list + 1, node = member, fold = fold, index = i }
    end
  end
  return list
end

--- Sets the fields of `target` to each fold's `combined` or `stepped`.
---@param block Block
---@param members Member[]
---@param list "combined"|"stepped"
---@param target string a variable, which is also the left side
---@param right fun(member: Member): string
local function combine(block, members, list, target, right)
  for first, leader in ipairs(members) do
    if leader.index == 1 then
      local fold, inner = leader.fold, block:nested()
      block.out:line("{")
      for i = 1, #fold.terms do
        local member = members[first + i - 1]
        fold.left[i].name, inner.bound[fold.right[i]] = "earlier", { right(member) }
        inner:declare(fold.left[i], function() return target .. "." .. member.field end)
      end
      inner:emit(fold[list])
      for i, node in ipairs(fold[list]) do
        block.out:line("%s.%s = %s;", target, members[first + i - 1].field, inner:value(node))
      end
      block.out:line("}")
    end
  end
end

--- Declares a pass's struct, its identity as `name`, and the function that combines two.
---@param block Block
---@param members Member[]
---@param name string
local function declare_state(block, members, name)
  local out, identities, alignment = block.out, {}, 4 -- threads exchange whole words
  for i, member in ipairs(members) do
    identities[i] = block:value(member.fold.identities[member.index])
    alignment = math.max(alignment, member.node.type.bytes)
  end
  out:line("struct alignas(%d) %s_type {", alignment, name)
  for _, member in ipairs(members) do
    out:line("%s %s;", member.node.type.c, member.field)
  end
  out:line("} %s = {%s};", name, table.concat(identities, ", "))
  out:line("const auto %s_combine = [&](%s_type state, const %s_type &later) {", name, name, name)
  combine(block, members, "combined", "state", function(member) return "later." .. member.field end)
  out:line("return state;")
  out:line("};")
end

--- A value of each element that one pass computes and a later one needs.
---@class Kept
---@field name string of the array that a thread has it in, if it holds its row
---@field pass Pass the first
---@field is_due table<Pass, boolean> that one, and those that need it

--- What a pass is emitted with.
---@class Scope
---@field block Block
---@field kernel Kernel
---@field course Course|Detour
---@field kept table<Node, Kept>

--- The nodes that `needs` are computed from, for each element.
---@param block Block
---@param needs Node[]
---@return Node[]
local function element_nodes(block, needs)
  local function is_open(node) return not block.bound[node] and node.op ~= "member" end
  return Graph.order(needs, is_open)
end

--- Declares the arrays in which a row that is held keeps its values from pass to pass. The compiler
--- cannot be relied on to see that they are the same.
---@param block Block
---@param course Course
---@return table<Node, Kept>
local function declare_kept(block, course)
  local kept, first_in, count = {}, {}, 0
  local function is_computed(node)
    return rows.is_per_element(node) and #node.args > 0 and node.op ~= "member"
  end
  local function follow(node, position)
    return is_computed(node) and not first_in[node] and (node.op ~= "rare" or position < 3)
  end
  for _, pass in ipairs(course.passes) do
    for _, node in ipairs(Graph.order(pass.needs, follow)) do
      local first = first_in[node]
      if first and not kept[node] then
        count = count + 1
        kept[node] = { name = "kept" .. count, pass = first, is_due = { [first] = true } }
        block.out:line("%s %s[Row::steps][lanes];", node.type.c, kept[node].name)
      end
      if first then
        kept[node].is_due[pass] = true
      elseif is_computed(node) and not node.type.is_mask then
        first_in[node] = pass
      end
    end
  end
  return kept
end

--- A pass's template arguments: a bit for each input that it reads, and whether it is a detour's.
---@param scope Scope
---@param pass Pass
---@return string
local function pass_arguments(scope, pass)
  local reads = 0
  for _, node in ipairs(element_nodes(scope.block, pass.needs)) do
    reads = reads | (node.op == "operand" and 1 << node.attr - 1 or 0)
  end
  return ("<0x%x, %s>"):format(reads, scope.course.alarm ~= nil)
end

--- Keeps a node for later passes, or takes it from an earlier one if the row is held.
---@param inner Block
---@param node Node
---@param kept Kept
---@param pass Pass
local function emit_kept(inner, node, kept, pass)
  inner:emit { node }
  local element, value = kept.name .. "[place.step][i]", inner:value(node)
  if kept.pass == pass then return inner.out:line("%s = %s;", element, value) end
  inner:declare(node, function() return ("Row::holds ? %s : %s"):format(element, value) end)
end

--- Loads what `needs` read of a pack, and opens a loop over its lanes that computes them.
---@param scope Scope
---@param pass Pass
---@param needs Node[]
---@param outputs Stream[]
---@param steps Member[] the scans that `needs` may use
---@return Block
local function open_lanes(scope, pass, needs, outputs, steps)
  local out, inner, leaves = scope.block.out, scope.block:nested(), {}
  local nodes = element_nodes(scope.block, needs)
  for _, node in ipairs(nodes) do
    if node.op == "operand" then
      local pack = scope.kernel.op.inputs[node.attr] .. "_pack"
      out:line("const auto %s = place.template load<%s>(%d);", pack, node.type.c, node.attr - 1)
      leaves[#leaves + 1] = { node, pack .. ".lane[i]" }
    elseif node.op == "column" then
      leaves[#leaves + 1] = { node, "place.column + i" }
    end
  end
  for _, output in ipairs(outputs) do
    out:line("wick_pack<%s, lanes> %s_pack;", output.node.type.c, output.name)
  end
  out:line("#pragma unroll")
  out:line("for (int i = 0; i < lanes; i++) {")
  for _, leaf in ipairs(leaves) do
    inner:declare(leaf[1], function() return leaf[2] end)
  end
  for _, member in ipairs(steps) do
    inner.bound[member.node] = { "steps[i]." .. member.field }
  end
  for _, node in ipairs(nodes) do
    local kept = scope.kept[node]
    if kept and kept.is_due[pass] then emit_kept(inner, node, kept, pass) end
  end
  inner:emit(needs)
  return inner
end

---@param members Member[]
---@return Node[]
local function terms_of(members)
  local terms = {}
  for i, member in ipairs(members) do
    terms[i] = member.fold.terms[member.index]
  end
  return terms
end

---@param scope Scope
---@param pass Pass
---@param name string
local function emit_fold(scope, pass, name)
  local block, out, members = scope.block, scope.block.out, members_of(pass)
  local arguments = pass_arguments(scope, pass)
  declare_state(block, members, name)
  out:line("const auto %s_visit = [&](const Place &place, %s_type &state) {", name, name)
  local inner = open_lanes(scope, pass, terms_of(members), {}, {})
  out:line("%s_type next = state;", name)
  combine(
    inner,
    members,
    "stepped",
    "next",
    function(member) return inner:value(member.fold.terms[member.index]) end
  )
  out:line("state = wick_choose(place.counts(i), next, state);")
  out:line("}")
  out:line("};")
  out:line("if (!row.template fold%s(%s, %s_combine, %s_visit))", arguments, name, name, name)
  out:line("    return;")
  for _, member in ipairs(members) do
    block.bound[member.node] = { name .. "." .. member.field }
  end
end

--- What is summed over rows in place of a gradient: its value before it was rounded to a half.
---@param target Target
---@param node Node
---@return Node
local function unrounded(target, node)
  local t = node.type.compute
  if node.op == "convert" and node.args[1].type == t then return node.args[1] end
  return lower(target, { P.convert(node, t) })[1]
end

--- The last pass, which has any scans, and writes the results that are per element.
---@param scope Scope
---@param pass Pass
---@param outputs Stream[]
local function emit_last(scope, pass, outputs)
  local out, roots, members, name = scope.block.out, {}, members_of(pass), "last"
  local arguments = pass_arguments(scope, pass)
  local steps = #members > 0 and (", %s_type *steps"):format(name) or ""
  if #members > 0 then
    declare_state(scope.block, members, name)
    out:line("const auto read = [&](const Place &place%s) {", steps)
    local inner = open_lanes(scope, pass, terms_of(members), {}, {})
    for i, term in ipairs(terms_of(members)) do
      out:line("steps[i].%s = %s;", members[i].field, inner:value(term))
    end
    out:line("}")
    out:line("};")
  end
  for i, output in ipairs(outputs) do
    roots[i] = output.node
  end
  out:line("const auto write = [&](const Place &place%s) {", steps)
  local terms = {}
  for i, output in ipairs(scope.kernel.op.gradient and outputs or {}) do
    terms[i] = unrounded(scope.block.target, output.node)
    out:line("%s %s_terms[lanes];", terms[i].type.c, output.name)
  end
  local inner = open_lanes(scope, pass, roots, outputs, members)
  inner:emit(terms)
  for i, output in ipairs(outputs) do
    out:line("%s_pack.lane[i] = %s;", output.name, inner:value(output.node))
    if terms[i] then out:line("%s_terms[i] = %s;", output.name, inner:value(terms[i])) end
  end
  out:line("}")
  for i, output in ipairs(outputs) do
    local rest = terms[i] and (", %s_terms"):format(output.name) or ""
    out:line("place.store(%d, %s_pack%s);", output.position, output.name, rest)
  end
  out:line("};")
  if #members == 0 then return out:line("row.template each%s(write);", arguments) end
  out:line("if (!row.template scan%s(%s, %s_combine, read, write))", arguments, name, name)
  out:line("    return;")
end

--- Runs the passes that fold, and counts them.
---@param scope Scope
---@param stem string
---@return integer
local function emit_folds(scope, stem)
  local count = 0
  for i, pass in ipairs(scope.course.passes) do
    if #pass.folds > 0 and not pass.is_last then
      emit_fold(scope, pass, stem .. i)
      count = count + 1
    end
    scope.block:emit(pass.values)
  end
  return count
end

--- Writes the results, once a course's folds are known.
---@param scope Scope
local function emit_results(scope)
  local block, course = scope.block, scope.course
  local per_element, per_row, last = {}, {}, course.passes[#course.passes]
  for _, output in ipairs(select(2, streams.find(scope.kernel, course.roots))) do
    table.insert(rows.is_per_element(output.node) and per_element or per_row, output)
  end
  if last and last.is_last then emit_last(scope, last, per_element) end
  for _, output in ipairs(per_row) do
    block:emit { output.node }
    local put = "row.template put<%s>(%d, %s);"
    block.out:line(put, output.node.type.c, output.position, block:value(output.node))
  end
end

--- Takes the detour if any row near this one needs it. Every fold has one order, so that changes
--- no bit of the others.
---@param block Block
---@param kernel Kernel
---@param detour Detour
local function emit_detour(block, kernel, detour)
  local out = block.out
  local scope = { block = block:nested(), kernel = kernel, course = detour, kept = {} }
  out:line("if (row.any(%s)) {", block:value(detour.alarm))
  local count = emit_folds(scope, "detour")
  emit_results(scope)
  out:line("return;")
  out:line("}")
  out:line("if (!row.skip(%d))", count)
  out:line("    return;")
end

--- The most words that any pass's struct may have.
---@param ... Course?
---@return integer
local function count_carried(...)
  local most = 1
  for _, course in ipairs { ... } do
    for _, pass in ipairs(course.passes) do
      most = math.max(most, 2 * #members_of(pass))
    end
  end
  return most
end

---@type Emit
function fold_cuda.emit(unit, kernel, symbol)
  local out, usual, detour = Writer.new(), find_courses(unit.target, kernel.roots)
  local block, widest = Block.new(unit, out, 1), 1
  for _, t in ipairs(kernel.inputs) do
    widest = math.max(widest, t.bytes)
  end
  for _, root in ipairs(usual.roots) do
    widest = math.max(widest, rows.is_per_element(root) and root.type.bytes or 0)
  end

  unit:include("cuda/fold.h")
  out:line("struct @ : wick_operands<%s> {", map_cuda.operands(kernel))
  out:line(
    "enum { words = %d, widest = %d, carried = %d };",
    constants.WICK_FOLD_WORDS,
    widest,
    count_carried(usual, detour)
  )
  out:line("typedef %s Sum;", widest == 8 and "double" or "float")
  out:line("template <class Row> WICK_INLINE void run(Row &row, const wick_word *params) {")
  out:line("typedef typename Row::Place Place;")
  out:line("constexpr int lanes = Place::lanes;")
  block:emit_per_call((detour or usual).roots, streams.word)
  local kept = declare_kept(block, usual)
  local scope = { block = block, kernel = kernel, course = usual, kept = kept }
  emit_folds(scope, "pass")
  if detour then emit_detour(block, kernel, detour) end
  emit_results(scope)
  out:line("}")
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = "cuda/fold.h",
    variants = { "rows" },
  }
end

return fold_cuda
