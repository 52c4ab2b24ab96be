-- Cuts Lua source into tokens. The source is known to be valid, and its lines end in "\n".
local set = require "set"

---@class Token
---@field kind string "name", "number", "string" or "eof"; or a keyword or a symbol, as it is spelt
---@field text string
---@field gap string the spaces and comments before it
---@field position integer of its first byte

local keywords = set [[and break do else elseif end false for function goto if in local nil not or
  repeat return then true until while]]
local long_symbols = set "== ~= <= >= << >> // ::"

--- Where a long bracket ends, if one opens at a position.
---@param source string
---@param at integer
---@return integer?
local function after_long_bracket(source, at)
  local level = source:match("^%[(=*)%[", at)
  return level and select(2, source:find("]" .. level .. "]", at, true)) + 1
end

---@param source string
---@param at integer
---@return integer
local function after_gap(source, at)
  at = source:match("^%s*()", at)
  if not source:find("^%-%-", at) then return at end
  return after_gap(source, after_long_bracket(source, at + 2) or source:match("^[^\n]*()", at))
end

---@param source string
---@param at integer
---@return integer
local function after_quoted(source, at)
  local stops = "[\\" .. source:sub(at, at) .. "]"
  at = assert(source:find(stops, at + 1))
  while source:sub(at, at) == "\\" do
    at = assert(source:find(stops, at + 2))
  end
  return at + 1
end

--- Where the token at a position ends, and its kind unless it is a symbol.
---@param source string
---@param at integer
---@return integer, string?
local function scan(source, at)
  local word, after = source:match("^([%a_][%w_]*)()", at)
  if word then return after, keywords[word] and word or "name" end
  if source:find("^%.?%d", at) then
    local exponent = source:find("^0[xX]", at) and "[pP]" or "[eE]"
    local signed = source:match("^[%w.]*" .. exponent .. "[+-]%d+()", at)
    return signed or source:match("^[%w.]+()", at), "number"
  end
  after = source:find("^['\"]", at) and after_quoted(source, at) or after_long_bracket(source, at)
  if after then return after, "string" end
  if at > #source then return at, "eof" end
  return source:match("^%.%.%.?()", at) or at + (long_symbols[source:sub(at, at + 1)] and 2 or 1)
end

---@param source string
---@return Token[]
return function(source)
  local tokens, at = {}, 1
  repeat
    local first = after_gap(source, at)
    local after, kind = scan(source, first)
    local text, gap = source:sub(first, after - 1), source:sub(at, first - 1)
    tokens[#tokens + 1] = { kind = kind or text, text = text, gap = gap, position = first }
    at = after
  until kind == "eof"
  return tokens
end
