# The tests under the label `cuda`. docs/cuda-emulation.md says how they run without a GPU.

# Without WICK_REQUIRE_ALL, records a test that reports itself as skipped.
function(skip_cuda_tests name reason)
  if(WICK_REQUIRE_ALL)
    message(FATAL_ERROR "The CUDA tests need ${reason}")
  endif()
  message(STATUS "Skipping ${name}: it needs ${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: needs ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION skipped)
endfunction()

# Not FindCUDAToolkit, which wants nvcc and libnvrtc.so: NVIDIA's wheels of these two have neither.
set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
find_path(WICK_CUDA_INCLUDE_DIR cuda.h HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_path(WICK_NVRTC_INCLUDE_DIR nvrtc.h HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_library(WICK_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
  HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES lib64 lib)
if(NOT (WICK_CUDA_INCLUDE_DIR AND WICK_NVRTC_INCLUDE_DIR AND WICK_NVRTC_LIBRARY))
  skip_cuda_tests(cuda "cuda.h and NVRTC: set CUDAToolkit_ROOT")
  return()
endif()
get_filename_component(NVRTC_DIRECTORY ${WICK_NVRTC_LIBRARY} DIRECTORY)

try_run(gpu_search gpu_search_compiled ${CMAKE_CURRENT_BINARY_DIR}/find_gpu
  ${CMAKE_CURRENT_SOURCE_DIR}/find_gpu.c LINK_LIBRARIES ${CMAKE_DL_LIBS})
set(GPU_ENVIRONMENT "LD_LIBRARY_PATH=${NVRTC_DIRECTORY}:$ENV{LD_LIBRARY_PATH}")

set(asan_name libasan.so)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  set(asan_name libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
endif()
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${asan_name}
  OUTPUT_VARIABLE ASAN_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
if(IS_ABSOLUTE "${ASAN_LIBRARY}")
  add_subdirectory(emulator)
else()
  skip_cuda_tests(cuda_emulated "the compiler's ${asan_name}")
endif()

add_library(cuda_rig STATIC rig/gpu.c rig/scenario.c)
target_include_directories(cuda_rig SYSTEM PUBLIC ${WICK_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_rig PUBLIC test_oracle ${CMAKE_DL_LIBS})
wick_test_settings(cuda_rig)

add_library(cuda_compile STATIC rig/compile.c)
target_include_directories(cuda_compile SYSTEM PRIVATE ${WICK_NVRTC_INCLUDE_DIR})
target_link_libraries(cuda_compile PUBLIC cuda_rig ${WICK_NVRTC_LIBRARY})
wick_test_settings(cuda_compile)

# A program of scenarios: all of them on the emulator, and those that can on a GPU.
function(add_scenarios name)
  if(TARGET cuda_emulator)
    add_test(NAME cuda_emulated_${name} COMMAND cuda_${name})
    set_tests_properties(cuda_emulated_${name} PROPERTIES
      LABELS cuda ENVIRONMENT "${EMULATOR_ENVIRONMENT}")
  endif()
  if(gpu_search EQUAL 0 AND NOT name STREQUAL faults)
    add_test(NAME cuda_gpu_${name} COMMAND cuda_${name} --gpu)
    set_tests_properties(cuda_gpu_${name} PROPERTIES LABELS cuda ENVIRONMENT "${GPU_ENVIRONMENT}")
  endif()
endfunction()

foreach(name driver expressions faults instructions kernels)
  add_executable(cuda_${name} emulator_tests/${name}.c)
  target_link_libraries(cuda_${name} PRIVATE cuda_compile)
  target_compile_definitions(cuda_${name} PRIVATE
    KERNEL_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/emulator_tests")
  wick_test_settings(cuda_${name})
  add_scenarios(${name})
endforeach()
