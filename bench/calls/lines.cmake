# cmake -DOUTPUT=FILE -P lines.cmake FAMILY.py...: copies each family's CASES into a C array.

# Writes out each paragraph that starts with "for WORD...", once with each word in place of "@".
function(expand_loops variable)
  set(cases "${${variable}}")
  while(cases MATCHES "\nfor ([^\n]*)((\n[^\n]+)*)")
    set(loop "${CMAKE_MATCH_0}")
    set(body "${CMAKE_MATCH_2}")
    string(REPLACE " " ";" words "${CMAKE_MATCH_1}")
    set(expanded "")
    foreach(word IN LISTS words)
      string(REPLACE "@" "${word}" each "${body}")
      string(APPEND expanded "${each}")
    endforeach()
    string(REPLACE "${loop}" "${expanded}" cases "${cases}")
  endwhile()
  set(${variable} "${cases}" PARENT_SCOPE)
endfunction()

set(lines "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  file(READ "${CMAKE_ARGV${index}}" text)
  if(text MATCHES "\nCASES = \"\"\"\n([^\"\\\\]*)\"\"\"")
    set(cases "${CMAKE_MATCH_1}")
    expand_loops(cases)
    string(REGEX REPLACE "([^\n]*)\n" "    \"\\1\",\n" quoted "${cases}")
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
