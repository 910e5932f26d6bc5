include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_package(nlohmann_json 3.11 REQUIRED)
find_package(xtensor 0.27 REQUIRED)
find_package(Catch2 3 REQUIRED)

# This folder's contents join the others under "sporeling/".
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.h)
foreach(entry io nn testing ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${SPORELING_INCLUDE}/sporeling/${entry} SYMBOLIC)
endforeach()

# Shared, so that a program and its own libraries have one tape and one set of devices.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(sporeling_cpp SHARED ${sources})
set_target_properties(sporeling_cpp PROPERTIES
  OUTPUT_NAME sporeling
  EXPORT_NAME sporeling
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  CXX_VISIBILITY_PRESET default
  INSTALL_RPATH_USE_LINK_PATH ON)
# No hot loop is here.
target_compile_options(sporeling_cpp PRIVATE -Og)
target_compile_features(sporeling_cpp PUBLIC cxx_std_20)
target_include_directories(sporeling_cpp PUBLIC
  $<BUILD_INTERFACE:${SPORELING_INCLUDE}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(sporeling_cpp
  PUBLIC xtensor
  PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sporeling> nlohmann_json::nlohmann_json)
# A project with an older compiler must link the C++ runtime that we and oneDNN need, not its own.
find_library(SPORELING_CXX_RUNTIME libstdc++.so.6)
if(SPORELING_CXX_RUNTIME)
  target_link_libraries(sporeling_cpp INTERFACE $<INSTALL_INTERFACE:${SPORELING_CXX_RUNTIME}>)
endif()
# A linker with a sysroot, such as conda's, does not follow our run path.
target_link_options(sporeling_cpp INTERFACE LINKER:-rpath-link,${dnnl_DIR}/../..)

add_library(sporeling_testing INTERFACE)
set_target_properties(sporeling_testing PROPERTIES EXPORT_NAME testing)
target_link_libraries(sporeling_testing INTERFACE sporeling_cpp Catch2::Catch2WithMain)

add_library(sporeling::sporeling ALIAS sporeling_cpp)
add_library(sporeling::testing ALIAS sporeling_testing)

set(config ${CMAKE_INSTALL_LIBDIR}/cmake/sporeling)
install(TARGETS sporeling_cpp sporeling_testing EXPORT sporelingTargets)
install(EXPORT sporelingTargets NAMESPACE sporeling:: DESTINATION ${config})
install(DIRECTORY ./ ../../core ../../autograd ../../programs
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sporeling FILES_MATCHING PATTERN *.h
        REGEX "/(io/file|nn/settings|mindir/contents|mindir/operators)\\.h$" EXCLUDE)
install(FILES ${SPORELING_OP_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sporeling/ops)
configure_file(${PROJECT_SOURCE_DIR}/cmake/sporelingConfig.cmake.in sporelingConfig.cmake @ONLY)
write_basic_package_version_file(sporelingConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sporelingConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/sporelingConfigVersion.cmake DESTINATION ${config})
