-- The kernels that a call launches: their sources, and what NVRTC makes of them.
local harness = require("harness")

---@class Kernel
---@field name string
---@field threads integer
---@field shared integer dynamic bytes
---@field source string

local kernels = {}

local ASSEMBLE = os.getenv("WICK_CUDA_TESTS") .. "/cuda_assemble"
local HEADING = "// kernel (%S+) blocks=%d+ threads=(%d+) shared=(%d+)\n"

--- A call's words, quoted for harness.run's format.
---@param call string
---@return string
function kernels.words(call) return (call:gsub("%S+", harness.quote):gsub("%%", "%%%%")) end

--- `call` may instead be the path of a file of sources, each under its heading.
---@param call string
---@param gpu string
---@return Kernel[]
function kernels.of(call, gpu)
  local text = call:find("%.cu$") and harness.read(call) or harness.must(
    harness.wick .. " explain --target cuda --source --gpu %s " .. kernels.words(call), gpu)
  local found = {}
  for start, name, threads, shared, rest in text:gmatch("()" .. HEADING .. "()") do
    local body = text:sub(rest, (text:find(HEADING, rest) or 0) - 1)
    body = body:match("\nnamespace kernel_%d+ {\n(.*)}\n#undef") or body -- if it is one of several
    table.insert(found, { name = name, threads = tonumber(threads), shared = tonumber(shared),
      source = text:sub(start, rest - 1) .. body })
  end
  assert(found[1], "there is no kernel in " .. call)
  return found
end

--- The start of a command line that runs an NVRTC, which finds its builtins only on the path.
local function assembler(library)
  if not library then return harness.quote(ASSEMBLE) end
  return ("WICK_NVRTC=%s LD_LIBRARY_PATH=%s %s"):format(harness.quote(library),
    harness.quote(library:match("^(.*)/")), harness.quote(ASSEMBLE))
end

---@param library string the path of an NVRTC
---@return table<string, true>
function kernels.architectures(library)
  local known = {}
  for name in harness.must(assembler(library)):gmatch("sm_%d+") do known[name] = true end
  return known
end

--- Compiles to kernel.ptx and kernel.cubin in a new folder, and gives `use` that and the log.
---@generic T
---@param kernel Kernel
---@param gpu string
---@param library? string an NVRTC other than the build's
---@param use fun(folder: string, log: string): T
---@return T
function kernels.compile(kernel, gpu, library, use)
  local cleanup <close> = setmetatable({}, { __close = function(self) self.run() end })
  local folder = harness.folder(function(run) cleanup.run = run end,
    { ["kernel.cu"] = kernel.source })
  -- A driver's cache would keep NVRTC from assembling, and reporting.
  return use(folder, harness.must("CUDA_CACHE_DISABLE=1 " .. assembler(library) .. " %s %s %s %s",
    gpu, folder .. "/kernel.cu", folder .. "/kernel.ptx", folder .. "/kernel.cubin"))
end

return kernels
