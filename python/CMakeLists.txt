# The Python package. In a wheel it is also the prefix that the library, the generator and the
# command are installed in. In a build tree it is python/wick, with links to those three.
if(WICK_PYTHON)
  set(Python_EXECUTABLE "${WICK_PYTHON}")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
if(NOT TARGET wick_command)
  message(FATAL_ERROR "The Python package needs WICK_BUILD_COMMAND, for wick.compile")
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/wick")
function(wick_add_extension target name)
  Python_add_library(${target} MODULE WITH_SOABI ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
  wick_set_warnings(${target})
  set(extensions ${extensions} ${target} PARENT_SCOPE)
endfunction()

set(extensions "")
wick_add_extension(wick_extension _core
  src/arguments.c src/array.c src/call.c src/context.c src/dlpack.c src/epilogue.c src/errors.c
  src/fuller.c src/join.c src/layout.c src/module.c src/number.c src/numpy.c src/objects.c src/op.c
  src/parameter.c src/trace.c src/weights.c)
target_link_libraries(wick_extension PRIVATE wick::wick Python::NumPy)
if(TARGET wick_files)
  wick_add_extension(wick_files_extension _files_core
    src/file_read.c src/file_write.c src/files.c src/objects.c)
  target_link_libraries(wick_files_extension PRIVATE wick::files)
endif()

set(files __init__.py __main__.py _autograd.py _checkpoints.py _codes.py _compile.py _core.pyi _cuda.py
  _describe.py _files.py _files_core.pyi _foreign.py _metadata.py _trace.py _weights.py py.typed)
file(MAKE_DIRECTORY "${package}")
foreach(file IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/wick/${file}" "${package}/${file}" SYMBOLIC)
endforeach()
foreach(folder IN ITEMS bin share)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/${folder}" "${package}/${folder}" SYMBOLIC)
endforeach()

# The stub comes from running the module, which a sanitizer's or another machine's build cannot do.
set(stub "")
if(NOT CMAKE_CROSSCOMPILING AND NOT WICK_SANITIZE)
  set(stub "${package}/__init__.pyi")
  add_custom_command(OUTPUT "${stub}"
    COMMAND ${CMAKE_COMMAND} -E env "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}"
            "${Python_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/tools/make_stub.py" "${stub}"
    DEPENDS wick_extension wick_shared tools/make_stub.py wick/__init__.py wick/_describe.py
    COMMENT "Writing the Python package's type stub" VERBATIM)
endif()
add_custom_target(wick_python ALL DEPENDS ${stub})
add_dependencies(wick_python ${extensions} wick_command)

if(SKBUILD)
  # A wheel has no links, so a versioned library would be in it twice.
  set_property(TARGET wick_shared PROPERTY VERSION ${PROJECT_VERSION_MAJOR})
  if(TARGET wick_files)
    set_property(TARGET wick_files PROPERTY VERSION ${PROJECT_VERSION_MAJOR})
  endif()
  install(TARGETS ${extensions} LIBRARY DESTINATION . COMPONENT python)
  install(FILES ${stub} DESTINATION . COMPONENT python)
endif()
