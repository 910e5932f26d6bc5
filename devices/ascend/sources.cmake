# CANN is loaded at run time, so the build needs nothing of it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(sporeling PRIVATE ${sources})
target_link_libraries(sporeling PRIVATE ${CMAKE_DL_LIBS})
