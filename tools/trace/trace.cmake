# `wick trace`, which reads JSON with yajl. A build without it has a command that says so.
find_path(YAJL_INCLUDE_DIR yajl/yajl_parse.h)
find_library(YAJL_LIBRARY yajl)
if(NOT YAJL_INCLUDE_DIR OR NOT YAJL_LIBRARY)
  message(STATUS "wick trace is left out: it needs yajl (Debian: libyajl-dev)")
  target_sources(wick_command PRIVATE trace/absent.c)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS trace/*.c)
list(FILTER sources EXCLUDE REGEX "/absent\\.c$")
target_sources(wick_command PRIVATE ${sources})
target_include_directories(wick_command SYSTEM PRIVATE ${YAJL_INCLUDE_DIR})
target_link_libraries(wick_command PRIVATE ${YAJL_LIBRARY})
