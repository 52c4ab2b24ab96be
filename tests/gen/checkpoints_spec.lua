local harness = require "harness"

local usual = { bits = "{ 4 }", formats = "{ u4_g32 }", codes = '{ "q" }', scales = '{ "s" }' }

local function declaration(changed)
  local lines = { "mine = checkpoint {" }
  for _, fields in ipairs { usual, changed } do
    for name, text in pairs(fields) do
      lines[#lines + 1] = (fields == changed or not changed[name]) and name .. "=" .. text .. ","
        or nil
    end
  end
  return table.concat(lines, " ") .. " }\n"
end

local function generate(changed, options)
  local folder = harness.folder(finally, { ["ops.lua"] = declaration(changed) })
  local command = "cd %s && mkdir include && " .. harness.generator
  return harness.run(
    command .. " generate --out . --targets portable " .. (options or "") .. " ops.lua && cat *.c",
    folder
  )
end

-- What is wrong, the changed fields, and pieces of the message.
local cases = {
  { "a misspelt field", { zero = '{ "z" }' }, "no field 'zero'", "'zeros'?" },
  { "no scales", { scales = "nil" }, "has no scales" },
  { "a part with no name", { codes = "{ u8 }" }, "codes needs a string" },
  { "a flag of another part", { scales = '{ "s", plus = 1 }' }, "scales has no field 'plus'" },
  { "scales of integers", { scales = '{ "s", i32 }' }, "scales cannot be of i32" },
  { "too many bits", { bits = "{ 4, 9 }" }, "from 1 to 8" },
  { "an order with a gap", { codes = '{ "q", order = { 0, 2 } }' }, "the order of codes" },
  { "an order past its word", { codes = '{ "q", u8, order = { 0, 2, 1, 3 } }' }, "whole runs" },
  { "an unknown axis", { codes = '{ "q", packs = "rows" }' }, '"inputs" or "outputs"' },
  { "flat codes with no shape", { codes = '{ "q", flat = true }' }, "need a shape" },
  { "a table of scales alone", { scale_table = '{ "t" }' }, "go together" },
  { "an unknown setting", { settings = '{ groups = "g" }' }, "no field 'groups'", "'group'?" },
  { "a format's name", { formats = '{ "u4_g32" }' }, "named formats" },
  { "a format with a bias", { formats = "{ q4_1 }" }, "q4_1 cannot hold", "bias" },
  { "a format with factors", { formats = "{ q3_k }" }, "q3_k cannot hold", "no factor" },
  { "zeros under a table", { formats = "{ nf4 }", zeros = '{ "z" }' }, "nf4 has no zeros" },
}

describe("a checkpoint", function()
  for _, case in ipairs(cases) do
    it("is refused for " .. case[1], function()
      local output = generate(case[2])
      for _, piece in ipairs { "ops.lua:1", table.unpack(case, 3) } do
        harness.holds(output, piece)
      end
    end)
  end

  it("links a built-in format, unless its module is loaded at run time", function()
    harness.holds(generate {}, '"u4_g32"}, &wick_u4_g32_format')
    harness.holds(generate({}, "--loadable"), '"u4_g32"}, NULL')
  end)
end)

describe("a selective build", function()
  it("has a named checkpoint's formats, and only the checkpoints that those hold", function()
    local command = "cd %s && mkdir -p include/wick && "
      .. harness.generator
      .. " generate --out . --targets portable --keep-ops bnb_nf4,u8_g32 && cat names.c"
    local kept = {}
    for name, kind in harness.must(command, harness.folder(finally)):gmatch("&wick_(%S+)_(%a+),") do
      kept[#kept + 1] = kind ~= "op" and name or nil
    end
    local due = "nf4 u8_g32 bnb_nf4 gptq gptq_v2 matmul_nbits pack_quantized"
    assert.equal(due, table.concat(kept, " "))
  end)
end)
