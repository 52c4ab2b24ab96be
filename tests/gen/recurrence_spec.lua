-- How a recurrence's step is cut into passes, and what a template that misuses `recur` is told.
local build = require "module.build"
local harness = require "harness"

local TEMPLATE = [[
f = indexed { f32, optional = { "w", "state" }, outputs = { "y", "last" }, function(x, w, state)
  local batch, steps, width = axes(x, "... steps width")
  local _, size = axes(w, "steps size")
  local shape, state_shape, weight = { batch, steps, width }, { batch, width, size }, padded(w, 0)
  local function total(term) return sum_over({ size }, term) end
  local function step(s, t, d, h)
    local function new(n) return h(n) * weight(t, n) + x(s, t, d) end
    %s
  end
  %s
  return recur(shape, state, state_shape, step)
end }
%s
]]

local function folder_with(step, before, after)
  local text = TEMPLATE:format(step or "return new, total(new)", before or "", after or "")
  return harness.folder(finally, { ["f.lua"] = text })
end

local function traced(step, before, after)
  local module = build.load(harness.home, { folder_with(step, before, after) .. "/f.lua" })
  local kernels = build.trace(harness.home, module, {}).kernels
  return kernels[module.ops[#module.ops]][1]
end

-- The folds in each pass.
local function counts(program)
  local list = {}
  for i, pass in ipairs(program.passes) do
    list[i] = #pass.folds
  end
  return table.concat(list, " ")
end

describe("a step", function()
  for _, case in ipairs {
    { "return new, x(s, t, d)", "0" },
    { "return new, total(new) + total(h)", "2" },
    { "local a = total(h) return function(n) return new(n) / a end, a", "1 0" },
    { "local a = total(h) return new, total(function(n) return new(n) / a end)", "1 1" },
  } do
    it(("has passes of %s folds: %s"):format(case[2], case[1]), function()
      assert.equal(case[2], counts(traced(case[1]).programs.forward))
    end)
  end

  it("is replayed without its outputs, and sums each lane's gradient once", function()
    local step = "local a = exp(x(s, t, d)) * x(s, t, d)\n"
      .. "return function(n) return a * h(n) * weight(t, n) end, total(h)"
    local programs = traced(step, nil, "g = backward(f)").programs
    assert.equal("0", counts(programs.forward))
    assert.equal("1", counts(programs.backward))
  end)
end)

describe("recur refuses", function()
  for message, case in pairs {
    ["just one axis that the state lacks"] = { nil, "shape = { batch, width }" },
    ["give it an axis of 1"] = { nil, "state_shape = { batch, width }" },
    ["just one axis that the outputs lack"] = { nil, "state_shape = { batch, width, size, 2 }" },
    ["must share an axis"] = { nil, "shape, state_shape = { batch, steps }, { batch, size }" },
    ["has one size twice"] = { nil, "state_shape = { batch, width, width }" },
    ["must be one of the op's inputs"] = { nil, "state = padded(state, 1)" },
    ["the first state, its shape, and a function"] = { nil, "step = nil" },
    ["must be the whole of an op"] = {
      nil,
      "recur(shape, state, state_shape, step) do return x end",
    },
    ["write return recur(...)"] = { "return recur(shape, state, state_shape, step)" },
    ["a function that gives the next state"] = { "return total(new)" },
    ["runs over all of 'size'"] = { "return new, h(0)" },
    ["takes one index"] = { "return function(n) return h(d, n) end, total(new)" },
    ["only over the state's own axis"] = { "return new, sum_over({ 3 }, new)" },
    ["cannot be inside another"] = { "return function(n) return new(n) / total(h) end, 0" },
    ["must read x at its own indices"] = { "return h, x(s, t - 1, d) + total(h)" },
    ["reads x in two ways"] = { "return new, x(s, d, t)" },
    ["cannot read state itself"] = { "return new, total(function(n) return state(s, d, n) end)" },
    ["write padded(w, 0)"] = { "return function(n) return w(t, n) end, x(s, t, d)" },
    ["indices only as subscripts"] = { "return new, cast(t, f32)" },
    ["cannot use softmax_over"] = {
      "return new, (softmax_over({ size }, function(n) return h(n), h(n) end))",
    },
    ["never reads 'w'"] = { "return h, x(s, t, d)" },
    ["result of a call on tensors"] = { nil, "x = exp(x)" },
    ["is used outside it"] = { "local a total(function(n) a = h(n) return a end) return new, a" },
    ["cannot be called from a template"] = {
      after = "g = indexed { f32, function(x, w) return f(x, w, x) end }",
    },
    ["fold_over has no derivative"] = {
      "return new, fold_over({ size }, 1, mul, h)",
      after = "g = backward(f)",
    },
  } do
    it("a template with: " .. message, function()
      local folder = folder_with(case[1], case[2], case.after)
      local line = harness.generator .. " emit --targets portable %s/f.lua"
      local output, status = harness.run(line, folder)
      assert.equal(1, status)
      assert(harness.holds(output, message))
      assert.truthy(output:find "f%.lua:%d+: error")
    end)
  end
end)
