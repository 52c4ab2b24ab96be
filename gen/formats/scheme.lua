-- How one target multiplies one format: which method sums its products, how many of them fit before
-- they must be widened, and what the activations' records and the stage hold as a result.
local dots = require "targets.dots"
local packed = require "formats.packed"

local LINE, UNIT = packed.LINE, packed.UNIT

--- Offsets in a staged block. It starts with the codes, a line or two for each step.
---@class Stage
---@field own integer the products of crossed codes with each other, a line for each group
---@field reals table<Coefficient, integer>
---@field factors table<Coefficient, integer>
---@field bytes integer

---@class Scheme
---@field format Format
---@field packed Packed
---@field dots Dots
---@field method string
---@field is_crossed boolean
---@field code_type string in C, of a step's codes
---@field activation_bytes integer 1, or 2 if crossed
---@field least integer what is taken from each level, to make it unsigned; or 0
---@field steps integer of four codes, that are summed before widening
---@field has_starts boolean the sums start from a word of the record
---@field is_paired boolean such a word is two 16-bit sums
---@field run integer activations that share one
---@field bias_group integer activations that share a sum in a record, or 0
---@field record { scale: integer, starts: integer, sums: integer, bytes: integer } offsets
---@field stage Stage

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

--- A record has a start for every 16 activations at most, so unsigned codes need four steps.
---@param s Scheme
---@param is_staged boolean
local function choose_method(s, is_staged)
  for _, method in ipairs(s.dots.methods) do
    s.method, s.steps = method.name, count_steps(s.format, method, s.packed.group)
    s.least = method.unsigned and math.min(s.format.lowest, 0) or 0
    s.is_paired, s.is_crossed = s.least ~= 0 and method.products == 2, method.is_crossed or false
    local fits = s.format.highest - s.least <= (method.unsigned or 127)
    if fits and (s.least == 0 or s.steps >= 4) and (is_staged or not s.is_crossed) then return end
  end
end

---@param s Scheme
local function lay_out_record(s)
  local format, block = s.format, s.format.block
  s.has_starts = s.least ~= 0 or s.is_crossed
  s.bias_group = not format.bias and 0 or format.bias.factors and s.packed.group or block
  s.run = s.has_starts and 4 * s.steps or s.bias_group == 16 and 16 or UNIT
  local scale = block * s.activation_bytes
  local sums = scale + 4 + (s.has_starts and 4 * block // s.run or 0)
  local bytes = sums + (format.bias and 4 * block // s.bias_group or 0)
  s.record = { scale = scale, starts = scale + 4, sums = sums, bytes = bytes }
end

---@param s Scheme
local function lay_out_stage(s)
  local groups, own =
    s.format.block // s.packed.group, s.format.block // 4 * s.activation_bytes * LINE
  local stage =
    { own = own, reals = {}, factors = {}, bytes = own + (s.is_crossed and groups * LINE or 0) }
  for _, of in ipairs { s.format.scale, s.format.bias } do
    stage.reals[of], stage.factors[of] = stage.bytes, stage.bytes + LINE
    stage.bytes = stage.bytes + LINE + (of.factors and groups * LINE or 0)
  end
  s.stage = stage
end

--- Adds the headers that a target's quantized kernels need.
---@param unit Unit
function scheme.include(unit)
  unit:include("panel/lanes.h")
  unit:include(dots[unit.target.name].header)
  unit:include("panel/records.h")
  unit:include("panel/outliers.h")
end

---@param format Format
---@param target Target
---@param is_staged boolean
---@return Scheme
function scheme.of(format, target, is_staged)
  local s = { format = format, packed = packed.of(format), dots = dots[target.name] }
  choose_method(s, is_staged)
  s.code_type = s.is_crossed and "wick_crossed_codes" or "wick_lanes"
  s.activation_bytes = s.is_crossed and 2 or 1
  lay_out_record(s)
  lay_out_stage(s)
  return s
end

return scheme
