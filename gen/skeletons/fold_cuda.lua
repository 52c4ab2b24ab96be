-- An op on rows as the struct that kernels/support/cuda/fold.h is instantiated with. Its passes
-- follow one another in one function, so that a row's values are plain variables.
local Block = require "emit.block"
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local constants = require "constants"
local find_courses = require "lower.passes"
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

--- Loads what `needs` read of a pack, and opens a loop over its lanes that computes them.
---@param block Block
---@param kernel Kernel
---@param needs Node[]
---@param outputs Stream[]
---@param steps Member[] the scans that `needs` may use
---@return Block
local function open_lanes(block, kernel, needs, outputs, steps)
  local out, inner, leaves = block.out, block:nested(), {}
  local function is_open(node) return not block.bound[node] and node.op ~= "member" end
  for _, node in ipairs(Graph.order(needs, is_open)) do
    if node.op == "operand" then
      local pack = kernel.op.inputs[node.attr] .. "_pack"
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

---@param block Block
---@param kernel Kernel
---@param members Member[]
---@param name string
local function emit_fold(block, kernel, members, name)
  local out = block.out
  out:line("const auto %s_visit = [&](const Place &place, %s_type &state) {", name, name)
  local inner = open_lanes(block, kernel, terms_of(members), {}, {})
  out:line("if (i < place.count) {")
  combine(
    inner,
    members,
    "stepped",
    "state",
    function(member) return inner:value(member.fold.terms[member.index]) end
  )
  out:line("}")
  out:line("}")
  out:line("};")
  out:line("if (!row.fold(%s, %s_combine, %s_visit))", name, name, name)
  out:line("    return;")
  for _, member in ipairs(members) do
    block.bound[member.node] = { name .. "." .. member.field }
  end
end

--- The last pass, which has any scans, and writes the results that are per element.
---@param block Block
---@param kernel Kernel
---@param outputs Stream[]
---@param members Member[]
---@param name string
local function emit_last(block, kernel, outputs, members, name)
  local out, roots = block.out, {}
  local steps = #members > 0 and (", %s_type *steps"):format(name) or ""
  if #members > 0 then
    out:line("const auto read = [&](const Place &place%s) {", steps)
    local inner = open_lanes(block, kernel, terms_of(members), {}, {})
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
  local inner = open_lanes(block, kernel, roots, outputs, members)
  for _, output in ipairs(outputs) do
    out:line("%s_pack.lane[i] = %s;", output.name, inner:value(output.node))
  end
  out:line("}")
  for _, output in ipairs(outputs) do
    out:line("place.store(%d, %s_pack);", output.position, output.name)
  end
  out:line("};")
  if #members == 0 then return out:line("row.each(write);") end
  out:line("if (!row.scan(%s, %s_combine, read, write))", name, name)
  out:line("    return;")
end

--- Runs the passes that fold, and counts them.
---@param block Block
---@param kernel Kernel
---@param course Course
---@param stem string
---@return integer
local function emit_folds(block, kernel, course, stem)
  local count = 0
  for i, pass in ipairs(course.passes) do
    if #pass.folds > 0 and not pass.is_last then
      local members = members_of(pass)
      declare_state(block, members, stem .. i)
      emit_fold(block, kernel, members, stem .. i)
      count = count + 1
    end
    block:emit(pass.values)
  end
  return count
end

--- Writes the results, once a course's folds are known.
---@param block Block
---@param kernel Kernel
---@param course Course
local function emit_results(block, kernel, course)
  local per_element, per_row, last = {}, {}, course.passes[#course.passes]
  for _, output in ipairs(select(2, streams.find(kernel, course.roots))) do
    table.insert(rows.is_per_element(output.node) and per_element or per_row, output)
  end
  if last and last.is_last then
    local members = members_of(last)
    if #members > 0 then declare_state(block, members, "last") end
    emit_last(block, kernel, per_element, members, "last")
  end
  for _, output in ipairs(per_row) do
    block:emit { output.node }
    local put = "row.put<%s>(%d, %s);"
    block.out:line(put, output.node.type.c, output.position, block:value(output.node))
  end
end

--- Takes the detour if any row near this one needs it. Every fold has one order, so that changes
--- no bit of the others.
---@param block Block
---@param kernel Kernel
---@param detour Detour
local function emit_detour(block, kernel, detour)
  local out, inner = block.out, block:nested()
  out:line("if (row.any(%s)) {", block:value(detour.alarm))
  local count = emit_folds(inner, kernel, detour, "detour")
  emit_results(inner, kernel, detour)
  out:line("return;")
  out:line("}")
  out:line("if (!row.skip(%d))", count)
  out:line("    return;")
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
  out:line("struct @ {")
  out:line(
    "enum { operands = %d, words = %d, lanes = %d };",
    #kernel.inputs + #kernel.outputs,
    constants.WICK_FOLD_WORDS,
    math.min(constants.WICK_PACK_BYTES // widest, constants.WICK_ROW_LANES)
  )
  out:line("typedef wick_row_place<operands, lanes> Place;")
  out:line("WICK_INLINE void run(wick_row<operands, lanes> &row, const wick_word *params) {")
  block:emit_per_call((detour or usual).roots, streams.word)
  emit_folds(block, kernel, usual, "pass")
  if detour then emit_detour(block, kernel, detour) end
  emit_results(block, kernel, usual)
  out:line("}")
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = "cuda/fold.h",
    variants = { "rows" },
  }
end

return fold_cuda
