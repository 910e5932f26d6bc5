# A project of its own. After `make build install PREFIX=...` in a checkout:
#
#   cmake -S examples/cpp -B build-example -DCMAKE_PREFIX_PATH=... \
#         -DPython_EXECUTABLE=$PWD/.venv/bin/python
#   cmake --build build-example && ctest --test-dir build-example

cmake_minimum_required(VERSION 3.24)
project(lenet LANGUAGES CXX)

find_package(sporeling 0.1 REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)

add_library(lenet SHARED lenet.cpp)
target_link_libraries(lenet PUBLIC sporeling::sporeling)

add_executable(lenet_test lenet_test.cpp)
target_link_libraries(lenet_test PRIVATE lenet sporeling::testing)

enable_testing()
add_test(NAME save_lenet COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/save_lenet.py)
add_test(NAME lenet COMMAND lenet_test)
set_tests_properties(save_lenet PROPERTIES FIXTURES_SETUP weights)
set_tests_properties(lenet PROPERTIES FIXTURES_REQUIRED weights)
