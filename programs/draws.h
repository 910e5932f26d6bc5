#pragma once

#include "sporeling/ops/attention.h"
#include "sporeling/ops/random.h"
#include "sporeling/programs/program.h"

// The ops that draw.
namespace sporeling {

/// Calls `use(attributes, their stream)` with a copy of them, if the call draws.
template <class Use>
bool with_stream(const detail::Call& call, const Use& use) {
  if (const auto* given = attributes_if<op::Random>(call)) {
    op::Random op = *given;
    use(&op, op.stream);
  } else if (const auto* forward = attributes_if<op::BlockAttention>(call);
             forward != nullptr && forward->drop != 0) {
    op::BlockAttention op = *forward;
    use(&op, op.stream);
  } else if (const auto* backward = attributes_if<op::BlockAttentionGrad>(call);
             backward != nullptr && backward->forward.drop != 0) {
    op::BlockAttentionGrad op = *backward;
    use(&op, op.forward.stream);
  } else {
    return false;
  }
  return true;
}

inline bool is_draw(const detail::Call& call) {
  return with_stream(call, [](const void* /*attributes*/, RandomStream& /*stream*/) {});
}

}  // namespace sporeling
