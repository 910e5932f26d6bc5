#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_convolution() {}

}  // namespace sporeling::cpu
