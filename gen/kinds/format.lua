-- Quantized formats. One is not an op, but its parts are emitted as an op's kernels are.
local Writer = require "emit.writer"
local digits = require "product.quantized.digits"
local encoding = require "formats.encoding"
local kinds = require "kinds.kinds"
local lanes = require "product.lanes"
local products = require "product.quantized.products"

--- The members of a struct, each a name and a value. The text of a function stands for its address.
---@alias Members { [1]: string, [2]: string|integer }[]

--- One of a format's sets of kernels: the struct wick_format_NAME, listed in `wick_format.NAME`.
---@class FormatPart
---@field name string
---@field cpu fun(unit: Unit, format: Format): Members? nil if a lesser target's serves
---@field is_rounded boolean? it is for rounded activations, which not all levels can meet
---@field cuda (fun(unit: Unit, format: Format, symbol: string): Emitted)? for `wick_format.cuda`

---@class Kernel
---@field part FormatPart of a format

---@type FormatPart[]
local parts = {
  {
    name = "readers",
    cpu = require "product.quantized.readers",
    cuda = require "product.quantized.cuda",
  },
  { name = "unrounded", cpu = require "product.quantized.unrounded" },
  { name = "dots", cpu = products.dots, is_rounded = true },
  { name = "microkernel", cpu = products.microkernel, is_rounded = true },
}

local kind = { uses_extensions = true }

---@param format Format
---@return Kernel[]
function kind.trace(format)
  local list, is_rounded = {}, not format.has_float_levels or digits.multiplier(format)
  for _, part in ipairs(parts) do
    if is_rounded or not part.is_rounded then
      local title = ("%s: %s"):format(format.name, part.name)
      list[#list + 1] = { op = format, part = part, suffix = part.name, title = title }
    end
  end
  return list
end

---@type Emit
function kind.cpu(unit, kernel, symbol)
  local format = kernel.op --[[@as Format]]
  local out = Writer.new()
  local members, tag = kernel.part.cpu(unit, format), "wick_format_" .. kernel.part.name
  if not members then return nil end
  lanes.include(unit, "panels.h")
  out:line("WICK_KERNEL const struct %s @ = {", tag)
  for _, member in ipairs(members) do
    local name, value = member[1], tostring(member[2])
    if value:find("@") then
      value = unit:define(symbol .. "_" .. name:match("[^.]*$"), value, format.name .. ": " .. name)
    end
    out:line(".%s = %s,", name, value)
  end
  out:line("};")
  return { symbol = unit:define(symbol, out:text()), table = tag }
end

---@type Emit
function kind.cuda(unit, kernel, symbol)
  return kernel.part.cuda and kernel.part.cuda(unit, kernel.op --[[@as Format]], symbol)
end

--- Defines a format's `wick_format`, in the registry.
---@param out Writer
---@param build Build
---@param format Format
function kind.describe(out, build, format)
  local symbol, members = ("%s_%s_format"):format(build.name, format.name), {}
  out:line(Writer.comment(format.name))
  for _, kernel in ipairs(build.kernels[format]) do
    local cuda = build.emitted[kernel].cuda
    members[#members + 1] = (".%s = %s,"):format(
      kernel.part.name,
      kinds.cpu_code(out, build, kernel)
    )
    if cuda then
      out:line("extern const wick_cuda_code %s;", cuda.symbol)
      members[#members + 1] = (".cuda = &%s,"):format(cuda.symbol)
    end
  end
  local source = format.place.source.label .. ":" .. format.place.line
  out:line("static const char %s_doc[] = %s;", symbol, Writer.string(format.doc))
  out:line("static const char %s_source[] = %s;", symbol, Writer.string(source))
  if encoding.exists(format) then
    encoding.define(out, format, symbol .. "_encoding")
    members[#members + 1] = (".encoding = &%s_encoding,"):format(symbol)
  end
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
  if format.has_float_levels then out:line(".has_float_levels = true,") end
  for _, member in ipairs(members) do
    out:line(member)
  end
  out:line("};")
  out:line()
end

return kind
