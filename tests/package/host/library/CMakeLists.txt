add_library(library STATIC library.cpp)
wick_add_ops(library erase.lua NAME own)
