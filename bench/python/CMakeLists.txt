# The benchmark as a library that Python loads. scripts/peers builds and runs it.
set_target_properties(wick_bench PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(wick_bench_host MODULE host.c)
wick_set_up_bench_target(wick_bench_host)
target_link_libraries(wick_bench_host PRIVATE wick_bench)
set_target_properties(wick_bench_host PROPERTIES PREFIX "" OUTPUT_NAME bench_host
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/wick EXCLUDE_FROM_ALL ON)
