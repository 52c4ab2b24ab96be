-- `op { ... }`: checks a declaration, and lists the choices of dtypes that it stands for.
local constants = require "constants"
local diagnostic = require "language.diagnostic"
local Value = require "language.value"
local examples = require "language.examples"
local names = require "language.names"
local types = require "ir.types"

local fail = diagnostic.fail

local MAX_OPERANDS, MAX_PARAMS = constants.WICK_MAX_OPERANDS, constants.WICK_MAX_PARAMS
local MAX_SIGNATURES = 256

---@class Argument one argument of an op's function
---@field name string
---@field role "input"|"param"|"dtype"
---@field position integer among the inputs, or among the parameters
---@field variable integer? which of the op's variables gives its dtype
---@field kind ("number"|"flag"|"dtype"|"list"|"epilogue"|"precision")? as in `wick_param_kind`
---@field default number?
---@field is_required boolean? if not, and it has no default, the planner sees that it is left out
---@field pair_count integer? of the axes that it may give a (before, after) pair for

---@class Op
---@field name string? nil for an op that is only ever inlined
---@field kind string the file in gen/kinds that compiles it
---@field family string? what `wick list` calls its kind, if not that
---@field planner string? of a driver: the library has wick_NAME_planner
---@field takes_more boolean? further inputs may follow its own
---@field optional table<string, boolean> the inputs that may be left out
---@field keywords table<string, boolean> those of them that C and Python take only by name
---@field quantized table<string, boolean> those that it declares may be in any format
---@field weights integer? a bit for each input that its parts may take quantized or packed
---@field spec table its declaration, for the fields of its kind
---@field doc string
---@field place Place
---@field root Source the listed file whose kernels it is compiled with
---@field definition function
---@field tuned table<string, function> bodies by compute type
---@field arguments Argument[]
---@field inputs string[]
---@field params Argument[]
---@field outputs string[]?
---@field variables Type[][] the dtypes that each can take; the first is the op's own list
---@field choices Type[][]? a dtype for each variable, if not every combination
---@field ulp (number|table<string, number>)?
---@field absolute (number|table<string, number>)?
---@field range table<string, number[]> by input or parameter
---@field examples string[] valid calls, as the words of a phrase
---@field operator string?
---@field is_left_out boolean? of a selective build, which needs only its names
---@field gradient Gradient? of a backward op
---@field takes_tensors boolean? its function is given whole operands, and not elements
---@field refinements table<integer, Refinement>? of such an op, by input
---@field whole Op? the composite op that it is a part of
---@field kernels Kernel[]? of such a part
---@field labels string[]? what messages call its operands, if not what its code does

local Op = { MAX_OPERANDS = MAX_OPERANDS }

--- The ops' metatable. `language.trace` makes them callable.
Op.meta = { __name = "op" }

--- Stands in `params` for a default, when there is none.
Op.required = setmetatable({}, { __name = "required" })

--- Stands in `params` for a default, when leaving the parameter out has a meaning of its own.
Op.optional = setmetatable({}, { __name = "optional" })

--- Stands in `params` for a map op that the caller may give, to be applied to the result.
Op.epilogue = setmetatable({}, { __name = "epilogue" })

--- Stands in `params` for a dtype that the caller may give, to which factors may be rounded.
Op.precision = setmetatable({}, { __name = "precision" })

local ON_TENSORS = "to pass it on to an op such as conv2d, write indexed { ... } for op { ... }"

local List = { __name = "list" }

--- Stands in `params` for a parameter that is an integer, or a list of them.
---@param default integer|table an integer, `required` or `optional`
---@return table
function Op.list(default)
  if math.type(default) ~= "integer" and default ~= Op.required and default ~= Op.optional then
    fail("list takes an integer, `required` or `optional`, not " .. Value.describe(default))
  end
  return setmetatable({ default = default }, List)
end

local common_fields = {
  doc = "string",
  params = "table",
  types = "table",
  signatures = "table",
  outputs = "table",
  quantized = "table", -- inputs' names; or a built-in's { operand = "name", planner = "name" }
  range = "table",
  examples = "table",
  ulp = "number or table",
  absolute = "number or table",
}

---@param x any
---@return boolean
function Op.is(x) return getmetatable(x) == Op.meta end

--- The keys of a table that are strings, in order.
---@param t table
---@return string[]
local function keys(t)
  local list = {}
  for key in pairs(t) do
    list[#list + 1] = type(key) == "string" and key or nil
  end
  table.sort(list)
  return list
end

--- A dtype, or nested lists of them, as a flat list in their usual order.
---@param x any
---@return Type[]? nil if x holds anything else
local function dtype_list(x)
  local members, list = {}, {}
  local function collect(item, depth)
    if types.is_type(item) then
      members[item] = true
    elseif type(item) ~= "table" or getmetatable(item) or #item == 0 or depth > 8 then
      return false
    else
      for _, inner in ipairs(item) do
        if not collect(inner, depth + 1) then return false end
      end
    end
    return true
  end
  if not collect(x, 0) then return nil end
  for _, t in ipairs(types.dtypes) do
    list[#list + 1] = members[t] and t or nil
  end
  return list
end

--- The op's function and its own list of dtypes, which come without keys.
---@param spec table
---@return function, Type[]
local function positional(spec)
  local definition, dtypes = nil, {}
  for _, item in ipairs(spec) do
    if type(item) == "function" and not definition then
      definition = item
    elseif dtype_list(item) then
      dtypes[#dtypes + 1] = item
    else
      fail(
        ("op { ... } holds %s where a dtype or its one function should be"):format(
          Value.describe(item)
        ),
        type(item) == "string" and 'write dtypes without quotes, and text as doc = "..."' or nil
      )
    end
  end
  local example = "write op { floats, function(x) return ... end }"
  if not definition then fail("the op has no function", example) end
  if #dtypes == 0 then fail("the op lists no dtypes", example) end
  return assert(definition), assert(dtype_list(dtypes))
end

---@param op Op
---@param name string
---@param default any
---@return Argument
local function argument(op, name, default)
  names.check("an operand or parameter", name)
  local found = { name = name, variable = 1, role = default == nil and "input" or "param" }
  local choices = dtype_list(default)
  if getmetatable(default) == List then
    found.kind, default, choices = "list", default.default, { types.named.i64 }
  elseif default == Op.epilogue or default == Op.precision then
    found.kind, default, choices = getmetatable(default).__name, Op.optional, { types.named.bool }
  elseif type(default) == "boolean" then
    found.kind, default, choices = "flag", default and 1 or 0, { types.named.bool }
  elseif choices then
    found.kind, found.role, default = "dtype", "dtype", op.kind == "map" and Op.required or nil
  elseif default ~= nil then
    found.kind = "number"
  end
  if choices then
    table.insert(op.variables, choices)
    found.variable = #op.variables
  end
  if op.kind == "map" and (found.kind == "list" or default == Op.optional) then
    fail(
      ("'%s' cannot be a list or optional, as an op's function computes with it"):format(name),
      ON_TENSORS
    )
  elseif type(default) == "number" then
    found.default = default
  elseif default == Op.required then
    found.is_required = true
  elseif default ~= nil and default ~= Op.optional then
    fail(
      ("the default of '%s' is %s"):format(name, Value.describe(default)),
      "give a number, true or false, `required`, or a list of dtypes for the result"
    )
  end
  if name == "size" and found.role == "param" and not found.is_required then
    fail("'size' cannot be the name of a parameter with a default: the options struct has one")
  end
  local list = found.role == "input" and op.inputs or op.params
  found.position = #list + 1
  list[found.position] = found.role == "input" and name or found
  return found
end

---@param op Op
---@param spec table
local function read_arguments(op, spec)
  local info, by_name = debug.getinfo(op.definition, "u"), {}
  if info.isvararg then fail("an op's function cannot take '...'", "name each operand") end
  for i = 1, info.nparams do
    local name = debug.getlocal(op.definition, i)
    if by_name[name] then fail(("the function has two arguments named '%s'"):format(name)) end
    op.arguments[i] = argument(op, name, (spec.params or {})[name])
    by_name[name] = op.arguments[i]
  end
  for _, field in ipairs { "params", "types", "range" } do
    if field ~= "range" and #(spec[field] or {}) > 0 then
      fail(
        field .. " must give a name to each entry",
        "as in params = { alpha = 1 }, types = { mask = bool }"
      )
    end
    for _, name in ipairs(keys(spec[field] or {})) do
      if not by_name[name] then
        fail(
          ("%s names '%s', which is not an argument of the function"):format(field, name),
          diagnostic.suggest(name, by_name) or "add it after the operands"
        )
      end
    end
  end
  for _, found in ipairs(op.arguments) do
    local given = (spec.types or {})[found.name]
    local choices, like = dtype_list(given), by_name[given]
    if choices then
      table.insert(op.variables, choices)
      found.variable = #op.variables
    elseif
      like
      and like.role == "input"
      and (found.role ~= "input" or like.position < found.position)
    then
      found.variable = like.variable
    elseif given ~= nil then
      fail(
        ("types gives '%s' neither dtypes nor the name of an earlier operand"):format(found.name)
      )
    end
  end
  if #op.inputs >= MAX_OPERANDS or #op.params > MAX_PARAMS then
    fail(
      ("an op has at most %d inputs and outputs, and %d parameters"):format(
        MAX_OPERANDS,
        MAX_PARAMS
      )
    )
  end
end

--- `signatures` lists the choices of dtypes one by one: for each input, and each dtype parameter.
---@param op Op
---@param signatures Type[][]
local function read_signatures(op, signatures)
  local listed = {}
  for _, found in ipairs(op.arguments) do
    if found.role == "input" and #listed > 0 then
      table.insert(op.variables, op.variables[1])
      found.variable = #op.variables
    end
    listed[#listed + 1] = found.role ~= "param" and found.variable or nil
  end
  op.choices = {}
  for i, signature in ipairs(signatures) do
    local choice = {}
    for variable, dtypes in ipairs(op.variables) do
      choice[variable] = dtypes[1]
    end
    for place, variable in ipairs(listed) do
      choice[variable] = type(signature) == "table" and #signature == #listed and signature[place]
      if not types.is_type(choice[variable]) then
        fail(
          ("signature %d must be a list of %d dtypes"):format(i, #listed),
          "give one for each input, and for each parameter that is a dtype"
        )
      end
    end
    op.choices[i] = choice
  end
  if #op.choices == 0 then fail("signatures is empty") end
end

---@param op Op
---@param spec table
local function read_bounds(op, spec)
  for _, field in ipairs { "ulp", "absolute" } do
    op[field] = spec[field]
    for name, bound in pairs(type(op[field]) == "table" and op[field] or { f32 = op[field] }) do
      if not types.named[name] or type(bound) ~= "number" or bound ~= bound or bound < 0 then
        fail(
          field .. " must be a number from 0 up, or a table of them by dtype",
          "as in ulp = { f32 = 2, f64 = 1 }"
        )
      end
    end
  end
  for _, each in ipairs(spec.range and op.arguments or {}) do
    local range = spec.range[each.name] or each.role == "input" and #spec.range > 0 and spec.range
    if
      range
      and not (
        type(range) == "table"
        and math.type(range[1])
        and math.type(range[2])
        and range[1] <= range[2]
      )
    then
      fail(
        "a range must be { lowest, highest }",
        "as in range = { 0, 1 }, or range = { x = { 0, 1 } }"
      )
    end
    op.range[each.name] = range or nil
  end
end

---@param op Op
---@param spec table
local function read_optional(op, spec)
  for _, field in ipairs { "optional", "keywords" } do
    for _, name in ipairs(spec[field] or {}) do
      for position = 2, #op.inputs do
        op.optional[name] = op.optional[name] or op.inputs[position] == name
      end
      if not op.optional[name] then
        fail(("%s names '%s', which is not an input after the first"):format(field, name))
      end
      op.keywords[name] = field == "keywords" or nil
    end
  end
  for position, name in ipairs(op.inputs) do
    local following = op.inputs[position + 1]
    if op.keywords[name] and following and not op.keywords[following] then
      fail(("keywords must be the last inputs, but '%s' follows '%s'"):format(following, name))
    elseif op.keywords[name] and name == "size" then
      fail("'size' cannot be the name of a keyword: the options struct has one")
    end
  end
end

--- Checks what the declarations of every kind of op have in common.
---@param kind string
---@param own_fields table<string, string> the Lua types of the further fields that the kind has
---@param spec table
---@return Op
function Op.declare(kind, own_fields, spec)
  local fields = {}
  for _, some in ipairs { common_fields, own_fields } do
    for key, expected in pairs(some) do
      fields[key] = expected
    end
  end
  if type(spec) ~= "table" or getmetatable(spec) then
    fail("op takes a table", "write op { floats, function(x) return ... end }")
  end
  for _, key in ipairs(keys(spec)) do
    if not fields[key] then
      fail(
        ("op has no field '%s'"):format(key),
        (key == "optional" or key == "keywords") and kind == "map" and ON_TENSORS
          or diagnostic.suggest(key, fields)
          or ("its fields are " .. table.concat(keys(fields), ", "))
      )
    elseif not fields[key]:find(type(spec[key])) then
      fail(("%s must be a %s, not %s"):format(key, fields[key], Value.describe(spec[key])))
    end
  end
  if spec.doc and (spec.doc:find("[%z\1-\8\11-\31\127]") or not utf8.len(spec.doc)) then
    fail("the doc string holds a control character, or bytes that are not UTF-8")
  end
  if
    spec.quantized
    and not (spec.quantized[1] and kind == "indexed" or diagnostic.here().source.is_builtin)
  then
    fail(
      "quantized lists inputs of an indexed op",
      'as in indexed { f32, quantized = { "weight" }, ... }'
    )
  end
  local definition, dtypes = positional(spec)
  local op = {
    kind = kind,
    spec = spec,
    optional = {},
    keywords = {},
    quantized = {},
    doc = (spec.doc or ""):gsub("%s+", " "):match("^ ?(.-) ?$"),
    place = diagnostic.here(),
    definition = definition,
    tuned = { f32 = spec.f32, f64 = spec.f64 },
    operator = spec.operator,
    outputs = spec.outputs,
    variables = { dtypes },
    arguments = {},
    inputs = {},
    params = {},
    range = {},
  }
  read_arguments(op, spec)
  if spec.signatures then read_signatures(op, spec.signatures) end
  read_bounds(op, spec)
  read_optional(op, spec)
  for _, name in ipairs(spec.quantized or {}) do
    for _, input in ipairs(op.inputs) do
      op.quantized[input] = op.quantized[input] or input == name or nil
    end
    if not op.quantized[name] then
      fail(("quantized names '%s', which is not an input"):format(name))
    end
  end
  op.examples = examples(op, spec.examples)
  for _, name in ipairs(op.outputs or {}) do
    names.check("an output", name)
  end
  return setmetatable(op, Op.meta)
end

--- Every way to give each of an op's variables a dtype.
---@param op Op
---@return Type[][]
function Op.choices(op)
  if op.choices then return op.choices end
  local choices = { {} }
  for _, variable in ipairs(op.variables) do
    local longer = {}
    for _, choice in ipairs(choices) do
      for _, dtype in ipairs(variable) do
        longer[#longer + 1] = table.move(choice, 1, #choice, 1, { [#choice + 1] = dtype })
      end
    end
    choices = longer
    if #choices > MAX_SIGNATURES then
      fail(
        ("the op has more than %d combinations of dtypes, the limit"):format(MAX_SIGNATURES),
        'tie operands together, as in types = { b = "a" }',
        op.place
      )
    end
  end
  return choices
end

--- The declared bound on the error of a result, in ULPs and as an absolute error.
---@param op Op
---@param dtype Type
---@return number? ulp, number absolute
function Op.bound(op, dtype)
  local function pick(declared, t)
    return type(declared) ~= "table" and declared or (declared or {})[t.name]
  end
  local ulp, absolute =
    pick(op.ulp, dtype.compute), pick(op.absolute, dtype) or pick(op.absolute, dtype.compute)
  if ulp and not dtype.is_float then return 0, 0 end
  if type(op.ulp) == "table" and op.ulp[dtype.name] then
    ulp = op.ulp[dtype.name]
  elseif ulp and ulp > 0.5 and dtype.is_storage then
    ulp = math.max(1, 0.5 + ulp * 2.0 ^ (dtype.mantissa_bits - dtype.compute.mantissa_bits))
  end
  return ulp, absolute or 0
end

return Op
