-- Quantized formats. One is not an op, but its parts are emitted as an op's kernels are.
local Writer = require "emit.writer"
local encoding = require "formats.encoding"
local kinds = require "kinds.kinds"

--- One of a format's sets of kernels. `cpu` makes a struct, or nothing if a lower level serves.
---@class FormatPart
---@field ladder string the field of `wick_format` that holds those structs by level
---@field cpu (fun(unit: Unit, format: Format, symbol: string): Emitted?)?
---@field cuda (fun(unit: Unit, format: Format, symbol: string): Emitted)? for `wick_format.cuda`

---@class Kernel
---@field part FormatPart of a format

---@type FormatPart[]
local parts = {
  {
    ladder = "kernels",
    cpu = require("skeletons.quantized.products").emit,
    cuda = require("skeletons.quantized.cuda").emit,
  },
  { ladder = "readers", cpu = require("skeletons.quantized.readers").emit },
}

local kind = { has_dots = true }

---@param format Format
---@return Kernel[]
function kind.trace(format)
  local list = {}
  for i, part in ipairs(parts) do
    local title = ("%s: %s"):format(format.name, part.ladder)
    list[i] = { op = format, part = part, suffix = part.ladder, title = title }
  end
  return list
end

---@param device "cpu"|"cuda"
---@return Emit
local function emitter(device)
  return function(unit, kernel, symbol)
    local emit = kernel.part[device]
    return emit and emit(unit, kernel.op --[[@as Format]], symbol)
  end
end

kind.cpu, kind.cuda = emitter("cpu"), emitter("cuda")

--- Defines a format's `wick_format`, in the registry.
---@param out Writer
---@param build Build
---@param format Format
function kind.describe(out, build, format)
  local symbol, members = ("%s_%s_format"):format(build.name, format.name), {}
  out:line(Writer.comment(format.name))
  for _, kernel in ipairs(build.kernels[format]) do
    for _, target in ipairs(build.targets) do
      local made = build.emitted[kernel][target.name]
      if made and target.level then
        out:line(kinds.declaration(made))
        members[#members + 1] = (".%s[%d].table = &%s,"):format(
          kernel.part.ladder,
          target.level,
          made.symbol
        )
      elseif made then
        out:line("extern const wick_cuda_code %s;", made.symbol)
        members[#members + 1] = (".cuda = &%s,"):format(made.symbol)
      end
    end
  end
  local source = format.place.source.label .. ":" .. format.place.line
  out:line("static const char %s_doc[] = %s;", symbol, Writer.string(format.doc))
  out:line("static const char %s_source[] = %s;", symbol, Writer.string(source))
  encoding.define(out, format, symbol .. "_encoding")
  members[#members + 1] = (".encoding = &%s_encoding,"):format(symbol)
  out:line("WICK_API const wick_format %s = {", symbol)
  out:line('.name = "%s", .doc = %s_doc, .source = %s_source,', format.name, symbol, symbol)
  out:line('.module = "%s",', build.name)
  out:line(
    ".block = %d, .block_bytes = %d, .alignment = %d, .gguf_type = %d,",
    format.block,
    format.bytes,
    format.alignment,
    format.gguf or -1
  )
  for _, member in ipairs(members) do
    out:line(member)
  end
  out:line("};")
  out:line()
end

return kind
