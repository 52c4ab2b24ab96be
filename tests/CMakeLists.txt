# The test suite. docs/testing.md says what each part shows.

find_package(Threads REQUIRED)

function(wick_test_settings target)
  wick_set_warnings(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # The oracle decides where a product is rounded, and reads one buffer as several types.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-strict-aliasing)
endfunction()

add_library(test_oracle STATIC
  oracle/arithmetic.c oracle/functions.c oracle/judge.c oracle/number.c oracle/oracle.c
  support/kernel.c support/samples.c)
target_link_libraries(test_oracle PUBLIC wick::wick m)
wick_test_settings(test_oracle)

add_executable(wick_sweep sweep/chunks.c sweep/main.c)
target_link_libraries(wick_sweep PRIVATE test_oracle Threads::Threads)
wick_test_settings(wick_sweep)
add_test(NAME sweep_f32 COMMAND wick_sweep --stride 4093)
add_test(NAME sweep_samples COMMAND wick_sweep --samples 100000)
add_test(NAME sweep_every_f32 COMMAND wick_sweep)
add_test(NAME sweep_many_samples COMMAND wick_sweep --samples 2e7)
set_tests_properties(sweep_every_f32 sweep_many_samples PROPERTIES LABELS slow TIMEOUT 14400)

foreach(part gen proof user cuda)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
