# The stand-in libcuda.so.1. Sets emulated_environment to what makes a program use it.

set(EMULATOR_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(EMULATOR_PATH $ENV{PATH})
set(cache ${CMAKE_CURRENT_BINARY_DIR}/cache)
set(environment "LD_LIBRARY_PATH=${EMULATOR_DIRECTORY}:${NVRTC_DIRECTORY}" WICK_CUBLAS=/nonexistent)

add_library(cuda_emulator SHARED
  access.c arithmetic.c block.c capture.c copies.c cubin.c device.c errors.c event.c fiber.c
  groups.c launch.c matrix.c memory.c module.c shared.c stream.c traffic.c translation.c warp.c)
set_target_properties(cuda_emulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${EMULATOR_DIRECTORY}
  C_VISIBILITY_PRESET hidden)
wick_test_settings(cuda_emulator)
target_include_directories(cuda_emulator SYSTEM PRIVATE ${WICK_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_emulator PRIVATE m ${CMAKE_DL_LIBS} Threads::Threads)
target_compile_definitions(cuda_emulator PRIVATE
  EMULATOR_CACHE="${cache}" EMULATOR_TRANSLATOR="${CMAKE_CURRENT_BINARY_DIR}/translate.sh")
# Kernels call in here at every memory access, so even a debug build is optimised.
target_compile_options(cuda_emulator PRIVATE -O2)

if(WICK_SANITIZE MATCHES thread)
  # The two sanitizers cannot share a process, and this one cannot follow the fibers.
  target_compile_options(cuda_emulator PRIVATE -fno-sanitize=thread)
else()
  set(EMULATOR_SANITIZE -fsanitize=address)
  target_compile_options(cuda_emulator PRIVATE ${EMULATOR_SANITIZE})
  # These take most of a product's time, and check their own bounds.
  set_source_files_properties(arithmetic.c block.c groups.c matrix.c shared.c PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=address)
  target_link_options(cuda_emulator PRIVATE ${EMULATOR_SANITIZE})
  target_compile_definitions(cuda_emulator PRIVATE EMULATOR_SANITIZED)
  # Recording a stack at each malloc would make NVRTC three times slower, and a long quarantine
  # would keep its memory out of the CPU's caches.
  list(APPEND environment ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=1)
  if(NOT WICK_SANITIZE MATCHES address)
    list(APPEND environment LD_PRELOAD=${ASAN_LIBRARY})
  endif()
endif()
set(emulated_environment ${environment} PARENT_SCOPE)

# The cache is keyed by the PTX alone, so a change to the translator empties it.
configure_file(translate.sh.in translate.sh @ONLY)
add_custom_command(OUTPUT ${cache}/stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${cache}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${cache}
  COMMAND ${CMAKE_COMMAND} -E touch ${cache}/stamp
  DEPENDS machine.h translate.lua ptx/emit.lua ptx/flow.lua ptx/instructions.lua ptx/match.lua
          ptx/nest.lua ptx/parse.lua ${CMAKE_CURRENT_BINARY_DIR}/translate.sh
  COMMENT "Emptying the CUDA emulator's cache")
target_sources(cuda_emulator PRIVATE ${cache}/stamp)
