-- The kernel for long sums in which lanes never meet. Each vector of w serves several rows.
local Writer = require "emit.writer"
local constants = require "constants"

local ROWS = constants.WICK_LANEWISE_ROWS

--- Emits a `wick_lanewise_kernel`.
---@param v Vectors
---@return string
return function(v)
  local out = Writer.new()
  local function each_row(emit)
    for row = 0, ROWS - 1 do
      emit(row, "sum_" .. row)
    end
  end
  out:line("static void @(const wick_lanewise *restrict call) {")
  out:line("for (ptrdiff_t at = 0; at < call->vectors * %d; at += %d) {", v.bytes, v.bytes)
  each_row(function(_, sum) out:line("%s %s = %s;", v.register, sum, v:apply("splat", "0")) end)
  out:line("uintptr_t w = (uintptr_t)(call->w + at);")
  out:line("for (ptrdiff_t line = 0; line < call->lines; line++) {")
  out:line("ptrdiff_t k = at + line * call->x_pitch;")
  out:line("for (ptrdiff_t steps = call->steps; steps > 0; steps--) {")
  out:line("const %s factor = %s;", v.register, v:load("(const char *)w"))
  each_row(function(row, sum)
    out:line("const %s x_%d = %s;", v.register, row, v:load(("call->x[%d] + k"):format(row)))
    v:accumulate(out, sum, "x_" .. row, "factor")
  end)
  out:line("k = wick_step(k, call->x_step), w = wick_step(w, call->pitch);")
  out:line("}")
  out:line("}")
  each_row(function(row, sum)
    local address = ("call->sums + at + %d * call->pitch"):format(row)
    out:line(v:store(address, v:apply("add", v:load(address), sum)))
  end)
  out:line("}")
  out:line("}")
  return v.unit:define("lanewise_" .. v.type.name, out:text())
end
