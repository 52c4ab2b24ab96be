-- The depthwise skeleton: a window slides along lines of vectors, and lanes never meet. With the
-- taps and the step known, each vector is loaded once for all the outputs that it is a term of.
local Writer = require "emit.writer"
local constants = require "constants"

local OUTPUTS = constants.WICK_DEPTHWISE_OUTPUTS -- enough to hide the latency of a multiply-add

---@class DepthwiseForm
---@field taps integer
---@field step integer

--- How many vectors of a line the outputs read.
---@param form DepthwiseForm
---@return integer
local function span(form) return (OUTPUTS - 1) * form.step + form.taps end

--- Adds every line's terms to the sums.
---@param v Vectors
---@param out Writer
---@param form DepthwiseForm
---@param at_edge boolean some vectors may be missing
local function lines(v, out, form, at_edge)
  out:line("for (const wick_depthwise_line *line = call->lines; line < last; line++) {")
  out:line("uintptr_t at = x + (uintptr_t)line->x;")
  if at_edge then out:line("const uint32_t present = wick_present(line, start);") end
  for tap = 0, form.taps - 1 do
    local address = ("w + line->w + %d * w_step"):format(tap)
    out:line("const %s w_%d = %s;", v.register, tap, v:load(address))
  end
  for i = 0, span(form) - 1 do
    if i > 0 then out:line("at = wick_step(at, x_step);") end
    if at_edge then out:line("if (__builtin_expect(present >> %d & 1, 1)) {", i) end
    out:line("%s x_%d = %s;", v.register, i, v:load("(const char *)at"))
    for tap = i % form.step, math.min(i, form.taps - 1), form.step do
      local output = (i - tap) // form.step
      if output < OUTPUTS then v:accumulate(out, "sum_" .. output, "x_" .. i, "w_" .. tap) end
    end
    if at_edge then out:line("}") end
  end
  out:line("}")
end

--- The outputs from `done` on, for every vector.
---@param v Vectors
---@param out Writer
---@param form DepthwiseForm
---@param at_edge boolean
local function tile(v, out, form, at_edge)
  out:line("for (ptrdiff_t i = 0; i < call->vectors; i++) {")
  out:line(
    "const uintptr_t x = (uintptr_t)call->x + (uintptr_t)(start * x_step + i * %d);",
    v.bytes
  )
  out:line("const char *w = call->w + i * call->w_vector;")
  local bias = v:load("call->bias + i * call->bias_vector")
  for output = 0, OUTPUTS - 1 do
    out:line("%s sum_%d = %s;", v.register, output, output == 0 and bias or "sum_0")
  end
  lines(v, out, form, at_edge)
  out:line("uintptr_t to = (uintptr_t)(call->out + done * out_step + i * %d);", v.bytes)
  for output = 0, OUTPUTS - 1 do
    if output > 0 and at_edge then
      out:line("if (left == %d)", output)
      out:line("    continue;")
    end
    if output > 0 then out:line("to = wick_step(to, out_step);") end
    out:line(v:store("(char *)to", "sum_" .. output))
  end
  out:line("}")
end

local PRESENT = [[
/* A bit for each of a line's vectors from `start` on that exists, as far as any kernel looks. */
WICK_INLINE uint32_t @(const wick_depthwise_line *line, ptrdiff_t start) {
    const ptrdiff_t first = line->first - start, end = line->end - start;
    const uint32_t before_end = end > 31 ? ~0u : end > 0 ? (1u << end) - 1 : 0;
    return first > 31 ? 0 : first > 0 ? before_end >> first << first : before_end;
}
]]

--- Emits a `wick_depthwise_kernel`.
---@param v Vectors
---@param form DepthwiseForm
---@return string
return function(v, form)
  local out = Writer.new()
  v.unit:define("wick_present", PRESENT)
  out:line("static void @(const wick_depthwise *restrict call) {")
  out:line("const ptrdiff_t x_step = call->x_step, w_step = call->w_step;")
  out:line("const ptrdiff_t out_step = call->out_step;")
  out:line("const wick_depthwise_line *const last = call->lines + call->line_count;")
  out:line("for (ptrdiff_t done = 0; done < call->outputs; done += %d) {", OUTPUTS)
  out:line("const ptrdiff_t start = done * %d, left = call->outputs - done;", form.step)
  out:line(
    "if (left >= %d && start >= call->first && start + %d <= call->end) {",
    OUTPUTS,
    span(form)
  )
  tile(v, out, form, false)
  out:line("} else {")
  tile(v, out, form, true)
  out:line("}")
  out:line("}")
  out:line("}")
  local name = ("depthwise_%d_by_%d"):format(form.taps, form.step)
  return v.unit:define(name .. "_" .. v.type.name, out:text())
end
