-- What the generator says about indexed ops that are written wrongly.
local harness = require "harness"

-- An op whose element is line 4, after a line 3 of shape rule.
local function template(element, rule)
  return table.concat({
    "f = indexed { f32,",
    '  function(x) local batch, n = axes(x, "... n")',
    "    " .. (rule or ""),
    ("    return { batch, n }, function(b, i) local y = %s return y end"):format(element),
    "  end }\n",
  }, "\n")
end

-- What is wrong, the template, the line to blame, and a piece of the message.
local cases = {
  { "too few indices", template "x(i)", 4, "x is [..., n], but was given 1 indices" },
  { "a number for a group", template "x(0, i)", 4, "needs a group's index" },
  { "a group for an axis", template "x(b, b)", 4, "needs an integer" },
  { "a float index", template "x(b, x(b, i))", 4, "cast(x, i64)" },
  { "a field of an operand", template "x.size", 4, "no field 'size'" },
  { "a second pattern", template("x(b, i)", 'axes(x, "a b")'), 3, "already been named" },
  { "two groups", template("x(b, i)", 'axes(x, "... a ...")'), 3, "at most one '...'" },
  { "a missing {}", template("x(b, i)", 'check(gt(n, 0), "empty", n)'), 3, "a {} for each" },
  { "a check on an index", template 'check(gt(i, 0), "first")', 4, "depends on an index" },
  { "a window that varies", template "sum_over({ i }, function() return 1 end)", 4, "depends on" },
  { "a fold of a row", template "sum(x(b, i))", 4, "sum_over(" },
  { "a row op", template "softmax(x(b, i))", 4, "has no rows" },
  { "a column", template "x(b, column())", 4, "has no rows" },
  { "a quotient as a value", template "cast(i / n, f32)", 4, "a // b" },
  { "a quotient in a sum", template "padded(x, 0)(b, i / 2 + 1)", 4, "may not be whole" },
  { "a quotient of elements", template "cast(x(b, i), i64) / 2", 4, "may not be whole" },
  { "no function to fold with", template "fold_over({ n }, 0, 1, exp)", 4, "to combine with" },
  {
    "a tap outside its window",
    template("sum_over({ n }, function(k) tap = k return x(b, k) end) + x(b, tap)", "local tap"),
    4,
    "is used outside it",
  },
  {
    "an operand of another dtype's trace",
    'local first f = indexed { f32, f64, function(x) first = first or x axes(x, "n")\n'
      .. 'return { axes(first, "n") }, function(i) return x(i) end end }',
    2,
    "left over",
  },
  {
    "overwriting another row",
    'f = indexed { f32, in_place = "x", function(x) local m, n = axes(x, "m n")\n'
      .. "return { m, n }, function(i, j) return x(j, i) end end }",
    1,
    "in_place names 'x'",
  },
  {
    "an unused input",
    "f = indexed { f32, function(x) return {}, function() return 1 end end }",
    1,
    "never names the axes",
  },
  {
    "a word outside its form",
    "f = op { f32, function(x) local y = given(x) return y end }",
    1,
    "only for",
  },
}

describe("an indexed op", function()
  for _, case in ipairs(cases) do
    it("is refused for " .. case[1], function()
      local folder = harness.folder(finally, { ["ops.lua"] = case[2] })
      local output, status =
        harness.run("cd %s && " .. harness.generator .. " emit --targets avx2 ops.lua", folder)
      assert.are.equal(1, status)
      assert(harness.holds(output, ("ops.lua:%d:"):format(case[3])))
      assert(harness.holds(output, case[4]))
    end)
  end
end)
