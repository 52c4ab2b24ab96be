-- A module's C header, and the typed function for each op.
local Writer = require "emit.writer"
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local kernels = require "module.kernels"

local MAX_PARAMS = constants.WICK_MAX_PARAMS

local header = {}

--- The members of an op's options struct after its size: the parameters that may be left out, and
--- among them each keyword, where the op's function has it.
---@param op Op
---@return Argument[]
function header.options(op)
  local options, passed = {}, 0
  local function add_params(last)
    for i = passed + 1, last do
      local param = op.params[i]
      options[#options + 1] = param.role == "param" and not param.is_required and param or nil
    end
    passed = last
  end
  local before = 0
  for _, argument in ipairs(op.arguments) do
    if argument.role ~= "input" then before = argument.position end
    if op.keywords[argument.name] then
      add_params(before)
      options[#options + 1] = argument
    end
  end
  add_params(#op.params)
  if #options > MAX_PARAMS then
    diagnostic.fail(("an op has at most %d options"):format(MAX_PARAMS), nil, op.place)
  end
  return options
end

--- The parameters that a typed function takes as arguments, and what it takes as options.
---@param op Op
---@return string[], Argument[]
local function split_params(op)
  local required = {}
  for _, param in ipairs(op.params) do
    required[#required + 1] = param.role == "param" and param.is_required and param.name or nil
  end
  return required, header.options(op)
end

--- The names of an op's inputs and outputs.
---@param build Build
---@param op Op
---@return string[]
function header.operand_names(build, op)
  local outputs = (build.kernels[op][1] or build.omitted[op].kernels[1]).output_names
  return table.move(outputs, 1, #outputs, #op.inputs + 1, { table.unpack(op.inputs) })
end

--- Writes a typed function's head, wrapped at 100 columns.
---@param out Writer
---@param build Build
---@param op Op
---@param qualifier string
---@param ending string
local function prototype(out, build, op, qualifier, ending)
  local required, optional = split_params(op)
  local parameters, inputs = {}, 0
  for i, name in ipairs(header.operand_names(build, op)) do
    if not op.keywords[op.inputs[i]] then
      parameters[#parameters + 1] = "const wick_tensor *" .. name
      inputs = op.inputs[i] and i or inputs
    end
  end
  for i, name in ipairs(required) do
    table.insert(parameters, inputs + i, "wick_value " .. name)
  end
  if op.takes_more then table.insert(parameters, #op.inputs + 1, "size_t count") end
  parameters[#parameters + 1] = #optional > 0
      and ("const %s_%s_options *options"):format(build.name, op.name)
    or nil
  local line = ("%swick_status %s_%s(wick_context *context"):format(qualifier, build.name, op.name)
  for _, parameter in ipairs(parameters) do
    if #line + #parameter > 95 then out:line(line .. ",") end
    line = (#line + #parameter > 95 and "        " or line .. ", ") .. parameter
  end
  out:line(line .. ")" .. ending)
end

---@param out Writer
---@param build Build
---@param op Op
---@param qualifier string
function header.typed_function(out, build, op, qualifier)
  local required, optional = split_params(op)
  local operands = header.operand_names(build, op)
  for i, name in ipairs(op.inputs) do
    operands[i] = op.keywords[name] and "NULL" or name
  end
  prototype(out, build, op, qualifier, " {")
  out:line("const wick_tensor *const wick_operands[] = {%s};", table.concat(operands, ", "))
  if #required > 0 then
    out:line("const wick_value wick_required[] = {%s};", table.concat(required, ", "))
  end
  out:line(
    "return wick_call_typed%s(context, &%s_%s_op, wick_operands, %s%s, %s);",
    op.takes_more and "_list" or "",
    build.name,
    op.name,
    op.takes_more and "count, " or "",
    #required > 0 and "wick_required" or "NULL",
    #optional > 0 and "options" or "NULL"
  )
  out:line("}")
end

---@param out Writer
---@param build Build
---@param op Op
local function declare(out, build, op)
  local symbol, dtypes = build.name .. "_" .. op.name, {}
  for i, t in ipairs(op.variables[1]) do
    dtypes[i] = t.name
  end
  out:line(Writer.comment(("%s: %s"):format(op.name, op.doc == "" and "no description." or op.doc)))
  out:line(Writer.comment("For " .. table.concat(dtypes, " ") .. "."))
  local _, optional = split_params(op)
  if #optional > 0 then
    out:line("typedef struct %s_options {", symbol)
    out:line("size_t size;")
    for _, option in ipairs(optional) do
      local declared = option.role == "input" and "const wick_tensor *" or "wick_value "
      out:line("%s%s; /* default: %s */", declared, option.name, option.default or "none")
    end
    out:line("} %s_options;", symbol)
  end
  out:line("extern WICK_API const wick_op %s_op;", symbol)
  -- A loadable module refers to nothing in the runtime, so that any program can load it.
  if build.is_loadable then
    header.typed_function(out, build, op, "static inline ")
  else
    prototype(out, build, op, "WICK_API ", ";")
  end
  out:line()
end

--- Makes a static program that links a loadable module take in the planners that its ops name.
---@param out Writer
---@param build Build
local function keep_planners(out, build)
  local seen, kept = {}, {}
  for _, op in ipairs(build.declared) do
    for _, name in ipairs { kernels.planners(build, op) } do
      if not seen[name] then
        seen[name], kept[#kept + 1] = true, ("&wick_%s_planner"):format(name)
        out:line("extern WICK_API const struct wick_planner wick_%s_planner;", name)
      end
    end
  end
  if #kept == 0 then return end
  out:line("/* So that a static program has what runs the ops. The module itself must not ask. */")
  out:line("#ifndef WICK_ABI_H")
  out:line("__attribute__((used))")
  out:line("static const struct wick_planner *const wick_for_%s[] =", build.name)
  out:paragraph(("    {%s};\n#endif\n"):format(table.concat(kept, ", ")))
end

---@param build Build
---@return string
function header.text(build)
  local out = kernels.file(("The typed functions of the module %s"):format(build.name))
  local guard = ("WICK_%s_MODULE_H"):format(build.name:upper())
  table.remove(out.lines)
  out:paragraph(("#ifndef %s\n#define %s\n\n#include <wick/call.h>\n"):format(guard, guard))
  out:paragraph('#ifdef __cplusplus\nextern "C" {\n#endif\n')
  if not build.is_builtin then
    out:line("/* All of the ops below, for wick_module_find. */")
    out:paragraph(("extern WICK_API const wick_module %s_module;\n"):format(build.name))
  end
  for _, op in ipairs(build.declared) do
    declare(out, build, op)
  end
  if build.is_loadable then keep_planners(out, build) end
  for _, format in ipairs(build.formats) do
    out:line(Writer.comment(("The format %s. %s"):format(format.name, format.doc)))
    out:line("extern WICK_API const wick_format %s_%s_format;", build.name, format.name)
    out:line()
  end
  for _, c in ipairs(build.checkpoints) do
    out:line(Writer.comment(("The checkpoint %s. %s"):format(c.name, c.doc)))
    out:line("extern WICK_API const struct wick_checkpoint %s_%s_checkpoint;", build.name, c.name)
    out:line()
  end
  out:paragraph("#ifdef __cplusplus\n}\n#endif\n#endif")
  return out:text()
end

return header
