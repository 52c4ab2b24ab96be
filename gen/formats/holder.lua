-- A format as the joiner sees it: a `wick_holder` of kernels/support/checkpoint.h.
local constants = require "constants"
local diagnostic = require "language.diagnostic"

local holder = {}

--- As `wick_strip`.
---@class Strip
---@field source integer
---@field byte integer
---@field count integer
---@field from integer
---@field to integer
---@field width integer

---@param f Format
---@return boolean
function holder.has_levels(f) return not f.table and not f.level_dtype end

---@param x Field
---@return boolean
local function is_plain(x) return not x.is_signed and x.offset == 0 and x.step == 1 end

--- Why the joiner cannot write a format's blocks, if it cannot.
---@param f Format
---@return string?
local function objection(f)
  local scale, zeros = f.scale.reals[0], f.bias and f.bias.factors
  local is_whole = #scale.field.bits == (scale.dtype and scale.dtype.bits or 8)
  if #f.derived > 0 or not is_plain(f.codes[0]) then
    return "its codes must be unsigned, and held as they are"
  elseif f.scale.factors or not (f.scale.has_own_floats or f.group == f.block) then
    return "each group needs a float of its own, with no factor"
  elseif scale.multiple ~= 1 or not is_whole or scale.dtype and scale.dtype.bits == 8 then
    return "its scale must be an f16, a bf16, an f32, or 2 to the power of a byte"
  elseif f.bias and not f.bias.is_zero then
    return "it has a bias"
  elseif zeros and not (is_plain(zeros[0] + f.zero) and #zeros[0].bits >= f.code_bits) then
    return "its zeros must be unsigned, and as wide as its codes"
  end
end

---@param f Format
function holder.check(f)
  local why = objection(f)
  if why then diagnostic.fail(("%s cannot hold a checkpoint: %s"):format(f.name, why)) end
end

--- Adds a strip of one byte for each run of a field's bits that stays within a byte at both ends.
---@param strips Strip[]
---@param x Field
---@param source integer the byte that its lowest bits come from
local function add_runs(strips, x, source)
  local run
  for i, position in ipairs(x.bits) do
    local from, to = (i - 1) % 8, position % 8
    if run and from ~= 0 and position // 8 == run.byte and to == run.to + run.width then
      run.width = run.width + 1
    else
      local byte = position // 8
      run = { source = source + (i - 1) // 8, byte = byte, from = from, to = to, width = 1 }
      strips[#strips + 1] = run
    end
  end
end

--- Joins runs into as few strips as will do, and gives those as C.
---@param runs Strip[] in order of source
---@return string[]
local function merge(runs)
  local function key(run, step)
    return table.concat({ run.source + step, run.byte + step, run.from, run.to, run.width }, " ")
  end
  local is_left, strips = {}, {}
  for _, run in ipairs(runs) do
    is_left[key(run, 0)] = true
  end
  for _, run in ipairs(runs) do
    local length = 0
    while length < 16 and is_left[key(run, length)] do
      length = length + 1
    end
    local count = length == 16 and 16 or length >= 4 and 4 or math.min(length, 1)
    for step = 0, count - 1 do
      is_left[key(run, step)] = nil
    end
    local members = { run.source, run.byte, count, run.from, run.to, (1 << run.width) - 1 }
    if count > 0 then strips[#strips + 1] = ("{%s},"):format(table.concat(members, ", ")) end
  end
  return strips
end

---@param out Writer
---@param symbol string
---@param runs Strip[]
local function define_strips(out, symbol, runs)
  out:line("static const wick_strip %s[] = {", symbol)
  for _, strip in ipairs(merge(runs)) do
    out:line(strip)
  end
  out:line("{0},")
  out:line("};")
end

---@param out Writer
---@param f Format
---@param symbol string
---@param address string of its `wick_format`
function holder.define(out, f, symbol, address)
  local codes, records = {}, {}
  for i = 0, f.block - 1 do
    add_runs(codes, f.codes[i], i)
  end
  for g = 0, f.block // f.group - 1 do
    local record = g * constants.WICK_GROUP_RECORD
    add_runs(records, f.scale.reals[g].field, record)
    if f.bias then add_runs(records, f.bias.factors[g], record + constants.WICK_ZERO_IN_RECORD) end
  end
  define_strips(out, symbol .. "_codes", codes)
  define_strips(out, symbol .. "_records", records)
  local dtype = f.scale.reals[0].dtype
  out:line("static const wick_holder %s = {", symbol)
  out:line('(const char[]){"%s"}, %s, %d, %d,', f.name, address, f.group, f.code_bits)
  out:line("%s, %s, %d,", holder.has_levels(f), f.bias ~= nil, f.zero)
  out:line("WICK_%s, %s_codes, %s_records,", dtype and dtype.name:upper() or "U8", symbol, symbol)
  out:line("};")
end

return holder
