# The wick command.
get_property(targets GLOBAL PROPERTY WICK_TARGETS)
list(JOIN targets "," targets)

# What it shares with the benchmark.
add_library(wick_tools_common STATIC
  common/blocks.c common/draft.c common/element.c common/phrase.c common/view.c)
set_target_properties(wick_tools_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(wick_tools_common PRIVATE _GNU_SOURCE)
target_include_directories(wick_tools_common INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wick_tools_common PUBLIC wick::wick m)
wick_set_warnings(wick_tools_common)

# The ops' definitions, and judging results by them, which it shares with the fuzzer.
add_library(wick_judge STATIC
  command.c compile.c interrupt.c output.c process.c subject.c
  check/bounds.c check/evaluate.c check/expect.c check/indexed.c
  check/judge.c check/recurrence.c check/rows.c check/samples.c check/subscripts.c
  $<TARGET_OBJECTS:wick_notes>)
target_compile_definitions(wick_judge PUBLIC _GNU_SOURCE
  WICK_TARGETS="${targets}" WICK_HOME_FROM_BIN="../share/wick")
target_link_libraries(wick_judge PUBLIC wick_tools_common ${CMAKE_DL_LIBS})
wick_set_warnings(wick_judge)

add_executable(wick_command
  bench.c build.c emit.c explain.c main.c
  common/printable.c
  list/json.c list/list.c list/markdown.c
  check/calls.c check/check.c check/formats.c check/layouts.c check/maps.c check/operands.c
  check/run.c check/slopes.c check/tensors.c)
add_executable(wick::command ALIAS wick_command)
set_target_properties(wick_command PROPERTIES OUTPUT_NAME wick EXPORT_NAME command)
target_link_libraries(wick_command PRIVATE wick_bench wick_judge)
wick_set_warnings(wick_command)
include(tensors/tensors.cmake)
include(trace/trace.cmake)

# The command finds the generator beside itself, in the build tree as in a prefix.
set(home "${PROJECT_BINARY_DIR}/share/wick")
get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(has_configurations) # it is in bin/Release or the like
  set(home "${PROJECT_BINARY_DIR}/bin/share/wick")
endif()
file(MAKE_DIRECTORY "${home}")
foreach(part IN ITEMS gen kernels runtime templates)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${part}" "${home}/${part}" SYMBOLIC)
endforeach()
