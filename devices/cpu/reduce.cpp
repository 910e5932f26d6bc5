#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_reduce() {}

}  // namespace sporeling::cpu
