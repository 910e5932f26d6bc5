find_package(Catch2 3 REQUIRED)
add_subdirectory(acl_double)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
if(sources)
  add_executable(sporeling_test ${sources})
  # Optimising the tests would take longer than running them.
  target_compile_options(sporeling_test PRIVATE -O0)
  target_link_libraries(sporeling_test PRIVATE sporeling Catch2::Catch2WithMain)
  add_test(NAME sporeling COMMAND sporeling_test)
endif()
