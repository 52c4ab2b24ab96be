# examples/consumer, by find_package.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

build_consumer("-DCMAKE_PREFIX_PATH=${PREFIX}")
run(consumer/build/consumer)
expect_consumer_output()
