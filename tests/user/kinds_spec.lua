-- The command, on a user's ops that are not maps, and on a format.
local harness = require "harness"
local json = require "dkjson"

local wick, holds = harness.wick, harness.holds
local kinds = harness.home .. "/tests/user/ops/kinds.lua"

describe("a module of every kind", function()
  local folder, module

  setup(function()
    folder = harness.must("mktemp -d"):gsub("\n", "")
    module = folder .. "/kinds.so"
    harness.must(wick .. " build %s -o %s", kinds, module)
  end)

  teardown(function() harness.must("rm -r %s", folder) end)

  it("is listed", function()
    local output = harness.must(wick .. " list %s", module)
    assert(holds(output, "l2_norm(x, axis=none, keepdims=false) -> out"))
    assert(holds(output, "add_norm(x, residual, weight, eps=1e-05, axis=-1) -> total, normal"))
    assert(holds(output, "q2: a format of 32 elements in 10 bytes, or 2.5 bits each"))
    local listed = json.decode(harness.must(wick .. " list %s --json", module))
    assert.same({ "rows", "list" }, { listed.ops[1].kind, listed.ops[1].params[2].kind })
    assert.equal(10, listed.formats[1].block_bytes)
    assert.is_true(listed.formats[1].has_encoder)
    assert.same({}, json.decode(harness.must(wick .. " list q2 %s --json", module)).ops)
  end)

  it("is unlike a codebook, which is said to have no encoder", function()
    assert(holds(harness.must(wick .. " list iq2_xxs"), "bits each, with no encoder"))
    assert(holds(harness.must(wick .. " check --op iq2_xxs"), "as iq2_xxs has no encoder"))
  end)

  it("passes its check", function()
    local output = harness.must(wick .. " check %s --samples 6400", module)
    assert(holds(output, "11 passed, 0 failed"))
    assert(holds(output, "worst error in 17 calls"))
    assert(holds(output, "ok    linear"))
  end)

  it("is timed, by its examples where it has them", function()
    local names = harness.must(wick .. " bench %s --list", module)
    assert(holds(names, "roll is not timed, as it has no examples"))
    assert(holds(names, "examples/l2_norm.f16.4096x4096.columns\n"))
    assert(holds(names, "formats/linear.q2.512\n"))
    local line = " bench %s --quick --json --filter '*.f32.[128]*' --filter linear.q2.1 2>/dev/null"
    local timed = {}
    for i, case in ipairs(json.decode(harness.must(wick .. line, module)).cases) do
      timed[i] = case.name
      assert.truthy(case.rounds > 0)
    end
    local expected =
      "add_norm.f32.8x96 causal.f32.2x8x40 l2_norm.f32.16x1024 recurrence.f32.16x1024"
    assert.equal(expected .. " linear.q2.1", table.concat(timed, " "))
  end)

  it("is explained", function()
    local output = harness.must(wick .. " explain l2_norm %s f32:9x8x7:last axis=0,2", module)
    assert(holds(output, "l2_norm: x f32 -> out f32"))
  end)

  it("is emitted as a source that compiles by itself", function()
    local flags = harness.read(harness.home .. "/kernels/flags.txt")
    local listed = json.decode(harness.must(wick .. " list l2_norm %s --json", module))
    for _, target in ipairs(listed.ops[1].signatures[1].targets) do
      harness.must("cd %s && " .. wick .. " emit %s --target %s >out.c", folder, kinds, target)
      assert(holds(harness.read(folder .. "/out.c"), "recurrence for f32, from kinds.lua:13"))
      if target ~= "cuda" then
        local own = flags:match("\n" .. target .. ":([^\n]*)") or ""
        harness.must("cd %s && $CC -std=c11 -Wall -Werror -fsyntax-only out.c " .. own, folder)
      end
    end
  end)
end)

describe("wick check, on a planted fault", function()
  -- The compiler is wrapped, so that it edits the portable kernels before it compiles them.
  local wrapper = [[
    for word; do case $word in /*.portable.c)
      cp "$word" before.c && sed -i '%s' "$word" && ! cmp -s before.c "$word" || exit 1;; esac
    done
    exec %s "$@"]]

  local function check(template, edit)
    local files = { ["ops.lua"] = template, cc = wrapper:format(edit, os.getenv("CC")) }
    local line = "cd %s && " .. (edit and "CC='sh cc' " or "") .. wick .. " check ops.lua"
    local output, status =
      harness.run(line .. " --target portable --samples 4000", harness.folder(finally, files))
    assert.equal(1, status, output)
    return output
  end

  it("finds a sum that is a thousandth out", function()
    local output = check [[
      local near = op { f32, function(x) return x end, f32 = function(x) return x * 1.001 end }
      f = op { f32, function(x) return sum(near(x)) end }]]
    assert.truthy(
      output:find "FAIL  f32.-\n +in f f32.-\n +portable gives out%[.-%]=%S+ for",
      output
    )
  end)

  it("finds a fold whose result depends on its order", function()
    local output =
      check "f = op { i32, function(x) return fold(x, 0, function(a, b) return a - b end) end }"
    assert(holds(output, "FAIL  i32           a wrong result"))
  end)

  it(
    "finds a scan whose identity is not one",
    function()
      assert(
        holds(check "f = op { f32, function(x) return scan(x, 1, add) end }", "0 passed, 1 failed")
      )
    end
  )

  it(
    "holds a reduction to its declared bound",
    function()
      assert(holds(check "f = op { f32, ulp = 0.5, function(x) return sum(x) end }", "FAIL"))
    end
  )

  it("finds an indexed op that reads the wrong element", function()
    local output = check [[
      local back = op { f32, ulp = 0, function(i) return i end,
        f32 = function(i) return floor(i / 2) end }
      f = indexed { f32, function(x)
        return { axes(x, "... n") }, function(b, i) return x(b, cast(back(cast(i, f32)), i64)) end
      end }]]
    assert(holds(output, "0 passed, 1 failed"))
  end)

  it("says so if it finds no valid call", function()
    local output = check [[
      f = indexed { f32, function(x)
        check(eq(axes(x, "n"), 12345), "x is {}", x)
        return { 1 }, function(i) return x(i) end
      end }]]
    assert(holds(output, "no valid call was found; give the op examples"))
  end)

  it("finds a format whose kernels take the wrong bits", function()
    local output = check(harness.read(kinds):match "q2 = format.*", "s/0x3030303/0x3030301/")
    assert(holds(output, "FAIL  linear"))
  end)
end)

describe("the docs", function()
  it("list every built-in op as it is", function()
    local output = harness.must(wick .. " list --markdown")
    if not holds(harness.must(wick .. " list"), "cuda.") then
      return pending "needs CUDA kernels"
    end
    local message = "run: build/bin/wick list --markdown >docs/ops.md"
    assert(output == harness.read(harness.home .. "/docs/ops.md"), message)
  end)
end)
