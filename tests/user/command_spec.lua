local harness = require "harness"
local json = require "dkjson"

local wick, holds = harness.wick, harness.holds
local snake = harness.home .. "/examples/ops/snake.lua"

describe("wick list", function()
  it("gives each op's dtypes, bound and targets", function()
    local output = harness.must(wick .. " list")
    assert(holds(output, "elu(x, alpha=1) -> out"))
    assert(holds(output, "f16 bf16 f32 f64: correctly rounded"))
    assert(holds(output, "Variants: contiguous, strided. Targets: portable"))
    assert(holds(harness.must(wick .. " list where"), "bool f16 f16 -> f16"))
  end)

  it("writes JSON", function()
    local listed = assert(json.decode(harness.must(wick .. " list --json")))
    local ops = {}
    for _, op in ipairs(listed.ops) do
      ops[op.name] = op
    end
    assert.same({ "wick-list", 1 }, { listed.format, listed.format_version })
    assert.equal(15 * 15, #ops.cast.signatures)
    assert.same({ "cond", "a", "b" }, ops.where.inputs)
    assert.same(
      { { name = "slope", kind = "number", required = false, default = 0.01 } },
      ops.leaky_relu.params
    )
    assert.same({ {}, { "out" } }, { ops.fill.inputs, ops.fill.outputs })
  end)
end)

describe("wick emit", function()
  it("prints a source that compiles by itself", function()
    local folder = harness.folder(finally)
    local flags = harness.read(harness.home .. "/kernels/flags.txt")
    local listed = json.decode(harness.must(wick .. " list add --json"))
    for _, target in ipairs(listed.ops[1].signatures[1].targets) do
      harness.must("cd %s && " .. wick .. " emit %s --target %s >out.c", folder, snake, target)
      assert(holds(harness.read(folder .. "/out.c"), "snake for bf16, from snake.lua:4"))
      if target ~= "cuda" then
        harness.must(
          "cd %s && $CC -std=c11 -Wall -Wextra -Werror -c out.c "
            .. (flags:match("\n" .. target .. ":([^\n]*)") or ""),
          folder
        )
      end
    end
  end)
end)

describe("wick explain", function()
  it("names the variant, and the reason for each operand", function()
    local function explain(call) return harness.must(wick .. " explain --threads 2 " .. call) end
    assert(holds(explain "add f32:64x64 f32:64x64", "variant: contiguous"))
    assert(holds(explain "add f32:64x64 f32:64x64", "threads: 1 of 2"))
    assert(holds(explain "exp f32:4096x4096", "threads: 2 of 2"))
    assert(holds(explain "add f32:64x64 f32:64x64:1,64", "b: transposed a tile at a time"))
    assert(holds(explain "add f32:64x64 f32:64x1", "b: broadcast along each row"))
    assert(
      holds(
        explain "cast f32:99:2 dtype=f16",
        "x: gathered a tile at a time, as its stride along a row is 2"
      )
    )
    assert(holds(explain "fill value=1.5 --out f64:9 --target portable", "target:  portable"))
    assert(
      holds(explain("snake " .. harness.quote(snake) .. " f16:8x3 f16:3"), "short rows are joined")
    )
  end)

  it("plans with a packed weight, and names the microkernel", function()
    local call = wick .. " explain --target portable linear f32:200x64 f32:96x64"
    assert(holds(harness.must(call), "variant: blocks"))
    assert(holds(harness.must(call .. ":packed"), "variant: direct"))
    assert(holds(harness.must(call), "microkernel: f32 multiply-add, MR 6, NR 8, KR 1"))
  end)

  it("plans for a GPU that is not there, and prints the kernels", function()
    if not holds(harness.must(wick .. " list sum"), "cuda") then return end
    local call = wick .. " explain --target cuda --gpu sm_80 mul_backward f32:9x9 f32:9 f32:9x9"
    assert(holds(harness.must(call), "nominal sm_80 with 108 multiprocessors"))
    local title, rest = harness.must(call .. " --kernel 2"):match("^([^\n]*)\n(.*)")
    assert.truthy(title:find("^// kernel wick_sum_f32_%S+ blocks=%d+ threads=%d+ shared=%d+$"))
    assert(holds(harness.must(call .. " --source"), rest))
    assert(holds(harness.run(call .. " --kernel 3"), "no kernel 3, as the call has 2"))
  end)
end)

describe("wick bench", function()
  it("times a user's op beside the same op unfused", function()
    local output = harness.must(
      wick .. " bench %s --quick --json --filter '*f32*' 2>/dev/null",
      harness.home .. "/examples/ops/adamw.lua"
    )
    assert.truthy(json.decode(output))
    assert(holds(output, "unfused"))
  end)

  it("times a composite op with indices in range, and its backward with a full gradient", function()
    local folder = harness.folder(finally, {
      ["ops.lua"] = [[
        lookup = indexed { f32, types = { ids = i64 },
          examples = { { table = { 5, 32 }, ids = { 200 }, weight = { 7, 32 } } },
          function(table, ids, weight) return linear(index_select(table, ids, 0), weight) end }
        lookup_backward = backward(lookup)]],
    })
    local line = " bench %s/ops.lua --quick --json --target portable 2>/dev/null"
    local timed = {}
    for i, case in ipairs(json.decode(harness.must(wick .. line, folder)).cases) do
      timed[i] = case.rounds > 0 and case.name
    end
    assert.same({ "lookup.f32.5x32", "lookup_backward.f32.200x7" }, timed)
  end)
end)

describe("the command", function()
  local mistakes = {
    { "", 2, "give a command" },
    { "lsit", 2, "no command 'lsit'" },
    { "list --xml", 2, "no flag --xml" },
    { "list nothing", 1, "no op 'nothing'" },
    { "list absent.lua", 1, "cannot read absent.lua" },
    { "list >/dev/full", 1, "cannot write the output" },
    { "emit", 2, "give one --target" },
    { "emit --target", 2, "--target needs a value" },
    { "emit --target sse", 1, "no target 'sse'" },
    { "emit --target neon --op sliu", 1, "did you mean 'silu'?" },
    { "emit --target neon --op exp --dtype i32", 1, "exp has no kernel for i32" },
    { "emit --target neon --op exp >/dev/full", 1, "cannot write the output" },
    { "build a.lua", 2, "with -o" },
    { "build a.lua -o a.so --targets sse", 2, "'sse' is not among" },
    { "check --samples many", 2, "--samples must be a whole number" },
    { "explain add f32:2x3 f32:4", 1, "do not broadcast" },
    { "explain add f32:2 f32:2 --source", 2, "need --target cuda" },
    { "explain add f32:2 f32:2 --target cuda --gpu sm_7", 1, "no nominal GPU 'sm_7'" },
    { "explain add f32:2 f16:2", 1, "a is f32 but b is f16" },
    { "explain add f32:2:packed f32:2", 1, "takes no packed weight" },
    { "explain add f33:2 f32:2", 2, "no dtype 'f33'" },
    { "explain exp f32:2x2:1", 2, "one stride for each axis" },
    { "explain sum f32:2x2 axis=", 2, "that axis can take" },
    { "explain sort f32:2x2 axis=true", 2, "that axis can take" },
    { "explain softmax f32:2x2 axis=none", 2, "that axis can take" },
    { "explain sum f32:2x2 axis=1,9223372036854775808", 2, "that axis can take" },
    { "explain elu f64:2 alpha=1e999", 2, "that alpha can take" },
  }
  for _, mistake in ipairs(mistakes) do
    it("explains `wick " .. mistake[1] .. "`", function()
      local output, status = harness.run(wick .. " " .. mistake[1])
      assert(holds(output, mistake[3]))
      assert.equal(mistake[2], status)
    end)
  end

  it("gives help for each subcommand", function()
    for name in harness.must(wick .. " --help"):gmatch("\n  (%l+) ") do
      assert(holds(harness.must(wick .. " %s --help", name), "usage: wick " .. name))
    end
  end)
end)
