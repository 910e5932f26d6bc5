# For `pip install`: where the C++ dependencies are missing, fetches them and a compiler from
# conda-forge into the build directory. It runs before CMake has chosen a compiler.

# Adds `name` to `missing` unless `header` is found and has a line that matches `pattern`.
function(sporeling_look_for name header pattern)
  find_path(folder ${header} NO_CACHE)
  if(folder)
    file(STRINGS ${folder}/${header} matches REGEX ${pattern})
  endif()
  if(NOT matches)
    set(missing ${missing} ${name} PARENT_SCOPE)
  endif()
endfunction()

function(sporeling_fetch_dependencies prefix missing)
  find_program(client NAMES micromamba mamba conda NO_CACHE)
  # A client that was set up as a shell function is not on the path.
  foreach(variable MAMBA_EXE CONDA_EXE)
    if(NOT client AND EXISTS "$ENV{${variable}}")
      set(client $ENV{${variable}})
    endif()
  endforeach()
  list(JOIN missing ", " missing)
  if(NOT client)
    message(FATAL_ERROR
      "Building Sporeling needs ${missing}. The build fetches them from conda-forge, but found no "
      "conda client on the PATH. Install micromamba, mamba or conda, and try again. micromamba is "
      "a single file, and this puts it in ~/.local/bin:\n"
      "  bash <(curl -L https://micro.mamba.pm/install.sh)\n")
  endif()

  file(READ ${PROJECT_SOURCE_DIR}/environment.yml environment)
  string(REGEX MATCH "# Building a wheel[^\n]*(\n  - [^\n]*)+" group "${environment}")
  string(REGEX MATCHALL "\n  - [^ \n]+" packages "${group}")
  list(TRANSFORM packages REPLACE "\n  - " "")
  message(STATUS "Not found: ${missing}. Fetching the dependencies from conda-forge")
  file(REMOVE_RECURSE ${prefix})
  execute_process(
    COMMAND ${client} create --yes --quiet --prefix ${prefix} --override-channels
            --channel conda-forge ${packages}
    COMMAND_ERROR_IS_FATAL ANY)
  file(TOUCH ${prefix}/.complete)
endfunction()

set(missing "")
sporeling_look_for("oneDNN (its threadpool build)" oneapi/dnnl/dnnl_config.h
                   "define DNNL_CPU_THREADING_RUNTIME DNNL_RUNTIME_THREADPOOL")
sporeling_look_for("oneDNN 3.13 or later" oneapi/dnnl/dnnl_version.h
                   "define DNNL_VERSION_MINOR +(1[3-9]|[2-9][0-9])")
sporeling_look_for(TBB oneapi/tbb/version.h "define TBB_VERSION_MAJOR 20(2[2-9]|[3-9].)")
sporeling_look_for(xsimd xsimd/xsimd.hpp .)
sporeling_look_for(Eigen eigen3/Eigen/Version "define EIGEN_MAJOR_VERSION [5-9]")
sporeling_look_for(libdeflate libdeflate.h libdeflate_crc32)
sporeling_look_for(DLPack dlpack/dlpack.h DLPACK_MAJOR_VERSION)
sporeling_look_for("libjpeg-turbo 3 or later" jconfig.h "define LIBJPEG_TURBO_VERSION +[3-9]")
sporeling_look_for("upb, from libprotobuf" upb/mem/alloc.h actual_size)
find_program(patchelf patchelf NO_CACHE)
if(NOT patchelf)
  list(APPEND missing patchelf)
endif()

if(missing)
  set(prefix ${PROJECT_BINARY_DIR}/dependencies)
  if(NOT EXISTS ${prefix}/.complete)
    sporeling_fetch_dependencies(${prefix} "${missing}")
  endif()
  list(PREPEND CMAKE_PREFIX_PATH ${prefix})
  set(CMAKE_CXX_COMPILER ${prefix}/bin/c++)
  set(CMAKE_C_COMPILER ${prefix}/bin/cc)
endif()
