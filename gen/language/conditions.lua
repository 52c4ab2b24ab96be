-- Refuses Lua's own tests, comparisons and table keys on values that are known only at run time.
--
-- To Lua such a value is true. That is right if the test only asks whether there is a value, as in
-- `total and total + x or x`, and the sign of that is that the same test also meets nil. So a test
-- of a number is a doubt until the module has been traced.
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail, run_time = diagnostic.fail, Value.run_time

---@class Doubt
---@field is_cleared fun(): boolean?
---@field refuse fun()

local conditions = {}

--- The arguments that a call may leave out. A template gets something for them all the same.
---@type table<any, boolean>
conditions.optional = setmetatable({}, { __mode = "k" })

---@type Doubt[]
local doubts = {}

local unrolled = "Lua's loops are unrolled: give a fixed count, and choose with where(cond, a, b)"
local hints = {
  ["if"] = "choose with where(cond, a, b)",
  ["elseif"] = "choose with where(cond, a, b)",
  ["while"] = unrolled,
  ["until"] = unrolled,
  ["and"] = "write c & d for both, or where(c, a, b) for 'c and a or b'",
  ["or"] = "write c | d for either, or choose with where(cond, a, b)",
  ["not"] = "write ~c, or logical_not(x)",
  ["=="] = "write eq(a, b), and choose with where(cond, a, b)",
  ["~="] = "write ne(a, b), and choose with where(cond, a, b)",
}

---@param x any
---@return boolean
local function is_condition(x) return Value.is(x) and x.dtype == types.named.bool end

--- Whether comparing a run-time value with x asks what the value is, rather than what kind it is.
---@param x any
---@return any
local function is_comparable(x)
  return type(x) == "number" or type(x) == "boolean" or types.is_type(x) or run_time(x)
end

--- What `language.instrument` has a file call. Each takes a position in the file.
---@param source Source
---@return table<string, function>
function conditions.guards(source)
  local guards, met_nothing, met_true, is_doubted = {}, {}, {}, {}

  local function place(position)
    return { source = source, line = select(2, source.text:sub(1, position):gsub("\n", "")) + 1 }
  end

  local function refuse(position, x)
    local word = source.text:match("^%a+", position) or source.text:sub(position, position + 1)
    local message = ("Lua's '%s' needs an answer now, but %s has none until run time"):format(
      word,
      run_time(x)
    )
    local hint = conditions.optional[x] and "given(x) says whether a call has an optional argument"
      or getmetatable(x).run_time_hint
      or hints[word] .. (word:find("%a") and "; to ask if there is a value, write x ~= nil" or "")
    fail(message, hint, place(position))
  end

  local function doubt(position, x)
    if is_doubted[position] then return end
    is_doubted[position], doubts[#doubts + 1] = true, {
      is_cleared = function() return met_nothing[position] and not met_true[position] end,
      refuse = function() refuse(position, x) end,
    }
  end

  function guards.test_before_use(position, x)
    if not x then
      met_nothing[position] = true
    elseif x == true then
      met_true[position] = true
    elseif run_time(x) and not Value.is_symbol(x) then
      doubt(position, x)
    end
    return x
  end

  -- Meeting nil does not excuse a condition, as in `any = any or gt(x, 0)`.
  function guards.test(position, x)
    if is_condition(x) then refuse(position, x) end
    return guards.test_before_use(position, x)
  end

  local function compare(position, a, b)
    if a == nil and b == nil then met_nothing[position] = true end
    if b == nil and conditions.optional[a] then doubt(position, a) end
    if run_time(a) and is_comparable(b) and not (Value.is_symbol(a) and Value.is_symbol(b)) then
      refuse(position, a)
    end
  end

  function guards.equal(position, a, b)
    if a == nil or type(a) == "table" then compare(position, a, b) end
    if type(b) == "table" then compare(position, b, a) end
    return a == b
  end

  function guards.unequal(position, a, b) return not guards.equal(position, a, b) end

  function guards.key(position, x)
    if type(x) == "table" and run_time(x) and not Value.is_symbol(x) then
      fail(
        ("a Lua table needs its key now, but %s has none until run time"):format(run_time(x)),
        getmetatable(x).run_time_hint
          or "choose with where(eq(k, 0), a, b); or in an indexed op, read an operand as x(k)",
        place(position)
      )
    end
    return x
  end

  for spelling, is_unsigned in pairs { unsigned = true, negative = false } do
    guards[spelling] = function(_, number)
      Value.is_unsigned[number] = is_unsigned
      return number
    end
  end

  return guards
end

--- The first doubt, of so many, that nothing has cleared.
---@param count integer
---@return Doubt?
local function first_doubt(count)
  for i = 1, count do
    if not doubts[i].is_cleared() then return doubts[i] end
  end
end

--- Traces a module, and refuses a test that is then still in doubt. That comes before any other
--- error, of which it is the likely cause.
---@param trace fun()
---@param trace_rest fun() traces the ops that were not asked for, which may clear a doubt
function conditions.settle(trace, trace_rest)
  local _ <close> = setmetatable({}, {
    __close = function()
      local count = #doubts
      if first_doubt(count) then trace_rest() end
      local left = first_doubt(count)
      if left then left.refuse() end
    end,
  })
  trace()
end

--- Lua's `assert`.
---@param holds any
---@param ... any
---@return any ...
function conditions.assert(holds, ...)
  if is_condition(holds) then
    fail(
      "assert needs an answer now, but a traced value has none until run time",
      "an indexed op can check(cond, message) its sizes and parameters; else use where(cond, a, b)"
    )
  end
  return assert(holds, ...)
end

--- Lua's `table.sort`.
---@param list table
---@param precedes function?
function conditions.sort(list, precedes)
  table.sort(list, precedes and function(a, b)
    local answer = precedes(a, b)
    if run_time(answer) then
      fail(
        "table.sort needs an answer now, but a traced value has none until run time",
        "order traced values with minimum(a, b) and maximum(a, b)"
      )
    end
    return answer
  end)
end

return conditions
