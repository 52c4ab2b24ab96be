-- Finds a kernel's hot loop, and the fast path through it, and measures them.
local nest_of = require("ptx.nest")

---@class Region a loop, or the whole kernel
---@field head? Block a loop's first block
---@field parent? Region
---@field depth integer
---@field blocks Block[] in order, with those of inner loops
---@field owns table<Block, true> those that are in no inner loop

local WORK = {
  mma = { HMMA = true, IMMA = true, DMMA = true, HGMMA = true, IGMMA = true },
  idp = { IDP = true },
  fma = { FFMA = true, DFMA = true },
  loads = {},
}
local LOADS, STORES = { LDG = true, LDGSTS = true }, { STG = true }
local WIDTHS = { U8 = 1, S8 = 1, U16 = 2, S16 = 2, ["64"] = 8, ["128"] = 16, ["256"] = 32 }
local ROUNDS = 8 -- of a loop: more than any pipeline has stages

local function bytes_of(instruction, opcodes)
  if not opcodes[instruction.opcode] then return 0 end
  for modifier in instruction.mnemonic:gmatch("%.(%w+)") do
    if WIDTHS[modifier] then return WIDTHS[modifier] end
  end
  return 4
end

local function instructions_of(blocks)
  local all = {}
  for _, block in ipairs(blocks) do
    table.move(block.instructions, 1, #block.instructions, #all + 1, all)
  end
  return all
end

local function count(instructions, holds)
  local total = 0
  for _, instruction in ipairs(instructions) do total = total + (holds(instruction) and 1 or 0) end
  return total
end

local function count_opcodes(instructions, opcodes)
  return count(instructions, function(each) return opcodes[each.opcode] end)
end

--- The total bytes of some loads or stores, and those of the widest.
local function volume(instructions, opcodes)
  local total, widest = 0, 0
  for _, instruction in ipairs(instructions) do
    local bytes = bytes_of(instruction, opcodes)
    total, widest = total + bytes, math.max(widest, bytes)
  end
  return total, widest
end

--- Of two accesses under opposite predicates only one is made, and the fast path has the wider.
local function drop_alternatives(block, opcodes)
  local widest = {}
  for _, each in ipairs(block.instructions) do
    local guard = each.guard or ""
    widest[guard] = math.max(widest[guard] or 0, bytes_of(each, opcodes))
  end
  for _, each in ipairs(block.instructions) do
    local opposite = each.guard and (each.guard:match("^!(.*)") or "!" .. each.guard)
    if opcodes[each.opcode] and bytes_of(each, opcodes) < (widest[opposite] or 0) then
      each.opcode = "NOP"
    end
  end
end

local function list_regions(nest, parent, regions)
  local region = { head = nest.head, parent = parent, blocks = {}, owns = {} }
  region.depth = parent and parent.depth + 1 or 0
  table.insert(regions, region)
  for _, part in ipairs(nest) do
    local blocks = part.head and list_regions(part, region, regions).blocks or { part }
    table.move(blocks, 1, #blocks, #region.blocks + 1, region.blocks)
    if not part.head then region.owns[part] = true end
  end
  return region
end

local function outranks(a, b)
  for index, value in ipairs(a) do
    if not b or value ~= b[index] then return not b or value > b[index] end
  end
  return false
end

--- Gives a function that adds a block to a path's merit: work, then the region's widest loads and
--- stores, then brevity.
local function merit_in(region, work)
  local all = instructions_of(region.blocks)
  local function count_widest(opcodes)
    local _, widest = volume(all, opcodes)
    return function(instructions)
      return count(instructions, function(each)
        return widest > 0 and bytes_of(each, opcodes) == widest
      end)
    end
  end
  local wide_loads, wide_stores = count_widest(LOADS), count_widest(STORES)
  return function(merit, block)
    local own = block.instructions
    return { merit[1] + count_opcodes(own, work), merit[2] + wide_loads(own),
      merit[3] + wide_stores(own), merit[4] - #own }
  end
end

--- The best way once round a loop, or through the kernel. It passes an inner loop once at most.
local function fast_path(region, work)
  local add, arriving, before = merit_in(region, work), { [region.blocks[1]] = { 0, 0, 0, 0 } }, {}
  local passed, best, last = {}, nil, nil
  for _, block in ipairs(region.blocks) do
    passed[block] = true
    local merit, ends = add(arriving[block], block), block.may_exit and not region.head
    for _, successor in ipairs(block.successors) do
      ends = ends or successor == region.head
      if not passed[successor] and outranks(merit, arriving[successor]) then
        arriving[successor], before[successor] = merit, block
      end
    end
    if ends and outranks(merit, best) then best, last = merit, block end
  end
  local path = {}
  while last do
    table.insert(path, 1, last)
    last = before[last]
  end
  return path
end

local function hottest(regions, work)
  local best, found = nil, nil
  for _, region in ipairs(regions) do
    local own = {}
    for _, block in ipairs(fast_path(region, work)) do
      if region.owns[block] then table.insert(own, block) end
    end
    own = instructions_of(own)
    local loaded, widest_load = volume(own, LOADS)
    local stored, widest_store = volume(own, STORES)
    local heat = { count_opcodes(own, work), widest_load, loaded, widest_store, stored,
      region.depth }
    if outranks(heat, best) then best, found = heat, region end
  end
  -- A loop that only computes would hide the cost of feeding it.
  while found.parent and count_opcodes(instructions_of(found.blocks), LOADS) == 0 do
    found = found.parent
  end
  return found
end

--- The most bytes that a thread has asked for and not yet waited for. A load with no scoreboard
--- rides on the next that has one, and a cp.async on its group's LDGDEPBAR.
local function most_in_flight(path, rounds)
  local boards, riding = { [0] = {}, {}, {}, {}, {}, {} }, { LDG = 0, LDGSTS = 0 }
  local flying, most = 0, 0
  local function drain(board, left)
    while #boards[board] > left do flying = flying - table.remove(boards[board], 1) end
  end
  for step = 0, rounds * #path - 1 do
    local instruction = path[step % #path + 1]
    local opcode, bytes = instruction.opcode, bytes_of(instruction, LOADS)
    for board = 0, 5 do
      if instruction.awaits >> board & 1 == 1 then drain(board, 0) end
    end
    local board, left = instruction.operands:match("^SB(%d), (0x%x+)")
    if opcode == "DEPBAR" and board then drain(tonumber(board), tonumber(left)) end
    if LOADS[opcode] then riding[opcode], flying = riding[opcode] + bytes, flying + bytes end
    local carried = opcode == "LDG" and "LDG" or opcode == "LDGDEPBAR" and "LDGSTS"
    if carried and instruction.signals then
      table.insert(boards[instruction.signals], riding[carried])
      riding[carried] = 0
    end
    most = math.max(most, flying)
  end
  return most
end

--- Each division by a variable starts with one of these: of integers, of f32 and of f64.
local function is_division(instruction)
  local mnemonic = instruction.mnemonic
  return mnemonic:find("^I2F.*%.RP") or mnemonic == "FCHK" or mnemonic == "MUFU.RCP64H"
end

local function mean_width(path, opcodes)
  return volume(path, opcodes) / math.max(1, count_opcodes(path, opcodes))
end

local function usual_work(instructions)
  return count_opcodes(instructions, WORK.mma) > 0 and "mma"
    or count_opcodes(instructions, WORK.idp) > 0 and "idp" or "loads"
end

--- Adds to `measures`, and returns the fast path and whether it is a loop's.
---@param measures table<string, number>
---@param entry Block
---@param kind? "mma"|"idp"|"fma"|"loads" what the hot loop has most of
---@return Instruction[], boolean
local function measure(measures, entry, kind)
  local regions = {}
  local kernel = list_regions(nest_of(entry), nil, regions)
  for _, block in ipairs(kernel.blocks) do
    drop_alternatives(block, LOADS)
    drop_alternatives(block, STORES)
  end
  kind = kind or usual_work(instructions_of(kernel.blocks))
  local work = assert(WORK[kind], "work is mma, idp, fma or loads")
  local region = hottest(regions, work)
  local path, whole = instructions_of(fast_path(region, work)), instructions_of(region.blocks)
  measures.instructions = #path
  measures[kind] = count_opcodes(path, kind == "loads" and LOADS or work)
  measures["per_" .. kind:gsub("s$", "")] = #path / measures[kind]
  measures.load_width = mean_width(path, LOADS)
  measures.in_flight = most_in_flight(path, region.head and ROUNDS or 1)
  measures.store_width = mean_width(path, STORES)
  measures.divisions = count(whole, is_division)
  measures.calls = count_opcodes(whole, { CALL = true })
  measures.generic = count_opcodes(whole, { LD = true, ST = true })
  return path, region.head ~= nil
end

return measure
