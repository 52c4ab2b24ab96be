# The generator's specs, and those of the command in ../user.
find_program(WICK_BUSTED busted)

function(wick_add_spec path)
  cmake_path(GET path STEM name)
  if(NOT WICK_BUSTED)
    wick_tests_lack(${name} "" lua-busted)
    return()
  endif()
  set(home "${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND "${WICK_LUA}" "${WICK_BUSTED}" --output plainTerminal
    "--lpath=${home}/gen/?.lua" "--lpath=${home}/tests/gen/?.lua" "${CMAKE_CURRENT_SOURCE_DIR}/${path}")
  set_property(TEST ${name} PROPERTY ENVIRONMENT "WICK_SOURCE=${home}" ${ARGN})
endfunction()

wick_add_spec(conditions_spec.lua)
wick_add_spec(errors_spec.lua)
wick_add_spec(formats_spec.lua)
wick_add_spec(indexed_spec.lua)
wick_add_spec(ir_spec.lua)
wick_add_spec(layers_spec.lua)
wick_add_spec(output_spec.lua)
wick_add_spec(pairwise_spec.lua)
wick_add_spec(recurrence_spec.lua)
