#include "sporeling/devices/cpu/simd/machinery/isa.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>

#include "sporeling/core/error.h"

namespace sporeling::cpu {
namespace {

Isa supported_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4")) return Isa::Avx512;
  if (__builtin_cpu_supports("x86-64-v3")) return Isa::Avx2;
#endif
  return Isa::Baseline;
}

Isa allowed_isa() {
  const char* name = std::getenv("SPORELING_ISA");
  if (name == nullptr || *name == '\0' || strcasecmp(name, "avx512") == 0) return Isa::Avx512;
  if (strcasecmp(name, "avx2") == 0) return Isa::Avx2;
  if (strcasecmp(name, "baseline") == 0) return Isa::Baseline;
  fail<ValueError>("SPORELING_ISA", "the value must be baseline, avx2 or avx512, but got '", name,
                   "'");
}

}  // namespace

Isa active_isa() {
  static const Isa kIsa = std::min(supported_isa(), allowed_isa());
  return kIsa;
}

}  // namespace sporeling::cpu
