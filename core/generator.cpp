#include "sporeling/core/generator.h"

#include <random>

namespace sporeling {
namespace {

constinit thread_local std::optional<Generator> own;  // NOLINT(*-avoid-non-const-global-*)

}  // namespace

Generator& default_generator() {
  static Generator shared(std::random_device{}());
  return own ? *own : shared;
}

void draw_apart(std::optional<RandomStream> state) {
  own.reset();
  if (state) own.emplace(0).set_state(*state);
}

}  // namespace sporeling
