# Installs the build and then moves the prefix, so that the other tests use one that was relocated.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

file(REMOVE_RECURSE "${PREFIX}")
run("${CMAKE_COMMAND}" --install "${BUILD}" --config "${CONFIG}" --prefix "${WORK}/first")
file(RENAME "${WORK}/first" "${PREFIX}")

# A path into the checkout would go on working here, and nowhere else.
file(GLOB_RECURSE files "${PREFIX}/*.cmake" "${PREFIX}/*.pc" "${PREFIX}/*.h")
foreach(file IN LISTS files)
  file(READ "${file}" text)
  foreach(folder IN ITEMS "${SOURCE}" "${BUILD}" "${WORK}")
    # Only at the start of a path: a checkout at /src is not what runtime/src refers to.
    string(REPLACE "${folder}/" "<folder>" marked "${text}")
    if(marked MATCHES "(^|[^a-z.])<folder>")
      message(FATAL_ERROR "${file} refers to ${folder}")
    endif()
  endforeach()
endforeach()
