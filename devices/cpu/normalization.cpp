#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_normalization() {}

}  // namespace sporeling::cpu
