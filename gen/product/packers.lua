-- Conversions between a stored type and the type of a tile's sums, which also cut rows into panels.
local Target = require "targets.target"
local Writer = require "emit.writer"

--- Converts one vector, or with a count, the first part of one.
---@param v Vectors
---@param out Writer
---@param from Type
---@param to Type
---@param is_padded boolean
---@param count string?
local function vector(v, out, from, to, is_padded, count)
  local rules, written = v.unit.target.rules, not is_padded and count or nil
  if from == to then
    out:line(v:write("to", v:read("from", from, count), to, written))
  elseif v.unit.target.bytes then
    local given = Target.fill(rules["from_plain." .. from.name], { v:read("from", from, count) })
    local plain = Target.fill(rules["to_plain." .. to.name], { v:convert(out, given, from, to) })
    out:line(v:write("to", plain, to, written))
  else
    out:line("WICK_INDEPENDENT for (ptrdiff_t i = 0; i < %s; i++) {", written or v.lanes)
    local given = ("((const %s *)from)[i]"):format(from.c)
    given = is_padded and count and ("i < %s ? %s : 0"):format(count, given) or given
    out:line("((%s *)to)[i] = %s;", to.c, v:convert(out, given, from, to))
    out:line("}")
  end
end

--- Emits a `wick_conversion_kernel`.
---@param v Vectors
---@param from Type
---@param to Type
---@param pads boolean whether to write whole vectors
---@return string
return function(v, from, to, pads)
  local out, width = Writer.new(), v.panel * v.lanes
  local advance = ("from += %d, to += %d"):format(v.lanes * from.bytes, v.lanes * to.bytes)
  out:line("static void @(const wick_conversion *conversion) {")
  out:line("const wick_conversion c = *conversion;")
  out:line("for (ptrdiff_t row = 0; row < c.rows; row++) {")
  out:line("const char *from = c.from + row * c.from_pitch;")
  out:line("char *to = c.to + row * c.to_pitch;")
  out:line("ptrdiff_t left = c.columns;")
  local next_panel = ("to += c.to_panel - %d"):format(width * to.bytes)
  out:line("for (; left >= %d; left -= %d, %s) {", width, width, next_panel)
  out:line('_Pragma("GCC unroll %d") for (int j = 0; j < %d; j++, %s) {', v.panel, v.panel, advance)
  vector(v, out, from, to, pads)
  out:line("}")
  out:line("}")
  out:line("for (; left > 0; left -= %d, %s) {", v.lanes, advance)
  out:line("const ptrdiff_t count = left < %d ? left : %d;", v.lanes, v.lanes)
  vector(v, out, from, to, pads, "count")
  out:line("}")
  out:line("}")
  out:line("}")
  local verb = pads and "widen" or "narrow"
  return v.unit:define(("%s_%s_to_%s"):format(verb, from.name, to.name), out:text())
end
