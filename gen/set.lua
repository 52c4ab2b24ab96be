--- The set of the words in a string.
---@param words string
---@return table<string, boolean>
local function set(words)
  local members = {}
  for word in words:gmatch("%S+") do
    members[word] = true
  end
  return members
end

return set
