-- Compiles a sample of kernels with another release of NVRTC than the build's.
local harness = require("harness")
local kernels = require("kernels")

local GPUS = { "sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120" }

-- Between them, these must use every header in kernels/support/cuda.
local CALLS = {
  "gelu bf16:64x4096",
  "copy f16:512x512:t --out=f16:512x512",
  "sum f32:1000000",
  "softmax f16:64x4096",
  "cumsum f32:64x4096",
  "rms_norm_backward bf16:64x4096 bf16:64x4096 bf16:4096",
  "sort f32:64x100",
  "sort f32:1000000",
  "topk f32:4x100000 k=40",
  "scatter_add f32:1000 i64:100000 f32:100000 axis=0",
  "index_add bf16:1000x512 i64:4096 bf16:4096x512 axis=0",
  "max_pool2d f32:8x64x56x56 kernel=3",
  "normal seed=1 --out=f32:4096",
  "quantize f32:64x256 --out=q4_0:64x256",
  "dequantize q4_k:64x256",
  "attention f16:1x8x512x64 f16:1x8x512x64 f16:1x8x512x64",
  "paged_attention f16:8x32x1x128 q8_0:1024x8x16x128 f16:1024x8x16x128 i32:8x128 i32:8",
  "gated_delta f32:2x8x32 f32:2x8x32 f32:2x8x64 f32:2x8 f32:2x8 f32:2x32x64",
  "linear f16:512x4096 f16:4096x4096",
  "linear bf16:512x4096 bf16:4096x4096",
  "linear f32:512x4096 f32:4096x4096",
  "linear u8:512x4096 i8:4096x4096",
  "linear f16:1x4096 f16:4096x4096",
  "linear f32:1x4096 q4_0:4096x4096",
  "linear f32:512x4096 q4_k:4096x4096",
  "dequantize iq2_xs:64x256",
  "indexed_linear f16:512x1024 f16:8x1024x1024 i32:512x2",
  "conv2d f16:8x64x56x56:last f16:64x64x3x3:last none padding=1,1",
}

local function known_gpus(library)
  local known, gpus = kernels.architectures(library), {}
  for _, gpu in ipairs(GPUS) do
    if known[gpu] then table.insert(gpus, gpu) end
  end
  return gpus
end

--- A source names each header that it holds.
local function report_unused_headers(sources)
  local count = 0
  local listing = harness.must("find %s -name '*.h'", harness.home .. "/kernels/support/cuda")
  for path in listing:gmatch("[^\n]+") do
    if not sources:find("// " .. path:match("support/(cuda/.*)"), 1, true) then
      print(("FAILED: no call in tests/cuda/budgets/releases.lua uses %s"):format(path))
      count = count + 1
    end
  end
  return count
end

--- Each call is planned for one GPU, the next in turn, or else for all of them.
local function list_jobs(gpus, on_all)
  local jobs, seen = {}, {}
  for index, call in ipairs(CALLS) do
    for _, gpu in ipairs(on_all and gpus or { gpus[(index - 1) % #gpus + 1] }) do
      for _, kernel in ipairs(kernels.of(call, gpu)) do
        local key = gpu .. kernel.source:match("\n.*")
        if not seen[key] then table.insert(jobs, { kernel = kernel, gpu = gpu, call = call }) end
        seen[key] = true
      end
    end
  end
  return jobs
end

---@param library string the path of an NVRTC
---@param on_all boolean
---@return boolean passed
local function compile_sample(library, on_all)
  local sources, failures = {}, 0
  for index, job in ipairs(list_jobs(known_gpus(library), on_all)) do
    sources[index] = job.kernel.source
    print(("%s on %s, of %s"):format(job.kernel.name, job.gpu, job.call))
    local is_compiled, log = pcall(kernels.compile, job.kernel, job.gpu, library, function() end)
    if not is_compiled then
      print("FAILED: " .. log)
      failures = failures + 1
    end
  end
  return failures + report_unused_headers(table.concat(sources)) == 0
end

return compile_sample
