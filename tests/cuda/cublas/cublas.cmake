# The tests of products by cuBLAS. All other tests have WICK_CUBLAS name no library, so that they
# run Wick's own kernels, and the real cuBLAS never meets the emulated driver.

find_path(WICK_CUBLAS_INCLUDE_DIR cublasLt.h HINTS ${roots} PATHS /usr/local/cuda
  PATH_SUFFIXES include)
find_library(WICK_CUBLAS_LIBRARY NAMES libcublasLt.so.13 libcublasLt.so.12 NAMES_PER_DIR
  HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES lib64 lib)
if(NOT (WICK_CUBLAS_INCLUDE_DIR AND WICK_CUBLAS_LIBRARY))
  wick_tests_lack(cuda_cublas cuda "cuBLAS and its headers: set CUDAToolkit_ROOT")
  return()
endif()

add_test(NAME cuda_cublas_exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
  -DLIBRARY=${WICK_CUBLAS_LIBRARY} -DSOURCE=${PROJECT_SOURCE_DIR}/kernels/engines/product/cublas_lt.c
  -P ${CMAKE_CURRENT_LIST_DIR}/exports.cmake)
set_tests_properties(cuda_cublas_exports PROPERTIES LABELS cuda)

# The stand-in is in a toolkit of its own. An empty file on the loader's path hides any real one.
set(toolkit ${CMAKE_CURRENT_BINARY_DIR}/cublas_toolkit)
set(stand_in ${toolkit}/lib64/libcublasLt.so.12)
file(WRITE ${toolkit}/hidden/libcublasLt.so.13 "")
file(MAKE_DIRECTORY ${toolkit}/lib64)
file(CREATE_LINK ${stand_in} ${toolkit}/lib64/libcublasLt.so.13 SYMBOLIC)

add_library(cublas_stand_in SHARED cublas/stand_in.c)
set_target_properties(cublas_stand_in PROPERTIES OUTPUT_NAME cublasLt SOVERSION 12
  LIBRARY_OUTPUT_DIRECTORY ${toolkit}/lib64 C_VISIBILITY_PRESET hidden)
set_target_properties(cuda_rig cuda_compile PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(cublas_stand_in SYSTEM PRIVATE ${WICK_CUBLAS_INCLUDE_DIR})
target_compile_definitions(cublas_stand_in PRIVATE KERNEL_FILE="${CMAKE_CURRENT_LIST_DIR}/gemm.cu")
target_link_libraries(cublas_stand_in PRIVATE cuda_compile)
wick_test_settings(cublas_stand_in)

add_scenarios(cublas/cublas.c cuda_calls cuda)
add_dependencies(cuda_cublas cublas_stand_in)
target_compile_definitions(cuda_cublas PRIVATE STAND_IN="${stand_in}" TOOLKIT="${toolkit}")

# The dense family again, with every product that cuBLAS can take going there.
if(dense IN_LIST families)
  set(family wick_family_dense --target cuda)
  add_cuda_test(emulated cublas_family slow ${family} --effort 25)
  add_cuda_test(gpu cublas_family cuda ${family})
endif()

set(emulated_library ${stand_in})
set(gpu_library ${WICK_CUBLAS_LIBRARY})
foreach(where emulated gpu)
  if(TEST cuda_${where}_cublas)
    set_property(TEST cuda_${where}_cublas APPEND PROPERTY ENVIRONMENT
      WICK_CUBLAS=${${where}_library})
  endif()
  if(TEST cuda_${where}_cublas_family)
    set_property(TEST cuda_${where}_cublas_family APPEND PROPERTY ENVIRONMENT
      WICK_CUBLAS=${${where}_library} WICK_MATMUL=cublas)
  endif()
endforeach()
