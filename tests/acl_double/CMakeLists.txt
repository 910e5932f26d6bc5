cmake_minimum_required(VERSION 3.24)
project(acl_double LANGUAGES CXX)

find_package(Threads REQUIRED)
if(NOT TARGET Catch2::Catch2WithMain)
  find_package(Catch2 3 REQUIRED)
endif()
if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# -O1 in every build type: higher levels cost more to compile than they save in the tests.
add_compile_options(-O1 -Wall -Wextra)

function(acl_double_objects name)
  add_library(acl_double_${name} OBJECT ${ARGN})
  target_include_directories(acl_double_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  if(name STREQUAL core)
    target_precompile_headers(acl_double_core PRIVATE core/operator.h <algorithm> <cmath>)
  else()
    target_precompile_headers(acl_double_${name} REUSE_FROM acl_double_core)
  endif()
endfunction()

acl_double_objects(core
  core/checks.cpp core/controls.cpp core/executor.cpp core/machine.cpp core/view.cpp)
acl_double_objects(runtime api/lifecycle.cpp api/memory.cpp api/streams.cpp)
acl_double_objects(base api/descriptors.cpp)
acl_double_objects(math ops/elementwise.cpp ops/movement.cpp ops/random.cpp ops/reduction.cpp)
acl_double_objects(nn
  ops/activation.cpp ops/convolution.cpp ops/indexing.cpp ops/matmul.cpp ops/normalization.cpp
  ops/pooling.cpp ops/training.cpp)
acl_double_objects(transformer ops/attention.cpp ops/rotary.cpp)

add_custom_target(acl_double)

# Links the object groups named after `name` into cann/<layout>/lib64/lib<name>.so.
function(acl_double_library layout name)
  set(target cann_${layout}_${name})
  list(TRANSFORM ARGN PREPEND acl_double_)
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/cann/${layout}/lib64
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN)
  if(NOT name STREQUAL acl_double)
    target_link_libraries(${target} PRIVATE cann_${layout}_acl_double)
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  endif()
  add_dependencies(acl_double ${target})
endfunction()

acl_double_library(classic acl_double core)
acl_double_library(classic ascendcl runtime)
acl_double_library(classic nnopbase base)
acl_double_library(classic opapi math nn transformer)

acl_double_library(split acl_double core)
acl_double_library(split acl_rt runtime)
acl_double_library(split nnopbase base)
acl_double_library(split opapi_math math)
acl_double_library(split opapi_nn nn)
acl_double_library(split opapi_transformer transformer)

include(hccl/libraries.cmake)

add_executable(acl_double_test tests/operators_test.cpp tests/rules_test.cpp)
target_compile_definitions(acl_double_test PRIVATE CANN_ROOT="${CMAKE_BINARY_DIR}/cann")
target_compile_options(acl_double_test PRIVATE -O0)
target_link_libraries(acl_double_test PRIVATE
  Catch2::Catch2WithMain Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(acl_double_test acl_double)
add_test(NAME acl_double COMMAND acl_double_test)
