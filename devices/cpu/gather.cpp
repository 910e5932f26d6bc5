#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_gather() {}

}  // namespace sporeling::cpu
