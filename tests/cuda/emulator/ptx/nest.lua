-- Finds the loops in a graph of basic blocks.

---@class Node
---@field successors Node[]

---@class Nest blocks and inner nests, each after all that lead to it other than round a loop
---@field head? Node a loop's way in, which is also its first
---@field [integer] Node|Nest

--- Tarjan's strongly connected components of what `head` leads to, first to last. Edges that leave
--- `within`, or return to `head`, are left out. Each component starts with the way into it.
---@param head Node
---@param within? table<Node, true>
---@return Node[][]
local function components(head, within)
  local found, stack, depth = {}, {}, {}
  local function visit(block)
    table.insert(stack, block)
    depth[block] = #stack
    local lowest = #stack
    for _, successor in ipairs(block.successors) do
      if successor ~= head and (not within or within[successor]) then
        lowest = math.min(lowest, depth[successor] or visit(successor))
      end
    end
    if lowest < depth[block] then return lowest end
    local component = table.move(stack, lowest, #stack, 1, {})
    for _ = 1, #component do depth[table.remove(stack)] = math.maxinteger end
    table.insert(found, 1, component)
    return math.maxinteger
  end
  visit(head)
  return found
end

local function returns_to(head, component)
  for _, block in ipairs(component) do
    for _, successor in ipairs(block.successors) do
      if successor == head then return true end
    end
  end
  return false
end

local function nest_from(head, within)
  local nest = {}
  for index, component in ipairs(components(head, within)) do
    local first = component[1]
    nest[index] = first
    if first ~= head and returns_to(first, component) then
      local members = {}
      for _, block in ipairs(component) do members[block] = true end
      nest[index] = nest_from(first, members)
      nest[index].head = first
    end
  end
  return nest
end

---@param entry Node?
---@return Nest
local function nest_of(entry)
  local nest = nest_from({ successors = { entry } })
  table.remove(nest, 1)
  return nest
end

return nest_of
