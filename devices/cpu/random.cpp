#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_random() {}

}  // namespace sporeling::cpu
