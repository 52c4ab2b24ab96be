# A project of its own, on an installed Wick: configure it with -DCMAKE_PREFIX_PATH=PREFIX.
cmake_minimum_required(VERSION 3.21)
project(resnet LANGUAGES C)

if(NOT TARGET wick::files)
  find_package(wick 0.1 REQUIRED)
endif()
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

add_library(resnet SHARED orientation.c photo.c resnet.c)
target_link_libraries(resnet PUBLIC wick::wick PRIVATE wick::files ${STB_LIBRARY})
wick_add_ops(resnet ops.lua NAME resnet)

add_executable(classify hub.c main.c)
target_compile_definitions(classify PRIVATE _DEFAULT_SOURCE)
target_link_libraries(classify PRIVATE resnet ${JANSSON_LIBRARY})
