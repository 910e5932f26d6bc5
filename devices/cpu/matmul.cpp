#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_matmul() {}

}  // namespace sporeling::cpu
