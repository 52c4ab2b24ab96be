-- The CUDA kernels of dense products, and the records that their planner chooses among.
local kernels = require "module.kernels"
local variants = require "product.cuda_variants"

local product_cuda = {}

--- A driver's field { skeleton = "product.cuda", dtype }: a type that converts to and from the one
--- that it is computed in.
---@param field table
---@return string
function product_cuda.leaf(_, field)
  local t = field[1]
  return t.is_float and t.is_storage and "wick_" .. t.name or t.c
end

--- As on a CPU they belong to no op, and serve every module.
---@param build Build
---@return string c, string bare as from `kernels.cuda_file`
function product_cuda.emit(build)
  local names, records = {}, {}
  for i, arithmetic in ipairs(variants.arithmetics()) do
    for _, form in ipairs(variants.forms) do
      names[#names + 1] = form .. "_" .. arithmetic.name
    end
    records[i] = ('{%s, %d, %d, {"%s"}},'):format(
      variants.initializer(arithmetic),
      arithmetic.architecture,
      arithmetic.has_groups and 1 or 0,
      table.concat(names, '", "', #names - #variants.forms + 1)
    )
  end
  local code = {
    title = "Dense products",
    source = "",
    emitted = { symbol = "wick_product_cuda", skeleton = variants.header, variants = names },
  }
  local out, bare = kernels.cuda_file(build, { code }, variants.header)
  kernels.define_skeleton(out, build, variants.header)
  out:line('#include "tiling.h"')
  out:line("const wick_arithmetic_record wick_product_arithmetics[] = {")
  for _, record in ipairs(records) do
    out:line(record)
  end
  out:line("};")
  return out:text(), bare
end

--- The kernels that group rows by their experts.
---@param build Build
---@return string c, string bare
function product_cuda.experts(build)
  local header = "cuda/experts.h"
  local emitted =
    { symbol = "wick_experts_cuda", skeleton = header, variants = { "group", "move" } }
  local code = { title = "Grouping rows by their experts", source = "", emitted = emitted }
  local out, bare = kernels.cuda_file(build, { code }, header)
  kernels.define_skeleton(out, build, header)
  return out:text(), bare
end

return product_cuda
