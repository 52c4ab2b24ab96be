-- LuaCATS definitions for editors: the language's own, and a function for each built-in op.
local files = require "files"

---@param op Op
---@return string
local function describe(op)
  local dtypes, names = {}, {}
  for i, t in ipairs(op.variables[1]) do
    dtypes[i] = t.name
  end
  local lines = { "--- " .. op.doc, "---", "--- For " .. table.concat(dtypes, " ") .. "." }
  for i, argument in ipairs(op.arguments) do
    names[i] = argument.name
    local kind = argument.role == "dtype" and "Dtype" or "Number"
    local default = argument.default and "? default: " .. argument.default or ""
    lines[#lines + 1] = ("---@param %s %s%s"):format(argument.name, kind, default)
  end
  lines[#lines + 1] = "---@return Traced"
  lines[#lines + 1] = ("function %s(%s) end\n"):format(op.name, table.concat(names, ", "))
  return table.concat(lines, "\n")
end

---@param home string
---@param builtins Module
---@return string
return function(home, builtins)
  local parts = { assert(files.read(home .. "/templates/definitions.lua")) }
  for _, op in ipairs(builtins.ops) do
    local uncallable = ("--- %s\n---\n--- Templates cannot call it.\n%s = nil\n"):format(
      op.doc,
      op.name
    )
    parts[#parts + 1] = op.kind == "map" and describe(op) or uncallable
  end
  for _, format in ipairs(builtins.formats) do
    parts[#parts + 1] = ("--- A quantized format: %s\n%s = nil\n"):format(format.doc, format.name)
  end
  for _, c in ipairs(builtins.checkpoints) do
    parts[#parts + 1] = ("--- A checkpoint: %s\n%s = nil\n"):format(c.doc, c.name)
  end
  parts[#parts + 1] = "--- c[1] + c[2] x + c[3] x^2 + ...\n---@param x Traced\n---@param c number[]"
  parts[#parts + 1] = "---@return Traced\nfunction polynomial(x, c) end\n"
  return table.concat(parts, "\n")
end
