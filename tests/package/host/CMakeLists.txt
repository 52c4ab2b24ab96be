# A project in C++ alone, which takes Wick in and checks that nothing of its own has changed.
cmake_minimum_required(VERSION 3.21)
project(host LANGUAGES CXX)
enable_testing()

# Settings that Wick must bear.
set(CMAKE_UNITY_BUILD ON)
set(BUILD_SHARED_LIBS ON)
add_compile_options(-Wall -Wextra -Werror -ffast-math)

function(describe_settings variable)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^(CMAKE_(BUILD_TYPE|CXX_FLAGS|C_STANDARD$|C_EXTENSIONS$|EXPORT_|\
INSTALL_|MODULE_PATH|POSITION_|PROJECT_|UNITY_|.*_LINKER_FLAGS|.*_OUTPUT_DIRECTORY)|BUILD_|CPACK_)")
  set(text "")
  foreach(name IN LISTS names)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  foreach(name IN ITEMS COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${name})
    string(APPEND text "${name}=${value}\n")
  endforeach()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

describe_settings(before)
if(WICK_SOURCE)
  add_subdirectory("${WICK_SOURCE}" wick)
else()
  find_package(wick REQUIRED)
  add_custom_target(version ALL wick::command --version)
endif()
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Wick changed this project's settings from\n${before}to\n${after}")
endif()

# Ops in a library, which comes by wick::static indirectly, and only after wick_add_ops.
add_subdirectory(library)
add_library(dependencies INTERFACE)
target_link_libraries(dependencies INTERFACE wick::static)
target_link_libraries(library PUBLIC dependencies)

add_executable(host main.cpp)
target_link_libraries(host PRIVATE library)

add_executable(small ../three_ops.c)
set_source_files_properties(../three_ops.c PROPERTIES LANGUAGE CXX)
target_link_libraries(small PRIVATE wick::static)
target_link_options(small PRIVATE -s LINKER:--as-needed)
