-- Kinds of op. Each is a file in this folder, and has a planner in kernels/engines.
local Target = require "targets.target"

--- What a skeleton made of one kernel for one target.
---@class Emitted
---@field symbol string
---@field table string? on a CPU, the tag of the struct that `symbol` is; nil for a map's function
---@field cost integer? operations for each element, roughly
---@field operations integer? only its arithmetic, whatever the width
---@field lanewise string[]? what it leaves to scalar code
---@field skeleton string? on CUDA, the header in kernels/support that it needs beside cuda.h
---@field variants string[]? on CUDA, each V for which that header has a macro WICK_V(symbol)

--- Adds a kernel to a unit. On a CPU target it may add nothing, and leave it to a lesser one.
---@alias Emit fun(unit: Unit, kernel: Kernel, symbol: string): Emitted?

---@class Kind
---@field declare (fun(spec: table): Op)? the word that templates declare such an op with
---@field trace fun(op: Op): Kernel[] it may change the op's kind
---@field cpu Emit
---@field cuda Emit
---@field shares_cuda boolean? its CUDA kernels are compiled once if they are equal
---@field uses_extensions boolean? it may have kernels for targets that only add instructions
---@field reference Emit? the plain definition, for `wick check`
--- Gives the value of the op's `wick_KIND_details`, and its `wick_op.row_outputs`.
---@field details (fun(op: Op, kernels: Kernel[], build: Build): string, integer)?

local kinds = {}

---@param op Op
---@return Kind
function kinds.of(op) return (require("kinds." .. op.kind)) end

---@type Emit
function kinds.emit(unit, kernel, symbol)
  local target, kind = unit.target, kinds.of(kernel.op)
  if target.base and not kind.uses_extensions then return nil end
  if target.is_reference and kernel.op.whole then return nil end
  local emit = kind[target.is_cpu and "cpu" or target.name]
  return emit and emit(unit, kernel, symbol)
end

--- How another file declares what a CPU skeleton made.
---@param emitted Emitted
---@return string
function kinds.declaration(emitted)
  if not emitted.table then return ("wick_map_kernel %s;"):format(emitted.symbol) end
  return ("extern const struct %s %s;"):format(emitted.table, emitted.symbol)
end

--- Declares what the CPU skeletons made of a kernel, and returns its list of `wick_cpu_code`.
---@param out Writer
---@param build Build
---@param kernel Kernel
---@return string
function kinds.cpu_code(out, build, kernel)
  local list = {}
  for _, target in ipairs(build.targets) do
    local made = target.is_cpu and build.emitted[kernel][target.name]
    if made then
      local entry = made.table and "{%s, {.table = &%s}}" or "{%s, {%s}}"
      out:line(kinds.declaration(made))
      table.insert(list, 1, entry:format(Target.needs(target), made.symbol))
    end
  end
  return ("(const wick_cpu_code[]){%s}"):format(table.concat(list, ", "))
end

return kinds
