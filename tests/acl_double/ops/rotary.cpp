// Rotary position embedding, in the one layout that both of its modes take.
#include <algorithm>

#include "core/operator.h"

namespace acl_double {

ACLNN(RotaryPositionEmbedding, In x, In cosines, In sines, int64_t mode, Out out) {
  expect_dtype(x, kFloats);
  expect_rank(x, 4, 4);
  expect_like(out, x);
  const int64_t width = x.shape[3];
  expect_tensor(cosines, x.dtype, {1, x.shape[1], 1, width});
  expect_like(sines, cosines);
  expect(mode == 0 || mode == 1, "mode must be 0 or 1");
  expect(width % 2 == 0 && width < 896, "D must be even and below 896");
  expect((mode == 0 ? std::max(x.shape[0], x.shape[2]) : x.shape[0] * x.shape[2]) < 1000,
         "B and N are too large");
  return [=] {
    const Values values = x.read();
    const Values c = cosines.read_broadcast(x.shape);
    const Values s = sines.read_broadcast(x.shape);
    const int64_t gap = mode == 0 ? width / 2 : 1;
    Values turned(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      turned[i] = values[i] * c[i] + s[i] * (i / gap % 2 == 0 ? -values[i + gap] : values[i - gap]);
    }
    out.write(turned);
  };
}

}  // namespace acl_double
