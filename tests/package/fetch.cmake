# examples/consumer, by FetchContent. The repository is made here, so that it has the working tree's
# changes, and so that the test runs from a tarball too.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

foreach(part IN ITEMS CMakeLists.txt cmake gen kernels runtime templates)
  file(COPY "${SOURCE}/${part}" DESTINATION "${WORK}/origin")
endforeach()
foreach(variable IN ITEMS GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE) # as in a hook
  unset(ENV{${variable}})
endforeach()
set(ENV{GIT_CONFIG_GLOBAL} /dev/null)
run(git -C origin init --initial-branch=main)
run(git -C origin add .)
run(git -C origin -c user.name=Test -c user.email=test@example.invalid commit -m Wick)

build_consumer("-DWICK_GIT_URL=file://${WORK}/origin" -DWICK_TARGETS=portable)
run(consumer/build/consumer)
expect_consumer_output()
