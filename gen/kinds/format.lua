-- Quantized formats. One is not an op, but its parts are emitted as an op's kernels are.
local Writer = require "emit.writer"
local encoding = require "formats.encoding"
local kinds = require "kinds.kinds"

--- One of a format's sets of kernels. `cpu` makes a struct, or nothing if a lesser target's serves.
---@class FormatPart
---@field field string of `wick_format`, which lists those structs
---@field cpu (fun(unit: Unit, format: Format, symbol: string): Emitted?)?
---@field cuda (fun(unit: Unit, format: Format, symbol: string): Emitted)? for `wick_format.cuda`

---@class Kernel
---@field part FormatPart of a format

---@type FormatPart[]
local parts = {
  {
    field = "kernels",
    cpu = require("product.quantized.products").emit,
    cuda = require("product.quantized.cuda").emit,
  },
  { field = "readers", cpu = require("product.quantized.readers").emit },
}

local kind = { uses_extensions = true }

---@param format Format
---@return Kernel[]
function kind.trace(format)
  local list = {}
  for i, part in ipairs(parts) do
    local title = ("%s: %s"):format(format.name, part.field)
    list[i] = { op = format, part = part, suffix = part.field, title = title }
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
    local cuda = build.emitted[kernel].cuda
    members[#members + 1] = (".%s = %s,"):format(kernel.part.field, kinds.cpu_code(out, build, kernel))
    if cuda then
      out:line("extern const wick_cuda_code %s;", cuda.symbol)
      members[#members + 1] = (".cuda = &%s,"):format(cuda.symbol)
    end
  end
  local source = format.place.source.label .. ":" .. format.place.line
  out:line("static const char %s_doc[] = %s;", symbol, Writer.string(format.doc))
  out:line("static const char %s_source[] = %s;", symbol, Writer.string(source))
  encoding.define(out, format, symbol .. "_encoding")
  members[#members + 1] = (".encoding = &%s_encoding,"):format(symbol)
  out:line("WICK_API const wick_format %s = {", symbol)
  out:line('.name = "%s", .doc = %s_doc, .source = %s_source,', format.name, symbol, symbol)
  out:line('.abi_version = WICK_ABI_VERSION, .module = "%s",', build.name)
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
