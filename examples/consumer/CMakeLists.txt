# A project of its own that uses Wick. Copy this folder anywhere, then configure it with either
#   -DCMAKE_PREFIX_PATH=PREFIX   for a Wick that is installed there, or
#   -DWICK_GIT_URL=URL           to fetch Wick and build it too.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

if(WICK_GIT_URL)
  # Optional: build only the built-in kernels that main.c calls. ops.lua can use any op regardless.
  set(WICK_OPS add:f32)
  include(FetchContent)
  FetchContent_Declare(wick GIT_REPOSITORY "${WICK_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(wick)
else()
  find_package(wick 0.1 REQUIRED)
endif()

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE wick::wick)
wick_add_ops(consumer ops.lua)
