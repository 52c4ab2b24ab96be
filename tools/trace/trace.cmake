# `wick trace`, which reads JSON with simdjson. A build without it has a command that says so.
include(CheckLanguage)
find_path(SIMDJSON_INCLUDE_DIR simdjson.h)
find_library(SIMDJSON_LIBRARY simdjson)
if(SIMDJSON_INCLUDE_DIR AND SIMDJSON_LIBRARY)
  check_language(CXX)
endif()
if(NOT SIMDJSON_INCLUDE_DIR OR NOT SIMDJSON_LIBRARY OR NOT CMAKE_CXX_COMPILER)
  message(STATUS "wick trace is left out: it needs simdjson (libsimdjson-dev) and a C++ compiler")
  target_sources(wick_command PRIVATE trace/absent.c)
  return()
endif()

enable_language(CXX)
add_library(wick_json STATIC trace/json.cpp)
target_compile_features(wick_json PRIVATE cxx_std_17)
target_include_directories(wick_json SYSTEM PRIVATE ${SIMDJSON_INCLUDE_DIR})
target_link_libraries(wick_json PRIVATE ${SIMDJSON_LIBRARY})
wick_set_warnings(wick_json)

target_sources(wick_command PRIVATE trace/commands.c trace/read.c)
target_link_libraries(wick_command PRIVATE wick_json)
# The C++ compiler may be of another make than the one whose sanitizers the objects need.
set_target_properties(wick_command PROPERTIES LINKER_LANGUAGE C)
