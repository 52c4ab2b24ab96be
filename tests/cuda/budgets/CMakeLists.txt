# Budgets for machine code and for memory traffic: a test of each for every file in rows/.
if(NOT TARGET wick_command OR WICK_SANITIZE)
  return()
endif()

add_executable(cuda_assemble assemble.c)
target_link_libraries(cuda_assemble PRIVATE cuda_compile)
wick_test_settings(cuda_assemble)

# Not cuda_rig, which brings the oracle: its names are also the benchmark's.
add_executable(cuda_traffic traffic.c ../rig/gpu.c ../rig/scenario.c)
target_include_directories(cuda_traffic SYSTEM PRIVATE ${WICK_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_traffic PRIVATE wick_bench ${CMAKE_DL_LIBS})
wick_test_settings(cuda_traffic)

find_program(WICK_NVDISASM nvdisasm HINTS ${roots} PATHS /usr/local/cuda PATH_SUFFIXES bin)

# bin/wick_budget runs main.lua, and tells it where everything is.
set(budget ${PROJECT_BINARY_DIR}/bin/wick_budget)
list(JOIN emulated_environment "' '" emulated)
configure_file(wick_budget.in ${budget} @ONLY
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)
add_custom_target(cuda_budgets DEPENDS cuda_assemble cuda_traffic wick_command)
if(TARGET cuda_emulator)
  add_dependencies(cuda_budgets cuda_emulator)
endif()

function(add_budget_test name label)
  add_test(NAME cuda_${name} COMMAND ${budget} ${ARGN})
  set_tests_properties(cuda_${name} PROPERTIES LABELS ${label} TIMEOUT 3600)
endfunction()

if(NOT WICK_NVDISASM)
  wick_tests_lack(cuda_budget cuda "nvdisasm: set WICK_NVDISASM")
elseif(WICK_BUSTED AND emulated_environment)
  wick_add_spec(budgets_spec.lua "WICK_BUDGET=${budget}")
  set_tests_properties(budgets_spec PROPERTIES LABELS cuda)
endif()

file(GLOB files CONFIGURE_DEPENDS rows/*.lua)
foreach(file IN LISTS files)
  cmake_path(GET file STEM family)
  if(WICK_NVDISASM)
    add_budget_test(budget_${family} cuda code ${file} --sample)
    add_budget_test(budget_${family}_all slow code ${file})
  endif()
  if(emulated_environment)
    add_budget_test(emulated_traffic_${family} cuda traffic ${file})
  endif()
endforeach()

foreach(age OLDEST NEWEST)
  string(TOLOWER nvrtc_${age} name)
  set(WICK_${age}_NVRTC "" CACHE FILEPATH "Another release of NVRTC that kernels must compile with")
  if(WICK_${age}_NVRTC)
    add_budget_test(${name} cuda release ${WICK_${age}_NVRTC})
    add_budget_test(${name}_all slow release ${WICK_${age}_NVRTC} --all)
    # And one kernel of each op, in the form that is embedded.
    cmake_path(GET WICK_${age}_NVRTC PARENT_PATH folder)
    add_test(NAME cuda_${name}_ops COMMAND cuda_cubins sm_75 1 1 ../compiled 1000)
    set_tests_properties(cuda_${name}_ops PROPERTIES LABELS slow TIMEOUT 3600
      ENVIRONMENT "WICK_NVRTC=${WICK_${age}_NVRTC};LD_LIBRARY_PATH=${folder};CUDA_CACHE_DISABLE=1")
  else()
    wick_tests_lack(cuda_${name} cuda "WICK_${age}_NVRTC, the path of that release's library")
  endif()
endforeach()
