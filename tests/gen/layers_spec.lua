-- Holds the tree to docs/architecture.md: includes point one way, and the runtime stays small and
-- knows no op. Each rule is a function of the files, so that it can be shown a planted fault.
local harness = require "harness"

local RUNTIME_LINES = 7000

-- From the lowest. A folder may include its own headers and those of lower ones.
local layers = { runtime = 1, kernels = 2, bench = 3, tools = 3, python = 3 }

-- Every include path of the build, in the order that an includer's own comes first.
local roots = {
  "bench",
  "tools",
  "tools/files/include",
  "kernels/engines",
  "kernels/support",
  "runtime/include",
  "runtime/src",
}

local libc = {}
for name in
  ([[assert cpuid ctype dirent dlfcn errno fcntl fenv float inttypes limits locale math poll pthread
  sched signal stdarg stdatomic stdbool stddef stdint stdio stdlib string time
  unistd]]):gmatch("%a+")
do
  libc[name .. ".h"] = true
end

--- The C and CMake files of those folders, by path.
local function read_tree()
  local tree = {}
  local listing = "cd %s && find runtime kernels bench tools python -name '*.[ch]' "
    .. "-o -name '*.cmake' -o -name CMakeLists.txt"
  for path in harness.must(listing, harness.home):gmatch("[^\n]+") do
    tree[path] = harness.read(harness.home .. "/" .. path)
  end
  return tree
end

local function is_c(path) return path:find("%.[ch]$") ~= nil end

local function layer_of(path) return layers[path:match("^[^/]+")] end

--- The file that an include means, or nil if it is outside the tree.
local function resolve(tree, from, quote, name)
  local beside, count = from:match("^.*/") .. name, 1
  while count > 0 do
    beside, count = beside:gsub("[^/.]+/%.%./", "", 1)
  end
  if quote == '"' and tree[beside] then return beside end
  local above
  for _, root in ipairs(roots) do
    local path = root .. "/" .. name
    if tree[path] and layer_of(path) <= layer_of(from) then return path end
    above = above or tree[path] and not libc[name] and path
  end
  return above
end

--- Why one file may not include another, if it may not.
local function objection(from, to, name)
  if not to then
    local is_known = libc[name] or name:find("^sys/") or name == "wick/ops.h" -- which is generated
    return layer_of(from) == layers.runtime and not is_known and "which is not libc's"
  elseif layer_of(to) > layer_of(from) then
    return "which is above it"
  elseif layer_of(to) == layer_of(from) or to:find("^runtime/include/") then
    return false
  elseif layer_of(from) == layers.kernels then
    local is_engine = from:find("^kernels/[^/]+/") and not from:find("^kernels/support/")
    return not (is_engine and to == "runtime/src/planning.h") and "not by the only way in"
  end
  return "which is private"
end

local rules = {}

function rules.includes(tree, report)
  for path, text in pairs(tree) do
    for quote, name in (is_c(path) and text or ""):gmatch('#include ([<"])([^>"]+)') do
      local why = objection(path, resolve(tree, path, quote, name), name)
      if why then report("%s includes %s, %s", path, name, why) end
    end
  end
end

function rules.sources(tree, report)
  for path, text in pairs(tree) do
    if not is_c(path) and text:find("runtime/src") then
      report("%s reaches into runtime/src", path)
    end
  end
end

--- The runtime names no file of kernels/, and nothing that is defined there but what it asks for.
function rules.names(tree, report)
  local defined = {}
  for path, text in pairs(tree) do
    local source = path:find("^kernels/.*%.c$") and text or ""
    for name in source:gmatch("\n%a[%w_ *]-(wick_[%w_]+) ?[(=[]") do
      defined[name] = true
    end
  end
  for name in tree["runtime/src/supplied.h"]:gmatch("wick_[%w_]+") do
    defined[name] = nil
  end
  for path, text in pairs(tree) do
    if layer_of(path) == layers.runtime then
      local private = path:find("^runtime/src/") and text or ""
      local name = text:match("kernels/[%w_/.]*") or text:match("WICK_KIND_[%w_]*")
      for word in private:gmatch("wick_[%w_]+") do
        name = name or defined[word] and word
      end
      if name then report("%s names %s", path, name) end
    end
  end
end

function rules.size(tree, report)
  local lines = 0
  for path, text in pairs(tree) do
    lines = lines + (path:find("^runtime/src/") and select(2, text:gsub("\n", "")) or 0)
  end
  if lines >= RUNTIME_LINES then report("runtime/src has %d lines", lines) end
end

local function problems(tree, rule)
  local found = {}
  rules[rule](tree, function(format, ...) found[#found + 1] = format:format(...) end)
  table.sort(found)
  return table.concat(found, "\n")
end

-- Each is a rule, a file, what to add to it, and part of the complaint.
local faults = {
  { "includes", "runtime/src/plan.c", '#include "map/map.h"', "above it" },
  { "includes", "runtime/src/plan.c", '#include "../../kernels/support/fold.h"', "above it" },
  { "includes", "runtime/src/plan.c", "#include <zip.h>", "not libc's" },
  { "includes", "kernels/drivers/concat.c", '#include "context.h"', "the only way in" },
  { "includes", "kernels/support/fold.h", '#include "planning.h"', "the only way in" },
  { "includes", "kernels/drivers/concat.c", "#include <wick/files.h>", "above it" },
  { "includes", "tools/main.c", '#include "../runtime/src/planning.h"', "private" },
  { "includes", "tools/main.c", '#include "map/map.h"', "private" },
  { "sources", "tools/CMakeLists.txt", "add_library(x ../runtime/src/plan.c)", "reaches into" },
  { "names", "runtime/src/plan.c", "x = &wick_map_planner;", "names wick_map_planner" },
  { "names", "runtime/src/plan.c", "wick_run_map(x);", "names wick_run_map" },
  { "names", "runtime/src/plan.h", "enum { WICK_KIND_MAP };", "names WICK_KIND_MAP" },
  { "size", "runtime/src/plan.c", ("\n"):rep(RUNTIME_LINES // 2), "lines" },
}

describe("the tree", function()
  local tree = read_tree()

  it("has includes that point one way", function() assert.equal("", problems(tree, "includes")) end)
  it("compiles the runtime only once", function() assert.equal("", problems(tree, "sources")) end)
  it("has a runtime that knows no op", function() assert.equal("", problems(tree, "names")) end)
  it("has a small runtime", function() assert.equal("", problems(tree, "size")) end)

  it("would fail for each planted fault", function()
    for _, fault in ipairs(faults) do
      local rule, path, addition, complaint = table.unpack(fault)
      local original = tree[path]
      tree[path] = original .. addition .. "\n"
      local found = problems(tree, rule)
      tree[path] = original
      assert.truthy(found:find(complaint, 1, true), addition .. " went unnoticed")
    end
  end)
end)
