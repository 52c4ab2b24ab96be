-- backward(op): what the generator refuses, and what `wick check` finds.
local harness = require "harness"

local wick, holds = harness.wick, harness.holds

local function run(command, template)
  local line = "cd %s && " .. wick .. " " .. command .. " ops.lua --target portable"
  return harness.run(line, harness.folder(finally, { ["ops.lua"] = template }))
end

describe("backward", function()
  for template, message in pairs {
    ['f = op { f32, function(x) return 2 * libm("lgamma", x) end }'] = "f has no derivative, "
      .. "as none is known for libm's lgamma",
    ["f = op { f32, function(x) return fold(x, 1, mul) end }"] = "for a fold but a sum",
    ["f = op { f32, function(x) return bitcast(bitcast(x, u32) >> 1, f32) end }"] = "for bitcast",
    ["f = op { i32, function(x) return x + 1 end }"] = "takes no float or gives none",
    ["f = op { f32, function(x) return elu(x, x) end }"] = "by its parameter 'alpha'",
    ["f = op { f32, function(a, b) return a * b end, derivative = neg }"] = "must be a function",
    ["f = op { f32, function(x) return -x end, derivative = function() end }"] = "0 values for 1",
    ["f = op { f32, function(x) return linear(x, x) end, "
      .. "derivative = function() return 1 end }"] = "the derivative of f needs an operand",
    ["f = sort"] = "takes an op that is a formula",
  } do
    it("says: " .. message, function()
      local output, status = run("emit", template .. "\ng = backward(f)")
      assert.equal(1, status)
      assert(holds(output, message))
    end)
  end

  it("is checked against finite differences", function()
    local output, status = run(
      "check --samples 2000",
      [[
        local right = op { f32, function(x, w) return softmax(sin(x) * w) end }
        local wrong = op { f32, function(x) return libm("exp", x) end,
          derivative = function(grad, x, y) return grad * y * 1.0001 end }
        a, b = backward(right), backward(wrong)]]
    )
    assert.equal(1, status)
    assert.truthy(output:find "a %(.-ok    derivative +it matches.-b %(.-FAIL  derivative", output)
    assert(holds(output, "3 passed, 1 failed"))
  end)

  it("holds an indexed op's own derivative to the derived one", function()
    local output, status = run(
      "check",
      [[
        local function reversing(x, scale)
          local rows, length = axes(x, "... length")
          axes(scale, "length")
          return { rows, length }, function(r, i) return x(r, length - 1 - i) * scale(i) end
        end
        local flip = indexed { f32, function(x)
          local rows, length = axes(x, "... length")
          return { rows, length }, function(r, i) return x(r, length - 1 - i) end
        end }
        local function with(derivative)
          local examples = { { x = { 3, 2, 9 }, scale = { 9 } } }
          return backward(indexed { f32, reversing, examples = examples, derivative = derivative })
        end
        right = with(function(grad, x, scale) return flip(grad * scale), grad * flip(x) end)
        partial = with(function(grad, x, scale) return flip(grad * scale), 0 end)
        wrong = with(function(grad, x, scale) return flip(grad) * scale, grad * flip(x) end)]]
    )
    assert.equal(1, status)
    assert.truthy(output:find "wrong %([^\n]*\n  FAIL", output)
    assert(holds(output, "2 passed, 1 failed"))
  end)
end)
