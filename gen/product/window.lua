-- The kernels for sliding windows, as kernels/support/window.h describes them. Like the tile
-- kernels, they belong to no op.
local dots = require "targets.dots"
local slide = require "product.window.slide"
local winograd = require "product.window.winograd"

--- The taps and steps that f32 has a kernel of its own for. Others load each vector for each tap.
local COMMON = { { 3, 1 }, { 3, 2 }, { 5, 1 }, { 5, 2 }, { 7, 1 } }

local FIND_PEAKS = [[
static void @(float *peaks, const float *rows, ptrdiff_t count) {
    wick_find_peaks(peaks, rows, count, %d);
}
]]

--- Emits a `wick_window_kernels` for one type of sums, and returns its name.
---@param v Vectors
---@return string
return function(v)
  local is_f32, fields = v.type.name == "f32", {}
  v.unit:include("window.h")
  for _, form in ipairs { { 1, 1 }, table.unpack(is_f32 and COMMON or {}) } do
    local taps, step = form[1], form[2]
    local name = slide(v, { taps = taps, step = step })
    fields[#fields + 1] = (".slides[%d][%d] = %s"):format(taps, step, name)
  end
  if is_f32 then
    for _, header in ipairs { "panel/lanes.h", dots[v.target.name].header, "screen.h" } do
      v.unit:include(header)
    end
    local find_peaks = v.unit:define("find_peaks", FIND_PEAKS:format(v.lanes * v.panel))
    fields[#fields + 1] = ".find_peaks = " .. find_peaks
    fields[#fields + 1] = (".winograd = {%s, %s}"):format(winograd(v, 2), winograd(v, 4))
  end
  local text = "static const wick_window_kernels @ = {\n    %s,\n};\n"
  return v.unit:define("windows_" .. v.type.name, text:format(table.concat(fields, ",\n    ")))
end
