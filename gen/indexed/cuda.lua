-- An indexed op as the struct that a CUDA skeleton is instantiated with: indexed.h or updates.h, in
-- kernels/support/cuda.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local kernels = require "module.kernels"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local rule = require "indexed.rule"
local scalar = require "indexed.scalar"

local cuda = {}

--- Starts a member function of a `walk`, which is a wick_point.
---@param unit Unit
---@param out Writer
---@param nest Nest
---@param head string
---@return Block
local function open(unit, out, nest, head)
  local block = Block.new(unit, out, 1)
  out:line("template <class Walk> WICK_INLINE %s {", head)
  out:line("const wick_word *const params = walk.call.params;")
  out:line("const wick_values values = {walk.call};")
  out:line("(void)params, (void)values;")
  scalar.read_constants(block, nest, true)
  for _, derived in ipairs(nest.invariants.derived) do
    rule.declare_leaves(block, { derived.from_value })
    local value = scalar.compute(block, nest, derived.from_value)
    block.bound[lower(unit.target, { derived.node })[1]] = { value }
  end
  for _, access in ipairs(nest.accesses) do
    out:line("const uint64_t origin%d = walk.offsets[%d];", access.number, access.number)
  end
  for i, loop in ipairs(nest.form.loops) do
    if loop.index and nest.counted & loop.rate & Form.LOOPS ~= 0 then
      out:line("const int64_t at%d = wick_narrowed(walk.at[%d]);", i, i - 1)
      block.bound[loop.index] = { "at" .. i }
    end
  end
  return block
end

cuda.open = open

--- Ends a function by folding the window, if there is one, and returning some nodes.
---@param block Block
---@param nest Nest
---@param nodes Node[]
---@param statement string with %s for their values
local function close(block, nest, nodes, statement)
  local function finish(scope, is_outsize)
    local values = {}
    if #nest.scalar.folds > 0 then scalar.fold_window(scope, nest, is_outsize) end
    for i, node in ipairs(nodes) do
      values[i] = scalar.compute(scope, nest, node)
    end
    block.out:line(statement, table.concat(values, ", "))
    block.out:line("}")
  end
  local test = scalar.outsize_test(nest, "values", true)
  if test then
    block.out:line("if (%s) {", test)
    finish(block:nested(), true)
  end
  finish(block, false)
end

--- Writes a function that gives an access's offset.
---@param unit Unit
---@param out Writer
---@param nest Nest
---@param name string
---@param access NestAccess
local function offset_function(unit, out, nest, name, access)
  local block = open(unit, out, nest, ("wick_offset %s(Walk &walk)"):format(name))
  out:line("return %s;", (scalar.address(block, nest, access)))
  out:line("}")
end

--- Writes a function that converts one type to another.
---@param unit Unit
---@param out Writer
---@param name string
---@param from Type
---@param to Type
local function conversion(unit, out, name, from, to)
  local block, x = Block.new(unit, out, 1), P.operand(Graph.new(), from, 1)
  local root = lower(unit.target, { from == to and x or P.convert(x, to) })[1]
  out:line("WICK_INLINE %s %s(%s x) {", to.c, name, from.c)
  block.bound[x] = { "x" }
  block:emit { root }
  out:line("return %s;", block:value(root))
  out:line("}")
end

--- The largest parts of an update's result that don't depend on the old element, and so can be
--- gathered in any order; or nil, if a subscript or a fold depends on it.
---@param nest Nest
---@return Node[]?
local function terms_of(nest)
  local old, is_late, terms, is_term = nest.accesses[1], {}, {}, {}
  local roots = nests.roots(nest.scalar)
  for _, node in ipairs(Graph.order(roots)) do
    is_late[node] = node == old.node
    for _, arg in ipairs(node.args) do
      is_late[node] = is_late[node] or is_late[arg]
    end
  end
  for i = 2, #roots do
    if is_late[roots[i]] then return nil end
  end
  if old.is_index then return nil end
  local function follow(node, position)
    return is_late[node] and (node.op ~= "call" or position == 1)
  end
  for _, node in ipairs(Graph.order({ roots[1] }, follow)) do
    if not is_late[node] and node.rate > Graph.rate.CALL and not is_term[node] then
      terms[#terms + 1], is_term[node] = node, true
    end
  end
  return terms
end

--- Whether an update adds integers that the hardware can add atomically.
---@param nest Nest
---@return boolean
function cuda.is_atomic(nest)
  local sum, old = nest.scalar.result, nest.accesses[1].node
  if sum.op ~= "add" or not sum.type.is_integer or sum.type.bits < 32 then return false end
  local term = sum.args[1] == old and sum.args[2] or sum.args[2] == old and sum.args[1]
  local terms = nest.form.updated and terms_of(nest)
  if not (term and terms) then return false end
  return term == terms[1] or term.rate <= Graph.rate.CALL
end

--- Writes an update's `term`, `gather` and `combine`, and says whether it reads the old element.
---@param unit Unit
---@param out Writer
---@param nest Nest
---@return boolean
local function combination(unit, out, nest)
  local terms, old = terms_of(nest), nest.accesses[1].node
  local head = "held combine(Walk &walk, held old, const term &given)"
  if not terms then
    out:line("using term = wick_position<accesses, loops>;")
    out:line("template <class Walk> WICK_INLINE term gather(Walk &walk) { return walk; }")
    out:line("template <class Walk> WICK_INLINE held combine(Walk &walk, held old, term given) {")
    out:line("Walk resumed = {given, walk.call, walk.is_good, true};")
    out:line("const held result = compute(resumed, old);")
    out:line("return resumed.is_good ? result : old;")
    out:line("}")
    local block = open(unit, out, nest, "held compute(Walk &walk, held old)")
    block.bound[old] = { "old" }
    close(block, nest, { nest.scalar.result }, "return %s;")
    return true
  end
  out:line("struct term {")
  for i, term in ipairs(terms) do
    out:line("%s part%d;", unit.target.register[term.type.name], i)
  end
  out:line("};")
  close(open(unit, out, nest, "term gather(Walk &walk)"), nest, terms, "return {%s};")
  local block, parts = open(unit, out, nest, head), {}
  for i, term in ipairs(terms) do
    parts[term] = term.graph:node("operand", term.type, {}, "part " .. i, term.rate)
    block.bound[parts[term]] = { "given.part" .. i }
  end
  block.bound[old] = { "old" }
  local result = Graph.rewriter(function(node) return parts[node] end)(nest.scalar.result)
  out:line("return %s;", scalar.compute(block, nest, result))
  out:line("}")
  return nest.scalar.result ~= terms[1] and nest.scalar.result.rate > Graph.rate.CALL
end

--- Writes the members of an update, and gives its variants.
---@param unit Unit
---@param out Writer
---@param kernel Kernel
---@return string[]
local function update_members(unit, out, kernel)
  local nest, held = kernel.nest, kernel.nest.accesses[1].type
  local stored = held.bits == kernel.outputs[1].bits and held or kernel.outputs[1]
  out:line("using element = %s;", stored.c)
  out:line("using held = %s;", held.c)
  conversion(unit, out, "enter", stored, held)
  conversion(unit, out, "leave", held, stored)
  offset_function(unit, out, nest, "place", nest.accesses[1])
  local combines = combination(unit, out, nest)
  out:line("static constexpr bool combines = %s, is_atomic = %s;", combines, cuda.is_atomic(nest))
  if cuda.is_atomic(nest) then return { "entering", "entering_packs", "updates" } end
  return { "entering", "entering_packs", "updates", "keys", "runs" }
end

--- The same for any other op.
---@param unit Unit
---@param out Writer
---@param nest Nest
---@return string[]
local function element_members(unit, out, nest)
  local variants, source = { "elements" }, nest.access_of[nest.scalar.result]
  out:line("using element = %s;", nest.accesses[1].type.c)
  local block = open(unit, out, nest, "element value(Walk &walk)")
  close(block, nest, { nest.scalar.result }, "return %s;")
  if nest.overwritten then variants = { "elements", "short_rows", "long_rows" } end
  if nest.is_copy and not source.padding then
    out:line("enum { copied = %d };", source.number)
    offset_function(unit, out, nest, "source", source)
    variants[#variants + 1] = "packs"
  end
  return variants
end

---@param unit Unit
---@param out Writer
---@param kernel Kernel
---@param name string
---@return string[] variants
local function struct(unit, out, kernel, name)
  local nest = kernel.nest
  out:line("struct %s {", name)
  out:line("enum { accesses = %d, loops = %d };", #nest.accesses, math.max(#kernel.form.loops, 1))
  local variants = kernel.form.updated and update_members(unit, out, kernel)
    or element_members(unit, out, nest)
  if kernel.wide then
    struct(unit, out, kernel.wide --[[@as Kernel]], "wide")
    variants[#variants + 1] = "wide_runs"
  end
  out:line("};")
  return variants
end

---@type Emit
function cuda.emit(unit, kernel, symbol)
  local out, skeleton = Writer.new(), kernel.form.updated and "cuda/updates.h" or "cuda/indexed.h"
  unit:include(skeleton)
  local variants = struct(unit, out, kernel, "@")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = skeleton,
    variants = variants,
  }
end

--- The radix sort's kernels for updates. They belong to no op, and so serve every module.
---@param build Build
---@return string c, string bare as from `kernels.cuda_strings`
function cuda.radix(build)
  local header, variants = "cuda/radix.h", { "count32", "count64", "scan", "place32", "place64" }
  local code = {
    title = "Sorting the places of updates",
    source = "struct wick_radix_cuda {};\n",
    emitted = { symbol = "wick_radix_cuda", skeleton = header, variants = variants },
  }
  local out, bare = kernels.cuda_file(build, { code }, header)
  kernels.define_skeleton(out, build, header)
  return out:text(), bare
end

return cuda
