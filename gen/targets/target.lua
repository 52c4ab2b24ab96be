-- What a target is: a table from primitive and type to a C expression.
-- In a rule, $1, $2 and $3 are the arguments, $* is all of them, $D is all of them as doubles, and
-- $n is the node's attribute, or the array that holds its table.
local types = require "ir.types"

--- An instruction that multiplies narrow factors and adds the products to wider sums. Its name
--- comes first. Each lane of the sums gets `depth` products, of adjacent elements of a and of b.
---@class Instruction
---@field a string the type of the first factor
---@field b string
---@field sums string
---@field depth integer
---@field rows integer? if 2, a holds two rows and b two columns, which give four sums
---@field cycles number? that it takes, in multiply-adds of f32; by default 1
---@field flushes boolean? it takes subnormals as zero, and adds each pair's second product first
---@field is_coarse boolean? it rounds worse than multiply-adds of f32 would
---@field saturates boolean? its sums are exact only for factors that are known to be small
---@field rule string a statement that adds to $1 the products of $2 and $3
---@field lane_rule string? the same, with lane $n of $3 in place of each of its lanes

---@class Target
---@field name string
---@field is_cpu boolean
---@field support string its header in kernels/support
---@field bytes integer? of a vector; nil for a one-lane target
---@field registers integer?
---@field streams boolean? it has stores that bypass the cache
---@field permuted table<integer, integer>? by their bytes, the most entries in one permute
---@field has_fast_lookup boolean? a table of 16 f32s is a register, and takes one instruction
---@field table_storage string? how a constant array is declared, if not as in C
---@field base Target? of an extension, whose kernels it runs where it has none of its own
---@field instructions Instruction[] those that it adds, beside its rules
---@field matrix_instructions MatrixInstruction[]? of a GPU
---@field group_instructions { columns: integer[], factors: string[] }? of a GPU
---@field for_casts Target? the same, less any rule that would give a cast other bits
---@field is_reference boolean?
---@field literal (fun(t: Type, value: number): string)? if it spells constants its own way
---@field register table<string, string> the C type that holds each type
---@field rules table<string, string>
local Target = {}

---@param parent Target?
---@param fields table
---@return Target
function Target.extend(parent, fields)
  fields.rules, fields.register, fields.instructions = {}, {}, fields.instructions or {}
  for key, rule in pairs(parent and parent.rules or {}) do
    fields.rules[key] = rule
  end
  for name, c in pairs(parent and parent.register or {}) do
    fields.register[name] = c
  end
  return setmetatable(fields, { __index = parent })
end

--- A target that adds a few instructions to another.
---@param base Target
---@param name string
---@param instructions Instruction[]
---@return Target
function Target.extension(base, name, instructions)
  return Target.extend(base, { name = name, base = base, instructions = instructions })
end

--- The start of a C initializer that says which CPUs can run a target's code.
---@param target Target
---@return string
function Target.needs(target)
  return ("WICK_NEEDS_%s, WICK_TARGET_%s"):format(target.name:upper(), target.name:upper())
end

--- Adds rules for one type. `{name}` in a rule is replaced by `words[name]`.
---@param target Target
---@param suffix string a type's name, or two joined by a dot for a conversion
---@param words table<string, string|integer>
---@param rules table<string, string|false|nil>
function Target.define(target, suffix, words, rules)
  for op, rule in pairs(rules) do
    target.rules[op .. "." .. suffix] = rule and rule:gsub("{([%w_]+)}", words) or nil
  end
end

Target.integers = types.matching(function(t) return t.is_integer end)
Target.floats = { types.named.f32, types.named.f64 }
Target.storage = types.matching(function(t) return t.is_storage end)

---@param target Target
---@param node Node
---@return string?
function Target.rule(target, node)
  local op, first = node.op, node.args[1]
  if op == "convert" or op == "chop" or op == "bitcast" then
    return target.rules[op .. "." .. first.type.name .. "." .. node.type.name]
  end
  local typed = (op == "select" or op == "gather") and node or first
  return target.rules[op .. "." .. typed.type.name]
end

--- Whether a primitive is an instruction of the target's.
---@param target Target
---@param op string
---@param t Type
---@return boolean
function Target.has(target, op, t)
  if op == "lookup" then return t == types.named.f32 and target.has_fast_lookup or false end
  return target.rules[op .. "." .. t.name] ~= nil
end

---@param rule string
---@param args string[]
---@param attr any
---@return string
function Target.fill(rule, args, attr)
  return (
    rule:gsub("%$([%dn*D])", function(key)
      if key == "*" then return table.concat(args, ", ") end
      if key == "D" then return "(double)" .. table.concat(args, ", (double)") end
      return key == "n" and tostring(attr) or args[tonumber(key)]
    end)
  )
end

--- Completes a vector target with bitcasts, which go by way of its plain vector of bytes.
---@param target Target
---@param cast fun(from: string, to: string): string a rule, given two C register types
---@param plain string the C type of that vector
function Target.define_bitcasts(target, cast, plain)
  local function rule(from, to) return from == to and "$1" or cast(from, to) end
  for _, from in ipairs(types.dtypes) do
    local register = target.register[from.name]
    Target.define(
      target,
      from.name,
      {},
      { to_plain = rule(register, plain), from_plain = rule(plain, register) }
    )
    for _, to in ipairs(types.dtypes) do
      target.rules["bitcast." .. from.name .. "." .. to.name] =
        rule(register, target.register[to.name])
    end
  end
end

--- Gives a vector target that has its bitcasts the rules of kernels/support/lookup.h.
---@param target Target
function Target.define_lookups(target)
  for _, bits in ipairs(types.widths) do
    local name = "u" .. bits
    local from_plain = target.rules["from_plain." .. name]
    local function around(call) return Target.fill(from_plain, { call }) end
    local words = { index = target.rules["to_plain." .. name], size = bits // 8 }
    Target.define(target, name, words, {
      permute = around("wick_permute_entries($n, sizeof $n, {index}, {size})"),
      gather = bits >= 32 and around("wick_gather_entries($n, {index}, {size})"),
    })
  end
end

return Target
