# The command in a moved prefix finds its library, the generator and the benchmark's plug-in.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

# Through a link, as when it has been put on the PATH that way.
file(CREATE_LINK "${PREFIX}/bin/wick" "${WORK}/wick" SYMBOLIC)
file(COPY "${SOURCE}/examples/consumer/ops.lua" DESTINATION "${WORK}")
run(./wick --version)
expect("^wick ${VERSION}$")
run(./wick check ops.lua --samples 1000)
expect("4 passed, 0 failed")
if(HAS_PLUG_IN)
  run(./wick bench --quick --filter cache/add.f32.16K)
  expect("-O3 -march=native")
endif()
