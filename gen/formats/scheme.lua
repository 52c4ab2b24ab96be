-- How one target multiplies one format: which method sums its products, how many of them fit before
-- they must be widened, and what the activations' records and the stage hold as a result.
local dots = require "targets.dots"
local packed = require "formats.packed"

---@class Scheme
---@field format Format
---@field packed Packed
---@field dots Dots
---@field method string
---@field least integer what is taken from each level, to make it unsigned; or 0
---@field steps integer of four codes, that are summed before widening
---@field run integer activations that share a start in a record
---@field is_paired boolean a start is two 16-bit sums
---@field bias_group integer activations that share a sum in a record, or 0
---@field record { scale: integer, starts: integer, sums: integer, bytes: integer } offsets
---@field stage table<Coefficient, { real: integer, factors: integer }> offsets, after the codes
---@field staged_bytes integer

local scheme = {}

--- The most steps, up to a group's, whose sum a method can hold. Only the finished sum must fit, so
--- it is the levels that count, not the unsigned codes.
---@param format Format
---@param method DotMethod
---@param group integer
---@return integer
local function count_steps(format, method, group)
  local steps, largest = group // 4, math.max(-format.lowest, format.highest)
  while method.products and steps * method.products * largest * 127 > 32767 do
    steps = steps // 2
  end
  return steps
end

---@param s Scheme
local function choose_method(s)
  for _, method in ipairs(s.dots.methods) do
    s.method, s.steps = method.name, count_steps(s.format, method, s.packed.group)
    s.least = method.unsigned and math.min(s.format.lowest, 0) or 0
    s.is_paired = s.least ~= 0 and method.products == 2
    local fits = s.format.highest - s.least <= (method.unsigned or 127)
    if fits and (s.least == 0 or s.steps >= 4) then return end
  end
end

---@param s Scheme
local function lay_out_record(s)
  local format, block = s.format, s.format.block
  s.bias_group = not format.bias and 0 or format.bias.factors and s.packed.group or block
  s.run = s.least ~= 0 and 4 * s.steps or s.bias_group == 16 and 16 or packed.UNIT
  local sums = block + 4 + (s.least ~= 0 and 4 * block // s.run or 0)
  local bytes = sums + (format.bias and 4 * block // s.bias_group or 0)
  s.record = { scale = block, starts = block + 4, sums = sums, bytes = bytes }
end

---@param s Scheme
local function lay_out_stage(s)
  local line, groups = 4 * packed.ROWS, s.format.block // s.packed.group
  s.stage, s.staged_bytes = {}, s.format.block * packed.ROWS
  for _, coefficient in ipairs { s.format.scale, s.format.bias } do
    s.stage[coefficient] = { real = s.staged_bytes, factors = s.staged_bytes + line }
    s.staged_bytes = s.staged_bytes + line + (coefficient.factors and groups * line or 0)
  end
end

--- Adds the headers that a target's quantized kernels need.
---@param unit Unit
function scheme.include(unit)
  unit:include("panel/lanes.h")
  unit:include(dots[unit.target.name].header)
  unit:include("panel/records.h")
end

---@param format Format
---@param target Target
---@return Scheme
function scheme.of(format, target)
  local s = { format = format, packed = packed.of(format), dots = dots[target.name] }
  choose_method(s)
  lay_out_record(s)
  lay_out_stage(s)
  return s
end

return scheme
