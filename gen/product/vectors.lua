-- Vectors of one type, as C expressions.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Writer = require "emit.writer"
local constants = require "constants"
local lanes = require "product.lanes"
local lower = require "lower.lower"
local types = require "ir.types"

---@class Vectors
---@field unit Unit
---@field target Target
---@field type Type
---@field sums Vectors what a tile's sums become once it is done: as a rule, these same vectors
---@field register string their C type
---@field bytes integer
---@field lanes integer
---@field registers integer
---@field panel integer how many of them make a panel's row
local Vectors = {}
Vectors.__index = Vectors

---@param unit Unit
---@param t Type
---@param sums Type? an integer type of the same width, if the products are whole numbers
---@return Vectors
function Vectors.new(unit, t, sums)
  local target = lanes.target(unit)
  local vectors = setmetatable({
    unit = unit,
    target = target,
    type = t,
    register = target.register[t.name],
    bytes = target.bytes,
    lanes = target.bytes // t.bytes,
    registers = target.registers,
    panel = target.registers // 8,
  }, Vectors)
  vectors.sums = sums and sums ~= t and Vectors.new(unit, sums) or vectors
  return vectors
end

---@param op string
---@param ... string
---@return string
function Vectors:apply(op, ...)
  return Target.fill(self.target.rules[op .. "." .. self.type.name], { ... })
end

---@param op string
---@return boolean
function Vectors:has(op) return self.target.rules[op .. "." .. self.type.name] ~= nil end

--- Emits sum += a * b.
---@param out Writer
---@param sum string
---@param a string
---@param b string
---@param rule string? an instruction's, in place of this type's own multiply-add
function Vectors:accumulate(out, sum, a, b, rule)
  if rule then
    out:line("%s;", Target.fill(rule, { sum, a, b }))
  elseif self:has("accumulate") then
    out:line("%s;", self:apply("accumulate", sum, a, b))
  elseif self:has("mad") then
    out:line("%s = %s;", sum, self:apply("mad", a, b, sum))
  else
    out:line("%s = %s;", sum, self:apply("add", sum, self:apply("mul", a, b)))
  end
end

--- A finished sum as one of `self.sums`.
---@param sum string
---@return string
function Vectors:total(sum)
  if self.sums == self then return sum end
  local rule = self.target.rules[("chop.%s.%s"):format(self.type.name, self.sums.type.name)]
  return Target.fill(rule, { sum })
end

---@param t Type
---@param plain string
---@return string
function Vectors:from_plain(t, plain)
  return Target.fill(self.target.rules["from_plain." .. t.name], { plain })
end

---@param t Type
---@param value string
---@return string
function Vectors:to_plain(t, value)
  return Target.fill(self.target.rules["to_plain." .. t.name], { value })
end

--- Interleaves the low or the high halves of two vectors' 16-byte pieces, some bits at a time.
---@param op "zip_low"|"zip_high"
---@param bits integer
---@param a string
---@param b string
---@return string
function Vectors:zip(op, bits, a, b)
  local units = Vectors.new(self.unit, types.integer(bits))
  local function as(to, from, x) return self:from_plain(to.type, self:to_plain(from.type, x)) end
  return as(self, units, units:apply(op, as(units, self, a), as(units, self, b)))
end

--- One element in every lane.
---@param address string
---@return string
function Vectors:splat(address)
  return self:apply("splat", ("*(const %s *)(%s)"):format(self.type.c, address))
end

--- A vector's worth of elements as plain bytes; with a count, only so many, and zeros after them.
---@param address string
---@param t Type
---@param count string?
---@return string
function Vectors:read(address, t, count)
  local whole = self.lanes * t.bytes
  if not count then return ("wick_load(%s, %d)"):format(address, whole) end
  return ("wick_load_part(%s, %s, %d, %d)"):format(address, count, t.bytes, whole)
end

--- The statement that is the reverse of `read`.
---@param address string
---@param plain string
---@param t Type
---@param count string?
---@return string
function Vectors:write(address, plain, t, count)
  local whole = self.lanes * t.bytes
  if not count then return ("wick_store(%s, %s, %d);"):format(address, plain, whole) end
  return ("wick_store_part(%s, %s, %s, %d, %d);"):format(address, plain, count, t.bytes, whole)
end

---@param address string
---@param count string?
---@return string
function Vectors:load(address, count)
  return self:apply("from_plain", self:read(address, self.type, count))
end

---@param address string
---@param value string
---@param count string?
---@return string a statement
function Vectors:store(address, value, count)
  return self:write(address, self:apply("to_plain", value), self.type, count)
end

--- Emits a graph of some values, in the unit's own target, and returns the result's expression.
--- It declares names, so a scope can hold only one.
---@param out Writer
---@param inputs { type: Type, value: string }[]
---@param make fun(...: Node): Node
---@return string
function Vectors:compute(out, inputs, make)
  local block, graph, operands = Block.new(self.unit, out, self.lanes), Graph.new(), {}
  for i, input in ipairs(inputs) do
    operands[i] = P.operand(graph, input.type, i)
    operands[i].name = "given"
    block:declare(operands[i], function() return input.value end)
  end
  local roots = lower(self.unit.target, { make(table.unpack(operands)) })
  block:emit(roots)
  return block:value(roots[1])
end

---@param out Writer
---@param value string
---@param from Type
---@param to Type
---@return string
function Vectors:convert(out, value, from, to)
  local given = { type = from, value = value }
  return self:compute(out, { given }, function(x) return P.convert(x, to) end)
end

--- What an instruction takes of a factor, from a vector of it as it is stored.
---@param reading Reading
---@param plain string
---@return string
function Vectors:interpret(reading, plain)
  local stored, t = reading.stored, reading.type
  if stored == t and not reading.make then return self:from_plain(t, plain) end
  local v, out = Vectors.new(self.unit, t), Writer.new()
  local given = { type = stored, value = v:from_plain(stored, "plain") }
  out:line("WICK_INLINE %s @(wick_plain plain) {", v.register)
  local make = reading.make or function(x) return P.convert(x, t) end
  out:line("return %s;", v:compute(out, { given }, make))
  out:line("}")
  return ("%s(%s)"):format(self.unit:helper(stored.name .. "_as_" .. t.name, out:text()), plain)
end

--- The same from memory; with a count, from only so many elements, and zeros after them.
---@param reading Reading
---@param address string a number
---@param count string?
---@return string
function Vectors:fetch(reading, address, count)
  local v = Vectors.new(self.unit, reading.type)
  return v:interpret(reading, v:read(("(const void *)(%s)"):format(address), reading.stored, count))
end

--- Adds vectors together until each 16-byte piece of one holds a partial total for each of them.
---@param list string[]
---@param merge (fun(a: string, b: string): string)? in place of addition
---@return string
function Vectors:fold(list, merge)
  if #list == 1 then return list[1] end
  local halved = {}
  for i = 1, #list // 2 do
    local function zip(op) return self:zip(op, self.type.bits, list[i], list[i + #list // 2]) end
    local low, high = zip("zip_low"), zip("zip_high")
    halved[i] = merge and merge(low, high) or self:apply("add", low, high)
  end
  return self:fold(halved, merge)
end

--- Opens a function such as `totals` gives, and returns the names of its vectors.
---@param out Writer
---@return string[]
function Vectors:begin_totals(out)
  local names = {}
  for i = 1, constants.WICK_DOT_COLUMNS do
    names[i] = "sum_" .. i - 1
  end
  local parameters = self.register .. " " .. table.concat(names, (", %s "):format(self.register))
  out:line("WICK_INLINE void @(void *to, ptrdiff_t count, bool adds, %s) {", parameters)
  return names
end

--- A function that totals the lanes of each of WICK_DOT_COLUMNS vectors, and stores the first
--- `count` totals.
---@return string
function Vectors:totals()
  local out, t, columns = Writer.new(), self.type, constants.WICK_DOT_COLUMNS
  local c = t.is_float and t.c or types.integer(t.bits).c
  local side = self.unit.target.bytes and 16 // t.bytes or 1
  local names = self:begin_totals(out)
  out:line("%s lanes[%d][%d], *out = to;", c, columns // side, self.lanes)
  for group = 0, columns // side - 1 do
    local vectors = table.move(names, group * side + 1, (group + 1) * side, 1, {})
    out:line(self:store(("lanes[%d]"):format(group), self:fold(vectors)))
  end
  out:line("for (ptrdiff_t j = 0; j < count; j++) {")
  local terms = {}
  for i = 1, self.lanes // side do
    terms[i] = ("lanes[j / %d][j %% %d + %d]"):format(side, side, (i - 1) * side)
  end
  out:line("const %s total = %s;", c, table.concat(terms, " + "))
  out:line("out[j] = adds ? total + out[j] : total;")
  out:line("}")
  out:line("}")
  return self.unit:helper("totals_" .. t.name, out:text())
end

return Vectors
