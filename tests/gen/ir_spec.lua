local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Writer = require "emit.writer"
local constants = require "constants"
local lower = require "lower.lower"
local types = require "ir.types"

local t = types.named

describe("the graph", function()
  local graph, x, y
  before_each(function()
    graph = Graph.new()
    x, y = P.operand(graph, t.f32, 1), P.operand(graph, t.f32, 2)
  end)

  it("makes equal expressions one node", function()
    assert.is_true(x * y + 1 == x * y + 1.0)
    assert.is_false(x - y == y - x)
  end)

  it(
    "keeps the two zeros apart",
    function() assert.is_false(P.constant(graph, t.f32, 0.0) == P.constant(graph, t.f32, -0.0)) end
  )

  it(
    "simplifies by exact identities",
    function() assert.is_true(x * 1 == x and -(-x) == x and x / 4 == x * 0.25) end
  )

  it(
    "leaves alone what is wrong for NaN, infinity, -0 or rounding",
    function()
      assert.same(
        { "mul", "add", "sub", "div", "div" },
        { (x * 0).op, (x + 0).op, (x - x).op, (x / 3).op, (x / 0).op }
      )
    end
  )

  it("moves halves without converting them", function()
    local a, b = P.operand(graph, t.f16, 3), P.operand(graph, t.f16, 4)
    local chosen = P.select(P.lt(x, y), P.convert(a, t.f32), P.convert(b, t.f32))
    assert.equal(t.u16, P.convert(chosen, t.f16).args[1].type)
  end)

  it(
    "keeps a rounding through a narrower type",
    function() assert.is_false(P.convert(P.convert(x, t.f16), t.f32) == x) end
  )

  it("gives each node the rate of what it depends on", function()
    local alpha = P.param(graph, t.f32, 1)
    assert.equal(Graph.rate.CONSTANT, P.sqrt(P.constant(graph, t.f32, 2)).rate)
    assert.equal(Graph.rate.CALL, (alpha * 2).rate)
    assert.equal(Graph.rate.CALL | x.rate, (alpha * x).rate)
  end)

  it(
    "wraps integer constants to their type",
    function()
      assert.same(
        { 255, -128, -1 },
        {
          P.constant(graph, t.u8, -1).attr,
          P.constant(graph, t.i8, 128).attr,
          P.constant(graph, t.i32, 0xffffffff).attr,
        }
      )
    end
  )
end)

describe("lowering", function()
  for _, name in ipairs { "portable", "avx2", "avx512", "neon", "cuda" } do
    it("leaves no conversion to single lanes on " .. name, function()
      local target = require("targets." .. name)
      for _, from in ipairs(types.dtypes) do
        for _, to in ipairs(types.dtypes) do
          local cast = P.convert(P.operand(Graph.new(), from, 1), to)
          for _, node in ipairs(Graph.order(lower(target, { cast }))) do
            assert(#node.args == 0 or Target.rule(target, node), from.name .. " to " .. to.name)
          end
        end
      end
    end)
  end
end)

describe("C text", function()
  it(
    "spells floats so that they read back exactly",
    function()
      assert.same(
        { "0.1f", "0.1", "1.0f", "-0.0f", "INFINITY", "1.0000001f", "0.30000000000000004" },
        {
          Writer.float(0.1, true),
          Writer.float(0.1),
          Writer.float(1, true),
          Writer.float(-0.0, true),
          Writer.float(1e39, true),
          Writer.float(1 + 2 ^ -23, true),
          Writer.float(0.1 + 0.2),
        }
      )
    end
  )

  it("keeps any text inside its comment or string", function()
    assert.equal("/* a * / b / * c */", Writer.comment("a */ b /* c"))
    assert.equal([["\"\\\n\303\251\?\?/"]], Writer.string('"\\\n\u{e9}??/'))
  end)
end)

describe("the headers' constants", function()
  it("come from enums, macros and arithmetic on them", function()
    assert.equal(64, constants.WICK_LINE_BYTES)
    assert.equal(8, constants.WICK_MAX_RANK)
    assert.equal(constants.WICK_MAX_PARAMS + 2, constants.WICK_LENGTH_I64)
    assert.equal(constants.WICK_FEATURE_AVX2 | 4, constants.WICK_NEEDS_AVX512)
  end)

  it("are refused if unknown", function()
    assert.error_matches(function() return constants.WICK_LINE end, "defines WICK_LINE")
  end)
end)
