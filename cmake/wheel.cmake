# Installs the Python module into a wheel, with private copies of the libraries that it needs.

find_program(SPORELING_PATCHELF patchelf REQUIRED)

# Debian's pyconfig.h includes "<architecture>/python3.X/pyconfig.h" from /usr/include, where a
# compiler with its own sysroot does not look. Nothing else there may become visible to it.
list(GET Python_INCLUDE_DIRS 0 headers)
cmake_path(GET headers FILENAME version)
cmake_path(GET headers PARENT_PATH root)
file(GLOB configurations RELATIVE ${root} ${root}/*/${version}/pyconfig.h)
foreach(path ${configurations})
  configure_file(${root}/${path} python_include/${path} COPYONLY)
endforeach()
target_include_directories(_core SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/python_include)

# pybind11 shares its exception translators between modules whose tags agree. Ours has a C++
# runtime of its own, and must not be handed the exceptions of another.
target_compile_definitions(_core PRIVATE PYBIND11_COMPILER_TYPE="_sporeling")
set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS _core DESTINATION sporeling)
install(CODE "execute_process(
  COMMAND \"${Python_EXECUTABLE}\" \"${CMAKE_CURRENT_LIST_DIR}/bundle.py\"
          \"\${CMAKE_INSTALL_PREFIX}/sporeling/$<TARGET_FILE_NAME:_core>\"
          --patchelf \"${SPORELING_PATCHELF}\" --nm \"${CMAKE_NM}\" --strip \"${CMAKE_STRIP}\"
  COMMAND_ERROR_IS_FATAL ANY)")
