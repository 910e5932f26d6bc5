find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(dlpack CONFIG REQUIRED)
find_package(libjpeg-turbo 3 CONFIG REQUIRED)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
# Whole, since nothing refers to a file of kernels.
target_link_libraries(_core PRIVATE dlpack::dlpack libjpeg-turbo::jpeg
                      $<LINK_LIBRARY:WHOLE_ARCHIVE,sporeling>)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/wheel.cmake)
elseif(SPORELING_SANITIZE)
  # A package of links to the sources, which leaves the checkout's own module alone.
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} sporeling/*)
  list(FILTER entries EXCLUDE REGEX "\\.so$|__pycache__")
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/sporeling)
  foreach(entry ${entries})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${CMAKE_CURRENT_BINARY_DIR}/${entry} SYMBOLIC)
  endforeach()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY sporeling)
else()
  # Beside the Python sources, so that a checkout is importable.
  set_target_properties(_core PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/sporeling)
endif()
