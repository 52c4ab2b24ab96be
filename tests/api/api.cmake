# Tests of the C API, against the shared and the static library, and from C++.
if(WICK_OPS)
  wick_skip_tests(api "" "they name ops and formats that WICK_OPS may leave out")
  return()
endif()

add_library(test_api OBJECT
  api/api.c api/calls.c api/checkpoints.c api/contexts.c api/defaults.c api/hazards.c api/huge.c
  api/leaves.c api/main.c api/oracle.c api/overlap.c api/plans.c api/refusals.c api/registry.c
  api/threads.c api/views.c api/weights.c)
target_link_libraries(test_api PUBLIC test_cmocka test_oracle_alone)
add_dependencies(test_api wick::wick) # for the generated header
wick_test_settings(test_api)

add_executable(wick_test_api)
target_link_libraries(wick_test_api PRIVATE test_api test_oracle)
add_executable(wick_test_api_static)
target_link_libraries(wick_test_api_static PRIVATE test_api test_oracle_alone wick::static)

set(groups defaults registry views calls refusals overlap plans contexts threads hazards leaves
  weights checkpoints)
foreach(group oracle ${groups} huge)
  add_test(NAME api_${group} COMMAND wick_test_api ${group})
endforeach()
add_test(NAME api_static COMMAND wick_test_api_static ${groups})
set_tests_properties(api_huge PROPERTIES LABELS slow)
# ThreadSanitizer would otherwise end a forked child that starts threads.
set_tests_properties(api_threads api_static PROPERTIES ENVIRONMENT TSAN_OPTIONS=die_after_fork=0)

function(add_bare_number_test language compiler)
  add_test(NAME api_bare_numbers_${language} COMMAND ${CMAKE_COMMAND} "-DCOMPILER=${compiler}"
    -DLANGUAGE=${language} "-DINCLUDES=$<TARGET_PROPERTY:wick::wick,INTERFACE_INCLUDE_DIRECTORIES>"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/api/bare_numbers.cmake")
endfunction()
add_bare_number_test(c "${CMAKE_C_COMPILER}")

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_executable(wick_test_headers api/headers.cpp)
  target_link_libraries(wick_test_headers PRIVATE wick::wick)
  set_target_properties(wick_test_headers PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
  target_compile_options(wick_test_headers PRIVATE -Wall -Wextra -Wpedantic -Werror)
  add_test(NAME api_from_cxx COMMAND wick_test_headers)
  add_bare_number_test(c++ "${CMAKE_CXX_COMPILER}")
else()
  wick_tests_lack(api_from_cxx "" "a C++ compiler")
endif()
