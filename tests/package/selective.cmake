# Selective builds: what is refused at build time, what a call is told, and how the command copes.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")
compile_quickly()

configure("${SOURCE}" build FAILS -DWICK_TARGETS=avx3)
expect("WICK_TARGETS: there is no target 'avx3'")
configure("${SOURCE}" build FAILS -DWICK_TARGETS=portable -DWICK_OPS=absent.txt
  -DWICK_BUILD_EXAMPLES=OFF -DWICK_BUILD_TESTS=OFF -DCMAKE_BUILD_TYPE=Debug)
expect("WICK_OPS names the file .*absent.txt")

function(expect_refusal ops dtypes message)
  configure("${SOURCE}" build -DWICK_OPS=${ops} -DWICK_DTYPES=${dtypes})
  build(build FAILS --target wick_kernels_sources)
  expect("${message}")
endfunction()
expect_refusal(add,sigmiod "" "WICK_OPS: there is no op 'sigmiod' hint: did you mean 'sigmoid'")
expect_refusal(silu:f33 "" "WICK_OPS: in 'silu:f33', there is no dtype 'f33'")
expect_refusal(silu:i32 "" "WICK_OPS: silu has no kernel for i32")
expect_refusal("" f32,half "WICK_DTYPES: there is no dtype 'half'")
expect_refusal(popcount f32 "WICK_OPS has 'popcount', but WICK_DTYPES leaves it no kernel")

file(WRITE "${WORK}/used ops.txt" "# What a run used; no more.\r\nsilu:f16\r\ncast:f32:f16 # one way\n")
configure("${SOURCE}" build "-DWICK_OPS=${WORK}/used ops.txt" -DWICK_DTYPES=f32)
file(APPEND "${WORK}/used ops.txt" "add, where\n") # the build must notice
build(build)

run("${CC}" "${HERE}/left_out.c" "-I${SOURCE}/runtime/include"
  -Ibuild/kernels/wick_kernels.generated/include build/lib/libwick.a -lm -ldl -pthread -o left_out)
run(./left_out)
set(absent "is not in this build. add it to")
expect("^kept: ok kept by entry: ok kept cast: ok kept with a bool: ok ")
foreach(way IN ITEMS typed "with options" "by name" planned inferred)
  expect("${way}: unsupported (exp|elu): the op ${absent} WICK_OPS")
endforeach()
expect("dtype: unsupported add: the kernel for a f64, b f64, out f64 ${absent} WICK_DTYPES")
expect("dtype of entry: unsupported silu: the kernel for x f32, out f32 ${absent} WICK_OPS")
expect("other cast: unsupported cast: the kernel for x f16, out f32 ${absent} WICK_OPS")
expect("target: unsupported add: [^:]*WICK_TARGETS")
expect("never an op: not found ")
expect("never a dtype: bad dtype ")
expect("supports: 0")

run(build/bin/wick list --json)
string(JSON count LENGTH "${output}" ops)
set(output ${count})
expect("^4$")
run(FAILS build/bin/wick list exp)
expect("WICK_OPS")
run(build/bin/wick check)
expect("4 passed, 0 failed")
# This template calls mul, div and tanh, none of which was built.
run(build/bin/wick check "${SOURCE}/examples/consumer/ops.lua" --samples 1000)
expect("4 passed, 0 failed")
run(FAILS build/bin/wick check --target cuda)
expect("WICK_TARGETS")
run(build/bin/wick bench "${SOURCE}/examples/consumer/ops.lua" --quick --filter cache/softcap.f32*)
run(build/bin/wick bench --list)
expect("/add.f32")
expect(NO "exp|relu|add.f16")

# This driver's leaf is the kernel of another op, which is left out.
configure("${SOURCE}" build -DWICK_OPS=concat:u8)
build(build --target wick_kernels_sources)

configure("${SOURCE}" build -DWICK_OPS=none)
build(build)
run(build/bin/wick list --json)
expect("\"ops\": [[] []]")
