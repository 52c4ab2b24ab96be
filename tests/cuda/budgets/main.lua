local USAGE = [[
usage: wick_budget code|traffic ROWS.lua                  holds each row to its limits
       wick_budget code ROWS.lua --sample                 does so on one GPU for each, in turn
       wick_budget code|traffic [--KEY=VALUE...] CALL     does the same for one row
       wick_budget release LIBNVRTC [--all]               compiles a sample of kernels with it

A CALL is the words of `wick explain`. For `code` it may be a .cu file that starts as the output of
`wick explain --source` does. docs/cuda-budgets.md lists the keys.
]]
package.path = ("@/cuda/budgets/?.lua;@/cuda/emulator/?.lua;@/gen/?.lua;"):gsub("@", function()
  return os.getenv("WICK_SOURCE") .. "/tests"
end) .. package.path
local limits = require("limits")

---@class Finding
---@field subject string
---@field measures table<string, number>
---@field row table the limits that apply

local function read_row(words)
  local row, call = {}, {}
  for _, word in ipairs(words) do
    local key, value = word:match("^%-%-([%w_]+)=?(.*)")
    if key and key ~= "out" then
      row[key] = tonumber(value) or value ~= "false" and value
    else
      table.insert(call, word)
    end
  end
  row[1] = table.concat(call, " ")
  return row
end

--- Prints the row's measures, and returns how many limits they break.
local function check(kind, row)
  limits.check_keys(kind.limits, kind.settings, row)
  local failures = 0
  for _, finding in ipairs(kind.measure(row)) do
    limits.check_keys(kind.limits, kind.settings, finding.row)
    local summary, breaches = limits.judge(kind.limits, finding.measures, finding.row)
    print(("  %s: %s"):format(finding.subject, summary))
    for _, breach in ipairs(breaches) do print("  FAILED: " .. breach) end
    failures = failures + #breaches
  end
  return failures
end

local name, first = arg[1], arg[2]
if name == "release" and first then os.exit(require("releases")(first, arg[3] == "--all")) end
if name ~= "code" and name ~= "traffic" or not first then
  io.stderr:write(USAGE)
  os.exit(2)
end
local rows = first:find("%.lua$") and (dofile(first)[name] or {})
  or { read_row({ table.unpack(arg, 2) }) }
local passed = true
for number, row in ipairs(rows) do
  if arg[3] == "--sample" then row.gpus = row.gpus or number % 2 == 0 and "sm_80" or "sm_90" end
  print(row[1])
  local is_measured, result = pcall(check, require(name), row)
  if not is_measured then print("  FAILED: " .. result) end
  passed = passed and result == 0
end
os.exit(passed)
