# Fuzzers. docs/testing.md says how to run them for longer.
if(TARGET wick_files)
  include(readers.cmake)
else()
  wick_tests_lack(fuzz_corpus "" "libjansson-dev and libzip-dev")
endif()
