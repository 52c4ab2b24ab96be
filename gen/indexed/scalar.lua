-- An indexed op's scalar code: whole elements one at a time, or the vector body's pointers.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local Target = require "targets.target"
local Writer = require "emit.writer"
local constants = require "constants"
local invariants = require "indexed.invariants"
local lower = require "lower.lower"
local nests = require "indexed.nest"
local rule = require "indexed.rule"
local types = require "ir.types"

local LONG_WINDOW = constants.WICK_LONG_WINDOW -- the planner gives no such window to a vector body
local BLOCK_TAPS = 64
local POINTER_ARGUMENTS = "wick_walk *restrict walk, wick_word *restrict pointer"

local f32 = types.named.f32

local scalar = {}

---@param block Block
---@param node Node
---@return Node
local function lowered(block, node) return lower(block.target, { node })[1] end

--- The leaf that reads a node that is known at plan time.
---@param form Form
---@param node Node
---@return Node
local function planned(form, node) return form:read(form:value(node)) end

---@type fun(block: Block, nest: Nest, node: Node): string
local compute

--- Emits an access's subscripts and the tests of those that must be in range. Gives its address,
--- and if it is padded, the condition for being in range. On a GPU the address is an offset, and a
--- test that fails is only noted, so that no branch comes between one load and the next.
---@param block Block
---@param nest Nest
---@param access NestAccess
---@param is_masked boolean? the walk may leave out the subscripts along, or all the others
---@return string, string?
local function address(block, nest, access, is_masked)
  local terms, tests, operand = { "origin" .. access.number }, {}, access.operand
  for slot, axis in ipairs(operand.slots) do
    local node = access.indices[slot]
    if node then
      local index = "(uint64_t)" .. compute(block, nest, node)
      if is_masked and nest.along then
        index = ("(%s & %s)"):format(
          index,
          node.rate & nest.along.rate ~= 0 and "along" or "others"
        )
      end
      local size = block:value(planned(nest.form, axis.extent))
      local test = ("%s < (uint64_t)%s"):format(index, size)
      terms[#terms + 1] = ("%s * stride%dx%d"):format(index, access.number, slot - 1)
      tests[#tests + 1] = access.padding and test
      if not access.padding and not block.target.is_cpu then
        block.out:line("walk.require(%s, %d, %d, %s);", test, access.number, slot - 1, index)
      elseif not access.padding then
        block.out:line("if (WICK_RARELY(!(%s)))", test)
        block.out:line("    return wick_stray(walk, %d, %d, %s);", access.number, slot - 1, index)
      end
    end
  end
  local both = block.target.is_cpu and " && " or " & "
  return table.concat(terms, " + "), tests[1] and table.concat(tests, both)
end

--- Whether a fold is a sum in f32, which a long window does in blocks.
---@param fold WindowFold
---@return boolean
local function is_narrow_sum(fold) return fold.name == "sum" and fold.carry.type == f32 end

--- The C condition for a call's window to be clipped, or to have long sums; or nil, if neither can
--- be. Such a call takes a copy of the code, so that the usual one pays nothing for it.
---@param nest Nest
---@param values string the C array of them
---@param is_folding boolean
---@return string?
local function outsize_test(nest, values, is_folding)
  local tests, has_sums = {}, false
  for _, span in ipairs(nest.window) do
    tests[#tests + 1] = span.spare and ("%s[%d] > 0"):format(values, nest.form:value(span.spare))
  end
  for _, fold in ipairs(is_folding and nest.scalar.folds or {}) do
    has_sums = has_sums or is_narrow_sum(fold)
  end
  tests[#tests + 1] = has_sums and ("%s[%d] >= %d"):format(values, rule.taps(nest), LONG_WINDOW)
    or nil
  return tests[1] and ("WICK_RARELY(%s)"):format(table.concat(tests, " || "))
end

--- Emits the arithmetic on indices that some nodes need, as far as it doesn't vary with some loops.
--- A C compiler would leave it in those loops, behind a division or a range check.
---@param block Block
---@param nest Nest
---@param roots Node[]
---@param loops integer their rates
local function hoist(block, nest, roots, loops)
  for _, node in ipairs(Graph.hot(lower(block.target, roots))) do
    if #node.args > 0 and node.rate & (loops | Form.DATA) == 0 then compute(block, nest, node) end
  end
end

--- Opens the window's loops, and returns the scope inside them.
---@param block Block
---@param nest Nest
---@param is_outsize boolean?
---@param needed Node[]? in that scope
---@return Block
local function open_window(block, nest, is_outsize, needed)
  local out, firsts = block.out, {}
  for i, span in ipairs(is_outsize and nest.window or {}) do
    firsts[i] = span.first and compute(block, nest, span.first)
  end
  local inner, unopened = block:nested(), Form.WINDOW
  for i, span in ipairs(nest.window) do
    hoist(inner, nest, needed or {}, unopened)
    unopened = unopened & ~span.index.rate
    local count, first = block:value(planned(nest.form, span.count)), firsts[i]
    local limit = first and first .. " + " .. count or count
    out:line("for (int64_t tap%d = %s; tap%d < %s; tap%d++) {", i, first or 0, i, limit, i)
    inner.bound[span.index] = { "tap" .. i }
  end
  return inner
end

---@param block Block
---@param nest Nest
local function close_window(block, nest)
  for _ in ipairs(nest.window) do
    block.out:line("}")
  end
end

--- In an outsize window, each f32 sum is emptied into an f64 after every block of taps.
---@param block Block
---@param nest Nest
---@param is_outsize boolean?
local function fold_window(block, nest, is_outsize)
  local out, blocked = block.out, {}
  for _, fold in ipairs(nest.scalar.folds) do
    local identity = compute(block, nest, fold.identity)
    block:declare(fold.carry, function() return identity end, true)
    block.bound[fold.total] = block.bound[fold.carry]
    if is_outsize and is_narrow_sum(fold) then
      blocked[#blocked + 1] = block:value(fold.carry)
      out:line("double flushed%d = 0;", #blocked)
    end
  end
  if #blocked > 0 then out:line("int unflushed = 0;") end
  local inner = open_window(block, nest, is_outsize)
  for _, fold in ipairs(nest.scalar.folds) do
    out:line("%s = %s;", block:value(fold.carry), compute(inner, nest, fold.step))
  end
  if #blocked > 0 then
    out:line("if (++unflushed == %d) {", BLOCK_TAPS)
    for i, sum in ipairs(blocked) do
      out:line("flushed%d += (double)%s, %s = 0;", i, sum, sum)
    end
    out:line("unflushed = 0;")
    out:line("}")
  end
  close_window(block, nest)
  for i, sum in ipairs(blocked) do
    out:line("%s = (float)(flushed%d + (double)%s);", sum, i, sum)
  end
end

--- The C that reads an access's element.
---@param block Block
---@param nest Nest
---@param access NestAccess
---@return string
local function read_element(block, nest, access)
  local at, is_inside = address(block, nest, access)
  local padding = is_inside and compute(block, nest, access.padding)
  if not block.target.is_cpu then
    local rest = is_inside and (", %s, %s"):format(is_inside, padding) or ""
    return ("walk.template load<%s>(%d, %s%s)"):format(access.type.c, access.number, at, rest)
  end
  local element = ("*(const %s *)(%s)"):format(access.type.c, at)
  return is_inside and ("%s ? %s : %s"):format(is_inside, element, padding) or element
end

--- A GPU divides by one of the call's divisors with a multiplication, and is told which indices may
--- fit in 32 bits.
---@param block Block
---@param nest Nest
---@param node Node
local function emit_for_gpu(block, nest, node)
  local place = invariants.divisor_of(node)
  local number, value = place and nest.invariants.divisors[place], nil
  if number then
    local dividend = compute(block, nest, node.args[1])
    value = ("walk.%s(%s, %d, %d)"):format(node.op, dividend, place, number)
  end
  if invariants.is_bounded(nest, block.target, node) then
    if not value then block:emit { node } end
    value = ("wick_narrowed(%s)"):format(value or block:value(node))
  end
  if value then block:declare(node, function() return value end) end
end

--- By primitive, the C that divides $1 by a power of two, $2.
local shifts = {
  floor_div = "$1 >> __builtin_ctzll((uint64_t)$2)",
  floor_mod = "$1 & ($2 - 1)",
  exact_div = "$1 & ($2 - 1) ? -1 : $1 >> __builtin_ctzll((uint64_t)$2)",
}

--- A CPU is spared the division if the divisor is a power of two, as most strides are.
---@param block Block
---@param nest Nest
---@param node Node
local function emit_division(block, nest, node)
  local args = { compute(block, nest, node.args[1]), compute(block, nest, node.args[2]) }
  local dividing = Target.rule(block.target, node)
  local either = ("wick_is_power_of_two($2) ? (%s) : %s"):format(shifts[node.op], dividing)
  block:declare(node, function() return Target.fill(either, args) end)
end

--- Emits a node with the accesses that it needs, and returns its C expression.
function compute(block, nest, node)
  local root = lowered(block, node)
  for _, part in ipairs(Graph.order { root }) do
    local access = not block.bound[part] and nest.access_of[part]
    if access then
      local element = read_element(block, nest, access)
      block:declare(part, function() return element end)
    elseif not block.target.is_cpu and not block.bound[part] then
      emit_for_gpu(block, nest, part)
    elseif not block.bound[part] and invariants.divisor_of(part) then
      emit_division(block, nest, part)
    end
  end
  block:emit { root }
  return block:value(root)
end

--- Copies what a function reads of its walk into locals, which no store can be taken to change.
---@param block Block
---@param nest Nest
---@param is_outsize boolean?
local function read_constants(block, nest, is_outsize)
  local form, roots = nest.form, nests.roots(nest.scalar)
  for _, access in ipairs(nest.accesses) do
    local operand = access.operand
    for slot, axis in ipairs(operand.slots) do
      if access.indices[slot] then
        local name = ("stride%dx%d"):format(access.number, slot - 1)
        local stride = block.target.is_cpu and "walk->strides[%d][%d]" or "walk.stride(%d, %d, %d)"
        stride = stride:format(operand.position - 1, slot - 1, operand.dtype.bytes)
        block.out:line("const uint64_t %s = %s;", name, stride)
        table.move({ access.indices[slot], planned(form, axis.extent) }, 1, 2, #roots + 1, roots)
      end
    end
    roots[#roots + 1] = access.padding
  end
  for _, span in ipairs(nest.window) do
    roots[#roots + 1] = planned(form, span.count)
    roots[#roots + 1] = is_outsize and span.first or nil
  end
  rule.declare_leaves(block, lower(block.target, roots))
end

--- Starts a CPU function, up to the inside of its loop over the walk's points.
---@param unit Unit
---@param nest Nest
---@param head string it declares `walk`
---@param moving string the C for the loop that the walk is along
---@param is_outsize boolean?
---@return Block
local function open_walk(unit, nest, head, moving, is_outsize)
  local out, steps = Writer.new(), { "left--" }
  local block = Block.new(unit, out, 1)
  out:line(head)
  out:line("const wick_word *const params = walk->params;")
  out:line("const int64_t *const values = walk->values;")
  out:line("const uint64_t along = walk->along, others = walk->others;")
  out:line("(void)params, (void)values, (void)along, (void)others;")
  read_constants(block, nest, is_outsize)
  for n = 0, #nest.accesses - 1 do
    out:line("uint64_t origin%d = walk->origins[%d], step%d = walk->steps[%d];", n, n, n, n)
    steps[#steps + 1] = ("origin%d += step%d"):format(n, n)
  end
  for i, loop in ipairs(nest.form.loops) do
    if loop.index and nest.counted & loop.rate ~= 0 then
      out:line("int64_t at%d = walk->at[%d], move%d = %s == %d;", i, i - 1, i, moving, i - 1)
      steps[#steps + 1], block.bound[loop.index] = ("at%d += move%d"):format(i, i), { "at" .. i }
    end
  end
  out:line("for (int64_t left = walk->count; left > 0; %s) {", table.concat(steps, ", "))
  return block
end

---@param block Block
---@param stem string
---@return string
local function close_walk(block, stem)
  block.out:line("}")
  block.out:line("return true;")
  block.out:line("}")
  return block.unit:helper(stem, block.out:text())
end

--- Computes one element and stores it.
---@param block Block
---@param nest Nest
---@param is_outsize boolean?
local function store_element(block, nest, is_outsize)
  local destination = nest.accesses[1]
  block.out:line("const uint64_t to = %s;", (address(block, nest, destination)))
  local place = ("*(%s *)to"):format(destination.type.c)
  if nest.form.updated then block.bound[destination.node] = { place } end
  if #nest.scalar.folds > 0 then fold_window(block, nest, is_outsize) end
  block.out:line("%s = %s;", place, compute(block, nest, nest.scalar.result))
end

--- Defines a `wick_points`.
---@param unit Unit
---@param nest Nest
---@return string
function scalar.points(unit, nest)
  local function define(storage, is_outsize)
    local head = storage .. " bool @(wick_walk *restrict walk) {"
    local block = open_walk(unit, nest, head, "walk->loop", is_outsize)
    store_element(block, nest, is_outsize)
    return close_walk(block, "points")
  end
  local test, out = outsize_test(nest, "walk->values", true), Writer.new()
  if not test then return define("static") end
  out:line("static bool @(wick_walk *restrict walk) {")
  out:line("if (%s)", test)
  out:line("    return %s(walk);", define("WICK_OUTLINE", true))
  out:line("return %s(walk);", define("WICK_OUTLINE"))
  out:line("}")
  return unit:helper("points", out:text())
end

--- The C for where an access's row is, or its padding.
---@param block Block
---@param nest Nest
---@param access NestAccess
---@param is_masked boolean?
---@return string
local function row_address(block, nest, access, is_masked)
  local at, is_inside = address(block, nest, access, is_masked)
  return is_inside and ("!(%s) ? walk->pads[%d] : %s"):format(is_inside, access.number, at) or at
end

--- Defines a nest's `copy_rows`, if it has one.
---@param unit Unit
---@param nest Nest
---@return string
function scalar.copy_rows(unit, nest)
  if not nest.is_copy or nest.form.updated or not nest.along then return "NULL" end
  local head = "static bool @(wick_walk *restrict walk, size_t bytes) {"
  local block = open_walk(unit, nest, head, "walk->loop")
  local from = row_address(block, nest, nest.access_of[nest.scalar.result])
  block.out:line("wick_copy_row(origin0, %s, bytes);", from)
  return close_walk(block, "copy_rows")
end

---@param block Block
---@param nest Nest
---@param load { access: NestAccess?, node: Node? }
local function write_pointer(block, nest, load)
  if load.access then
    block.out:line("pointer++->u64 = %s;", row_address(block, nest, load.access, true))
  else
    local t = load.node.type
    local member = t.is_storage and "u" .. t.bits or t.name
    block.out:line("pointer++->%s = %s;", member, compute(block, nest, load.node))
  end
end

--- What the pointers of the loads in the window are made from.
---@param nest Nest
---@return Node[]
local function window_roots(nest)
  local roots = {}
  for _, load in ipairs(nest.loads) do
    local access = load.access
    if load.is_in_window and access then
      for slot in ipairs(access.subscripts) do
        roots[#roots + 1] = access.indices[slot]
      end
    elseif load.is_in_window then
      roots[#roots + 1] = load.node
    end
  end
  return roots
end

--- Defines a function that writes the pointers of a walk along a loop.
---@param unit Unit
---@param nest Nest
---@param is_outsize boolean?
---@return string
local function define_pointers(unit, nest, is_outsize)
  local storage = is_outsize and "WICK_OUTLINE" or "WICK_INLINE"
  local head = ("%s bool @(%s, int loop) {"):format(storage, POINTER_ARGUMENTS)
  local block = open_walk(unit, nest, head, "loop", is_outsize)
  local inner = block
  block.out:line("wick_keep_scalar();")
  write_pointer(block, nest, { access = nest.accesses[1] })
  for _, load in ipairs(nest.loads) do
    if load.is_in_window and inner == block then
      inner = open_window(block, nest, is_outsize, window_roots(nest))
    end
    write_pointer(inner, nest, load)
  end
  if inner ~= block then close_window(block, nest) end
  return close_walk(block, "pointers")
end

--- Defines a nest's `locate`. Most walks are along one loop, and a copy of the code for that one
--- has the subscripts of the others hoisted.
---@param unit Unit
---@param nest Nest
---@return string
function scalar.locate(unit, nest)
  local pointers, test = define_pointers(unit, nest), outsize_test(nest, "walk->values", false)
  local out = Writer.new()
  out:line("static bool @(%s) {", POINTER_ARGUMENTS)
  if test then
    out:line("if (%s)", test)
    out:line("    return %s(walk, pointer, walk->loop);", define_pointers(unit, nest, true))
  end
  if nest.along and nest.counted & Form.LOOPS & ~nest.along.rate ~= 0 then
    out:line("if (walk->loop == %d)", nest.along.position - 1)
    out:line("    return %s(walk, pointer, %d);", pointers, nest.along.position - 1)
  end
  out:line("return %s(walk, pointer, walk->loop);", pointers)
  out:line("}")
  return unit:helper("locate", out:text())
end

--- Defines the `locate` of a nest's folding. An access that slides along the window's last loop has
--- a pointer for only its first tap, and is in range if its last is too.
---@param unit Unit
---@param nest Nest
---@param loads Load[]
---@return string
function scalar.locate_folded(unit, nest, loads)
  local head = ("static bool @(%s) {"):format(POINTER_ARGUMENTS)
  local block = open_walk(unit, nest, head, "walk->loop")
  local out, span = block.out, nest.window[#nest.window]
  local outer = { window = table.move(nest.window, 1, #nest.window - 1, 1, {}) }
  setmetatable(outer, { __index = nest })
  out:line("wick_keep_scalar();")
  write_pointer(block, nest, { access = nest.accesses[1] })
  for _, load in ipairs(loads) do
    if not load.is_in_window then write_pointer(block, nest, load) end
  end
  local inner = open_window(block, outer)
  for _, is_first in ipairs { true, false } do
    local scope = inner:nested()
    local tap = is_first and "0" or block:value(planned(nest.form, span.count)) .. " - 1"
    out:line("{")
    scope:declare(span.index, function() return tap end)
    for _, load in ipairs(loads) do
      if is_first and load.is_in_window then write_pointer(scope, nest, load) end
      if load.access and not is_first then address(scope, nest, load.access) end
    end
    out:line("}")
  end
  close_window(block, outer)
  return close_walk(block, "locate_folded")
end

--- Defines the function that gives each padded access's padding, if there is one.
---@param unit Unit
---@param nest Nest
---@return string
function scalar.paddings(unit, nest)
  local block = Block.new(unit, Writer.new(), 1)
  block.out:line("static void @(const wick_word *params, const int64_t *values, wick_word *pads) {")
  block.out:line("(void)params, (void)values, (void)pads;")
  for _, access in ipairs(nest.accesses) do
    if access.padding then
      rule.declare_leaves(block, { lowered(block, access.padding) })
      local member = access.type.is_storage and "u" .. access.type.bits or access.type.name
      local padding = compute(block, nest, access.padding)
      block.out:line("pads[%d].%s = %s;", access.number, member, padding)
    end
  end
  block.out:line("}")
  return unit:helper("paddings", block.out:text())
end

-- CUDA's functions are made of the same parts.
scalar.address, scalar.compute, scalar.fold_window = address, compute, fold_window
scalar.outsize_test, scalar.read_constants = outsize_test, read_constants

return scalar
