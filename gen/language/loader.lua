-- Loads template files into a module: one private environment, where an unknown name is an error.
local Op = require "language.op"
local checkpoint = require "formats.checkpoint"
local conditions = require "language.conditions"
local diagnostic = require "language.diagnostic"
local files = require "files"
local format = require "formats.format"
local instrument = require "language.instrument"
local names = require "language.names"
local trace = require "language.trace"
local vocabulary = require "language.vocabulary"

local fail = diagnostic.fail

---@class Module
---@field ops Op[] in the order defined
---@field formats Format[]
---@field checkpoints Checkpoint[]
---@field globals table<string, any>
---@field is_loaded boolean? its files have run, and its globals are fixed
---@field roots Source[] the files that were listed
---@field sources Source[] those, and all that they require

local loader = {}

local outside = "templates cannot reach files or the system, so that a build depends on them alone"
local hints = {
  io = outside,
  os = outside,
  debug = outside,
  package = outside,
  load = outside,
  dofile = outside,
  loadfile = outside,
  print = "templates cannot print; `wick emit` shows what they compute",
}

--- The locals and upvalues of the template function that is running.
---@param level integer as the caller counts
---@return table<string, boolean>
local function visible_locals(level)
  local found, running = {}, debug.getinfo(level + 1, "f").func
  for i = 1, 255 do
    found[debug.getlocal(level + 1, i) or "_ENV"] = true
    found[debug.getupvalue(running, i) or "_ENV"] = true
  end
  return found
end

---@param module Module
---@param name any
---@param op Op
---@return Op
local function adopt(module, name, op)
  local place = diagnostic.here()
  names.check_stem("an op", name, place)
  if op.name then -- a second name for an op makes a copy of it
    local copy = { place = op.place }
    for key, value in pairs(op) do
      copy[key] = value
    end
    op, copy.operator = setmetatable(copy, Op.meta), nil
  end
  if op.operator and op.place.source.is_builtin then trace.usual_operators[op.operator] = op end
  op.name, op.root = name, module.roots[#module.roots]
  table.insert(module.ops, op)
  return op
end

--- Names a format or a checkpoint.
---@param module Module
---@param name any
---@param declared Format|Checkpoint
---@return Format|Checkpoint
local function adopt_layout(module, name, declared)
  local kind = declared.kind
  names.check_stem("a " .. kind, name, diagnostic.here())
  if declared.name then fail(("this %s is already named %s"):format(kind, declared.name)) end
  declared.name, declared.root = name, module.roots[#module.roots]
  table.insert(module[kind .. "s"], declared)
  return declared
end

---@param x any
---@return boolean
local function is_declaration(x) return Op.is(x) or format.is(x) or checkpoint.is(x) end

---@param module Module
---@param inherited table<string, any>
---@return table
local function environment(module, inherited)
  local globals, defined_at = module.globals, {}
  return setmetatable({}, {
    __index = function(_, name)
      if globals[name] ~= nil then return globals[name] end
      return inherited[name]
        or fail(
          ("unknown name '%s'"):format(name),
          hints[name] or diagnostic.suggest(name, visible_locals(2), globals, inherited)
        )
    end,
    __newindex = function(_, name, value)
      local place, earlier = diagnostic.here(), defined_at[name]
      if module.is_loaded then
        fail(
          ("'%s' is assigned as a global inside a function"):format(name),
          "put 'local' before it"
        )
      elseif
        earlier
        and (is_declaration(value) or is_declaration(globals[name]) or type(value) == "function")
      then
        fail(
          ("'%s' is defined twice"):format(name),
          ("the first is at %s:%d"):format(earlier.source.path, earlier.line),
          Op.is(value) and not value.name and value.place or place
        )
      end
      defined_at[name] = Op.is(value) and not value.name and value.place or place
      globals[name] = Op.is(value) and adopt(module, name, value)
        or is_declaration(value) and adopt_layout(module, name, value)
        or value
    end,
  })
end

--- A file as a function. A user's is compiled as it is for its syntax errors, and then with guards.
---@param source Source
---@param env table
---@return function
local function compile(source, env)
  source.text = source.text:gsub("^\xef\xbb\xbf", ""):gsub("^#!", "--"):gsub("\r\n?", "\n")
  if source.text:find("^\xff\xfe") or source.text:find("^\xfe\xff") then
    fail(source.path .. " is in UTF-16", "save it as UTF-8")
  end
  local name = diagnostic.register(source)
  local function chunk_of(text)
    local chunk, problem = load(text, name, "t", env)
    return chunk or error(diagnostic.from(problem), 0)
  end
  local plain = chunk_of(source.text)
  if source.is_builtin then return plain end
  return chunk_of(instrument(source.text))(conditions.guards(source))
end

--- Loads files as one module.
---@param listed { path: string, label: string }[]
---@param builtins Module? what they may use; nil when loading the built-in templates themselves
---@return Module
function loader.load(listed, builtins)
  local module =
    { ops = {}, formats = {}, checkpoints = {}, globals = {}, roots = {}, sources = {} }
  local inherited, loaded = {}, {}
  for name, value in pairs(vocabulary.words) do
    inherited[name] = value
  end
  for name, value in pairs(builtins and builtins.globals or {}) do
    inherited[name] = value
  end
  inherited.builtin = builtins and vocabulary.library("builtin", builtins.globals)
  local env = environment(module, inherited)

  --- Runs a file unless it has been run, and returns what it returned.
  ---@param source Source
  ---@return any
  local function run(source)
    local key = files.normalize(source.path)
    if loaded[key] and loaded[key].is_running then
      fail(source.label .. " requires itself, by way of this line")
    end
    if not loaded[key] then
      table.insert(module.sources, source)
      loaded[key] = { is_running = true }
      loaded[key] = { result = compile(source, env)() or true }
    end
    return loaded[key].result
  end

  function inherited.require(name)
    local from = (diagnostic.here() or { source = module.roots[#module.roots] }).source
    if type(name) ~= "string" or name:find("^/") then
      fail("require takes a name relative to this file", 'as in require "helpers" for helpers.lua')
    end
    local stem = name:gsub("%.lua$", "")
    local relative = (stem:find("/") and stem or stem:gsub("%.", "/")) .. ".lua"
    for _, base in ipairs { from, module.roots[#module.roots] } do
      local path = files.beside(base.path, relative)
      local text = files.read(path)
      if text then
        return run {
          path = path,
          label = files.beside(base.label, relative),
          text = text,
          is_builtin = not builtins,
        }
      end
    end
    return fail(
      ("cannot find '%s'"):format(name),
      "looked for " .. files.beside(from.path, relative)
    )
  end

  for _, file in ipairs(listed) do
    local text, problem = files.read(file.path)
    if not text then fail("cannot read " .. problem) end
    local source = { path = file.path, label = file.label, text = text, is_builtin = not builtins }
    table.insert(module.roots, source)
    diagnostic.guard(function() return run(source) end)
  end
  module.is_loaded = true
  return module
end

return loader
