-- The packed form of a format: one block of a panel's 16 rows, the same on every target.
--
-- Everything is kept for all 16 rows side by side. The codes come in units of 32, all arranged
-- alike, so that a kernel can loop over them. They are cut into parts of 8, 4, 2 and 1 bits, so
-- that one shift and mask gets four, and each word of a unit goes to a stream of its own. The
-- scales are apart: bytes of factors, and then the floats. A top bit that runs of codes share is
-- kept once for each run, with the scales.
local constants = require "constants"
local gather = require "formats.gather"

---@class PackedSlot some bytes of each row
---@field stream integer? nil if it is among the scales
---@field at integer its offset in the block's part of that
---@field size integer 1, 2 or 4
---@field bits Bits where they come from, in the format's own block

---@class Packed
---@field streams integer one for each bit of a code that is not shared
---@field shared { run: integer, at: integer }? the codes in such a run, and unit 0's byte of bits
---@field scale_bytes integer
---@field slots PackedSlot[]
---@field group integer elements: the format's, or 32 if that is more
--- Where group 0's are, and whether another is above them in the byte.
---@field factors table<Coefficient, { at: integer, shift: integer, is_below: boolean? }>
---@field groups integer that have factors or floats; 1 if the block is all one group
---@field reals table<Real[], PackedSlot> the first of each list

local packed =
  { ROWS = constants.WICK_PANEL_ROWS, UNIT = constants.WICK_UNIT, LINE = constants.WICK_LINE_BYTES }

--- The parts that codes are cut into. Each has as many streams as bits, from the stream `low` on.
--- In each byte of those, step s of a unit has the part at bit s * width, counting through them.
---@param streams integer
---@return { low: integer, width: integer }[]
function packed.parts(streams)
  local parts, low = {}, 0
  for _, width in ipairs { 8, 4, 2, 1 } do
    if streams & width ~= 0 then
      parts[#parts + 1], low = { low = low, width = width }, low + width
    end
  end
  return parts
end

---@param layout Packed
---@param size integer
---@return PackedSlot
local function add_slot(layout, size)
  local slot = { at = layout.scale_bytes, size = size, bits = {} }
  table.insert(layout.slots, slot)
  layout.scale_bytes = layout.scale_bytes + size * packed.ROWS
  return slot
end

--- The longest runs of codes, from a step to a unit, that have one top bit between them.
---@param format Format
---@return integer?
local function shared_run(format)
  local top, run = format.code_bits, packed.UNIT
  for i = 0, format.block - 1 do
    while format.codes[i].bits[top] ~= format.codes[i - i % run].bits[top] do
      run = run // 2
    end
  end
  return run >= 4 and top > 1 and run or nil
end

---@param layout Packed
---@param format Format
---@param run integer
local function place_shared(layout, format, run)
  layout.shared = { run = run, at = layout.scale_bytes }
  for first = 0, format.block - 1, packed.UNIT do
    local slot = add_slot(layout, 1)
    for i = 0, packed.UNIT // run - 1 do
      slot.bits[i] = format.codes[first + i * run].bits[format.code_bits]
    end
  end
end

---@param layout Packed
---@param format Format
local function place_codes(layout, format)
  for first = 0, format.block - 1, packed.UNIT do
    for _, part in ipairs(packed.parts(layout.streams)) do
      for stream = 0, part.width - 1 do
        local bits, at = {}, first // packed.UNIT * packed.LINE
        for to = 0, 31 do
          local place = 8 * stream + to % 8
          local code = format.codes[first + place // part.width * 4 + to // 8]
          bits[to] = code.bits[part.low + place % part.width + 1]
        end
        table.insert(layout.slots, { stream = part.low + stream, at = at, size = 4, bits = bits })
      end
    end
  end
end

--- Gives each factor a byte, or its share of one that has room for both.
---@param layout Packed
---@param format Format
local function place_factors(layout, format)
  local slots, used = {}, 8
  for _, coefficient in ipairs { format.scale, format.bias } do
    local factors = coefficient.factors
    if factors then
      local width = #factors[0].bits
      if used + width > 8 then
        slots, used = {}, 0
      else
        layout.factors[format.scale].is_below = true
      end
      for g = 0, layout.groups - 1 do
        slots[g] = slots[g] or add_slot(layout, 1)
        table.move(factors[g * layout.group // format.group].bits, 1, width, used, slots[g].bits)
      end
      layout.factors[coefficient], used = { at = slots[0].at, shift = used }, used + width
    end
  end
end

--- A bias that stands for zeros has the scale's floats, which are kept once.
---@param layout Packed
---@param format Format
local function place_reals(layout, format)
  for _, coefficient in ipairs { format.scale, format.bias } do
    local reals = coefficient.reals
    local count = coefficient.is_zero and 0 or coefficient.has_own_floats and layout.groups or 1
    for g = 0, count - 1 do
      local slot = add_slot(layout, reals[0].dtype and reals[0].dtype.bytes or 1)
      slot.bits = gather.field(reals[g * layout.group // format.group].field)
      layout.reals[reals] = layout.reals[reals] or slot
    end
  end
end

---@type table<Format, Packed> kept, as every kernel asks
local layouts = {}

---@param format Format
---@return Packed
function packed.of(format)
  if layouts[format] then return layouts[format] end
  local group = math.min(format.group, packed.UNIT)
  local layout = { scale_bytes = 0, slots = {}, group = group, factors = {}, reals = {} }
  layout.groups = format.group < format.block and format.block // group or 1
  local run = shared_run(format)
  layout.streams = format.code_bits - (run and 1 or 0)
  place_codes(layout, format)
  if run then place_shared(layout, format, run) end
  place_factors(layout, format)
  place_reals(layout, format)
  layouts[format] = layout
  return layout
end

return packed
