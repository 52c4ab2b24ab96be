local harness = require "harness"

local usual = {
  block = "32",
  layout = '{ { "d", f16 }, { "qs", u8, 16 }, { "s", u8, 2 } }',
  code = "function(b, i) return bits(b.qs[i % 16], i // 16 * 4, 4) end",
  scale = "function(b, g) return b.d end",
}

-- A format with some fields changed. Its code is line 4, and its scale line 5.
local function declaration(changed)
  local lines = { (changed.before or "") .. " mine = format {" }
  for _, name in ipairs { "block", "layout", "code", "scale" } do
    lines[#lines + 1] = ("  %s = %s,"):format(name, changed[name] or usual[name])
  end
  return table.concat(lines, "\n") .. "\n  " .. (changed.more or "") .. " }\n"
end

local function emit(text, target)
  local folder = harness.folder(finally, { ["ops.lua"] = text })
  local command = "cd %s && " .. harness.generator .. " emit --targets %s ops.lua"
  return harness.run(command, folder, target or "avx2")
end

local function code(text) return { code = "function(b, i) return " .. text .. " end" } end

local function scale(text)
  return { scale = "function(b, g) return " .. text .. " end", more = "group = 16" }
end

local function book(entries, text)
  local changed = code(text or "book(bits(b.qs[i // 2], 0, 1), i % 2)")
  changed.before = "local book = codebook " .. entries
  return changed
end

local function floats(numbers, changed)
  changed.before = "local floats = float_table " .. numbers
  return changed
end

local function zero(text) return { more = "zero = function(b) return " .. text .. " end" } end

-- What is wrong, the changed fields, and pieces of the message.
local cases = {
  { "a misspelt field", { more = "zeros = 8" }, "no field 'zeros'", "'zero'?" },
  { "a block that is not whole units", { block = "48" }, "block is 48" },
  { "an odd group", { more = "group = 8" }, "group is 8" },
  { "an entry with no dtype", { layout = '{ { "d" } }' }, "entry 1 of the layout" },
  { "a misaligned float", { layout = '{ { "s", u8 }, { "d", f16 } }' }, "d starts at byte 1" },
  { "a misspelt entry", code "b.qz[i]", "ops.lua:4:", "no entry 'qz'", "'qs'?" },
  { "an index out of range", code "b.qs[i]", "ops.lua:4:", "elements 0 to 15, but not 16" },
  { "bits out of range", code "bits(b.qs[0], 6, 4)", "ops.lua:4:", "4 bits from bit 6" },
  { "arithmetic", code "b.qs[0] & 15", "ops.lua:4:", "cannot compute", "bits(x, first, count)" },
  { "a number for a code", code "i", "code 0 must be an integer field, not a Lua number" },
  { "overlapping parts", code "bits(b.qs[0], 0, 2) | b.s[0] << 1", "both sides of | have a bit 1" },
  { "a gap", code "bits(b.qs[0], 0, 2) << 1", "code 0 has no bit 0" },
  { "codes of two widths", code "bits(b.qs[i % 16], 0, i // 16 + 1)", "code 16 has another width" },
  { "shared bits", code "bits(b.qs[i % 16], 0, 4)", "code 0 and code 16 both use bit 0 of byte 2" },
  { "levels past a byte", { more = "zero = 200" }, "the levels run from -200 to -185" },
  { "a short table", { more = "table = { 1, 2 }" }, "has 2 entries", "each of 16 codes" },
  { "an integer for a scale", scale "b.s[g]", "must return a float field first" },
  { "floats of two kinds", scale "g == 0 and b.d or -b.d", "group 1 is another kind of float" },
  { "a huge exponent", scale "2 ^ b.s[0]", "the exponent runs from 0 to 255" },
  { "a wide factor", scale "b.d, b.s[0] | b.s[1] << 8", "scale factor 0 has 16 bits" },
  { "levels that no code has", { more = "levels = { -1, 1 }" }, "the codes' own 0 to 15" },
  { "one level", { more = "levels = { 1 }" }, "levels must be two integers" },
  { "sums with no entry", { more = 'sums = "sum"' }, "no entry 'sum' for the sums" },
  { "narrow sums", { more = 'sums = "s"' }, "s is u8, but sums must be" },
  { "sums over the scale", { more = 'sums = "d"' }, "the sums and scale both use" },
  { "a huge offset", scale "b.d, b.s[g] + 300", "may have at most 256" },
  { "a tiny block", { layout = '{ { "d", f16 } }' }, "2 bytes, but needs at least 4" },
  { "a multiplied code", code "2 * bits(b.qs[0], 0, 4)", "only a factor may be" },
  { "a factor that grows too wide", scale "b.d, 2 * b.s[g] + 1", "once it is multiplied by 2" },
  { "a fraction in a factor", scale "b.d, b.s[g] + 0.5", "a whole Lua number, not 0.5" },
  { "a third of a float", scale "b.d / 3", "ops.lua:5:", "only by a power of two" },
  { "a reciprocal", scale "1 / b.d", "cannot compute" },
  { "a factor in the float", scale "b.s[g] * b.d", "as a second result" },
  { "a float of integers", scale "as_float(b.s[0], u8)", "float dtype", "not the dtype u8" },
  { "a half for a code", code "b.d", "must be an 8-bit float", "the format's table" },
  { "a number from zero", zero "8", "zero 0 must be an integer field" },
  { "a zero among the codes", zero "b.qs[0]", "code 0 and zero 0 both use bit 0 of byte 2" },
  { "three entries", book '"12 34 56"', "ops.lua:4:", "3 entries, but needs a power of two" },
  { "entries of two lengths", book '"12 345"', "entry 1 of the codebook has 3 codes, not 2" },
  { "a level in a codebook", book "{ { 1, -1 }, { 0, 1 } }", "entry 0", "makes levels of them" },
  { "a wide index", book('"12 34"', "book(b.qs[0], 0)"), "2 entries, but its index has 8 bits" },
  { "a code past an entry", book('"12 34"', "book(bits(b.s[0], 0, 1), i)"), "0 to 1, but not 2" },
  { "a codebook in brackets", book('"12 34"', "book[b.s[0]]"), "call a codebook" },
  {
    "an index from a codebook",
    book('"10 01"', "book(book(bits(b.s[0], 0, 1), 0), 0)"),
    "takes bits that the block holds",
  },
  {
    "codes of two kinds",
    book('"10 01"', "i < 16 and book(bits(b.qs[i], 0, 1), 0) or bits(b.qs[i - 16], 1, 1)"),
    "code 16 is derived in another way",
  },
  { "a word in a float_table", floats('{ 1, "a" }', {}), "takes a list of numbers" },
  {
    "shared bits under a float_table",
    floats("{ 1, 2 }", {
      code = code("bits(b.qs[0], 0, 4)").code,
      scale = scale("floats(bits(b.s[0], 0, 1))").scale,
    }),
    "code 0 and code 1 both use",
  },
  { "a sixth digit", code "trit(b.qs[0], 5)", "a digit from 0 to 4" },
  { "the parity of a byte", code "with_parity(b.qs[0])", "up to 7 bits from each" },
}

describe("a faulty format", function()
  for _, case in ipairs(cases) do
    it("is refused for " .. case[1], function()
      local output, status = emit(declaration(case[2]))
      assert.equal(1, status)
      for i = 3, #case do
        assert(harness.holds(output, case[i]))
      end
    end)
  end
end)

describe("a format's kernels", function()
  local function table_from(low, top)
    return { more = ("table = { %d, %s%d }"):format(low, ("0, "):rep(14), top) }
  end

  local function one_row_kernel(changed)
    return emit(declaration(changed)):match("_multiply_blocks%(.-\n}")
  end

  it("keep as many products in 16 bits as the levels allow", function()
    for top, widenings in pairs { [16] = 1, [17] = 2, [127] = 8 } do
      assert.equal(widenings, select(2, one_row_kernel(table_from(0, top)):gsub("_madd_epi16", "")))
    end
  end)

  it("move the codes' signs where unsigned ones could saturate", function()
    assert.is_nil(one_row_kernel(table_from(-32, 32)):find("_mm256_sign_epi8"))
    assert.is_truthy(one_row_kernel(table_from(-127, 127)):find("_mm256_sign_epi8"))
  end)

  it("are emitted for an extension only where it has a better instruction", function()
    for target, tables in pairs {
      avx2_vnni = "dots microkernel",
      avx512_bf16 = "",
      neon_dot = "dots microkernel",
      neon_i8mm = "microkernel",
    } do
      local found = {}
      for name in emit(declaration {}, target):gmatch("const struct wick_format_(%a+)") do
        found[#found + 1] = name
      end
      assert.equal(tables, table.concat(found, " "))
    end
  end)
end)
