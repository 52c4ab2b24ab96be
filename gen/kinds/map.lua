-- Maps: each output element is a formula of the input elements in the same place.
local Op = require "language.op"
local trace = require "language.trace"

local fields = { operator = "string", f32 = "function", f64 = "function" }

---@type Kind
return {
  declare = function(spec) return Op.declare("map", fields, spec) end,
  trace = trace.kernels,
  cpu = require("skeletons.map").emit,
  cuda = require("skeletons.map_cuda").emit,
  reference = require("skeletons.evaluate").emit,
}
