# A project that uses the CMake package wrongly is told what is wrong.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

function(expect_refusal commands message)
  file(WRITE "${WORK}/CMakeLists.txt" "cmake_minimum_required(VERSION 3.21)\nproject(wrong C)\n"
    "find_package(wick REQUIRED)\nadd_executable(program main.c)\n${commands}\n")
  configure(. build FAILS "-DCMAKE_PREFIX_PATH=${PREFIX}" ${ARGN})
  expect("${message}")
endfunction()

file(COPY "${SOURCE}/examples/consumer/" DESTINATION "${WORK}")
expect_refusal("wick_add_ops(program)" "takes an existing target, and then one or more .lua files")
expect_refusal("wick_add_ops(absent ops.lua)" "takes an existing target")
expect_refusal("wick_add_ops(program absent.lua)" "wick_add_ops: there is no file .*absent.lua")
expect_refusal("wick_add_ops(program ops.lua ./ops.lua)" "two files are named ops")
expect_refusal("wick_add_ops(program ops.lua)\nwick_add_ops(program ops.lua)" "give a NAME")
expect_refusal("add_library(objects OBJECT main.c)\nwick_add_ops(objects ops.lua)" "use a STATIC")
expect_refusal("find_package(wick 999 REQUIRED)" "compatible with requested version")

expect_refusal("wick_add_ops(program ops.lua)"
  "needs Lua 5.4 or later, and .*/absent is not that" "-DWICK_LUA=${WORK}/absent")
unset(ENV{WICK_LUA})
expect_refusal("set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
  set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
  wick_add_ops(program ops.lua)" "needs Lua 5.4 or later, and none was found.*package lua5.4")
