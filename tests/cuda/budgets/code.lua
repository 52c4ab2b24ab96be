-- Measures the machine code of a call's kernels.
local harness = require("harness")
local kernels = require("kernels")
local measure_hot_loop = require("hot")
local read_sass = require("sass")

local NVDISASM = os.getenv("WICK_NVDISASM")

local code = { settings = { "kernel", "work", "gpus", "listing", "sm_80", "sm_90" } }

---@type Limit[]
code.limits = {
  { "registers" },
  { "local_bytes", usual = 0 },
  { "shared_bytes" },
  { "blocks", is_floor = true },
  { "warps", is_floor = true },
  { "instructions" },
  { "mma", is_floor = true },
  { "idp", is_floor = true },
  { "fma", is_floor = true },
  { "loads", is_floor = true },
  { "per_mma" },
  { "per_idp" },
  { "per_fma" },
  { "per_load" },
  { "load_width", is_floor = true },
  { "store_width", is_floor = true },
  { "in_flight", is_floor = true },
  { "divisions", usual = 0 },
  { "calls", usual = 0 },
  { "generic", usual = 0 },
  { "cvta_params", usual = 0 },
}

-- What a multiprocessor holds, and the shared memory that it takes for each block, in KB. They are
-- from the CUDA programming guide's table of compute capabilities.
local MULTIPROCESSORS = {
  sm_75 = { warps = 32, blocks = 16, shared = 64, reserved = 0 },
  sm_80 = { warps = 64, blocks = 32, shared = 164, reserved = 1 },
  sm_86 = { warps = 48, blocks = 16, shared = 100, reserved = 1 },
  sm_89 = { warps = 48, blocks = 24, shared = 100, reserved = 1 },
  sm_90 = { warps = 64, blocks = 32, shared = 228, reserved = 1 },
}

local function round_up(number, unit) return (number + unit - 1) // unit * unit end

--- Each quarter of a multiprocessor has 16,384 registers, and gives them to warps 256 at a time.
local function measure_occupancy(measures, threads, gpu)
  local room = assert(MULTIPROCESSORS[gpu], "the occupancy of " .. gpu .. " is not known")
  local warps = round_up(threads, 32) // 32
  local by_registers = 4 * (16384 // round_up(32 * measures.registers, 256))
  local shared = round_up(measures.shared_bytes + 1024 * room.reserved, 128)
  measures.blocks = math.min(room.blocks, math.min(room.warps, by_registers) // warps,
    1024 * room.shared // math.max(shared, 1))
  measures.warps = measures.blocks * warps
end

local function measure_resources(kernel, log, gpu)
  local measures = {
    registers = tonumber((assert(log:match("Used (%d+) registers"), log))),
    shared_bytes = kernel.shared + tonumber(log:match("(%d+) bytes smem") or 0),
    local_bytes = 0,
  }
  for bytes in log:gmatch("(%d+) bytes stack frame") do
    measures.local_bytes = measures.local_bytes + tonumber(bytes)
  end
  measure_occupancy(measures, kernel.threads, gpu)
  return measures
end

local function measure_kernel(kernel, gpu, row)
  return kernels.compile(kernel, gpu, nil, function(folder, log)
    local measures = measure_resources(kernel, log, gpu)
    measures.cvta_params = select(2, harness.read(folder .. "/kernel.ptx"):gsub("cvta%.param", ""))
    local listing = harness.must("%s -c -hex %s", NVDISASM, folder .. "/kernel.cubin")
    local path, is_loop = measure_hot_loop(measures, read_sass(listing, kernel.name), row.work)
    for _, instruction in ipairs(row.listing and path or {}) do print(instruction.text) end
    return {
      subject = ("%s on %s, %s"):format(kernel.name, gpu, is_loop and "a loop" or "no loop"),
      measures = measures,
      row = setmetatable(row[gpu] or {}, { __index = row }),
    }
  end)
end

--- Measures every kernel of the row's call, or those whose number or name it gives.
---@param row table
---@return Finding[]
function code.measure(row)
  local findings = {}
  for gpu in (row.gpus or "sm_80 sm_90"):gmatch("[%w_]+") do
    local before = #findings
    for number, kernel in ipairs(kernels.of(row[1], gpu)) do
      local wanted = row.kernel or number
      if wanted == number or type(wanted) == "string" and kernel.name:find(wanted) then
        table.insert(findings, measure_kernel(kernel, gpu, row))
      end
    end
    assert(#findings > before, ("there is no kernel %s on %s"):format(row.kernel, gpu))
  end
  return findings
end

return code
