local harness = require "harness"

local holds = harness.holds

local function check(template, arguments)
  local folder = harness.folder(finally, { ["ops.lua"] = template })
  return harness.run("cd %s && " .. harness.wick .. " check ops.lua " .. (arguments or ""), folder)
end

describe("wick check", function()
  it("passes the examples", function()
    for _, name in ipairs { "snake", "adamw" } do
      local output = harness.must(
        harness.wick .. " check %s",
        harness.home .. "/examples/ops/" .. name .. ".lua"
      )
      assert(holds(output, " passed, 0 failed"))
      assert(holds(output, "worst error"))
    end
  end)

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
