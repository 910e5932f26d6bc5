#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_scan() {}

}  // namespace sporeling::cpu
