# Tests `wick bench` from outside: the shape of its JSON and its table, and what it refuses.
# No timing is asserted. Takes WICK, EMULATOR and NEEDS_PEERS.
cmake_minimum_required(VERSION 3.19)

# Sets `output` and `messages`.
function(bench expected_status)
  execute_process(COMMAND ${EMULATOR} ${WICK} bench ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE messages)
  if(NOT status STREQUAL expected_status)
    message(FATAL_ERROR "wick bench ${ARGN}: status ${status}, not ${expected_status}\n${messages}")
  endif()
  set(output "${output}" PARENT_SCOPE)
  set(messages "${messages}" PARENT_SCOPE)
endfunction()

function(expect_match text pattern)
  if(NOT text MATCHES "${pattern}")
    message(SEND_ERROR "expected '${pattern}' in:\n${text}")
  endif()
endfunction()

# `query` is TYPE, GET or LENGTH; each path is the keys to a value in `output`, joined by dots.
function(expect_json query expected)
  foreach(path IN LISTS ARGN)
    string(REPLACE "." ";" keys "${path}")
    string(JSON actual ${query} "${output}" ${keys})
    if(NOT actual STREQUAL expected)
      message(SEND_ERROR "${query} of ${path} is '${actual}', not '${expected}'")
    endif()
  endforeach()
endfunction()

function(expect_refusal pattern)
  bench(2 ${ARGN})
  expect_match("${messages}" "${pattern}")
  expect_match("${output}" "^$")
endfunction()

expect_refusal("unknown option '--fast'" --fast)
expect_refusal("--filter needs a value" --filter)
expect_refusal("no case matches 'nothing\\*'" --filter math --filter nothing*)
expect_refusal("--threads takes a number" --threads 0)
expect_refusal("--threads takes a number" --threads=two)
expect_refusal("--target: .*z80" --target z80)
expect_refusal("no target" --target gpu)

expect_refusal("--limit takes a number" --limit soon)

bench(0 --quick --json --case "matmul f32:64x96 f32:96x32:t:cold epilogue=add f32:32 --terms=96")
expect_json(GET 393216 cases.0.operations)
expect_json(TYPE NUMBER cases.0.ceiling_share)
# A CPU's own instruction bounds a group that needs it, and without one the group is not measured.
bench(0 --quick --json --filter bf16_linear/16x128x128)
string(JSON ceiling TYPE "${output}" ceilings bf16_operations_per_second)
if(ceiling STREQUAL NUMBER)
  expect_json(TYPE NULL groups.0.not_measured)
  expect_json(TYPE NUMBER cases.0.ceiling_share)
else()
  expect_json(TYPE STRING groups.0.not_measured)
  expect_json(LENGTH 0 cases)
endif()
# Another call may be the ceiling, and a slow path is reported with its reason.
set(strided "copy f32:64x8:1024,3")
bench(0 --quick --json --case "${strided} --like neg f32:512 --share=0.5" --case "copy f32:512")
expect_json(GET "neg f32:512" cases.0.like cases.0.contenders.1.name)
expect_json(GET 0.5 cases.0.ceiling_target.value)
expect_json(TYPE NUMBER cases.0.ceiling_share)
expect_json(TYPE STRING cases.0.slow)
expect_json(TYPE NULL cases.1.like cases.1.slow)
bench(0 --quick --filter users_products/reflect_conv.256.14)
expect_match("${output}" " \\^[0-9]+%!?\n    slow: weight is not packed[^\n]*sampling.lua:[0-9]+")
bench(1 --quick --case "copy f32:4 --like nothing f32:4")
expect_match("${messages}" "no op 'nothing'")
bench(1 --quick --case "sum f32:4x4 axis=2" --case "sum f32:4y4")
expect_match("${messages}" "axis 2 is out of range.*cannot read the shape of 'f32:4y4'")

bench(0 --list --filter calls)
expect_match("${output}" "^calls/add.f32.typed.16\ncalls/add.f32.plan.16\n(calls/add.f32.traced.[a-z]+.16\n)+$")
bench(0 --list --json --filter "exp.*")
expect_json(LENGTH 2 cases)
expect_json(GET math64 cases.1.group)

bench(0 --quick --json --filter memory/copy.f32.16M --filter math/exp.f32.16K)
expect_match("${messages}" "timing math\n")
expect_json(GET wick-bench format)
expect_json(GET 1 format_version threads)
expect_json(TYPE STRING wick cpu compiler target peers.0.name cases.0.variant)
expect_json(LENGTH 3 peers)
expect_json(LENGTH 2 cases groups)
expect_json(TYPE NUMBER
  ceilings.read_bytes_per_second ceilings.copy_bytes_per_second
  ceilings.non_temporal_copy_bytes_per_second ceilings.f32_operations_per_second
  cases.0.rounds cases.0.ceiling_share cases.0.ceiling_target.value cases.1.ratio_target.value
  cases.1.contenders.0.ulp cases.1.contenders.0.seconds.low cases.1.contenders.0.seconds.median
  cases.1.contenders.0.seconds.high groups.0.losses mean.cases)
expect_json(TYPE BOOLEAN quick cases.0.ceiling_target.met)
expect_json(TYPE NULL cases.0.failure cases.1.failure cases.1.ceiling_share)
expect_json(GET 16777216 cases.0.elements)
expect_json(GET 134217728 cases.0.bytes)
expect_json(GET subject cases.0.contenders.0.role)
expect_json(GET right cases.0.contenders.0.output cases.1.contenders.0.output)
if(NEEDS_PEERS)
  expect_json(TYPE STRING peers.0.version peers.1.version peers.2.version cases.1.best_peer)
  expect_json(TYPE NUMBER cases.1.ratio cases.1.contenders.1.ratio.median mean.ratio
    mean_of_groups.ratio)
endif()

# Every case that is small enough to be quick: a wrong output from any contender fails the command.
bench(0 --quick --threads 2 --filter "*.16K" --filter "*.64K" --filter calls
  --filter "layouts/*x*" --filter "*.16383")
expect_match("${output}" "ratio +spread +target +ceiling\n  add.f32.typed.16 +[0-9.]+ .s")
string(REPEAT "[^\n]" 101 long_line)
if(output MATCHES "${long_line}")
  message(SEND_ERROR "a line of the table is over 100 columns:\n${output}")
endif()
