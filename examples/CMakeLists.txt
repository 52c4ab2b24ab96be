# Programs that use Wick, built into bin/.
add_executable(example_first first.c)
target_link_libraries(example_first PRIVATE wick::static)

add_executable(example_own_op own_op.c)
wick_add_ops(example_own_op ops/snake.lua ops/adamw.lua NAME example)

wick_set_warnings(example_first)
wick_set_warnings(example_own_op)

find_library(STB_LIBRARY stb)
if(STB_LIBRARY AND TARGET wick_files)
  add_subdirectory(resnet)
  wick_set_warnings(resnet)
  wick_set_warnings(classify)
endif()

if(WICK_BUILD_TESTS)
  add_test(NAME example_first COMMAND example_first)
  add_test(NAME example_own_op COMMAND example_own_op)
  set_tests_properties(example_first PROPERTIES PASS_REGULAR_EXPRESSION
    "^  1.2264   2.8577   4.4506\n -0.1026  -0.0719  -0.0494\nbad shape: add: .*broadcast")
  set_tests_properties(example_own_op PROPERTIES PASS_REGULAR_EXPRESSION
    "^snake: -0.5403 0.0000 1.4597 3.4161\nadamw: 1.0990 0.9990 0.8990 0.8990\n$")
endif()
