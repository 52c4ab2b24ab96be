# Checks that LIBRARY exports each function that SOURCE imports, by NM and without loading it.
file(READ "${SOURCE}" text)
string(REGEX MATCHALL "{\"cublasLt[A-Za-z]+" imports "${text}")
execute_process(COMMAND "${NM}" -D --defined-only "${LIBRARY}" OUTPUT_VARIABLE exports
  COMMAND_ERROR_IS_FATAL ANY)
if(NOT imports)
  message(FATAL_ERROR "${SOURCE} imports nothing")
endif()
foreach(import IN LISTS imports)
  string(SUBSTRING "${import}" 2 -1 name)
  if(NOT exports MATCHES " T ${name}[@\n]")
    message(SEND_ERROR "${LIBRARY} does not export ${name}")
  endif()
endforeach()
