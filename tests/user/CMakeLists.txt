# The command, as someone with ops of their own uses it.
if(NOT TARGET wick_command)
  return()
endif()

# Programs that the specs compile must carry the sanitizers that the library was built with.
set(environment "WICK=$<TARGET_FILE:wick_command>" "WICK_BUILD=${PROJECT_BINARY_DIR}" "CC=${CMAKE_C_COMPILER}")
if(WICK_SANITIZE)
  list(APPEND environment "WICK_PROGRAM_FLAGS=-fsanitize=${WICK_SANITIZE}")
endif()
wick_add_spec(build_spec.lua ${environment})
if(NOT WICK_SANITIZE)
  wick_add_spec(docs_spec.lua ${environment})
endif()
list(TRANSFORM environment REPLACE "^CC=.*" "CC=${quick_cc}")
wick_add_spec(check_spec.lua ${environment})
wick_add_spec(command_spec.lua ${environment})
wick_add_spec(gradient_spec.lua ${environment})
wick_add_spec(kinds_spec.lua ${environment})

add_test(NAME check_builtins COMMAND wick_command check --samples 1000)
add_test(NAME check_builtins_slow COMMAND wick_command check --samples 6000)
set_tests_properties(check_builtins_slow PROPERTIES LABELS slow TIMEOUT 3600)
