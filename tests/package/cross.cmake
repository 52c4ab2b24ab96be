# Wick, and then examples/consumer with its own op, cross-compiled for Arm and run under QEMU.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

set(toolchain "-DCMAKE_TOOLCHAIN_FILE=${SOURCE}/cmake/toolchains/aarch64-linux-gnu.cmake")
configure("${SOURCE}" wick "${toolchain}" -DWICK_OPS=add:f32 -DWICK_TARGETS=avx2,neon
  -DWICK_BUILD_COMMAND=OFF -DWICK_BUILD_EXAMPLES=OFF -DWICK_BUILD_TESTS=OFF)
expect("ignoring avx2")
build(wick)
run("${CMAKE_COMMAND}" --install wick --prefix "${WORK}/staged")

build_consumer("${toolchain}" "-DCMAKE_STAGING_PREFIX=${WORK}/staged")
file(STRINGS "${WORK}/consumer/build/consumer" output REGEX "^ops_softcap_f32_")
expect("ops_softcap_f32_neon")

run(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)
string(REGEX REPLACE "/lib/libc.so.6\n" "" system "${output}")
run(qemu-aarch64 -L "${system}" -E "LD_LIBRARY_PATH=${WORK}/staged/lib" consumer/build/consumer)
expect_consumer_output()
