#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_elementwise() {}

}  // namespace sporeling::cpu
