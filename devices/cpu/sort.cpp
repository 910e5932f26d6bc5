#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_sort() {}

}  // namespace sporeling::cpu
