# The test suite. docs/testing.md says what each part shows.

find_package(Threads REQUIRED)

function(wick_test_settings target)
  wick_set_warnings(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # The oracle decides where a product is rounded, and reads one buffer as several types.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-strict-aliasing)
endfunction()

# Stands in for tests that cannot run here, so that CTest lists them as skipped.
function(wick_skip_tests name labels reason)
  message(STATUS "The ${name} tests will be skipped: ${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" SKIP_REGULAR_EXPRESSION "Skipped")
endfunction()

function(wick_tests_lack name labels package)
  if(WICK_REQUIRE_ALL)
    message(FATAL_ERROR "The ${name} tests need ${package}")
  endif()
  wick_skip_tests(${name} "${labels}" "they need ${package}")
endfunction()

# A static program that runs calls for tests in another process.
function(wick_add_worker target)
  add_executable(${target} machine/host.c machine/worker.c ${ARGN})
  target_link_libraries(${target} PRIVATE wick::static)
  target_link_options(${target} PRIVATE -static LINKER:--wrap=dlopen)
  wick_test_settings(${target})
endfunction()

if(CMAKE_CROSSCOMPILING)
  wick_add_worker(wick_worker)
  return()
endif()

# Most of what tests compile runs only briefly. `quick_cc` is the compiler for that, as one word.
set(quickly "${CMAKE_CURRENT_SOURCE_DIR}/support/quickly")
set(quick_cc "${CMAKE_CURRENT_BINARY_DIR}/quick_cc")
configure_file(support/quick_cc.in "${quick_cc}" @ONLY
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)

# Apart from Wick, so that a program may choose either library.
add_library(test_oracle_alone STATIC
  oracle/arithmetic.c oracle/functions.c oracle/judge.c oracle/number.c oracle/oracle.c
  support/kernel.c support/samples.c support/shapes.c)
target_include_directories(test_oracle_alone PUBLIC
  $<TARGET_PROPERTY:wick::wick,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(test_oracle_alone PUBLIC m Threads::Threads)
wick_test_settings(test_oracle_alone)
add_library(test_oracle INTERFACE)
target_link_libraries(test_oracle INTERFACE test_oracle_alone wick::wick)

add_executable(wick_sweep sweep/chunks.c sweep/main.c)
target_link_libraries(wick_sweep PRIVATE test_oracle)
wick_test_settings(wick_sweep)
add_test(NAME sweep_f32 COMMAND wick_sweep --stride 4093)
add_test(NAME sweep_samples COMMAND wick_sweep --samples 100000)
add_test(NAME sweep_every_f32 COMMAND wick_sweep)
add_test(NAME sweep_many_samples COMMAND wick_sweep --samples 2e7)
set_tests_properties(sweep_every_f32 sweep_many_samples PROPERTIES LABELS slow TIMEOUT 14400)

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
  add_library(test_cmocka INTERFACE)
  target_include_directories(test_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(test_cmocka INTERFACE ${CMOCKA_LIBRARY})
  include(api/api.cmake)
  include(kernels/kernels.cmake)
  include(families/families.cmake)
else()
  wick_tests_lack(runtime "" libcmocka-dev)
endif()

foreach(part gen user fuzz cuda package python)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
