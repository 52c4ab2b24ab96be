-- Usage: lua translate.lua FILE.ptx. Prints the module as C, or says what it could not translate.
package.path = (arg[0]:match("^(.*)/") or ".") .. "/?.lua;" .. package.path
local parse = require("ptx.parse")
local emit = require("ptx.emit")

collectgarbage("stop") -- a run is short
local path = assert(arg[1], "usage: lua translate.lua FILE.ptx")
local file <close> = assert(io.open(path))
local translated, result = pcall(function() return emit(parse(file:read("a"))) end)
if not translated then
  if type(result) ~= "table" then error(result, 0) end
  io.stderr:write(("%s:%d: %s\n"):format(path, result.line, result.message))
  os.exit(1)
end
io.write(result)
