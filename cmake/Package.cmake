# What `cpack` makes: a tarball that works wherever it is unpacked, and a Debian package.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The Wick project")
set(CPACK_PACKAGE_DESCRIPTION
  "Wick turns ops written in a few lines of Lua into SIMD and CUDA kernels. This
package has the library, its headers, the generator and the wick command.")
set(CPACK_SYSTEM_NAME "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# Only making ops of one's own needs these.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lua5.4, gcc | c-compiler")
if(CMAKE_CROSSCOMPILING)
  # dpkg knows only the build machine's architecture and libraries.
  string(REPLACE aarch64 arm64 architecture "${CMAKE_SYSTEM_PROCESSOR}")
  string(REPLACE x86_64 amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE "${architecture}")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libc6)
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
