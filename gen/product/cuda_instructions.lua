-- CUDA's matrix instructions as C++: a struct for each pair of dtypes in the target's table.
local Writer = require "emit.writer"
local target = require "targets.cuda"
local variants = require "product.cuda_variants"

local instructions = { header = "cuda/product/instructions.h" }

local HALF_BYTES = 16 -- of terms, in each of a fragment's two halves

--- One `mma`, on some groups of eight rows and some halves of the terms.
---@param arithmetic Arithmetic
---@param shape string
---@param groups string[] "top", "bottom" or both
---@param first integer the first half
---@param last integer
---@return string
local function statement(arithmetic, shape, groups, first, last)
  local x, w = table.unpack(arithmetic.factors)
  local operands, count = { {}, {} }, 0
  local function list(side, constraint, names)
    local numbers = {}
    for i, name in ipairs(names) do
      table.insert(operands[side], ('"%s"(%s)'):format(constraint, name))
      numbers[i], count = "%" .. count, count + 1
    end
    return "{" .. table.concat(numbers, ", ") .. "}"
  end
  local sums, a, b = {}, {}, {}
  for _, group in ipairs(groups) do
    table.move({ group .. "[0]", group .. "[1]" }, 1, 2, #sums + 1, sums)
  end
  for half = first, last do
    for _, group in ipairs(groups) do
      a[#a + 1] = ("a_%s[%d]"):format(group, half)
    end
    b[#b + 1] = ("b[%d]"):format(half)
  end
  local d, sum = list(1, x.is_float and "+f" or "+r", sums), x.is_float and "f32" or "s32"
  local dtypes = table.concat({ sum, x.name, w.name, sum }, "."):gsub("i8", "s8")
  local registers = table.concat({ d, list(2, "r", a), list(2, "r", b), d }, ", ")
  return ('asm volatile("mma.sync.aligned.%s.row.col.%s %s;" : %s : %s);'):format(
    shape,
    dtypes,
    registers,
    table.concat(operands[1], ", "),
    table.concat(operands[2], ", ")
  )
end

--- A function that multiplies 16 rows by 8 columns, with the largest instruction that a GPU has.
---@param out Writer
---@param arithmetic Arithmetic
---@param name string
---@param halves integer of the terms
local function write_function(out, arithmetic, name, halves)
  out:line(
    "WICK_INLINE void %s(Sum *top, Sum *bottom, const uint32_t *a_top, const uint32_t *a_bottom,",
    name
  )
  out:line("                   const uint32_t *b) {")
  local directive = "#if"
  for _, instruction in ipairs(arithmetic.instructions) do
    local rows, depth = instruction[1]:match("^m(%d+)n8k(%d+)$")
    local own_halves = tonumber(depth) * arithmetic.factors[1].bytes // HALF_BYTES
    local parts = rows == "16" and { { "top", "bottom" } } or { { "top" }, { "bottom" } }
    if own_halves <= halves then
      out:line("%s __CUDA_ARCH__ >= %d0", directive, instruction.since)
      directive = "#elif"
      for first = 0, halves - 1, own_halves do
        for _, groups in ipairs(parts) do
          out:line(statement(arithmetic, instruction[1], groups, first, first + own_halves - 1))
        end
      end
    end
  end
  out:line("#else")
  out:line("__trap(); /* the planner never chooses it */")
  out:line("#endif")
  out:line("}")
end

--- A function that starts a `wgmma`, with a thread's sums in an array whose size chooses it. The
--- first factor is in registers, or like the second is given by a descriptor.
---@param out Writer
---@param x Type
---@param columns integer
---@param in_registers boolean
local function write_group_function(out, x, columns, in_registers)
  local count, numbers, sums = columns // 2, {}, {}
  for i = 0, count - 1 do
    numbers[i + 1] = "%" .. i
  end
  for i = 0, count // 16 - 1 do
    sums[i + 1] = ('WICK_SUMS("+%s", %d)'):format(x.is_float and "f" or "r", 8 * i)
  end
  local inputs = {}
  local function input(text)
    inputs[#inputs + 1] = text
    return "%" .. count + #inputs - 1
  end
  local function word(name) return input(('"r"(%s)'):format(name)) end
  local a = in_registers
      and ("{%s, %s, %s, %s}"):format(
        word "a[0][0]",
        word "a[1][0]",
        word "a[0][1]",
        word "a[1][1]"
      )
    or input '"l"(a)'
  local operands =
    { "{" .. table.concat(numbers, ",") .. "}", a, input '"l"(b)', input '"n"(keeps)' }
  if x.is_float then
    operands[#operands + 1] = in_registers and "1, 1" or "1, 1, " .. input '"n"(turns_a)'
    operands[#operands + 1] = input '"n"(turns_b)'
  end
  local dtypes = ("%s.%s.%s"):format(x.is_float and "f32" or "s32", x.name, x.name):gsub("i8", "s8")
  out:line("template <int keeps, int turns_a, int turns_b>")
  out:line(
    "WICK_INLINE void add_group(Sum (&s)[2][%d], %s, uint64_t b) {",
    count // 2,
    in_registers and "const uint32_t (&a)[2][2]" or "uint64_t a"
  )
  out:line(
    'asm volatile("wgmma.mma_async.sync.aligned.m64n%dk%d.%s %s;"',
    columns,
    2 * HALF_BYTES // x.bytes,
    dtypes,
    table.concat(operands, ", ")
  )
  out:line("    : %s : %s);", table.concat(sums, ", "), table.concat(inputs, ", "))
  out:line("}")
end

--- The text of the header, which is in no file.
---@return string
function instructions.text()
  local out = Writer.new()
  out:line("#define WICK_FOUR(c, j) c(s[0][j]), c(s[0][j + 1]), c(s[1][j]), c(s[1][j + 1])")
  out:line("#define WICK_SUMS(c, j) \\")
  out:line("    WICK_FOUR(c, j), WICK_FOUR(c, j + 2), WICK_FOUR(c, j + 4), WICK_FOUR(c, j + 6)")
  for _, arithmetic in ipairs(variants.arithmetics()) do
    local name, x = arithmetic.name, arithmetic.factors[1]
    if arithmetic.instructions[1] then
      out:line("struct wick_mma_%s {", name)
      out:line("typedef uint%d_t Staged;", x.bits)
      out:line("typedef %s Sum;", arithmetic.sum)
      write_function(out, arithmetic, "add", 2)
      if name == "i8_i8" then write_function(out, arithmetic, "add_half", 1) end -- for formats
      for _, columns in ipairs(arithmetic.has_groups and target.group_instructions.columns or {}) do
        write_group_function(out, x, columns, false)
        if x.is_float then write_group_function(out, x, columns, true) end -- for attention
      end
      out:line("};")
    end
  end
  return out:text()
end

return instructions
