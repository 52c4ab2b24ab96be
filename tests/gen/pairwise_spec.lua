-- Which folds have two factors, and which ops are nothing more than such a fold.
local build = require "module.build"
local harness = require "harness"
local pairwise = require "kinds.pairwise"
local trace = require "indexed.trace"

local TEMPLATE = [[
f = indexed { f32, params = { p = 2 }, function(x, y, z, p)
  local rows, length = axes(x, "rows length")
  local columns = axes(y, "columns length")
  axes(z, "rows length")
  return { rows, columns }, function(i, j)
    local function total(term)
      return sum_over({ length }, function(k) return term(x(i, k), y(j, k), k) end)
    end
    return %s
  end
end }
]]

local function kernel_of(element)
  local folder = harness.folder(finally, { ["f.lua"] = TEMPLATE:format(element) })
  local op = build.load(harness.home, { folder .. "/f.lua" }).ops[1]
  return trace(op)[1]
end

local function summed(term) return ("total(function(a, b, k) return %s end)"):format(term) end

-- An access's operand, or else the primitive or the function that gives a node.
local function name_of(form, node)
  local access = form.access_of[node]
  return access and access.operand.name or node.op == "call" and node.attr or node.op
end

describe("a fold's factors", function()
  for _, case in ipairs {
    { summed "abs(a - b)", "x y" },
    { summed "abs(b * p - sqrt(a))", "sqrt mul" },
    { summed "abs(a - b) / (abs(a) + abs(b))", "x y" },
    { summed "minimum(a * z(i, k), b) * p", "mul y" },
    { summed "maximum(sqrt(a) + 1, b) - minimum(sqrt(a) + 2, b)", "sqrt y" },
    { "fold_over({ length }, 0, sub, function(k) return x(i, k) - y(j, k) end)", "x y" },
    { summed "abs(a - b) * z(i, k)", "" },
    { summed "abs(a - b) * z(0, k)", "" },
    { summed "abs(a - z(i + j, k))", "" },
    { summed "abs(a - b) + cast(k, f32)", "" },
    { summed "abs(a - z(i, k))", "" },
  } do
    it(("of %s are {%s}"):format(case[1], case[2]), function()
      local form, names = kernel_of(case[1]).form, {}
      for i, node in ipairs { pairwise.factors(form, form.folds[1]) } do
        names[i] = name_of(form, node)
      end
      assert.equal(case[2], table.concat(names, " "))
    end)
  end
end)

describe("a pairwise op", function()
  for _, case in ipairs {
    { summed "sqr(a - b)", is_symmetric = true },
    { summed "abs(b - a) * p + minimum(a, b)", is_symmetric = true },
    { summed "abs(a - b) + (a - b)", is_symmetric = false },
    { summed "abs(a - 2 * b)", is_symmetric = false },
    { summed "(a - b) * (a + b)", is_symmetric = false },
  } do
    it("may be " .. case[1], function()
      local kernel = kernel_of(case[1])
      assert.equal("pairwise", pairwise.adopt(kernel))
      assert.equal(case.is_symmetric, kernel.step:is_symmetric())
    end)
  end

  for _, element in ipairs {
    "sqrt(" .. summed "sqr(a - b)" .. ")",
    summed "abs(a - b) * z(i, k)",
    summed "abs(a - padded(y, 0)(j, k + 1))",
    summed "abs(a - y(j, k * k))",
    "fold_over({ length }, 0, sub, function(k) return x(i, k) - y(0, j - k) end)",
  } do
    it("is not " .. element, function() assert.is_nil(pairwise.adopt(kernel_of(element))) end)
  end
end)
