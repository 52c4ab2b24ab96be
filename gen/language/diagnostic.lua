-- Errors in templates: raising them, finding the line at fault, and printing them.

---@class Source a template file
---@field path string as the user gave it
---@field label string as generated code names it, the same on every machine
---@field text string
---@field is_builtin boolean

---@class Place
---@field source Source
---@field line integer

---@class Diagnostic
---@field message string
---@field hint string?
---@field place Place?
---@field context string? what was being compiled

local diagnostic = {}

local MAX_INSTRUCTIONS = 50000000 -- for loading one file, or tracing one signature
local MAX_KILOBYTES = 1024 * 1024

local Diagnostic = {}

---@type table<string, Source> by chunk name
local sources = {}
local registered = 0

--- The chunk name to load a source under. Lua would cut a long path short in its own messages.
---@param source Source
---@return string
function diagnostic.register(source)
  registered = registered + 1
  sources["=template#" .. registered] = source
  return "=template#" .. registered
end

---@param level integer a stack level, as the caller counts
---@return Place?
function diagnostic.place_at(level)
  local info = debug.getinfo(level + 1, "Sl")
  return info
    and sources[info.source]
    and { source = sources[info.source], line = info.currentline }
end

--- Where a function starts, if the user wrote it; or else the running line.
---@param body function
---@return Place?
function diagnostic.place_of(body)
  local info = debug.getinfo(body, "S")
  local source = sources[info.source]
  return source and not source.is_builtin and { source = source, line = info.linedefined }
    or diagnostic.here()
end

--- The innermost running line of a template, preferring the user's own, and whether a tail call has
--- hidden a line further in.
---@return Place?, boolean
function diagnostic.here()
  local builtin, hidden, level = nil, false, 2
  while level < 400 and debug.getinfo(level, "") do
    local place = diagnostic.place_at(level)
    if place and not place.source.is_builtin then return place, hidden end
    hidden = hidden or debug.getinfo(level, "t").istailcall
    builtin, level = builtin or place, level + 1
  end
  return builtin, true
end

---@param message string
---@param hint string?
---@param place Place? where the fault is, if not at the running line
---@return any never
function diagnostic.fail(message, hint, place)
  error(setmetatable({ message = message, hint = hint, place = place }, Diagnostic), 0)
end

---@param a string
---@param b string
---@return number edits to turn one into the other, a swap being one, plus a bit if lengths differ
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    rows[i] = { [0] = i }
    for j = 1, #b do
      rows[i][j] = i == 0 and j
        or math.min(
          rows[i - 1][j] + 1,
          rows[i][j - 1] + 1,
          rows[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1)
        )
      if i > 1 and j > 1 and a:sub(i - 1, i) == b:sub(j - 1, j):reverse() then
        rows[i][j] = math.min(rows[i][j], rows[i - 2][j - 2] + 1)
      end
    end
  end
  return rows[#a][#b] + (#a == #b and 0 or 0.25)
end

--- A hint that names the nearest key of the given tables, if one is near.
---@param name any
---@param ... table<any, any>
---@return string?
function diagnostic.suggest(name, ...)
  name = tostring(name):sub(1, 64):lower()
  local best, least = nil, #name // 3 + 1.5
  for _, candidates in ipairs { ... } do
    for candidate in next, candidates do
      local edits = type(candidate) == "string" and distance(name, candidate:lower()) or math.huge
      if edits < least or edits == least and (not best or candidate < best) then
        best, least = candidate, edits
      end
    end
  end
  return best and ("did you mean '%s'?"):format(best)
end

-- The first that matches a message from Lua is used.
local lua_hints = {
  { "near '!'", "Lua has no '!' or '!='; use logical_not(x) or ne(a, b)" },
  { "near '%*'", "write a power as x ^ y" },
  { "'end' expected", "every function, if and for closes with 'end'" },
  { "'}' expected", "the entries of op { ... } are separated by commas" },
  { "'for' .*traced", "Lua's loops are unrolled, so their limits must be plain numbers" },
  { "stack overflow", "a function calls itself without end" },
}

--- Any Lua error as a diagnostic.
---@param problem any
---@return Diagnostic
function diagnostic.from(problem)
  if getmetatable(problem) == Diagnostic then return problem end
  local text = tostring(problem)
  local chunk, line, message = text:match("^(template#%d+):(%d+): (.*)")
  local found = setmetatable({ message = message or text:gsub("^.-%.lua:%d+: ", "") }, Diagnostic)
  found.place = chunk and { source = sources["=" .. chunk], line = tonumber(line) }
  for _, entry in ipairs(lua_hints) do
    found.hint = found.hint or text:find(entry[1]) and entry[2]
  end
  return found
end

--- Runs `action` again, to see which line of the user's it was on when it failed. A statement such
--- as `return f(x)` is a tail call, and leaves nothing on the stack.
---@param action fun()
---@return Place?
local function replay(action)
  local last
  debug.sethook(function(event)
    local place = diagnostic.place_at(event == "line" and 2 or 3)
    if place and not (place.source.is_builtin and last and not last.source.is_builtin) then
      last = place
    end
  end, "lr")
  xpcall(action, function() debug.sethook() end)
  debug.sethook()
  return last
end

--- Stops code that runs too long or takes too much memory, until the result is closed.
---@return table
local function limits()
  local instructions, active = 0, true
  local function check()
    instructions = instructions + 10000
    if instructions > MAX_INSTRUCTIONS or collectgarbage("count") > MAX_KILOBYTES then
      debug.sethook()
      diagnostic.fail(
        instructions > MAX_INSTRUCTIONS
            and ("the template is still running after %d million steps, the limit"):format(
              MAX_INSTRUCTIONS // 1000000
            )
          or ("the template has taken more than %d MB, the limit"):format(MAX_KILOBYTES // 1024),
        "Lua loops run once, at compile time, and must end whatever the tensors hold",
        (diagnostic.here())
      )
    end
  end
  -- A string that keeps doubling outruns the step count, so look after each collection as well.
  local function watch()
    if not active then return end
    debug.sethook(function()
      debug.sethook(check, "", 10000)
      check()
    end, "", 1)
    setmetatable({}, { __gc = watch })
  end
  watch()
  return setmetatable({}, {
    __close = function()
      active = false
      debug.sethook()
    end,
  })
end

--- Runs template code within the limits, and raises any error as a diagnostic that has a place.
---@generic T
---@param action fun(): T
---@param context string? given if the action can be repeated: what it compiles
---@param declared Place? where that is. A built-in is spared the limits, which halve Lua's speed.
---@return T
function diagnostic.guard(action, context, declared)
  local uncertain, is_trusted = false, declared and declared.source.is_builtin
  local ok, result = xpcall(function()
    local _ <close> = not is_trusted and limits()
    return (action())
  end, function(problem)
    debug.sethook()
    local found = diagnostic.from(problem)
    if not found.place or found.place.source.is_builtin then
      found.place, uncertain = diagnostic.here()
    end
    return found
  end)
  if ok then return result end
  local found = diagnostic.from(result)
  if uncertain and context and not found.message:find("the limit") then
    found.place = replay(action) or found.place
  end
  if not found.place or found.place.source.is_builtin and not is_trusted then
    found.place = declared or found.place
  end
  found.context = found.context or context
  error(found, 0)
end

---@param found Diagnostic
---@param severity "note"? if it is no error
---@return string
function diagnostic.format(found, severity)
  local place, lines = found.place, {}
  lines[1] = (place and ("%s:%d"):format(place.source.path, place.line) or "wick")
    .. (": %s: "):format(severity or "error")
    .. found.message
  if place then
    local number = 0
    for text in (place.source.text .. "\n"):gmatch("(.-)\n") do
      number = number + 1
      if number == place.line then lines[2] = ("%5d | %s"):format(number, text:sub(1, 200)) end
    end
  end
  lines[#lines + 1] = found.context and "  while compiling " .. found.context
  lines[#lines + 1] = found.hint and "  hint: " .. found.hint
  return (table.concat(lines, "\n"):gsub("[%z\1-\8\11-\31\127]", "?"))
end

---@param problem any
---@return boolean
function diagnostic.is(problem) return getmetatable(problem) == Diagnostic end

return diagnostic
