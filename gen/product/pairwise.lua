-- A pairwise fold's step as a hook of the product's tiles: a microkernel record for a CPU, and a
-- struct for CUDA.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Step = require "product.step"
local Target = require "targets.target"
local Unit = require "emit.unit"
local Vectors = require "product.vectors"
local Writer = require "emit.writer"
local constants = require "constants"
local count_operations = require "ir.operations"
local cuda = require "targets.cuda"
local lower = require "lower.lower"
local records = require "product.records"
local types = require "ir.types"

local MR = 4 -- fewer rows than a product's leave registers for what a step works out
local LONGEST_INLINED = 24 -- operations; a longer step is called, so that it compiles quickly

--- What a record's kernels need beside the step. They have its values in `words`.
---@class RecordFold
---@field identity string a vector
---@field turn fun(x: string): string from a total to what a tile holds of it, and back
--- The first lanes, with the identity after them; nil if zeros past the depth add nothing.
---@field masked (fun(x: string, count: string): string)?
---@field resumes boolean a tile starts from its addend, rather than add that at the end
---@field totals string? in place of `Vectors:totals`

local pairwise = {}

--- Defines a function of some vectors and of `words`. The portable target takes a lane at a time.
---@param v Vectors of its result
---@param stem string
---@param lanes Type[] of its parameters
---@param make fun(...: Node): Node
---@param step Step? whose values `make` gets too
---@param is_long boolean?
---@return string
local function define(v, stem, lanes, make, step, is_long)
  local out, target, parameters, inputs = Writer.new(), v.unit.target, {}, {}
  for i, t in ipairs(lanes) do
    parameters[i] = ("%s x%d"):format(v.target.register[t.name], i)
    inputs[i] = { type = t, value = (target.bytes and "x%d" or "x%d[i]"):format(i) }
  end
  for number = 2, step and #step.values or 0 do
    local word, t = step--[[@as Step]]:word(number)
    local value = Target.fill(target.rules["splat." .. t.name], { word })
    inputs[#inputs + 1] = { type = t, value = value }
  end
  parameters[#parameters + 1] = step and "const wick_word *words"
  local linkage = is_long and "WICK_OUTLINE" or "WICK_INLINE"
  out:line("%s %s @(%s) {", linkage, v.register, table.concat(parameters, ", "))
  if target.bytes then
    out:line("return %s;", v:compute(out, inputs, make))
  else
    out:line("for (int i = 0; i < %d; i++) {", v.lanes)
    out:line("x1[i] = %s;", v:compute(out, inputs, make))
    out:line("}")
    out:line("return x1;")
  end
  out:line("}")
  return v.unit:helper(stem, out:text())
end

--- Like `Vectors:totals`, for totals that are merged by something other than addition.
---@param v Vectors
---@param merge fun(a: Node, b: Node): Node
---@return string
local function merged_totals(v, merge)
  local out, side = Writer.new(), 16 // v.type.bytes
  local name = define(v, "merge", { v.type, v.type }, merge)
  local function merged(a, b) return ("%s(%s, %s)"):format(name, a, b) end
  local names = v:begin_totals(out)
  out:line("%s pieces[%d], *out = to;", v.type.c, v.lanes)
  for first = 0, #names - 1, side do
    out:line("if (count > %d) {", first)
    out:line("const size_t kept = count < %d ? count - %d : %d;", first + side, first, side)
    local group = { table.unpack(names, first + 1, first + side) }
    out:line("%s total = %s;", v.register, v:fold(group, merged))
    out:line(v:store("pieces", "total"))
    for piece = side, v.lanes - 1, side do
      local more = v:apply("from_plain", ("wick_load(pieces + %d, 16)"):format(piece))
      out:line("total = %s;", merged("total", more))
    end
    out:line("if (adds)")
    out:line("    total = %s;", merged("total", v:load("out + " .. first, "kept")))
    out:line(v:store("out + " .. first, "total", "kept"))
    out:line("}")
  end
  out:line("}")
  return v.unit:helper("merged_totals", out:text())
end

---@param v Vectors
---@param step Step
---@param needs_masks boolean
---@return RecordFold
local function fold_of(v, step, needs_masks)
  local t, is_turned, merge = v.type, step:is_turned(v.unit.target), step:merge()
  local flags = Vectors.new(v.unit, types.integer(t.bits))
  local fold = { identity = v:apply("splat", (step:word(1))), resumes = step.fold.name ~= "sum" }
  function fold.turn(x) return is_turned and ("(%s)"):format(v:apply("neg", x)) or x end
  local function masked(x, count)
    local text = ("static const %s @[] = {%s};\n"):format(flags.type.c, ("1, "):rep(v.lanes))
    local choose = define(v, "choose", { t, t, flags.type }, function(yes, no, flag)
      return P.select(P.ne(flag, 0), yes, no)
    end)
    local ones = flags:load(v.unit:helper("ones", text), count)
    return ("%s(%s, %s, %s)"):format(choose, x, fold.turn(fold.identity), ones)
  end
  fold.masked = needs_masks and masked or nil
  fold.totals = merge and fold.resumes and merged_totals(v, merge) or nil
  return fold
end

--- The bits of the lanes that every value of a step fits.
---@param target Target
---@param step Step
---@return integer
local function bits_of(target, step)
  local root, operands = step:graph(target, 32)
  local _, widest = Block.measure(target, lower(target, { root, table.unpack(operands) }))
  return 8 * widest
end

--- Defines the `wick_microkernel` whose a and b are a step's two factors.
---@param unit Unit
---@param step Step
---@param output Type
---@return string
function pairwise.record(unit, step, output)
  local target, stored_a, stored_b = unit.target, step.factors[1].type, step.factors[2].type
  local bits = bits_of(target, step)
  local on_words = target.bytes and step:on_words(bits)
  step = on_words or step
  local total, lane_a, lane_b = step:lanes(bits)
  local a, b = on_words and stored_a or lane_a, on_words and stored_b or lane_b
  local v = Vectors.new(unit, total)
  local operations = count_operations(lower(target, { (step:graph(target, bits)) }))
  local function next_total(...) return step:next_total(target, ...) end
  unit:include("microkernel_support.h")
  local name =
    define(v, "step", { total, lane_a, lane_b }, next_total, step, operations > LONGEST_INLINED)
  local rule = ("$1 = %s($1, %s, %s, words)"):format(
    name,
    v:from_plain(lane_a, v:to_plain(a, "$2")),
    v:from_plain(lane_b, v:to_plain(b, "$3"))
  )
  local record = {
    name = name,
    instruction = "the op's own step",
    a = a,
    accumulator = total,
    sums = total,
    mr = target.bytes and MR or MR // 2,
    depth = bits // a.bits,
    rows = 1,
    cycles = math.max(operations / 2, 1),
    methods = {},
    has_dots = step:merge() ~= nil,
    is_seldom = true,
    fold = fold_of(v, step, not on_words),
  }
  for i, stored in ipairs { b, target.bytes and stored_b ~= b and stored_b or nil } do
    local pass = { a = { stored = a, type = a }, b = { stored = stored, type = b }, rule = rule }
    record.methods[i] = { b = stored, passes = { pass } }
  end
  return records.define_pairwise(v, record, stored_a, stored_b, output)
end

-- CUDA --------------------------------------------------------------------------------------------

--- From sm_80 on, one instruction gives the least or the greatest of two f32, with NaN winning.
---@param unit Unit
---@return Target
local function with_extremes(unit)
  local target, out = Target.extend(cuda, {}), Writer.new()
  for _, op in ipairs { "min", "max" } do
    target.rules[op .. ".f32"] = ("wick_%s($*)"):format(op)
    out:line("WICK_INLINE float wick_%s(float a, float b) {", op)
    out:line("#if __CUDA_ARCH__ >= 800")
    out:line('asm("%s.NaN.f32 %%0, %%0, %%1;" : "+f"(a) : "f"(b));', op)
    out:line("return a;")
    out:line("#else")
    out:line("return a != a || b != b ? NAN : f%sf(a, b);", op)
    out:line("#endif")
    out:line("}")
  end
  unit.out:paragraph(out:text())
  return target
end

--- The C++ type that a tile holds a lane in. Its integers are unsigned.
---@param t Type
---@return string
local function staged(t) return (t.is_float and t or types.integer(t.bits)).c end

--- Ends a function by returning a graph of some operands.
---@param block Block
---@param root Node
---@param operands Node[]
---@param values string[]
local function give(block, root, operands, values)
  for i, operand in ipairs(operands) do
    block:declare(operand, function() return values[i] end)
  end
  root = lower(block.target, { root })[1]
  block:emit { root }
  block.out:line("return %s;", block:value(root))
  block.out:line("}")
end

--- The source of a struct named `step`, as kernels/support/cuda/product/task.h describes it.
---@param step Step
---@return string
function pairwise.cuda(step)
  local unit, out, merge = Unit.new(cuda), Writer.new(), step:merge()
  local total, a, b = step:lanes(32)
  if step.fold.name == "min" or step.fold.name == "max" then unit.target = with_extremes(unit) end
  local values = { "total", "x", "w" }
  for number = 2, #step.values do
    values[number + 2] = step:word(number)
  end
  out:line("struct step {")
  out:line("typedef %s Sum;", staged(total))
  out:line("typedef %s X;", staged(a))
  out:line("typedef %s W;", staged(b))
  out:line("static constexpr bool is_product = false;")
  out:line("template <class> WICK_INLINE Sum identity(const wick_word *words) {")
  out:line("return %s;", (step:word(1)))
  out:line("}")
  out:line("WICK_INLINE Sum next(Sum total, X x, W w, const wick_word *words) {")
  local root, operands = step:graph(cuda, 32)
  give(Block.new(unit, out, 1), root, operands, values)
  out:line("WICK_INLINE Sum merge(Sum first, Sum second) {")
  local graph = Graph.new()
  local first, second = P.operand(graph, total, 1), P.operand(graph, total, 2)
  root = merge and merge(first, second) or second -- whose depth is never split
  give(Block.new(unit, out, 1), root, { first, second }, { "first", "second" })
  out:line("};")
  unit.out:paragraph(out:text())
  return unit.out:text()
end

--- Whether the tiles of every device can run a step. CUDA's keep both factors in one width.
---@param step Step
---@return boolean
function pairwise.takes(step)
  local a, b = step.factors[1].type, step.factors[2].type
  return math.max(a.code, b.code) < constants.WICK_FACTOR_DTYPES
    and Step.lane(a, 32).bits == Step.lane(b, 32).bits
    and #step.values <= constants.WICK_MAX_PARAMS
end

return pairwise
