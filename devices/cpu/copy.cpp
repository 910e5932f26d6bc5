#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_copy() {}

}  // namespace sporeling::cpu
