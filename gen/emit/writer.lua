-- Indented C text, and the spelling of C literals.

---@class Writer
---@field lines string[]
---@field depth integer
local Writer = {}
Writer.__index = Writer

local byte = string.byte
local OPENING, CLOSING = byte("{}", 1, 2)

---@return Writer
function Writer.new() return setmetatable({ lines = {}, depth = 0 }, Writer) end

--- Adds a line. One that starts with "}" closes a level, and one that ends with "{" opens one.
---@param format string? taken literally if nothing follows it
---@param ... any
function Writer:line(format, ...)
  local text = select("#", ...) > 0 and string.format(format --[[@as string]], ...) or format or ""
  if byte(text, 1) == CLOSING then self.depth = self.depth - 1 end
  self.lines[#self.lines + 1] = text == "" and "" or ("    "):rep(self.depth) .. text
  if byte(text, -1) == OPENING then self.depth = self.depth + 1 end
end

--- Adds a block of finished text and a blank line.
---@param text string
function Writer:paragraph(text) self.lines[#self.lines + 1] = text end

---@return string
function Writer:text() return table.concat(self.lines, "\n") .. "\n" end

--- Any text as a comment. No pair of characters in it can end the comment or form a trigraph.
---@param text string
---@return string
function Writer.comment(text)
  return "/* "
    .. text:gsub("%c", " "):gsub("%*/", "* /"):gsub("/%*", "/ *"):gsub("%?%?+", "?")
    .. " */"
end

--- Any bytes as a string literal.
---@param text string
---@return string
function Writer.string(text)
  local escapes = { ["\n"] = "\\n", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }
  local escaped = text:gsub(
    '[%c"\\\128-\255]',
    function(c) return escapes[c] or ("\\%03o"):format(c:byte()) end
  )
  return '"' .. escaped:gsub("%?%?+", function(run) return ("\\?"):rep(#run) end) .. '"'
end

---@param value number
---@return number
local function to_f32(value) return (string.unpack("f", string.pack("f", value))) end

--- The shortest decimal that reads back as the same float.
---@param value number
---@param single boolean?
---@return string
function Writer.float(value, single)
  if single then value = to_f32(value) end
  if value ~= value then return single and "NAN" or "(double)NAN" end
  if math.abs(value) == math.huge then
    return (single and "" or "(double)") .. (value < 0 and "-INFINITY" or "INFINITY")
  end
  local text
  for digits = single and 6 or 15, 17 do
    text = ("%." .. digits .. "g"):format(value)
    if (single and to_f32(tonumber(text) + 0.0) or tonumber(text) + 0.0) == value then break end
  end
  return text .. (text:find("[.e]") and "" or ".0") .. (single and "f" or "")
end

---@param t Type
---@param value number
---@return string
function Writer.literal(t, value)
  if t.is_float then return Writer.float(value, t.bits == 32) end
  if t.is_mask or t.bits < 32 then return ("%d"):format(value) end
  local suffix = (t.is_signed and "" or "u") .. (t.bits == 64 and "ll" or "")
  if t.is_signed and value == t.lowest then return ("(-0x%x%s - 1)"):format(t.highest, suffix) end
  local small = value < 65536 and (value >= 0 or t.is_signed)
  return (small and "%d" or "0x%x"):format(value) .. suffix
end

return Writer
