# cmake -DOUTPUT=FILE -P lines.cmake FAMILY.py...: copies each family's CASES into a C array.
set(lines "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  file(READ "${CMAKE_ARGV${index}}" text)
  if(text MATCHES "\nCASES = \"\"\"\n([^\"\\\\]*)\"\"\"")
    string(REGEX REPLACE "([^\n]*)\n" "    \"\\1\",\n" quoted "${CMAKE_MATCH_1}")
    string(APPEND lines "${quoted}")
  elseif(text MATCHES "\nCASES")
    message(FATAL_ERROR "${CMAKE_ARGV${index}}: CASES must be plain lines in triple quotes")
  endif()
endforeach()
file(WRITE "${OUTPUT}" "/* Generated from the CASES of bench/python/families. */
#include \"calls/cases.h\"

const char *const bench_family_lines[] = {
${lines}    NULL};
")
