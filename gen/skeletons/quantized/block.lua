-- One block of a product: a panel's vectors by some rows of activations. Integer sums are exact,
-- and the steps in floats are the same whatever the source, so all kernels give the same bits.
local Scope = require "skeletons.quantized.scope"
local packed = require "formats.packed"

local address = Scope.address

--- Its C has `record_R` for each row, and `out_R_V` for each row and vector.
---@class BlockProduct
---@field scope Scope
---@field scheme Scheme
---@field source PanelSource
---@field rows integer
---@field prefetch (fun(unit: string|integer))? emitted before each unit
local Product = {}
Product.__index = Product

--- Emits a line for each row and vector, in which @ stands for "_R_V".
---@param line string|fun(r: integer, v: integer): string
function Product:each(line)
  for r = 0, self.rows - 1 do
    for v = 0, self.source.vectors - 1 do
      local text = type(line) == "string" and line or line(r, v)
      self.scope.out:line((text:gsub("@", ("_%d_%d"):format(r, v))))
    end
  end
end

--- Declares what a source gives for each vector.
---@param c_type string
---@param stem string
---@param get fun(v: integer): string
---@return string[] from 0
function Product:vectors(c_type, stem, get)
  local names = {}
  for v = 0, self.source.vectors - 1 do
    names[v] = self.scope:let(c_type, stem, get(v))
  end
  return names
end

--- Sums as many steps as fit, and adds them to the totals.
---@param unit string|integer
---@param first integer the first step
function Product:sum_steps(unit, first)
  local s, scope, source = self.scheme, self.scope, self.source
  local method, scale = "wick_" .. s.method, s.format.scale
  self:each(function(r)
    local offset = s.record.starts + 16 * first // s.run
    local start = address("record_" .. r, unit, 4 * packed.UNIT // s.run, offset)
    return ("sums@ = %s_start(%s);"):format(method, s.least ~= 0 and start or "NULL")
  end)
  for step = first, first + s.steps - 1 do
    local codes = self:vectors(
      "wick_lanes",
      "codes",
      function(v) return source.codes(unit, step, v) end
    )
    self:each(function(r, v)
      local at = address("record_" .. r, unit, packed.UNIT, step // 4 * 16)
      local x = scope:let("wick_activations", "x", "wick_get_activations(%s)", at)
      return ("sums@ = %s_add(sums@, %s, %s, %d);"):format(method, codes[v], x, step % 4)
    end)
  end
  local factors = self:vectors("wick_lanes", "factor", function(v)
    if not scale.factors then return method .. "_factor(wick_each(1))" end
    return source.factor(scale, unit, 4 * first // s.packed.group, v)
  end)
  self:each(
    function(_, v) return ("total@ = %s_total(total@, sums@, %s);"):format(method, factors[v]) end
  )
end

---@param body fun(unit: string|integer)
function Product:each_unit(body)
  self.scope:each("unit", self.scheme.format.block // packed.UNIT, self.source.is_uniform, body)
end

--- Adds a coefficient's float, times a term for each row and vector, to the outputs.
---@param of Coefficient
---@param is_subtracted boolean
---@param operands fun(r: integer, real: string): string two factors, with a comma between
function Product:add_times_real(of, is_subtracted, operands)
  local sign = is_subtracted ~= (of.real.is_negated or false) and "-" or ""
  local reals = self:vectors("wick_reals", "real", function(v) return self.source.real(of, v) end)
  self:each(
    function(r, v)
      return ("out@ = wick_add_product(out@, %s%s);"):format(sign, operands(r, reals[v]))
    end
  )
end

--- The bias is the same throughout a group, so it only meets the sum of the group's activations.
function Product:subtract_bias()
  local s, bias = self.scheme, self.scheme.format.bias
  local groups = packed.UNIT // s.packed.group
  local function sum(r, unit, group)
    local at = address("record_" .. r, unit, 4 * groups, s.record.sums + 4 * group)
    return self.scope:let("wick_reals", "sum", "wick_each_real(%s)", at)
  end
  if not bias.factors then
    self:add_times_real(bias, true, function(r, real) return real .. ", " .. sum(r, 0, 0) end)
    return
  end
  self:each("wick_reals bias@ = {0};")
  self:each_unit(function(unit)
    for group = 0, groups - 1 do
      local factors = self:vectors(
        "wick_reals",
        "factor",
        function(v) return self.source.factor(bias, unit, group, v) end
      )
      self:each(
        function(r, v)
          return ("bias@ = wick_add_product(bias@, %s, %s);"):format(
            factors[v],
            sum(r, unit, group)
          )
        end
      )
    end
  end)
  self:add_times_real(bias, true, function(_, real) return real .. ", bias@" end)
end

function Product:emit()
  local s = self.scheme
  self:each(("wick_%s sums@;"):format(s.method))
  self:each("wick_lanes total@ = {0};")
  self:each_unit(function(unit)
    if self.prefetch then self.prefetch(unit) end
    for first = 0, 7, s.steps do
      self:sum_steps(unit, first)
    end
  end)
  self:add_times_real(s.format.scale, false, function(r, real)
    local scale = ("wick_each_real(record_%d + %d)"):format(r, s.record.scale)
    return ("%s * %s, wick_to_reals(total@)"):format(real, scale)
  end)
  if s.format.bias then self:subtract_bias() end
end

---@param scope Scope
---@param scheme Scheme
---@param source PanelSource
---@param rows integer
---@return BlockProduct
function Product.new(scope, scheme, source, rows)
  return setmetatable({ scope = scope, scheme = scheme, source = source, rows = rows }, Product)
end

return Product
