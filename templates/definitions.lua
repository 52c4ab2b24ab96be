---@meta
-- The template language, as LuaCATS definitions for editors. Nothing here is run.

--- One element of an operand, or something computed from elements.
---@class Traced
---@field dtype Dtype
---@operator add(Number): Traced
---@operator sub(Number): Traced
---@operator mul(Number): Traced
---@operator div(Number): Traced
---@operator idiv(Number): Traced
---@operator mod(Number): Traced
---@operator pow(Number): Traced
---@operator unm: Traced
---@operator band(Number): Traced
---@operator bor(Number): Traced
---@operator bxor(Number): Traced
---@operator bnot: Traced
---@operator shl(Number): Traced
---@operator shr(Number): Traced

--- A Lua number takes the dtype of the traced values beside it.
---@alias Number Traced|number

---@class Dtype
---@field name string
---@field bits integer
---@field compute Dtype what it is computed in: f32 for f16, bf16 and fp8
---@field is_float boolean?
---@field is_integer boolean?
---@field is_signed boolean?
---@field exponent_bits integer of a float
---@field mantissa_bits integer of a float

---@alias Dtypes Dtype|Dtype[]
---@alias Body fun(...: any): ...: Number

--- Dtypes and the function come without keys.
---@class Declaration
---@field [integer] Dtypes|Body
---@field doc string? a sentence for `wick list`, the header and Python
---@field params table<string, number|boolean|Required|Dtypes>? the parameters, with defaults
---@field types table<string, Dtypes|string>? arguments with dtypes of their own, or another's
---@field signatures Dtype[][]? each choice of dtypes, if not every combination
---@field outputs string[]? a name for each result
---@field ulp (number|table<string, number>)? the error bound that `wick check` holds it to
---@field absolute (number|table<string, number>)? an error this small always passes
---@field range (number[]|table<string, number[]>)? the values that `wick check` tries
---@field examples table[]? calls for `wick check` and `wick bench`: shapes and parameters
---@field f32 Body? a tuned body for kernels that compute in f32
---@field f64 Body? a tuned body for kernels that compute in f64
---@field derivative function? from each result's gradient, argument and result to each operand's
---@field needs_elements boolean? of an op on rows: an empty row is an error
---@field channel_groups string? the parameter that cuts axis 1 into groups, each of them a row
---@field operator string? for built-in ops: the Lua operator that calls it, or "cast"

--- Declares an op. Assign it to a global to have kernels generated; call it to inline it.
---@param declaration Declaration
---@return fun(...: Number|Dtype): ...: Traced
function op(declaration) end

--- The op that takes the gradient of each of an op's results, then that op's own arguments, and
--- gives the gradient of each operand that is a float, in that operand's shape.
---@param forward function a map, a reduction or a row op
---@return function
function backward(forward) end

--- Combines a row's values of x, in any order and grouping. To carry several, list them and
--- their identities: `combine` then takes one tuple after the other, and returns one.
---@param x Number|Number[]
---@param identity Number|Number[] what changes nothing when it is combined
---@param combine function
---@param step function? a cheaper `combine`, for when its second is one element, and a later one
---@return Traced ...
function fold(x, identity, combine, step) end

--- Like `fold`, but keeps the row's order, and gives each element the total up to and including it.
---@param x Number|Number[]
---@param identity Number|Number[]
---@param combine function
---@return Traced ...
function scan(x, identity, combine) end

--- An element's place in its row, from 0, as an i64.
---@return Traced
function column() end

--- How many elements a row has.
---@param dtype Dtype? i64 if left out
---@return Traced
function row_length(dtype) end

---@class Required

--- In `params`: the parameter has no default.
---@type Required
required = nil

--- In `params`: leaving the parameter out has a meaning of its own.
---@type Required
optional = nil

--- In `params`: a map op that the caller may give, to be applied to a sum of products.
---@type Required
epilogue = nil

--- In `params`: a dtype that the caller may give, to which a product's factors may be rounded.
---@type Required
precision = nil

--- In `params`: an integer or a list of them, such as a stride for each axis.
---@param default integer|Required
---@return Required
function list(default) end

--- Declares a built-in op that is an algorithm: a planner in C, around generated leaves.
---@param declaration table
function driver(declaration) end

--- Declares an op whose function returns a shape, and each element as a function of its indices.
--- It may instead return tensors, as other ops give them.
---@param declaration table as for `op`, and optional, keywords, in_place, quantized and family
---@return fun(...: any): ...: any
function indexed(declaration) end

--- An input of an indexed op. Call it with an index for each of its axes and groups.
---@class Operand
---@field dtype Dtype
---@overload fun(...: any): Traced

--- Checks an input's rank, and gives its sizes. "..." is a group of any number of axes.
---@param x Operand
---@param pattern string such as "... height width"
---@return any ...
function axes(x, pattern) end

--- The group of axes before the one that a parameter names, its size, and the group after it.
---@param x Operand
---@param axis Traced
---@return any, Traced, any
function around(x, axis) end

---@param x Operand
---@return Traced
function rank(x) end

--- The group of axes that two groups broadcast to.
---@return any
function broadcast(a, b) end

--- A list parameter as one value for each axis.
---@param count integer
---@return Traced[]
function per_axis(list, count) end

--- A list parameter as the values before each axis, and those after it.
---@param count integer
---@return Traced[], Traced[]
function per_side(list, count) end

--- Whether a call gives an optional input or parameter.
---@return Traced
function given(x) end

--- Refuses a call unless a condition on its sizes and parameters holds.
---@param condition Traced
---@param message string with {} for each size, list or operand that follows
function check(condition, message, ...) end

--- x, but reading it out of range gives a value instead of an error.
---@param x Operand
---@param value Number
---@return Operand
function padded(x, value) end

--- x, but its groups of axes may be longer than the loops over them, and don't broadcast.
---@param x Operand
---@return Operand
function cropped(x) end

--- x, but an axis of size 1 is read as if it were as long as the loop over it.
---@param x Operand
---@return Operand
function stretched(x) end

--- The tensor whose elements a function gives, for an op whose results differ in shape.
---@param shape any[] sizes and groups
---@param element fun(...: any): ...
---@return Operand ...
function tensor(shape, element) end

--- The mean of some values, weighted by the softmax of their scores; and the log of the sum of the
--- exponentials of those. A score of -inf hides its value.
---@param sizes Number[] one: how many keys there are
---@param key fun(j: Traced): Number, Number gives a score and a value
---@param options { sink: Number?, length: Number? }? a further score, whose value is 0; and how
--- many of the keys count, which may be an element of a tensor
---@return Traced, Traced
function softmax_over(sizes, key, options) end

--- For Wick's own use: what the tiles of `softmax_over` apply to scores.
---@param formulas table<string, any>
function softmax_formulas(formulas) end

--- The sum, the greatest or the least of a function over every index of a window.
---@alias WindowFold fun(sizes: Number[], term: fun(...: Traced): Number): Traced
---@type WindowFold, WindowFold, WindowFold
sum_over, max_over, min_over = nil, nil, nil

--- Combines a function over every index of a window, in row-major order.
---@param sizes Number[]
---@param identity Number
---@param combine fun(total: Traced, term: Traced): Number
---@param term fun(...: Traced): Number
---@return Traced
function fold_over(sizes, identity, combine, term) end

--- Returned in place of a shape: the output is x, after each point of some loops has updated it.
---@param x Operand
---@param loops any[] sizes and groups
---@param source fun(...: any): any[], Number gives the indices in x, and a value
---@param combine (fun(old: Traced, value: Traced): Number)? without it, the value replaces the old
---@return any
function updated(x, loops, source, combine) end

--- Returned in place of a shape: a loop over steps that carries a state. The op gives each step's
--- outputs, and then the last state.
---@param shape any[] of the outputs; the axis that the state lacks is the steps
---@param state Operand the first state, which is 0 if it is left out
---@param state_shape any[] a step may fold over the axis that the outputs lack
---@param step function takes the outputs' indices, and then the lane's row of the state as a
--- function; it gives such a function for the next row, and then the outputs
---@return any
function recur(shape, state, state_shape, step) end

--- Where a quantized block keeps an integer or a float.
---@class BlockField
---@operator bor(BlockField): BlockField
---@operator shl(integer): BlockField
---@operator add(integer): BlockField
---@operator sub(integer): BlockField
---@operator mul(number): BlockField
---@operator div(number): BlockField
---@operator unm: BlockField

--- An element is scale * (code - zero) - bias, or scale * table[code] - bias. Indices count from 0.
---@class FormatDeclaration
---@field doc string?
---@field gguf integer? its number in GGUF files
---@field block integer elements in a block: a multiple of 32, up to 256
---@field group integer? elements that share a scale; by default the block
---@field layout table[] the block's entries in order, each { name, dtype, count or nothing }
---@field code fun(block: table, i: integer): any
---@field zero (integer|fun(block: table, group: integer): any)?
---@field table number[]? the level for each code
---@field scale fun(block: table, group: integer): any, any a float, and perhaps an integer factor
---@field bias (fun(block: table, group: integer): any, any)? likewise
---@field levels integer[]? the least and the greatest that the encoder may write
---@field sums string? the entry in which the encoder writes the sums of equal parts of the block

--- Declares a quantized format. Assign it to a global to have its kernels generated.
---@param declaration FormatDeclaration
---@return table
function format(declaration) end

--- In a format: `count` bits of an integer in the block, from bit `first`.
---@param x BlockField
---@param first integer
---@param count integer
---@return BlockField
function bits(x, first, count) end

--- For a format: the function that gives code k of the entry that a field numbers, both from 0.
---@param entries integer[][]|string lists of codes, or words with a hexadecimal digit for each
---@return fun(index: BlockField, k: integer): BlockField
function codebook(entries) end

--- For a format: the function that gives the float that a field numbers, from 0.
---@param numbers number[]
---@return fun(index: BlockField): BlockField
function float_table(numbers) end

--- In a format: a byte for each field, in which one more bit makes the number of ones even.
---@param ... BlockField up to four, of up to 7 bits
---@return BlockField
function with_parity(...) end

--- In a format: digit k after the point, in base 3, of the fraction x / 256.
---@param x BlockField a whole byte
---@param k integer from 0 to 4
---@return BlockField
function trit(x, k) end

--- In a format: the float that has x's bits, and zeros above them.
---@param x BlockField
---@param dtype Dtype
---@return BlockField
function as_float(x, dtype) end

--- One of a checkpoint's tensors: its names, then any dtypes other than the usual, and these.
---@class PartDeclaration
---@field [integer] string|Dtype
---@field optional boolean?
---@field transposed boolean? the outputs are its last axis
---@field packs ("inputs"|"outputs")? whose items share an element; by default, successive inputs'
---@field order integer[]? which of those items lies at each place, from the lowest bits
---@field plus integer? is added to a zero, which wraps round
---@field blocked boolean? the codes' inputs have two axes: groups, and each one's elements
---@field flat boolean? the codes are one line, and groups may span rows
---@field tiled boolean? several outputs may share a scale

---@class CheckpointDeclaration
---@field doc string?
---@field weight string? what a joined weight's name ends in; without it, files are not searched
---@field bits integer[] that a code may have, the usual first
---@field formats table[] that may hold the result
---@field codes PartDeclaration
---@field scales PartDeclaration
---@field zeros PartDeclaration?
---@field groups PartDeclaration? each input's group
---@field shape PartDeclaration? the weight's sizes
---@field scale_table PartDeclaration? the value of each scale's code
---@field scale_scales PartDeclaration? what those values are multiplied by
---@field state PartDeclaration? settings, as JSON
---@field unused PartDeclaration?
---@field settings table<string, string|string[]>? the checkpoint's names for them
---@field config table<string, string|string[]>? the values that keys may have, with "" for none

--- Declares where a weight's parts lie, when they are separate tensors. Assign it to a global.
---@param declaration CheckpointDeclaration
---@return table
function checkpoint(declaration) end

---@type Dtype, Dtype, Dtype, Dtype, Dtype, Dtype, Dtype, Dtype, Dtype
bool, u8, i8, u16, i16, u32, i32, u64, i64 = nil, nil, nil, nil, nil, nil, nil, nil, nil

---@type Dtype, Dtype, Dtype, Dtype, Dtype, Dtype
f16, bf16, f32, f64, f8e4m3, f8e5m2 = nil, nil, nil, nil, nil, nil

--- f16, bf16, f32 and f64.
---@type Dtype[]
floats = nil

--- The 8-, 16-, 32- and 64-bit integers: all of them, the signed ones, the unsigned ones.
---@type Dtype[], Dtype[], Dtype[]
integers, signed, unsigned = nil, nil, nil

--- `floats` and `integers`.
---@type Dtype[]
numbers = nil

--- f8e4m3 and f8e5m2.
---@type Dtype[]
fp8 = nil

--- Every dtype.
---@type Dtype[]
dtypes = nil

--- The least and greatest finite values of the dtype beside them.
---@type Traced, Traced
lowest, highest = nil, nil

---@type number, number, number
pi, inf, nan = nil, nil, nil

--- The built-in ops, even those whose names this file has taken.
---@type table<string, fun(...: Number|Dtype): Traced>
builtin = nil

--- A number as a traced value of a dtype.
---@param number number
---@param dtype Dtype
---@return Traced
function constant(number, dtype) end

--- The bits of x, in the type that it is computed in, read as another dtype of that width.
---@param x Number
---@param dtype Dtype
---@return Traced
function bitcast(x, dtype) end

--- where(condition, unusual, usual), with `unusual` computed only for vectors that need it.
---@param condition Traced
---@param unusual Number
---@param usual Number
---@return Traced
function rare(condition, unusual, usual) end

--- An entry of a constant list, counted from 0. An index out of range is clamped.
---@param index Number an integer or a bool
---@param dtype Dtype of the result
---@param entries number[] from 1 to 65,536
---@return Traced
function lookup(index, dtype, entries) end

--- A function of C's math library, called for one element at a time.
---@param name string such as "lgamma"
---@param ... Number
---@return Traced
function libm(name, ...) end

--- The compiler's own operations, which the built-in ops are made of.
---@type table<string, fun(...: any): any>
primitive = nil
