-- An indexed op's `wick_shape_rule`: how to read sizes from a call, and C that derives the rest.
local Block = require "emit.block"
local Form = require "indexed.form"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Writer = require "emit.writer"
local lower = require "lower.lower"
local portable = require "targets.portable"
local streams = require "skeletons.streams"
local types = require "ir.types"

local rule = {}

-- Sizes come from the caller, so a wrapped one must not pass for a small one.
local checked = Target.extend(portable, {})
for _, op in ipairs { "add", "sub", "mul" } do
  checked.rules[op .. ".i64"] = ("wick_checked_%s($*, &overflows)"):format(op)
end

--- Declares the values and parameters that some nodes read.
---@param block Block
---@param roots Node[]
function rule.declare_leaves(block, roots)
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "param" and not block.bound[node] then
      local place = Form.place_read(node)
      block:declare(
        node,
        function() return place and ("values[%d]"):format(place) or streams.word(node) end
      )
    end
  end
end

--- A count and a pointer to an array of structs, as two members of an initializer.
---@param tag string
---@param entries string[]
---@return string
function rule.array(tag, entries)
  if #entries == 0 then return "0, NULL" end
  return ("%d, (const %s[]){%s}"):format(#entries, tag, table.concat(entries, ", "))
end

--- A `wick_slots`.
---@param form Form
---@param slots Slot[]
---@return string
function rule.slots(form, slots)
  local codes = { 0 }
  for i, slot in ipairs(slots) do
    codes[i] = slot.group and ~slot.group.id or form:value(slot.extent)
  end
  return ("{%d, {%s}}"):format(#slots, table.concat(codes, ", "))
end

--- The place of the number of points in the window.
---@param nest Nest
---@return integer
function rule.taps(nest)
  local form = nest.form
  local taps = P.constant(form.graph, types.named.i64, 1)
  for _, span in ipairs(nest.window) do
    form:value(span.count)
    taps = taps * P.max(span.count, 0)
  end
  return form:value(taps)
end

---@param unit Unit
---@param form Form
---@return string
local function derive(unit, form)
  local out = Writer.new()
  local block = Block.new(unit, out, 1)
  block.target = checked
  local function compute(node)
    local lowered = lower(checked, { node })
    rule.declare_leaves(block, lowered)
    block:emit(lowered)
    return block:value(lowered[1])
  end
  out:line("static int @(const wick_word *params, int64_t *values) {")
  out:line("bool overflows = false;")
  out:line("int failed = -1;")
  out:line("(void)params;")
  for i, check in ipairs(form.checks) do
    out:line(
      "failed = failed < 0 && !(%s) && !overflows ? %d : failed;",
      compute(check.holds),
      i - 1
    )
  end
  for i, node in ipairs(form.values) do
    if not Form.place_read(node) then out:line("values[%d] = %s;", i - 1, compute(node)) end
  end
  for _, node in ipairs(form.extremes) do
    out:line("(void)%s;", compute(node))
  end
  out:line("return failed < 0 && overflows ? %d : failed;", #form.checks)
  out:line("}")
  return unit:helper("derive", out:text())
end

---@param form Form
---@param check Check
---@return string
local function check_entry(form, check)
  local shown = {}
  for i, one in ipairs(check.shown) do
    shown[i] = ("{WICK_SHOWS_%s, %d, %s}"):format(
      one.kind,
      one.position,
      rule.slots(form, one.slots or {})
    )
  end
  return ("{%s, %s}"):format(Writer.string(check.message), rule.array("wick_shown", shown))
end

--- Defines the rule, and returns its name. Every value that the op needs must have its place.
---@param unit Unit
---@param form Form
---@return string
function rule.emit(unit, form)
  local operands, unions, expansions, checks, covers = {}, {}, {}, {}, {}
  for i, x in ipairs(form.operands) do
    operands[i] = ("{%s, %d, %d, %d, %s, %s}"):format(
      x.is_gradient and "NULL" or Writer.string(x.pattern or ""),
      x.axis and x.axis.position - 1 or -1,
      x.rank and form:value(x.rank) or -1,
      x.optional_axes or 0,
      x.stretches or false,
      rule.slots(form, x.slots)
    )
  end
  for _, group in ipairs(form.is_part and {} or form.groups) do
    unions[#unions + 1] = group.parts
      and ("{%d, {%d, %d}}"):format(group.id, group.parts[1].id, group.parts[2].id)
  end
  for i, list in ipairs(form.is_part and {} or form.expansions) do
    local first = form:value(list.nodes[1])
    expansions[i] = ("{%d, %d, %d, %s}"):format(
      list.param.position - 1,
      list.axes,
      first,
      list.has_sides
    )
  end
  for i, check in ipairs(form.checks) do
    checks[i] = check_entry(form, check)
  end
  for i, cover in ipairs(form.is_part and {} or form.covers) do
    local access = cover.access
    covers[i] = ("{%s, %d, %d, %d, %s}"):format(
      Writer.string(Form.title(access.operand)),
      (access.operand.position or 0) - 1,
      access.operand.slots[cover.slot].group.id,
      access.subscripts[cover.slot].loop.group.id,
      access.is_cropped or false
    )
  end
  local out = Writer.new()
  out:line("static const wick_shape_rule @ = {")
  out:line("(const wick_pattern[]){%s},", table.concat(operands, ", "))
  out:line("%s,", rule.array("wick_union", unions))
  out:line("%s,", rule.array("wick_expansion", expansions))
  out:line("%s,", rule.array("wick_rule_check", checks))
  out:line("%s,", rule.array("wick_cover", covers))
  out:line("%s,", form.is_part and "NULL" or derive(unit, form))
  out:line("};")
  return unit:helper("rule", out:text())
end

return rule
