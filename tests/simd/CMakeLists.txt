# Checks the baseline loops against scalar formulas without the rest of the library, so that a build
# for another processor needs no other library for it. `make test-arm` runs it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simd_check EXCLUDE_FROM_ALL ${sources} $<TARGET_OBJECTS:simd_Baseline>)
target_include_directories(simd_check PRIVATE ${SPORELING_INCLUDE})
target_link_libraries(simd_check PRIVATE xsimd)
target_compile_definitions(simd_check PRIVATE SPORELING_ONLY_ISA=Baseline)
target_compile_options(simd_check PRIVATE -O0 -ffp-contract=off)
# The loops take the address of each elementwise op, and only those that are checked are defined.
target_link_options(simd_check PRIVATE -static LINKER:--unresolved-symbols=ignore-all)
