-- The rules that AVX2 and AVX-512 share, since only the intrinsics' prefix differs.
-- A type narrower than a kernel's widest fills the low part of a register.
local Target = require "targets.target"
local types = require "ir.types"

local define = Target.define
local x86 = {}

--- The words of the rules for one type at one vector width.
---@param target Target
---@param t Type
---@return table<string, string|integer>
function x86.words(target, t)
  local width = target.bytes * 8
  return {
    mm = "_mm" .. width,
    si = "si" .. width,
    bits = t.bits,
    name = t.name,
    p = t.bits == 32 and "ps" or "pd",
    i = "epi" .. t.bits,
    e = (t.is_signed and "epi" or "epu") .. t.bits,
    half = "si" .. width // 2,
  }
end

--- The low `bytes` of the integer vector $1, in the narrowest register that holds them.
---@param target Target
---@param bytes integer
---@return string
local function low(target, bytes)
  local width = target.bytes * 8
  if width == 256 then return "wick_low($1)" end
  return ("_mm%d_castsi%d_si%d($1)"):format(width, width, math.max(bytes * 8, 128))
end

--- The inverse of `low`, around an expression.
---@param target Target
---@param bytes integer
---@param expression string
---@return string
function x86.raise(target, bytes, expression)
  local width = target.bytes * 8
  return ("_mm%d_castsi%d_si%d(%s)"):format(width, math.max(bytes * 8, 128), width, expression)
end

---@param target Target
local function define_floats(target)
  local half = target.bytes // 2
  for _, t in ipairs(Target.floats) do
    define(target, t.name, x86.words(target, t), {
      splat = "{mm}_set1_{p}($1)",
      sqrt = "{mm}_sqrt_{p}($1)",
      neg = "-$1", -- which, unlike an xor, the C compiler folds into a fused multiply-add
      add = "{mm}_add_{p}($*)",
      sub = "{mm}_sub_{p}($*)",
      mul = "{mm}_mul_{p}($*)",
      div = "{mm}_div_{p}($*)",
      fma = "{mm}_fmadd_{p}($*)",
      mad = "{mm}_fmadd_{p}($*)",
      accumulate = 'WICK_ACCUMULATE("vfmadd231{p}", $*)', -- a statement, for tiles
      lesser = "{mm}_min_{p}($*)",
      greater = "{mm}_max_{p}($*)",
    })
  end
  local words = x86.words(target, types.named.f32)
  words.full, words.part = target.bytes * 8, half * 8
  for suffix, rules in pairs {
    ["f32.f64"] = { convert = "{mm}_cvtps_pd({mm}_castps{full}_ps{part}($1))" },
    ["f64.f32"] = { convert = "{mm}_zextps{part}_ps{full}({mm}_cvtpd_ps($1))" },
    ["i32.f32"] = { convert = "{mm}_cvtepi32_ps($1)" },
    ["i32.f64"] = { convert = "{mm}_cvtepi32_pd(" .. low(target, half) .. ")" },
    ["f32.i32"] = { chop = "{mm}_cvttps_epi32($1)" },
    ["f64.i32"] = { chop = x86.raise(target, half, "{mm}_cvttpd_epi32($1)") },
    ["f16.f32"] = { convert = "{mm}_cvtph_ps(" .. low(target, half) .. ")" },
    ["f32.f16"] = { convert = x86.raise(target, half, "{mm}_cvtps_ph($1, WICK_NEAREST)") },
  } do
    define(target, suffix, words, rules)
  end
end

---@param target Target
local function define_integers(target)
  for _, t in ipairs(Target.integers) do
    local words, right = x86.words(target, t), t.is_signed and "sra" or "srl"
    define(target, t.name, words, {
      splat = "{mm}_set1_{i}((int{bits}_t)$1)",
      add = "{mm}_add_{i}($*)",
      sub = "{mm}_sub_{i}($*)",
      mul = t.bits == 8 and "wick_mul8($*)" or "{mm}_mullo_{i}($*)",
      mul_halves = t.name == "u64" and "{mm}_mul_epu32($*)",
      abs = "{mm}_abs_{i}($1)",
      min = "{mm}_min_{e}($*)",
      max = "{mm}_max_{e}($*)",
      ["and"] = "{mm}_and_{si}($*)",
      ["or"] = "{mm}_or_{si}($*)",
      xor = "{mm}_xor_{si}($*)",
      shl_by = t.bits == 8 and "wick_shl8($1, $n)" or "{mm}_slli_{i}($1, $n)",
      shr_by = t.bits == 8 and "wick_" .. right .. "8($1, $n)"
        or "{mm}_" .. right .. "i_{i}($1, $n)",
      shl = t.bits > 8 and "{mm}_sllv_{i}($*)",
      shr = t.bits > 8 and "{mm}_" .. right .. "v_{i}($*)",
      popcount = "wick_popcount{bits}($1)",
      zip_low = "{mm}_unpacklo_{i}($*)",
      zip_high = "{mm}_unpackhi_{i}($*)",
    })
    for _, wider in ipairs(Target.integers) do
      if wider.bits > t.bits then
        local source = low(target, target.bytes * t.bits // wider.bits)
        define(
          target,
          t.name .. "." .. wider.name,
          words,
          { convert = ("{mm}_cvt{e}_epi%d(%s)"):format(wider.bits, source) }
        )
      end
    end
  end
end

--- What works on the bytes and the halves of words.
---@param target Target
local function define_words(target)
  local words = x86.words(target, types.named.u32)
  words.table = "wick_repeat(_mm_setr_epi32($n))"
  -- A statement that hides where a sum came from, so that the C compiler doesn't reorder its terms.
  words.pin = '__asm__("" : "+v"($1))'
  define(target, "u32", words, {
    lookup_bytes = "{mm}_shuffle_epi8({table}, $1)",
    pick_bytes = "{mm}_shuffle_epi8($1, {table})",
  })
  define(target, "i32", words, { dot_halves = "{mm}_madd_epi16($*)", pin = "{pin}" })
  target.instructions = { -- an addition follows each, which need not take a multiplier's port
    { "vpmaddwd", a = "i16", b = "i16", sums = "i32", depth = 2, cycles = 1.3,
      rule = 'WICK_ACCUMULATE("vpaddd", $1, $1, {mm}_madd_epi16($2, $3))' },
    { "vpmaddubsw", a = "u8", b = "i8", sums = "i16", depth = 2, saturates = true,
      rule = "$1 = {mm}_add_epi16($1, {mm}_maddubs_epi16($2, $3)); {pin}" },
  }
  for _, instruction in ipairs(target.instructions) do
    instruction.rule = instruction.rule:gsub("{(%w+)}", words)
  end
end

---@param fields table
---@return Target
function x86.target(fields)
  local target = Target.extend(nil, fields)
  local width = target.bytes * 8
  local plain = "__m" .. width .. "i"
  for name in pairs(types.named) do
    target.register[name] = plain
  end
  target.register.f32, target.register.f64 = "__m" .. width, "__m" .. width .. "d"
  local suffix =
    { [plain] = "si" .. width, [target.register.f32] = "ps", [target.register.f64] = "pd" }
  Target.define_bitcasts(
    target,
    function(from, to) return ("_mm%d_cast%s_%s($1)"):format(width, suffix[from], suffix[to]) end,
    plain
  )
  Target.define_lookups(target)
  define_floats(target)
  define_integers(target)
  define_words(target)
  target.rules["splat.bool"] = target.rules["splat.u8"]
  return target
end

---@type Instruction
x86.vpdpbusd =
  { "vpdpbusd", a = "u8", b = "i8", sums = "i32", depth = 4, rule = "WICK_VPDPBUSD($*)" }

return x86
