-- Turns lowered nodes into C statements, one to a node. A block may hold several interleaved copies
-- of its graph, so that independent chains of dependent instructions overlap.
local Graph = require "ir.graph"
local Target = require "targets.target"
local Writer = require "emit.writer"
local attribute = require "emit.attribute"
local portable = require "targets.portable"
local types = require "ir.types"

---@class Block
---@field unit Unit
---@field target Target
---@field out Writer
---@field lanes integer in each vector
---@field copies integer
---@field bound table<Node, string[]> the expression for each copy of each node emitted so far
---@field taken table<string, boolean>
---@field temporaries integer
local Block = {}
Block.__index = Block

---@param unit Unit
---@param out Writer
---@param lanes integer
---@return Block
function Block.new(unit, out, lanes)
  return setmetatable(
    {
      unit = unit,
      target = unit.target,
      out = out,
      lanes = lanes,
      copies = 1,
      bound = {},
      taken = {},
      temporaries = 0,
    },
    Block
  )
end

--- A scope inside this one, which sees what this one has emitted.
---@param copies integer?
---@return Block
function Block:nested(copies)
  local inner = Block.new(self.unit, self.out, self.lanes)
  inner.target = self.target
  inner.copies, inner.temporaries = copies or self.copies, self.temporaries
  setmetatable(inner.bound, { __index = self.bound })
  setmetatable(inner.taken, { __index = self.taken })
  return inner
end

--- How many elements a vector holds when the graph's widest type fills it.
---@param target Target
---@param roots Node[]
---@return integer lanes
---@return integer widest
function Block.measure(target, roots)
  local widest = 1
  for _, node in ipairs(Graph.order(roots)) do
    widest = math.max(widest, node.type.bytes)
  end
  return target.bytes and target.bytes // widest or 1, widest
end

--- Whether the target has no rule for a lowered node, which then runs one lane at a time.
---@param target Target
---@param node Node
---@return boolean
function Block.is_lanewise(target, node)
  return #node.args > 0 and node.op ~= "rare" and not Target.rule(target, node)
end

---@param op string
---@param t Type
---@param ... string
---@return string
function Block:apply(op, t, ...)
  return Target.fill(self.target.rules[op .. "." .. t.name], { ... }, self.lanes)
end

--- The C expression for one copy of a node that has been emitted.
---@param node Node
---@param copy integer?
---@return string
function Block:value(node, copy)
  local names = self.bound[node]
  if names then return names[copy] or names[1] end
  if node.op == "constant" then
    return self:apply(
      "splat",
      node.type,
      (self.target.literal or Writer.literal)(node.type, node.attr)
    )
  end
  assert(node.op == "bitcast", "a node is used before it is emitted")
  return Target.fill(
    Target.rule(self.target, node) --[[@as string]],
    { self:value(node.args[1], copy) }
  )
end

--- Picks the C names of a node's copies. The copy's number keeps them clear of C's own names.
---@param node Node|{ name: string }
---@return string[]
function Block:name(node)
  local stem = node.name and node.name:match("^%a[%w_]*$")
  stem = stem and stem:lower():gsub("^wick", "own")
  while not stem or self.taken[stem] do
    self.temporaries = self.temporaries + 1
    stem = (stem or "t") .. self.temporaries
  end
  self.taken[stem] = true
  local names = {}
  for copy = 1, self.copies do
    names[copy] = stem .. "_" .. copy - 1
  end
  return names
end

--- Declares a node's copies.
---@param node Node
---@param expression fun(copy: integer): string
---@param mutable boolean?
function Block:declare(node, expression, mutable)
  local names = self:name(node)
  for copy, name in ipairs(names) do
    self.out:line(
      "%s%s %s = %s;",
      mutable and "" or "const ",
      self.target.register[node.type.name],
      name,
      expression(copy)
    )
  end
  self.bound[node] = names
end

--- A function that applies the portable rule to each lane in turn.
---@param node Node
---@return string
function Block:lanewise(node)
  local t, out = node.type, Writer.new()
  local register, count = self.target.register[t.name], self.target.bytes // t.bytes
  local rule = assert(Target.rule(portable, node), "no rule for " .. node.op .. "." .. t.name)
  local parameters, vectors, elements = {}, {}, {}
  for i = 1, #node.args do
    vectors[i] = "{" .. string.char(96 + i) .. "}"
    parameters[i], elements[i] =
      register .. " " .. string.char(96 + i), ("x[%d].lane[i]"):format(i - 1)
  end
  out:line("WICK_OUTLINE %s @(%s) {", register, table.concat(parameters, ", "))
  out:line(
    "union { %s all; %s lane[%d]; } x[] = {%s};",
    register,
    t.c,
    count,
    table.concat(vectors, ", ")
  )
  out:line("for (int i = 0; i < %d; i++)", self.lanes)
  out:line("    x[0].lane[i] = %s;", Target.fill(rule, elements, attribute(self.unit, node)))
  out:line("return x[0].all;")
  out:line("}")
  return self.unit:helper("lanewise_" .. (node.op == "libm" and node.attr or node.op), out:text())
end

--- The slow side of a `rare` as a function of its own, and the nodes that it must be passed.
---@param node Node
---@return string, Node[]
function Block:outline(node)
  local mask, fast, slow = table.unpack(node.args)
  local out, body = Writer.new(), Writer.new()
  local inner, passed, parameters = Block.new(self.unit, body, self.lanes), {}, {}
  for _, needed in ipairs(Graph.order(node.args, function(n) return not self.bound[n] end)) do
    if self.bound[needed] then
      inner.bound[needed] = inner:name(needed)
      passed[#passed + 1] = needed
      parameters[#passed] = self.target.register[needed.type.name] .. " " .. inner:value(needed)
    end
  end
  body.depth = 1
  if self.lanes > 1 then
    body:line("if (!%s)", inner:apply("any", mask.type, inner:value(mask)))
    body:line("    return %s;", inner:value(fast))
  end
  inner:emit { slow }
  body:line(
    "return %s;",
    inner:apply("select", node.type, inner:value(mask), inner:value(slow), inner:value(fast))
  )
  out:line(
    "WICK_OUTLINE %s @(%s) {",
    self.target.register[node.type.name],
    #passed > 0 and table.concat(parameters, ", ") or "void"
  )
  out:paragraph(body:text() .. "}")
  return self.unit:helper("rare", out:text()), passed
end

---@param nodes Node[]
---@param copy integer
---@return string[]
function Block:values(nodes, copy)
  local values = {}
  for i, node in ipairs(nodes) do
    values[i] = self:value(node, copy)
  end
  return values
end

---@param node Node
function Block:emit_rare(node)
  local mask, fast = table.unpack(node.args)
  local name, passed = self:outline(node)
  self:declare(node, function(copy) return self:value(fast, copy) end, true)
  local either = self:value(mask, 1)
  for copy = 2, self.copies do
    either = self:apply("or", types.mask(mask.type.bits), either, self:value(mask, copy))
  end
  self.out:line("if (WICK_RARELY(%s)) {", self:apply("any", mask.type, either))
  for copy = 1, self.copies do
    self.out:line(
      "%s = %s(%s);",
      self:value(node, copy),
      name,
      table.concat(self:values(passed, copy), ", ")
    )
  end
  self.out:line("}")
end

--- Emits a node whose arguments have been.
---@param node Node
function Block:emit_node(node)
  if self.bound[node] or node.op == "constant" or node.op == "bitcast" then return end
  if node.op == "rare" then return self:emit_rare(node) end
  local rule = Target.rule(self.target, node) or self:lanewise(node) .. "($*)"
  local attr = attribute(self.unit, node)
  local function applied(copy) return Target.fill(rule, self:values(node.args, copy), attr) end
  self:declare(node, applied)
end

--- Emits whatever `roots` still need. The skeleton has declared their leaves.
---@param roots Node[]
function Block:emit(roots)
  local function follow(node, position)
    return not self.bound[node] and (node.op ~= "rare" or position < 3)
  end
  for _, node in ipairs(Graph.order(roots, follow)) do
    self:emit_node(node)
  end
end

--- Emits a map's parameters, and all that depends on nothing else.
---@param roots Node[]
---@param word fun(node: Node): string the C expression for a parameter
function Block:emit_per_call(roots, word)
  for _, node in ipairs(Graph.order(roots)) do
    if node.op == "param" then
      self:declare(node, function() return self:apply("splat", node.type, word(node)) end)
    end
  end
  local invariant = {}
  for _, node in ipairs(Graph.hot(roots)) do
    invariant[#invariant + 1] = node.rate <= Graph.rate.CALL and node or nil
  end
  self:emit(invariant)
end

return Block
