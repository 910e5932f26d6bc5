cmake_minimum_required(VERSION 3.24)
project(sporeling VERSION 0.1.0 LANGUAGES NONE)

if(SKBUILD)
  include(cmake/dependencies.cmake)
endif()
enable_language(CXX)

option(SPORELING_PYTHON "Build the Python module" ON)
option(SPORELING_CPP "Build the C++ API" ON)
option(SPORELING_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(SPORELING_SANITIZE "Build with AddressSanitizer, UBSan and checked containers" OFF)
set(SPORELING_ONLY_ISA "" CACHE STRING "Compile the CPU loops for Baseline, Avx2 or Avx512 alone")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Integer tensors wrap on overflow. No kernel reads errno or the floating-point flags.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fwrapv -fno-math-errno
                    -fno-trapping-math -fno-plt)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Arm always has fused multiply-adds. As on x86, only the vector loops may use them.
  add_compile_options(-ffp-contract=off -Wno-psabi)
endif()

if(SPORELING_SANITIZE)
  # Unoptimised, as that compiles fastest.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  # Under the checks for null, GCC cannot initialise an op at compile time.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(dnnl 3.13 CONFIG REQUIRED)
find_package(Eigen3 5 CONFIG REQUIRED)
find_package(TBB 2022 REQUIRED)
find_package(xsimd REQUIRED)

# Headers are included as "sporeling/<folder>/<name>.h", here as when installed.
set(SPORELING_INCLUDE ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${SPORELING_INCLUDE}/sporeling)
foreach(folder core autograd devices programs)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${SPORELING_INCLUDE}/sporeling/${folder} SYMBOLIC)
endforeach()
# The family of an op is no part of its public path: ops/shapes/view.h is "sporeling/ops/view.h".
file(GLOB_RECURSE SPORELING_OP_HEADERS CONFIGURE_DEPENDS ops/*.h)
file(REMOVE_RECURSE ${SPORELING_INCLUDE}/sporeling/ops)
file(MAKE_DIRECTORY ${SPORELING_INCLUDE}/sporeling/ops)
foreach(header ${SPORELING_OP_HEADERS})
  cmake_path(GET header FILENAME name)
  if(EXISTS ${SPORELING_INCLUDE}/sporeling/ops/${name})
    message(FATAL_ERROR "Two families in ops/ have a header named ${name}")
  endif()
  file(CREATE_LINK ${header} ${SPORELING_INCLUDE}/sporeling/ops/${name} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp autograd/*.cpp ops/*/*.cpp devices/*.cpp)
add_library(sporeling STATIC ${sources})
# The C++ API's shared library exports all of it.
set_target_properties(sporeling PROPERTIES CXX_VISIBILITY_PRESET default)
target_compile_options(sporeling PRIVATE -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC would clear each op's structs with `rep stos`, which takes a tenth of a tiny op to start.
  target_compile_options(sporeling PRIVATE -mstringop-strategy=libcall)
  # The file says why no other may have this.
  set_source_files_properties(core/mode.cpp PROPERTIES COMPILE_OPTIONS -mtls-dialect=gnu2)
endif()
target_include_directories(sporeling PUBLIC $<BUILD_INTERFACE:${SPORELING_INCLUDE}>)
target_compile_features(sporeling PUBLIC cxx_std_20)
include(devices/cpu/sources.cmake)
include(devices/ascend/sources.cmake)
include(programs/sources.cmake)

if(SPORELING_CPP OR SPORELING_TESTS)
  add_subdirectory(bindings/cpp)
endif()
if(SPORELING_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(SPORELING_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
