local harness = require "harness"

local holds, own = harness.holds, harness.home .. "/tests/user/ops/"

local function check(template, arguments)
  local folder = harness.folder(finally, { ["ops.lua"] = template })
  return harness.run("cd %s && " .. harness.wick .. " check ops.lua " .. (arguments or ""), folder)
end

describe("wick check", function()
  --- Builds a template once, and returns a function that checks it with a seed.
  local function checker(path, flags)
    local module = harness.folder(finally) .. "/ops.so"
    harness.must(harness.wick .. " build %s -o %s " .. (flags or ""), path, module)
    return function(seed, samples)
      return harness.run(harness.wick .. " check %s --seed %s --samples %s", module, seed, samples)
    end
  end

  for path in harness.must("ls %s/*.lua", harness.home .. "/examples/ops"):gmatch("[^\n]+") do
    it("passes the example " .. path:match("[^/]+$") .. " at two seeds", function()
      -- Only the targets that this CPU runs are checked, so one module is built for the rest.
      local check_at = checker(path, not path:find "every_kind" and "--targets native")
      for seed, samples in ipairs { "8000", "4000" } do
        local output, status = check_at(tostring(seed), samples)
        assert.equal(0, status, output)
        assert.truthy(output:find "\n[1-9]%d* passed, 0 failed\n$", output)
      end
    end)
  end

  it("passes right ops of every kind", function()
    local output, status = checker(own .. "right.lua", "--targets portable")("4", "6400")
    assert.equal(0, status, output)
  end)

  it("fails every op that has a planted fault", function()
    local output = checker(own .. "wrong.lua", "--targets portable")("1", "20000")
    local count = 0
    for report in output:gsub("\n([%w_]+ %()", "@%1"):gmatch("@([^@]*)") do
      count = count + 1
      assert(holds(report, "FAIL"))
    end
    assert.truthy(count > 50)
  end)

  for reason, template in pairs {
    ["most bounds were half"] = "op { f32, absolute = 10, function(x) return tanh(x) end }",
    ["nearly every result was NaN"] = "op { f32, function(x) return sqrt(-1 - x * x) end }",
    ["most results were left out"] = "op { f32, range = { 1e8, 1e9 },"
      .. "function(x) return sin(x * 1.1) end }",
    ["few valid calls were found"] = [[indexed { f32, examples = { { x = { 12345 } } }, function(x)
      check(eq(axes(x, "n"), 12345), "x is {}", x)
      return { 1 }, function(i) return x(i) end end }]],
    ["no call had two terms"] = [[indexed { f32, function(x)
      local n = axes(x, "n")
      return { n }, function(i) return sum_over({ n // 50000 }, function(k) return x(i + k) end) end
    end }]],
  } do
    it("says so if " .. reason, function()
      local output, status = check("f = " .. template, "--target portable --samples 4000")
      assert.equal(0, status, output)
      assert(holds(output, "covered little: " .. reason))
      assert(holds(output, "1 passed, 0 failed, but 1 that passed covered little"))
    end)
  end

  it("passes honest cancellation, steps and mixed dtypes", function()
    local output, status = check [[
      cross = op { f16, f32, f64, function(a, b, c, d) return a * b - c * d end }
      length = op { bf16, f32, function(x, y) return sqrt(x * x + y * y) end }
      zeroed = op { f32, function(x) return x * 0 end }
      bucket = op { f32, params = { scale = 0.1 }, function(x, scale) return floor(x * scale) end }
      whole = op { f32, function(x) return cast(exp(x), i32) end }
      scaled = op { i8, u16, types = { scale = f32 }, params = { scale = 0.5 },
        function(q, scale) return cast(cast(q, f32) * scale, f16), gt(q, 3) end }
      hash = op { u32, u64, function(x) return (x ~ x >> 15) * 0x2c1b3c6d % 1009 end }
    ]]
    assert.equal(0, status, output)
    assert(holds(output, "12 passed, 0 failed"))
  end)

  it("passes constant powers, which take short cuts, and table lookups", function()
    local ops = {}
    for i, power in ipairs { 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5 } do
      ops[i] = ("power%d = op { f32, ulp = 3.5, function(x) return libm('pow', x, %s) end,"
        .. "f32 = function(x) return x ^ %s end }"):format(i, power, power)
    end
    ops[#ops + 1] = [[
      local squares = {}
      for i = 0, 15 do squares[i + 1] = i * i end
      square = op { f32, ulp = 0, range = { 0, 15 }, function(x) return sqr(floor(x)) end,
        f32 = function(x) return primitive.lookup(cast(x, i32), f32, squares) end }]]
    local output, status = check(table.concat(ops, "\n"))
    assert.equal(0, status, output)
    assert(holds(output, "10 passed, 0 failed"))
  end)

  local failures = {
    ["is past its declared bound"] = "ulp = 1, function(x) return exp(x) - 1 end",
    ["is unstable"] = "function(x) return (1 - cos(x)) / (x * x) end",
    ["overflows on ordinary inputs"] = "function(x) return exp(x) / (1 + exp(x)) end",
    ["has a wrong tuned body"] = "function(x) return sin(x) end, f32 = function(x) return x end",
    ["drops NaN in its tuned body"] = "ulp = 0, function(x) return maximum(x, 1) end,"
      .. "f32 = function(x) return where(gt(x, 1), x, 1) end",
    ["is wrong only away from a parameter's default"] = "params = { p = 1 },"
      .. "function(x, p) return x * p end, f32 = function(x, p) return x / p end",
  }
  for fault, declaration in pairs(failures) do
    it("fails an op that " .. fault, function()
      local output, status = check("f = op { f32, " .. declaration .. " }", "--target portable")
      assert.equal(1, status, output)
      assert.truthy(output:find("FAIL  f32.-\n +at x=%S+.- portable gives out=%S+ for %S+"), output)
      assert(holds(output, "0 passed, 1 failed"))
    end)
  end

  it("keeps to a declared range, or absolute bound", function()
    local output, status = check(
      [[
      near = op { f32, ulp = 4, range = { 1, 3 }, function(x) return exp(x) - 1 end }
      loose = op { f32, ulp = 4, absolute = 2e-7, function(x) return exp(x) - 1 end }
    ]],
      "--target portable"
    )
    assert.equal(0, status, output)
  end)

  -- The compiler is wrapped, so that it edits the generated kernel before it compiles it.
  it("finds a kernel that is wrong only in its tail, or for a broadcast", function()
    local wrapper = [[
      for word; do case $word in /*.portable.c) sed -i '%s' "$word";; esac; done
      exec %s "$@"]]
    for layout, edit in pairs {
      ["a tail"] = "s/i < count;/i < count + (left == 5);/",
      ["a broadcast"] = "s/x_stride = .*/x_stride = 256;/",
    } do
      local folder = harness.folder(
        finally,
        {
          ["ops.lua"] = "f = op { f32, function(x) return -x end }",
          cc = wrapper:format(edit, os.getenv("CC")),
        }
      )
      local output, status = harness.run(
        "cd %s && CC='sh cc' " .. harness.wick .. " check ops.lua --target portable",
        folder
      )
      assert.equal(1, status, output)
      assert(holds(output, "on portable, " .. layout))
      harness.must("rm -r %s", folder)
    end
  end)
end)
