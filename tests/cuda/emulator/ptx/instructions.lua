-- Every PTX instruction that the emulator knows, with its meaning in C. Any other is refused.
--
-- In a mnemonic, `a|b` is a choice, `a?` may be left out, and capitals name a set of choices.
-- In the C, $2 is the mnemonic's second part ("any" if it was left out), and:
--   T  its last type; D  its first;  N  the bits of T
--   U  T as unsigned;  W  T twice as wide;  I  T as an integer;  SITE  its number (see flow.lua)
-- An operand is a `word` (see machine.h), read as T unless it names a member. Integers wrap.

local sets = {
  INT = "s16|u16|s32|u32|s64|u64",
  SIGNED = "s16|s32|s64",
  BITS = "b16|b32|b64",
  BYTE = "s8|u8",
  FLOAT = "f32|f64",
  DATA = "b8|s8|u8|b16|s16|u16|b32|s32|u32|f32|b64|s64|u64|f64",
  SPACE = "global|shared|local|const|param",
  ROUND = "rn|rz|rm|rp",
  LANES = "up|down|bfly|idx",
  CACHE = "ca|cg|cs|cv|wb|wt",
  EVICT = "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate",
  PREFETCH = "L2::64B|L2::128B",
}

local forms = {}

--- `since` is the oldest target that has it. The first form that fits an instruction is taken.
local function form(syntax, template, since)
  table.insert(forms, { syntax, template, since or 0 })
end

-- Moves.
form("mov.INT|BITS|FLOAT|pred d, a", "d = a")
form("mov.b32 d, {a, b}", "d = a.u16 | (u32)b.u16 << 16")
form("mov.b64 d, {a, b}", "d = a.u32 | (u64)b.u32 << 32")
form("mov.b64 d, {a, b, c, e}", "d = a.u16 | (u64)b.u16 << 16 | (u64)c.u16 << 32 | e.u64 << 48")
form("mov.b32 {d, e}, a", "d.u16 = a; e.u16 = a >> 16")
form("mov.b64 {d, e}, a", "d.u32 = a; e.u32 = a >> 32")
form("mov.b64 {d, e, f, g}, a", "d.u16 = a; e.u16 = a >> 16; f.u16 = a >> 32; g.u16 = a >> 48")
form("selp.INT|BITS|FLOAT d, a, b, c", "d = c.pred ? a : b")

-- Integers. A GPU doesn't trap on division by zero: the result is unspecified.
form("add.INT d, a, b", "d = a + b")
form("sub.INT d, a, b", "d = a - b")
form("neg.SIGNED d, a", "d = -a")
form("abs.SIGNED d, a", "d = a < 0 ? -a : a")
form("min.INT d, a, b", "d = a < b ? a : b")
form("max.INT d, a, b", "d = a > b ? a : b")
form("mul.lo.INT d, a, b", "d = a * b")
form("mul.hi.INT d, a, b", "d = (W)a * b >> N")
form("mul.wide.s16|u16|s32|u32 d, a, b", "d.W = (W)a * b")
form("mad.lo.INT d, a, b, c", "d = a * b + c")
form("mad.hi.INT d, a, b, c", "d = ((W)a * b >> N) + c")
form("mad.wide.s16|u16|s32|u32 d, a, b, c", "d.W = (W)a * b + c.W")
form("div.INT d, a, b", "d = b == 0 ? -1 : IS_SIGNED(T) && b == -1 ? -a : a / b")
form("rem.INT d, a, b", "d = b == 0 ? -1 : IS_SIGNED(T) && b == -1 ? 0 : a % b")
form("dp4a.s32|u32.s32|u32 d, a, b, c", "d = c + dot_bytes(a, IS_SIGNED($2), b, IS_SIGNED($3))", 61)
for half, shift in pairs({ lo = 0, hi = 16 }) do
  form("dp2a." .. half .. ".s32|u32.s32|u32 d, a, b, c",
    "d = c + dot_halves(a, IS_SIGNED($3), b >> " .. shift .. ", IS_SIGNED($4))", 61)
end

--- Adds an instruction of a multi-word sum: ".cc" writes the carry, and a "c" reads it.
local function carrying(opcode, part, operands, sum, sign)
  local types = ".u32|u64 " .. operands
  local keep = "; d = sum; carry = sum >> N & 1"
  form(opcode .. part .. ".cc" .. types, "u128 sum = " .. sum .. keep)
  form(opcode .. "c" .. part .. ".cc" .. types, "u128 sum = " .. sum .. sign .. "carry" .. keep)
  form(opcode .. "c" .. part .. types, "d = " .. sum .. sign .. "carry")
end

carrying("add", "", "d, a, b", "(W)a + b", " + ")
carrying("sub", "", "d, a, b", "(W)a - b", " - ")
carrying("mad", ".lo", "d, a, b, c", "(W)(a * b) + c", " + ")
carrying("mad", ".hi", "d, a, b, c", "((W)a * b >> N) + c", " + ")

-- Bits. A shift count is clamped to the width.
form("and.BITS|pred d, a, b", "d = a & b")
form("or.BITS|pred d, a, b", "d = a | b")
form("xor.BITS|pred d, a, b", "d = a ^ b")
form("not.BITS d, a", "d = ~a")
form("not.pred d, a", "d = !a")
form("lop3.b32 d, a, b, c, e", "d = look_up_bits(a, b, c, e)")
form("shl.BITS d, a, b", "d = b.u32 < N ? a << b.u32 : 0")
form("shr.INT|BITS d, a, b", "d = b.u32 < N ? a >> b.u32 : a < 0 ? -1 : 0")
form("shf.l.wrap.b32 d, a, b, c", "d = ((u64)b << 32 | a) << c % 32 >> 32")
form("shf.r.wrap.b32 d, a, b, c", "d = ((u64)b << 32 | a) >> c % 32")
form("popc.b32|b64 d, a", "d.u32 = __builtin_popcountll(a)")
form("clz.b32|b64 d, a", "d.u32 = a ? __builtin_clzll(a) - (64 - N) : N")
form("bfind.shiftamt.u32|u64 d, a", "d.u32 = a ? __builtin_clzll(a) - (64 - N) : -1")
form("brev.b32|b64 d, a", "d = reverse_bits(a) >> (64 - N)")
form("bfe.s32|u32|s64|u64 d, a, b, c", "d = extract_bits(a, b.u8, c.u8, N, IS_SIGNED(T))")
form("bfi.b32|b64 d, a, b, c, e", "d = insert_bits(a, b, c.u8, e.u8, N)")
form("prmt.b32 d, a, b, c", "d = permute_bytes(a, b, c)")

-- Comparisons. Of floats, the plain ones are false for NaN, and those that end in "u" are true.
for name, operator in pairs({ eq = "==", lt = "<", le = "<=", gt = ">", ge = ">=" }) do
  local holds = "a " .. operator .. " b"
  form("setp." .. name .. ".INT|BITS|FLOAT p, a, b", "p.pred = " .. holds)
  form("setp." .. name .. "u.FLOAT p, a, b", "p.pred = a != a || b != b || " .. holds)
end
form("setp.ne.INT|BITS|FLOAT p, a, b", "p.pred = a < b || a > b")
form("setp.neu.FLOAT p, a, b", "p.pred = a != b")
form("setp.num.FLOAT p, a, b", "p.pred = a == a && b == b")
form("setp.nan.FLOAT p, a, b", "p.pred = a != a || b != b")

--- Adds a float instruction in its four roundings.
local function rounded(opcode, rest, expression)
  local statement = "d.D = result_D(" .. expression .. ")"
  form(opcode .. ".rn." .. rest, statement)
  form(opcode .. ".ROUND." .. rest,
    "set_rounding(ROUND_$2); " .. statement .. "; set_rounding(ROUND_rn)")
end

-- Floats. ptxas may fuse a product and a sum that name no rounding; here each is rounded.
form("add.FLOAT d, a, b", "d = result_T(a + b)")
form("sub.FLOAT d, a, b", "d = result_T(a - b)")
form("mul.FLOAT d, a, b", "d = result_T(a * b)")
rounded("add", "FLOAT d, a, b", "a + b")
rounded("sub", "FLOAT d, a, b", "a - b")
rounded("mul", "FLOAT d, a, b", "a * b")
rounded("div", "FLOAT d, a, b", "a / b")
rounded("rcp", "FLOAT d, a", "1 / a")
rounded("sqrt", "FLOAT d, a", "__builtin_sqrt(a)")
rounded("fma", "f32 d, a, b, c", "__builtin_fmaf(a, b, c)")
rounded("fma", "f64 d, a, b, c", "__builtin_fma(a, b, c)")
form("neg.FLOAT d, a", "d = result_T(-a)")
form("abs.FLOAT d, a", "d = result_T(__builtin_fabs(a))")
form("min.FLOAT d, a, b", "d = result_T(smaller(a, b))")
form("max.FLOAT d, a, b", "d = result_T(larger(a, b))")
form("min.NaN.f32 d, a, b", "d = result_T(a != a || b != b ? a + b : smaller(a, b))", 80)
form("max.NaN.f32 d, a, b", "d = result_T(a != a || b != b ? a + b : larger(a, b))", 80)
form("copysign.FLOAT d, a, b", "d.U = a.U >> (N - 1) << (N - 1) | b.U << 1 >> 1")

-- 16-bit floats, alone and in pairs. Each operation is one fused multiply-add, of these arguments.
for half, one in pairs({ f16 = "0x3C00", bf16 = "0x3F80" }) do
  for syntax, arguments in pairs({
    ["fma.rn.%s d, a, b, c"] = "a#, b#, c#",
    ["add.rn?.%s d, a, b"] = "a#, " .. one .. ", b#",
    ["sub.rn?.%s d, a, b"] = "b#, 0x8000 | " .. one .. ", a#",
    ["mul.rn?.%s d, a, b"] = "a#, b#, 0x8000",
  }) do
    local since = half == "f16" and 53 or syntax:find("^fma") and 80 or 90
    local call = "fma_" .. half .. "(" .. arguments .. ")"
    local low, high = call:gsub("#", ".u16"), call:gsub("#", ".u32 >> 16")
    form(syntax:format(half), "d.u16 = " .. low, since)
    form(syntax:format(half .. "x2"), "d.u32 = (u32)" .. high .. " << 16 | " .. low, since)
  end
end

--- Adds an f32 approximation of a function of x. It is computed better than a GPU would.
local function approximate(opcode, expression)
  local template = "f64 x = %s(a); d = %s(" .. expression .. ")"
  form(opcode .. ".approx.f32 d, a", template:format("", "result_f32"))
  form(opcode .. ".approx.ftz.f32 d, a", template:format("flush_f32", "flush_f32"))
end

approximate("rcp", "1 / x")
approximate("sqrt", "__builtin_sqrt(x)")
approximate("rsqrt", "1 / __builtin_sqrt(x)")
approximate("ex2", "__builtin_exp2(x)")
approximate("lg2", "__builtin_log2(x)")
form("div.approx|full.f32 d, a, b", "d = result_f32(a / b)")
form("div.approx.ftz.f32 d, a, b", "d = flush_f32(flush_f32(a) / flush_f32(b))")
form("rsqrt.approx.f64 d, a", "d = 1 / __builtin_sqrt(a)")
form("rcp.approx.ftz.f64 d, a", "d = high_half(1 / high_half(a))")
form("rsqrt.approx.ftz.f64 d, a", "d = high_half(1 / __builtin_sqrt(high_half(a)))")

-- Conversions. An integer result fills its register, which may be wider than its type.
form("cvt.INT|BYTE.INT|BYTE d, a", "d.s64 = (D)a")
rounded("cvt", "FLOAT.INT|BYTE d, a", "a")
rounded("cvt", "f32.f64 d, a", "a")
form("cvt.f64.f32 d, a", "d.f64 = a")
form("cvt.sat.f32.f32 d, a", "d = a > 1 ? 1 : a > 0 ? a : 0")
for mode in sets.ROUND:gmatch("%a+") do
  local whole = "to_whole(ROUND_" .. mode .. ", a)"
  form("cvt." .. mode .. "i.FLOAT.FLOAT d, a", "d.D = result_D(" .. whole .. ")")
  form("cvt." .. mode .. "i.INT|BYTE.FLOAT d, a",
    "d.u64 = to_integer(" .. whole .. ", 8 * sizeof(D), IS_SIGNED(D), N)")
end
form("cvt.rn.f16.FLOAT|INT|BYTE d, a", "d.u16 = to_f16(a)")
form("cvt.rn.bf16.f32 d, a", "d.u16 = to_bf16(a)", 80)
form("cvt.rn.bf16.f64|INT|BYTE d, a", "d.u16 = to_bf16(a)", 90)
form("cvt.FLOAT.f16 d, a", "d.D = from_f16(a.u16)")
form("cvt.f32.bf16 d, a", "d.D = from_bf16(a.u16)", 80)
form("cvt.f64.bf16 d, a", "d.D = from_bf16(a.u16)", 90)
form("cvt.rn.f16x2.f32 d, a, b", "d.u32 = (u32)to_f16(a) << 16 | to_f16(b)", 80)
form("cvt.rn.bf16x2.f32 d, a, b", "d.u32 = (u32)to_bf16(a) << 16 | to_bf16(b)", 80)

-- Addresses always carry their space, so converting one changes little.
form("cvta.to?.global|local|const|param.u64 d, a", "d = a")
form("cvta.shared.u64 d, a", "d = ADDRESS(SPACE_shared, a.u32)")
form("cvta.to.shared.u64 d, a", "d = a.u32")

-- Loads and stores. A load fills its register too.
for _, names in ipairs({ { "d" }, { "d", "e" }, { "d", "e", "f", "g" } }) do
  local suffix = #names > 1 and ".v" .. #names or ""
  local list = #names > 1 and "{" .. table.concat(names, ", ") .. "}" or names[1]
  local at = "I *at = reach(SPACE_$3, a.u64, " .. #names .. " * sizeof(I), "
  local load, store = at .. "READ, SITE)", at .. "WRITE, SITE)"
  for index, name in ipairs(names) do
    load = ("%s; %s.s64 = at[%d]"):format(load, name, index - 1)
    store = ("%s; at[%d] = %s.I"):format(store, index - 1, name)
  end
  local loaded = suffix .. ".DATA " .. list .. ", [a]"
  local stored = suffix .. ".DATA [a], " .. list
  form("ld.volatile?.SPACE?.CACHE?.nc?" .. loaded, load)
  form("ld.volatile?.global?.CACHE?.nc?.EVICT?" .. loaded, load, 70)
  form("ld.volatile?.global?.CACHE?.nc?.EVICT?.PREFETCH" .. loaded, load, 75)
  form("ld.volatile?.global?.CACHE?.nc?.EVICT?.L2::256B" .. loaded, load, 80)
  form("st.volatile?.global|shared|local|param?.CACHE?" .. stored, store)
  form("st.volatile?.global?.EVICT" .. stored, store, 70)
end
form("prefetch.global?.L1|L2 [a]", "")

-- Asynchronous copies, of `n` bytes or of `m` and then zeros.
for cache, least in pairs({ ca = 4, cg = 16 }) do
  local syntax = "cp.async." .. cache .. ".shared.global.PREFETCH|L2::256B? [d], [a], n"
  local template = "start_copy(d.u32, a.u64, n.u32, %s.u32, " .. least .. ", SITE)"
  form(syntax, template:format("n"), 80)
  form(syntax .. ", m", template:format("m"), 80)
end
form("cp.async.commit_group", "commit_copies()", 80)
form("cp.async.wait_group n", "await_copies(n.u32)", 80)
form("cp.async.wait_all", "commit_copies(); await_copies(0)", 80)

--- Adds an atomic update of `old`. Threads switch only at barriers, so any update is atomic.
local function atomic(rest, expression)
  local fetch = "T *at = reach(SPACE_$2, a.u64, sizeof(T), ATOMIC, SITE), old = *at; "
  form("atom.global|shared?." .. rest, fetch .. "*at = " .. expression .. "; d = old")
end

atomic("add.s32|u32|u64 d, [a], b", "old + b")
atomic("min.s32|u32|s64|u64 d, [a], b", "old < b ? old : b")
atomic("max.s32|u32|s64|u64 d, [a], b", "old > b ? old : b")
atomic("inc.u32 d, [a], b", "old >= b ? 0 : old + 1")
atomic("or.b32|b64 d, [a], b", "old | b")
atomic("exch.b32|b64 d, [a], b", "b")
atomic("cas.b32|b64 d, [a], b, c", "old == b ? c : old")
form("membar.cta|gl", "")

-- Threads. `bra` and `call` name labels and functions, and so are in emit.lua.
form("ret", "return")
form("trap", "trap()")
local ONLY_BARRIER_0 = "if (a.u32 != 0) trap(); " -- which is that of __syncthreads
form("bar|barrier.sync a", ONLY_BARRIER_0 .. "sync_block(false)")
form("bar|barrier.red.popc.u32 d, a, p", ONLY_BARRIER_0 .. "d = sync_block(p.pred)")
form("bar|barrier.red.or.pred d, a, p", ONLY_BARRIER_0 .. "d = sync_block(p)")
form("bar|barrier.red.and.pred d, a, p", ONLY_BARRIER_0 .. "d = !sync_block(!p)")
form("activemask.b32 d", "d = converge(SITE)")
form("bar.warp.sync m", "sync_warp(m.u32)")
form("shfl.sync.LANES.b32 d|p, a, b, c, m", "d = shuffle(SHUFFLE_$3, a, b, c, m, &p.pred)")
form("shfl.sync.LANES.b32 d, a, b, c, m", "d = shuffle(SHUFFLE_$3, a, b, c, m, &sink.pred)")
form("vote.sync.ballot.b32 d, a, m", "d = ballot(a.pred, m)")
form("vote.sync.any.pred d, a, m", "d = ballot(a, m.u32)")
form("vote.sync.all.pred d, a, m", "d = !ballot(!a, m.u32)")
form("match.any.sync.b32|b64 d, a, m", "d.u32 = match_any(a, m.u32)", 70)
form("redux.sync.add|min|max.s32|u32 d, a, m", "d = reduce_warp(REDUCE_$3, a, m)", 80)
form("redux.sync.and|or|xor.b32 d, a, m", "d = reduce_warp(REDUCE_$3, a, m)", 80)

--- `count` operands in braces, and the same as C arguments, padded with zeros to `most`.
local function fragment(letter, count, most)
  local names, arguments = {}, {}
  for index = 1, most do
    names[index] = index <= count and letter .. index or nil
    arguments[index] = index <= count and letter .. index .. ".u32" or "0"
  end
  return "{" .. table.concat(names, ", ") .. "}", table.concat(arguments, ", ")
end

--- Statements that share out a call's result among the registers d1, d2 and so on.
local function dealt(call, count)
  local template = "u128 all = " .. call
  for index = 1, count do
    template = ("%s; d%d.u32 = all >> %d"):format(template, index, 32 * (index - 1))
  end
  return template
end

for _, count in ipairs({ 1, 2, 4 }) do
  for option, transposes in pairs({ [""] = "false", [".trans"] = "true" }) do
    local template = dealt(("load_matrices(%d, %s, a.u32, SITE)"):format(count, transposes), count)
    local operands = ".shared.b16 " .. fragment("d", count, 4) .. ", [a]"
    form("ldmatrix.sync.aligned.m8n8.x" .. count .. option .. operands, template, 75)
  end
end

--- Adds an mma of `rows` by `depth` terms and `depth` by 8. `types` are those of D, A, B and C.
local function mma(rows, depth, types, since)
  local steps = depth // (types:find("f16") and 8 or 16)
  local a, a_arguments = fragment("a", rows // 8 * steps, 4)
  local b, b_arguments = fragment("b", steps, 2)
  local c, c_arguments = fragment("c", rows // 4, 4)
  local call = ("multiply_tiles(%d, %d, FACTOR_$8, FACTOR_$9, %s, %s, %s)"):format(
    rows, depth, a_arguments, b_arguments, c_arguments)
  form(("mma.sync.aligned.m%dn8k%d.row.col.%s %s, %s, %s, %s"):format(
    rows, depth, types, fragment("d", rows // 4, 4), a, b, c), dealt(call, rows // 4), since)
end

mma(16, 8, "f32.f16.f16.f32", 75)
mma(16, 8, "f32.bf16.bf16.f32", 80)
mma(16, 16, "f32.f16.f16.f32", 80)
mma(16, 16, "f32.bf16.bf16.f32", 80)
mma(8, 16, "s32.BYTE.BYTE.s32", 75)
mma(16, 16, "s32.BYTE.BYTE.s32", 80)
mma(16, 32, "s32.BYTE.BYTE.s32", 80)

--- Adds a wgmma of 64 rows. `given` are its operands between the sums and the second factor.
local function wgmma(columns, depth, types, given, options, call)
  local count = columns // 2
  local before, after = {}, {}
  for index = 1, count do
    before[index] = ("group_sums[%d] = d%d.u32"):format(index - 1, index)
    after[index] = ("d%d.u32 = group_sums[%d]"):format(index, index - 1)
  end
  form(("wgmma.mma_async.sync.aligned.m64n%dk%d.%s %s, %s, b, p%s"):format(
    columns, depth, types, fragment("d", count, count), given, options),
    ("u32 *group_sums = own_group_sums(); %s; multiply_in_group(%d, FACTOR_$7, p.u32, %s); %s")
      :format(table.concat(before, "; "), columns, call, table.concat(after, "; ")), 90)
end

for _, columns in ipairs({ 64, 128, 256 }) do
  local a, a_arguments = fragment("a", 4, 4)
  local unsigned = "x.u32 != 1 || y.u32 != 1 ? trap(), 0 : " -- negated factors are not emulated
  for _, half in ipairs({ "f32.f16.f16", "f32.bf16.bf16" }) do
    wgmma(columns, 16, half, "a", ", x, y, t, u",
      "(" .. unsigned .. "t.u32), u.u32, a.u64, b.u64, 0, 0, 0, 0")
    wgmma(columns, 16, half, a, ", x, y, u",
      "(" .. unsigned .. "0), u.u32, 0, b.u64, " .. a_arguments)
  end
  for _, byte in ipairs({ "s32.s8.s8", "s32.u8.u8" }) do
    wgmma(columns, 32, byte, "a", "", "0, 0, a.u64, b.u64, 0, 0, 0, 0")
  end
end
form("wgmma.fence.sync.aligned", "", 90)
form("wgmma.commit_group.sync.aligned", "commit_products()", 90)
form("wgmma.wait_group.sync.aligned n", "await_products(n.u32)", 90)
form("fence.proxy.async.shared", "", 90)

return { sets = sets, forms = forms }
