-- What a target is: a table from primitive and type to a C expression.
-- In a rule, $1, $2 and $3 are the arguments, $* is all of them, $D is all of them as doubles, and
-- $n is the node's attribute.
local types = require "ir.types"

---@class Target
---@field name string
---@field level integer|false|nil its place in a signature's list of CPU kernels
---@field support string its header in kernels/support
---@field bytes integer? of a vector; nil for a one-lane target
---@field registers integer?
---@field streams boolean? it has stores that bypass the cache
---@field only_dots boolean? all that it adds to the level below is a dot product of bytes
---@field is_reference boolean?
---@field literal (fun(t: Type, value: number): string)? if it spells constants its own way
---@field register table<string, string> the C type that holds each type
---@field rules table<string, string>
local Target = {}

---@param parent Target?
---@param fields table
---@return Target
function Target.extend(parent, fields)
  fields.rules, fields.register = {}, {}
  for key, rule in pairs(parent and parent.rules or {}) do
    fields.rules[key] = rule
  end
  for name, c in pairs(parent and parent.register or {}) do
    fields.register[name] = c
  end
  return setmetatable(fields, { __index = parent })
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
  return target.rules[op .. "." .. (op == "select" and node or first).type.name]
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
      if to.bits == from.bits then
        target.rules["bitcast." .. from.name .. "." .. to.name] =
          rule(register, target.register[to.name])
      end
    end
  end
end

return Target
