-- Where an encoder puts each of a block's fields: runs of bits, and bytes of digits in base 3.
local constants = require "constants"
local derived = require "formats.derived"
local field = require "formats.field"

local writing = {}

---@class BitRun
---@field field integer
---@field from integer
---@field position integer in the block
---@field width integer

--- A `wick_digits`. Once they are joined, the byte is the field of the first code.
---@class Digits
---@field first integer
---@field codes integer[] from the digit after the point, with -1 where no code is

---@class Writing
---@field runs BitRun[] in the block's order
---@field digits Digits[]

--- The fields of the codes by number, or for those that are digits, the bytes.
---@param f Format
---@param digits Digits[] which this fills
---@return table<integer, Field>? nil if two codes are one digit
local function code_fields(f, digits)
  local fields, of_byte = {}, {}
  for i = 0, f.block - 1 do
    local byte, k = derived.digit_of(f, f.codes[i])
    if not byte then
      fields[i] = f.codes[i]
    elseif not of_byte[byte] then
      of_byte[byte], fields[i] =
        { first = i, codes = { -1, -1, -1, -1, -1 } }, field.at(8 * byte, 8)
      digits[#digits + 1] = of_byte[byte]
    elseif of_byte[byte].codes[k + 1] >= 0 then
      return nil
    end
    if byte then of_byte[byte].codes[k + 1] = i end
  end
  return fields
end

--- Adds the fields that follow the codes, as kernels/support/encoding.h numbers them.
---@param f Format
---@param fields table<integer, Field>
local function add_other_fields(f, fields)
  for i, c in ipairs { f.scale, f.bias } do
    local first = f.block + (i == 1 and constants.WICK_SCALE_FIELDS or constants.WICK_BIAS_FIELDS)
    for g = 0, c.is_zero and -1 or #c.reals do
      fields[first + g] = derived.numbers_of(f, c.reals[g]) or c.reals[g].field
    end
    for g = 0, c.factors and #c.factors or -1 do
      fields[first + constants.WICK_FACTOR_FIELDS + g] = c.factors[g]
    end
  end
  for n = 0, f.sums and (f.sums.count or 1) - 1 or -1 do
    local bits = f.sums.dtype.bits
    fields[f.block + constants.WICK_SUM_FIELDS + n] = field.at(8 * f.sums.byte + n * bits, bits)
  end
end

--- Every run of adjacent bits of a field that lies in one word.
---@param f Format
---@param fields table<integer, Field>
---@return BitRun[]? nil if a bit is not the block's own, or is in two fields
local function find_runs(f, fields)
  local runs, taken = {}, {}
  for number, x in pairs(fields) do
    local run
    for i, position in ipairs(x.bits) do
      ---@cast position integer
      if taken[position] or position >= 8 * f.bytes then return nil end
      taken[position] = true
      if run and position == run.position + run.width and position % 32 ~= 0 then
        run.width = run.width + 1
      else
        run = { field = number, from = i - 1, position = position, width = 1 }
        runs[#runs + 1] = run
      end
    end
  end
  table.sort(runs, function(a, b) return a.position < b.position end)
  return runs
end

---@param f Format
---@return Writing? nil if some field cannot be written by itself, as a codebook's codes cannot
function writing.find(f)
  local digits = {}
  local fields = code_fields(f, digits)
  if not fields then return nil end
  add_other_fields(f, fields)
  local runs = find_runs(f, fields)
  return runs and { runs = runs, digits = digits }
end

---@param out Writer
---@param entries string[]
local function write_in_fours(out, entries)
  for first = 1, #entries, 4 do
    out:line(table.concat(entries, " ", first, math.min(first + 3, #entries)))
  end
end

--- Writes the runs, each word's on lines of their own, and returns how many each word has.
---@param out Writer
---@param f Format
---@param runs BitRun[]
---@return integer[]
local function write_runs(out, f, runs)
  local counts, at = {}, 1
  for word = 1, f.words do
    local entries = {}
    while runs[at] and runs[at].position < 32 * word do
      local run, to = runs[at], runs[at].position % 32
      local mask = (1 << run.width) - 1 << to
      entries[#entries + 1] = ("{%d, %d, %d, 0x%x},"):format(run.field, run.from, to, mask)
      at = at + 1
    end
    write_in_fours(out, entries)
    counts[word] = #entries
  end
  return counts
end

--- Defines the tables, and returns the members of a `wick_encoding` that name them.
---@param out Writer
---@param f Format
---@param found Writing
---@param symbol string
---@return string
function writing.define(out, f, found, symbol)
  out:line("static const wick_bit_run %s_runs[] = {", symbol)
  local counts = write_runs(out, f, found.runs)
  out:line("};")
  out:line("static const uint8_t %s_run_counts[] = {%s};", symbol, table.concat(counts, ", "))
  local members = (".runs = %s_runs, .run_counts = %s_run_counts,"):format(symbol, symbol)
  if #found.digits == 0 then return members end
  local entries = {}
  for i, byte in ipairs(found.digits) do
    entries[i] = ("{%d, {%s}},"):format(byte.first, table.concat(byte.codes, ", "))
  end
  out:line("static const wick_digits %s_digits[] = {", symbol)
  write_in_fours(out, entries)
  out:line("};")
  return ("%s .digit_bytes = %d, .digits = %s_digits,"):format(members, #entries, symbol)
end

return writing
