#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_optimizer() {}

}  // namespace sporeling::cpu
