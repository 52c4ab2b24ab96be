local harness = require "harness"

local function emit(files)
  local folder = harness.folder(finally, files)
  return harness.run(
    "cd %s && timeout 60 " .. harness.generator .. " emit --targets avx2 ops.lua",
    folder
  )
end

-- An op whose body is line 3.
local function body(text, declaration)
  return ("f = op { %s,\n  function(x, y)\n    %s\n  end }\n"):format(declaration or "floats", text)
end

-- What is wrong, the template, the line to blame, and pieces of the message.
local cases = {
  { "a syntax error", body "return x + + y", 3, "unexpected symbol" },
  { "C's inequality", body "return x != y", 3, "near '!'", "ne(a, b)" },
  { "a misspelt op", body "return sigmod(x) + y", 3, "unknown name 'sigmod'", "'sigmoid'?" },
  { "a misspelt local", body "local total = x + y return totl", 3, "'total'?" },
  { "a misspelt dtype list", body("return x + y", "flaots"), 1, "'floats'?" },
  {
    "a misspelt field",
    body("return x + y", "floats, param = {}"),
    1,
    "no field 'param'",
    "'params'?",
  },
  { "a misspelt parameter", body("return x + y", "floats, params = { z = 1 }"), 1, "names 'z'" },
  { "a misspelt primitive", body "return primitive.sqtr(x + y)", 3, "'sqrt'?" },
  { "< on a traced value", body "if x < 0 then return y end return x", 3, "lt(a, b)" },
  { ">= between traced values", body "return where(x >= y, x, y)", 3, "lt(a, b)" },
  { "a Lua boolean", body "return where(true, x, y)", 3, "Lua boolean", "constant(1, bool)" },
  { "an unused operand", body "return -x", 2, "never uses its operand 'y'" },
  {
    "too many arguments",
    body "return exp(x, y)",
    3,
    "exp takes 1 argument, but was given 2",
    "exp(x)",
  },
  { "too few arguments", body "local z = x + y\n return clamp(z)", 4, "clamp(x, lo, hi)" },
  {
    "a wrong call after the user's own",
    "g = op { floats, function(x) return x end }\n" .. body "return clamp(g(x), y)",
    4,
    "clamp takes 3",
  },
  { "mixed dtypes", body("return x + y", "f32, types = { y = f16 }"), 3, "f32 and f16", "cast(" },
  { "a float function on integers", body("return exp(x) + y", "i32"), 3, "exp does not take i32" },
  { "/ on integers", body("return x / y", "integers"), 3, "div does not take u8", "//" },
  { "a fraction as an integer", body("return x * 0.5 + y", "i32"), 3, "0.5 does not fit i32" },
  { "a negative bound of a u64", body("return clamp(x, -5, y)", "u64"), 3, "-5 does not fit u64" },
  { "a u64 below 0", body("return where(lt(x, 2 - 3), x, y)", "u64"), 3, "-1 does not fit u64" },
  {
    "a negative u64 beside one with the same bits",
    body("return maximum(x & 0xffffffffffffffff, -1) + y", "u64"),
    3,
    "constant(0x..., u64)",
  },
  { "a negative default", body("return x + y", "u64, params = { y = -1 }"), 1, "does not fit u64" },
  { "a number cast out of range", body "return x + y, cast(-1, u32)", 3, "-1 does not fit u32" },
  { "a result out of range", body("return where(gt(x, y), 300, 0)", "u8"), 3, "300 does not fit" },
  { "an extreme of no dtype", body("return x + y, cast(highest * 0.5, f32)", "u8"), 3, "0.5" },
  { "no function to fold with", body "return fold(x + y, 0, 1)", 3, "needs a function" },
  {
    "a fold of a fold's own argument",
    body "return fold(x + y, 0, function(a, b) return sum(a) + b end)",
    3,
    "from inside a fold's function",
  },
  { "a constant scan", body "return scan(x + y, 0, function() return 1 end)", 3, "none of its" },
  {
    "a tuned body of another shape",
    "f = op { f32, function(x) return x end,\n f32 = function(x) return sum(x) end }",
    2,
    "only one gives a result for each element",
  },
  {
    "a map whose derivative has rows",
    "local g = op { f32, function(x) return -x end, derivative = function(d) return sum(d) end }\n"
      .. "f = backward(g)",
    2,
    "cannot work on rows",
  },
  {
    "the gradient of a scan whose five values feed one another",
    "local g = op { f32, function(x) return (scan({ x, x, x, x, x }, { 0, 0, 0, 0, 0 },\n"
      .. "  function(a, b, c, d, e, y) return b * y, c, d, e, a end)) end }\n"
      .. "f = backward(g)",
    2,
    "5 of a scan's values",
  },
  { "a float as a condition", body "return where(x, x, y)", 3, "bool and f16" },
  {
    "a default that doesn't fit",
    body("return x + y", "u8, params = { y = 300 }"),
    1,
    "does not fit u8",
  },
  { "a missing return", body "local z = x + y", 4, "returns nothing", "'return'" },
  {
    "a helper with no return",
    "local function h(x) local _ = x end\n" .. body "return h(x) + y",
    4,
    "nil",
  },
  { "a table of results", body "return { x, y }", 3, "return a, b" },
  { "Lua's math on a traced value", body "return math.exp(x) + y", 3, "exp(...)" },
  { "an index", body "return x[1] + y", 3, "one element at a time" },
  {
    "a name defined twice",
    body "return x + y" .. body "return x - y",
    5,
    "defined twice",
    "ops.lua:1",
  },
  { "a forgotten local", body "z = x + y return z", 3, "'local'" },
  { "recursion", "exp = op { floats, function(x) return exp(x) end }", 1, "builtin.exp" },
  { "no dtypes", "f = op { function(x) return x end }", 1, "lists no dtypes" },
  { "no function", "f = op { floats }", 1, "has no function" },
  {
    "a C keyword",
    "f = op { floats, function(double) return double end }",
    1,
    "'double'",
    "C or C++",
  },
  {
    "a name that injects C",
    "_ENV['f(void); int g'] = op { floats, function(x) return x end }",
    1,
    "valid in C",
  },
  {
    "an output that injects C",
    body("return x + y", "floats, outputs = { 'a); b(' }"),
    1,
    "valid in C",
  },
  {
    "an output named as an input",
    body("return x + y", "floats, outputs = { 'x' }"),
    1,
    "names both",
  },
  {
    "a clash of C names",
    body "return x + y" .. "f_op = op { f32, function(x) return x end }",
    5,
    "ops_f_op",
  },
  {
    "a control character in a doc",
    body("return x + y", [[floats, doc = "a\0b"]]),
    1,
    "control character",
  },
  { "a libm name that injects C", body "return libm('exp(1);', x) + y", 3, "libm has no function" },
  { "io", body "io.open('f', 'w') return x + y", 3, "unknown name 'io'", "cannot reach files" },
  { "os", "os.remove('ops.lua')", 1, "unknown name 'os'" },
  { "an endless loop in a file", "while true do end", 1, "50 million steps" },
  {
    "an endless loop in an op",
    body "while x ~= nil do local _ = 1 end return y",
    3,
    "50 million steps",
  },
  {
    "an enormous graph",
    body "for _ = 1, 1e9 do x = x * y + 1 end return x",
    3,
    "10000 operations",
  },
  { "a string that doubles", "local s = 'x' while true do s = s .. s end", 1, "1024 MB" },
  { "an endless recursion", "local function h() return 1 + h() end h()", 1, "stack overflow" },
  {
    "too many dtypes",
    body("return cast(x, f32) + cast(y, f32) + 0", "dtypes, types = { y = dtypes, x = dtypes }"),
    1,
    "256 combinations",
  },
  { "a missing file", "require 'absent'", 1, "cannot find 'absent'", "absent.lua" },
  { "a file that requires itself", "require 'ops'", 1, "requires itself" },
  { "the template's own error", "error('not today')", 1, "not today" },
}

describe("a template error", function()
  for _, case in ipairs(cases) do
    it("is explained for " .. case[1], function()
      local output, status = emit { ["ops.lua"] = case[2] }
      assert.equal(1, status, output)
      assert.equal(("ops.lua:%d: error: "):format(case[3]), output:match("^.-: error: "), output)
      for i = 4, #case do
        assert(harness.holds(output, case[i]))
      end
      assert.is_nil(output:find("traceback") or output:find("gen/"), output)
    end)
  end

  it(
    "quotes the line, and says what was being compiled",
    function()
      assert.equal(
        [[
ops.lua:3: error: unknown name 'tahn'
    3 |     return tahn(x) * y
  while compiling f for f16
  hint: did you mean 'tanh'?
]],
        (emit { ["ops.lua"] = body "return tahn(x) * y" })
      )
    end
  )

  it("points into a required file", function()
    local output = emit {
      ["lib/help.lua"] = "return function(x)\n  return exp(x, x)\nend",
      ["ops.lua"] = "local help = require 'lib.help'\n" .. body "return help(x) + y",
    }
    assert(harness.holds(output, "lib/help.lua:2: error: exp takes"))
  end)

  it("names a file that has no ops, or is in UTF-16", function()
    assert(harness.holds(emit { ["ops.lua"] = "local f = 1" }, "ops.lua defines no ops"))
    assert(harness.holds(emit { ["ops.lua"] = "\xff\xfef\0" }, "UTF-16"))
    assert(harness.holds(emit {}, "cannot read ops.lua: No such file"))
  end)
end)

describe("an ordinary file", function()
  it("may have a BOM, CRLF and other scripts", function()
    local plain = "-- x\n" .. body "return x + y"
    local windows = "\u{feff}" .. plain:gsub("x", "\u{3b1} \u{4e2d}", 1):gsub("\n", "\r\n")
    local expected, status = emit { ["ops.lua"] = plain }
    assert.equal(0, status)
    assert.equal(expected, (emit { ["ops.lua"] = windows }))
  end)
end)
