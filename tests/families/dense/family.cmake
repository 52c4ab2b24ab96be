target_link_libraries(wick_family_dense PRIVATE ${CMAKE_DL_LIBS})
