-- The generator's command line, which CMake and the `wick` command call. With no files, it works on
-- the built-in templates.
--
--   main.lua generate --out DIR --targets A,B [--name NAME] [--op NAME] [--loadable] [--embed-ptx]
--                     [--depfile FILE] [--depfile-target FILE]
--                     [--keep-ops A,B:DTYPE] [--keep-dtypes A,B] [FILE.lua...]
--   main.lua emit --targets TARGET [--op NAME] [--dtype DTYPE] [FILE.lua...]
--   main.lua definitions
if _VERSION < "Lua 5.4" then
  io.stderr:write("wick: the generator needs Lua 5.4 or later, but this is ", _VERSION, "\n")
  os.exit(1)
end
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua"
collectgarbage("incremental", 300) -- collecting rarely saves a sixth of the time

local build = require "module.build"
local definitions = require "module.definitions"
local diagnostic = require "language.diagnostic"
local files = require "files"
local kernels = require "module.kernels"
local selection = require "module.selection"
local set = require "set"

local fail, home = diagnostic.fail, folder:match("^(.*)/gen$") or folder .. "/.."

--- The named targets, each with its extensions, from the least to the best.
---@param names string with commas between
---@return Target[]
local function find_targets(names)
  local wanted, targets = set((names:gsub(",", " "))), {}
  local lines = assert(files.read(home .. "/kernels/flags.txt")):match("\nportable:.*")
  for name in lines:gmatch("\n([%w_]+):") do
    if wanted[name] or wanted[name:match("^[^_]+")] then
      targets[#targets + 1] = require("targets." .. name)
    end
  end
  for _, target in ipairs(targets) do
    wanted[target.name] = nil
  end
  if next(wanted) then
    fail(
      ("there is no target '%s'"):format(next(wanted)),
      "the targets are portable, avx2, avx512, neon, cuda and ptx"
    )
  end
  return targets
end

---@return table options, string[] paths
local function parse()
  local options, paths, i = { targets = "portable" }, {}, 2 ---@type table<string, any>, string[]
  while arg[i] do
    local flag = arg[i]:match("^%-%-(.+)")
    if flag == "loadable" or flag == "embed-ptx" then
      options[flag] = true
    elseif flag then
      i = i + 1
      options[flag] = arg[i] or fail(("--%s needs a value"):format(flag))
    else
      paths[#paths + 1] = arg[i]
    end
    i = i + 1
  end
  options.targets = find_targets(options.targets)
  return options, paths
end

---@param path string
---@param text string
local function write(path, text)
  local problem = files.update(path, text)
  if problem then fail("cannot write " .. problem) end
end

local commands = {}

--- Tells of each op that will be far slower than it looks.
---@param traced Build
local function note_cliffs(traced)
  local told = {}
  for _, kernel in
    ipairs(build.select(traced, function(each) return each.cliff and not each.op.whole end))
  do
    local found = { message = ("%s will be slow: %s"):format(kernel.op.name, kernel.cliff.reason) }
    found.place, found.hint =
      kernel.cliff.place, "docs/limits.md lists what is slow, and what to write instead"
    if not told[kernel.op] then io.stderr:write(diagnostic.format(found, "note"), "\n") end
    told[kernel.op] = true
  end
end

function commands.generate(options, paths)
  local module = build.load(home, paths)
  local traced = build.trace(home, module, options)
  selection.apply(traced, options["keep-ops"], options["keep-dtypes"])
  note_cliffs(traced)
  for name, text in pairs(build.files(traced, module)) do
    write(options.out .. "/" .. name, text)
  end
  if options.depfile then
    local words = { options["depfile-target"] or options.out .. "/stamp" }
    for _, source in ipairs(module.sources) do
      words[#words + 1] = files.normalize(source.path)
    end
    for i, word in ipairs(words) do
      words[i] = word:gsub("[ #]", "\\%0"):gsub("%$", "$$")
    end
    write(options.depfile, words[1] .. ": " .. table.concat(words, " ", 2) .. "\n")
  end
end

---@param text string
local function show(text)
  local problem = select(2, io.stdout:write(text)) or select(2, io.stdout:flush())
  if problem then fail("cannot write the output: " .. problem) end
end

function commands.definitions() show(definitions(home, build.load(home, {}))) end

function commands.emit(options, paths)
  local module = build.load(home, paths)
  local traced = build.trace(home, module, options)
  if options.dtype then selection.check_dtype(options.dtype) end
  local list = build.select(
    traced,
    function(kernel) return not options.dtype or kernel.suffix:match("^[^_]+") == options.dtype end
  )
  if #list == 0 then
    fail(
      ("%s no kernel for %s"):format(
        options.op and options.op .. " has" or "there is",
        options.dtype
      )
    )
  end
  local label = #paths > 0 and module.roots[1].label or "the built-in templates"
  show(kernels.self_contained(traced, kernels.source(traced, options.targets[1], list, label)))
end

local ok, problem = xpcall(
  function()
    local command = commands[arg[1]]
      or fail("usage: main.lua generate|emit [OPTION...] [FILE.lua...]")
    command(parse())
  end,
  function(raised)
    return diagnostic.is(raised) and diagnostic.format(raised) or debug.traceback(raised)
  end
)
if not ok then
  io.stderr:write(problem, "\n")
  os.exit(1)
end
