# The tests under the label `python`: pytest, on the package in this build tree.
if(WICK_SANITIZE)
  wick_skip_tests(python python "Python itself is not built with the sanitizers")
  return()
endif()
if(NOT WICK_PYTHON)
  wick_tests_lack(python python
    "-DWICK_PYTHON=PATH, a Python that has the packages of tests/python/requirements.txt")
  return()
endif()
add_dependencies(wick_python wick_bench_host)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${here}" "WICK_BUILD=${PROJECT_BINARY_DIR}"
  "WICK_LUA=${WICK_LUA}")

# The rest of the arguments are pytest's.
function(add_python_test name)
  add_test(NAME python_${name} COMMAND "${WICK_PYTHON}" -m pytest -q -p no:cacheprovider
    "--basetemp=${CMAKE_CURRENT_BINARY_DIR}/${name}" ${ARGN})
  set_tests_properties(python_${name} PROPERTIES
    LABELS python TIMEOUT 900 ENVIRONMENT "${environment}")
endfunction()

add_python_test(module "${here}/module")
add_python_test(wheel "${here}/test_wheel.py")
add_python_test(peers "${here}/test_peers.py")
add_python_test(torch_cuda -rs "${here}/test_torch_cuda.py")
set_tests_properties(python_module PROPERTIES COST 200) # so that it starts early

# The files of composite/ with these names, and variables for the environment.
function(add_composite_test name files)
  list(TRANSFORM files REPLACE ".+" "${here}/composite/test_\\0.py")
  list(APPEND environment ${ARGN})
  add_python_test(${name} ${files})
  if(name MATCHES "_slow$")
    set_tests_properties(python_${name} PROPERTIES LABELS slow TIMEOUT 3600)
  endif()
endfunction()

set(composite_calls attention_gradients experts gradients random scans softmax)
add_composite_test(composite "${composite_calls};messages")
add_composite_test(composite_layers layers)
add_composite_test(composite_slow "${composite_calls}" WICK_THOROUGH=1)
add_python_test(pairwise "${here}/test_pairwise.py")
add_python_test(recurrences "${here}/test_recurrences.py")
get_property(targets GLOBAL PROPERTY WICK_TARGETS)
foreach(target portable avx2)
  if(target IN_LIST targets)
    add_python_test(pairwise_${target} "${here}/test_pairwise.py")
    set_property(TEST python_pairwise_${target} APPEND PROPERTY ENVIRONMENT WICK_TARGET=${target})
    add_composite_test(composite_${target} "experts;gradients" WICK_TARGET=${target})
    add_composite_test(composite_${target}_slow "layers;random" WICK_TARGET=${target})
  endif()
endforeach()

if(WICK_OPS OR WICK_DTYPES OR NOT TARGET wick_files)
  wick_skip_tests(python_interface python "the record is of a whole build")
else()
  add_python_test(interface "${here}/../interface")
  add_custom_target(record_interface DEPENDS wick_python wick_command
    COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${WICK_PYTHON}" "${here}/../interface/record.py")
endif()

if(TARGET wick_files)
  add_python_test(files "${here}/files")
else()
  wick_tests_lack(python_files python "libjansson-dev and libzip-dev")
endif()
add_python_test(trace -rs "${here}/trace")

list(APPEND environment "WICK_REQUIRE_ALL=$<BOOL:${WICK_REQUIRE_ALL}>")
file(GLOB model_tests CONFIGURE_DEPENDS models/test_*.py)
foreach(file IN LISTS model_tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "model_\\1" name "${file}")
  add_python_test(${name} -rs "${file}")
  set_tests_properties(python_${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(TARGET cuda_emulator AND cuda IN_LIST targets)
  get_directory_property(emulated DIRECTORY ../cuda DEFINITION emulated_environment)
  # Python frees little at its exit.
  list(APPEND environment ${emulated} LSAN_OPTIONS=detect_leaks=0)
  add_python_test(cuda_emulated "${here}/test_cuda.py")
  add_python_test(pairwise_emulated "${here}/test_pairwise.py")
  set_property(TEST python_pairwise_emulated APPEND PROPERTY ENVIRONMENT WICK_ON_GPU=1)
  add_python_test(recurrences_emulated "${here}/test_recurrences.py" -k wick_check)
  set_property(TEST python_recurrences_emulated APPEND PROPERTY ENVIRONMENT WICK_ON_GPU=1)
  if(TARGET cublas_stand_in)
    add_python_test(gpu_peers_emulated "${here}/test_gpu_peers.py")
  endif()
  # PyTorch throws exceptions, and its own NVRTC may be too new for the emulated driver.
  list(TRANSFORM environment APPEND ":libstdc++.so.6" REGEX "^LD_PRELOAD=")
  list(APPEND environment WICK_ON_GPU=1 "WICK_NVRTC=${WICK_NVRTC_LIBRARY}")
  add_composite_test(composite_emulated "experts;gradients;layers")
  add_composite_test(composite_emulated_slow "${composite_calls};layers" WICK_THOROUGH=1)
else()
  wick_skip_tests(python_cuda_emulated python "they need the CUDA target and the emulator")
endif()

# The other tests compile their ops as users do.
foreach(name module composite composite_portable composite_emulated pairwise pairwise_portable
    pairwise_emulated recurrences_emulated cuda_emulated gpu_peers_emulated peers)
  if(TEST python_${name})
    set_property(TEST python_${name} APPEND PROPERTY ENVIRONMENT "CC=${quick_cc}")
  endif()
endforeach()
