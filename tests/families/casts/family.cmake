# Every f32, on the instruction too.
if(avx512 IN_LIST vector_targets)
  add_test(NAME family_${family}_avx512_bf16_slow
    COMMAND wick_family_${family} --target avx512_bf16 --effort 1000)
  set_tests_properties(family_${family}_avx512_bf16_slow PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 3600)
endif()
