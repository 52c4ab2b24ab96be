-- A module's registry: the constant data of runtime/include/wick/abi.h.
local Graph = require "ir.graph"
local Op = require "language.op"
local Writer = require "emit.writer"
local backward = require "kinds.backward"
local checkpoints = require "module.checkpoints"
local constants = require "constants"
local format_kind = require "kinds.format"
local header = require "module.header"
local kernels = require "module.kernels"
local kinds = require "kinds.kinds"
local records = require "product.records"

local registry = {}

--- A kernel's `wick_signature.key`.
---@param kernel Kernel
---@return integer
function registry.key(kernel)
  local key = 0
  for i = 1, math.min(#kernel.inputs + #kernel.outputs, constants.WICK_KEY_OPERANDS) do
    key = key | (kernel.inputs[i] or kernel.outputs[i - #kernel.inputs]).code << 8 * (i - 1)
  end
  return key
end

--- Lists of dtypes as one C array.
---@param ... Type[]
---@return string
function registry.dtypes(...)
  local names = {}
  for _, list in ipairs { ... } do
    for _, t in ipairs(list) do
      names[#names + 1] = "WICK_" .. t.name:upper()
    end
  end
  return "{" .. table.concat(names, ", ") .. "}"
end

--- The bound of the output that has the loosest.
---@param kernel Kernel
---@return number, number
local function bound(kernel)
  local worst, widest = 0, 0
  for _, node in ipairs(Graph.order(kernel.roots)) do
    if node.type.is_float then worst = -1 end -- without floats, every op is exact
  end
  for _, dtype in ipairs(kernel.outputs) do
    if dtype.is_float and #kernel.roots == 0 and worst == 0 and not kernel.op.ulp then
      worst = -1
    end
    local ulp, absolute = Op.bound(kernel.op, dtype)
    worst, widest = math.max(worst, ulp or -1), math.max(widest, absolute)
  end
  return worst, widest
end

---@param build Build
---@param kernel Kernel
---@param declarations Writer gets what the entry refers to
---@return string
local function signature(build, kernel, declarations)
  local emitted, notes, noted, cost = build.emitted[kernel], {}, {}, 0
  local served, operations = {}, 0
  local is_borrowed = kernel.ops or kernel.stages or kernel.is_only_tiled
  is_borrowed = is_borrowed or kernel.op.kind == "planned"
  for _, target in ipairs(build.targets) do
    local made = emitted[target.name]
    -- A product uses its extensions' microkernels, which are no part of it.
    local is_served = target.is_cpu and (not target.base or kernel.op.kind == "tile" or is_borrowed)
    -- An op may have no CUDA kernel but its parts', the library's, or a quantized format's.
    is_served = is_served or target.name == "cuda" and (is_borrowed or kernel.op.spec.quantized)
    if not target.is_reference and (made or is_served) then
      served[#served + 1] = "1 << WICK_TARGET_" .. target.name:upper()
    end
    if target.is_cpu and made and not target.base then
      cost = made.cost or 0
      if (target.bytes or 0) <= 32 then operations = made.operations or operations end
    end
    for _, note in ipairs(made and made.lanewise or {}) do
      notes[#notes + 1], noted[note] = not noted[note] and note or nil, true
    end
  end
  if emitted.cuda then declarations:line("extern const wick_cuda_code %s;", emitted.cuda.symbol) end
  local dtypes = kernels.symbol(build, kernel, "dtypes")
  declarations:line(
    "static const wick_dtype %s[] = %s;",
    dtypes,
    registry.dtypes(kernel.inputs, kernel.outputs, kernel.params)
  )
  local cliff, ulp, absolute = kernel.cliff, bound(kernel)
  return ("{0x%xu, %s, %s, %s, %d, %s, %s, %s, %s, %s, %s, %d, %s, %s},"):format(
    registry.key(kernel),
    dtypes,
    kinds.cpu_code(declarations, build, kernel),
    emitted.cuda and "&" .. emitted.cuda.symbol or "NULL",
    cost,
    kernel.op.kind == "map"
      and #kernel.inputs + #kernel.outputs == 2
      and kernel.roots[1].op == "operand",
    table.concat(served, " | "),
    Writer.float(ulp),
    Writer.float(absolute),
    Writer.string(table.concat(notes, ", ")),
    Writer.string((kernel.suffix:gsub("_wide$", ""):gsub("_", ":"))),
    operations,
    kernel.is_on_request or false,
    cliff
        and Writer.string(
          ("%s (%s:%d)"):format(cliff.reason, cliff.place.source.label, cliff.place.line)
        )
      or "NULL"
  )
end

---@param param Argument
---@return string
local function param_spec(param)
  local default = "{.kind = WICK_VALUE_DEFAULT}"
  if math.type(param.default) == "float" then
    default = ("{{.f = %s}, WICK_VALUE_FLOAT, 0}"):format(Writer.float(param.default))
  elseif param.default then
    default = ("{{.i = (int64_t)0x%xull}, WICK_VALUE_INT, 0}"):format(param.default)
  end
  return ('{"%s", %s, WICK_PARAM_%s, %s, %d},'):format(
    param.name,
    default,
    param.kind:upper(),
    param.is_required or false,
    param.pair_count or 0
  )
end

--- An op's `wick_omission`. An op with no kernels at all needs no keys.
---@param build Build
---@param op Op
---@return string
local function omission(build, op)
  local omitted, keys = build.omitted[op], {}
  if not omitted then return "NULL" end
  for i, kernel in ipairs(#build.kernels[op] > 0 and omitted.kernels or {}) do
    keys[i] = ("0x%xu, "):format(registry.key(kernel))
  end
  return ('&(const wick_omission){"%s", (const uint64_t[]){%s0}}'):format(
    omitted.option,
    table.concat(keys)
  )
end

---@param list string[]
---@param name string
---@return integer
local function index_of(list, name)
  for i, item in ipairs(list) do
    if item == name then return i end
  end
  error("there is no operand " .. name)
end

--- Declares a planner, and returns a `wick_planner_link` to it. A loadable module cannot count on
--- the library's symbols: wick_module_load makes up for those.
---@param out Writer
---@param build Build
---@param name string?
---@return string
local function link(out, build, name)
  if not name then return "{NULL, NULL}" end
  local weak = build.is_loadable and " __attribute__((weak))" or ""
  local exported = build.is_builtin and "" or "WICK_API "
  out:line("extern %sconst wick_planner wick_%s_planner%s;", exported, name, weak)
  return ('{"%s", &wick_%s_planner}'):format(name, name)
end

---@param out Writer
---@param build Build
---@param op Op
local function describe(out, build, op)
  local symbol, list, entries = build.name .. "_" .. op.name, build.kernels[op], { "{0}," }
  local operands = op.labels or header.operand_names(build, op)
  for _, part in ipairs(kernels.parts(build, op)) do
    describe(out, build, part)
  end
  out:line(Writer.comment(op.name))
  for i, kernel in ipairs(list) do
    entries[i] = signature(build, kernel, out)
  end
  out:line("static const wick_signature %s_op_signatures[] = {", symbol)
  for _, entry in ipairs(entries) do
    out:line(entry)
  end
  out:line("};")
  if #op.params > 0 then
    out:line("static const wick_param_spec %s_op_params[] = {", symbol)
    for _, param in ipairs(op.params) do
      out:line(param_spec(param))
    end
    out:line("};")
  end
  out:line(
    'static const char *const %s_op_operands[] = {"%s"};',
    symbol,
    table.concat(operands, '", "')
  )
  -- As literals, every op's text would share a section, and the linker could drop none of it.
  local source = op.place.source.label .. ":" .. op.place.line
  out:line("static const char %s_op_doc[] = %s;", symbol, Writer.string(op.doc))
  out:line("static const char %s_op_source[] = %s;", symbol, Writer.string(source))
  local kind, optional, keywords, tensor_options = kinds.of(op), 0, 0, 0
  local details, row_outputs = nil, 0
  if kind.details and #list > 0 then
    details, row_outputs = kind.details(op, list, build)
  end
  local is_fused = op.gradient and not op.takes_tensors
  if is_fused and #list > 0 then details = backward.details(op, details) end
  if details then
    local tag = is_fused and "gradient" or op.kind
    out:line("static const wick_%s_details %s_op_details = %s;", tag, symbol, details)
  end
  for position, input in ipairs(op.inputs) do
    optional = optional | (op.optional[input] and 1 << position - 1 or 0)
    keywords = keywords + (op.keywords[input] and 1 or 0)
  end
  for position, option in ipairs(keywords > 0 and header.options(op) or {}) do
    tensor_options = tensor_options | (option.role == "input" and 1 << position - 1 or 0)
  end
  local name, usual, special = (op.whole or op).name, kernels.planners(build, op)
  local planner, special_planner = link(out, build, usual), link(out, build, special)
  local quantized = (op.spec.quantized or {}).operand
  quantized = quantized and index_of(operands, quantized) or 0
  out:line("%s const wick_op %s_op = {", op.whole and "static" or "WICK_API", symbol)
  out:line("WICK_ABI_VERSION, %s, %s, %d,", op.takes_more or false, op.kind == "map", quantized - 1)
  out:line("%d, %d, %d, %d, %d,", keywords, #op.inputs, #operands - #op.inputs, #op.params, #list)
  out:line('"%s", %s_op_doc, %s_op_source, "%s",', name, symbol, symbol, op.family or op.kind)
  out:line(
    "%s_op_operands, %s, %s_op_signatures, %s,",
    symbol,
    #op.params > 0 and symbol .. "_op_params" or "NULL",
    symbol,
    omission(build, op)
  )
  out:line("%s, %s,", planner, special_planner)
  out:line(
    '%s, 0x%x, 0x%x, 0x%x, 0x%x, %s, "%s",',
    details and ("&%s_op_details"):format(symbol) or "NULL",
    op.weights or 0,
    tensor_options,
    optional,
    row_outputs,
    op.gradient and Writer.string(op.gradient.forward.name or "") or "NULL",
    build.name
  )
  out:line("};")
  if not (build.is_loadable or op.whole) then header.typed_function(out, build, op, "") end
  out:line()
end

--- One symbol for each op, so that the linker can drop those that a program doesn't use.
---@param build Build
---@param include string the module's header
---@return string
function registry.ops(build, include)
  local title = "The ops of the module " .. build.name
  local out = kernels.file(
    title,
    "<math.h>",
    "<wick/abi.h>",
    "<details.h>",
    "<composite.h>",
    "<encoding.h>",
    "<checkpoint.h>",
    include
  )
  for _, target in ipairs(build.targets) do
    if target.name == "cuda" then
      kernels.long_string(
        out,
        ("const char %s_cuda_prelude"):format(build.name),
        (kernels.prelude(build))
      )
      out:line()
    end
  end
  local defined = {}
  for _, op in ipairs(kernels.owners(build)) do
    for _, kernel in ipairs(build.kernels[op]) do
      local skeleton = (build.emitted[kernel].cuda or {}).skeleton
      if skeleton and not defined[skeleton] then
        kernels.define_skeleton(out, build, skeleton)
        defined[skeleton] = true
      end
    end
  end
  for _, op in ipairs(build.declared) do
    describe(out, build, op)
  end
  for _, format in ipairs(build.formats) do
    format_kind.describe(out, build, format)
  end
  checkpoints.describe(out, build)
  if build.is_builtin then records.list(out, build.targets) end
  return out:text()
end

--- The table of names, which refers to every op, and so is an object of its own.
---@param build Build
---@param include string
---@return string
function registry.names(build, include)
  local out = kernels.file("The module " .. build.name, "<wick/abi.h>", include)
  out:line("static const wick_op *const ops[] = {")
  for _, op in ipairs(build.ops) do
    out:line("&%s_%s_op,", build.name, op.name)
  end
  for _, op in ipairs(build.declared) do
    if #build.kernels[op] == 0 then out:line("&%s_%s_op, /* left out */", build.name, op.name) end
  end
  out:line("NULL,")
  out:line("};")
  for _, kind in ipairs { "format", "checkpoint" } do
    out:line("static const struct wick_%s *const %ss[] = {", kind, kind)
    for _, declared in ipairs(build[kind .. "s"]) do
      out:line("&%s_%s_%s,", build.name, declared.name, kind)
    end
    out:line("NULL,")
    out:line("};")
  end
  local fields = ('{WICK_ABI_VERSION, %d, "%s", ops, %d, formats, %d, checkpoints}'):format(
    #build.ops,
    build.name,
    #build.formats,
    #build.checkpoints
  )
  out:line(
    "const wick_module %s_%smodule = %s;",
    build.name,
    build.is_builtin and "builtin_" or "",
    fields
  )
  if build.is_loadable then
    out:line("WICK_API const wick_module wick_module_entry = %s;", fields)
  end
  return out:text()
end

return registry
