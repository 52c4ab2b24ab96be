-- Finds the parts that can take a composite op's last axis a chunk at a time. A factor that is
-- computed for those columns, such as a decoded weight, then never leaves the cache.
local Graph = require "ir.graph"
local nests = require "indexed.nest"

---@class OpPart
---@field chunked Loop? the loop that runs through one chunk
---@field chunked_slots table<Shaped, integer>? of each operand that varies with that

---@class Shaped
---@field chunked integer? the slot that has only one chunk

--- The slot of each operand that a loop steps through; or nil, if the part uses it otherwise.
---@param part OpPart
---@param loop Loop
---@return table<Shaped, integer|false>?
local function slots_of(part, loop)
  local form, slots = part.form, {}
  local roots = { form.result }
  if part.is_update or part.roles or form.rows then return nil end
  for _, fold in ipairs(form.folds) do
    roots[#roots + 1] = fold.step
  end
  for _, access in ipairs(form:needed_accesses()) do
    local own = false ---@type integer|false
    for slot, subscript in ipairs(access.subscripts) do
      if not own and not access.padding and nests.stepping_loop(form, access, slot) == loop then
        if access.operand.number and subscript.index ~= loop.index then return nil end
        own = slot
      else
        roots[#roots + 1] = subscript.index
      end
    end
    if slots[access.operand] ~= nil and slots[access.operand] ~= own then return nil end
    slots[access.operand] = own
  end
  for _, node in ipairs(Graph.order(roots)) do
    if node == loop.index then return nil end
  end
  return slots
end

--- The slot by which every reader takes a temporary a chunk at a time, if there is one.
---@param cut Cut
---@param temporary Temporary
---@param found table<OpPart, table>
---@return integer?
local function common_slot(cut, temporary, found)
  local slot
  for _, part in ipairs(cut.parts) do
    for _, access in ipairs(part.form:needed_accesses()) do
      if access.operand == temporary then
        local own = found[part] and found[part].slots[temporary]
        if not own or slot and own ~= slot then return nil end
        slot = own
      end
    end
  end
  return slot ~= temporary.slab and slot or nil
end

--- Marks the parts and the temporaries, and gives the value that is a chunk's length; or nil.
---@param cut Cut
---@return Node?
return function(cut)
  local found, locals, gains = {}, {}, false
  if #(cut.whole.outputs or {}) > 1 or cut.whole.differentiated then return nil end
  for i = #cut.parts, 1, -1 do
    local target = cut.parts[i].target
    local writers = target.writers or { cut.parts[i] }
    if writers[#writers] == cut.parts[i] then
      local slot = not target.writers and #target.slots or common_slot(cut, target, found)
      local position = slot and slot - (target.slab and target.slab < slot and 1 or 0)
      local all = {}
      for _, part in ipairs(writers) do
        local loop = part.form.loops[position or 0]
        local slots = loop and loop.index and slots_of(part, loop)
        all[#all + 1] = slots and { loop = loop, slots = slots } or nil
      end
      if #all < #writers and not target.writers then return nil end
      for number, part in ipairs(#all == #writers and writers or {}) do
        found[part], locals[target], gains = all[number], slot, gains or target.is_factor == true
        all[number].slots[target] = slot
      end
    end
  end
  if not gains then return nil end
  for i, part in ipairs(cut.parts) do -- a part that is fused is taken with its product
    if part.fused and not found[part] ~= not found[cut.parts[i - 1]] then return nil end
  end
  local length = cut.whole:new_value("chunk")
  for part, own in pairs(found) do
    part.chunked, part.chunked_slots, own.loop.extent = own.loop, own.slots, length
  end
  for _, temporary in ipairs(cut.temporaries) do
    temporary.chunked = locals[temporary]
  end
  return length
end
