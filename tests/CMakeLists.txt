find_package(Catch2 3 REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
add_subdirectory(acl_double)
if(TARGET simd_Baseline)
  add_subdirectory(simd)
endif()

# Joins the C++ snippets of a page into one source file.
function(sporeling_extract_snippets page output)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}\n")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  file(CONFIGURE OUTPUT ${output} CONTENT "@code@" @ONLY)
endfunction()
sporeling_extract_snippets(${PROJECT_SOURCE_DIR}/docs/cpp.md docs_test.cpp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(sporeling_test ${sources} ${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp)
# Optimising the tests would take longer than running them.
target_compile_options(sporeling_test PRIVATE -O0)
# A test that registers a kernel must see the library's own ops.
set_target_properties(sporeling_test PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(sporeling_test PRIVATE sporeling::testing)

# Tests read and write their files here.
set(files ${CMAKE_CURRENT_BINARY_DIR}/files)
file(MAKE_DIRECTORY ${files})
add_test(NAME references COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/cpp/references.py)
add_test(NAME sporeling COMMAND sporeling_test)
set_tests_properties(references sporeling PROPERTIES WORKING_DIRECTORY ${files})
set_tests_properties(references PROPERTIES FIXTURES_SETUP references)
set_tests_properties(sporeling PROPERTIES FIXTURES_REQUIRED references)

# The tests that need a card, and those that run on every device.
add_test(NAME on_the_double
  COMMAND sporeling_test --warn UnmatchedTestSpec "[card],a Transformer block,[each_device]")
set_tests_properties(on_the_double PROPERTIES WORKING_DIRECTORY ${files} FIXTURES_REQUIRED references)
set_tests_properties(on_the_double PROPERTIES ENVIRONMENT
  "ASCEND_HOME_PATH=${CMAKE_BINARY_DIR}/cann/classic;ACL_DOUBLE_ON_VIOLATION=abort;SPORELING_DEVICE=")

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME example COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${PROJECT_SOURCE_DIR}/examples/cpp ${CMAKE_CURRENT_BINARY_DIR}/example
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                  -DPython_EXECUTABLE=${Python_EXECUTABLE}
  --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(example PROPERTIES FIXTURES_REQUIRED installed)
set_tests_properties(references example PROPERTIES
  ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bindings/python)
