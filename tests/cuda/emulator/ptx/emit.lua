-- Writes a parsed module as C. Every operand becomes an expression of type `word`.
local match = require("ptx.match")
local number_sites = require("ptx.flow")

local SPECIAL = { tid = true, ntid = true, ctaid = true, nctaid = true }
local LANE_MASKS = { eq = "1u << %s", lt = "(1u << %s) - 1", le = "(2u << %s) - 1",
  ge = "~0u << %s", gt = "~1u << %s" }

---@class Emitter the state of one function's translation
---@field capability integer
---@field shared table<PtxVariable, integer> each shared variable's number in the module
---@field functions table<string, PtxFunction>
---@field uses table<PtxVariable|PtxFunction, true>
---@field registers table<string, true>
---@field statement PtxStatement

local function refuse(self, what) error({ line = self.statement.line, message = what }) end

local function c_name(name, scope)
  return ("%s_%d"):format(name:gsub("%%", ""):gsub("%$", "S"), scope and scope.number or 0)
end

local function word(expression) return "(word){" .. expression .. "}" end

--- The bits of an integer or a hexadecimal float, or nil.
local function literal(text)
  local bits = text:match("^0[fF](%x%x%x%x%x%x%x%x)$") or text:match("^0[dD](%x+)$")
  if bits then return "0x" .. bits .. "ull" end
  local number = text:match("^(%-?%d+)U?$") or text:match("^(%-?0[xX]%x+)U?$")
  return number and number .. "ull"
end

---@return PtxVariable|"register"|"label"|nil, PtxScope?
local function look_up(scope, name)
  local stem, number = name:match("^(.-)(%d+)$")
  while scope do
    if scope.names[name] then return scope.names[name], scope end
    if stem and tonumber(number) < (scope.ranges[stem] or 0) then return "register", scope end
    scope = scope.parent
  end
end

local function address_of(self, variable, scope)
  self.uses[variable] = true
  if variable.space == "shared" then
    local number = self.shared[variable]
    self.uses[self.shared[number]] = true
    local place = ("(%d << SHARED_SHIFT) + %d"):format(number, self.shared[number].alignment)
    return "ADDRESS(SPACE_shared, " .. place .. ")"
  end
  local space = variable.space == "global" and "table" or variable.space
  return ("ADDRESS(SPACE_%s, %s)"):format(space, c_name(variable.name, scope))
end

local function operand(self, text)
  if text == "_" then return "sink" end
  if text == "%laneid" or SPECIAL[text:match("^%%(%a+)%.[xyz]$")] then
    return word("special." .. text:sub(2))
  end
  local lane_mask = LANE_MASKS[text:match("^%%lanemask_(%a+)$")]
  if lane_mask then return word(lane_mask:format("special.laneid")) end
  if text == "WARP_SZ" then return word("32") end
  if literal(text) then return word(literal(text)) end
  local base, offset = text:match("^(.-)%+(.*)$")
  if base then return word(operand(self, base) .. ".u64 + " .. operand(self, offset) .. ".u64") end
  if text:sub(1, 1) == "!" then return word("!" .. operand(self, text:sub(2)) .. ".pred") end
  local found, scope = look_up(self.statement.scope, text)
  if type(found) == "table" then return word(address_of(self, found, scope)) end
  if found ~= "register" then refuse(self, "unknown operand " .. text) end
  self.registers[c_name(text, scope)] = true
  return "r." .. c_name(text, scope)
end

local function is_predicate(statement, name)
  local found, scope = look_up(statement.scope, name)
  return found == "register" and (scope.predicates[name] or scope.predicates[name:match("^%D*")])
end

local function branch_target(statement)
  if statement.mnemonic ~= "bra" and statement.mnemonic ~= "bra.uni" then return nil end
  local found, scope = look_up(statement.scope, statement.operands)
  return found == "label" and scope.labels[statement.operands] or nil
end

local function branch(self, label)
  local found, scope = look_up(self.statement.scope, label)
  if found ~= "label" then refuse(self, "unknown label " .. label) end
  return "goto " .. c_name(label, scope)
end

--- Results and arguments are both passed as arrays of the caller's.
local function call(self, operands)
  local name = operands:gsub("%b()", ""):gsub(",", "")
  if not self.functions[name] then refuse(self, "unknown function " .. name) end
  self.uses[self.functions[name]] = true
  local arguments = {}
  for list in operands:gmatch("%b()") do
    for argument in list:gmatch("[^(),]+") do
      local found, scope = look_up(self.statement.scope, argument)
      if type(found) ~= "table" then refuse(self, "unknown argument " .. argument) end
      table.insert(arguments, c_name(argument, scope))
    end
  end
  table.insert(arguments, "NULL")
  return ("%s((void *[]){%s})"):format(c_name(name), table.concat(arguments, ", "))
end

local function instruction(self, mnemonic, text)
  local plain = mnemonic:gsub("%.uni$", "")
  if plain == "bra" then return branch(self, text) end
  if plain == "call" then return call(self, text) end
  -- No form could tell this operand from a size.
  if plain:find("^cp%.async") and is_predicate(self.statement, text:match("[^,]*$")) then
    refuse(self, "cp.async's ignore-src is not emulated: give a src-size of 0")
  end
  local operands = {}
  local shape = text:gsub("[^,|{}%[%]]+", function(each)
    table.insert(operands, operand(self, each))
    return "_"
  end)
  local code, capability = match(mnemonic, shape, operands, self.statement.site or 0)
  if not code then refuse(self, ("unknown instruction %s %s"):format(mnemonic, text)) end
  if capability > self.capability then
    refuse(self, ("%s needs sm_%d, but the target is sm_%d"):format(
      mnemonic, capability, self.capability))
  end
  return code
end

local function translate_statement(self, statement)
  self.statement = statement
  if statement.label then
    local start = statement.loop_end and ("begin_iteration(%d)"):format(statement.loop_end)
    return ("%s: %s;"):format(c_name(statement.label, statement.scope), start or "")
  end
  local guard = statement.guard and "if (" .. operand(self, statement.guard) .. ".pred) " or ""
  return ("%s{ %s; }"):format(guard, instruction(self, statement.mnemonic, statement.operands))
end

local function declare_variables(lines, scope)
  for _, variable in ipairs(scope.variables) do
    local values = {}
    for index, value in ipairs(variable.values or {}) do
      values[index] = literal(value)
        or error({ line = variable.line, message = "bad value " .. value })
    end
    local lasts = variable.space == "global" or variable.space == "const"
    if variable.space ~= "shared" then
      table.insert(lines, ("%s_Alignas(%d) u%d %s[%d]%s;"):format(
        lasts and "static " or "", variable.alignment, variable.element_bytes * 8,
        c_name(variable.name, scope), variable.bytes // variable.element_bytes,
        values[1] and " = {" .. table.concat(values, ", ") .. "}" or ""))
    end
  end
end

local function signature(func)
  return "static void " .. c_name(func.name) .. "(void *const *params)"
end

--- Appends the function to `lines`, and returns the variables and functions that it names.
local function define_function(lines, func, shared, functions, capability)
  local self = { shared = shared, functions = functions, capability = capability, uses = {},
    registers = {} }
  local body = {}
  for _, statement in ipairs(func.body) do
    table.insert(body, translate_statement(self, statement))
  end
  local registers = {}
  for name in pairs(self.registers) do table.insert(registers, name) end
  table.sort(registers)
  table.insert(registers, "none")

  table.insert(lines, signature(func) .. " {")
  local outer = func.scopes[1].parent
  for index, param in ipairs(outer.variables) do
    table.insert(lines, ("void *%s = params[%d];"):format(c_name(param.name, outer), index - 1))
  end
  for _, scope in ipairs(func.scopes) do declare_variables(lines, scope) end
  -- One struct, as GCC takes time in the square of a function's variables to lay out its stack.
  table.insert(lines, "struct { word " .. table.concat(registers, ", ") .. "; } r;")
  table.insert(lines, "word sink;\nbool carry;")
  table.insert(lines, table.concat(body, "\n") .. "\n}")
  return self.uses
end

--- The module's shared variables in order, and also each one's place in that order. All the dynamic
--- ones are the same memory, and have the first's place.
local function number_shared(module)
  local shared, dynamic = {}, nil
  local function add(scope)
    for _, variable in ipairs(scope.variables) do
      if variable.space == "shared" and variable.bytes == 0 and dynamic then
        dynamic.alignment = math.max(dynamic.alignment, variable.alignment)
        shared[variable] = shared[dynamic]
      elseif variable.space == "shared" then
        table.insert(shared, variable)
        shared[variable] = #shared
        if variable.bytes == 0 then dynamic = variable end
      end
    end
  end
  add(module.scope)
  for _, func in ipairs(module.functions) do
    for _, scope in ipairs(func.scopes) do add(scope) end
  end
  return shared
end

--- Kernels come last, so that lanes in a call catch up with those that did not make it.
local function number_all_sites(module)
  local site = 0
  for _, kernels in ipairs({ false, true }) do
    for _, func in ipairs(module.functions) do
      if func.is_kernel == kernels then site = number_sites(func.body, branch_target, site) end
    end
  end
end

local function reachable(uses, from, found)
  for thing in pairs(uses[from] or {}) do
    if not found[thing] then
      found[thing] = true
      reachable(uses, thing, found)
    end
  end
  return found
end

--- A C array of `variable`. Those that `used` lacks take no room.
local function describe(variables, used)
  local entries = {}
  for index, variable in ipairs(variables) do
    local counts = not used or used[variable]
    entries[index] = ("{%d, %d, %s}, "):format(
      variable.alignment, counts and variable.bytes or 0, counts and variable.bytes == 0 or false)
  end
  return "(const variable[]){" .. table.concat(entries) .. "{0}}"
end

--- Raises { line, message } at the first instruction or operand that it doesn't know.
---@param module PtxModule
---@return string
local function emit(module)
  local lines, functions, uses = { '#include "machine.h"' }, {}, {}
  local shared = number_shared(module)
  number_all_sites(module)
  declare_variables(lines, module.scope)
  for _, func in ipairs(module.functions) do
    functions[func.name] = func
    table.insert(lines, signature(func) .. ";")
  end
  for _, func in ipairs(module.functions) do
    uses[func] = define_function(lines, func, shared, functions, module.capability)
  end
  table.insert(lines, "static const entry kernels[] = {")
  for _, func in ipairs(module.functions) do
    if func.is_kernel then
      table.insert(lines, ('{"%s", %s, %s, %s, %d},'):format(func.name, c_name(func.name),
        describe(func.params), describe(shared, reachable(uses, func, {})), func.most_threads))
    end
  end
  table.insert(lines, ("{0}};\nconst program translated_program = {%d, %d, kernels};\n"):format(
    module.version, module.capability))
  return table.concat(lines, "\n")
end

return emit
