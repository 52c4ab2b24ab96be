-- A kernel's plain graph as a `wick_definition`: data that `wick check` evaluates node by node,
-- with a bound on each node's error. A kind says what its leaves and folds are.
local Graph = require "ir.graph"
local Op = require "language.op"
local Target = require "targets.target"
local Writer = require "emit.writer"
local attribute = require "emit.attribute"
local constants = require "constants"
local lower = require "lower.lower"
local rows = require "ir.rows"
local set = require "set"

--- The fields of a `wick_node`.
---@class Entry
---@field kind string
---@field varies integer?
---@field args integer[]?
---@field [string] any

---@class Definition
---@field unit Unit
---@field leaf fun(node: Node): Entry
---@field entries Entry[]
---@field folds string[]
---@field places table<Node, integer> of lowered nodes
---@field plain table<Node, Node> each traced node, with stand-ins for its leaves
---@field stand_ins table<string, Node> what each of those stands for, by its attribute
---@field landmarks table<number, boolean> each constant, and whether anything is compared with it
---@field has_tuned boolean? it calls a tuned body of a user's
---@field opens_tuned boolean? such bodies stand for their calls
---@field is_smooth boolean? casts between floats do not round
local Definition = {
  ROW = constants.WICK_BY_ROW,
  COLUMN = constants.WICK_BY_COLUMN,
  CARRY = constants.WICK_BY_CARRY,
}
Definition.__index = Definition

-- A step that rounds may be off by an epsilon, which is twice what it needs. A C library's function
-- is allowed 4, and so is a tuned body that declares no bound.
local roundings = { add = 1, sub = 1, mul = 1, div = 1, sqrt = 1, fma = 1, scale = 1, libm = 4 }

local traits = { add = "SUM", mul = "PRODUCT", fma = "PRODUCT" }
for name in ("sin cos tan fmod lgamma tgamma"):gmatch("%S+") do
  traits[name] = "WAVY"
end

local compares = set "eq ne lt le min max lesser greater"

local MOST_LANDMARKS = 40

---@param unit Unit
---@param leaf fun(node: Node): Entry
---@return Definition
function Definition.new(unit, leaf)
  unit:include("wick/definition.h")
  local definition = { unit = unit, leaf = leaf, entries = {}, folds = {}, places = {} }
  definition.plain, definition.stand_ins, definition.landmarks = {}, {}, {}
  return setmetatable(definition, Definition)
end

---@param integers integer[]
---@return string
function Definition.list(integers)
  return #integers > 0 and ("(const int[]){%s}"):format(table.concat(integers, ", ")) or "NULL"
end

--- What a fold's function is given: a member of its left or right, or a window's total so far.
---@param node Node
---@return Entry
function Definition.carry(node)
  local side, member = node.attr:match("^(%a+)(%d+)$")
  return {
    kind = "CARRY",
    index = side == "right" and 1 or 0,
    part = (member or 1) - 1,
    varies = Definition.CARRY,
  }
end

local leaves =
  { operand = true, param = true, index = true, column = true, carry = true, member = true }

---@param node Node
---@return boolean
local function is_users_call(node)
  return node.op == "call" and not node.callee.place.source.is_builtin
end

--- Notes the constants of some graphs, and of a user's tuned bodies in them. A wrong branch is
--- likeliest to start at one.
---@param roots Node[]
function Definition:survey(roots)
  local function follow(node, position)
    return node.op ~= "call" or position == 2 or is_users_call(node)
  end
  for _, node in ipairs(Graph.order(roots, follow)) do
    self.has_tuned = self.has_tuned or is_users_call(node)
    for _, arg in ipairs(node.args) do
      if arg.op == "constant" and math.abs(arg.attr) < math.huge then
        self.landmarks[arg.attr] = self.landmarks[arg.attr] or compares[node.op] or false
      end
    end
  end
end

--- The fields that list the landmarks. If there are too many, those that are compared come first.
---@return string
function Definition:landmark_fields()
  local all, marks = self.landmarks, {}
  for value in pairs(all) do
    marks[#marks + 1] = value
  end
  table.sort(marks, function(a, b) return all[a] == all[b] and a < b or all[a] and not all[b] end)
  marks = table.move(marks, 1, math.min(#marks, MOST_LANDMARKS), 1, {})
  table.sort(marks)
  for i, value in ipairs(marks) do
    marks[i] = math.type(value) == "integer" and value .. ".0L" or Writer.float(value)
  end
  local fields = ".landmark_count = %d, .landmarks = (const long double[]){%s},"
  return #marks > 0 and fields:format(#marks, table.concat(marks, ", ")) or ""
end

--- A graph that lowering leaves whole: its calls stay in sight, and a mad is its two roundings.
---@param node Node
---@return Node
function Definition:isolate(node)
  if self.plain[node] then return self.plain[node] end
  local graph, args = node.graph, {}
  local function stand_in(op, some)
    local made = graph:node(op, node.type, some, "for " .. node.id)
    self.stand_ins[made.attr] = node
    return made
  end
  if leaves[node.op] then
    self.plain[node] = stand_in("operand", {})
  elseif self.opens_tuned and is_users_call(node) then
    self.plain[node] = self:isolate(node.args[1])
  elseif node.op == "call" then
    self.plain[node] = stand_in("tuned", { self:isolate(node.args[2]) })
  else
    for i, arg in ipairs(node.args) do
      args[i] = self:isolate(arg)
    end
    self.plain[node] = node.op == "mad"
        and graph:node(
          "add",
          node.type,
          { graph:node("mul", node.type, { args[1], args[2] }), args[3] }
        )
      or graph:node(node.op, node.type, args, node.attr)
  end
  return self.plain[node]
end

--- The name of a function that applies the reference target's rule for a lowered node.
---@param node Node
---@return string
function Definition:rule(node)
  local out, args = Writer.new(), {}
  for i, arg in ipairs(node.args) do
    args[i] = arg.type.is_float and ("args[%d].f"):format(i - 1)
      or ("((%s)args[%d].u)"):format(arg.type.c, i - 1)
  end
  local rule = assert(Target.rule(self.unit.target, node), "no rule for " .. node.op)
  out:line("static wick_exact @(const wick_exact *args) {")
  out:line(
    "return (wick_exact){%s(%s)};",
    node.type.is_float and ".f = " or ".u = (uint64_t)",
    Target.fill(rule, args, attribute(self.unit, node))
  )
  out:line("}")
  return self.unit:helper(node.op == "libm" and node.attr or node.op, out:text())
end

---@param node Node
---@return boolean?
local function is_float_cast(node)
  return node.op == "convert" and node.type.is_float and node.args[1].type.is_float
end

--- What a call's tuned body may add to the error of its definition.
---@param call Node
---@return Entry
local function tuned(call)
  local ulp, absolute = Op.bound(call.callee, call.type)
  return { kind = "CALL", roundings = ulp or roundings.libm, absolute = Writer.float(absolute) }
end

---@param node Node a lowered one
---@return Entry
function Definition:entry(node)
  if node.op == "operand" then return self.leaf(self.stand_ins[node.attr]) end
  if node.op == "constant" then
    local literal = self.unit.target.literal(node.type, node.attr)
    return {
      kind = "RULE",
      constant = (node.type.is_float and "{.f = %s}" or "{.u = (uint64_t)%s}"):format(literal),
    }
  end
  local args = {}
  for i, arg in ipairs(node.args) do
    args[i] = self:add(arg)
  end
  local entry
  if node.op == "tuned" then
    entry = tuned(self.stand_ins[node.attr])
  elseif node.op == "count" then
    entry = { kind = "COUNT" }
  elseif node.op == "select" or node.op == "rare" then
    entry = { kind = "CHOICE" }
    if node.op == "rare" then
      args[2], args[3] = args[3], args[2]
    end
  elseif self.is_smooth and is_float_cast(node) then
    entry = { kind = "CALL" }
  else
    local trait = node.type.is_float and traits[node.op == "libm" and node.attr or node.op]
    entry = {
      kind = "RULE",
      rule = self:rule(node),
      trait = trait and "WICK_TRAIT_" .. trait or nil,
      roundings = node.type.is_float and roundings[node.op] or nil,
    }
  end
  entry.args = args
  return entry
end

--- Adds an entry that is complete, and gives its place.
---@param entry Entry
---@return integer
function Definition:append(entry)
  self.entries[#self.entries + 1] = entry
  return #self.entries - 1
end

---@param node Node a lowered one
---@return integer
function Definition:add(node)
  if not self.places[node] then
    local entry = self:entry(node)
    entry.dtype = node.type.is_mask and "WICK_BOOL" or "WICK_" .. node.type.name:upper()
    entry.varies = entry.varies or 0
    for _, place in ipairs(entry.args or {}) do
      entry.varies = entry.varies | self.entries[place + 1].varies
    end
    self.places[node] = self:append(entry)
  end
  return self.places[node]
end

--- Adds traced nodes, and gives their places.
---@param nodes Node[]
---@return integer[]
function Definition:place(nodes)
  local places = {}
  self:survey(nodes)
  for i, node in ipairs(nodes) do
    places[i] = self:add(lower(self.unit.target, { self:isolate(node) })[1])
  end
  return places
end

--- Whether a fold of one member is a plain sum or product, whose error is known in any order.
---@param fold { combined: Node[], left: Node[], right: Node[] }
---@return string
local function shape_of(fold)
  local step, left, right = fold.combined[1], fold.left[1], fold.right[1]
  local a, b = table.unpack(step.args)
  local is_plain = #fold.combined == 1 and (a == left and b == right or a == right and b == left)
  return is_plain and ({ add = "SUM", mul = "PRODUCT" })[step.op] or "ANY"
end

--- Adds a fold, and gives its index.
---@param fold table its `terms`, `identities`, `combined`, `left` and `right`, and any `window`
---@param scan Node? the "row_scan" that it is
---@return integer
function Definition:fold(fold, scan)
  local lists, way = {}, scan and rows.way_of(scan) or {}
  for i, name in ipairs { "terms", "identities", "combined" } do
    lists[i] = Definition.list(self:place(fold[name]))
  end
  self.folds[#self.folds + 1] = ("{WICK_FOLD_%s, %s, %s, %s, %d, %s, %d}"):format(
    shape_of(fold),
    scan ~= nil,
    way.is_reversed or false,
    way.is_exclusive or false,
    #fold.terms,
    table.concat(lists, ", "),
    fold.window or 0
  )
  return #self.folds - 1
end

local optional_fields = { "index", "part", "rule", "trait", "constant", "roundings", "absolute" }

---@param entry Entry
---@return string
local function initializer(entry)
  local members = {
    (".kind = WICK_NODE_%s, .dtype = %s, .varies = %d"):format(
      entry.kind,
      entry.dtype,
      entry.varies
    ),
  }
  if entry.args and #entry.args > 0 then
    members[2] = (".arg_count = %d, .args = %s"):format(#entry.args, Definition.list(entry.args))
  end
  for _, name in ipairs(optional_fields) do
    members[#members + 1] = entry[name] and (".%s = %s"):format(name, entry[name])
  end
  return ("{%s},"):format(table.concat(members, ", "))
end

--- Adds the struct to the unit.
---@param roots Node[]
---@param fields string the kind's own, as designated initializers
---@param symbol string
---@param title string
---@param is_map boolean?
---@return Emitted
function Definition:define(roots, fields, symbol, title, is_map)
  local out, unrounded = Writer.new(), {}
  for i, root in ipairs(roots) do
    unrounded[i] = is_float_cast(root) and root.args[1] or root
  end
  local places = self:place(unrounded)
  if is_map and self.has_tuned then
    self.opens_tuned, self.plain = true, {}
    fields = ("%s .tuned_roots = %s,"):format(fields, Definition.list(self:place(unrounded)))
  end
  out:line("WICK_KERNEL const struct wick_definition @ = {")
  out:line(".node_count = %d, .nodes = (const wick_node[]){", #self.entries)
  for _, entry in ipairs(self.entries) do
    out:line(initializer(entry))
  end
  out:line("},")
  if #self.folds > 0 then
    out:line(
      ".fold_count = %d, .folds = (const wick_node_fold[]){%s},",
      #self.folds,
      table.concat(self.folds, ", ")
    )
  end
  out:line(".roots = %s, %s %s", Definition.list(places), fields, self:landmark_fields())
  out:line("};")
  return { symbol = self.unit:define(symbol, out:text(), title), table = "wick_definition" }
end

return Definition
