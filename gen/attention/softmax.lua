-- `softmax_over`: a fold whose terms are a score and a value. It is kept whole, so that it can run
-- on tiles, and is spelt out as plain folds only for `wick check`, or if it suits none.
local Form = require "indexed.form"
local P = require "ir.primitives"
local Value = require "language.value"
local bounds = require "attention.bounds"
local diagnostic = require "language.diagnostic"
local shapes = require "indexed.shapes"
local types = require "ir.types"

local fail, i64, WHO = diagnostic.fail, types.named.i64, "softmax_over"

--- What a fold named "softmax" is made of. Its step only holds these together.
---@class Softmax
---@field key Loop
---@field score Node
---@field sink Node a further score, whose value is 0
---@field length Node how many of the keys there are to see, which data may say
---@field value Node? nil if the fold gives the log of the sum of the weights, and not the mean

---@class Form
---@field has_softmax boolean? that is spelt out

local softmax, words = {}, {}
softmax.words = words

--- The ops that tiles apply to scores, which a built-in template declares.
---@type table<string, Op>
softmax.formulas = {}

---@param formulas table<string, Op>
function words.softmax_formulas(formulas)
  if not diagnostic.here().source.is_builtin then fail("softmax_formulas is for Wick's own use") end
  softmax.formulas = formulas
end

---@param fold WindowFold?
---@return Softmax?
function softmax.of(fold)
  if not (fold and fold.name == "softmax") then return nil end
  local score, sink, length, value = table.unpack(fold.step.args)
  return { key = fold.window[1], score = score, sink = sink, length = length, value = value }
end

--- Adds such a fold to a form, and gives its result.
---@param form Form
---@param own Softmax
---@param place Place?
---@return Node
function softmax.add(form, own, place)
  local t, window = own.score.type, form:window_of({ own.key }, ~own.key.rate)
  local step = form.graph:node("softmax", t, { own.score, own.sink, own.length, own.value })
  local fold =
    { name = "softmax", key = "softmax", window = window, term = own.score, place = place }
  return form:add_fold(fold, function() return P.constant(form.graph, t, 0), step end).total
end

--- The log-sum-exp of the same scores.
---@param form Form
---@param own Softmax
---@return Node
function softmax.lse(form, own)
  local lse = { key = own.key, score = own.score, sink = own.sink, length = own.length }
  return softmax.add(form, lse)
end

--- The first such fold that some nodes need, and that needs no other.
---@param form Form
---@param roots Node[]
---@return WindowFold?
function softmax.first(form, roots)
  for _, node in ipairs(form:reach(roots, true)) do
    if softmax.of(form.fold_of[node]) then return form.fold_of[node] end
  end
  return nil
end

--- A fold's result, by plain folds.
---@param form Form
---@param fold WindowFold
---@param is_definition boolean? a length out of range is then seen, by a node that only that has
---@return Node
function softmax.spell_out(form, fold, is_definition)
  local own, t = assert(softmax.of(fold)), fold.total.type
  local score = own.score
  form.has_softmax = true
  if own.length ~= own.key.extent then
    local length = is_definition and form.graph:node("count", i64, { own.length, own.key.extent })
    score = P.select(P.lt(own.key.index, length or own.length), score, -math.huge)
  end
  local least = { name = "min", key = "min", window = fold.window, term = -score }
  least = form:add_fold(
    least,
    function(carry) return P.constant(form.graph, t, math.huge), P.min(-score, carry) end
  )
  local highest = P.max(-least.total, own.sink)
  local peak, is_blind = P.max(highest, t.lowest), P.eq(highest, -math.huge)
  local function weigh(x)
    local exp = P.libm("exp", x - peak)
    exp = P.call("exp", exp, exp)
    exp.callee = softmax.formulas.weigh -- which may flush a subnormal weight
    return exp
  end
  local total = form:sum(fold.window, weigh(score)) + weigh(own.sink)
  if not own.value then return P.select(is_blind, -math.huge, peak + P.libm("log", total)) end
  local marked = P.select(P.eq(score, -math.huge), -1, weigh(score)) -- one factor, for the tiles
  local sum = form:sum(fold.window, P.select(P.eq(marked, -1), 0, marked * own.value))
  return P.select(is_blind, 0, sum / total)
end

---@param options any
---@return table
local function read_options(options)
  local hint = "as in { sink = sinks(h), length = lengths(b) }"
  if options ~= nil and (type(options) ~= "table" or getmetatable(options)) then
    fail(("%s takes a table after its function, not %s"):format(WHO, Value.describe(options)), hint)
  end
  for name in pairs(options or {}) do
    if name ~= "sink" and name ~= "length" then
      fail(("%s has no option '%s'"):format(WHO, name), hint)
    end
  end
  return options or {}
end

--- Reads what the function of the key's index returns. A number takes the other's dtype.
---@param ... any
---@return Traced score, Traced value
local function read_terms(...)
  local score, value = ...
  if select("#", ...) ~= 2 then
    local hint = select("#", ...) > 2 and "put parentheses around a call that gives several" or nil
    fail(("the function of %s returns a score and a value"):format(WHO), hint)
  end
  local function read(x, other)
    local follows = not Value.has_dtype(x) and Value.has_dtype(other) and other.dtype.is_float
    return follows and Value.coerce(WHO, x, other.dtype) or Value.result(WHO, x)
  end
  score, value = read(score, value), read(value, score)
  if not (score.node.type.is_float and value.node.type == score.node.type) then
    fail(
      ("%s has a score of %s and a value of %s"):format(WHO, score.dtype, value.dtype),
      "both must be floats, and either both f64 or neither"
    )
  end
  return score, value
end

---@param extents any
---@param element any
---@param options any
---@return Traced mean, Traced lse
function words.softmax_over(extents, element, options)
  local form, open = shapes.form(WHO), Value.current.open_windows
  if type(element) ~= "function" then fail(WHO .. " needs a function of the key's index") end
  local slots = shapes.slots("the window of " .. WHO, extents)
  if #slots ~= 1 or slots[1].group then
    fail(WHO .. " runs over one size", "for keys on a grid, write j // width and j % width")
  end
  local key = form:window_of(slots, open)[1]
  Value.current.open_windows = open | key.rate
  local score, value = read_terms(element(Value.new(key.index, i64)))
  Value.current.open_windows, options = open, read_options(options)
  local t = score.node.type
  local sink = options.sink or -math.huge ---@type any
  sink = Value.is(sink) and sink.node.type == t and sink or Value.coerce("sink", sink, t)
  local length = options.length and shapes.integer("length", options.length) or key.extent
  local own = { key = key, score = bounds.lift(score.node), sink = sink.node, length = length }
  local lse = softmax.add(form, own, diagnostic.place_of(element))
  own.value = value.node
  local mean = softmax.add(form, own, diagnostic.place_of(element))
  if (mean.rate | sink.node.rate | length.rate) & Form.WINDOW & ~open ~= 0 then
    require("indexed.elements").refuse_escape()
  end
  return Value.new(mean, value.dtype), Value.new(lse, t)
end

return softmax
