# What `cmake --install` puts in a prefix. Everything finds the rest by a relative path, so the
# prefix can be moved. The components are library, generator, command and development.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Sets `variable` to the path from one installed folder to another.
function(wick_path_between variable from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}")
  set(${variable} "${to}" PARENT_SCOPE)
endfunction()

# The command looks for these two beside bin/, whatever the system calls its other folders.
cmake_path(SET home_folder NORMALIZE "${CMAKE_INSTALL_BINDIR}/../share/wick")
cmake_path(SET private_folder NORMALIZE "${CMAKE_INSTALL_BINDIR}/../lib/wick")
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/wick")
set(staging "${PROJECT_BINARY_DIR}/package")

install(TARGETS wick_shared wick_static EXPORT wick
  LIBRARY COMPONENT library NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
get_target_property(generated_include wick_kernels WICK_INCLUDE)
# The headers that only generated code needs are in the generator's home alone.
install(DIRECTORY runtime/include/wick "${generated_include}/wick" TYPE INCLUDE
  COMPONENT development
  REGEX "/(abi|arguments|definition|failure|fault|features|leaf|notes)[.]h$" EXCLUDE)

# The generator's home has the source tree's layout.
install(DIRECTORY gen templates DESTINATION "${home_folder}" COMPONENT generator)
install(DIRECTORY runtime/include DESTINATION "${home_folder}/runtime" COMPONENT generator)
install(DIRECTORY kernels/support DESTINATION "${home_folder}/kernels" COMPONENT generator)
install(DIRECTORY kernels/drivers DESTINATION "${home_folder}/kernels" COMPONENT generator
  FILES_MATCHING PATTERN "*.lua" REGEX "drivers/[a-z]+$" EXCLUDE)
install(FILES kernels/flags.txt kernels/manifest.txt DESTINATION "${home_folder}/kernels"
  COMPONENT generator)

if(TARGET wick_command)
  wick_path_between(to_library "${CMAKE_INSTALL_BINDIR}" "${CMAKE_INSTALL_LIBDIR}")
  set_property(TARGET wick_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_library}")
  install(TARGETS wick_command EXPORT wick RUNTIME COMPONENT command)
endif()
if(TARGET wick_plain_loops)
  install(TARGETS wick_plain_loops LIBRARY DESTINATION "${private_folder}" COMPONENT command)
endif()
install(TARGETS wick_embed_ptx EXPORT wick
  RUNTIME DESTINATION "${private_folder}" COMPONENT development)

# The CMake package.
get_property(targets GLOBAL PROPERTY WICK_TARGETS)
wick_path_between(to_home "${package_folder}" "${home_folder}")
configure_file(cmake/wickConfig.cmake.in "${staging}/wickConfig.cmake" @ONLY)
write_basic_package_version_file("${staging}/wickConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)
install(EXPORT wick NAMESPACE wick:: FILE wickTargets.cmake DESTINATION "${package_folder}"
  COMPONENT development)
install(FILES "${staging}/wickConfig.cmake" "${staging}/wickConfigVersion.cmake" cmake/WickOps.cmake
  DESTINATION "${package_folder}" COMPONENT development)

# pkg-config. With both libraries in one folder, -lwick means the shared one unless the whole
# program is static, so the archive has a name of its own too.
set(pc_folder "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
wick_path_between(to_prefix "${pc_folder}" "${CMAKE_INSTALL_PREFIX}")
wick_path_between(prefix_to_library "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_LIBDIR}")
wick_path_between(prefix_to_include "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_INCLUDEDIR}")
function(wick_install_pc name libraries private_libraries)
  configure_file(cmake/wick.pc.in "${staging}/${name}.pc" @ONLY)
  install(FILES "${staging}/${name}.pc" DESTINATION "${pc_folder}" COMPONENT development)
endfunction()
set(archive_needs "-Wl,--gc-sections -lm -ldl -pthread")
wick_install_pc(wick "-lwick -lm" "${archive_needs}")
wick_install_pc(wick-static "-l:libwick.a ${archive_needs}" "")

if(TARGET wick_files)
  set_property(TARGET wick_files APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  install(TARGETS wick_files EXPORT wick LIBRARY COMPONENT library NAMELINK_COMPONENT development)
  install(DIRECTORY tools/files/include/wick TYPE INCLUDE COMPONENT development)
  wick_install_pc(wick-files "-lwick-files -lwick -lm" "")
endif()
