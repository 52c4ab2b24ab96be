add_library(library STATIC library.cpp)
wick_add_ops(library ops/erase.lua NAME own)
