-- The kernels for sliding windows, as kernels/support/window.h describes them. Like the
-- microkernels, they belong to no op.
local depthwise = require "product.window.depthwise"
local lanes = require "product.lanes"
local lanewise = require "product.window.lanewise"
local winograd = require "product.window.winograd"

--- The taps and steps that each type of sums has a kernel for. The first can do any others, by
--- loading each vector for each tap.
local FORMS = {
  f32 = { { 1, 1 }, { 3, 1 }, { 3, 2 }, { 5, 1 }, { 5, 2 }, { 7, 1 } },
  f64 = { { 1, 1 } },
  i32 = { { 1, 1 }, { 3, 1 }, { 3, 2 } },
}

local FIND_PEAKS = [[
static void @(float *peaks, const float *rows, ptrdiff_t count) {
    wick_find_peaks(peaks, rows, count, %d);
}
]]

--- Emits a `wick_window_kernels` for one type of sums, and returns its address.
---@param v Vectors
---@return string
return function(v)
  local forms, fields = FORMS[v.type.name], {}
  if not forms then return "NULL" end
  v.unit:include("window.h")
  for _, form in ipairs(forms) do
    local taps, step = form[1], form[2]
    local name = depthwise(v, { taps = taps, step = step })
    fields[#fields + 1] = (".depthwise[%d][%d] = %s"):format(taps, step, name)
  end
  if v.type.is_float then fields[#fields + 1] = ".lanewise = " .. lanewise(v) end
  if v.type.name == "f32" then
    lanes.include(v.unit, "screen.h")
    local find_peaks = v.unit:define("find_peaks", FIND_PEAKS:format(v.lanes * v.panel))
    fields[#fields + 1] = ".find_peaks = " .. find_peaks
    fields[#fields + 1] = (".winograd = {%s, %s}"):format(winograd(v, 2), winograd(v, 4))
  end
  local text = "static const wick_window_kernels @ = {\n    %s,\n};\n"
  text = text:format(table.concat(fields, ",\n    "))
  return "&" .. v.unit:define("windows_" .. v.type.name, text)
end
