local harness = require "harness"

local wick, holds = harness.wick, harness.holds
local build = os.getenv("WICK_BUILD")

local ops = [[
local helpers = require "lib.helpers"

-- It hides the built-in, which it still uses.
exp = op { f32, function(x) return builtin.exp(x) + 1 end }

split = op { f16, f32, doc = [=[Ends */ a comment, "quotes", \ and ??/ too: é]=],
  types = { count = i32 }, params = { gain = 2, bias = required }, outputs = { "scaled", "odd" },
  function(x, count, gain, bias)
    return helpers.twice(x) * gain + bias + cast(count, x.dtype), ne(count & 1, 0)
  end }

-- Its keywords are options, in the order of its arguments.
mix = indexed { f32, params = { scale = required, low = 0, high = 9 }, keywords = { "a", "b" },
  function(x, scale, low, a, high, b)
    axes(a, "n")
    axes(b, "n")
    return { (axes(x, "n")) }, function(i)
      return clamp(x(i) * scale + padded(a, 0)(i), low, high) + 100 * padded(b, 0)(i)
    end
  end }
]]

local program = [[
#include <stdio.h>
#include <wick/wick.h>
#include "mine.h"

int main(void) {
    const float in[3] = {0, 1, 2};
    const int32_t counts[3] = {1, 2, 3};
    float out[3];
    uint8_t odd[3];
    const wick_tensor x = wick_vector(in, WICK_F32, 3), n = wick_vector(counts, WICK_I32, 3);
    const wick_tensor y = wick_vector(out, WICK_F32, 3), z = wick_vector(odd, WICK_BOOL, 3);
    ops_split_options options = {sizeof options, wick_float(10)};
    int failed = ops_split(NULL, &x, &n, wick_float(0.5), &y, &z, &options);
    printf("%g %g %g %d %d %d\n", out[0], out[1], out[2], odd[0], odd[1], odd[2]);
    failed |= ops_exp(NULL, &x, &y);
    printf("%g", out[0]);
    failed |= wick_exp(NULL, &x, &y);
    printf(" %g\n", out[0]);
    ops_mix_options named = {sizeof named, wick_float(1), &x, wick_float(5), &x};
    failed |= ops_mix(NULL, &x, wick_float(2), &y, &named);
    printf("%g %g %g\n", out[0], out[1], out[2]);
    named.size = offsetof(ops_mix_options, high);
    failed |= ops_mix(NULL, &x, wick_float(2), &y, &named);
    printf("%g %g %g\n", out[0], out[1], out[2]);
    failed |= ops_mix(NULL, &x, wick_float(2), &y, NULL);
    printf("%g %g %g\n", out[0], out[1], out[2]);
    return failed;
}
]]

local loader = [[
#include <stdio.h>
#include <wick/wick.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        const wick_module *module;
        const wick_op *op;
        float value = 1;
        const wick_tensor x = wick_scalar(&value, WICK_F32);
        const wick_args args = {sizeof args, &x, 1, &x, 1, NULL, 0};
        if (wick_module_load(argv[i], &module) || wick_module_find(module, "f", &op) ||
            wick_call(NULL, op, &args))
            printf("%s\n", wick_error_message());
        else
            printf("%s %g\n", wick_module_name(module), value);
        wick_module_unload(module);
    }
}
]]

local function compile(folder, arguments, library)
  harness.must(
    "cd %s && $CC $WICK_PROGRAM_FLAGS -Wall -Wextra -Wpedantic -Werror -I%s -I%s "
      .. arguments
      .. " -L%s "
      .. (library or "-lwick")
      .. " -Wl,-rpath,%s -o program",
    folder,
    harness.home .. "/runtime/include",
    build .. "/kernels/wick_kernels.generated/include",
    build .. "/lib",
    build .. "/lib"
  )
end

local function plus(n) return ("f = op { f32, function(x) return x + %d end }"):format(n) end

describe("wick build", function()
  it("makes a module and a header that a C program links", function()
    local folder = harness.folder(finally, {
      ["my ops/ops.lua"] = ops,
      ["main.c"] = program,
      ["my ops/lib/helpers.lua"] = "return { twice = function(x) return x + x end }",
    })
    assert.equal(
      "",
      harness.must("cd %s && " .. wick .. " build 'my ops/ops.lua' -o mine.so", folder)
    )
    compile(folder, "-std=c11 main.c ./mine.so")
    assert.equal(
      "1.5 22.5 43.5 1 0 1\n2 1\n1 103 205\n1 3 6\n0 2 4\n",
      harness.must("cd %s && ./program", folder)
    )
    assert(
      holds(
        harness.must("cd %s && " .. wick .. " list split mine.so", folder),
        [[Ends */ a comment, "quotes", \ and ??/ too: é]]
      )
    )
  end)

  it("makes a module that a static program can link or load, whatever its ops", function()
    local folder = harness.folder(finally, {
      ["map.lua"] = plus(1),
      ["rows.lua"] = "f = op { f32, function(x) return x + 3 * sum(x) end }",
      ["loads.c"] = loader,
      ["links.c"] = [[
        #include "map.h"
        int main(void) {
            float value = 1;
            const wick_tensor x = wick_scalar(&value, WICK_F32);
            return map_f(NULL, &x, &x) != WICK_OK || value != 2;
        }]] .. "\n",
    })
    local static = "-l:libwick.a -Wl,--gc-sections -lm -ldl -pthread"
    for _, name in ipairs { "map", "rows" } do
      harness.must("cd %s && " .. wick .. " build %s.lua -o %s.so", folder, name, name)
    end
    compile(folder, "links.c ./map.so", static)
    harness.must("cd %s && ./program", folder)
    compile(folder, "loads.c", static)
    assert.equal("map 2\nrows 4\n", harness.must("cd %s && ./program map.so rows.so", folder))
  end)

  it("makes modules that load at run time, and refuses any other file", function()
    local folder = harness.folder(finally, {
      ["a.lua"] = plus(1),
      ["b.lua"] = plus(2),
      ["main.c"] = loader,
      ["future.c"] = "const unsigned wick_module_entry[8] = {999};",
      ["past.c"] = "const unsigned wick_module_entry[8] = {2};",
      ["other.c"] = "int other;",
      ["text.so"] = "not a library",
    })
    harness.must(
      "cd %s && for name in a b; do "
        .. wick
        .. " build $name.lua -o $name.so --name same --targets portable || exit; done",
      folder
    )
    harness.must(
      "cd %s && for name in future past other; do $CC -shared -fPIC $name.c -o $name.so; done",
      folder
    )
    compile(folder, "main.c")
    local output =
      harness.must("cd %s && ./program a.so b.so future.so other.so text.so absent.so", folder)
    assert(holds(output, "same 2\nsame 3\nfuture.so was built for ABI version 999"))
    for _, line in ipairs { "./program past.so", "! " .. wick .. " list past.so" } do
      local refusal = harness.must("cd %s && " .. line, folder)
      assert.matches("past.so was built for ABI version 2, .*; rebuild it", refusal)
    end
    assert(holds(output, "other.so is not a Wick module"))
    assert(holds(output, "cannot load the module ./text.so"))
    assert(holds(output, "cannot load the module ./absent.so"))
  end)

  it("builds, for native, just the CPU targets that run here", function()
    local folder =
      harness.folder(finally, { ["a.lua"] = "a = op { f32, function(x) return -x end }" })
    local function targets(option)
      local steps = "cd %s && " .. wick .. " build a.lua -o a.so %s && " .. wick .. " check a.so"
      return harness.must(steps, folder, option):match("Targets: [^\n]*"):gsub(", cuda.*", ".")
    end
    local runnable = targets("--name=all"):gsub(", [%w_]+ %(skipped[^)]*%)", "")
    assert.equal(runnable, (targets("--targets=native")))
  end)

  it("leaves the last module, and nothing else, when it fails", function()
    local folder = harness.folder(finally, { ["a.lua"] = plus(1), ["bad.lua"] = "f = op {" })
    local command = "cd %s && mkdir -p tmp && TMPDIR=tmp " .. wick .. " build --targets portable "
    harness.must(command .. "a.lua -o a.so", folder)
    local before = harness.read(folder .. "/a.so")
    assert.equal(1, select(2, harness.run(command .. "bad.lua -o a.so", folder)))
    assert(
      holds(
        harness.run("export CC=false; " .. command .. "a.lua -o a.so", folder),
        "C compiler failed"
      )
    )
    assert(
      holds(harness.run(command .. "a.lua -o none/a.so", folder), "cannot write none/a.so: No such")
    )
    assert.is_true(before == harness.read(folder .. "/a.so"))
    assert.equal(
      "./a.h\n./a.lua\n./a.so\n./bad.lua\n./tmp\n",
      harness.must("cd %s && find . -mindepth 1 | LC_ALL=C sort", folder)
    )
  end)

  it("keeps a header that it did not write", function()
    local folder = harness.folder(finally, { ["a.lua"] = plus(1), ["a.h"] = "/* mine */\n" })
    local output =
      harness.run("cd %s && " .. wick .. " build a.lua -o a.so --targets portable", folder)
    assert(holds(output, "a.h was not made by Wick"))
    assert.equal("/* mine */\n", harness.read(folder .. "/a.h"))
  end)

  it("keeps what wick emit wrote, though that is Wick's", function()
    local folder = harness.folder(finally, { ["a.lua"] = plus(1) })
    harness.must("cd %s && " .. wick .. " emit a.lua --target portable >a.h", folder)
    local command = "cd %s && " .. wick .. " build a.lua -o a.so --targets portable"
    assert(holds(harness.run(command, folder), "a.h was not made by Wick as a header"))
  end)

  it("names a missing Lua or C compiler", function()
    local folder = harness.folder(finally, { ["a.lua"] = plus(1) })
    local function without(variables)
      return harness.run("cd %s && " .. variables .. " " .. wick .. " build a.lua -o a.so", folder)
    end
    assert(holds(without("WICK_LUA= PATH=/nowhere"), "Lua 5.4 was not found: install it"))
    assert(holds(without("WICK_LUA=/nowhere/lua"), "WICK_LUA is '/nowhere/lua'"))
    assert(
      holds(
        without("CC= PATH=/nowhere WICK_LUA=$(command -v " .. arg[-1] .. ")"),
        "a C compiler was not found"
      )
    )
  end)

  it("gives a copy of a built-in template the built-in's code", function()
    local folder = harness.folder(finally, {
      ["copy.lua"] = harness.read(harness.home .. "/templates/division.lua"),
    })
    harness.must(("cp -r %s %s"):format(
      harness.quote(harness.home .. "/templates/math"),
      harness.quote(folder)
    ))
    local function kernel(file, prefix)
      local source = harness.must(wick .. " emit --target avx2 --op remainder --dtype f32 " .. file)
      return (source:match("WICK_KERNEL void.*"):gsub(prefix .. "_remainder", ""))
    end
    assert.equal(kernel("", "wick"), kernel(harness.quote(folder .. "/copy.lua"), "copy"))
  end)
end)
