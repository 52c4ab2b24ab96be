# From Lua templates to compiled kernels: wick_add_ops(), and the steps that the built-in ops share
# with it.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# Records where the generator is, and which targets to generate: those given, or all that suit.
function(wick_configure home wanted embeds_ptx)
  set(targets portable)
  if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    list(APPEND targets avx2 avx512)
  elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    list(APPEND targets neon)
  endif()
  list(APPEND targets cuda)
  string(REPLACE "," ";" wanted "${wanted}")
  foreach(target IN LISTS wanted)
    if(NOT target IN_LIST targets)
      list(JOIN targets ", " choices)
      message(FATAL_ERROR "WICK_TARGETS names '${target}', but the targets here are ${choices}")
    endif()
  endforeach()
  if(wanted)
    list(JOIN wanted "|" pattern)
    list(FILTER targets INCLUDE REGEX "^(portable|${pattern})$")
  endif()
  if(NOT cuda IN_LIST targets)
    set(embeds_ptx OFF)
  endif()
  cmake_path(NORMAL_PATH home)
  set_property(GLOBAL PROPERTY WICK_HOME "${home}")
  set_property(GLOBAL PROPERTY WICK_TARGETS "${targets}")
  set_property(GLOBAL PROPERTY WICK_EMBEDS_PTX ${embeds_ptx})
endfunction()

# Sets WICK_LUA. The interpreter runs on the build machine, even when cross-compiling.
function(wick_find_lua)
  find_program(WICK_LUA NAMES lua5.4 lua54 lua5.5 lua55 lua NO_CMAKE_FIND_ROOT_PATH DOC "Lua 5.4 or later")
  if(WICK_LUA)
    execute_process(COMMAND "${WICK_LUA}" -e "io.write(_VERSION:sub(5))" OUTPUT_VARIABLE version)
  endif()
  if(NOT version VERSION_GREATER_EQUAL 5.4)
    unset(WICK_LUA CACHE)
    message(FATAL_ERROR "Wick's generator needs Lua 5.4 or later. Install it (on Debian or Ubuntu, "
                        "the package lua5.4), or set WICK_LUA to the interpreter.")
  endif()
endfunction()

# Compiles a generated source with the flags that kernels/flags.txt gives its target.
function(wick_set_kernel_flags source target)
  get_property(home GLOBAL PROPERTY WICK_HOME)
  file(STRINGS "${home}/kernels/flags.txt" flags REGEX "^(all|${target}):")
  string(REGEX REPLACE "[a-z0-9]+: " "" flags "${flags}")
  string(REPLACE " " ";" flags "${flags}")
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

  set(embedded "")
  foreach(target IN LISTS targets)
    if(arg_BUILTIN AND NOT target MATCHES "cuda|reference")
      list(APPEND sources "${out}/movers.${target}.c")
      wick_set_kernel_flags("${out}/movers.${target}.c" ${target} -O3)
    endif()
    foreach(file IN LISTS arg_FILES)
      cmake_path(GET file STEM LAST_ONLY stem)
      string(MAKE_C_IDENTIFIER "${stem}" stem)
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

  # The generator rewrites only the files that change, so the stamp is what says that it has run.
  file(GLOB_RECURSE generator "${home}/gen/*.lua" "${home}/templates/*.lua")
  list(JOIN targets "," target_list)
  add_custom_command(OUTPUT "${out}/stamp" BYPRODUCTS ${sources} ${notes} ${products}
    COMMAND "${WICK_LUA}" -E "${home}/gen/main.lua" generate --out "${out}" --targets ${target_list}
            --depfile "${out}/stamp.d" ${arguments}
    COMMAND "${CMAKE_COMMAND}" -E touch "${out}/stamp"
    DEPENDS ${arg_FILES} ${generator} "${home}/kernels/manifest.txt" "${home}/kernels/support/cuda.h"
    DEPFILE "${out}/stamp.d"
    COMMENT "Generating the kernels of ${arg_NAME}" VERBATIM)
  add_custom_target(${library}_sources DEPENDS "${out}/stamp")

  add_library(${library} OBJECT ${sources} ${embedded})
  if(arg_NOTES)
    add_library(${arg_NOTES} OBJECT ${notes})
  endif()
  foreach(objects IN ITEMS ${library} ${arg_NOTES})
    add_dependencies(${objects} ${library}_sources)
    set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
      INTERPROCEDURAL_OPTIMIZATION OFF C_CLANG_TIDY "" WICK_INCLUDE "${out}/include")
    target_include_directories(${objects} PRIVATE
      "${out}/include" "${home}/runtime/include" "${home}/kernels/support")
  endforeach()
endfunction()

function(wick_link_unless_linked target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  if(NOT libraries MATCHES "wick::")
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES wick::wick)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES wick::wick)
  endif()
endfunction()

# wick_add_ops(<target> <file.lua>... [NAME <module>])
#
# Compiles the files' ops into the target, which can then include <module>.wick.h and call
# <module>_<op>(). The module is named after the first file unless NAME is given. The target is linked
# with wick::wick unless it links wick::static.
function(wick_add_ops target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME" "")
  if(NOT TARGET ${target} OR NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "wick_add_ops takes an existing target, and then one or more .lua files")
  endif()
  set(files "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND files "${file}")
  endforeach()
  if(NOT arg_NAME)
    list(GET files 0 first)
    cmake_path(GET first STEM LAST_ONLY stem)
    string(MAKE_C_IDENTIFIER "${stem}" arg_NAME)
    string(REGEX REPLACE "^_+" "ops_" arg_NAME "${arg_NAME}")
  endif()

  wick_find_lua()
  set(library ${target}_${arg_NAME}_ops)
  wick_generate(${library} NAME ${arg_NAME} FILES ${files})
  get_target_property(include ${library} WICK_INCLUDE)
  add_dependencies(${target} ${library}_sources)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${library}>)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${include}>")
  cmake_language(EVAL CODE "cmake_language(DEFER CALL wick_link_unless_linked [[${target}]])")
endfunction()

cmake_policy(POP)
