-- A register tile, as its microkernel is being written.
local constants = require "constants"

---@class Tile
---@field v Vectors of the accumulators
---@field out Writer
---@field record Record
---@field method RecordMethod
---@field word integer the bytes of one of b's
---@field rows integer
---@field vectors integer
local Tile = {}
Tile.__index = Tile

---@param v Vectors
---@param out Writer
---@param record Record
---@param method RecordMethod
---@param rows integer
---@param vectors integer
---@return Tile
function Tile.new(v, out, record, method, rows, vectors)
  local tile = { v = v, out = out, record = record, method = method, rows = rows }
  tile.vectors, tile.word = vectors, record.depth * method.b.bytes
  return setmetatable(tile, Tile)
end

--- The name of an accumulator.
---@param row integer
---@param vector integer
---@return string
function Tile.sum(row, vector) return ("sum_%d_%d"):format(row, vector) end

---@param visit fun(row: integer, vector: integer)
function Tile:each_sum(visit)
  for row = 0, self.rows - 1 do
    for vector = 0, self.vectors - 1 do
      visit(row, vector)
    end
  end
end

--- Visits each cache line of a row as wide as the tile.
---@param size integer of what each column has there
---@param visit fun(panel: integer, place: integer)
function Tile:each_line(size, visit)
  for vector = 0, self.vectors - 1 do
    local place = vector % self.v.panel * self.v.lanes * size
    if place % constants.WICK_LINE_BYTES == 0 then visit(vector // self.v.panel, place) end
  end
end

return Tile
