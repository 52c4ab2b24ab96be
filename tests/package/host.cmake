# The project in host/, by find_package or with EMBEDS by add_subdirectory.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

if(EMBEDS)
  configure("${HERE}/host" build "-DWICK_SOURCE=${SOURCE}" -DWICK_TARGETS=portable
    -DWICK_OPS=add,mul,silu -DWICK_DTYPES=f32)
else()
  configure("${HERE}/host" build "-DCMAKE_PREFIX_PATH=${PREFIX}" -DWICK_TARGETS=portable)
endif()
build(build)
if(NOT EMBEDS)
  expect("wick ${VERSION}")
endif()

run(build/host)
expect("^0 -?nan$")
run(readelf --dynamic build/host)
expect(NO "libwick")
check_small_program("${WORK}/build/small")

run("${CMAKE_CTEST_COMMAND}" --test-dir build --show-only)
expect("Total Tests: 0")
run("${CMAKE_COMMAND}" --install build --prefix installed)
file(GLOB output "${WORK}/installed" "${WORK}/build/CPack*" "${WORK}/build/compile_commands.json")
expect(NO ".+")
