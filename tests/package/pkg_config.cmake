# examples/consumer without CMake, and static programs, by pkg-config.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

set(ENV{PKG_CONFIG_LIBDIR} "${PREFIX}/${LIBDIR}/pkgconfig")
unset(ENV{PKG_CONFIG_PATH})
macro(read_flags)
  run(pkg-config --cflags --libs ${ARGV})
  separate_arguments(flags UNIX_COMMAND "${output}")
endmacro()

run(pkg-config --exact-version=${VERSION} wick wick-static)

file(COPY "${SOURCE}/examples/consumer/" DESTINATION "${WORK}")
run("${PREFIX}/bin/wick" build ops.lua -o ops.wick.so)
read_flags(wick)
run("${CC}" -I. main.c ./ops.wick.so ${flags} "-Wl,-rpath,${PREFIX}/${LIBDIR}" -o consumer)
run(./consumer)
expect_consumer_output()

read_flags(wick-static)
run("${CC}" -s "${HERE}/three_ops.c" ${flags} -o small)
check_small_program("${WORK}/small")

read_flags(--static wick)
run("${CC}" -static "${HERE}/three_ops.c" ${flags} -o alone)
run(./alone)
expect("^1.4621 5.2848$")
