#pragma once

#include "sporeling/ops/elementwise.h"

// Short formulas that take one pass on the CPU. Other devices and formats get their compositions.
namespace sporeling::op {

extern Elementwise kAddcmul;     // (x, a, b, scale): x + a * b * scale
extern Elementwise kAddcdiv;     // (x, a, b, scale): x + a / b * scale
extern Elementwise kLerp;        // (a, b, weight): a + weight * (b - a)
extern Elementwise kThreshold;   // (x, bound, value): value where x <= bound, else x
extern Elementwise kHardShrink;  // (x, bound): 0 where |x| <= bound, else x
extern Elementwise kSoftShrink;  // (x, bound): x moved towards 0 by at most the bound
extern Elementwise kNanToNum;    // (x, for NaN, for infinity, for minus infinity)
/// (x, a, b): a * softplus(-x) + b * softplus(x), where a weight of 0 silences an infinity.
extern Elementwise kWeightedLogisticLoss;
extern Elementwise kFrac, kHardSigmoid, kSoftsign, kCopySign, kHypot, kLogAddExp, kLogAddExp2;
/// These are exact at whole powers.
extern Elementwise kExp2, kLog2, kLog10;

}  // namespace sporeling::op
