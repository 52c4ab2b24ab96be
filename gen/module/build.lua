-- From template files to a traced module, and from that to all of its generated files.
local Unit = require "emit.unit"
local conditions = require "language.conditions"
local diagnostic = require "language.diagnostic"
local files = require "files"
local format_kind = require "kinds.format"
local header = require "module.header"
local indexed_cuda = require "indexed.cuda"
local kernels = require "module.kernels"
local kinds = require "kinds.kinds"
local loader = require "language.loader"
local movers = require "skeletons.movers"
local names = require "language.names"
local notes = require "module.notes"
local records = require "product.records"
local registry = require "module.registry"
local product_cuda = require "product.cuda"

local fail = diagnostic.fail

local build = {}

--- A file's stem as part of a C name, spelt as CMake's MAKE_C_IDENTIFIER would.
---@param path string
---@return string
local function identifier(path) return (files.stem(path):gsub("[^%w_]", "_"):gsub("^%d", "_%0")) end

--- Loads the given template files, or with none, the built-in ones.
---@param home string
---@param paths string[]
---@return Module
function build.load(home, paths)
  local builtin, own = {}, {}
  for line in assert(files.read(home .. "/kernels/manifest.txt")):gmatch("[^\r\n]+") do
    builtin[#builtin + 1] = not line:find("^#") and { path = home .. "/" .. line, label = line }
      or nil
  end
  for i, path in ipairs(paths) do
    own[i] = { path = path, label = path:match("[^/]*$") }
  end
  local builtins = loader.load(builtin)
  return #paths == 0 and builtins or loader.load(own, builtins)
end

-- An op's own symbols end in these, so another op's name must not.
local endings = {
  "op",
  "options",
  "op_signatures",
  "op_params",
  "op_operands",
  "op_doc",
  "op_source",
  "op_details",
  "format",
  "format_doc",
  "format_source",
}

---@param name string
---@param ops (Op|Format)[]
---@param checkpoints Checkpoint[]
local function check_symbols(name, ops, checkpoints)
  local taken = { module = "the module", cuda_prelude = "the module" }
  for _, checkpoint in ipairs(checkpoints) do
    taken[checkpoint.name .. "_checkpoint"] = "the checkpoint " .. checkpoint.name
  end
  for _, op in ipairs(ops) do
    for _, ending in ipairs(endings) do
      local is_format = op.kind == "format"
      if is_format == (ending:find("^format") ~= nil) then
        taken[op.name .. "_" .. ending] = (is_format and "the format " or "the op ") .. op.name
      end
    end
  end
  for _, op in ipairs(ops) do
    if taken[op.name] then
      fail(
        ("the C name %s_%s is already used by %s"):format(name, op.name, taken[op.name]),
        "rename this op",
        op.place
      )
    end
  end
end

--- The ops or formats that `only` names, or all of them, in order of name.
---@generic T
---@param list T[]
---@param only string?
---@return T[]
local function chosen(list, only)
  local kept = {}
  for _, item in ipairs(list) do
    kept[#kept + 1] = (not only or only == item.name) and item or nil
  end
  table.sort(kept, function(a, b) return a.name < b.name end)
  return kept
end

---@param traced Build
---@param op Op
---@param list Kernel[]
local function add_kernels(traced, op, list)
  local position = {}
  for i, kernel in ipairs(list) do
    traced.emitted[kernel], position[kernel] = {}, i
  end
  table.sort(list, function(a, b)
    local left, right = registry.key(a), registry.key(b)
    return left < right or left == right and position[a] < position[b]
  end)
  traced.kernels[op] = list
end

---@param traced Build
---@param keep string? the ops of a selective build
local function trace_ops(traced, keep)
  local kept = keep and "," .. keep .. ","
  for _, op in ipairs(traced.ops) do
    op.is_left_out = kept and op.kind ~= "driver" and not kept:find("," .. op.name .. "[,:]")
    add_kernels(traced, op, kinds.of(op).trace(op))
    for _, part in ipairs(kernels.parts(traced, op)) do
      add_kernels(traced, part, part.kernels)
    end
  end
end

--- Traces a module's ops and formats, or the one that `options.op` names.
---@param home string
---@param module Module
---@param options table the command's
---@return Build
function build.trace(home, module, options)
  local is_builtin = module.roots[1].is_builtin
  local name = is_builtin and "wick"
    or options.name
    or identifier(module.roots[1].path):gsub("^_+", "ops_")
  if not is_builtin then
    names.check_stem("a module", name)
    if name:lower() == "wick" then
      fail("a module cannot be named wick", "give it another with --name")
    end
  end
  local ops, formats = chosen(module.ops, options.op), chosen(module.formats, options.op)
  local checkpoints = chosen(module.checkpoints, options.op)
  if #checkpoints > 0 then formats = chosen(module.formats) end
  local count = #ops + #formats + #checkpoints
  if count == 0 and options.op then
    local by_name = {}
    for _, op in ipairs(kernels.owners(module)) do
      by_name[op.name] = op
    end
    fail(("there is no op '%s'"):format(options.op), diagnostic.suggest(options.op, by_name))
  elseif count == 0 then
    fail(
      module.roots[1].path .. " defines no ops",
      "assign one to a global name, without 'local': name = op { ... }"
    )
  end
  local traced = {
    name = name,
    home = home,
    ops = ops,
    declared = ops,
    formats = formats,
    checkpoints = checkpoints,
    kernels = {},
    omitted = {},
    emitted = {},
    targets = options.targets,
    is_builtin = is_builtin,
    is_loadable = options.loadable or false,
    embeds_ptx = options["embed-ptx"] or false,
  }
  check_symbols(name, kernels.owners(traced), checkpoints)
  for _, format in ipairs(formats) do
    traced.kernels[format] = format_kind.trace(format)
    for _, kernel in ipairs(traced.kernels[format]) do
      traced.emitted[kernel] = {}
    end
  end
  conditions.settle(function() trace_ops(traced, options["keep-ops"]) end, function()
    for _, op in ipairs(module.ops) do
      if options.op and op.name ~= options.op then pcall(kinds.of(op).trace, op) end
    end
  end)
  return traced
end

---@param traced Build
---@param wanted fun(kernel: Kernel): any
---@return Kernel[]
function build.select(traced, wanted)
  local list = {}
  for _, op in ipairs(kernels.owners(traced)) do
    for _, kernel in ipairs(traced.kernels[op]) do
      list[#list + 1] = wanted(kernel) and kernel or nil
    end
  end
  return list
end

--- Adds a source of kernels that belong to no op.
---@param made table<string, string>
---@param target Target
---@param what string
---@param fill fun(unit: Unit)
local function add_shared(made, target, what, fill)
  local unit = Unit.new(target)
  unit.out = kernels.file(target.name .. " " .. what, '"' .. target.support .. '"')
  fill(unit)
  made[("%s.%s.c"):format(what, target.name)] = unit.out:text()
end

--- Every generated file of a module, by name.
---@param traced Build
---@param module Module
---@return table<string, string>
function build.files(traced, module)
  local made, stems = {}, {}
  for _, root in ipairs(module.roots) do
    local stem, list =
      identifier(root.path),
      build.select(traced, function(kernel) return kernel.op.root == root end)
    if stems[stem] then
      fail(("%s and %s have the same name"):format(stems[stem], root.path), "rename one")
    end
    stems[stem] = root.path
    for _, target in ipairs(traced.targets) do
      local name = ("%s.%s.c"):format(stem, target.name)
      if target.name == "cuda" then
        local strings, bare = kernels.cuda_strings(traced, target, list, root.label)
        made[name], made[stem .. ".cuda.txt"] = strings, traced.embeds_ptx and bare or nil
      else
        made[name] = kernels.source(traced, target, list, root.label)
      end
    end
  end
  local header_name = traced.is_builtin and "wick/ops.h" or traced.name .. ".wick.h"
  made["include/" .. header_name] = header.text(traced)
  made["registry.c"] = registry.ops(traced, "<" .. header_name .. ">")
  made["names.c"] = registry.names(traced, "<" .. header_name .. ">")
  for _, target in ipairs(traced.targets) do
    if target.is_reference then made["notes.c"] = notes(traced) end
    if target.name == "cuda" and traced.is_builtin then
      local shared =
        { tiles = product_cuda.emit, radix = indexed_cuda.radix, experts = product_cuda.experts }
      for stem, emit in pairs(shared) do
        local strings, bare = emit(traced)
        made[stem .. ".cuda.c"], made[stem .. ".cuda.txt"] =
          strings, traced.embeds_ptx and bare or nil
      end
    elseif target.is_cpu and traced.is_builtin then
      add_shared(made, target, "microkernels", records.emit)
      if not target.base then add_shared(made, target, "movers", movers) end
    end
  end
  return made
end

return build
