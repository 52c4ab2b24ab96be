-- What the generator adds to the CUDA tile skeleton, which is written by hand in
-- kernels/support/cuda.
local kernels = require "module.kernels"

local tile_cuda = {}

--- A driver's field { skeleton = "tile_cuda", dtype }: a type that converts to and from the one
--- that it is computed in.
---@param field table
---@return string
function tile_cuda.leaf(_, field)
  local t = field[1]
  return t.is_float and t.is_storage and "wick_" .. t.name or t.c
end

--- The kernels for sums of products. As on a CPU they belong to no op, and serve every module.
---@param build Build
---@return string c, string bare as from `kernels.cuda_strings`
function tile_cuda.products(build)
  local header, variants = "cuda/product.h", {}
  local text, name = kernels.skeleton(build, header)
  for variant in text:gmatch("#define WICK_(product_%w+)") do
    variants[#variants + 1] = variant
  end
  local code = {
    title = "Sums of products with no epilogue",
    source = "struct wick_product_cuda : wick_no_epilogue {};\n",
    emitted = { symbol = "wick_product_cuda", skeleton = header, variants = variants },
  }
  local out, bare = kernels.cuda_file(build, { code }, header)
  kernels.long_string(out, "const char " .. name, text)
  return out:text(), bare
end

return tile_cuda
