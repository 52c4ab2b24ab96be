-- An op's `examples`: the shapes and parameters of valid calls, for `wick check` and `wick bench`.
local Value = require "language.value"
local diagnostic = require "language.diagnostic"

local fail = diagnostic.fail

local HINT = "write examples = { { x = { 4, 256 }, weight = { 256 }, stride = 2 } }"

---@param name string
---@param list any
---@param separator string
---@return string
local function integers(name, list, separator)
  local is_list = type(list) == "table" and not getmetatable(list)
  for _, entry in pairs(is_list and list or {}) do
    is_list = is_list and math.type(entry) == "integer"
  end
  if not is_list then
    fail(
      ("an example gives '%s' %s, not a list of integers"):format(name, Value.describe(list)),
      HINT
    )
  end
  return table.concat(list, separator)
end

--- An example as the words of a phrase after the op, with $ for each input's dtype.
---@param op Op
---@param example any
---@return string
local function words_of(op, example)
  if type(example) ~= "table" or #example > 0 then fail("an example is a table of names", HINT) end
  local words, known, params = {}, { axis = true, keepdims = true }, {}
  for i, name in ipairs(op.inputs) do
    if example[name] == nil and not op.optional[name] then
      fail(("an example gives no shape for '%s'"):format(name), HINT)
    end
    words[i], known[name] =
      example[name] and "$:" .. integers(name, example[name], "x") or "none", false
  end
  for _, param in ipairs(op.params) do
    known[param.name] = true
  end
  for name, value in pairs(example) do
    if known[name] == nil then
      fail(
        ("an example names '%s', which is not an argument"):format(name),
        diagnostic.suggest(name, known)
      )
    elseif known[name] then
      local is_plain = type(value) == "number" or type(value) == "boolean"
      params[#params + 1] = name
        .. "="
        .. (is_plain and tostring(value) or integers(name, value, ","))
    end
  end
  table.sort(params)
  return table.concat(table.move(params, 1, #params, #words + 1, words), " ")
end

---@param op Op
---@param examples table?
---@return string[]
return function(op, examples)
  local list = {}
  if examples and #examples == 0 then fail("examples must be a list of calls", HINT) end
  for i, example in ipairs(examples or {}) do
    list[i] = words_of(op, example)
  end
  return list
end
