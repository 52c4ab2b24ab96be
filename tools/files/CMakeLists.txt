# The tensor-file library, wick::files. It is left out where jansson or libzip is missing.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
find_path(LIBZIP_INCLUDE_DIR zip.h)
find_library(LIBZIP_LIBRARY zip)
if(NOT (JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY AND LIBZIP_INCLUDE_DIR AND LIBZIP_LIBRARY))
  message(STATUS "Leaving out wick::files, and wick inspect, run and quantize: "
    "they need jansson and libzip (libjansson-dev and libzip-dev)")
  return()
endif()
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(wick_files SHARED ${sources} ../common/draft.c $<TARGET_OBJECTS:wick_failure>)
add_library(wick::files ALIAS wick_files)
set_target_properties(wick_files PROPERTIES
  OUTPUT_NAME wick-files EXPORT_NAME files C_VISIBILITY_PRESET hidden
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_definitions(wick_files PRIVATE _GNU_SOURCE)
target_include_directories(wick_files
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_include_directories(wick_files SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR} ${LIBZIP_INCLUDE_DIR})
target_link_libraries(wick_files
  PUBLIC wick::wick PRIVATE ${JANSSON_LIBRARY} ${LIBZIP_LIBRARY} Threads::Threads)
wick_set_warnings(wick_files)
