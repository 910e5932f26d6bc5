#pragma once

#include "sporeling/core/device.h"

namespace sporeling::ascend {

/// The card with this index. The first call loads and starts CANN.
Device& open_device(int index);

}  // namespace sporeling::ascend
