-- The words that make an op work on rows: fold, scan, column and row_length.
local P = require "ir.primitives"
local Value = require "language.value"
local diagnostic = require "language.diagnostic"
local rows = require "ir.rows"
local types = require "ir.types"

local fail, current, named = diagnostic.fail, Value.current, types.named

local words = {}

--- The graph being traced, which from now on belongs to an op on rows.
---@param who string
---@return Graph
local function row_graph(who)
  Value.common_dtype(who, {}, 0)
  if current.form then
    fail(
      "an indexed op has no rows for " .. who .. ", or for ops such as sum and softmax",
      "fold a window instead, as in sum_over({ n }, function(k) return x(k) end)"
    )
  end
  current.has_rows = true
  return current.graph
end

---@param x any
---@return any[]
local function tuple(x) return type(x) == "table" and not getmetatable(x) and x or { x } end

--- Traces a function of two tuples, which it is given one after the other.
---@param who string
---@param combine any
---@param fold Fold
---@param dtypes Type[]
---@return Node[]
local function trace_combine(who, combine, fold, dtypes)
  Value.check_combine(who, combine)
  local args = {}
  for i, dtype in ipairs(dtypes) do
    args[i], args[#dtypes + i] = Value.new(fold.left[i], dtype), Value.new(fold.right[i], dtype)
  end
  local results = { combine(table.unpack(args)) }
  if #results ~= #dtypes then
    fail(("%s carries %d values, but its function returns %d"):format(who, #dtypes, #results))
  end
  for i, dtype in ipairs(dtypes) do
    results[i] = Value.coerce(who, results[i], dtype).node
    if results[i].rate & ~(rows.CARRY | 1) ~= 0 then
      fail(
        ("%s's function uses a value of the row, and not just its arguments"):format(who),
        "it may use only those and the op's parameters; work the rest into what is folded"
      )
    elseif who == "scan" and results[i].rate & rows.CARRY == 0 then
      fail("scan's function gives a result that is made of none of its arguments")
    end
  end
  return results
end

---@param who "fold"|"scan"
---@return fun(terms: any, identities: any, combine: any, step: any): ...: Traced
local function folder(who)
  return function(terms, identities, combine, step)
    local graph, dtypes = row_graph(who), {}
    local fold = { terms = {}, identities = {}, left = {}, right = {} }
    terms, identities = tuple(terms), tuple(identities)
    if #terms == 0 or #terms ~= #identities then
      fail(
        ("%s was given %d values and %d identities"):format(who, #terms, #identities),
        ("write %s(x, 0, add), or %s({ a, b }, { 0, 1 }, function(a1, b1, a2, b2) ... end)"):format(
          who,
          who
        )
      )
    end
    for i, term in ipairs(terms) do
      local dtype = Value.common_dtype(who, { term }, 1)
      dtypes[i], fold.terms[i] = dtype, Value.coerce(who, term, dtype).node
      fold.identities[i] = Value.coerce(who, identities[i], dtype).node
      if dtype == named.bool then
        fail(who .. " cannot carry a bool", "use any(x) or all(x), or cast(x, u8) first")
      elseif fold.identities[i].op ~= "constant" then
        fail(who .. "'s identity must be a plain number")
      elseif fold.terms[i].rate & rows.CARRY ~= 0 then
        fail(("%s cannot take a value from inside a fold's function"):format(who))
      end
      fold.left[i] = rows.carry(graph, dtype.compute, "left", i)
      fold.right[i] = rows.carry(graph, dtype.compute, "right", i)
    end
    fold.combined = trace_combine(who, combine, fold, dtypes)
    fold.stepped = step and trace_combine(who, step, fold, dtypes) or fold.combined
    local members, results = rows.fold(who == "fold" and "row_fold" or "row_scan", fold), {}
    for i, dtype in ipairs(dtypes) do
      results[i] = Value.new(members[i], dtype)
    end
    return table.unpack(results)
  end
end

words.fold, words.scan = folder("fold"), folder("scan")

---@return Traced
function words.column()
  local t = current.column_type or named.i64
  return Value.new(rows.column(row_graph("column"), t), t)
end

---@param dtype Type?
---@return Traced
function words.row_length(dtype)
  local graph = row_graph("row_length")
  dtype = dtype or named.i64
  if not types.is_type(dtype) then
    fail("row_length takes a dtype, such as f32, but was given " .. Value.describe(dtype))
  end
  local length = rows.length(graph, dtype.is_float and dtype.compute or named.i64)
  return Value.new(P.convert(length, dtype.compute), dtype)
end

return words
