-- The primitives: one constructor each, which simplifies by exact identities only.
-- Arguments share one type, and a Lua number takes it. Every primitive is defined on all inputs.
local Graph = require "ir.graph"
local types = require "ir.types"

local named = types.named
local P = {}

-- Leaves ------------------------------------------------------------------------------------------

--- A number as a constant of some type has it. An f32 keeps its f64 value until it is emitted, for
--- the reference target's sake.
---@param t Type
---@param value number
---@return number
local function held_as(t, value)
  if t.is_mask then return value ~= 0 and 1 or 0 end
  if t.is_float then return value == value and value * 1.0 or math.abs(value) end
  return types.wrap(t, value // 1 | 0)
end

---@param graph Graph
---@param t Type
---@param value number
---@return Node
function P.constant(graph, t, value) return graph:node("constant", t, {}, held_as(t, value)) end

---@param graph Graph
---@param t Type
---@param position integer
---@return Node
function P.param(graph, t, position)
  return graph:node("param", t, {}, position, Graph.rate.CALL)
end

---@param graph Graph
---@param t Type
---@param position integer
---@return Node
function P.operand(graph, t, position)
  return graph:node("operand", t, {}, position, Graph.rate.ROW | Graph.rate.COLUMN)
end

--- Makes nodes of one type from nodes and numbers. Masks take the width of the first.
---@param ... Operand
---@return Node[]
local function unify(...)
  local args, model = { ... }, nil
  for _, arg in ipairs(args) do
    if type(arg) == "table" and (not model or model.op == "constant") then model = arg end
  end
  assert(model, "a primitive needs a node among its arguments")
  for i, arg in ipairs(args) do
    if type(arg) == "number" then
      args[i] = P.constant(model.graph, model.type, arg)
    elseif arg.type ~= model.type then
      assert(arg.type.is_mask and model.type.is_mask, "a primitive's arguments differ in type")
      args[i] = P.convert(arg, model.type)
    end
  end
  return args
end

---@param node Node
---@param value number
---@return boolean
local function is(node, value) return node.op == "constant" and node.attr == value end

--- The constructor of a primitive whose result has its arguments' type.
---@param op string
---@param simplify (fun(a: Node, b: Node): Node?)?
---@return fun(...: Operand): Node
local function uniform(op, simplify)
  return function(...)
    local args = unify(...)
    return simplify and simplify(args[1], args[2]) or args[1].graph:node(op, args[1].type, args)
  end
end

-- Arithmetic --------------------------------------------------------------------------------------

P.add = uniform("add", function(a, b) return a.type.is_integer and is(b, 0) and a or nil end)
P.sub = uniform("sub")
P.mul = uniform("mul", function(a, b) return is(b, 1) and a or is(a, 1) and b or nil end)
P.div = uniform("div", function(a, b)
  local power = b.op == "constant" and math.floor(math.log(math.abs(b.attr), 2) + 0.5)
  if power and math.abs(power) < 127 and 2.0 ^ power == math.abs(b.attr) then
    return P.mul(a, 1 / b.attr)
  end
end)
P.neg = uniform("neg", function(a)
  if a.op == "constant" then return P.constant(a.graph, a.type, -a.attr) end
  return a.op == "neg" and a.args[1] or nil
end)
P.abs = uniform("abs", function(a) return not a.type.is_signed and a or nil end)
P.sqrt = uniform("sqrt")
P.fma = uniform("fma") -- a * b + c, rounded once
P.mad = uniform("mad") -- the same where the target has FMA, and rounded twice elsewhere
P.floor, P.ceil = uniform("floor"), uniform("ceil")
P.round, P.trunc = uniform("round"), uniform("trunc") -- round takes halves to even
P.min, P.max = uniform("min"), uniform("max") -- NaN wins, and -0 is below +0
P.lesser = uniform("lesser") -- a < b ? a : b
P.greater = uniform("greater") -- a > b ? a : b
P.quotient = uniform("quotient") -- of integers, toward zero; x / 0 is 0, and MIN / -1 wraps

--- The product of the low 32 bits of two u64s, which many targets give in one step.
P.mul_halves = uniform("mul_halves", function(a) return is(a, 0) and a or nil end)

P.scale = uniform("scale") -- a * 2^b, for a near 1 and a whole b up to twice the exponent's range

--- x is significand * 2^exponent, with the significand from 3/4 to below 3/2, for logarithms.
--- Zeros and +inf have the significand 1 and an infinite exponent; below 0, both are NaN.
P.significand, P.exponent = uniform("significand"), uniform("exponent")

-- Bits --------------------------------------------------------------------------------------------

P.band, P.bor, P.bxor = uniform("and"), uniform("or"), uniform("xor")
P.bnot = uniform("not", function(a) return a.op == "not" and a.args[1] or nil end)
P.popcount, P.clz = uniform("popcount"), uniform("clz")

--- A count that is negative, or at least the width, shifts everything out.
---@param op string
---@return fun(a: Operand, count: Operand): Node
local function shift(op)
  return uniform(op, function(a, count)
    if count.op ~= "constant" or not math.ult(count.attr, a.type.bits) then return nil end
    return count.attr == 0 and a or a.graph:node(op .. "_by", a.type, { a }, count.attr)
  end)
end
P.shl, P.shr = shift("shl"), shift("shr")

-- Tables ------------------------------------------------------------------------------------------

local Table = { __tostring = function(attr) return attr.spelling end }

local attrs = setmetatable({}, { __mode = "k" }) -- by their entries, as a long one is slow to spell

--- A node whose attribute holds the `entries` of a table.
---@param op string
---@param index Node
---@param t Type of the entries
---@param entries number[]
---@return Node
function P.from_table(op, index, t, entries)
  if not attrs[entries] then
    local spellings = {}
    for i, entry in ipairs(entries) do
      spellings[i] = (t.is_float and "%a" or "%x"):format(entry)
    end
    attrs[entries] =
      setmetatable({ entries = entries, spelling = table.concat(spellings, ",") }, Table)
  end
  return index.graph:node(op, t, { index }, attrs[entries])
end

--- The entry that the low bits of an integer number. The table is first lengthened to a power of
--- two, with copies of its last entry.
---@param index Node
---@param t Type
---@param entries number[]
---@return Node
function P.lookup(index, t, entries)
  local held = {}
  repeat
    local entry = held_as(t, entries[math.min(#held + 1, #entries)])
    held[#held + 1] = t == named.f32 and string.unpack("f", string.pack("f", entry)) or entry
  until #held >= #entries and #held & #held - 1 == 0
  return P.from_table("lookup", index, t, held)
end

-- Bytes within a word -----------------------------------------------------------------------------

--- A node whose attribute is 16 bytes, as four words of C.
---@param op string
---@param x Node
---@param byte fun(i: integer): integer
---@return Node
local function with_bytes(op, x, byte)
  local words = { 0, 0, 0, 0 }
  for i = 0, 15 do
    words[i // 4 + 1] = types.wrap(named.i32, words[i // 4 + 1] | (byte(i) & 0xff) << i % 4 * 8)
  end
  return x.graph:node(op, x.type, { x }, table.concat(words, ", "))
end

--- Replaces each byte of a u32, which must be below 16, by one of 16 entries.
---@param x Node
---@param entries integer[]
---@return Node
function P.lookup_bytes(x, entries)
  return with_bytes("lookup_bytes", x, function(i) return entries[i + 1] end)
end

--- The bytes of a u32 that those of `order` number. It has no expansion, so use it under `native`.
---@param x Node
---@param order integer
---@return Node
function P.pick_bytes(x, order)
  return with_bytes("pick_bytes", x, function(i) return i // 4 * 4 + (order >> i % 4 * 8 & 3) end)
end

--- Transposes the 4 by 4 bytes of each piece of a u32, on a target that has `pick_bytes`.
---@param x Node
---@return Node
function P.transpose_bytes(x)
  return with_bytes("pick_bytes", x, function(i) return i % 4 * 4 + i // 4 end)
end

P.add_halves = uniform("add_halves") -- of an i32: the sum of its two i16s
P.dot_halves = uniform("dot_halves") -- the sum of those halves' products; it has no expansion
P.mul_sign = uniform("mul_sign") -- a, negated if b is negative; and a or 0 if b is 0

-- Across lanes, for skeletons that fill whole vectors. A piece is 16 bytes. -----------------------

--- Shifts every lane of a u32 by one count, which is C for a number below 32.
---@param op "shl"|"shr"
---@param x Node
---@param count string|integer
---@return Node
function P.shift_all(op, x, count) return x.graph:node(op .. "_all", x.type, { x }, count) end

P.zip_low, P.zip_high = uniform("zip_low"), uniform("zip_high") -- half of each piece of a and b
P.even_pieces, P.odd_pieces = uniform("even_pieces"), uniform("odd_pieces") -- a's, and then b's

-- Comparison and choice ---------------------------------------------------------------------------

---@param op string
---@return fun(a: Operand, b: Operand): Node
local function comparison(op)
  return function(a, b)
    local args = unify(a, b)
    return args[1].graph:node(op, types.mask(args[1].type.bits), args)
  end
end
P.eq, P.ne, P.lt, P.le = comparison("eq"), comparison("ne"), comparison("lt"), comparison("le")

---@param mask Node
---@param yes Operand
---@param no Operand
---@return Node
function P.select(mask, yes, no)
  local a, b = table.unpack(unify(yes, no))
  if a == b or is(mask, 1) then return a end
  if is(mask, 0) then return b end
  if mask.op == "not" then return P.select(mask.args[1], b, a) end
  if a.type.is_mask then return (mask & a) | (~mask & b) end
  return a.graph:node("select", a.type, { P.convert(mask, types.mask(a.type.bits)), a, b })
end

--- select(mask, unusual, usual), where `unusual` is computed only if some lane wants it.
---@param mask Node
---@param unusual Operand
---@param usual Operand
---@return Node
function P.rare(mask, unusual, usual)
  local slow, fast = table.unpack(unify(unusual, usual))
  if fast.type.is_mask then return P.select(mask, slow, fast) end
  mask = P.convert(mask, types.mask(fast.type.bits))
  return fast.graph:node("rare", fast.type, { mask, fast, slow })
end

-- Conversion --------------------------------------------------------------------------------------

---@param x Node
---@param t Type of the same width, unless x fills a whole vector
---@return Node
function P.bitcast(x, t)
  if x.op == "bitcast" then x = x.args[1] end
  if x.type == t then return x end
  if x.op == "constant" and not t.is_storage and t.bits == x.type.bits then
    local formats = { f32 = "f", f64 = "d" }
    local integer = "i" .. t.bytes
    local value = x.type.is_float and x.attr or types.wrap(types.integer(t.bits, true), x.attr)
    local bytes = string.pack(formats[x.type.name] or integer, value)
    value = string.unpack(formats[t.name] or integer, bytes)
    if value == value then return P.constant(x.graph, t, value) end -- a NaN would lose its bits
  end
  return x.graph:node("bitcast", t, { x })
end

--- The node of storage type `t` that x was widened from, so that moving data never converts it.
---@param x Node
---@param t Type
---@return Node?
local function stored(x, t)
  if x.op == "convert" and x.args[1].type == t then return x.args[1] end
  local a = x.op == "select" and stored(x.args[2], t)
  local b = a and stored(x.args[3], t)
  if not (a and b) then return nil end
  local bits = types.integer(t.bits)
  return P.bitcast(P.select(x.args[1], P.bitcast(a, bits), P.bitcast(b, bits)), t)
end

--- Rounds once, to even. Floats become integers by truncating and saturating, with NaN to 0;
--- integers wrap; a mask means "not zero".
---@param x Node
---@param t Type
---@return Node
function P.convert(x, t)
  local from = x.type
  if from == t then return x end
  if from.is_storage and t ~= from.compute then return P.convert(P.convert(x, from.compute), t) end
  if t.is_storage then
    if t == named.bool or from.is_mask then x = P.convert(x, t.compute) end
    return stored(x, t) or x.graph:node("convert", t, { x })
  end
  if from.is_mask and t.is_mask and x.op == "convert" and x.args[1].type.is_mask then
    return P.convert(x.args[1], t)
  end
  if x.op == "constant" and not from.is_float and not t.is_float then
    return P.constant(x.graph, t, x.attr)
  end
  if from.is_mask and not t.is_mask then return P.select(x, P.constant(x.graph, t, 1), 0) end
  if t.is_mask and from ~= named.bool and not from.is_mask then return P.convert(P.ne(x, 0), t) end
  if from.is_integer and t.is_integer and from.bits == t.bits then return P.bitcast(x, t) end
  return x.graph:node("convert", t, { x })
end

--- Float to integer toward zero, and cheaper than `convert`: out of range, it gives any value.
---@param x Node
---@param t Type
---@return Node
function P.chop(x, t) return x.graph:node("chop", t, { x }) end

-- Calls -------------------------------------------------------------------------------------------

--- A function of C's math library, called for one lane at a time.
---@param name string its name for doubles
---@param ... Operand
---@return Node
function P.libm(name, ...)
  local args = unify(...)
  return args[1].graph:node("libm", args[1].type, args, name)
end

--- A library function's result, by its plain definition and by a tuned body. Lowering picks one.
---@param name string
---@param definition Node
---@param tuned Node
---@return Node
function P.call(name, definition, tuned)
  return tuned.graph:node("call", tuned.type, unify(tuned, definition), name)
end

--- `yes` on targets that have the named primitive as an instruction, and `no` on the rest.
---@param primitive string
---@param yes Operand
---@param no Operand
---@return Node
function P.native(primitive, yes, no)
  local args = unify(yes, no)
  return args[1].graph:node("native", args[1].type, args, primitive)
end

local Node = Graph.Node
Node.__add, Node.__sub, Node.__mul, Node.__div = P.add, P.sub, P.mul, P.div
Node.__band, Node.__bor, Node.__bxor, Node.__shl, Node.__shr = P.band, P.bor, P.bxor, P.shl, P.shr
Node.__unm = function(a) return P.neg(a) end
Node.__bnot = function(a) return P.bnot(a) end

return P
