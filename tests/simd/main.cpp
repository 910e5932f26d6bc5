#include <cstdio>

#include "check.h"

namespace sporeling::cpu {
namespace {

int64_t compared = 0;
int64_t failed = 0;

}  // namespace

bool expect(std::string_view what, Exact found, Exact wanted, double tolerance, double floor) {
  ++compared;
  if (found == wanted || (std::isnan(found) && std::isnan(wanted)) ||
      (std::isfinite(wanted) &&
       std::abs(found - wanted) <= tolerance * (std::abs(wanted) + floor))) {
    return true;
  }
  ++failed;
  std::printf("FAILED %.*s: got %.17Lg for %.17Lg\n", static_cast<int>(what.size()), what.data(),
              found, wanted);
  return false;
}

}  // namespace sporeling::cpu

int main() {
  using namespace sporeling::cpu;
  for (const auto check :
       {check_elementwise, check_elements, check_products, check_layers, check_images})
    check();
  std::printf("%ld of %ld values agree.\n", compared - failed, compared);
  return failed == 0 ? 0 : 1;
}
