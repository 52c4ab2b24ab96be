# A bare number in place of a wick_value is diagnosed with no flags, even from system headers.
# COMPILER, LANGUAGE and the folders INCLUDES are given.
list(TRANSFORM INCLUDES PREPEND -isystem)

function(compile)
  execute_process(COMMAND ${COMPILER} -x ${LANGUAGE} -fsyntax-only ${INCLUDES} ${ARGN}
    "${CMAKE_CURRENT_LIST_DIR}/bare_numbers.c" ERROR_VARIABLE said)
  set(said "${said}" PARENT_SCOPE)
endfunction()

compile()
if(NOT said STREQUAL "")
  message(FATAL_ERROR "Right initializers are objected to:\n${said}")
endif()
set(forms 1 2 3)
if(LANGUAGE STREQUAL "c")
  list(APPEND forms 4) # WICK_OPTIONS is not C++
endif()
foreach(form IN LISTS forms)
  foreach(number IN ITEMS 0 0.0 false 1 0.5)
    compile(-DFORM=${form} -DBARE=${number})
    if(said STREQUAL "")
      message(FATAL_ERROR "A bare ${number} in form ${form} passes in silence")
    endif()
  endforeach()
endforeach()
