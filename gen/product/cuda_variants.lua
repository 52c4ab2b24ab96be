-- The dense products that CUDA has kernels for, from its target's table of matrix instructions.
local Writer = require "emit.writer"
local target = require "targets.cuda"
local types = require "ir.types"

--- One way to multiply two dtypes. It has a kernel for each form.
---@class Arithmetic
---@field name string
---@field factors Type[]
---@field sum string the C type of its sums
---@field instructions MatrixInstruction[] best first; with none, it uses multiply-adds
---@field architecture integer the oldest that runs its tiles

local variants = { header = "cuda/product/variants.h" }

--- Each is [is_dots][is_wide], as a wick_arithmetic_record lists them.
variants.forms = { "tiles", "wide_tiles", "dots", "wide_dots" }

local HALF_BYTES = 16 -- of terms, in each of a fragment's two halves

---@return Arithmetic[] best first
function variants.arithmetics()
  local list, found = {}, {}
  local function add(x, w)
    local name = x.name .. "_" .. w.name
    if not found[name] then
      local sum = x.is_float and (x.bits == 64 and "double" or "float")
        or (x.bits == 64 and "uint64_t" or "uint32_t")
      found[name] =
        { name = name, factors = { x, w }, sum = sum, instructions = {}, architecture = 0 }
      list[#list + 1] = found[name]
    end
    return found[name]
  end
  for _, instruction in ipairs(target.matrix_instructions) do
    for _, x in ipairs(instruction.factors) do
      for _, w in ipairs(instruction.factors) do
        local arithmetic = add(types.named[x], types.named[w])
        table.insert(arithmetic.instructions, instruction)
        arithmetic.architecture = instruction.since
      end
    end
  end
  for _, name in ipairs { "f32", "f64", "u32", "u64" } do
    add(types.named[name], types.named[name])
  end
  return list
end

--- The initializer of a wick_arithmetic.
---@param arithmetic Arithmetic
---@return string
function variants.initializer(arithmetic)
  local elements = {}
  for i, t in ipairs(arithmetic.factors) do
    local encoding = t.is_float and t.name:upper() or t.is_signed and "SIGNED" or "PLAIN"
    elements[i] = ("{WICK_ENCODED_%s, %d}"):format(encoding, t.bytes)
  end
  local kind = arithmetic.instructions[1] and "WICK_TENSOR_CORES" or "WICK_MULTIPLY_ADDS"
  return ("{%s, {%s}}"):format(kind, table.concat(elements, ", "))
end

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

--- The text of the header, which is in no file.
---@return string
function variants.text()
  local out = Writer.new()
  out:line('#include "cuda/product/kernel.h"')
  for _, arithmetic in ipairs(variants.arithmetics()) do
    local name, sum, x = arithmetic.name, arithmetic.sum, arithmetic.factors[1]
    local tiles = ("wick_register_tiles<Task, %s>"):format(sum)
    if arithmetic.instructions[1] then
      tiles = ("wick_tensor_tiles<Task, wick_mma_%s>"):format(name)
      out:line("struct wick_mma_%s {", name)
      out:line("typedef uint%d_t Staged;", x.bits)
      out:line("typedef %s Sum;", sum)
      write_function(out, arithmetic, "add", 2)
      if name == "i8_i8" then write_function(out, arithmetic, "add_half", 1) end -- for formats
      out:line("};")
    end
    local initializer = variants.initializer(arithmetic)
    local dots = ("wick_dots<Task, wick_patch_multiplier<Task, %s>>"):format(sum)
    for i, form in ipairs(variants.forms) do
      local variant, is_dots, is_wide = form .. "_" .. name, (i - 1) // 2, (i - 1) % 2
      local tiling = ("wick_general_tiling(%s, %d, %d)"):format(initializer, is_dots, is_wide)
      local method = is_dots == 1 and dots or tiles
      out:line("#define WICK_%s(Op) WICK_PRODUCT_KERNEL(Op##_%s, \\", variant, variant)
      out:line("    %s, %s)", tiling, method)
    end
  end
  return out:text()
end

return variants
