-- The integer constants of the C headers that generated code shares with the library, so that each
-- is written once: `constants.WICK_LINE_BYTES` is 64. They are the members of enums, and the
-- macros, of the headers below.
local files = require "files"

local home = files.beside(assert(package.searchpath("constants", package.path)), "..")

local HEADERS = {
  ["runtime/include/wick"] = "abi arguments definition features leaf rank tensor",
  ["kernels/support"] = "attention attention_problem checkpoint composite cuda encoding fold \z
    fold_problem indexed_leaves indexed_problem lines map_problem microkernel network quantized \z
    recurrence_problem window",
}

---@type table<string, string> each name's C expression
local expressions = {}

---@param path string
local function read(path)
  local text = assert(files.read(path)):gsub("/%*.-%*/", "")
  for name, expression in text:gmatch("#define ([%w_]+) ([^\n]+)") do
    expressions[name] = expression
  end
  for members in text:gmatch("%f[%w_]enum[%w_ ]*{(.-)}") do
    local following = "0"
    for name, expression in members:gmatch("([%w_]+)%s*=?([^,]*)") do
      expressions[name] = expression:find("%S") and expression or following
      following = name .. " + 1"
    end
  end
end

for folder, names in pairs(HEADERS) do
  for name in names:gmatch("%S+") do
    read(("%s/%s/%s.h"):format(home, folder, name))
  end
end

---@type table<string, integer>
local constants = {}

--- Lua reads C's integer arithmetic as it is, but for division and the suffixes of numbers.
---@param name string
---@return integer
local function evaluate(_, name)
  local expression = expressions[name]
  if not expression then error(("no header in gen/constants.lua defines %s"):format(name), 2) end
  local lua = expression:gsub("/", "//"):gsub("(%f[%w_]%d[%xx]*)[uUlL]+", "%1")
  constants[name] = assert(load("return " .. lua, "=" .. name, "t", constants))()
  return constants[name]
end

return setmetatable(constants, { __index = evaluate })
