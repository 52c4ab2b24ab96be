-- Reads a kernel's machine code, as `nvdisasm -c -hex` lists it, into basic blocks.

---@class Instruction
---@field text string as listed, with its address
---@field opcode string "LDG"
---@field mnemonic string "LDG.E.128"
---@field operands string
---@field guard? string "P0" or "!P0"
---@field signals? integer the scoreboard that it holds until its result has come
---@field awaits integer a mask of the scoreboards that it waits for

---@class Block: Node
---@field instructions Instruction[]
---@field may_exit? boolean

local NO_SCOREBOARD = 7
local JUMPS = { BRA = true, BRX = true, JMP = true }
local ENDS = { EXIT = true, RET = true, BPT = true }

--- The upper half of an instruction's 128 bits has its scheduling, from sm_70 on.
local function read_instruction(address, text, upper_half)
  local guard, rest = text:match("^@(%S+)%s+(.*)")
  local mnemonic, operands = (rest or text):match("^(%S+)%s*(.*)")
  local bits = tonumber(upper_half, 16)
  local signals = bits >> 46 & 7
  return {
    text = address .. "  " .. text,
    opcode = mnemonic:match("^[^.]+"),
    mnemonic = mnemonic,
    operands = operands,
    guard = guard,
    signals = signals ~= NO_SCOREBOARD and signals or nil,
    awaits = bits >> 52 & 63,
  }
end

--- Some loops are left by a call to a label, which never returns.
local function is_jump(instruction)
  return JUMPS[instruction.opcode]
    or instruction.opcode == "CALL" and instruction.operands:find("%(%.L_") ~= nil
end

local function read_blocks(listing)
  local blocks, labelled, address, text = { { instructions = {} } }, {}, nil, nil
  local function begin_block()
    if #blocks[#blocks].instructions > 0 then table.insert(blocks, { instructions = {} }) end
    return blocks[#blocks]
  end
  for line in listing:gmatch("[^\n]+") do
    if address then
      local instruction = read_instruction(address, text, line:match("0x(%x+)"))
      table.insert(blocks[#blocks].instructions, instruction)
      if is_jump(instruction) then instruction.opcode = "BRA" end
      if is_jump(instruction) or ENDS[instruction.opcode] then begin_block() end
    elseif line:find("^%S+:$") then
      labelled[line:sub(1, -2)] = begin_block()
    end
    address, text = line:match("^%s*/%*(%x+)%*/%s+([^;]-)%s*;")
  end
  return blocks, labelled
end

--- Warps are taken to be converged: BRA.DIV never branches, and BRA.CONV always does.
local function link(block, following, labelled)
  local last = block.instructions[#block.instructions]
  block.successors = {}
  if not last then return end
  block.may_exit = last.opcode == "EXIT"
  local jumps = last.opcode == "BRA" and not last.mnemonic:find("DIV")
  for label in (jumps and last.operands or ""):gmatch("%.L_[%w_]+") do
    table.insert(block.successors, labelled[label])
  end
  local is_conditional = last.guard or last.operands:find("^!?U?P%d")
  if is_conditional or not (jumps or ENDS[last.opcode]) then
    block.successors[#block.successors + 1] = following
  end
end

--- Gives the kernel's first block. The functions that it calls are not among those it leads to.
---@param listing string
---@param kernel string
---@return Block
local function read(listing, kernel)
  local blocks, labelled = read_blocks(listing)
  for index, block in ipairs(blocks) do link(block, blocks[index + 1], labelled) end
  return assert(labelled[kernel], "the listing has no kernel " .. kernel)
end

return read
