-- The integer constants of the C headers that generated code shares with the library, so that each
-- is written once: `constants.WICK_LINE_BYTES` is 64. They are the members of enums, and the
-- macros, of wick/*.h and kernels/support/*.h.
local files = require "files"

local home = files.beside(assert(package.searchpath("constants", package.path)), "..")

--- Lua cannot list a folder, so the shell does.
---@return fun(): string? paths
local function headers()
  local command = "printf '%s\\n' @/runtime/include/wick/*.h @/kernels/support/*.h"
  local quoted = "'" .. home:gsub("'", "'\\''") .. "'"
  local shell <close> = assert(io.popen((command:gsub("@", { ["@"] = quoted }))))
  return shell:read("a"):gmatch("[^\n]+")
end

---@type table<string, string|false> each name's C expression, or false if headers disagree on it
local expressions = {}

---@param name string
---@param expression string
local function define(name, expression)
  local earlier = expressions[name]
  expressions[name] = (earlier == nil or earlier == expression) and expression
end

for path in headers() do
  local text = assert(files.read(path)):gsub("/%*.-%*/", "")
  for name, expression in text:gmatch("#define ([%w_]+) ([^\n]+)") do
    define(name, expression)
  end
  for members in text:gmatch("%f[%w_]enum[%w_ ]*{(.-)}") do
    local following = "0"
    for name, expression in members:gmatch("([%w_]+)%s*=?([^,]*)") do
      define(name, expression:find("%S") and expression or following)
      following = name .. " + 1"
    end
  end
end

---@type table<string, integer>
local constants = {}

--- Lua reads C's integer arithmetic as it is, but for division and the suffixes of numbers.
---@param name string
---@return integer
local function evaluate(_, name)
  local expression = expressions[name]
  if not expression then
    local problem = expression == nil and "no header defines %s" or "headers disagree on %s"
    error(problem:format(name) .. ", in wick/*.h and kernels/support/*.h", 2)
  end
  local lua = expression:gsub("/", "//"):gsub("(%f[%w_]%d[%xx]*)[uUlL]+", "%1")
  local chunk = load("return " .. lua, "=" .. name, "t", constants)
  local value = chunk and chunk()
  if math.type(value) ~= "integer" then error(name .. " is not plain integer arithmetic", 2) end
  constants[name] = value
  return value --[[@as integer]]
end

return setmetatable(constants, { __index = evaluate })
