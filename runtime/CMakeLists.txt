# The runtime with the built-in ops, as the libraries wick::wick (shared) and wick::static.
find_package(Threads REQUIRED)
get_target_property(generated_include wick_kernels WICK_INCLUDE)
get_property(targets GLOBAL PROPERTY WICK_TARGETS)
string(TOUPPER "${targets}" target_macros)
list(TRANSFORM target_macros PREPEND WICK_HAS_)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c ../kernels/engines/*.c ../kernels/drivers/*.c
  ../kernels/library/*.c)
add_library(wick_runtime OBJECT ${sources})
set_target_properties(wick_runtime PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(wick_runtime PRIVATE include src ../kernels/engines ../kernels/support)
target_compile_definitions(wick_runtime PRIVATE _GNU_SOURCE ${target_macros})
# A host project with no build type would otherwise get an unoptimized runtime.
# Vectorising its short loops would make wide loads of narrow stores, which stall.
target_compile_options(wick_runtime PRIVATE
  $<$<CONFIG:>:-O2> -fno-tree-vectorize -fno-tree-slp-vectorize -fno-fast-math -fno-strict-aliasing
  -ffp-contract=off -ffunction-sections -fdata-sections)
wick_set_warnings(wick_runtime)

set(objects $<TARGET_OBJECTS:wick_runtime> $<TARGET_OBJECTS:wick_kernels>)
add_library(wick_shared SHARED ${objects})
add_library(wick_static STATIC ${objects})
add_library(wick::wick ALIAS wick_shared)
add_library(wick::static ALIAS wick_static)
set_target_properties(wick_shared PROPERTIES
  OUTPUT_NAME wick EXPORT_NAME wick VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(wick_static PROPERTIES OUTPUT_NAME wick EXPORT_NAME static)
foreach(library IN ITEMS wick_shared wick_static)
  add_dependencies(${library} wick_kernels_sources)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    "$<BUILD_INTERFACE:${generated_include}>")
  target_link_libraries(${library} PUBLIC m PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
if(NOT APPLE)
  # The pool's threads outlive a dlclose, and a static program keeps only the kernels that it names.
  target_link_options(wick_shared PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  target_link_options(wick_static INTERFACE LINKER:--gc-sections)
endif()
