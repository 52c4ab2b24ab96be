-- Finds the form that an instruction has, and fills in that form's C.
local instructions = require("ptx.instructions")

---@class Form
---@field parts { choices: table<string, true>, optional: boolean }[]
---@field shape string its operands, each as "_"
---@field names string[] of its operands
---@field template string
---@field capability integer the oldest target that has it

---@type table<string, Form[]> by opcode
local forms = {}

local function words(text, pattern)
  local list = {}
  for word in text:gmatch(pattern) do list[#list + 1] = word end
  return list
end

local function add_form(syntax, template, capability)
  local mnemonic, operands = syntax:match("^(%S+)%s*(.*)")
  local form = { parts = {}, template = template, capability = capability }
  form.names = words(operands, "%w+")
  form.shape = operands:gsub("%s", ""):gsub("%w+", "_")
  for index, part in ipairs(words(mnemonic, "[^.]+")) do
    local choices = {}
    for choice in part:gsub("%u+", instructions.sets):gmatch("[^|?]+") do choices[choice] = true end
    form.parts[index] = { choices = choices, optional = part:sub(-1) == "?" }
  end
  for opcode in pairs(form.parts[1].choices) do
    forms[opcode] = forms[opcode] or {}
    table.insert(forms[opcode], form)
  end
end

for _, entry in ipairs(instructions.forms) do add_form(table.unpack(entry)) end

--- What each part of the form stands for, or nil unless the form accounts for every modifier.
local function match_parts(form, given)
  local chosen, used = {}, 0
  for index, part in ipairs(form.parts) do
    if part.choices[given[used + 1]] then
      used = used + 1
      chosen["$" .. index] = given[used]
    elseif part.optional then
      chosen["$" .. index] = "any"
    else
      return nil
    end
  end
  return used == #given and chosen or nil
end

local function add_types(chosen, given)
  local types = {}
  for _, part in ipairs(given) do
    if part:find("^[bsuf]%d+$") or part == "pred" then
      types[#types + 1] = part:gsub("^b", "u")
    end
  end
  if #types == 0 then return end
  chosen.D, chosen.T = types[1], types[#types]
  local kind, bits = chosen.T:match("^(%a)(%d+)$")
  if not kind then return end
  chosen.N, chosen.U, chosen.W = bits, "u" .. bits, kind .. bits * 2
  chosen.I = kind == "s" and chosen.T or chosen.U
end

--- Reads a made-up word's integers by casts. Each compound literal would be a guarded variable.
local function without_literals(text)
  local shorter, count = text:gsub("%(word%)(%b{})%.([su]%d+)", function(value, member)
    return ("((%s)(%s))"):format(member, value:sub(2, -2))
  end)
  return count > 0 and without_literals(shorter) or text
end

local function fill(form, chosen, operands)
  local named = {}
  for index, name in ipairs(form.names) do named[name] = operands[index] end
  return (form.template:gsub("(%$?%w+)(%.?)", function(word, dot)
    if named[word] then return named[word] .. (dot == "" and "." .. chosen.T or dot) end
    return chosen[word] and chosen[word] .. dot
  end))
end

--- The C statements for an instruction and the oldest target that has it, or nil if it has no form.
---@param mnemonic string
---@param shape string
---@param operands string[] C expressions of type `word`
---@param site integer
---@return string?, integer?
local function match(mnemonic, shape, operands, site)
  local given = words(mnemonic:gsub("shared::cta", "shared"), "[^.]+")
  for _, form in ipairs(forms[given[1]] or {}) do
    local chosen = form.shape == shape and match_parts(form, given)
    if chosen then
      add_types(chosen, given)
      chosen.SITE = site
      return without_literals(fill(form, chosen, operands)), form.capability
    end
  end
end

return match
