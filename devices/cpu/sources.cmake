file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/*.cpp)
file(GLOB simd_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/simd/*/*.cpp)
target_sources(sporeling PRIVATE ${sources})
target_link_libraries(sporeling PRIVATE DNNL::dnnl TBB::tbb)
# Only the decompositions and the Bessel functions see Eigen.
get_target_property(eigen_include Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/linalg/linalg.cpp
                            ${CMAKE_CURRENT_LIST_DIR}/simd/linalg/spectral.cpp
                            ${CMAKE_CURRENT_LIST_DIR}/simd/elementwise/bessel.cpp
                            PROPERTIES COMPILE_OPTIONS "-isystem${eigen_include}")

# Compiles the loops for one instruction set into one object that exports only `loops_for`. Inline
# functions are otherwise merged across sets, and the linker may keep the widest for everyone.
function(sporeling_add_isa isa)
  add_library(simd_${isa} OBJECT ${simd_sources})
  target_include_directories(simd_${isa} PRIVATE ${SPORELING_INCLUDE})
  target_link_libraries(simd_${isa} PRIVATE xsimd)
  target_compile_definitions(simd_${isa} PRIVATE SPORELING_COMPILED_ISA=${isa})
  # objcopy cannot hide GCC's "unique" symbols.
  target_compile_options(simd_${isa} PRIVATE ${ARGN} -ffp-contract=fast -fopenmp-simd
                         "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fno-gnu-unique>")
  set(merged ${PROJECT_BINARY_DIR}/simd_${isa}.o)
  add_custom_command(
    OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${merged} $<TARGET_OBJECTS:simd_${isa}>
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=_ZN9sporeling3cpu9loops_for* ${merged}
    DEPENDS simd_${isa} $<TARGET_OBJECTS:simd_${isa}>
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(sporeling PRIVATE ${merged})
endfunction()

# A seed gives the same numbers and pixels with and without fused multiply-adds.
# And z * conj(z) is real.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/simd/random/random.cpp
                            ${CMAKE_CURRENT_LIST_DIR}/simd/vision/pixels.cpp
                            ${CMAKE_CURRENT_LIST_DIR}/simd/elementwise/complex.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Without PREFETCHW, a line that is fetched for a store arrives shared. Haswell ignores it.
set(flags_Avx2 -march=x86-64-v3 -mprfchw)
set(flags_Avx512 -march=x86-64-v4 -mprfchw -mprefer-vector-width=512)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(SPORELING_ONLY_ISA Baseline)
endif()
if(SPORELING_ONLY_ISA)
  sporeling_add_isa(${SPORELING_ONLY_ISA} ${flags_${SPORELING_ONLY_ISA}})
  foreach(target sporeling simd_${SPORELING_ONLY_ISA})
    target_compile_definitions(${target} PRIVATE SPORELING_ONLY_ISA=${SPORELING_ONLY_ISA})
  endforeach()
else()
  foreach(isa Baseline Avx2 Avx512)
    sporeling_add_isa(${isa} ${flags_${isa}})
  endforeach()
  # So that the linter reads each file once.
  set_target_properties(simd_Baseline simd_Avx2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
