#pragma once

#include "sporeling/core/device.h"

namespace sporeling::ascend {

/// The card with this index, or for -1 the one that the launcher meant for this process. The first
/// call loads and starts CANN.
Device& open_device(int index);

/// How many are visible. It opens none, so other ranks' cards are left alone.
int card_count();

/// Whether results on the cards must repeat from run to run. It needs no CANN.
void set_deterministic(bool deterministic);

}  // namespace sporeling::ascend
