-- Rewrites a template so that each value that Lua tests, compares or uses as a key first goes
-- through a guard of `language.conditions`. Lua has no metamethod for these. No line moves.
-- Negative integer literals have a guard too, as Lua cannot tell 0xffffffffffffffff from -1.
local set = require "set"
local tokenize = require "language.tokens"

--- What is known of an expression: it is a plain Lua value, or it is `a and b`.
---@alias Sort "plain"|"choice"|nil

---@class Parser
---@field tokens Token[]
---@field at integer
---@field guards string the variable that holds them
---@field before table<integer, string> what is inserted at each token
---@field after table<integer, string>
local Parser = {}
Parser.__index = Parser

local literals = set "number string nil true false"
local unary = set "not - # ~"
local arithmetic = set "+ - * / // % .. & | ~ << >>"
local comparisons = set "< <= > >= == ~="
local openings = set "number string nil true false not - # ~ name ... ( { function"
local branch_ends = set "else elseif end"

---@return string
function Parser:kind() return self.tokens[self.at].kind end

--- Steps over a token, if it is of a kind.
---@param kind string
---@return boolean
function Parser:accept(kind)
  local is_there = self:kind() == kind
  self.at = self.at + (is_there and 1 or 0)
  return is_there
end

--- The integer that a token spells, if it is one.
---@param at integer
---@return integer?
function Parser:integer(at)
  local number = self.tokens[at].kind == "number" and tonumber(self.tokens[at].text)
  return number and math.type(number) == "integer" and math.tointeger(number) or nil
end

--- Puts a call to a guard around some tokens.
---@param guard string
---@param blamed integer the token whose line an error names
---@param first integer
---@param last integer
function Parser:wrap(guard, blamed, first, last)
  local opening = (" %s.%s(%d, "):format(self.guards, guard, self.tokens[blamed].position)
  self.before[first] = opening .. (self.before[first] or "")
  self.after[last] = (self.after[last] or "") .. ")"
end

--- Guards a test of truth. A name that is tested and then used, up to the token `scope`, may well
--- be tested only for being there.
---@param blamed integer
---@param first integer
---@param last integer
---@param scope integer?
function Parser:test(blamed, first, last, scope)
  local is_used = false
  for i = last + 1, first == last and scope or 0 do
    is_used = is_used or self.tokens[i].text == self.tokens[first].text
  end
  self:wrap(is_used and "test_before_use" or "test", blamed, first, last)
end

--- After a "[".
function Parser:key()
  local first = self.at
  if self:expression() ~= "plain" then self:wrap("key", first - 1, first, self.at - 1) end
  self:accept("]")
end

--- After a "(" or a "{": arguments, or the entries of a table.
---@param closing string
function Parser:list(closing)
  while not self:accept(closing) do
    if self:accept("[") then
      self:key()
    elseif openings[self:kind()] then
      self:expression()
    else
      self.at = self.at + 1
    end
  end
end

--- An expression with no operator outside its brackets.
---@return Sort
function Parser:operand()
  local kind, sort = self:kind(), nil
  self.at = self.at + (openings[kind] and 1 or 0)
  if kind == "(" then
    sort = self:expression()
    self:accept(")")
  elseif kind == "{" then
    self:list("}")
    return "plain"
  elseif kind == "function" then
    while not self:accept(")") do
      self.at = self.at + 1
    end
    self:block()
    return "plain"
  elseif kind ~= "name" then
    return literals[kind] and "plain" or nil
  end
  while true do
    if self:accept(".") or self:accept(":") then
      self:accept("name")
    elseif self:accept("[") then
      self:key()
    elseif self:accept("(") then
      self:list(")")
    elseif self:accept("{") then
      self:list("}")
    elseif not self:accept("string") then
      return sort
    end
    sort = nil
  end
end

--- An operand with the operators that bind tightest: the unary ones, and "^".
---@return Sort
function Parser:factor()
  local first, kind = self.at, self:kind()
  if unary[kind] then
    self.at = first + 1
    local sort = self:factor()
    if kind == "not" and sort ~= "plain" then self:test(first, first + 1, self.at - 1) end
    if kind == "-" and self.at == first + 2 and self:integer(first + 1) then
      self:wrap("negative", first, first, first + 1)
    end
    return kind == "not" and "plain" or nil
  end
  local sort = self:operand()
  if (self:integer(first) or 0) < 0 then self:wrap("unsigned", first, first, first) end
  if not self:accept("^") then return sort end
  self:factor()
end

---@return Sort
function Parser:arithmetic()
  local sort = self:factor()
  while arithmetic[self:kind()] do
    self.at, sort = self.at + 1, nil
    self:factor()
  end
  return sort
end

---@return Sort
function Parser:comparison()
  local first = self.at
  local sort = self:arithmetic()
  while comparisons[self:kind()] do
    local operator, kind = self.at, self:kind()
    self.at, sort = operator + 1, "plain"
    self:arithmetic()
    if kind == "==" or kind == "~=" then
      self:wrap(kind == "==" and "equal" or "unequal", operator, first, self.at - 1)
      self.tokens[operator].text = ","
    end
  end
  return sort
end

---@return Sort
function Parser:conjunction()
  local first = self.at
  local sort, is_choice = self:comparison(), false
  while self:accept("and") do
    local operator, next_sort = self.at - 1, self:comparison()
    if sort ~= "plain" then self:test(operator, first, operator - 1, self.at - 1) end
    first, sort, is_choice = operator + 1, next_sort, true
  end
  return is_choice and "choice" or sort
end

--- `c and a or b` is Lua's way to choose, so there the `or` does not count as a test of a.
---@return Sort
function Parser:expression()
  local first, start = self.at, self.at
  local sort = self:conjunction()
  while self:accept("or") do
    if not sort then self:test(self.at - 1, first, self.at - 2) end
    first = self.at
    sort = self:conjunction()
  end
  return first == start and sort or nil
end

--- An `if`, `elseif`, `while` or `until`, and its condition.
function Parser:condition()
  local keyword = self.at
  self.at = keyword + 1
  if self:expression() == "plain" then return end
  local scope = self:kind() == "then" and self.at or nil
  while scope and not branch_ends[self.tokens[scope].kind] do
    scope = scope + 1
  end
  self:test(keyword, keyword + 1, self.at - 1, scope)
end

--- Statements, up to the `end` of a function or that of the file. Only their expressions matter.
function Parser:block()
  local depth = 1
  while depth > 0 and self:kind() ~= "eof" do
    local kind = self:kind()
    if kind == "if" or kind == "elseif" or kind == "while" or kind == "until" then
      self:condition()
    elseif kind == "name" and self:has_attribute() then
      self.at = self.at + 4
    elseif openings[kind] then
      self:expression()
    else
      self.at = self.at + 1
    end
    -- After `n == 1`, a "(" starts a statement. After a guard it would be a call.
    if self:kind() == "(" and self.after[self.at - 1] then
      self.after[self.at - 1] = self.after[self.at - 1] .. ";"
    end
    if kind == "if" or kind == "do" then depth = depth + 1 end
    if kind == "end" then depth = depth - 1 end
  end
end

--- Whether a name is followed by <const> or <close>.
---@return boolean
function Parser:has_attribute()
  local tokens, at = self.tokens, self.at
  return tokens[at + 1].kind == "<" and tokens[at + 2].kind == "name" and tokens[at + 3].kind == ">"
end

--- The source of a chunk that takes the guards, and returns the template as a function.
---@param source string a valid template
---@return string
return function(source)
  local tokens, guards, taken = tokenize(source), "_guards", {}
  for _, token in ipairs(tokens) do
    taken[token.text] = true
  end
  while taken[guards] do
    guards = guards .. "_"
  end
  local parser = { tokens = tokens, at = 1, guards = guards, before = {}, after = {} }
  setmetatable(parser, Parser):block()
  local pieces = {}
  for i, token in ipairs(tokens) do
    pieces[i] = token.gap .. (parser.before[i] or "") .. token.text .. (parser.after[i] or "")
  end
  return ("local %s = ... return function(...) %s\nend"):format(guards, table.concat(pieces))
end
