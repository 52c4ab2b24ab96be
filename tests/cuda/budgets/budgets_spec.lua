-- Shows that the budgets can fail, on planted.cu and on calls whose traffic is bound to be poor.
local harness = require "harness"

local BUDGET, PLANTED = os.getenv("WICK_BUDGET"), harness.home .. "/tests/cuda/budgets/planted.cu"

--- Runs wick_budget, and requires exactly the given failures.
local function expect(words, ...)
  local output, status = harness.run("%s " .. words:gsub("PLANTED", "%%s"), BUDGET, PLANTED)
  for _, failure in ipairs({ ... }) do assert(harness.holds(output, failure)) end
  assert(select(2, output:gsub("FAILED", "")) == select("#", ...), output)
  assert.equal(... and 1 or 0, status)
end

for _, gpu in ipairs({ "sm_80", "sm_90" }) do
  local function kernel(name, limits, ...)
    expect(("code PLANTED --gpus=%s --kernel=%s %s"):format(gpu, name, limits), ...)
  end

  describe("machine code for " .. gpu, function()
    it("is judged on its fast path", function()
      kernel("four_wide", "--loads=4 --load_width=16 --store_width=16 --in_flight=65 --warps=64",
        "in_flight is 64,")
    end)

    it("shows narrow loads that are waited for one by one", function()
      kernel("one_at_a_time", "--load_width=16 --store_width=4 --in_flight=8 --per_load=1",
        "load_width is 2,", "store_width is 2,", "in_flight is 2,", "per_load is")
    end)

    it("shows the depth of a pipeline, its overhead and the blocks that fit", function()
      kernel("three_stages", "--in_flight=128 --mma=3 --per_mma=4 --blocks=4 --shared_bytes=1024",
        "in_flight is 96,", "mma is 2,", "per_mma is", "shared_bytes is 65536,",
        gpu == "sm_80" and "blocks is 2," or "blocks is 3,")
    end)

    it("charges a loop with the cost of feeding it", function()
      kernel("fed_from_outside", "--work=fma --fma=1 --per_fma=10 --load_width=8", "per_fma is")
    end)

    it("shows spills, and the warps that registers allow", function()
      kernel("crowded", "--registers=32 --warps=64", "local_bytes is", "registers is 64,",
        "warps is 32,")
    end)

    it("shows divisions, but only in the loop", function()
      kernel("dividing$", "--calls=false", "divisions is 3,")
      kernel("dividing_first", "")
    end)

    it("shows calls and generic addresses", function()
      kernel("passing_parameters", "", "calls is 1,", "generic is 1,", "cvta_params is 1,")
    end)
  end)
end

describe("a row", function()
  it("cannot pass by checking nothing", function()
    expect("code PLANTED --registres=1", "cannot have 'registres'")
    expect("code PLANTED --kernel=absent", "there is no kernel absent")
    expect("code PLANTED --gpus=sm_80 --kernel=1 --per_mma=4", "per_mma is not measured")
  end)
end)

describe("traffic", function()
  it("shows an operand with gaps", function()
    expect("traffic neg f32:4096:8 --wide=0.5", "traffic is 4.50,", "scatter is", "wide is 0,")
  end)
end)
