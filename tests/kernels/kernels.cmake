# The kernel suites on each CPU target: in this process where the CPU can, and otherwise emulated.

add_library(test_machine STATIC
  machine/child.c machine/choice.c machine/cuda.c machine/host.c machine/remote.c)
target_link_libraries(test_machine PUBLIC wick::wick)
wick_test_settings(test_machine)

add_executable(wick_test_kernels
  bochs/errata.c kernels/far.c kernels/guards.c kernels/layouts.c kernels/main.c
  kernels/selection.c kernels/trial.c kernels/values.c)
target_link_libraries(wick_test_kernels PRIVATE test_cmocka test_machine test_oracle)
wick_test_settings(wick_test_kernels)

# The remaining arguments go to the program.
function(wick_add_kernel_test name labels)
  add_test(NAME ${name} COMMAND wick_test_kernels ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

function(wick_add_kernel_suites target labels)
  foreach(suite values layouts guards large)
    wick_add_kernel_test(${target}_${suite} "${labels}" --target ${target} --suite ${suite} ${ARGN})
  endforeach()
endfunction()

# A few cases of each op: enough to show that a target runs, or that a CPU falls back to it.
set(brief --cover --effort 10 --suite values --suite layouts --suite guards)

wick_add_kernel_suites(portable "")
wick_add_kernel_test(portable_far "" --target portable --suite far)

# Each `emulating_TARGET` holds the arguments that run a target where this CPU cannot.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  wick_add_kernel_suites(neon neon)
  foreach(target neon_dot neon_i8mm neon_bf16)
    wick_add_kernel_test(${target} neon --target ${target} ${brief})
  endforeach()
  wick_skip_tests(avx512 avx512 "AVX-512 kernels are built only on x86-64")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  wick_add_kernel_suites(avx2 "")
  wick_add_kernel_test(avx2_far "" --target avx2 --suite far)
  get_property(built GLOBAL PROPERTY WICK_TARGETS)
  # A sanitizer's run-time library cannot be linked statically, or run in these emulators.
  if(NOT WICK_SANITIZE)
    wick_add_worker(wick_worker)
    if(avx2 IN_LIST built OR avx512 IN_LIST built)
      include(models/models.cmake)
    endif()
    if(avx2 IN_LIST built)
      set(emulating_avx2_vnni -- $<TARGET_FILE:wick_modelled_worker>)
    endif()
    if(avx512 IN_LIST built)
      include(bochs/bochs.cmake)
    endif()
    include(kernels/qemu.cmake)
  endif()
  wick_add_kernel_test(avx2_vnni "" --target avx2_vnni ${brief} ${emulating_avx2_vnni})
  wick_add_kernel_suites(avx512 avx512 --emulated-effort 5 ${emulating_avx512})
  foreach(target avx512_vnni avx512_bf16)
    wick_add_kernel_test(${target} avx512 --target ${target} ${brief} ${emulating_${target}})
  endforeach()
endif()
