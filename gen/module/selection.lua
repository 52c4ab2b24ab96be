-- Selective builds: which kernels of the built-in ops WICK_OPS and WICK_DTYPES leave in.
--
-- An entry of WICK_OPS is an op, then any of the dtypes that tell its kernels apart: add, silu:f32,
-- cast:f32:f16. Each dtype that an entry doesn't give must be one of WICK_DTYPES. An entry may also
-- be a quantized format, such as q4_k; or a checkpoint, which stands for all of its formats.
local checkpoints = require "module.checkpoints"
local diagnostic = require "language.diagnostic"
local types = require "ir.types"

local fail = diagnostic.fail

---@class Omission the kernels that an op is built without
---@field option string what the user would change to get them
---@field kernels Kernel[]

local selection = {}

---@param text string
---@param pattern string
---@return string[]
local function words(text, pattern)
  local list = {}
  for word in text:gmatch(pattern) do
    list[#list + 1] = word
  end
  return list
end

---@param name string
---@param who string? begins the message
function selection.check_dtype(name, who)
  if (types.named[name] or {}).code then return end
  fail(("%sthere is no dtype '%s'"):format(who or "", name), diagnostic.suggest(name, types.named))
end

--- The set of dtypes that WICK_DTYPES names.
---@param list string
---@return table<string, boolean>
local function read_dtypes(list)
  local allowed = {}
  for name in list:gmatch("[^,]+") do
    selection.check_dtype(name, "WICK_DTYPES: ")
    allowed[name] = true
  end
  return allowed
end

---@param kernel Kernel
---@param given string[] an entry's dtypes
---@param allowed table<string, boolean>? for the rest
---@return boolean fits, boolean is_allowed
local function judge(kernel, given, allowed)
  local own, is_allowed = words(kernel.suffix, "[^_]+"), true
  for i = #given + 1, #own - (kernel.keyword_dtypes or 0) do
    is_allowed = is_allowed and (not allowed or allowed[own[i]] == true)
  end
  return table.concat(own, ":", 1, math.min(#given, #own)) == table.concat(given, ":"), is_allowed
end

--- Notes each kernel that an entry fits: true if it is kept, and false if its dtypes are not.
---@param verdicts table<Kernel, boolean>
---@param list Kernel[]
---@param given string[]
---@param allowed table<string, boolean>?
---@return boolean any_fits, boolean any_kept
local function mark(verdicts, list, given, allowed)
  local any_fits, any_kept = false, false
  for _, kernel in ipairs(list) do
    local fits, is_allowed = judge(kernel, given, allowed)
    if fits then
      verdicts[kernel] = verdicts[kernel] or is_allowed
      any_fits, any_kept = true, any_kept or is_allowed
    end
  end
  return any_fits, any_kept
end

--- Marks what the entries of WICK_OPS ask for, and refuses one that would build nothing.
---@param verdicts table<Kernel, boolean>
---@param build Build
---@param entries string
---@param allowed table<string, boolean>?
local function mark_entries(verdicts, build, entries, allowed)
  local by_name = { none = {} }
  for _, op in ipairs(build.ops) do
    by_name[op.name] = build.kernels[op]
  end
  for _, format in ipairs(build.formats) do
    by_name[format.name] = {}
  end
  for _, checkpoint in ipairs(build.checkpoints) do
    by_name[checkpoint.name] = {}
  end
  for entry in entries:gmatch("[^,]+") do
    local name, given = entry:match("^[^:]*"), words(entry, ":([^:]*)")
    if not by_name[name] then
      fail(("WICK_OPS: there is no op '%s'"):format(name), diagnostic.suggest(name, by_name))
    end
    for _, dtype in ipairs(given) do
      selection.check_dtype(dtype, ("WICK_OPS: in '%s', "):format(entry))
    end
    local any_fits, any_kept = mark(verdicts, by_name[name], given, allowed)
    if any_fits and not any_kept then
      fail(("WICK_OPS has '%s', but WICK_DTYPES leaves it no kernel"):format(entry))
    elseif not any_fits and (#given > 0 or #by_name[name] > 0) then
      fail(("WICK_OPS: %s has no kernel for %s"):format(name, table.concat(given, ":")))
    end
  end
end

--- Keeps the formats that are named, and each checkpoint that any of them can hold.
---@param build Build
---@param entries string
local function keep_formats(build, entries)
  local is_named, formats, held = {}, {}, {}
  for entry in entries:gmatch("[^,]+") do
    is_named[entry] = true
  end
  for _, checkpoint in ipairs(build.checkpoints) do
    for _, format in ipairs(is_named[checkpoint.name] and checkpoint.formats or {}) do
      is_named[format.name] = true
    end
  end
  for _, format in ipairs(build.formats) do
    formats[#formats + 1] = is_named[format.name] and format or nil
  end
  build.formats = formats
  for _, checkpoint in ipairs(build.checkpoints) do
    held[#held + 1] = #checkpoints.formats(build, checkpoint) > 0 and checkpoint or nil
  end
  build.checkpoints = held
end

--- Moves what is not wanted from a build's `ops` and `kernels` to its `omitted`.
---@param build Build
---@param entries string? WICK_OPS, with commas
---@param dtypes string? WICK_DTYPES, with commas
function selection.apply(build, entries, dtypes)
  local verdicts, allowed, kept_ops = {}, dtypes and read_dtypes(dtypes), {}
  if entries then mark_entries(verdicts, build, entries, allowed) end
  for _, op in ipairs(build.ops) do
    if not entries then mark(verdicts, build.kernels[op], {}, allowed) end
    local kept, omission = {}, { option = "WICK_DTYPES", kernels = {} }
    for _, kernel in ipairs(build.kernels[op]) do
      table.insert(verdicts[kernel] and kept or omission.kernels, kernel)
      -- An entry that gives every dtype always helps, so WICK_OPS is never the wrong one to name.
      if verdicts[kernel] == nil then omission.option = "WICK_OPS" end
    end
    build.kernels[op], build.omitted[op] = kept, #omission.kernels > 0 and omission or nil
    kept_ops[#kept_ops + 1] = #kept > 0 and op or nil
  end
  build.ops = kept_ops
  if entries then keep_formats(build, entries) end
end

return selection
