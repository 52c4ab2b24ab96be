-- Reads PTX into variables, functions and instructions. What it doesn't know, it refuses.

---@class PtxVariable
---@field name string
---@field line integer
---@field space string
---@field alignment integer
---@field bytes integer 0 for an array of unknown length
---@field element_bytes integer
---@field values? string[] its initialiser

---@class PtxScope
---@field parent? PtxScope
---@field number integer
---@field variables PtxVariable[]
---@field names table<string, PtxVariable|"register"|"label">
---@field ranges table<string, integer> `.reg .b32 %r<9>` is { ["%r"] = 9 }
---@field predicates table<string, true> those of its names and ranges that are `.pred`
---@field labels table<string, PtxStatement>

---@class PtxStatement
---@field line integer
---@field scope PtxScope
---@field label? string
---@field guard? string the predicate, after a "!" if it is negated
---@field mnemonic? string
---@field operands? string as written, less white space
---@field site? integer see flow.lua
---@field loop_end? integer likewise

---@class PtxFunction
---@field name string
---@field is_kernel boolean
---@field results PtxVariable[]
---@field params PtxVariable[]
---@field most_threads integer
---@field scopes PtxScope[]
---@field body PtxStatement[]

---@class PtxModule
---@field version integer
---@field capability integer
---@field scope PtxScope
---@field functions PtxFunction[]

local NAME = "[%a_$%%][%w_$]*"
local SPACES = { global = true, const = true, shared = true, ["local"] = true, param = true }
local LINKAGES = { visible = true, weak = true, extern = true }

local text, position, line, scope_count

local function refuse(what) error({ line = line, message = what }) end

local function refuse_next() refuse("cannot read: " .. text:match("^%s*([^\n]*)", position)) end

--- Consumes `pattern` if it comes next, and returns its captures, or true if it has none.
local function accept(pattern)
  local start = text:find("%S", position) or #text + 1
  local found = { text:find("^" .. pattern, start) }
  if not found[1] then return nil end
  line = line + select(2, text:sub(position, found[2]):gsub("\n", ""))
  position = found[2] + 1
  if not found[3] then return true end
  return table.unpack(found, 3)
end

local function expect(pattern) return accept(pattern) or refuse_next() end

local function next_directive() return text:match("^%s*%.([%a_]+)", position) end

local function new_scope(parent)
  scope_count = scope_count + 1
  return { parent = parent, number = scope_count, variables = {}, names = {}, ranges = {},
    predicates = {}, labels = {} }
end

local function read_variable(scope)
  local space = expect("%.(%a+)")
  if not SPACES[space] then refuse("unknown directive ." .. space) end
  local alignment = accept("%.align%s+(%d+)")
  local element_bytes = math.tointeger(expect("%.[bsuf](%d+)") // 8)
  if accept("%.ptr%s*") then expect("[.%a%s]*%.align%s+%d+") end -- only a hint
  local name = expect("(" .. NAME .. ")")
  local length = accept("%[(%d*)%]") or 1
  local variable = {
    name = name,
    line = line,
    space = space,
    alignment = tonumber(alignment) or element_bytes,
    element_bytes = element_bytes,
    bytes = element_bytes * (tonumber(length) or 0),
  }
  if accept("=") then
    variable.values = {}
    for value in expect("([^;]*)"):gmatch("[^%s,{}]+") do table.insert(variable.values, value) end
  end
  table.insert(scope.variables, variable)
  scope.names[name] = variable
  return variable
end

local function read_registers(scope)
  local is_predicate = accept("%.pred")
  if not is_predicate then expect("%.[bsuf]%d+x?2?%s") end
  repeat
    local name, count = expect("(" .. NAME .. ")"), accept("<(%d+)>")
    if count then scope.ranges[name] = tonumber(count) else scope.names[name] = "register" end
    scope.predicates[name] = is_predicate
  until not accept(",")
  expect(";")
end

local function read_statement(scope)
  local label = accept("(" .. NAME .. "):")
  if label then
    scope.names[label] = "label"
    scope.labels[label] = { line = line, scope = scope, label = label }
    return scope.labels[label]
  end
  local guard = accept("@(!?" .. NAME .. ")")
  local mnemonic = expect("(%a[%w_.:]*)")
  local operands = expect("([^;]*);"):gsub("%s", "")
  return { line = line, scope = scope, guard = guard, mnemonic = mnemonic, operands = operands }
end

local function read_block(func, parent)
  local scope = new_scope(parent)
  table.insert(func.scopes, scope)
  while not accept("}") do
    local directive = next_directive()
    if accept("{") then
      read_block(func, scope)
    elseif not directive then
      table.insert(func.body, read_statement(scope))
    elseif accept("%.reg%f[%W]") then
      read_registers(scope)
    elseif not accept('%.pragma%s+"[^"]*";') then
      read_variable(scope)
      expect(";")
    end
  end
end

local function read_params(scope)
  local params = {}
  if accept("%(") and not accept("%)") then
    repeat table.insert(params, read_variable(scope)) until not accept(",")
    expect("%)")
  end
  return params
end

local function read_bounds(func)
  while next_directive() do
    local sizes = accept("%.maxntid([%d%s,]+)")
    if sizes then
      func.most_threads = 1
      for size in sizes:gmatch("%d+") do func.most_threads = func.most_threads * tonumber(size) end
    elseif not accept("%.maxnreg%s+%d+") then
      expect("%.minnctapersm%s+%d+")
    end
  end
end

local function read_function(module, is_kernel)
  local scope = new_scope(module.scope)
  local func = { is_kernel = is_kernel, most_threads = 0, scopes = {}, body = {} }
  func.results = read_params(scope)
  func.name = expect("(" .. NAME .. ")")
  func.params = read_params(scope)
  read_bounds(func)
  if accept(";") then return end
  expect("{")
  read_block(func, scope)
  table.insert(module.functions, func)
end

--- Raises { line, message } at the first thing that it cannot read.
---@param source string
---@return PtxModule
local function parse(source)
  text, position, line, scope_count = source:gsub("//[^\n]*", ""), 1, 1, 0
  local module = { scope = new_scope(), functions = {} }
  module.version = tonumber(expect("%.version%s+(%d+)") .. expect("%.(%d)"))
  module.capability = tonumber(expect("%.target%s+sm_(%d+)a?%s"))
  expect("%.address_size%s+64")
  while text:find("%S", position) do
    if LINKAGES[next_directive()] then expect("%.%a+") end
    if accept("%.entry") then
      read_function(module, true)
    elseif accept("%.func") then
      read_function(module, false)
    else
      read_variable(module.scope)
      expect(";")
    end
  end
  return module
end

return parse
