-- Measures a call's memory traffic, by running it on the emulator.
local harness = require("harness")
local kernels = require("kernels")

local traffic = { settings = { "environment" } }

---@type Limit[]
traffic.limits = {
  { "launches" },
  { "traffic", usual = 1.1 },
  { "scatter", usual = 1.1 },
  { "conflicts", usual = 1 },
  { "wide", is_floor = true },
  { "operand_sectors" },
  { "sectors_read" },
  { "least_sectors_read" },
  { "sectors_written" },
  { "least_sectors_written" },
  { "wavefronts_read" },
  { "least_wavefronts_read" },
  { "wavefronts_written" },
  { "least_wavefronts_written" },
}

local function over_least(counts, unit)
  local least = counts["least_" .. unit .. "_read"] + counts["least_" .. unit .. "_written"]
  return least > 0 and (counts[unit .. "_read"] + counts[unit .. "_written"]) / least or 1
end

---@param row table
---@return Finding[]
function traffic.measure(row)
  local folder, counts = os.getenv("WICK_CUDA_TESTS"), {}
  local output = harness.must(("env %s %s WICK_EMULATOR_TRAFFIC=1 WICK_CACHE=%%s %%s %s"):format(
    os.getenv("WICK_EMULATED"), row.environment or "", kernels.words(row[1])),
    folder .. "/cache", folder .. "/cuda_traffic")
  for name, number in output:gmatch("([%w_]+)=(%d+)\n") do counts[name] = tonumber(number) end
  assert(counts.sectors_written > 0, "no kernel wrote anything")
  counts.traffic = (counts.sectors_read + counts.sectors_written) / counts.operand_sectors
  counts.scatter = over_least(counts, "sectors")
  counts.conflicts = over_least(counts, "wavefronts")
  counts.wide = math.min(1, counts.wide_reads / math.max(1, 2 * counts.least_sectors_read))
  return { { subject = "emulated", measures = counts, row = row } }
end

return traffic
