-- A module's checkpoints in its registry: the constant data of kernels/support/checkpoint.h.
local Writer = require "emit.writer"
local holder = require "formats.holder"

local checkpoints = {}

--- Those of a checkpoint's formats that a build has, or leaves to the library.
---@param build Build
---@param c Checkpoint
---@return Format[]
function checkpoints.formats(build, c)
  local is_built, list = {}, {}
  for _, format in ipairs(build.formats) do
    is_built[format] = true
  end
  for _, format in ipairs(c.formats) do
    local is_borrowed = format.root.is_builtin and not build.is_builtin
    list[#list + 1] = (is_built[format] or is_borrowed) and format or nil
  end
  return list
end

--- As a plain literal it would share a section with every op's, and the linker could not drop it.
---@param words string
---@return string
local function text(words) return ("(const char[]){%s}"):format(Writer.string(words)) end

--- Text for each item, with a comma after each.
---@generic T
---@param list T[]
---@param spell fun(item: T): string
---@return string
local function each(list, spell)
  local words = {}
  for i, item in ipairs(list) do
    words[i] = spell(item) .. ", "
  end
  return table.concat(words)
end

---@param list (string|{ name: string })[]
---@return string
local function names(list)
  local function spell(item) return text(type(item) == "table" and item.name or item) end
  return ("(const char *const[]){%sNULL}"):format(each(list, spell))
end

---@param part CheckpointPart
---@return string
local function part_info(part)
  local dtypes = 0
  for _, dtype in ipairs(part.dtypes) do
    dtypes = dtypes | 1 << dtype.code
  end
  return ("{%s, 0x%x, %s, %s, %s, %s}"):format(
    names(part.names),
    dtypes,
    part.optional or false,
    part.role == "groups" or part.role == "shape",
    part.role == "state",
    (part.plus or 0) ~= 0
  )
end

---@param part CheckpointPart
---@return string
local function part_layout(part)
  local places = {}
  for place, item in ipairs(part.order or { 0 }) do
    places[item + 1] = place - 1
  end
  return ("{WICK_PART_%s, %s, %s, %s, %s, %s, %d, %d, {%s}}"):format(
    part.role:upper(),
    part.transposed or false,
    part.packs == "outputs",
    part.blocked or false,
    part.flat or false,
    part.tiled or false,
    (part.plus or 0) % 256,
    #places,
    table.concat(places, ", ")
  )
end

---@param out Writer
---@param c Checkpoint
---@param formats Format[]
local function write_info(out, c, formats)
  local function rule(r) return ("{%s, %s}"):format(text(r.key), names(r.values)) end
  local source = text(c.place.source.label .. ":" .. c.place.line)
  out:line(".name = %s, .doc = %s, .source = %s,", text(c.name), text(c.doc), source)
  out:line(".weight = %s,", c.weight and text(c.weight) or "NULL")
  out:line(".part_count = %d, .rule_count = %d,", #c.parts, #c.rules)
  out:line(".parts = (const wick_part_info[]){%s},", each(c.parts, part_info))
  out:line(".rules = (const wick_config_rule[]){%s{0}},", each(c.rules, rule))
  out:line(".settings = %s,", names(c.settings))
  out:line(".formats = %s,", names(formats))
end

--- Defines a format's holder, unless it is among those that are defined, and gives its symbol.
---@param out Writer
---@param build Build
---@param format Format
---@param symbols table<Format, string>
---@return string
local function holder_of(out, build, format, symbols)
  if not symbols[format] then
    local is_borrowed = format.root.is_builtin and not build.is_builtin
    local own = ("%s_%s_format"):format(is_borrowed and "wick" or build.name, format.name)
    local is_by_name = is_borrowed and build.is_loadable
    if is_borrowed and not is_by_name then
      out:line("extern WICK_API const wick_format %s;", own)
    end
    symbols[format] = "holder_of_" .. own
    holder.define(out, format, symbols[format], is_by_name and "NULL" or "&" .. own)
  end
  return symbols[format]
end

---@param out Writer
---@param build Build
function checkpoints.describe(out, build)
  local symbols = {}
  for _, c in ipairs(build.checkpoints) do
    local formats = checkpoints.formats(build, c)
    local holders = each(formats, function(f) return "&" .. holder_of(out, build, f, symbols) end)
    local roles = each(c.settings, function(s) return "WICK_SETTING_" .. s.role:upper() end)
    out:line("WICK_API const wick_checkpoint %s_%s_checkpoint = {", build.name, c.name)
    out:line(".abi_version = WICK_ABI_VERSION,")
    out:line(".info = {")
    write_info(out, c, formats)
    out:line("},")
    out:line(".layouts = (const wick_part_layout[]){%s},", each(c.parts, part_layout))
    out:line(".setting_roles = (const wick_setting_role[]){%sWICK_SETTING_ROLES},", roles)
    out:line(".bits = {%s},", table.concat(c.bits, ", "))
    out:line(".holders = (const wick_holder *const[]){%sNULL},", holders)
    out:line("};")
    out:line()
  end
end

return checkpoints
