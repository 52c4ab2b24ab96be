-- Paths, and reading and writing whole files.
local files = {}

---@param path string
---@return string? text, string? problem the path and the cause
function files.read(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then return nil, problem end
  local text, cause = file:read("a")
  return text, not text and path .. ": " .. cause or nil
end

--- Replaces a file whole or not at all, and only if it would change, so that builds skip it.
---@param path string
---@param text string
---@return string? problem
function files.update(path, text)
  if files.read(path) == text then return nil end
  local partial = path .. ".partial"
  local file, problem = io.open(partial, "wb")
  if not file then return problem end
  problem = select(2, file:write(text))
  problem = select(2, file:close()) or problem
  problem = problem or select(2, os.rename(partial, path))
  if problem then os.remove(partial) end
  return problem and path .. ": " .. problem
end

--- A path with its "." and "name/.." steps taken out.
---@param path string
---@return string
function files.normalize(path)
  local steps = {}
  for step in path:gmatch("[^/]+") do
    if step == ".." and #steps > 0 and steps[#steps] ~= ".." then
      steps[#steps] = nil
    elseif step ~= "." then
      steps[#steps + 1] = step
    end
  end
  return path:match("^/?") .. table.concat(steps, "/")
end

--- The path of `relative` from the folder that holds `path`.
---@param path string
---@param relative string
---@return string
function files.beside(path, relative) return (path:match("^.*/") or "") .. relative end

--- A file's name without its folder or extension.
---@param path string
---@return string
function files.stem(path) return (path:match("[^/]*$"):gsub("%.[^.]*$", "")) end

return files
