-- One block of a product: a panel's vectors by some rows of activations. Integer sums are exact,
-- and the steps in floats are the same whatever the source, so all kernels give the same bits.
local Scope = require "product.quantized.scope"
local packed = require "formats.packed"

local address, UNIT = Scope.address, packed.UNIT

--- Its C has `record_R` for each row, and `out_R_V` for each row and vector.
---@class BlockProduct
---@field scope Scope
---@field scheme Scheme
---@field source PanelSource
---@field rows integer
local Product = {}
Product.__index = Product

---@param scope Scope
---@param scheme Scheme
---@param source PanelSource
---@param rows integer
---@return BlockProduct
function Product.new(scope, scheme, source, rows)
  return setmetatable({ scope = scope, scheme = scheme, source = source, rows = rows }, Product)
end

--- Emits a line for each row and vector. In it, @ stands for "_R_V", and # for the method.
---@param line string a format for `values`
---@param values (fun(r: integer, v: integer): any, any, any)?
function Product:each(line, values)
  for r = 0, self.rows - 1 do
    for v = 0, self.source.vectors - 1 do
      local words = { ["@"] = ("_%d_%d"):format(r, v), ["#"] = "wick_" .. self.scheme.method }
      self.scope.out:line(((values and line:format(values(r, v)) or line):gsub("[@#]", words)))
    end
  end
end

--- Sums as many steps as fit, and adds them to the totals.
---@param unit string|integer
---@param first integer the first step
function Product:sum_steps(unit, first)
  local s, scope, source = self.scheme, self.scope, self.source
  local scale, size, group = s.format.scale, s.activation_bytes, 4 * first // s.packed.group
  self:each("sums@ = #_start(%s%s);", function(r, v)
    local start =
      address("record_" .. r, unit, 4 * UNIT // s.run, s.record.starts + 4 * (4 * first // s.run))
    return s.has_starts and start or "NULL",
      s.is_crossed and ", " .. source.own(unit, group, v) or ""
  end)
  for step = first, first + s.steps - 1 do
    self:each("sums@ = #_add(sums@, %s, %s, %d);", function(r, v)
      local codes = scope:let(s.code_type, "codes", source.codes(unit, step, v))
      local at = address("record_" .. r, unit, UNIT * size, step // 4 * 16 * size)
      return codes, scope:let("wick_activations", "x", "wick_get_activations(%s)", at), step % 4
    end)
  end
  self:each("total@ = #_total(total@, sums@, %s);", function(_, v)
    local one = ("wick_%s_factor(wick_each(1))"):format(s.method)
    local factor = scale.factors and source.factor(scale, unit, group, v) or one
    return scope:let("wick_lanes", "factor", factor)
  end)
end

---@param body fun(unit: string|integer)
function Product:each_unit(body)
  self.scope:each("unit", self.scheme.format.block // UNIT, self.source.is_uniform, body)
end

--- A coefficient's float, with the sign that it is added with.
---@param of Coefficient
---@param v integer
---@return string
function Product:real(of, v)
  local is_negative = (of == self.scheme.format.bias) ~= (of.real.is_negated or false)
  return (is_negative and "-" or "")
    .. self.scope:let("wick_reals", "real", self.source.real(of, v))
end

--- The bias is the same throughout a group, so it only meets the sum of the group's activations.
---@param bias Coefficient
function Product:subtract_bias(bias)
  local s, scope = self.scheme, self.scope
  local groups = UNIT // s.packed.group
  local function sum(r, unit, group)
    local at = address("record_" .. r, unit, 4 * groups, s.record.sums + 4 * group)
    return scope:let("wick_reals", "sum", "wick_each_real(%s)", at)
  end
  if bias.factors then
    self:each("wick_reals bias@ = {0};")
    self:each_unit(function(unit)
      for group = 0, groups - 1 do
        self:each("bias@ = wick_add_product(bias@, %s, %s);", function(r, v)
          local factor = self.source.factor(bias, unit, group, v)
          return scope:let("wick_reals", "factor", factor), sum(r, unit, group)
        end)
      end
    end)
  end
  self:each(
    "out@ = wick_add_product(out@, %s, %s);",
    function(r, v) return self:real(bias, v), bias.factors and "bias@" or sum(r, 0, 0) end
  )
end

---@param prefetch fun(unit: string|integer) emits what goes before each unit
function Product:emit(prefetch)
  local s = self.scheme
  self:each("# sums@;")
  self:each("wick_lanes total@ = {0};")
  self:each_unit(function(unit)
    prefetch(unit)
    for first = 0, 7, s.steps do
      self:sum_steps(unit, first)
    end
  end)
  self:each(
    "out@ = wick_add_product(out@, %s * wick_each_real(record_%d + %d), wick_to_reals(total@));",
    function(r, v) return self:real(s.format.scale, v), r, s.record.scale end
  )
  if s.format.bias then self:subtract_bias(s.format.bias) end
end

return Product
