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
---@field has_groups boolean? whether `wgmma` takes it

local variants = { header = "cuda/product/variants.h" }

--- Each is [is_dots][is_wide], as a wick_arithmetic_record lists them.
variants.forms = { "tiles", "wide_tiles", "dots", "wide_dots" }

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
  for _, name in ipairs(target.group_instructions.factors) do
    add(types.named[name], types.named[name]).has_groups = true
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

--- The text of the header, which is in no file.
---@return string
function variants.text()
  local out = Writer.new()
  out:line('#include "cuda/product/instructions.h"')
  out:line('#include "cuda/product/kernel.h"')
  out:line('#include "cuda/product/pairwise.h"')
  for _, arithmetic in ipairs(variants.arithmetics()) do
    local name, sum = arithmetic.name, arithmetic.sum
    local tiles = arithmetic.instructions[1]
        and ("wick_tensor_tiles<Task, wick_mma_%s>"):format(name)
      or ("wick_register_tiles<Task, %s>"):format(sum)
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
