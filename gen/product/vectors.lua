-- Vectors of the type that a tile keeps its sums in, as C expressions.
local Block = require "emit.block"
local Graph = require "ir.graph"
local P = require "ir.primitives"
local Target = require "targets.target"
local Writer = require "emit.writer"
local lower = require "lower.lower"

---@class Vectors
---@field unit Unit
---@field target Target
---@field type Type of the factors
---@field sums Vectors what a tile's sums become once it is done: as a rule, these same vectors
---@field register string their C type
---@field bytes integer
---@field lanes integer
---@field registers integer
---@field panel integer how many of them make a panel's row
local Vectors = {}
Vectors.__index = Vectors

--- The portable target with the C compiler's own vectors of one type.
---@param target Target
---@param t Type
---@return Target
local function with_vectors(target, t)
  local extended = Target.extend(target, { bytes = 16, registers = 16 })
  local register = ("wick_%ss"):format(t.name)
  extended.register[t.name] = register
  Target.define(extended, t.name, { v = register }, {
    splat = "({v}){" .. ("$1"):rep(16 // t.bytes, ", ") .. "}",
    add = "($1 + $2)",
    mul = "($1 * $2)",
    from_plain = "({v})$1",
    to_plain = "(wick_plain)$1",
  })
  extended.rules["chop.f32.i32"] = "(wick_i32s)__builtin_convertvector($1, wick_signed_i32s)"
  return extended
end

---@param unit Unit
---@param t Type
---@param sums Type? an integer type of the same width, if the products are whole numbers
---@return Vectors
function Vectors.new(unit, t, sums)
  local target = unit.target.bytes and unit.target or with_vectors(unit.target, t)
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
  vectors.sums = sums and Vectors.new(unit, sums) or vectors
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
function Vectors:accumulate(out, sum, a, b)
  if self:has("accumulate") then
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

--- Tells a kernel apart from others for the same b and rows.
---@return string
function Vectors:label()
  return self.sums == self and self.type.name or self.sums.type.name .. "_by_" .. self.type.name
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

--- Emits the conversion of a value in the unit's own target, and returns the result's expression.
---@param out Writer
---@param value string
---@param from Type
---@param to Type
---@return string
function Vectors:convert(out, value, from, to)
  local block = Block.new(self.unit, out, self.lanes)
  local operand = P.operand(Graph.new(), from, 1)
  operand.name = "given"
  local roots = lower(self.unit.target, { P.convert(operand, to) })
  block:declare(operand, function() return value end)
  block:emit(roots)
  return block:value(roots[1])
end

--- Emits a load of elements of any type, and returns the expression for them in this type. It
--- declares names, so a scope can hold only one of another type.
---@param out Writer
---@param address string
---@param t Type
---@param count string?
---@return string
function Vectors:widen(out, address, t, count)
  if t == self.type then return self:load(address, count) end
  local rule = self.target.rules["from_plain." .. t.name]
  return self:convert(out, Target.fill(rule, { self:read(address, t, count) }), t, self.type)
end

--- A function of an address and a count that does the same, and so can be used anywhere.
---@param t Type
---@return string
function Vectors:loader(t)
  local out = Writer.new()
  out:line("WICK_INLINE %s @(uintptr_t address, size_t count) {", self.register)
  out:line("return %s;", self:widen(out, "(const void *)address", t, "count"))
  out:line("}")
  return self.unit:helper(("load_%s_as_%s"):format(t.name, self.type.name), out:text())
end

return Vectors
