# A project of its own. After `make build install PREFIX=...` in a checkout:
#
#   cmake -S examples/cpp -B build-example -DCMAKE_PREFIX_PATH=... \
#         -DPython_EXECUTABLE=$PWD/.venv/bin/python
#   cmake --build build-example && ctest --test-dir build-example

cmake_minimum_required(VERSION 3.24)
project(models LANGUAGES CXX)

find_package(sporeling 0.1 REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
enable_testing()

foreach(model lenet decoder)
  add_library(${model} SHARED ${model}.cpp)
  target_link_libraries(${model} PUBLIC sporeling::sporeling)

  add_executable(${model}_test ${model}_test.cpp)
  target_link_libraries(${model}_test PRIVATE ${model} sporeling::testing)

  add_test(NAME save_${model} COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/save_${model}.py)
  add_test(NAME ${model} COMMAND ${model}_test)
  set_tests_properties(save_${model} PROPERTIES FIXTURES_SETUP ${model}_files)
  set_tests_properties(${model} PROPERTIES FIXTURES_REQUIRED ${model}_files)
endforeach()

find_package(nlohmann_json 3 REQUIRED)
add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE decoder nlohmann_json::nlohmann_json)
