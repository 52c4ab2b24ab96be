# The benchmark: a static library for the `wick` command, and a plug-in of plain loops.
# Nothing here links a peer or needs more than a baseline CPU until it has checked for it.

include(CheckCCompilerFlag)
find_package(Threads REQUIRED)

set(plug_in_name plain_loops${CMAKE_SHARED_MODULE_SUFFIX})

function(wick_set_up_bench_target target)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
    $<TARGET_PROPERTY:wick::wick,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE
    BENCH_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
    BENCH_PLUG_IN="${plug_in_name}")
  wick_set_warnings(${target})
endfunction()

file(GLOB families CONFIGURE_DEPENDS python/families/*.py)
add_custom_command(OUTPUT family_lines.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=family_lines.c -P ${CMAKE_CURRENT_SOURCE_DIR}/calls/lines.cmake
          ${families}
  DEPENDS calls/lines.cmake ${families} COMMENT "Listing the benchmark's cases" VERBATIM)

add_library(wick_bench STATIC
  bench.c ceilings.c elements.c gpu.c harness.c machine.c messages.c options.c suite.c team.c
  calls/buffers.c calls/call.c calls/cases.c calls/check.c calls/gpu.c calls/rivals.c
  calls/users.c family_lines.c
  maps/cases.c maps/check.c maps/gpu.c maps/map.c maps/module_cases.c maps/operands.c
  maps/reference.c maps/rivals.c maps/spec.c
  peers/guest.c peers/library.c peers/openblas.c peers/plain.c peers/sleef.c
  report/json.c report/standing.c report/table.c
  simd/simd.c)
wick_set_up_bench_target(wick_bench)
target_include_directories(wick_bench INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wick_bench PUBLIC wick_tools_common wick::wick
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
set(examples attention.lua distances.lua layers.lua narrow_weights.lua sampling.lua)
list(TRANSFORM examples PREPEND ${PROJECT_SOURCE_DIR}/examples/ops/)
wick_add_ops(wick_bench maps/fused.lua ${examples} NAME timed)

# Rivals run at full speed in every kind of build.
set(rival_flags -ffp-contract=fast -fno-sanitize=all)

function(wick_add_bench_width bytes)
  add_library(wick_bench_${bytes} OBJECT simd/ceiling_loops.c simd/sleef_loops.c)
  wick_set_up_bench_target(wick_bench_${bytes})
  target_compile_definitions(wick_bench_${bytes} PRIVATE VECTOR_BYTES=${bytes})
  target_compile_options(wick_bench_${bytes} PRIVATE -O2 ${rival_flags} ${ARGN})
  target_sources(wick_bench PRIVATE $<TARGET_OBJECTS:wick_bench_${bytes}>)
endfunction()

wick_add_bench_width(16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  wick_add_bench_width(32 -mavx2 -mfma)
  wick_add_bench_width(64 -mavx512f)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  check_c_compiler_flag(-march=native WICK_HAS_MARCH_NATIVE)
endif()
if(WICK_HAS_MARCH_NATIVE)
  add_library(wick_plain_loops MODULE peers/plain_loops.c)
  wick_set_up_bench_target(wick_plain_loops)
  target_compile_options(wick_plain_loops PRIVATE -O3 -march=native ${rival_flags})
  target_link_libraries(wick_plain_loops PRIVATE m)
  set_target_properties(wick_plain_loops PROPERTIES PREFIX "" OUTPUT_NAME plain_loops
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/wick)
  add_dependencies(wick_bench wick_plain_loops)
else()
  message(STATUS "wick bench: no plain loops to compare with, as -march=native is not available")
endif()

add_subdirectory(python)

if(WICK_BUILD_TESTS)
  add_executable(wick_bench_checks tests/checks.c)
  wick_set_up_bench_target(wick_bench_checks)
  target_link_libraries(wick_bench_checks PRIVATE wick_bench m)
  add_test(NAME bench_checks COMMAND wick_bench_checks)

  add_test(NAME bench_command COMMAND ${CMAKE_COMMAND}
    "-DWICK=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/wick" "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}"
    "-DNEEDS_PEERS=$<AND:$<BOOL:${WICK_REQUIRE_ALL}>,$<BOOL:${WICK_HAS_MARCH_NATIVE}>>"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/tests/command.cmake)
endif()
