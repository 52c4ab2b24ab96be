# The tests of ops other than maps. Each NAME.c, or folder NAME, here is a program wick_family_NAME.
# Sets `families` to their names.

add_library(test_family STATIC
  families/rig/buffer.c families/rig/call.c families/rig/checks.c families/rig/main.c
  families/rig/schedules.c families/rig/tensor.c)
target_link_libraries(test_family PUBLIC test_cmocka test_machine test_oracle)
wick_test_settings(test_family)
if(WICK_OPS OR WICK_DTYPES)
  set_source_files_properties(families/rig/main.c PROPERTIES COMPILE_DEFINITIONS SELECTIVE_BUILD)
endif()

# Runs a family on one CPU target: in this process where the CPU can, and otherwise emulated.
function(wick_add_family_test family target)
  set(name family_${family}_${target})
  set(labels "")
  set(arguments "")
  if(WICK_SANITIZE)
    set(arguments --effort 25)
  endif()
  if(target MATCHES avx512)
    set(labels avx512)
    list(APPEND arguments --emulated-effort 3)
  elseif(target MATCHES neon)
    set(labels neon)
    list(APPEND arguments --emulated-effort 25)
  endif()
  add_test(NAME ${name} COMMAND wick_family_${family} --target ${target} ${arguments}
    ${emulating_${target}})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 900)
  if(target MATCHES neon AND emulating_neon)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED arm_worker)
    wick_add_optimized_arm_test(${name} wick_family_${family} --target ${target} ${arguments})
  endif()
endfunction()

set(vector_targets "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(vector_targets avx2 avx512)
endif()
if(emulating_neon OR CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND vector_targets neon)
endif()

# A family also runs on the extensions of those targets that have kernels for it.
set(byte_targets avx2_vnni avx512_vnni neon_dot neon_i8mm)
set(bf16_targets avx512_bf16 neon_bf16)
set(extensions_of_attention ${bf16_targets})
set(extensions_of_casts ${bf16_targets})
set(extensions_of_conv ${byte_targets} ${bf16_targets})
set(extensions_of_dense ${byte_targets} ${bf16_targets})
set(extensions_of_formats ${byte_targets})
list(JOIN vector_targets "|" bases)

add_executable(wick_families families/rig/coverage.c)
target_link_libraries(wick_families PRIVATE test_machine)
wick_test_settings(wick_families)

file(GLOB_RECURSE family_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} families/*.c)
list(TRANSFORM family_sources REPLACE "^families/([^/.]+).*" "\\1" OUTPUT_VARIABLE families)
list(REMOVE_DUPLICATES families)
list(REMOVE_ITEM families rig)

set(family_programs "")
foreach(family IN LISTS families)
  set(sources ${family_sources})
  list(FILTER sources INCLUDE REGEX "^families/${family}[/.]")
  add_executable(wick_family_${family} ${sources})
  target_link_libraries(wick_family_${family} PRIVATE test_family)
  wick_test_settings(wick_family_${family})
  add_dependencies(wick_families wick_family_${family})
  list(APPEND family_programs $<TARGET_FILE:wick_family_${family}>)

  list(FILTER extensions_of_${family} INCLUDE REGEX "^(${bases})_")
  foreach(target portable ${vector_targets} ${extensions_of_${family}})
    wick_add_family_test(${family} ${target})
  endforeach()
  set(native ${vector_targets} portable)
  list(GET native 0 native)
  add_test(NAME family_${family}_slow COMMAND wick_family_${family} --target ${native} --effort 1000)
  set_tests_properties(family_${family}_slow PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 3600)
  include(families/${family}/family.cmake OPTIONAL)
endforeach()
add_test(NAME family_coverage COMMAND wick_families ${family_programs})

# These run even where the CPU has the instructions, so that the models cannot break unseen. Bochs
# lacks both, and so fails if one is left in the worker.
foreach(target avx2_vnni avx512_bf16)
  if(emulating_${target} AND emulating_avx512_bf16)
    add_test(NAME modelled_${target} COMMAND wick_family_dense
      --emulate --target ${target} --effort 3 ${emulating_avx512_bf16})
    set_tests_properties(modelled_${target} PROPERTIES LABELS avx512 TIMEOUT 900)
  endif()
endforeach()
