# What the package tests share. Each starts in an empty folder, WORK, beside the installed PREFIX.
cmake_policy(VERSION 3.21)
include("${SETTINGS}")
set(HERE "${CMAKE_CURRENT_LIST_DIR}")
set(PREFIX "${SCRATCH}/moved prefix")
set(WORK "${SCRATCH}/${TEST}")
file(REMOVE_RECURSE "${WORK}")
file(MAKE_DIRECTORY "${WORK}")
foreach(variable IN ITEMS LD_LIBRARY_PATH DESTDIR CMAKE_BUILD_TYPE CMAKE_PREFIX_PATH)
  unset(ENV{${variable}})
endforeach()

# Runs a command that must succeed, or after FAILS, one that must not. Sets `output`.
function(run)
  cmake_parse_arguments(PARSE_ARGV 0 arg FAILS "" "")
  execute_process(COMMAND ${arg_UNPARSED_ARGUMENTS} WORKING_DIRECTORY "${WORK}"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if((arg_FAILS AND NOT status MATCHES "^[1-9][0-9]*$") OR (NOT arg_FAILS AND NOT status EQUAL 0))
    list(JOIN arg_UNPARSED_ARGUMENTS " " command)
    message("${output}")
    message(FATAL_ERROR "Unexpected status ${status} from: ${command}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Checks that `output` matches a pattern, or after NO, that it doesn't. CMake wraps its messages, so
# any run of white space counts as one space.
function(expect)
  cmake_parse_arguments(PARSE_ARGV 0 arg NO "" "")
  string(REGEX REPLACE "[ \t\n]+" " " text "${output}")
  string(STRIP "${text}" text)
  string(REGEX MATCH "${arg_UNPARSED_ARGUMENTS}" found "${text}")
  if(arg_NO AND NOT found STREQUAL "")
    message("${output}")
    message(FATAL_ERROR "The output above should not have: ${found}")
  elseif(NOT arg_NO AND found STREQUAL "")
    message("${output}")
    message(FATAL_ERROR "The output above should match: ${arg_UNPARSED_ARGUMENTS}")
  endif()
endfunction()

# Both take FAILS among their further arguments.
macro(configure source binary)
  run("${CMAKE_COMMAND}" -S "${source}" -B "${binary}" -G "${GENERATOR}" ${ARGN})
endmacro()

macro(build binary)
  run("${CMAKE_COMMAND}" --build "${binary}" --parallel 2 ${ARGN})
endmacro()

# For a test whose kernels need not be fast.
function(compile_quickly)
  set(ENV{CC} "${QUICK_CC}")
endfunction()

# Builds a copy of examples/consumer with the given options.
function(build_consumer)
  file(COPY "${SOURCE}/examples/consumer" DESTINATION "${WORK}")
  configure(consumer consumer/build ${ARGN})
  build(consumer/build)
endfunction()

# 20 tanh(x / 20) for -100, 0, 10 and 100.
function(expect_consumer_output)
  expect("^-19.998 0.000 9.242 19.998$")
endfunction()

# Checks a stripped program that links three_ops.c with the static library.
function(check_small_program program)
  run("${CMAKE_COMMAND}" -E env PATH= WICK_LUA= "${program}")
  expect("^1.4621 5.2848$")
  file(SIZE "${program}" bytes)
  message(STATUS "Three ops, linked statically and stripped: ${bytes} bytes")
  if(bytes GREATER_EQUAL 300000)
    message(FATAL_ERROR "${program} should be under 300 KB")
  endif()
  run(readelf --dynamic "${program}")
  string(REGEX MATCHALL "library: .[^.]+" output "${output}")
  expect("libc")
  list(FILTER output EXCLUDE REGEX ".(libc|libm|libdl|libpthread|ld-linux.*)$")
  expect(NO "library.*")
endfunction()
