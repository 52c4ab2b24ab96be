local harness = require "harness"

local function generate(folder, arguments)
  harness.must("mkdir -p %s/include/wick", folder)
  harness.must(harness.generator .. " generate --out %s " .. arguments, folder)
end

describe("the generator", function()
  it("writes the same bytes on every run, wherever it runs", function()
    local folder = harness.folder(finally)
    local targets = "--targets portable,avx2,avx512,neon,cuda,reference --keep-dtypes f32"
    generate(folder .. "/one", targets)
    generate(folder .. "/elsewhere/two", targets)
    assert.truthy(#harness.read(folder .. "/one/activation.neon.c") > 10000)
    harness.must("diff -r %s %s", folder .. "/one", folder .. "/elsewhere/two")
    local path = "(?<![a-z.])\\Q" .. harness.home -- a checkout at /src is not runtime/src
    assert.equal(1, select(2, harness.run("grep -rP %s %s", path, folder)))
  end)

  it("rewrites only the files that change", function()
    local template = "%s = op { f32, function(x) return x + %d end }"
    local folder = harness.folder(
      finally,
      { ["a.lua"] = template:format("a", 1), ["b.lua"] = template:format("b", 1) }
    )
    local arguments = ("--targets portable %s/[ab].lua"):format(harness.quote(folder))
    generate(folder, arguments)
    harness.must(
      "cd %s && touch -d 2001-01-01 *.c && echo %s >b.lua",
      folder,
      template:format("b", 2)
    )
    generate(folder, arguments)
    assert.equal("./b.portable.c\n", harness.must("cd %s && find . -name '*.c' -mtime -1", folder))
  end)

  it("emits identical kernels once", function()
    local source = harness.must(harness.generator .. " emit --targets avx2 --op add")
    assert(harness.holds(source, "wick_add_u32_avx2"))
    assert.is_nil(source:find("wick_add_i32_avx2"))
  end)

  it("computes what depends only on parameters outside the loops", function()
    local folder = harness.folder(
      finally,
      { ["a.lua"] = "a = op { f32, params = { p = 2 }, function(x, p) return x * sqrt(p) end }" }
    )
    local source = harness.must(harness.generator .. " emit --targets avx2 %s", folder .. "/a.lua")
    assert.truthy(source:find("_mm256_sqrt_ps") < source:find("for %(size_t row"))
    assert.equal(1, select(2, source:gsub("_mm256_sqrt_ps", "")))
  end)

  it("has current samples; scripts/samples renews them", function()
    local folder = harness.folder(finally)
    harness.must("WICK_LUA=%s %s %s", arg[-1], harness.home .. "/scripts/samples", folder)
    harness.must("diff -r %s %s", harness.home .. "/kernels/samples", folder)
  end)
end)

describe("the layers", function()
  it("keep instruction sets out of the templates", function()
    local found =
      harness.run("grep -rniE 'avx|neon|cuda|_mm[0-9]' %s", harness.home .. "/templates")
    assert.equal("", found)
  end)

  it("define for editors every name that templates start with", function()
    local definitions = harness.must(harness.generator .. " definitions")
    local defined = {}
    assert(load(
      definitions,
      "definitions",
      "t",
      setmetatable({}, {
        __newindex = function(_, name) defined[name] = true end,
      })
    ))()
    local builtins = require("module.build").load(harness.home, {})
    for _, names in ipairs { require("language.vocabulary").words, builtins.globals } do
      for name in pairs(names) do
        assert(defined[name] or _G[name], name)
      end
    end
  end)
end)
