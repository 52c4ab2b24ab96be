# wick_add_ops rebuilds what an edit changes, and no more, under GENERATOR.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

set(ops "${WORK}/edited/my ops")
function(write_op helper formula)
  file(WRITE "${ops}/own.lua"
    "local k = require '${helper}'\nstep = op { floats, function(x) return ${formula} end }\n")
endfunction()

function(expect_result number)
  build("the build")
  run("the build/edited")
  expect("^${number}$")
  build("the build")
  expect(NO "Generating|Building|Linking")
endfunction()

file(COPY "${HERE}/edited" DESTINATION "${WORK}")
file(WRITE "${ops}/constant.lua" "return 1\n")
write_op(constant "x + k")
configure(edited "the build" "-DCMAKE_PREFIX_PATH=${PREFIX}" -DWICK_TARGETS=portable)
expect_result(11)

write_op(constant "x - k")
expect_result(9)

file(WRITE "${ops}/constant.lua" "return 2\n")
expect_result(8)

# An edit that changes no kernel compiles nothing.
file(APPEND "${ops}/constant.lua" "-- A remark.\n")
build("the build")
expect("Generating the kernels of own")
expect(NO "Building|Linking")

# A required file is replaced by another, which must then be watched too.
file(RENAME "${ops}/constant.lua" "${ops}/renamed.lua")
write_op(renamed "x * k")
expect_result(20)
file(WRITE "${ops}/renamed.lua" "return 3\n")
expect_result(30)

# An error fails every build until it is put right.
write_op(renamed "sigmiod(x) * k")
foreach(attempt RANGE 1)
  build("the build" FAILS)
  expect("my ops/own.lua:2: error: .*sigmiod.*did you mean 'sigmoid'")
endforeach()
write_op(renamed "x * k * k")
expect_result(90)

build("the build" --target clean)
expect_result(90)
