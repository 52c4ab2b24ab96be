# The project whose templates rebuild.cmake writes and edits.
cmake_minimum_required(VERSION 3.21)
project(edited LANGUAGES C)

find_package(wick REQUIRED)
add_executable(edited main.c)
wick_add_ops(edited "my ops/own.lua")
