-- Lua's own tests, comparisons and keys: refused on traced values, and untouched on any others.
local harness = require "harness"
local instrument = require "language.instrument"

local function emit(files, options)
  local command = harness.generator .. " emit --targets portable " .. (options or "") .. " ops.lua"
  return harness.run("cd %s && timeout 60 " .. command, harness.folder(finally, files))
end

-- Each puts some statements on line 3, where x is a traced number.
local function map(text) return ("f = op { f32,\nfunction(x)\n%s\nend }\n"):format(text) end

local places = {
  ["a map"] = map,
  ["a tuned body"] = function(text)
    return ("f = op { f32, function(x) return x end,\nf32 = function(x)\n%s\nend }"):format(text)
  end,
  ["a derivative"] = function(text)
    return "local g = op { f32, function(x) return -x end,\nderivative = function(_, x)\n"
      .. text
      .. "\nend } f = backward(g)"
  end,
  ["a fold's function"] = function(text)
    return "f = op { f32, function(y)\nreturn fold(y, 0, function(_, x)\n" .. text .. " end) end }"
  end,
  ["an indexed op"] = function(text)
    return 'f = indexed { f32, function(y)\nreturn { axes(y, "n") }, function(i) local x = y(i)\n'
      .. text
      .. "\nend end }"
  end,
  ["a helper"] = function(text)
    return ("\nlocal function h(x)\n%s\nend\n"):format(text) .. map "return h(x)"
  end,
}

local function assert_refused(files, where, ...)
  local output, status = emit(files)
  assert.equal(1, status, output)
  assert.equal(where .. ": error: ", output:match("^.-: error: "), output)
  for _, piece in ipairs { ... } do
    assert(harness.holds(output, piece))
  end
end

local misuses = {
  { "if gt(x, 0) then return x end return -x", "Lua's 'if'", "where(cond, a, b)" },
  { "if x then return 1 / x end return x", "Lua's 'if'", "x ~= nil" },
  { "if false then return x elseif lt(x, 1) then return -x end return x", "Lua's 'elseif'" },
  { "while gt(x, 1) do x = x / 2 end return x", "Lua's 'while'" },
  { "while x do x = x - 1 end return x", "Lua's 'while'" },
  { "repeat x = x / 2 until lt(x, 1) return x", "Lua's 'until'" },
  { "return where(gt(x, 0) and lt(x, 6), x, 0)", "Lua's 'and'", "c & d" },
  { "return gt(x, 0) and x or -x", "Lua's 'and'" },
  { "return x and x + 1 or 0", "Lua's 'and'" },
  { "return where(lt(x, 0) or gt(x, 6), 0, x)", "Lua's 'or'", "c | d" },
  { "return 1 / (x or 1)", "Lua's 'or'" },
  { "local c for i = 1, 2 do c = c or eq(x, i) end return where(c, x, 0)", "Lua's 'or'" },
  { "if true and gt(x, 0) or false then return x end return -x", "Lua's 'if'" },
  { "if not isnan(x) then return x end return -x", "Lua's 'not'", "~c" },
  { "if x == 0 then return x end return -x", "Lua's '=='", "eq(a, b)" },
  { "if 0 ~= x then return x end return -x", "Lua's '~='", "ne(a, b)" },
  { "if x ~= x then return x end return -x", "Lua's '~='" },
  { "if gt(x, 0) == true then return x end return -x", "Lua's '=='" },
  { "if x == f32 then return x end return -x", "Lua's '=='" },
  { "if highest == 255 then return x end return -x", "Lua's '=='" },
  { "return ({ 5, 7 })[x] or x", "a Lua table needs its key" },
  { "local t = {} t[x] = 1 return x", "a Lua table needs its key" },
  { "local t = { 1, [x + 1] = 2 } return x * #t", "a Lua table needs its key" },
  { "assert(gt(x, 0), 'negative') return x", "assert needs an answer" },
  { "local t = { x, -x } table.sort(t, lt) return t[1]", "minimum(a, b)" },
  { "return x * (tonumber(x) or 1)", "tonumber works on plain" },
  { "return x / #x", "has no length" },
  { "x[1] = 0 return x", "nothing to index" },
  { "for _ = 1, x do x = x * 2 end return x", "plain numbers" },
}

describe("Lua's view of a traced value", function()
  for _, case in ipairs(misuses) do
    it("is refused in " .. case[1], function()
      assert_refused({ ["ops.lua"] = map(case[1]) }, "ops.lua:3", table.unpack(case, 2))
    end)
  end

  for name, place in pairs(places) do
    it("is refused in " .. name, function()
      for i = 1, 2 do
        assert_refused({ ["ops.lua"] = place(misuses[i][1]) }, "ops.lua:3", misuses[i][2])
      end
    end)
  end

  it("is refused in a required file", function()
    local files = { ["ops.lua"] = map "return require 'lib.help'(x)" }
    files["lib/help.lua"] = "return function(x)\n  return x or 1\nend"
    assert_refused(files, "lib/help.lua:2", "Lua's 'or'")
  end)

  it("is refused at the line of its operator, whatever comes before", function()
    local text = table.concat({
      "local s = [==[ if x ]] then",
      "]==] .. 'and \\' \\",
      "or' --[[ x == 0",
      "]] return where(gt(x,0) -- not this 'line",
      "and--[=[]]]=]lt(x,1e+1), x, #s)",
    }, "\n")
    assert_refused({ ["ops.lua"] = map(text) }, "ops.lua:7", "Lua's 'and'")
    for _, ending in ipairs { "\r\n", "\r" } do
      local saved = "\u{feff}" .. map(text):gsub("\n", ending)
      assert_refused({ ["ops.lua"] = saved }, "ops.lua:7", "    7 | and--")
    end
  end)

  it("is refused for the arguments of an indexed op", function()
    local template = [[f = indexed { f32, optional = { "w" }, types = { p = i64 },
      params = { p = optional, flag = false, step = list(1) }, function(x, w, p, flag, step)
      if %s then axes(w, "n") end
      axes(w, "n") return { axes(x, "n") }, function(i) return x(i) end end }]]
    for test, hint in pairs {
      ["w"] = "given(x)",
      ["w ~= nil"] = "given(x)",
      ["p == nil"] = "given(x)",
      ["flag"] = "where(",
      ["step == 1"] = "per_axis(",
      ["step[1]"] = "per_axis(",
      ["#step > 1"] = "per_axis(",
      ["x == 0"] = "x(i, j)",
    } do
      assert_refused({ ["ops.lua"] = template:format(test) }, "ops.lua:3", hint)
    end
  end)

  it("is refused for the fields of a format", function()
    local template = [[f = format { block = 32, layout = { { "d", f16 }, { "q", i8, 32 } },
      scale = function(b) return b.d end, code = function(b, i)
      if %s then return b.q[i] end return b.q[31 - i] end }]]
    for _, test in ipairs { "bits(b.q[0], 7, 1)", "b.q[0] == 0", "not b.d", "({})[b.q[0]]" } do
      assert_refused({ ["ops.lua"] = template:format(test) }, "ops.lua:3", "field has none")
    end
  end)
end)

-- What may be written, and the same without any test.
local idioms = {
  { "return x.dtype.is_float and x + 1 or x - 1", "return x + 1" },
  { "return (x.dtype == f64 and x) or x.dtype ~= f16 and -x or x", "return -x" },
  { "return where(x.dtype.is_float and isnan(x) or 0, 1, x)", "return where(isnan(x), 1, x)" },
  { "for _ = 1, 2 do t.s = t.s and t.s + x or x end return t.s", "return x + x" },
  { "for i = 1, 2 do t.s = (t.s or 1) * (x + i) end return t.s", "return (x + 1) * (x + 2)" },
  { "for _ = 1, 2 do if not t[1] then t[1] = -x end end return t[1]", "return -x" },
  { "t[1] = x while t[1] do t[2], t[1] = -t[1], nil end return t[2]", "return -x" },
  { "if x ~= nil and nil ~= gt(x, 0) and x ~= 'auto' then return -x end", "return -x" },
  { "return assert(x) * (t.n or 3)", "return x * 3" },
  { "return minimum(x, t.limit or highest or 1)", "return minimum(x, highest)" },
  {
    "local function h(b) if b then return x + b end return -x end return h(x) * h()",
    "return (x + x) * -x",
  },
  {
    "for i = 1, 2 do t.c = (function(c) return c and c & gt(x, i) or gt(x, i) end)(t.c) end"
      .. " return where(t.c, x, 0)",
    "return where(gt(x, 1) & gt(x, 2), x, 0)",
  },
}

describe("a test that Lua can answer", function()
  local function code(text)
    local output, status = emit { ["ops.lua"] = map("local t = {} " .. text) }
    assert.equal(0, status, output)
    return (output:gsub("[%w_]+_0", "value"))
  end

  for _, case in ipairs(idioms) do
    it("is kept in " .. case[1], function() assert.equal(code(case[2]), code(case[1])) end)
  end

  it("may meet its nil in an op that is not asked for", function()
    local output, status = emit({
      ["ops.lua"] = [[local function shifted(x, by) return x + (by or 1) end
        f = op { f32, function(x, y) return shifted(x, y) end }
        g = op { f32, function(x) return shifted(x) end }]],
    }, "--op f")
    assert.equal(0, status, output)
  end)
end)

describe("instrumented Lua", function()
  local function same(_, x) return x end
  local guards = setmetatable({}, { __index = function() return same end })
  function guards.equal(_, a, b) return a == b end
  function guards.unequal(_, a, b) return a ~= b end

  local function instrumented(source) return assert(load(instrument(source)))(guards) end

  it("gives what it gave", function()
    for _, source in ipairs {
      "local a <const>, b <close> = 1, nil return a == 1, b ~= nil, not a == b, not not a",
      "local n = 1 local z = n == 1 (function() n = 5 end)() return z, n",
      "local n = 0 repeat n = n + 1 until n == 2 (function() n = n * 7 end)() return n",
      "local _guards, t = 2, { [0x1p-1] = 1, [ [[a]] ] = 2; 3 } return t[_guards ^ -1], t['a']",
      "local function two() return 1, 2 end return select('#', two() or 0), 1 == two(), ...",
      "for i = 1, 3 do if i == 2 then goto done end end ::done:: return 0xe+1, 1 .. 2 == '12'",
      "local t = { f = function(s, x) return x and s end } return t:f'a' == t, t:f{} and -#t",
      "local a = 2 return not a ^ 2, - - a == 2 == true, a ~ 1 ~= 3, 1 < a == (a > 1) -- end",
      "local t = {} function t.f(a) while a do return a end end t[t.f(1)] = 4 return t[1];",
      "local a = -1 (function() end)() return a, -2 ^ 2, 2 ^ -1, 3 - -0xffffffffffffffff ^ 1",
      "",
    } do
      assert.same(table.pack(assert(load(source))()), table.pack(instrumented(source)()), source)
    end
  end)

  it("compiles, for every Lua file of the project", function()
    local paths = harness.must("cd %s && find gen templates examples -name '*.lua'", harness.home)
    for path in paths:gmatch("[^\n]+") do
      assert.is_function(instrumented(harness.read(harness.home .. "/" .. path)))
    end
  end)
end)
