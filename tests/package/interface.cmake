# The installed headers and libraries: clean in C and C++, versioned, and all within an FFI's reach.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

set(shared "${PREFIX}/${LIBDIR}/libwick.so")
set(strict -fsyntax-only -Werror -pedantic-errors -Wall -Wextra -Wshadow -Wconversion -Wundef
  -Wcast-qual -Wredundant-decls "-I${PREFIX}/include")

# Each header that wick.h includes must also stand alone.
file(READ "${PREFIX}/include/wick/wick.h" text)
string(REGEX MATCHALL "<wick/[a-z]+.h>" headers "${text}")
set(sources "")
foreach(header IN LISTS headers ITEMS <wick/wick.h>)
  string(MAKE_C_IDENTIFIER "${header}" name)
  file(WRITE "${WORK}/${name}.c" "#include ${header}\n#include ${header}\n")
  list(APPEND sources ${name}.c)
endforeach()
run("${CC}" -std=c11 ${strict} -Wstrict-prototypes ${sources})
foreach(standard IN ITEMS c++11 c++20)
  run(c++ -x c++ -std=${standard} ${strict} -Wold-style-cast -Wzero-as-null-pointer-constant
    ${sources})
endforeach()

# A number in place of a wick_value would otherwise be taken, silently, as the default.
foreach(number IN ITEMS 0 0.5)
  file(WRITE "${WORK}/bare.c"
    "#include <wick/wick.h>\nwick_elu_options options = {.alpha = ${number}};\n")
  run(FAILS "${CC}" -fsyntax-only -Werror "-I${PREFIX}/include" bare.c)
  expect("incompatible type|use_wick_int_or_wick_float")
endforeach()

run(readelf --dynamic "${shared}.${VERSION}")
expect("soname: .libwick.so.${SOVERSION}[]]")
run(readelf --dynamic "${PREFIX}/bin/wick")
expect("path: .[$]ORIGIN/../${LIBDIR}[]]")

# Sets `symbols` to the global ones that a library defines.
function(read_symbols)
  run(nm --defined-only --extern-only --portability ${ARGV})
  string(REGEX MATCHALL "\n[^ \n]+ [A-Za-z] " symbols "\n${output}")
  list(TRANSFORM symbols REPLACE "\n| . " "")
  set(symbols ${symbols} PARENT_SCOPE)
endfunction()

read_symbols("${PREFIX}/${LIBDIR}/libwick.a")
set(output ${symbols})
expect("wick_call")
list(FILTER output EXCLUDE REGEX "^wick_")
expect(NO ".+")

# What the compiler sees of wick.h, macros included.
run("${CC}" -E -P -dD "-I${PREFIX}/include" _wick_wick_h_.c)
string(REGEX MATCHALL "#define [Ww][Ii][Cc][Kk]_[A-Za-z_0-9]*[(]" macros "${output}")
string(REGEX REPLACE "#[^\n]*" "" code "${output}")

# These only set a struct's size, which any caller can do.
set(output ${macros})
expect("^#define WICK_OPTIONS[(].#define WICK_EPILOGUE[(]$")
set(output "${code}")
expect(NO "[.][.][.]|va_list")

# The shared library exports exactly what is declared, so nothing is inline and nothing leaks.
set(kinds "(op|format|checkpoint)")
string(REGEX MATCHALL "wick_[a-z0-9_]+[(]|wick_${kinds} wick_[a-z0-9_]+_${kinds}" declared "${code}")
list(TRANSFORM declared REPLACE "[(]|wick_${kinds} " "")
# Users' generated modules declare these for themselves.
file(READ "${SOURCE}/kernels/library/planners.c" planners)
string(REGEX MATCHALL "wick_[a-z]+_planner[}]" planners "${planners}")
list(TRANSFORM planners REPLACE "[}]" "")
list(APPEND declared ${planners})
list(REMOVE_ITEM declared wick_task) # a function type
read_symbols(--dynamic "${shared}")
set(output ${declared})
list(REMOVE_ITEM output ${symbols})
expect(NO ".+")
set(output ${symbols})
expect("wick_call")
list(REMOVE_ITEM output ${declared})
expect(NO ".+")
