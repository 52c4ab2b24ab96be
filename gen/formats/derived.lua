-- Fields that a block does not hold as they are, but that are worked out from bits that it does:
-- entries of a codebook or of a table of floats, a parity bit, and digits in base 3.
--
-- Each is part of a derived word, of 32 bits. These words count as lying after the block's own
-- bytes, so that a field is still a list of positions, and all that moves bits about serves both.
local P = require "ir.primitives"
local diagnostic = require "language.diagnostic"
local field = require "formats.field"
local gather = require "formats.gather"
local types = require "ir.types"

local fail, i8, u32 = diagnostic.fail, types.named.i8, types.named.u32

local MOST_INDEX_BITS = 16

--- A way to work out a word from another, and from a number that the declaration fixes.
---@class Derivation
---@field compute fun(x: Node, n: integer|Node): Node
---@field in_c string the same for the reference target, of `x`, `$n` and `$entries`
---@field entries integer[]? of a table, in which the word is entry x + n
---@field numbers number[]? the same, if they are floats
---@field used integer? the bits that can be 1 in any of them

---@class DerivedWord
---@field rule Derivation
---@field source Bits of x
---@field positions integer[] the same as a list, with -1 for a bit that is 0
---@field byte integer? the one of the block that x is, if it is one
---@field n integer
---@field start integer the position of its lowest bit

local derived = {}

---@type Format the one whose functions are running
local declared
---@type table<string, DerivedWord>
local known

--- Gives the words that are derived from now on to a format.
---@param format Format
function derived.begin(format)
  format.derived, declared, known = {}, format, {}
end

--- The word that holds a position, unless the block itself does.
---@param format Format
---@param position integer
---@return DerivedWord?
function derived.word_at(format, position)
  return format.derived[position // 32 - format.words + 1]
end

--- `count` bits of a derived word, from bit `first`.
---@param rule Derivation
---@param source Bits
---@param n integer
---@param first integer
---@param count integer
---@return Field
local function part_of(rule, source, n, first, count)
  local positions, width = {}, 32
  while not source[width - 1] do
    width = width - 1
  end
  for bit = 1, width do
    positions[bit] = source[bit - 1] or -1
  end
  local key = ("%p %d %s"):format(rule, n, table.concat(positions, " "))
  if not known[key] then
    local start = 32 * (declared.words + #declared.derived)
    known[key] = { rule = rule, source = source, positions = positions, n = n, start = start }
    known[key].byte = field.whole_bytes({ bits = positions, step = 1, offset = 0 }, 1)
    table.insert(declared.derived, known[key])
  end
  return field.at(known[key].start + first, count)
end

--- The bits of a field that the block itself holds.
---@param x any
---@param what string
---@return Bits
local function held(x, what)
  for i, position in ipairs(field.positions(x, what)) do
    if not position or position >= 8 * declared.bytes then
      fail(("%s takes bits that the block holds, but bit %d is not one"):format(what, i - 1))
    end
  end
  return gather.field(x)
end

--- Each entry of a codebook: a list of codes, or a string with a hexadecimal digit for each.
---@param given any
---@return (string|integer[])[]
local function entries_of(given)
  if type(given) == "table" then return given end
  local entries = {}
  for word in given:gmatch("%S+") do
    entries[#entries + 1] = word
  end
  return entries
end

---@param x any
---@param highest integer
---@return integer? # x, if it is a whole number from 0 to that
local function up_to(x, highest)
  local n = type(x) == "number" and math.tointeger(x)
  return n and n >= 0 and n <= highest and n or nil
end

---@param entry string|integer[]
---@param k integer from 1
---@return integer?
local function code_of(entry, k)
  if type(entry) == "string" then return tonumber(entry:sub(k, k), 16) end
  return up_to(entry[k], 255)
end

--- The function that gives `width` bits from bit `first` of word `n + index` of a table.
---@param what string
---@param count integer of the entries that an index chooses from
---@param words integer[]
---@param numbers number[]? the floats that those are, if they are
---@return fun(index: Field, n: integer, first: integer, width: integer): Field
local function look_up_in(what, count, words, numbers)
  if count < 2 or count & count - 1 ~= 0 or count > 1 << MOST_INDEX_BITS then
    fail(("%s has %d entries, but needs a power of two from 2 to 65536"):format(what, count))
  end
  local rule = { entries = words, numbers = numbers, in_c = "$entries[x + $n]", used = 0 }
  for _, word in ipairs(words) do
    rule.used = rule.used | word
  end
  function rule.compute(x, n) return P.from_table("gather", x + n, u32, words) end
  return function(index, n, first, width)
    local source = held(index, what)
    if 1 << #index.bits ~= count then
      fail(("%s has %d entries, but its index has %d bits"):format(what, count, #index.bits))
    end
    return part_of(rule, source, n, first, width)
  end
end

--- Checks a codebook's entries, and returns their length and the bits that a code needs.
---@param entries any[]
---@return integer, integer
local function measure(entries)
  local all = 1
  for i, entry in ipairs(entries) do
    local is_list = type(entry) == "table" or type(entry) == "string"
    if not is_list or #entry < 1 or #entry > 32 then
      fail(("entry %d of the codebook must be a list of 1 to 32 codes"):format(i - 1))
    elseif #entry ~= #entries[1] then
      fail(("entry %d of the codebook has %d codes, not %d"):format(i - 1, #entry, #entries[1]))
    end
    for k = 1, #entry do
      local code = code_of(entry, k)
      if not code then
        fail(
          ("entry %d of the codebook has a code that is not from 0 to 255"):format(i - 1),
          "a codebook gives codes, and the format's table or zero makes levels of them"
        )
      end
      all = all | code
    end
  end
  return #(entries[1] or {}), math.floor(math.log(all, 2)) + 1
end

--- A word has four codes in its bytes' low halves, and if they fit, four more in the high ones.
---@param given any
---@return fun(index: Field, k: integer): Field
local function read_codebook(given)
  local entries, words = entries_of(given), {}
  local length, width = measure(entries)
  local in_word = width <= 4 and 8 or 4
  local function place(k) return k // in_word * #entries, k % 4 * 8 + k % in_word // 4 * 4 end
  for k = 0, length - 1 do
    local first, shift = place(k)
    for i, entry in ipairs(entries) do
      words[first + i] = (words[first + i] or 0) | code_of(entry, k + 1) << shift
    end
  end
  local look_up = look_up_in("the codebook", #entries, words)
  return function(index, k)
    local first, shift = place(
      up_to(k, length - 1)
        or fail(("an entry has codes 0 to %d, but not %s"):format(length - 1, field.describe(k)))
    )
    return look_up(index, first, shift, width)
  end
end

--- `codebook(entries)`: the function that gives code k of the entry that a field numbers. The
--- entries are read when it is first called, as every module loads the built-in ones.
---@param given any
---@return fun(index: Field, k: integer): Field
function derived.codebook(given)
  if type(given) ~= "string" and type(given) ~= "table" then
    fail("codebook takes a list of entries, or a string of them")
  end
  local find
  return function(index, k)
    find = find or read_codebook(given)
    return find(index, k)
  end
end

--- `float_table(numbers)`: the function that gives the f32 that a field numbers. A packed weight
--- holds it, and so only as a bf16 if that is exact.
---@param numbers any
---@return fun(index: Field): Real
function derived.float_table(numbers)
  local words, rounded, t = {}, {}, types.named.bf16
  for i = 1, type(numbers) == "table" and #numbers or 0 do
    if type(numbers[i]) ~= "number" then fail("float_table takes a list of numbers") end
    words[i] = string.unpack("I4", string.pack("f", numbers[i]))
    rounded[i] = string.unpack("f", string.pack("f", numbers[i]))
    t = words[i] & 0xffff == 0 and t or types.named.f32
  end
  local look_up = look_up_in("the float_table", #words, words, rounded)
  return function(index) return field.as_float(look_up(index, 0, 32 - t.bits, t.bits), t) end
end

---@type Derivation[] by the bits of x
local parities = {}
for count = 1, 7 do
  local odd = {}
  for i = 0, 15 do
    odd[i + 1] = (0x6996 >> i & 1) << count
  end
  local function compute(x)
    local folded = x ~ x >> 4
    local half = folded ~ folded >> 2
    local by_shifts = ((half ~ half >> 1) & gather.EACH_BYTE) << count
    local by_table = P.lookup_bytes(folded & 15 * gather.EACH_BYTE, odd)
    return x | P.native("pick_bytes", by_table, by_shifts)
  end
  parities[count] = { compute = compute, in_c = ("x | wick_parities(x) << %d"):format(count) }
end

--- `with_parity(x, ...)`: a byte for each of up to four fields, in which one more bit above the
--- field's makes the number of ones even.
---@param ... Field
---@return Field
function derived.with_parity(...)
  local given, source = table.pack(...), {}
  local count = #field.positions(given[1], "with_parity")
  for i = 1, given.n do
    local own = held(given[i], "with_parity")
    if count > 7 or given.n > 4 or #given[i].bits ~= count then
      fail("with_parity takes up to 7 bits from each of up to 4 fields, which are alike")
    end
    table.move(own, 0, count - 1, 8 * (i - 1), source)
  end
  return part_of(parities[count], source, 0, 0, 8 * (given.n - 1) + count + 1)
end

--- The first digit in base 3 of each byte's fraction, once that is multiplied by n.
---@param x Node
---@param n integer|Node
---@return Node
local function first_trits(x, n)
  local function alternate(bytes) return ((bytes & 0xff00ff) * n & 0xff00ff) * 3 & 0x3000300 end
  local by_products = alternate(x) >> 8 | alternate(x >> 8)
  if type(n) ~= "number" then return by_products end
  local bytes = P.bitcast(x ~ 0x80808080, i8) -- to triple a byte keeps its top bit flipped
  for _ = 1, math.floor(math.log(n, 3) + 0.5) do
    bytes = bytes + bytes + bytes
  end
  local function from(least, digit, below)
    return P.select(P.lt(least - 129, bytes), digit, below)
  end
  local zero = P.constant(x.graph, i8, 0)
  return P.native("pick_bytes", P.bitcast(from(171, 2, from(86, 1, zero)), u32), by_products)
end

---@type Derivation
local trits = { compute = first_trits, in_c = "wick_trits(x, $n)" }

--- `trit(x, k)`: digit k after the point, in base 3, of the fraction x / 256.
---@param x Field
---@param k integer
---@return Field
function derived.trit(x, k)
  local byte = held(x, "trit") and field.whole_bytes(x, 1)
  if not byte or not up_to(k, 4) then
    fail("trit takes a whole byte of the block, and a digit from 0 to 4")
  end
  local first = math.min(byte // 4 * 4, declared.bytes - 4)
  local source = gather.field(field.at(8 * first, 32))
  return part_of(trits, source, 3 ^ k // 1 | 0, 8 * (byte - first), 2)
end

--- The byte of the block and the digit that a field is, if `trit` gave it.
---@param format Format
---@param x Field
---@return integer?, integer
function derived.digit_of(format, x)
  local first = x.bits[1] --[[@as integer]]
  local word = derived.word_at(format, first)
  if not (word and word.rule == trits and #x.bits == 2 and x.bits[2] == first + 1) then
    return nil, 0
  end
  return (word.source[0] + first - word.start) // 8, math.floor(math.log(word.n, 3) + 0.5)
end

--- The index and the numbers that a float is chosen from, if a `float_table` gave it.
---@param format Format
---@param real Real
---@return Field?, number[]?
function derived.numbers_of(format, real)
  local word = derived.word_at(format, real.field.bits[1] --[[@as integer]])
  local numbers = word and word.rule.numbers
  if not (word and numbers) then return nil end
  local index = field.at(0, #word.source + 1)
  table.move(word.source, 0, #word.source, 1, index.bits)
  return index, numbers
end

--- A window on a block's own bytes and its derived words, from one on the first alone.
---@param format Format
---@param own Window
---@param found table<DerivedWord, Node>? those that are known already
---@return Window
function derived.window(format, own, found)
  found = found or {}
  return function(position)
    local word = derived.word_at(format, position)
    if not word then return own(position) end
    found[word] = found[word] or word.rule.compute(gather.word(word.source, own), word.n)
    return found[word], word.start, word.rule.used
  end
end

return derived
