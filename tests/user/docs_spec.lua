-- Runs the snippets in the docs. A block whose first line is a comment that names a file is saved
-- under that name; a shell block is run; any other Lua block is a template, and is checked.
local harness = require "harness"

local function blocks(page)
  return harness.read(harness.home .. "/docs/" .. page):gmatch("\n```(%l+)\n(.-\n)```")
end

local function save(path, text)
  local file <close> = assert(io.open(path, "w"))
  file:write(text)
end

describe("the docs", function()
  it("have a tutorial that works from an installed Wick", function()
    local folder = harness.must("mktemp -d"):gsub("\n", "") -- pkg-config cannot pass on a space
    finally(function() harness.must("rm -rf %s", folder) end)
    harness.must("cmake --install %s --prefix %s", os.getenv("WICK_BUILD"), folder .. "/prefix")
    local last, commands = "", 0
    for language, text in blocks("tutorial.md") do
      local name = text:match("^[-/*#]+ ([%w_]+%.%w+)")
      if name then
        save(folder .. "/" .. name, text)
      elseif language == "sh" then
        commands = commands + 1
        last = harness.must(
          "cd %s && export PATH=$PWD/prefix/bin:$PATH CMAKE_PREFIX_PATH=$PWD/prefix "
            .. "PKG_CONFIG_PATH=$(dirname $(find $PWD/prefix -name wick.pc)) "
            .. "LD_LIBRARY_PATH=$(dirname $(find $PWD/prefix -name libwick.so)) && sh -ec %s",
          folder,
          text
        )
      elseif language == "output" then
        assert(harness.holds(last, text))
      end
    end
    assert.truthy(commands >= 5)
  end)

  it("have a language reference whose templates pass their checks", function()
    local folder, templates = harness.folder(finally), {}
    for language, text in blocks("language.md") do
      local name = text:match("^%-%- ([%w_]+%.lua)")
      if name then
        save(folder .. "/" .. name, text)
      elseif language == "lua" then
        templates[#templates + 1] = text
      end
    end
    assert.truthy(#templates >= 5)
    save(folder .. "/all.lua", table.concat(templates))
    harness.must(harness.wick .. " check %s --samples 3000", folder .. "/all.lua")
  end)

  it("have a C reference whose example compiles and runs", function()
    local folder, build = harness.folder(finally), os.getenv("WICK_BUILD")
    local statements = {}
    for _, page in ipairs { "c-api.md", "quantized.md", "checkpoints.md", "recipes.md" } do
      statements[#statements + 1] = "{\n"
      for language, text in blocks(page) do
        statements[#statements + 1] = language == "c" and text or nil
      end
      statements[#statements + 1] = "}\n"
    end
    save(
      folder .. "/main.c",
      "#include <stdlib.h>\n#include <wick/wick.h>\n"
        .. "#define TRY(call) if (call) abort()\nint main(void) {\n"
        .. table.concat(statements)
        .. "}\n"
    )
    harness.must(
      "cd %s && $CC -std=c11 -Wall -Werror main.c -I%s -I%s %s -lm -pthread && ./a.out",
      folder,
      harness.home .. "/runtime/include",
      build .. "/kernels/wick_kernels.generated/include",
      build .. "/lib/libwick.a"
    )
  end)
end)
