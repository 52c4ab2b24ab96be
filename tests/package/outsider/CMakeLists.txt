cmake_minimum_required(VERSION 3.21)
project(outsider LANGUAGES C)
find_package(wick REQUIRED)

add_executable(outsider main.c)
target_link_libraries(outsider PRIVATE wick::wick)
wick_add_ops(outsider ops/every_kind.lua NAME own)
