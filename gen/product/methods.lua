-- What a target can multiply with: from its rules and its `instructions`, a description of each
-- microkernel record. Nothing here writes C.
local P = require "ir.primitives"
local Target = require "targets.target"
local types = require "ir.types"

local named = types.named
local f32, bf16, u32 = named.f32, named.bf16, named.u32

--- Each type that sums are kept in, with the narrower ones that are converted to it.
local SUMS = { { "f32", "f16 bf16" }, { "f64", "" }, { "i32", "u8 i8 u16 i16" }, { "i64", "" } }

--- How a vector of one factor is made from what is stored.
---@class Reading
---@field stored Type of each lane in memory
---@field type Type that the instruction takes
---@field make (fun(stored: Node): Node)? by default a conversion
---@field offset integer? for a, the bytes into its word that it starts at

--- One instruction of each step.
---@class StepPass
---@field a Reading
---@field b Reading
---@field rule string? as an instruction's; by default the sums' own multiply-add

--- How a record multiplies by a b of one dtype.
---@class RecordMethod
---@field b Type
---@field passes StepPass[]
---@field is_biased boolean? b's zero is not read as zero, so its product with a must be taken off

---@class Record
---@field name string
---@field instruction string
---@field a Type
---@field accumulator Type
---@field sums Type what the accumulator is converted to
---@field mr integer? by default WICK_MR
---@field depth integer KR
---@field rows integer that one instruction takes
---@field cycles number of a step on one vector, in multiply-adds of f32
---@field deepest integer?
---@field widens Type[] the other dtypes that a may have
---@field packs Type[] the dtypes of b that it has packers for
---@field methods RecordMethod[]
---@field has_dots boolean
---@field is_seldom boolean? it is seldom run, so its code had better be short
---@field narrows boolean? it can round its sums to `a`
---@field is_coarse boolean?
---@field careful Record?
---@field fold RecordFold? if its step is that of a pairwise op

---@param words string
---@return Type[]
local function dtypes(words)
  local list = {}
  for name in words:gmatch("%S+") do
    list[#list + 1] = named[name]
  end
  return list
end

---@param a Type
---@param b Type
---@param as Type the type that b is converted to
---@param rule string?
---@return RecordMethod
local function converting(a, b, as, rule)
  local pass = { a = { stored = a, type = a }, b = { stored = b, type = as }, rule = rule }
  return { b = b, passes = { pass } }
end

--- The record of a type's own multiply-add. Vector targets also read some of the narrower types as
--- they lie, for few rows' sake.
---@param target Target
---@param t Type
---@param narrower string
---@return Record
local function plain(target, t, narrower)
  local record = {
    name = t.name,
    instruction = t.name .. " multiply-add",
    a = t,
    accumulator = t,
    sums = t,
    depth = 1,
    rows = 1,
    cycles = t.is_float and 1 or 4,
    widens = dtypes(narrower),
    packs = dtypes(t.name .. " " .. narrower),
    methods = { converting(t, t, t) },
    has_dots = true,
    is_seldom = t.is_integer,
  }
  for _, b in ipairs(target.bytes and t.is_float and record.widens or {}) do
    table.insert(record.methods, converting(t, b, t))
  end
  return record
end

--- Bytes multiplied as floats, which is several times as fast as in 32-bit integers, and exact for
--- as many products as cannot add up to more than 2^24. Beside an instruction for them, this is
--- left with one row by a row-major b, where it saves interleaving.
---@param target Target
---@param has_better boolean
---@return Record
local function bytes_as_floats(target, has_better)
  local record = plain(target, f32, "u8 i8")
  record.name, record.sums, record.deepest = "bytes", named.i32, 256
  if has_better then record.mr, record.has_dots = 1, false end
  return record
end

--- A record of an instruction, still without its factors.
---@param instruction Instruction
---@param a Type
---@return Record
local function record_of(instruction, a)
  return {
    name = instruction[1] .. "_" .. a.name,
    instruction = instruction[1],
    a = a,
    accumulator = named[instruction.sums],
    sums = named[instruction.sums],
    depth = instruction.depth,
    rows = instruction.rows or 1,
    cycles = instruction.cycles or 1,
    widens = {},
    packs = {},
    methods = {},
    has_dots = a.is_integer and not instruction.rows,
    is_coarse = instruction.is_coarse,
    narrows = a == bf16,
  }
end

--- How one of some instructions multiplies a pair of byte types, if any can. Its operands may
--- change places; or b may be read with its top bit flipped, as the other type of byte, which adds
--- the same 128 or -128 to each element.
---@param instructions Instruction[]
---@param a Type
---@param b Type
---@return RecordMethod?, Instruction?
local function on_bytes(instructions, a, b)
  for _, as in ipairs { b, types.integer(8, not b.is_signed) } do
    for _, instruction in ipairs(instructions) do
      local rule = instruction.a == a.name and instruction.b == as.name and instruction.rule
        or not instruction.rows
          and instruction.b == a.name
          and instruction.a == as.name
          and Target.fill(instruction.rule, { "$1", "$3", "$2" })
      if rule then
        local method = converting(a, b, as, rule)
        method.is_biased = as ~= b
        method.passes[1].b.make = as ~= b
            and function(x) return P.bitcast(P.bitcast(x, named.u8) ~ 0x80, as) end
          or nil
        return method, instruction
      end
    end
  end
end

---@param records Record[]
---@param instructions Instruction[]
local function add_bytes(records, instructions)
  for _, a in ipairs(dtypes "u8 i8") do
    local same, instruction = on_bytes(instructions, a, a)
    if instruction then
      local record = record_of(instruction, a)
      record.packs = dtypes "u8 i8"
      record.methods = { same, (on_bytes(instructions, a, types.integer(8, not a.is_signed))) }
      records[#records + 1] = record
    end
  end
end

--- Bytes that are widened to 16 bits cannot saturate.
---@param records Record[]
---@param instruction Instruction
local function add_widened_bytes(records, instruction)
  local record = record_of(instruction, named.i16)
  record.widens, record.packs = dtypes "u8 i8", dtypes "u8 i8"
  for i, b in ipairs(record.packs) do
    record.methods[i] = converting(named.i16, b, named.i16, instruction.rule)
  end
  records[#records + 1] = record
end

---@type Reading, Reading the two bf16 of a word, as f32
local first, second =
  { stored = u32, type = f32, make = function(word) return P.bitcast(word << 16, f32) end },
  { stored = u32, type = f32, make = function(word) return P.bitcast(word & 0xffff0000, f32) end }

--- A record that reads an instruction's panels of bf16, but with two multiply-adds of f32.
---@param instruction Instruction
---@param a Type
---@param passes StepPass[]
---@return Record
local function on_pairs(instruction, a, passes)
  local record = record_of(instruction, a)
  record.name, record.instruction, record.cycles = "pairs_" .. a.name, "f32 multiply-add", 2.25
  record.methods[1] = { b = bf16, passes = passes }
  return record
end

---@param records Record[]
---@param instruction Instruction
local function add_bf16(records, instruction)
  local record = record_of(instruction, bf16)
  record.widens, record.packs = { f32 }, { bf16, f32 }
  record.methods[1] = converting(bf16, bf16, bf16, instruction.rule)
  if instruction.flushes then -- in the instruction's own order
    local passes = { { a = second, b = second }, { a = first, b = first } }
    record.careful = on_pairs(instruction, bf16, passes)
    record.careful.is_seldom = true
    records[#records + 1] = record.careful
  end
  records[#records + 1] = record
  if instruction.is_coarse then return end
  records[#records + 1] = on_pairs(instruction, f32, { -- for an f32 x by a packed weight
    { a = { stored = f32, type = f32 }, b = first },
    { a = { stored = f32, type = f32, offset = 4 }, b = second },
  })
end

--- The records of a target, without those of its base. Each follows those that it refers to.
---@param target Target
---@return Record[]
return function(target)
  local records, exact = {}, {}
  for _, pair in ipairs(SUMS) do
    local can_multiply = not target.base and target.rules["mul." .. pair[1]]
    records[#records + 1] = can_multiply and plain(target, named[pair[1]], pair[2]) or nil
  end
  for _, instruction in ipairs(target.instructions) do
    local is_exact = instruction.sums == "i32" and not instruction.saturates
    exact[#exact + 1] = is_exact and instruction or nil
    if instruction.a == "bf16" then add_bf16(records, instruction) end
    if instruction.a == "i16" then add_widened_bytes(records, instruction) end
  end
  add_bytes(records, exact)
  if not target.base then records[#records + 1] = bytes_as_floats(target, #exact > 0) end
  return records
end
