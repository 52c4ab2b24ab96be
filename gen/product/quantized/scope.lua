-- A C block whose constants are declared when they are first asked for, and only once.
local Writer = require "emit.writer"

---@class Scope
---@field out Writer
---@field names table<string, string> by expression
---@field counts table<string, integer> of the names with each stem
local Scope = {}
Scope.__index = Scope

---@param head string
---@return Scope
function Scope.open(head)
  local scope = setmetatable({ out = Writer.new(), names = {}, counts = {} }, Scope)
  scope.out:line(head .. " {")
  return scope
end

--- Starts a function.
---@param ... string its parameters
---@return Scope
function Scope.new(...)
  local parameters = table.concat({ ... }, ", ")
  return Scope.open(("static void @(%s)"):format(parameters))
end

---@param c_type string
---@param stem string
---@param expression string a format, if more follows
---@param ... any
---@return string
function Scope:let(c_type, stem, expression, ...)
  expression = select("#", ...) > 0 and expression:format(...) or expression
  if not self.names[expression] then
    self.counts[stem] = (self.counts[stem] or -1) + 1
    self.names[expression] = stem .. self.counts[stem]
    self.out:line("const %s %s = %s;", c_type, self.names[expression], expression)
  end
  return self.names[expression]
end

--- Emits a loop or another block. What its body declares is forgotten after it.
---@param head string
---@param body fun()
function Scope:within(head, body)
  local outer = self.names
  self.names = setmetatable({}, { __index = outer })
  self.out:line(head .. " {")
  body()
  self.out:line("}")
  self.names = outer
end

--- Calls `body` for each number below `count`: with a C variable in a loop, or with the numbers.
---@param name string
---@param count integer
---@param is_rolled boolean?
---@param body fun(index: string|integer)
function Scope:each(name, count, is_rolled, body)
  if is_rolled and count > 1 then
    local head = ("for (ptrdiff_t @ = 0; @ < %d; @++)"):format(count):gsub("@", name)
    self.out:line('_Pragma("GCC unroll 1")')
    self:within(head, function() body(name) end)
    return
  end
  for index = 0, count - 1 do
    body(index)
  end
end

--- Ends the function.
---@return string
function Scope:finish()
  self.out:line("}")
  return self.out:text()
end

--- The C for base + index * stride + offset.
---@param base string
---@param index string|integer
---@param stride integer
---@param offset integer
---@return string
function Scope.address(base, index, stride, offset)
  if type(index) == "number" then return ("%s + %d"):format(base, index * stride + offset) end
  return ("%s + %s * %d + %d"):format(base, index, stride, offset)
end

return Scope
