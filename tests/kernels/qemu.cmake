# Tests under qemu-user: NEON from a cross build, and the fall-back on CPUs that lack a target.

function(wick_add_fallback_test labels qemu cpu target worker)
  wick_add_kernel_test(fallback_${cpu} "${labels}"
    --emulate --best --target ${target} ${brief} -- ${qemu} -cpu ${cpu} ${worker})
endfunction()

find_program(QEMU_X86_64 qemu-x86_64)
if(QEMU_X86_64)
  wick_add_fallback_test("" ${QEMU_X86_64} Nehalem portable $<TARGET_FILE:wick_worker>)
  wick_add_fallback_test("" ${QEMU_X86_64} SandyBridge portable $<TARGET_FILE:wick_worker>)
  if(avx2 IN_LIST built)
    wick_add_kernel_test(fallback_Haswell "" --emulate --best --target avx2 --effort 10
      --suite values --filter "add f32 *" -- ${QEMU_X86_64} -cpu Haswell $<TARGET_FILE:wick_worker>)
  endif()
else()
  wick_tests_lack(fallback "" qemu-user)
endif()

find_program(QEMU_AARCH64 qemu-aarch64)
find_program(GCC_AARCH64 aarch64-linux-gnu-gcc)
if(NOT QEMU_AARCH64 OR NOT GCC_AARCH64)
  wick_tests_lack(neon neon "qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross")
  return()
endif()

# A cross build is a test, so that only those who run the NEON tests wait for it. Its fixture has
# its folder's name. The rest of the arguments are options for CMake.
function(wick_add_arm_build name label folder)
  string(REPLACE ";" "," kept_ops "${WICK_OPS}")
  string(REPLACE ";" "," kept_dtypes "${WICK_DTYPES}")
  add_test(NAME ${name} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/${folder}
    --build-generator ${CMAKE_GENERATOR} --build-target wick_worker --build-noclean --build-options
    -DCMAKE_TOOLCHAIN_FILE=${PROJECT_SOURCE_DIR}/cmake/toolchains/aarch64-linux-gnu.cmake
    -DWICK_WERROR=${WICK_WERROR} -DWICK_OPS=${kept_ops} -DWICK_DTYPES=${kept_dtypes}
    -DWICK_TARGETS=neon -DWICK_BUILD_COMMAND=OFF -DWICK_BUILD_EXAMPLES=OFF ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} FIXTURES_SETUP ${folder} TIMEOUT 3600
    COST 300) # the longest test, so it starts first
endfunction()
# These warnings misfire without the optimizer's analyses.
wick_add_arm_build(neon_build neon arm_worker "-DCMAKE_C_COMPILER_LAUNCHER=${quickly}"
  "-DCMAKE_C_FLAGS=-Wno-maybe-uninitialized -Wno-format-truncation")
wick_add_arm_build(neon_optimized_build slow optimized_arm_worker
  -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER})

set(arm_worker ${CMAKE_CURRENT_BINARY_DIR}/arm_worker/bin/wick_worker)
foreach(target neon neon_dot)
  set(emulating_${target} -- ${QEMU_AARCH64} -cpu neoverse-n1 ${arm_worker})
endforeach()
foreach(target neon_i8mm neon_bf16) # without SVE, which is slow to emulate and which libc would use
  set(emulating_${target} -- ${QEMU_AARCH64} -cpu max,sve=off ${arm_worker})
endforeach()

# Runs a test's program on the kernels as they are shipped, under the label `slow`.
function(wick_add_optimized_arm_test name)
  add_test(NAME ${name}_optimized COMMAND ${ARGN} -- ${QEMU_AARCH64} -cpu max,sve=off
    ${CMAKE_CURRENT_BINARY_DIR}/optimized_arm_worker/bin/wick_worker)
  set_tests_properties(${name}_optimized PROPERTIES
    LABELS slow FIXTURES_REQUIRED optimized_arm_worker SKIP_RETURN_CODE 77 TIMEOUT 3600)
endfunction()
foreach(suite values layouts guards large)
  wick_add_optimized_arm_test(neon_${suite} wick_test_kernels --target neon --suite ${suite})
endforeach()
wick_add_optimized_arm_test(portable_on_arm
  wick_test_kernels --emulate --target portable --effort 10 --suite values)

wick_add_kernel_suites(neon neon ${emulating_neon})
foreach(target neon_dot neon_bf16) # each is the best that its emulated CPU has
  wick_add_kernel_test(${target} neon
    --emulate --best --target ${target} ${brief} ${emulating_${target}})
endforeach()
wick_add_kernel_test(portable_on_arm neon
  --emulate --target portable --effort 10 --suite values ${emulating_neon})
wick_add_fallback_test(neon ${QEMU_AARCH64} cortex-a53 neon ${arm_worker})
set_tests_properties(neon_values neon_layouts neon_guards neon_large neon_dot neon_bf16
  portable_on_arm fallback_cortex-a53 PROPERTIES FIXTURES_REQUIRED arm_worker)
