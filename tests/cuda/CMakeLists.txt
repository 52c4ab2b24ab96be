# The tests under the label `cuda`. docs/cuda-emulation.md says how they run without a GPU.

# Not FindCUDAToolkit, which wants nvcc and libnvrtc.so: NVIDIA's wheels of these two have neither.
set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
find_path(WICK_CUDA_INCLUDE_DIR cuda.h HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_path(WICK_NVRTC_INCLUDE_DIR nvrtc.h HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_library(WICK_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
  HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES lib64 lib)
if(NOT (WICK_CUDA_INCLUDE_DIR AND WICK_NVRTC_INCLUDE_DIR AND WICK_NVRTC_LIBRARY))
  wick_tests_lack(cuda cuda "cuda.h and NVRTC: set CUDAToolkit_ROOT")
  return()
endif()
get_filename_component(NVRTC_DIRECTORY ${WICK_NVRTC_LIBRARY} DIRECTORY)

try_run(gpu_search gpu_search_compiled ${CMAKE_CURRENT_BINARY_DIR}/find_gpu
  ${CMAKE_CURRENT_SOURCE_DIR}/find_gpu.c LINK_LIBRARIES ${CMAKE_DL_LIBS})
set(nvrtc_environment "LD_LIBRARY_PATH=${NVRTC_DIRECTORY}:$ENV{LD_LIBRARY_PATH}")
if(gpu_search EQUAL 0)
  set(gpu_environment ${nvrtc_environment} WICK_CUBLAS=/nonexistent)
endif()

set(asan_name libasan.so)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  set(asan_name libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
endif()
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${asan_name}
  OUTPUT_VARIABLE ASAN_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
if(IS_ABSOLUTE "${ASAN_LIBRARY}")
  add_subdirectory(emulator)
else()
  wick_tests_lack(cuda_emulated cuda "the compiler's ${asan_name}")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(cuda_rig STATIC rig/gpu.c rig/scenario.c)
target_include_directories(cuda_rig SYSTEM PUBLIC ${WICK_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_rig PUBLIC test_oracle wick::wick ${CMAKE_DL_LIBS})
wick_test_settings(cuda_rig)

add_library(cuda_compile STATIC rig/compile.c)
target_include_directories(cuda_compile SYSTEM PUBLIC ${WICK_NVRTC_INCLUDE_DIR})
target_link_libraries(cuda_compile PUBLIC cuda_rig)
target_compile_definitions(cuda_compile PRIVATE NVRTC_LIBRARY="${WICK_NVRTC_LIBRARY}")
wick_test_settings(cuda_compile)

# Adds a test on the "emulated" driver or the "gpu", if there is one. The rest is its command.
function(add_cuda_test where name labels)
  if(${where}_environment)
    add_test(NAME cuda_${where}_${name} COMMAND ${ARGN})
    set_tests_properties(cuda_${where}_${name} PROPERTIES LABELS "${labels}" TIMEOUT 3600
      ENVIRONMENT "${${where}_environment};WICK_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache")
  endif()
endfunction()

# Builds a program of scenarios, and runs them all on the emulator, and on a GPU those that can.
function(add_scenarios source library labels)
  cmake_path(GET source STEM name)
  add_executable(cuda_${name} ${source})
  target_link_libraries(cuda_${name} PRIVATE ${library})
  wick_test_settings(cuda_${name})
  add_cuda_test(emulated ${name} "${labels}" cuda_${name})
  add_cuda_test(gpu ${name} cuda cuda_${name} --gpu)
endfunction()

# The emulator itself.
foreach(name captures driver expressions faults instructions kernels tiles counters)
  add_scenarios(emulator_tests/${name}.c cuda_compile cuda)
  target_compile_definitions(cuda_${name} PRIVATE
    KERNEL_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/emulator_tests")
endforeach()
if(NOT WICK_SANITIZE MATCHES thread)
  target_compile_definitions(cuda_faults PRIVATE EMULATOR_SANITIZED)
endif()

get_property(targets GLOBAL PROPERTY WICK_TARGETS)
if(NOT cuda IN_LIST targets)
  wick_skip_tests(cuda_target cuda "WICK_TARGETS leaves out cuda")
  return()
endif()

# The kernel suites that every target gets. Each signature costs the emulator two compilations, so
# it runs a covering set unless asked for all.
set(suites wick_test_kernels --target cuda)
if(NOT TARGET wick_test_kernels)
  wick_tests_lack(cuda_suites cuda libcmocka-dev)
elseif(gpu_environment)
  foreach(suite values layouts guards large far)
    add_cuda_test(gpu suite_${suite} cuda ${suites} --suite ${suite})
  endforeach()
else()
  set(usual --suite values --suite layouts --suite guards)
  foreach(initials a-c d-l m-z)
    set(ops --filter "[${initials}]*")
    add_cuda_test(emulated cover_${initials} cuda ${suites} ${usual} ${ops} --cover --effort 30)
    add_cuda_test(emulated all_${initials} slow ${suites} ${usual} ${ops})
  endforeach()
  add_cuda_test(emulated large cuda ${suites} --suite large --cover --effort 10)
  add_cuda_test(emulated far cuda ${suites} --suite far)
endif()

# Many cases of these are each a new kernel to compile, so fewer of them run unless asked for.
set(costly_families attention conv dense folds gradients indexed_gradients)
foreach(family IN LISTS families)
  set(program wick_family_${family} --target cuda)
  add_cuda_test(gpu family_${family} cuda ${program})
  if(NOT gpu_environment AND family IN_LIST costly_families)
    add_cuda_test(emulated family_${family} cuda ${program} --effort 4)
    add_cuda_test(emulated family_${family}_slow slow ${program} --effort 10)
  elseif(NOT gpu_environment)
    add_cuda_test(emulated family_${family} cuda ${program} --effort 10)
  endif()
endforeach()
if(attention IN_LIST families AND NOT gpu_environment)
  add_cuda_test(emulated schedules_attention slow
    wick_family_attention --target cuda --effort 50 --filter *schedule*)
endif()
if(formats IN_LIST families AND NOT gpu_environment)
  add_cuda_test(emulated every_format slow wick_family_formats --target cuda --effort 25)
endif()

# Products on a GPU before sm_80, as embedded PTX has them; and every test's on kernels of its own.
if(dense IN_LIST families AND formats IN_LIST families AND NOT gpu_environment)
  set(old ${CMAKE_COMMAND} -E env WICK_EMULATOR_CAPABILITY=76)
  set(brief --target cuda --effort 10)
  add_cuda_test(emulated old_dense cuda ${old} $<TARGET_FILE:wick_family_dense> ${brief} --filter each_factor*)
  add_cuda_test(emulated old_formats cuda ${old} $<TARGET_FILE:wick_family_formats> ${brief} --filter *schedule*)
  foreach(family conv dense formats)
    add_cuda_test(emulated old_${family}_all slow ${old} $<TARGET_FILE:wick_family_${family}> ${brief})
    add_cuda_test(emulated scheduled_${family} slow
      ${CMAKE_COMMAND} -E env WICK_CUDA_SCHEDULE=0 $<TARGET_FILE:wick_family_${family}> ${brief})
    add_cuda_test(emulated schedules_${family} slow
      wick_family_${family} --target cuda --effort 100 --filter *schedule*)
  endforeach()
endif()

# The runtime.
add_library(cuda_calls STATIC runtime_tests/calls.c)
target_link_libraries(cuda_calls PUBLIC cuda_rig)
wick_test_settings(cuda_calls)
foreach(name cache devices hosts layouts modules products streams traces)
  add_scenarios(runtime_tests/${name}.c cuda_calls cuda)
endforeach()
add_scenarios(runtime_tests/huge.c cuda_calls slow)
include(cublas/cublas.cmake)

# The loader stops at a file of the right name, so this hides even a driver that is installed.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/no_driver/libcuda.so.1 "")
target_compile_definitions(cuda_devices PRIVATE
  NO_DRIVER_DIRECTORY="${CMAKE_CURRENT_BINARY_DIR}/no_driver")

# An NVRTC off the loader's path: in `whole` with its builtins beside it, and in `broken` without.
string(REGEX MATCH "[0-9]+$" nvrtc_major ${WICK_NVRTC_LIBRARY})
foreach(name whole broken builtins)
  add_library(cuda_nvrtc_${name} SHARED runtime_tests/apart_nvrtc.c)
  target_include_directories(cuda_nvrtc_${name} SYSTEM PRIVATE ${WICK_NVRTC_INCLUDE_DIR})
  add_dependencies(cuda_modules cuda_nvrtc_${name})
endforeach()
set_target_properties(cuda_nvrtc_builtins PROPERTIES OUTPUT_NAME nvrtc-builtins
  SOVERSION ${nvrtc_major}.99 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/whole)
foreach(name whole broken)
  set_target_properties(cuda_nvrtc_${name} PROPERTIES
    OUTPUT_NAME nvrtc_apart LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  target_compile_definitions(cuda_nvrtc_${name} PRIVATE
    MAJOR=${nvrtc_major} REAL_NVRTC="${WICK_NVRTC_LIBRARY}")
  target_link_libraries(cuda_nvrtc_${name} PRIVATE
    -Wl,--no-as-needed ${WICK_NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
  string(TOUPPER ${name}_NVRTC macro)
  target_compile_definitions(cuda_modules PRIVATE
    ${macro}="WICK_NVRTC=$<TARGET_FILE:cuda_nvrtc_${name}>")
endforeach()

get_property(embeds_ptx GLOBAL PROPERTY WICK_EMBEDS_PTX)
set_property(DIRECTORY PROPERTY RULE_LAUNCH_CUSTOM "env LD_LIBRARY_PATH='${NVRTC_DIRECTORY}'")
set_property(GLOBAL PROPERTY WICK_EMBEDS_PTX OFF)
wick_add_ops(cuda_modules runtime_tests/ops.lua NAME plain)
set_property(GLOBAL PROPERTY WICK_EMBEDS_PTX ON)
wick_add_ops(cuda_modules runtime_tests/ops.lua NAME embedded)
set_property(GLOBAL PROPERTY WICK_EMBEDS_PTX ${embeds_ptx})
if(TARGET wick_command)
  add_dependencies(cuda_modules wick_command)
  target_compile_definitions(cuda_modules PRIVATE WICK_COMMAND="$<TARGET_FILE:wick_command>"
    NVRTC_DIRECTORY="${NVRTC_DIRECTORY}"
    OPS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/runtime_tests/ops.lua")
endif()

# Sorts and indexed ops, built-in and a user's, beside the CPU's results.
if(TARGET wick_bench)
  add_scenarios(runtime_tests/ordering.c wick_bench cuda)
  target_sources(cuda_ordering PRIVATE rig/gpu.c rig/scenario.c runtime_tests/calls.c)
  target_include_directories(cuda_ordering SYSTEM PRIVATE ${WICK_CUDA_INCLUDE_DIR})
  target_link_libraries(cuda_ordering PRIVATE ${CMAKE_DL_LIBS})
  wick_add_ops(cuda_ordering runtime_tests/indexed_ops.lua NAME own)
endif()

# Only a program that updates links the radix sort's source, which is known by a function's name.
# A sanitizer keeps every global.
if(NOT WICK_SANITIZE)
  foreach(op gather scatter)
    add_executable(cuda_only_${op} one_op.c)
    target_compile_definitions(cuda_only_${op} PRIVATE ONE_OP=wick_${op}_op)
    target_link_libraries(cuda_only_${op} PRIVATE wick::static)
    wick_test_settings(cuda_only_${op})
    add_test(NAME cuda_links_${op} COMMAND grep -c wick_radix_scan $<TARGET_FILE:cuda_only_${op}>)
  endforeach()
  set_tests_properties(cuda_links_scatter PROPERTIES LABELS cuda)
  set_tests_properties(cuda_links_gather PROPERTIES LABELS cuda PASS_REGULAR_EXPRESSION "^0")
endif()

# The benchmark's GPU path. It compares outputs before it times them, and fails if they are wrong.
if(TARGET wick_command)
  add_cuda_test(emulated bench cuda wick_command bench --target cuda --quick --filter memory/cast.f32.f16*
    --filter reductions/sum.all.64K)
endif()

# Kernels as machine code. A driver's cache would keep NVRTC from assembling, and reporting.
add_executable(cuda_cubins cubins.c)
target_link_libraries(cuda_cubins PRIVATE cuda_compile)
wick_test_settings(cuda_cubins)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/compiled)
function(add_cubin_tests name architecture stride label)
  foreach(part RANGE 1 2)
    add_test(NAME cuda_cubins_${name}_${part}
      COMMAND cuda_cubins ${architecture} ${part} 2 compiled ${stride})
    set_tests_properties(cuda_cubins_${name}_${part} PROPERTIES LABELS ${label} TIMEOUT 3600
      ENVIRONMENT "${nvrtc_environment};CUDA_CACHE_DISABLE=1")
  endforeach()
endfunction()
add_cubin_tests(sample sm_90 59 cuda)
add_cubin_tests(sm_80 sm_80 1 slow)
add_cubin_tests(sm_90 sm_90 1 slow)

add_subdirectory(budgets)
