-- Numbers a function's statements in the order that a warp runs them: each after all that lead to
-- it, and a whole loop before what follows. Lanes that have parted meet again if the lowest number
-- always goes first. The order of the text would not do, as compilers move blocks about.

---@class FlowBlock
---@field statements PtxStatement[]
---@field successors FlowBlock[]

---@param body PtxStatement[]
---@param target_of fun(statement: PtxStatement): PtxStatement? the label that it branches to
---@return FlowBlock entry
local function split(body, target_of)
  local blocks, block_of = {}, {}
  for index, statement in ipairs(body) do
    if index == 1 or statement.label or target_of(body[index - 1]) then
      table.insert(blocks, { statements = {}, successors = {} })
    end
    table.insert(blocks[#blocks].statements, statement)
    block_of[statement] = blocks[#blocks]
  end
  for index, block in ipairs(blocks) do
    local last = block.statements[#block.statements]
    local target = target_of(last)
    if target then table.insert(block.successors, block_of[target]) end
    if last.guard or not (target or last.mnemonic == "ret") then
      block.successors[#block.successors + 1] = blocks[index + 1]
    end
  end
  return blocks[1]
end

--- Tarjan's strongly connected components of what `head` leads to, first to last. Edges that leave
--- `within`, or return to `head`, are left out. Each component starts with the way into it.
---@param head FlowBlock
---@param within? table<FlowBlock, true>
---@return FlowBlock[][]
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

local function number(head, within, site)
  for _, component in ipairs(components(head, within)) do
    local first = component[1]
    if first ~= head and returns_to(first, component) then
      local members = {}
      for _, block in ipairs(component) do members[block] = true end
      site = number(first, members, site) + 1
      first.statements[1].loop_end = site
    else
      for _, statement in ipairs(first.statements) do
        statement.site = site + 1
        site = site + 2 -- cp.async is two accesses
      end
    end
  end
  return site
end

--- Gives each statement a `site` above `after`, and each loop's label a `loop_end` just above the
--- loop's own sites. Returns the highest.
---@param body PtxStatement[]
---@param target_of fun(statement: PtxStatement): PtxStatement?
---@param after integer
---@return integer
local function number_sites(body, target_of, after)
  return number({ statements = {}, successors = { split(body, target_of) } }, nil, after)
end

return number_sites
