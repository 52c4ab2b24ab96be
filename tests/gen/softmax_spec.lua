-- Which conditions of a softmax's score become bounds, and what a template that misuses it is told.
local bounds = require "attention.bounds"
local build = require "module.build"
local harness = require "harness"

local TEMPLATE = [[
f = indexed { f32, function(q, k, v)
  local queries, dim = axes(q, "queries dim")
  local keys, width = axes(v, "keys width")
  axes(k, "keys dim")
  local function s(i, j) return sum_over({ dim }, function(c) return q(i, c) * k(j, c) end) end
  return { queries, width }, function(i, d)
    local function term(j) return s(i, j), v(j, d) end
    local function over(f, options) return (softmax_over({ keys }, f, options)) end
    return (%s)
  end
end }
]]

local function file_of(text) return harness.folder(finally, { ["f.lua"] = text }) .. "/f.lua" end

local function assert_refused(text, message)
  local output, status = harness.run(harness.generator .. " emit %s", file_of(text))
  assert.equal(1, status, output)
  assert(harness.holds(output, message))
end

-- What is known of a score's softmax on tiles.
local function attention_of(score)
  local element = ("over(function(j) local s = s(i, j) return %s, v(j, d) end)"):format(score)
  local module = build.load(harness.home, { file_of(TEMPLATE:format(element)) })
  return build.trace(harness.home, module, {}).kernels[module.ops[#module.ops]][1].attention
end

local QUERIES, KEYS = 9, 12

local rules = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  neg = function(a) return -a end,
  floor_div = function(a, b) return a // b end,
  min = math.min,
  max = math.max,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  ["not"] = function(a) return not a end,
  select = function(mask, a, b) return mask and a or b end,
}

local function evaluate(own, node, i)
  if node.op == "constant" then return node.attr end
  if node == own.query.index then return i end
  if node == own.key.extent then return KEYS end
  local args = {}
  for n, arg in ipairs(node.args) do
    args[n] = evaluate(own, bounds.bare(arg), i)
  end
  return assert(rules[node.op], node.op)(table.unpack(args))
end

local function assert_bounds(own, sees)
  for i = 0, QUERIES - 1 do
    local first, last = evaluate(own, own.first, i), evaluate(own, own.last, i)
    for j = 0, KEYS - 1 do
      assert.equal(sees(i, j), first <= j and j < last, ("query %d, key %d"):format(i, j))
    end
  end
end

local function causal(i, j) return j <= i end

describe("a softmax's bounds", function()
  for condition, sees in pairs {
    ["le(j, i)"] = causal,
    ["~lt(i, j)"] = causal,
    ["gt(j, i)"] = function(i, j) return j > i end,
    ["ge(i - j, 0) & lt(i - j, 3)"] = function(i, j) return i - j >= 0 and i - j < 3 end,
    ["le(abs(i - j), 2)"] = function(i, j) return math.abs(i - j) <= 2 end,
    ["~(lt(j, i - 2) | gt(-i, 1 - j))"] = function(i, j) return j >= i - 2 and j <= i + 1 end,
    ["le(j, i) | lt(j, 4)"] = function(i, j) return j <= i or j < 4 end,
    ["ge(j, i) | gt(j, 5)"] = function(i, j) return j >= i or j > 5 end,
    ["lt(i, 3) | le(j, i)"] = function(i, j) return i < 3 or j <= i end,
    ["lt(i, 3) & le(j, 2 * i)"] = function(i, j) return i < 3 and j <= 2 * i end,
    ["ge(j, i // 4 * 4)"] = function(i, j) return j >= i // 4 * 4 end,
    ["le(j - i, 0x7fffffffffffffff)"] = function() return true end,
  } do
    it("are all of " .. condition, function()
      local own = attention_of(("where(%s, s, -inf)"):format(condition))
      assert_bounds(own, sees)
      assert.equal(own.sum, own.score)
    end)
  end

  for _, score in ipairs {
    "where(gt(j, i), -inf, s)",
    "s + where(le(j, i), 0, -inf)",
    "where(le(j, i), s, -inf) - k(j, 0) + q(i, 0)",
  } do
    it("are found in " .. score, function() assert_bounds(attention_of(score), causal) end)
  end

  for _, condition in ipairs { "lt(j, 2) | gt(j, 5)", "gt(abs(i - j), 2)", "le(2 * j, 7)" } do
    it("leave to a test " .. condition, function()
      local own = attention_of(("where(le(j, i) & (%s), s, -inf)"):format(condition))
      assert_bounds(own, causal)
      assert.truthy(own.variants[1].test)
    end)
  end

  for _, score in ipairs { "where(le(j, i), s, -1e9)", "k(j, 0) - where(le(j, i), s, -inf)" } do
    it("hide nothing in " .. score, function()
      assert_bounds(attention_of(score), function() return true end)
    end)
  end
end)

describe("a template is refused for", function()
  for element, message in pairs {
    ["softmax_over(keys, term)"] = "must be a list of sizes, not a traced i64",
    ["softmax_over({ keys })"] = "needs a function of the key's index",
    ["softmax_over({ keys, dim }, term)"] = "runs over one size",
    ["softmax_over({ i + 1 }, term)"] = "must be made of sizes and parameters",
    ["over(function(j) return s(i, j) end)"] = "returns a score and a value",
    ["over(function(j) return 0, term(j) end)"] = "put parentheses around a call",
    ["over(function(j) return s(i, j), j end)"] = "has a score of f32 and a value of i64",
    ["over(function(j) return s(i, j), cast(j, f64) end)"] = "either both f64 or neither",
    ["over(term, 3)"] = "takes a table after its function, not a Lua number",
    ["over(term, { sinks = 0 })"] = "has no option 'sinks'",
    ["over(term, { sink = i })"] = "sink: the dtypes f32 and i64 do not match",
    ["over(term, { length = q(i, 0) })"] = "length needs an integer",
    ["over(function(j) return k(j, 0), 1 end, { length = i })"] = "cannot have a length",
    ["over(function(j) d = j return term(j) end) + v(d, 0)"] = "is used outside it",
    ["stretched(q(i, d))"] = "stretched needs an operand, but was given a traced f32",
    ["linear(stretched(q), k)(i, d)"] = "cannot be padded, cropped or stretched",
    ["tensor({ dim }, function(c) return q(i, c) end)(d)"] = "not for use inside an element",
  } do
    it(element, function() assert_refused(TEMPLATE:format(element), message) end)
  end

  for result, message in pairs {
    ["tensor(n, x)"] = "the shape of a tensor must be a list of sizes",
    ["tensor({ n })"] = "tensor takes a shape, and a function of its indices",
  } do
    local text = "f = indexed { f32, function(x) local n = axes(x, 'n') return %s end }"
    it(result, function() assert_refused(text:format(result), message) end)
  end
end)
