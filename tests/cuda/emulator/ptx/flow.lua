-- Numbers a function's statements in the order that a warp runs them: each after all that lead to
-- it, and a whole loop before what follows. Lanes that have parted meet again if the lowest number
-- always goes first. The order of the text would not do, as compilers move blocks about.
local nest_of = require("ptx.nest")

---@class FlowBlock: Node
---@field statements PtxStatement[]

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

local function number(nest, site)
  for _, part in ipairs(nest) do
    if part.head then
      site = number(part, site) + 1
      part.head.statements[1].loop_end = site
    else
      for _, statement in ipairs(part.statements) do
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
  return number(nest_of(split(body, target_of)), after)
end

return number_sites
