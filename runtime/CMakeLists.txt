# The runtime, as objects. The libraries wick::wick and wick::static add the built-in ops to them.

# Makes an object library of hand-written code that goes into those.
function(wick_add_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE
    "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/src")
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  # A host project with no build type would otherwise get unoptimized code.
  # Vectorising its short loops would make wide loads of narrow stores, which stall.
  target_compile_options(${target} PRIVATE
    $<$<CONFIG:>:-O2> -fno-tree-vectorize -fno-tree-slp-vectorize -fno-fast-math
    -fno-strict-aliasing -ffp-contract=off -ffunction-sections -fdata-sections)
  wick_set_warnings(${target})
endfunction()

# The functions of wick/failure.h. No library exports them, so each that words messages links these.
wick_add_objects(wick_failure src/failure.c)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/failure[.]c$")
wick_add_objects(wick_runtime ${sources})

# Every program has all of it, so it is kept small: -O3 would add a fifth. Only the way into a call
# gains by that, and some files' time is all in the system or the driver.
set(others ${sources})
list(FILTER others EXCLUDE REGEX "/src/call[.]c$")
set_source_files_properties(${others} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
list(FILTER others INCLUDE REGEX
  "/src/(cuda/[^/]*|context|facts|machine|target|trace/file|trace/session|trace/writer)[.]c$")
set_source_files_properties(${others} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)

# For a step of the build that needs some of the runtime before any op exists.
find_package(Threads REQUIRED)
add_library(wick_runtime_alone STATIC EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:wick_runtime> $<TARGET_OBJECTS:wick_failure>)
target_include_directories(wick_runtime_alone INTERFACE include)
target_link_libraries(wick_runtime_alone INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
