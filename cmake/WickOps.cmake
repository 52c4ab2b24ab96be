# From Lua templates to compiled kernels: wick_add_ops(), and the steps that the built-in ops share
# with it.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# Records where the generator is, and what it is to make: each target that suits the processor, that
# WICK_TARGETS allows, and that an installed library, whose targets follow `home`, can dispatch to.
function(wick_configure home)
  set(known portable avx2 avx512 neon cuda)
  set(targets portable)
  if(ARGN)
    set(targets ${ARGN})
  elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    list(APPEND targets avx2 avx512 cuda)
  elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    list(APPEND targets neon cuda)
  else()
    list(APPEND targets cuda)
  endif()

  string(REGEX MATCHALL "[^,; ]+" wanted "${WICK_TARGETS}")
  foreach(target IN LISTS wanted)
    if(NOT target IN_LIST known)
      list(JOIN known ", " choices)
      message(FATAL_ERROR "WICK_TARGETS: there is no target '${target}'; they are ${choices}")
    elseif(NOT target IN_LIST targets)
      # Not an error, so that one list serves builds for several processors.
      message(STATUS "WICK_TARGETS: ignoring ${target}, which this build cannot use")
    endif()
  endforeach()
  if(wanted)
    list(JOIN wanted "|" pattern)
    list(FILTER targets INCLUDE REGEX "^(portable|${pattern})$")
  endif()

  set(embeds_ptx OFF)
  if(WICK_EMBED_PTX AND "cuda" IN_LIST targets)
    set(embeds_ptx ON)
  endif()
  if(embeds_ptx AND CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "WICK_EMBED_PTX runs NVRTC during the build, so it cannot cross-compile")
  endif()
  cmake_path(NORMAL_PATH home)
  set_property(GLOBAL PROPERTY WICK_HOME "${home}")
  set_property(GLOBAL PROPERTY WICK_TARGETS "${targets}")
  set_property(GLOBAL PROPERTY WICK_EMBEDS_PTX ${embeds_ptx})
endfunction()

# Sets WICK_LUA. The interpreter runs on the build machine, even when cross-compiling.
function(wick_find_lua)
  find_program(WICK_LUA NAMES $ENV{WICK_LUA} lua5.4 lua54 lua5.5 lua55 lua NO_CMAKE_FIND_ROOT_PATH
    DOC "Lua 5.4 or later")
  execute_process(COMMAND "${WICK_LUA}" -E -e "io.write(_VERSION:sub(5))"
    OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version VERSION_GREATER_EQUAL 5.4)
    set(problem "none was found")
    if(WICK_LUA)
      set(problem "${WICK_LUA} is not that")
    endif()
    unset(WICK_LUA CACHE)
    message(FATAL_ERROR "Wick's generator needs Lua 5.4 or later, and ${problem}. Install it (on "
                        "Debian or Ubuntu, the package lua5.4), or set WICK_LUA to its path.")
  endif()
endfunction()

# Sets `variable` to how the names of the sources generated from a file begin.
function(wick_get_stem variable file)
  cmake_path(GET file STEM LAST_ONLY stem)
  string(MAKE_C_IDENTIFIER "${stem}" stem)
  set(${variable} ${stem} PARENT_SCOPE)
endfunction()

# Compiles a generated source with the flags that kernels/flags.txt gives its target.
function(wick_set_kernel_flags source target)
  get_property(home GLOBAL PROPERTY WICK_HOME)
  set(compiler all)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(compiler gcc)
  endif()
  file(STRINGS "${home}/kernels/flags.txt" flags REGEX "^(all|${compiler}|${target}):")
  string(REGEX REPLACE "[a-z0-9_]+: ?" "" flags "${flags}")
  string(REPLACE " " ";" flags "${flags}")
  # Instrumented, vector kernels take many times as long to compile. Guard pages test their accesses.
  if(WICK_SANITIZE AND target MATCHES "avx|neon" AND NOT source MATCHES "/movers[^/]*$")
    list(APPEND flags -fno-sanitize=all)
  elseif(WICK_SANITIZE AND target STREQUAL "portable")
    list(APPEND flags -O0) # which takes a quarter of the time
  endif()
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "${flags};-w;${ARGN}")
endfunction()

# Makes the object library `library` from FILES. BUILTIN says that they are the manifest's, and
# SELECTION which of their kernels to keep; NOTES names a further object library, for `wick check`.
function(wick_generate library)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BUILTIN" "NAME;NOTES" "FILES;SELECTION")
  get_property(home GLOBAL PROPERTY WICK_HOME)
  get_property(targets GLOBAL PROPERTY WICK_TARGETS)
  get_property(embeds_ptx GLOBAL PROPERTY WICK_EMBEDS_PTX)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${library}.generated")
  file(MAKE_DIRECTORY "${out}/include/wick")

  set(sources "${out}/registry.c" "${out}/names.c")
  set(notes "")
  if(arg_NOTES)
    set(notes "${out}/notes.c")
    list(APPEND targets reference)
  endif()
  foreach(source IN LISTS sources notes)
    wick_set_kernel_flags("${source}" registry)
  endforeach()
  if(arg_BUILTIN)
    set(products "${out}/include/wick/ops.h")
    set(arguments ${arg_SELECTION})
  else()
    set(products "${out}/include/${arg_NAME}.wick.h")
    set(arguments --name "${arg_NAME}" ${arg_FILES})
  endif()

  # The generator adds each target's extensions.
  list(JOIN targets "|" pattern)
  file(STRINGS "${home}/kernels/flags.txt" extended REGEX "^(${pattern})(_[a-z0-9]+)?:")
  list(TRANSFORM extended REPLACE ":.*" "")
  set(embedded "")
  foreach(target IN LISTS extended)
    if(arg_BUILTIN AND NOT target MATCHES "cuda|reference")
      list(APPEND sources "${out}/microkernels.${target}.c")
      wick_set_kernel_flags("${out}/microkernels.${target}.c" ${target})
    endif()
    if(arg_BUILTIN AND NOT target MATCHES "cuda|reference|_")
      list(APPEND sources "${out}/movers.${target}.c")
      wick_set_kernel_flags("${out}/movers.${target}.c" ${target} -O3)
    endif()
    set(files ${arg_FILES})
    if(arg_BUILTIN AND target STREQUAL "cuda")
      list(APPEND files tiles.lua radix.lua experts.lua) # no templates, but their sources are named alike
    endif()
    foreach(file IN LISTS files)
      wick_get_stem(stem "${file}")
      wick_set_kernel_flags("${out}/${stem}.${target}.c" ${target})
      if(target STREQUAL "reference")
        list(APPEND notes "${out}/${stem}.${target}.c")
      else()
        list(APPEND sources "${out}/${stem}.${target}.c")
      endif()
      if(target STREQUAL "cuda" AND embeds_ptx)
        list(APPEND products "${out}/${stem}.cuda.txt")
        list(APPEND embedded "${out}/${stem}.ptx.c")
        wick_set_kernel_flags("${out}/${stem}.ptx.c" ptx)
        add_custom_command(OUTPUT "${out}/${stem}.ptx.c"
          COMMAND wick::embed_ptx "${out}/${stem}.cuda.txt" "${out}/${stem}.ptx.c"
          DEPENDS "${out}/${stem}.cuda.txt" COMMENT "Compiling ${stem} to PTX" VERBATIM)
      endif()
    endforeach()
  endforeach()
  if(embeds_ptx)
    list(PREPEND arguments --embed-ptx)
  endif()

  # With Make, CMake only ever adds to its record of a depfile, so a file that was once required and
  # is now gone would make every build generate again.
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    set(forget COMMAND "${CMAKE_COMMAND}" -E rm -f
      "CMakeFiles/${library}_sources.dir/compiler_depend.internal")
  endif()

  # The generator rewrites only the files that change, so the stamp is what says that it has run.
  file(GLOB_RECURSE generator "${home}/gen/*.lua" "${home}/templates/*.lua"
    "${home}/kernels/drivers/*.lua" "${home}/kernels/support/*.h"
    "${home}/runtime/include/*.h")
  list(JOIN targets "," target_list)
  add_custom_command(OUTPUT "${out}/stamp" BYPRODUCTS ${sources} ${notes} ${products}
    COMMAND "${WICK_LUA}" -E "${home}/gen/main.lua" generate --out "${out}" --targets ${target_list}
            --depfile "${out}/stamp.d" ${arguments}
    COMMAND "${CMAKE_COMMAND}" -E touch "${out}/stamp" ${forget}
    DEPENDS ${arg_FILES} ${generator} "${home}/kernels/manifest.txt"
    DEPFILE "${out}/stamp.d"
    COMMENT "Generating the kernels of ${arg_NAME}" VERBATIM)
  add_custom_target(${library}_sources DEPENDS "${out}/stamp")

  add_library(${library} OBJECT ${sources} ${embedded})
  if(arg_NOTES)
    add_library(${arg_NOTES} OBJECT ${notes})
  endif()
  foreach(objects IN ITEMS ${library} ${arg_NOTES})
    add_dependencies(${objects} ${library}_sources)
    set_target_properties(${objects} PROPERTIES EXCLUDE_FROM_ALL ON POSITION_INDEPENDENT_CODE ON
      UNITY_BUILD OFF INTERPROCEDURAL_OPTIMIZATION OFF C_CLANG_TIDY ""
      WICK_INCLUDE "${out}/include")
    target_include_directories(${objects} PRIVATE
      "${out}/include" "${home}/runtime/include" "${home}/kernels/support")
  endforeach()
endfunction()

# Links wick::wick, unless the target has either library already, itself or through another target.
function(wick_link_unless_linked target)
  set(seen "")
  get_property(waiting TARGET ${target} PROPERTY LINK_LIBRARIES)
  while(NOT "${waiting}" STREQUAL "")
    list(POP_FRONT waiting library)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
    if(library MATCHES "wick::(wick|static)")
      return()
    elseif(TARGET "${library}" AND NOT library IN_LIST seen)
      list(APPEND seen "${library}")
      get_property(further TARGET "${library}" PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND waiting ${further})
    endif()
  endwhile()
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES wick::wick)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES wick::wick)
endfunction()

# The body of wick_add_ops.
function(wick_add_module target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME" "")
  if(NOT TARGET ${target} OR NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "wick_add_ops takes an existing target, and then one or more .lua files")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "EXECUTABLE|STATIC|SHARED|MODULE")
    message(FATAL_ERROR "wick_add_ops: ${target} is an ${type}; use a STATIC library instead")
  endif()
  set(files "")
  set(stems "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    wick_get_stem(stem "${file}")
    get_source_file_property(is_generated "${file}" GENERATED)
    if(NOT EXISTS "${file}" AND NOT is_generated)
      message(FATAL_ERROR "wick_add_ops: there is no file ${file}")
    elseif(stem IN_LIST stems)
      message(FATAL_ERROR "wick_add_ops: two files are named ${stem}; rename one")
    endif()
    list(APPEND files "${file}")
    list(APPEND stems ${stem})
  endforeach()
  if(NOT arg_NAME)
    list(GET stems 0 arg_NAME)
    string(REGEX REPLACE "^_+" "ops_" arg_NAME "${arg_NAME}")
  endif()
  set(library ${target}_${arg_NAME}_ops)
  if(TARGET ${library})
    message(FATAL_ERROR "wick_add_ops: ${target} has a module ${arg_NAME} already; give a NAME")
  endif()

  wick_find_lua()
  wick_generate(${library} NAME ${arg_NAME} FILES ${files})
  get_target_property(include ${library} WICK_INCLUDE)
  add_dependencies(${target} ${library}_sources)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${library}>)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${include}>")
  # Last of all, when the project has said what the target links.
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]]
    CALL wick_link_unless_linked [[${target}]])")
endfunction()

# wick_add_ops(<target> <file.lua>... [NAME <module>])
#
# Compiles the files' ops into the target, which can then include <module>.wick.h and call
# <module>_<op>(). The module is named after the first file unless NAME is given. The target is
# linked with wick::wick unless it links wick::static.
#
# It is a macro because kernels are C, and a function cannot enable that for a project in C++ alone.
macro(wick_add_ops)
  if(NOT CMAKE_C_COMPILER_LOADED)
    if(CMAKE_CURRENT_FUNCTION)
      message(FATAL_ERROR "wick_add_ops in a function needs C among the project's LANGUAGES")
    endif()
    enable_language(C)
  endif()
  wick_add_module(${ARGV})
endmacro()

cmake_policy(POP)
