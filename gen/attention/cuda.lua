-- A softmax as the struct that kernels/support/cuda/attention.h is instantiated with.
local Graph = require "ir.graph"
local Writer = require "emit.writer"
local driver = require "kinds.driver"
local indexed = require "indexed.cuda"
local kinds = require "kinds.kinds"
local lower = require "lower.lower"
local outline = require "attention.outline"
local product = require "product.cuda"
local scalar = require "indexed.scalar"
local softmax = require "attention.softmax"

local SKELETON = "cuda/attention.h"

---@class HookWriter
---@field unit Unit
---@field out Writer
---@field own Attention
---@field parts Node[][] for each variant, what varies with the row alone
---@field members table<Node, string> the name of each of those in the struct `row`

--- The largest parts of a variant that vary with the row alone, and the elements that those read.
---@param own Attention
---@param variant Variant
---@return Node[]
local function row_parts(own, variant)
  local parts, is_listed, seen = {}, {}, { [true] = {}, [false] = {} }
  local function visit(node, is_inside)
    if seen[is_inside][node] then return end
    seen[is_inside][node] = true
    local access = own.access_of[node]
    local is_of_row = node.rate & own.key.rate == 0 and node.rate > Graph.rate.CALL
    if is_of_row and not is_listed[node] and (access or node.args[1] and not is_inside) then
      parts[#parts + 1], is_listed[node] = node, true
    end
    for _, arg in ipairs(node.op == "call" and { node.args[1] } or node.args) do
      visit(arg, is_of_row)
    end
    for slot in ipairs(access and access.subscripts or {}) do
      if access.indices[slot] then visit(access.indices[slot], is_of_row) end
    end
  end
  visit(variant.score, false)
  return parts
end

--- Starts a function of a walk that is at one row.
---@param self HookWriter
---@param head string
---@param roots Node[]
---@param located AttentionAccess?
---@return Block, Nest
local function open(self, head, roots, located)
  local nest = outline.nest(self.own, roots, located)
  local block = indexed.open(self.unit, self.out, nest, head)
  block.bound[self.own.key.index], block.bound[self.own.sum] = { "key" }, { "sum" }
  return block, nest
end

---@param self HookWriter
local function write_bounds(self)
  local own, out = self.own, self.out
  local nodes, values = { own.first, own.last, own.length }, {}
  local block, nest = open(self, "wick_array<int64_t, 3> bound(Walk &walk)", nodes)
  for i, node in ipairs(nodes) do
    values[i] = scalar.compute(block, nest, node)
  end
  out:line("return {{%s}};", table.concat(values, ", "))
  out:line("}")
  block, nest = open(self, "real sink(Walk &walk)", { own.sink })
  out:line("return %s;", scalar.compute(block, nest, own.sink))
  out:line("}")
end

---@param self HookWriter
---@param name string
---@param access AttentionAccess?
local function write_locate(self, name, access)
  local head = ("uint64_t locate_%s(Walk &walk, int64_t key)"):format(name)
  local block, nest = open(self, head, {}, access)
  self.out:line("return %s;", access and (scalar.address(block, nest, access)) or 0)
  self.out:line("}")
end

--- Writes a function with a case for each variant that `body` has one for.
---@param self HookWriter
---@param head string
---@param usual string what the others return
---@param body fun(block: Block, nest: Nest, number: integer)
---@param has_case fun(variant: Variant): any
local function write_cases(self, head, usual, body, has_case)
  local roots = {}
  for _, variant in ipairs(self.own.variants) do
    roots[#roots + 1] = has_case(variant) and variant.score or nil
  end
  local block, nest = open(self, head, roots)
  for number, variant in ipairs(self.own.variants) do
    if has_case(variant) then
      self.out:line("if (variant == %d) {", number - 1)
      body(block:nested(), nest, number)
      self.out:line("}")
    end
  end
  self.out:line("return %s;", usual)
  self.out:line("}")
end

--- Has a block take a variant's parts from the row, and read by their strides the accesses that
--- are sure to be in range.
---@param self HookWriter
---@param block Block
---@param number integer
---@param root Node
local function bind_inputs(self, block, number, root)
  for _, node in ipairs(self.parts[number]) do
    block.bound[lower(block.target, { node })[1]] = { "row." .. self.members[node] }
  end
  for _, access in ipairs(outline.nest(self.own, { root }).accesses) do
    ---@cast access AttentionAccess
    if outline.has_strides(self.own, access) then
      local load = "walk.template load<%s>(@, origin@ + key * stride@x%d, true, 0)"
      load = load:format(access.type.c, access.key_slot - 1):gsub("@", tostring(access.number))
      block:declare(access.node, function() return load end)
    end
  end
end

---@param self HookWriter
local function write_row(self)
  self.out:line("struct parts {")
  local count = 0
  for number, variant in ipairs(self.own.variants) do
    self.parts[number] = row_parts(self.own, variant)
    for _, node in ipairs(self.parts[number]) do
      if not self.members[node] then
        self.members[node], count = "part" .. count, count + 1
        self.out:line("%s %s;", self.unit.target.register[node.type.name], self.members[node])
      end
    end
  end
  self.out:line("};")
end

---@param self HookWriter
local function write_hook(self)
  local own, out = self.own, self.out
  local function is_hooked(variant) return variant.score ~= own.sum end
  write_cases(self, "void begin(Walk &walk, int variant, parts &row)", "", function(block, nest, n)
    for _, node in ipairs(self.parts[n]) do
      out:line("row.%s = %s;", self.members[node], scalar.compute(block, nest, node))
    end
  end, is_hooked)

  local arguments = "Walk &walk, int variant, const parts &row, int64_t key"
  write_cases(self, ("bool test(%s)"):format(arguments), "true", function(block, nest, n)
    bind_inputs(self, block, n, own.variants[n].test)
    out:line("return %s;", scalar.compute(block, nest, own.variants[n].test))
  end, function(variant) return variant.test end)

  local head = ("real score(%s, real sum, bool &passes)"):format(arguments)
  write_cases(self, head, "sum", function(block, nest, n)
    local variant = own.variants[n]
    bind_inputs(self, block, n, variant.score)
    if variant.test then out:line("passes = %s;", scalar.compute(block, nest, variant.test)) end
    out:line("return %s;", scalar.compute(block, nest, variant.score))
  end, is_hooked)
end

---@param self HookWriter
---@param result Type
---@param symbol string
local function write_types(self, result, symbol)
  local own, t = self.own, self.own.sum.type
  local q, k, v = own.accesses[0], own.accesses[1], own.accesses[2] or own.accesses[1]
  local types = { real = t, query = q.type, key = k.type, value = v.type, result = result }
  for name in ("real query key value result"):gmatch("%S+") do
    self.out:line("using %s = %s;", name, product.leaf(self.unit, { types[name] }))
  end
  for _, name in ipairs { "higher", "weigh", "normalize" } do
    local leaf = driver.leaf_kernel { softmax.formulas[name], t }
    leaf = setmetatable({ title = false }, { __index = leaf })
    local emitted = assert(kinds.emit(self.unit, leaf, symbol .. "_" .. name))
    self.out:line("using %s = %s;", name, emitted.symbol)
  end
  self.out:line("static constexpr real lowest = %a;", t.lowest)
end

---@param self HookWriter
local function write_constants(self)
  local own, out, hooked, tested = self.own, self.out, 0, 0
  local function position(loop) return loop and loop.position - 1 or -1 end
  local function is_paged(access) return access ~= nil and access.page ~= own.key.extent end
  for i, variant in ipairs(own.variants) do
    hooked = hooked | (variant.score ~= own.sum and 1 << i - 1 or 0)
    tested = tested | (variant.test and 1 << i - 1 or 0)
  end
  out:line("enum { accesses = %d, loops = %d };", own.access_count, math.max(#own.form.loops, 1))
  out:line("enum { query_loop = %d, head_loop = %d };", position(own.query), position(own.head))
  out:line("enum { hooked = 0x%x, tested = 0x%x };", hooked, tested)
  out:line("enum { has_values = %s };", own.value ~= nil)
  local k, v = own.accesses[1], own.accesses[2]
  out:line("enum { has_paged_keys = %s, has_paged_values = %s };", is_paged(k), is_paged(v))
end

---@type Emit
return function(unit, kernel, symbol)
  local own, out = assert(kernel.attention), Writer.new()
  local self = { unit = unit, out = out, own = own, parts = {}, members = {} }
  unit:include(SKELETON)
  out:line("struct @ {")
  write_types(self, kernel.outputs[1], symbol)
  write_constants(self)
  write_bounds(self)
  write_locate(self, "key", own.accesses[1])
  write_locate(self, "value", own.accesses[2])
  write_row(self)
  write_hook(self)
  out:line("};")
  return {
    symbol = unit:define(symbol, out:text(), kernel.title),
    skeleton = SKELETON,
    variants = { "attend", "merge" },
  }
end
