#pragma once

#include <cstdint>

// Each source file in this folder is compiled once per instruction set. It holds loops over raw
// pointers, and hands them out as a struct of function pointers by specialising `loops_for`. The
// build hides all its other symbols, so no wide instruction leaks to a caller.
namespace sporeling::cpu {

enum class Isa : uint8_t { Baseline, Avx2, Avx512 };

/// The widest set that the processor has and that SPORELING_ISA allows.
Isa active_isa();

#ifdef SPORELING_COMPILED_ISA
inline constexpr Isa kCompiledIsa = Isa::SPORELING_COMPILED_ISA;
#endif

template <class Loops, Isa>
const Loops& loops_for();

template <class Loops>
const Loops& loops() {
#ifndef SPORELING_ONLY_ISA
  static const Loops& chosen = active_isa() == Isa::Avx512 ? loops_for<Loops, Isa::Avx512>()
                               : active_isa() == Isa::Avx2 ? loops_for<Loops, Isa::Avx2>()
                                                           : loops_for<Loops, Isa::Baseline>();
  return chosen;
#else
  return loops_for<Loops, Isa::SPORELING_ONLY_ISA>();
#endif
}

}  // namespace sporeling::cpu
