-- Every PTX instruction that the emulator knows, with its meaning in C. Any other is refused.
--
-- In a mnemonic, `a|b` is a choice, `a?` may be left out, and capitals name a set of choices.
-- In the C, $2 is the mnemonic's second part ("any" if it was left out), and:
--   T  its last type; D  its first;  N  the bits of T
--   U  T as unsigned;  W  T twice as wide;  I  T as an integer
-- An operand is a `word` (see machine.h), read as T unless it names a member. Integers wrap.

local sets = {
  INT = "s16|u16|s32|u32|s64|u64",
  SIGNED = "s16|s32|s64",
  BITS = "b16|b32|b64",
  BYTE = "s8|u8",
  FLOAT = "f32|f64",
  HALF = "f16|bf16",
  DATA = "b8|s8|u8|b16|s16|u16|b32|s32|u32|f32|b64|s64|u64|f64",
  SPACE = "global|shared|local|const|param",
  ROUND = "rn|rz|rm|rp",
  LANES = "up|down|bfly|idx",
  CACHE = "ca|cg|cs|cv|wb|wt",
}

local forms = {}

local function form(syntax, template) forms[#forms + 1] = { syntax, template } end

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
form("dp4a.s32|u32.s32|u32 d, a, b, c", "d = c + dot_bytes(a, IS_SIGNED($2), b, IS_SIGNED($3))")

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
form("copysign.FLOAT d, a, b", "d.U = a.U >> (N - 1) << (N - 1) | b.U << 1 >> 1")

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
form("cvt.rn.HALF.FLOAT|INT|BYTE d, a", "d.u16 = to_$3(a)")
form("cvt.FLOAT.HALF d, a", "d.D = from_$3(a.u16)")
form("cvt.rn.f16x2.f32 d, a, b", "d.u32 = (u32)to_f16(a) << 16 | to_f16(b)")
form("cvt.rn.bf16x2.f32 d, a, b", "d.u32 = (u32)to_bf16(a) << 16 | to_bf16(b)")

-- Addresses always carry their space, so converting one changes little.
form("cvta.to?.global|local|const|param.u64 d, a", "d = a")
form("cvta.shared.u64 d, a", "d = ADDRESS(SPACE_shared, a.u32)")
form("cvta.to.shared.u64 d, a", "d = a.u32")

-- Loads and stores. A load fills its register too.
for _, names in ipairs({ { "d" }, { "d", "e" }, { "d", "e", "f", "g" } }) do
  local suffix = #names > 1 and ".v" .. #names or ""
  local list = #names > 1 and "{" .. table.concat(names, ", ") .. "}" or names[1]
  local at = "I *at = reach(SPACE_$3, a.u64, " .. #names .. " * sizeof(I), "
  local load, store = at .. "READ)", at .. "WRITE)"
  for index, name in ipairs(names) do
    load = ("%s; %s.s64 = at[%d]"):format(load, name, index - 1)
    store = ("%s; at[%d] = %s.I"):format(store, index - 1, name)
  end
  form("ld.volatile?.SPACE?.CACHE?.nc?" .. suffix .. ".DATA " .. list .. ", [a]", load)
  form("st.volatile?.global|shared|local|param?.CACHE?" .. suffix .. ".DATA [a], " .. list, store)
end

--- Adds an atomic update of `old`. Threads switch only at barriers, so any update is atomic.
local function atomic(rest, expression)
  local fetch = "T *at = reach(SPACE_$2, a.u64, sizeof(T), ATOMIC), old = *at; "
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
form("bar|barrier.sync a", "if (a.u32 != 0) trap(); sync_block()") -- __syncthreads is barrier 0
form("bar.warp.sync m", "sync_warp(m.u32)")
form("shfl.sync.LANES.b32 d|p, a, b, c, m", "d = shuffle(SHUFFLE_$3, a, b, c, m, &p.pred)")
form("shfl.sync.LANES.b32 d, a, b, c, m", "d = shuffle(SHUFFLE_$3, a, b, c, m, &sink.pred)")
form("vote.sync.ballot.b32 d, a, m", "d = ballot(a.pred, m)")
form("vote.sync.any.pred d, a, m", "d = ballot(a, m.u32)")
form("vote.sync.all.pred d, a, m", "d = !ballot(!a, m.u32)")
form("mma.sync.aligned.m16n8k16.row.col.f32.HALF.HALF.f32 "
  .. "{d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}",
  "f32 sums[] = {c0, c1, c2, c3}; "
  .. "multiply_tiles(from_$8, (u32[]){a0.U, a1.U, a2.U, a3.U, b0.U, b1.U}, sums); "
  .. "d0 = sums[0]; d1 = sums[1]; d2 = sums[2]; d3 = sums[3]")

return { sets = sets, forms = forms }
