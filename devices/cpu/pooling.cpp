#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_pooling() {}

}  // namespace sporeling::cpu
