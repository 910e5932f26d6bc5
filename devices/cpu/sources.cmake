file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(sporeling PRIVATE ${sources})
target_link_libraries(sporeling PRIVATE DNNL::dnnl TBB::tbb $<BUILD_INTERFACE:xsimd>)
