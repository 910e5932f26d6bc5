#include "sporeling/devices/cpu/kernels.h"

namespace sporeling::cpu {

void register_softmax() {}

}  // namespace sporeling::cpu
