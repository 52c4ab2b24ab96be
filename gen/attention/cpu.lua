-- A softmax's code for a CPU: the `wick_attention_leaves` of kernels/support/attention.h.
local Block = require "emit.block"
local P = require "ir.primitives"
local Writer = require "emit.writer"
local constants = require "constants"
local driver = require "kinds.driver"
local invariants = require "indexed.invariants"
local lines = require "product.lines"
local map = require "skeletons.map"
local outline = require "attention.outline"
local rule = require "indexed.rule"
local scalar = require "indexed.scalar"
local softmax = require "attention.softmax"
local sweep = require "skeletons.sweep"
local types = require "ir.types"

local f32, i32 = types.named.f32, types.named.i32

--- The names of what each unit has already, by the type or the graph that it was made for.
---@type table<Unit, table<Type|Node|string, string>>
local made = setmetatable({}, { __mode = "k" })

-- Scalar code, which is the same for every target -------------------------------------------------

--- Defines a function of a `wick_walk`, which is at one row.
---@param unit Unit
---@param own Attention
---@param nest Nest
---@param head string
---@param body fun(block: Block)
---@return string
local function define(unit, own, nest, head, body)
  local out = Writer.new()
  local block = Block.new(unit, out, 1)
  out:line("static bool @(wick_walk *restrict walk, %s) {", head)
  out:line("const wick_word *const params = walk->params;")
  out:line("const int64_t *const values = walk->values;")
  out:line("(void)params, (void)values;")
  scalar.read_constants(block, nest)
  for _, access in ipairs(nest.accesses) do
    out:line("uint64_t origin%d = walk->origins[%d];", access.number, access.number)
  end
  for i, loop in ipairs(own.form.loops) do
    if loop.index then block.bound[loop.index] = { ("walk->at[%d]"):format(i - 1) } end
  end
  block.bound[own.key.index] = { "key" }
  body(block)
  out:line("return true;")
  out:line("}")
  return unit:helper("softmax", out:text())
end

---@param unit Unit
---@param own Attention
---@return string
local function define_prepare(unit, own)
  local variant = P.constant(own.form.graph, i32, 0)
  for bit, mask in ipairs(own.choices) do
    variant = variant | P.select(mask, P.constant(own.form.graph, i32, 1 << bit - 1), 0)
  end
  local nest = outline.nest(own, { own.scale, variant })
  return define(unit, own, nest, "wick_hook_choice *restrict to", function(block)
    block.out:line("to->scale = %s;", scalar.compute(block, nest, own.scale))
    block.out:line("to->variant = %s;", scalar.compute(block, nest, variant))
  end)
end

--- Also gives a bit for each access that the function makes.
---@param unit Unit
---@param own Attention
---@return string, integer
local function define_bound(unit, own)
  local nodes = { own.first, own.last, own.length, own.sink }
  local nest, accesses, steps = outline.nest(own, nodes), 0, { "later++" }
  for _, access in ipairs(nest.accesses) do
    accesses = accesses | 1 << access.number
    steps[#steps + 1] = ("origin@ += (uint64_t)walk->steps[@]"):gsub("@", access.number)
  end
  local name = define(unit, own, nest, "wick_row_bounds *restrict to", function(block)
    block.out:line("for (int64_t later = 0; later < walk->count; %s) {", table.concat(steps, ", "))
    if own.query then
      block.bound[own.query.index] = { ("(%s + later)"):format(block:value(own.query.index)) }
    end
    for i, member in ipairs { "first", "end", "length", "sink" } do
      block.out:line("to[later].%s = %s;", member, scalar.compute(block, nest, nodes[i]))
    end
    block.out:line("}")
  end)
  return name, accesses
end

---@param unit Unit
---@param own Attention
---@param access AttentionAccess?
---@return string
local function define_locate(unit, own, access)
  if not access then return "NULL" end
  local nest = outline.nest(own, {}, access)
  return define(unit, own, nest, "int64_t key, uint64_t *restrict to", function(block)
    block.out:line("(void)key;")
    block.out:line("*to = %s;", (scalar.address(block, nest, access)))
  end)
end

--- A `wick_hook_input`.
---@param unit Unit
---@param own Attention
---@param input HookInput
---@return string
local function input_entry(unit, own, input)
  local nest, t = outline.nest(own, { input.node }), input.node.type
  local head = "int64_t key, int64_t end, char *restrict to, ptrdiff_t step"
  local fill = input.kind ~= "ELEMENT"
    and define(unit, own, nest, head, function(block)
      block.out:line("for (; key < end; key++, to += step) {")
      block.out:line("*(%s *)to = %s;", t.c, scalar.compute(block, nest, input.node))
      block.out:line("}")
    end)
  local number, lead = input.access and input.access.number or -1, (input.follows or 0) - 1
  return ("{WICK_BY_%s, %d, %d, %d, %s}"):format(input.kind, t.bytes, number, lead, fill or "NULL")
end

--- A `wick_attention_access`.
---@param access AttentionAccess?
---@return string
local function access_entry(access)
  if not access then return "{-1, -1, -1, {0}}" end
  local loops = { -1 }
  for slot in ipairs(access.subscripts) do
    loops[slot] = access.loops[slot] and access.loops[slot].position - 1 or -1
  end
  return ("{%d, %d, %d, {%s}}"):format(
    access.operand.position - 1,
    (access.key_slot or 0) - 1,
    (access.column_slot or 0) - 1,
    table.concat(loops, ", ")
  )
end

--- How many of the first loops outside a group run along axes that the queries may lack.
---@param own Attention
---@return integer
local function count_lackable(own)
  local q, count = own.accesses[0].operand, 0
  for slot = 1, q.optional_axes or 0 do
    local loop, axis = own.form.loops[slot + 1], q.slots[slot + 1]
    local follow_groups = q.slots[1].group and own.form.loops[1].group
    local fits = follow_groups and loop and loop.extent == axis.extent
    count = fits and count == slot - 1 and slot or count
  end
  return count
end

--- Defines a `wick_attention_form`.
---@param unit Unit
---@param own Attention
---@param hooks Hooks
---@return string
local function describe(unit, own, hooks)
  local form, out, accesses, inputs, reads = own.form, Writer.new(), {}, {}, {}
  local function position(loop) return loop and loop.position - 1 or -1 end
  local function place(size) return size and form:value(size) or -1 end
  for number = 1, own.access_count do
    accesses[number] = access_entry(own.accesses[number - 1])
  end
  for i, input in ipairs(hooks.inputs) do
    inputs[i] = input_entry(unit, own, input)
  end
  for i, score in ipairs(hooks.scores) do
    local test = hooks.tests[i]
    reads[i] = ("{0x%x, 0x%x}"):format(score and score.reads or 0, test and test.reads or 0)
  end
  local k, v = own.accesses[1], own.accesses[2]
  local bound, bounding = define_bound(unit, own)
  local divisors = { table.unpack(own.invariants.divisor_list) }
  divisors[#divisors + 1] = -1
  out:line("static const wick_attention_form @ = {")
  out:line("%s,", rule.array("wick_attention_access", accesses))
  out:line("%s,", rule.array("wick_hook_input", inputs))
  out:line(".reads = {%s},", table.concat(reads, ", "))
  out:line(".query_loop = %d, .head_loop = %d,", position(own.query), position(own.head))
  out:line(".width_loop = %d, .lackable = %d,", position(own.width), count_lackable(own))
  out:line(".keys = %d, .dim = %d,", place(own.key.extent), place(own.depth.extent))
  out:line(".group = %d, .pages = {%d, %d},", place(own.group), place(k.page), place(v and v.page))
  out:line(".has_lse = %s, .bounding = 0x%x,", own.has_lse, bounding)
  out:line(".prepare = %s, .bound = %s,", define_prepare(unit, own), bound)
  out:line(".divisors = (const int8_t[]){%s},", table.concat(divisors, ", "))
  out:line(".has_small_indices = %s,", invariants.emit_test(unit, outline.nest(own, {})))
  out:line(".locate = {%s, %s},", define_locate(unit, own, k), define_locate(unit, own, v))
  out:line("};")
  return unit:helper("softmax_form", out:text())
end

-- Vector code -------------------------------------------------------------------------------------

--- Defines the `wick_softmax_kernels` of a type.
---@param unit Unit
---@param t Type
---@param symbol string
---@return string
local function define_kernels(unit, t, symbol)
  local formulas, out = softmax.formulas, Writer.new()
  out:line("static const wick_softmax_kernels @ = {")
  for _, way in ipairs { "across", "along" } do
    local along = way == "along"
    local peak = { t, fold = formulas.higher, identity = -math.huge, along = along }
    local weigh = { t, map = formulas.weigh, fold = formulas.add, identity = 0, along = along }
    out:line(".peak_%s = %s,", way, sweep.leaf(unit, peak, symbol .. "_peak_" .. way))
    out:line(".weigh_%s = %s,", way, sweep.leaf(unit, weigh, symbol .. "_weigh_" .. way))
  end
  for _, name in ipairs { "multiply", "normalize" } do
    local leaf = driver.leaf_kernel { formulas[name], t }
    local kernel = setmetatable({ title = false }, { __index = leaf })
    out:line(".%s = %s,", name, map.emit(unit, kernel, symbol .. "_" .. name).symbol)
  end
  out:line("};")
  return unit:helper("softmax_kernels", out:text())
end

---@param unit Unit
---@param own Attention
---@return string
local function define_lines(unit, own)
  if own.sum.type ~= f32 then return "NULL" end
  local names = {}
  for i, t in ipairs { own.accesses[1].type, (own.accesses[2] or own.sum).type, f32 } do
    made[unit][t.name] = made[unit][t.name] or lines.define(unit, lines.of_dtype(t))
    names[i] = "&" .. made[unit][t.name]
  end
  return table.concat(names, ", ")
end

--- Defines some hooks' maps, and gives their names.
---@param unit Unit
---@param maps (HookMap|false)[]
---@param symbol string
---@param notes string[] gets what they leave to scalar code
---@return string
local function define_maps(unit, maps, symbol, notes)
  local op, names = { inputs = { "sum" } }, {}
  for i = 1, constants.WICK_HOOK_INPUTS do
    op.inputs[i + 1] = "input" .. i
  end
  for i, own in ipairs(maps) do
    if own and not made[unit][own.root] then
      local kernel = { op = op, output_names = { "out" }, roots = { own.root } }
      local emitted = map.emit(unit, kernel --[[@as Kernel]], symbol .. i)
      made[unit][own.root] = emitted.symbol
      table.move(emitted.lanewise, 1, #emitted.lanewise, #notes + 1, notes)
    end
    names[i] = own and made[unit][own.root] or "NULL"
  end
  return table.concat(names, ", ")
end

--- Defines the leaves. Gives their name, and what they leave to scalar code.
---@param unit Unit
---@param own Attention
---@param hooks Hooks
---@param symbol string
---@return string, string[]
return function(unit, own, hooks, symbol)
  local out, t, notes = Writer.new(), own.sum.type, {}
  unit:include("indexed.h")
  unit:include("attention.h")
  made[unit] = made[unit] or {}
  made[unit][t] = made[unit][t] or define_kernels(unit, t, symbol)
  out:line("static const wick_attention_leaves @ = {")
  out:line("%s,", unit.target.bytes and "NULL" or "&" .. describe(unit, own, hooks))
  out:line("&%s,", made[unit][t])
  out:line("{%s},", define_lines(unit, own))
  out:line("{%s},", define_maps(unit, hooks.scores, symbol .. "_hook", notes))
  out:line("{%s},", define_maps(unit, hooks.tests, symbol .. "_test", notes))
  out:line("};")
  return unit:helper("softmax_leaves", out:text()), notes
end
