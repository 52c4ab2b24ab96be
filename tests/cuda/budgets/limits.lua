-- Holds measures to a row's limits.

---@class Limit
---@field [1] string the measure's name
---@field is_floor? boolean whether it is the least that is allowed, rather than the most
---@field usual? number for a row that gives none

local limits = {}

local function show(number)
  return math.tointeger(number) and ("%d"):format(number) or ("%.2f"):format(number)
end

local function is_within(limit, value, bound)
  if limit.is_floor then return value >= bound end
  return value <= bound
end

--- Lists the measures, and the limits that they break. A limit of `false` is none.
---@param known Limit[]
---@param measures table<string, number>
---@param row table
---@return string summary, string[] breaches
function limits.judge(known, measures, row)
  local shown, breaches = {}, {}
  for _, limit in ipairs(known) do
    local name = limit[1]
    local value, bound = measures[name], row[name]
    if bound == nil then bound = limit.usual end
    if value then table.insert(shown, name .. "=" .. show(value)) end
    if bound and not value then
      table.insert(breaches, name .. " is not measured for this kind of work")
    elseif bound and not is_within(limit, value, bound) then
      table.insert(breaches, ("%s is %s, but must be at %s %s"):format(
        name, show(value), limit.is_floor and "least" or "most", show(bound)))
    end
  end
  return table.concat(shown, " "), breaches
end

--- Raises an error at a key that is neither a limit nor a setting, as it would check nothing.
---@param known Limit[]
---@param settings string[]
---@param row table
function limits.check_keys(known, settings, row)
  local allowed = { true }
  for _, limit in ipairs(known) do allowed[limit[1]] = true end
  for _, name in ipairs(settings) do allowed[name] = true end
  for key in pairs(row) do assert(allowed[key], ("a row cannot have '%s'"):format(key)) end
end

return limits
