# CPack's tarball and Debian package: each is unpacked, and used where it lands.
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

run("${CMAKE_CPACK_COMMAND}" --config "${BUILD}/CPackConfig.cmake" -C "${CONFIG}" -B "${WORK}")
file(GLOB tarball "${WORK}/wick-${VERSION}-*.tar.gz")
file(GLOB package "${WORK}/wick_${VERSION}_*.deb")

run(dpkg-deb --field "${package}")
expect("Package: wick ")
# Beside libc, only what the command and the file library read their formats with.
expect("Depends: libc6 [(][^)]*[)](, lib(jansson|yajl|zip)[^ ]* [(][^)]*[)])* [A-Z]")
expect("Recommends: lua5.4")
run(dpkg-deb --extract "${package}" deb)
file(ARCHIVE_EXTRACT INPUT "${tarball}" DESTINATION "${WORK}/tar")
file(GLOB unpacked "${WORK}/tar/*")

file(GLOB_RECURSE installed RELATIVE "${PREFIX}" "${PREFIX}/*")
foreach(root IN ITEMS "${unpacked}" "${WORK}/deb/usr")
  file(GLOB_RECURSE packed RELATIVE "${root}" "${root}/*")
  if(NOT packed STREQUAL installed)
    message(FATAL_ERROR "${root} holds\n${packed}\nbut an installed prefix holds\n${installed}")
  endif()
  run("${root}/bin/wick" check --op silu --samples 1000)
  expect("4 passed, 0 failed")
  run("${root}/bin/wick" emit "${SOURCE}/examples/consumer/ops.lua" --target portable)
  expect("ops_softcap_f32_portable")
endforeach()
