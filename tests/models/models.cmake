# The x86 targets that neither Bochs nor qemu has, run with models of their instructions. Adds
# wick_modelled_worker, in which those targets' kernels are compiled again, around the models.

add_library(test_models STATIC models/instructions.c)
target_link_libraries(test_models PUBLIC m)
wick_test_settings(test_models)

add_executable(wick_test_models models/compare.c)
target_link_libraries(wick_test_models PRIVATE test_models test_oracle)
wick_test_settings(wick_test_models)
add_test(NAME models_match_hardware COMMAND wick_test_models)
set_tests_properties(models_match_hardware PROPERTIES SKIP_RETURN_CODE 77)

# These objects come before the library, so the linker takes none of its own for the same symbols.
get_target_property(modelled wick_kernels SOURCES)
list(FILTER modelled INCLUDE REGEX "[.](avx2_vnni|avx512_bf16)[.]c$")
foreach(source IN LISTS modelled)
  string(REGEX REPLACE ".*[.](.+)[.]c$" "\\1" target "${source}")
  wick_set_kernel_flags("${source}" ${target} -O1
    -include "${CMAKE_CURRENT_LIST_DIR}/instructions.h")
endforeach()
wick_add_worker(wick_modelled_worker models/features.c ${modelled})
add_dependencies(wick_modelled_worker wick_kernels_sources)
target_include_directories(wick_modelled_worker PRIVATE
  $<TARGET_PROPERTY:wick_kernels,INCLUDE_DIRECTORIES>)
target_link_libraries(wick_modelled_worker PRIVATE test_models)
target_link_options(wick_modelled_worker PRIVATE LINKER:--wrap=wick_usable_features)
set_target_properties(wick_modelled_worker PROPERTIES C_CLANG_TIDY "")
