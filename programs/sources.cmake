# MindIR is parsed by upb, protobuf's small C runtime. The C++ one would load fifty libraries of
# Abseil into every process.
enable_language(C)
find_program(SPORELING_PROTOC protoc REQUIRED)
find_path(SPORELING_UPB_INCLUDE upb/wire/decode.h REQUIRED)
find_library(SPORELING_UPB upb REQUIRED)
find_library(SPORELING_UTF8_RANGE utf8_range REQUIRED)
# For the CRC of a .ckpt file.
find_package(libdeflate CONFIG REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
cmake_path(GET SPORELING_PROTOC PARENT_PATH tools)
add_custom_command(
  OUTPUT ${generated}/wire.upb.h ${generated}/wire.upb_minitable.c
  COMMAND ${SPORELING_PROTOC} --plugin=${tools}/protoc-gen-upb
          --plugin=${tools}/protoc-gen-upb_minitable --upb_out=${generated}
          --upb_minitable_out=${generated} -I${CMAKE_CURRENT_LIST_DIR}/mindir wire.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/mindir/wire.proto
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(sporeling PRIVATE ${sources} ${generated}/wire.upb.h ${generated}/wire.upb_minitable.c)
target_link_libraries(sporeling PRIVATE ${SPORELING_UPB} ${SPORELING_UTF8_RANGE}
                      libdeflate::libdeflate_shared)
set_source_files_properties(${sources} ${generated}/wire.upb_minitable.c PROPERTIES
  COMPILE_OPTIONS "-isystem${generated};-isystem${SPORELING_UPB_INCLUDE}")
# Each of these runs once per operator, and they compile in half the time so.
file(GLOB cold ${CMAKE_CURRENT_LIST_DIR}/mindir/*.cpp)
set_property(SOURCE ${cold} APPEND PROPERTY COMPILE_OPTIONS -Og)
