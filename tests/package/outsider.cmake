# The example ops of every kind, by each way that someone with only the installed Wick has.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")
compile_quickly()

file(COPY "${HERE}/outsider" DESTINATION "${WORK}")
file(COPY "${SOURCE}/examples/ops" DESTINATION "${WORK}/outsider")
configure(outsider build "-DCMAKE_PREFIX_PATH=${PREFIX}" -DWICK_TARGETS=portable)
build(build)
run(build/outsider)
expect("^l2_norm 5 add_rms_norm 6 8 recurrence 3 5.5 causal 4 14 gate 1875 q3 32$")

set(wick "${PREFIX}/bin/wick")
run("${wick}" build outsider/ops/every_kind.lua -o every_kind.so)
run("${wick}" check every_kind.so --samples 1200)
expect("ok derivative .* passed, 0 failed")
run("${wick}" bench every_kind.so --quick --filter "*add_rms_norm.f32*")
expect("add_rms_norm.f32.512x768")
